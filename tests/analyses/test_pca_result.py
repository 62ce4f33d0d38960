"""The analysis as a whole: its inputs, its text and its degenerate shapes."""

import shlex
import subprocess
import sys
from importlib.resources import files

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from known import CROSS, SCALES, generate_signal
from numpy.testing import assert_allclose
from scipy import sparse, stats

import pcakit
from pcakit.diagnostics import samples_storage

WINE = str(files("pcakit") / "data" / "wine.csv")
ROWS = generate_signal(300, 8, 3)


def get_all_tables(analysis):
    return analysis.tables() | analysis.row_tables(slice(None))


def test_weights_are_frequencies():
    counts = np.random.default_rng(0).integers(1, 4, 300)
    table = pd.DataFrame(ROWS).add_prefix("v").assign(kind=list("abc") * 100, age=ROWS[::-1, 0])
    weighted = pcakit.analyze(
        table, 2, sample_weight=counts, weight_kind="frequency", exclude="age"
    )
    repeated = pcakit.analyze(
        table.loc[table.index.repeat(counts)].reset_index(drop=True), 2, exclude="age"
    )
    last_copies = np.cumsum(counts) - 1
    assert_allclose(
        weighted.outliers.astype(float), repeated.outliers.astype(float).iloc[last_copies]
    )
    assert_allclose(
        weighted.sample_contributions,
        repeated.sample_contributions.iloc[last_copies] * counts[:, None],
    )
    for name in ("associations", "categories", "adequacy", "communalities"):
        pd.testing.assert_frame_equal(weighted.tables()[name], repeated.tables()[name])
    assert_allclose(weighted.noise_line, repeated.noise_line)


@pytest.mark.parametrize("kind", ["sparse", "dask", "stream", "batches"])
def test_every_kind_of_data_gives_the_same_analysis(kind, tmp_path):
    rows, labels = generate_signal(12_000, 8, 3), np.arange(12_000) % 3
    rows[9000, 2] += 40
    options = {"group": labels, "supplementary": "*77", "rules": "cv", "memory": "1MB"}
    if kind == "stream":
        pd.DataFrame(rows).add_prefix("V").to_csv(data := tmp_path / "rows.csv", index_label="id")
    else:
        make = {"sparse": sparse.csr_array, "dask": lambda part: da.from_array(part, (5000, 8))}
        data = make.get(kind, lambda part: np.split(part, 6))(rows)
    actual, expected = pcakit.analyze(data, 3, **options), pcakit.analyze(rows, 3, **options)
    tables = get_all_tables(actual)
    for name, table in get_all_tables(expected).items():
        numbers = table.select_dtypes("number").astype(float)
        assert_allclose(
            tables[name][numbers.columns].astype(float), numbers, 1e-6, 1e-8, err_msg=name
        )
    assert len(actual.supplementary_scores) == 120
    assert len(actual.findings) == len(expected.findings)


def test_a_stream_is_read_a_few_times_only():
    class Counted:
        starts = 0

        def __iter__(self):
            self.starts += 1
            return iter(np.split(generate_signal(12_000, 8, 3), 6))

    analysis = pcakit.analyze(batches := Counted(), memory="1MB")
    assert (
        get_all_tables(analysis) and analysis.notes and analysis.methods and analysis.model.limits
    )
    assert batches.starts <= 3  # the fit, the scores, and the flagged rows


def test_a_one_shot_iterable_gives_all_but_its_rows():
    rows = generate_signal(12_000, 8, 3)
    analysis = pcakit.analyze(iter(np.split(rows, 6)), 3, memory="1MB")
    assert any(note.kind == "skipped" and "only once" in note for note in analysis.notes)
    assert "loadings" in analysis.tables()
    assert 0.08 < analysis.model.screen(rows)["extreme"].mean() < 0.12
    with pytest.raises(pcakit.PcakitError, match="only once"):
        _ = analysis.scores


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    "rows",
    [
        ROWS[:, :1],
        ROWS[:2],
        ROWS[:3],
        ROWS[:4],
        CROSS,
        np.c_[ROWS, np.full(300, 0.1)],
        ROWS * 1e100,
    ],
)
def test_degenerate_shapes_give_complete_analyses(rows, scale):
    analysis = pcakit.analyze(rows, scale=scale, rotate="promax", stability=len(rows) > 3)
    for name, table in get_all_tables(analysis).items():
        assert (
            name in ("retention", "outliers", "loadings_summary") or not table.isna().any().any()
        ), name
    assert 1 <= len(analysis.findings) <= 5
    assert "nan" not in " ".join([*analysis.findings, *analysis.notes]).replace("dominan", "")
    assert_allclose(analysis.sample_contributions.sum(), 100)
    assert not analysis.model.screen(rows)["outlier"].all()


def test_group_labels_follow_their_rows():
    table = pd.DataFrame(ROWS, [f"s{row}" for row in range(300)]).add_prefix("v")
    table.iloc[0, 0] = np.nan
    labels = pd.Series(np.where(ROWS[:, 1] > ROWS[:, 1].mean(), "high", "low"), table.index)
    analysis = pcakit.analyze(table, group=labels[::-1], missing="drop")
    assert analysis.groups.to_dict() == labels[1:].to_dict()
    assert analysis.command == "pcakit.analyze(data, missing='drop', group=group)"
    with pytest.raises(pcakit.PcakitError, match="3 values and the data has 300 rows"):
        pcakit.analyze(table, group=[1, 2, 3])
    with pytest.raises(pcakit.PcakitError, match="13,000 values and the data has 12,000"):
        pcakit.analyze(
            np.split(generate_signal(12_000, 8), 6), group=np.zeros(13_000), memory="1MB"
        )


def test_associations_allow_for_missing_values_codes_and_the_number_of_tests():
    rng = np.random.default_rng(0)
    age = np.where(rng.random(300) < 0.2, np.nan, ROWS[:, 0] + rng.normal(0, 20, 300))
    table = pd.DataFrame(ROWS).add_prefix("v").assign(age=age, batch=rng.integers(1, 5, 300))
    analysis = pcakit.analyze(table, 2, exclude="age")
    actual, first = analysis.associations.set_index(["column", "component"]), analysis.scores["PC1"]
    line = stats.linregress(age[~np.isnan(age)], first[~np.isnan(age)])
    assert_allclose(actual.loc[("age", "PC1"), ["correlation", "p_value"]].astype(float), line[2:4])
    anova = stats.f_oneway(*(part for _, part in first.groupby(table["batch"])))
    assert actual.loc[("batch", "PC1"), "p_value"] == pytest.approx(anova.pvalue)
    ordered = actual.sort_values("p_value")
    assert_allclose(ordered["p_adjusted"][:2], ordered["p_value"][:2] * [16, 15])


@pytest.mark.parametrize("selector", ["QC*", "kind=qc", "run=7", ["QC0", "QC1", "QC2"]])
def test_supplementary_rows_do_not_shape_the_model(selector):
    names = [*(f"QC{row}" for row in range(3)), *(f"s{row}" for row in range(297))]
    table = pd.DataFrame(np.exp(ROWS / 10), names).add_prefix("v")
    table.iloc[1, 2], variables = np.nan, list(table.columns)
    table = table.assign(kind=["qc"] * 3 + ["real"] * 297, run=[7] * 3 + [1] * 297)
    analysis = pcakit.analyze(table, 2, supplementary=selector, log=10, columns=variables)
    model = pcakit.fit(table[3:][variables], 2, log=10)
    assert_allclose(analysis.weights, model.weights)
    assert_allclose(analysis.supplementary_scores, model.transform(table[:3][variables]))
    assert "3 supplementary rows" in analysis.methods


def test_supplementary_selectors_must_match():
    with pytest.raises(pcakit.PcakitError, match=r"matches no row; there are cultivar 1"):
        pcakit.analyze(WINE, supplementary="cultivar=QC")
    with pytest.raises(pcakit.PcakitError, match="leaves 0 rows"):
        pcakit.analyze(WINE, supplementary="*")


def test_the_text_gives_what_was_done_and_kept(reference):
    analysis = pcakit.analyze(reference / "amino_acids.csv", 2, scale="pareto", group="class")
    kept = f"{analysis.variance['cumulative'].iloc[1]:.1%}"
    assert len(analysis.findings) <= 5
    assert kept in analysis.findings[1]
    for fact in (kept, "pKx", "Pareto", "class", analysis.command):
        assert fact in analysis.methods
    methods = pcakit.analyze(reference / "airquality.csv", log=10).methods
    assert "44 missing values" in methods
    assert "base 10" in methods


def test_the_command_repeats_the_run(tmp_path):
    path = tmp_path / "my wine's.csv"
    pd.read_csv(WINE).to_csv(path, index=False)
    options = {"exclude": ["ash", "hue"], "na": [-999], "supplementary": "cultivar=cultivar 3"}
    analysis = pcakit.analyze(path, 0.9, log=10, stability=True, rotate="promax", **options)
    arguments = [*shlex.split(analysis.command)[1:], "-o", tmp_path / "out", "--no-report"]
    subprocess.run(
        [sys.executable, "-m", "pcakit", *arguments], check=True, capture_output=True, cwd=tmp_path
    )
    for name in ("rotated_loadings", "bootstrap_eigenvalues", "supplementary_scores"):
        written = pd.read_csv(tmp_path / "out" / f"{name}.csv", index_col=0)
        assert_allclose(written, analysis.tables()[name], atol=1e-9)


def test_a_notebook_shows_names_as_text():
    analysis = pcakit.analyze(pd.DataFrame(ROWS).add_prefix("<b>"))
    assert "&lt;b&gt;" in analysis._repr_html_()
    assert "<b>0" not in analysis._repr_html_()
    assert repr(analysis).startswith("<pcakit.Analysis: 3 components of 8 variables")


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_the_samples_names_can_be_their_groups(tmp_path, kernel):
    (tmp_path / "t.csv").write_text("Sample,a,b\np,1,5\np,2,3\nq,4,4\nr,7,1\ns,3,9\n")
    analysis = pcakit.analyze(tmp_path / "t.csv", group="Sample", kernel=kernel)
    assert analysis.groups.tolist() == list("ppqrs")
    assert analysis.scores.index.tolist() == ["p", "p (2)", "q", "r", "s"]


def test_a_level_of_the_index_can_be_the_group():
    index = pd.MultiIndex.from_product([["oat", "rye"], [1, 2]], names=["diet", "animal"])
    frame = pd.DataFrame({"a": [1, 2, 4, 7], "b": [5, 3, 4, 1]}, index)
    analysis = pcakit.analyze(frame, group="diet")
    assert analysis.groups.tolist() == ["oat", "oat", "rye", "rye"]
    assert analysis.scores.index.tolist() == index.tolist()
    assert analysis.model.variables == ["a", "b"]


def test_a_finding_names_the_bands_of_a_spectrum():
    shape = np.zeros(50)
    shape[5:15], shape[30:35] = 1, -0.8
    shape[9] = 0.3  # a dip within a band
    spectra = pd.DataFrame(np.outer([1, 2, 4, 7], shape), columns=range(400, 500, 2))
    finding = pcakit.analyze(spectra, scale="center").findings[1]
    assert finding == "PC1 (100.0%) rises with 410 to 428, and falls with 460 to 468."


def test_an_exact_name_is_not_read_as_a_pattern():
    table = pd.DataFrame(ROWS[:20], ["S1*", "dose=5", *(f"S1{row}" for row in range(18))])
    analysis = pcakit.analyze(table, 2, supplementary=["S1*", "dose=5"])
    assert analysis.supplementary_scores.index.tolist() == ["S1*", "dose=5"]


def test_a_stream_keeps_its_names_and_identifiers_out_of_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(samples_storage, "MAX_RESIDENT_LABELS", 1000)
    monkeypatch.setattr(samples_storage, "LABELS_PER_PAGE", 700)
    rows = generate_signal(12_000, 8, 3)
    rows[9000, 2] += 400
    names = pd.Index([f"sample {row}" for row in range(12_000)], name="name")
    table = (
        pd.DataFrame(rows, names).add_prefix("v").assign(code=names + "x", kind=list("ab") * 6000)
    )
    table.to_csv(tmp_path / "rows.csv")
    analysis = pcakit.analyze(tmp_path / "rows.csv", 3, group="kind", memory="1MB")
    analysis.save(tmp_path / "out", report=False)
    assert all(figure.build().title for figure in analysis.build_report().figures)
    assert isinstance(analysis.samples.names, samples_storage.StoredIndex)
    assert not {"index", "metadata"} & set(vars(analysis.samples))
    assert "sample 9000" in analysis.findings[-1]
    assert pd.read_csv(tmp_path / "out" / "scores.csv")["name"].tolist() == names.tolist()
    assert analysis.metadata.astype(str).equals(table[["code", "kind"]].astype(str))
