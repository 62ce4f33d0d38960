"""Results hold what they show or need, and show no estimate as a measurement."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from known import generate_signal
from numpy.testing import assert_allclose

import pcakit


def make_table(row_count=60):
    names = pd.Index([f"s{row}" for row in range(row_count)], name="sample")
    return pd.DataFrame(generate_signal(row_count, 5, 2) + 100, names, list("abcde"))


def read_all_text(directory):
    contents = []
    for path in filter(lambda path: path.is_file(), directory.rglob("*")):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                contents += map(archive.read, archive.namelist())
        contents.append(path.read_bytes())
    return b"".join(contents).replace(b"\0", b"").decode(errors="ignore")


def test_no_file_holds_a_directory_or_unused_text(tmp_path):
    (directory := tmp_path / "client_acme").mkdir()
    table = make_table().assign(
        owner=["Ownerone", "Ownertwo"] * 30,
        email=[f"person{row}@mail.test" for row in range(60)],
        remark=[f"freetext {row}" for row in range(60)],
        site=["Northsite", "Southsite", "Westsite"] * 20,
    )
    table.to_csv(directory / "table.csv")
    analysis = pcakit.analyze(directory / "table.csv", exclude=["owner", "email"])
    analysis.save(tmp_path / "out", figures="svg", include_data=True)
    text = read_all_text(tmp_path / "out")
    assert "Northsite" in text
    assert not [word for word in ("client_acme", "Ownerone", "@mail", "freetext") if word in text]
    assert not analysis.options.include_data


def test_imputed_and_below_limit_cells_are_listed_and_never_shown_as_values(tmp_path):
    table = make_table().astype(object)
    table.loc["s3", ["a", "b", "e"]] = np.nan, "<0.5", 900
    table.loc["s8", "a"] = np.nan
    table.to_csv(tmp_path / "table.csv")
    analysis = pcakit.analyze(tmp_path / "table.csv", 2, include_data=True)
    expected = [
        ["s3", "a", analysis.data.loc["s3", "a"], "missing"],
        ["s3", "b", 0.25, "below limit"],
        ["s8", "a", analysis.data.loc["s8", "a"], "missing"],
    ]
    assert analysis.imputed_cells.to_numpy().tolist() == expected
    assert analysis.imputed_counts.to_dict("index") == {
        "a": {"missing": 2, "below limit": 0},
        "b": {"missing": 0, "below limit": 1},
    }
    assert analysis.contributions("s3")["value"].isna().tolist() == [
        True,
        True,
        False,
        False,
        False,
    ]
    reasons = analysis.outlier_reasons.query("sample == 's3'").set_index("variable")
    assert "a" not in reasons.index and np.isnan(reasons["value"].get("b", np.nan))
    shown = analysis.build_report().samples.get_values(np.array([3]))
    assert shown.iloc[0, :2].tolist() == ["missing", "below limit"]


def test_imputed_cells_are_in_original_units_and_are_found_in_a_stream():
    rows = np.exp(generate_signal(12_000, 8, 3) / 20)
    truth, rows[[5, 7000], [1, 6]] = rows[[5, 7000], [1, 6]], np.nan
    for data in (rows, np.split(rows, 6)):
        memory = None if data is rows else "1MB"
        cells = pcakit.analyze(data, 3, log=10, memory=memory).imputed_cells
        assert cells[["sample", "variable"]].to_numpy().tolist() == [[5, "V2"], [7000, "V7"]]
        assert_allclose(cells["value"], truth, rtol=0.2)
    assert list(pcakit.analyze(make_table()).imputed_cells) == list(cells)


def test_reasons_say_what_was_expected_and_give_only_possible_values(reference):
    analysis = pcakit.analyze(reference / "worldbank_2009.csv")
    reasons, data = analysis.outlier_reasons, analysis.data
    assert (reasons["expected"] >= data.min()[reasons["variable"]].to_numpy()).all()
    is_mean = reasons["expected_is"] == "the mean"
    assert is_mean.equals(reasons["test"] == "t2") and 0 < is_mean.mean() < 1
    assert_allclose(reasons["expected"][is_mean], data.mean()[reasons["variable"][is_mean]])
    assert reasons["share"].min() >= 0.05
    assert "pass" not in " ".join([*analysis.findings, analysis.methods])


def test_units_stand_beside_values(tmp_path):
    table = make_table()
    table.loc["s3", "c"] = 5000
    lines = table.to_csv().splitlines()
    (tmp_path / "table.csv").write_text("\n".join([lines[0], ",mm,mm,mg/L,g,g", *lines[1:]]))
    assert "c = 5,000 mg/L" in pcakit.analyze(tmp_path / "table.csv", 2).findings[-1]


def test_findings_cover_supplementary_outliers_and_rows_without_a_verdict():
    table = make_table()
    table.iloc[:4, 0] += 1000
    table.iloc[4] = np.nan
    analysis = pcakit.analyze(table, 2, supplementary=table.index[:5])
    verdicts = analysis.supplementary_outliers["outlier"]
    assert verdicts[:4].all() and pd.isna(verdicts.iloc[4])
    assert "No sample is an outlier" not in analysis.findings[-1]
    assert "4 of 5 supplementary rows are outliers" in analysis.findings[-1]
    assert "1 supplementary row has too few values" in analysis.findings[-1]
    assert analysis.contributions("s0").index[0] == "a"


def test_text_counts_rows_under_survey_weights():
    analysis = pcakit.analyze(make_table(), sample_weight=np.linspace(500, 1500, 60).round())
    assert all(
        "60 samples" in text for text in (analysis.summary, analysis.findings[0], analysis.methods)
    )
    assert "Kish" in analysis.methods


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_frames_keep_their_index_and_files_get_the_names(kernel):
    table = make_table().reset_index()
    analysis = pcakit.analyze(table, 2, kernel=kernel)
    assert table.join(analysis.scores)["PC1"].notna().all()
    assert analysis.row_tables(slice(2))["scores"].index.tolist() == ["s0", "s1"]


def test_a_composite_id_stands_beside_the_scores(tmp_path):
    table = make_table().assign(
        country=np.repeat(["Chad", "Peru"], 30), year=[*range(1990, 2020)] * 2
    )
    table.to_csv(tmp_path / "table.csv", index=False)
    pcakit.analyze(tmp_path / "table.csv", 2, id=["country", "year"]).save(
        tmp_path / "out", report=False
    )
    scores = pd.read_csv(tmp_path / "out" / "scores.csv")
    assert list(scores) == ["country", "year", "PC1", "PC2"]
    assert scores.iloc[31, :2].tolist() == ["Peru", 1991]


def test_series_are_matched_by_label_or_refused():
    table = make_table()
    target = table.pop("e")
    expected = pcakit.regress(table, target, 2).coefficients
    assert_allclose(pcakit.regress(table, target[::-1], 2).coefficients, expected)
    relabelled = target.rename(lambda name: f"other {name}")
    with pytest.raises(pcakit.PcakitError, match="label their rows differently"):
        pcakit.regress(table, relabelled)
    with pytest.raises(pcakit.PcakitError, match="label their rows differently"):
        pcakit.analyze(table, group=relabelled > 100)


def test_a_matrix_gives_an_analysis_without_rows(reference, tmp_path):
    analysis = pcakit.analyze(
        reference / "harman74.csv", 4, matrix_sample_count=145, rotate="varimax"
    )
    expected = np.linalg.eigvalsh(pd.read_csv(reference / "harman74.csv", index_col=0))[::-1]
    assert_allclose(analysis.variance["eigenvalue"], expected)
    assert "145 samples" in analysis.findings[0]
    assert not any("iterable" in note for note in analysis.notes)
    assert all(figure.build().title for figure in analysis.build_report().figures)
    analysis.save(tmp_path, report=False)
    assert (tmp_path / "rotated_loadings.csv").exists() and not (tmp_path / "scores.csv").exists()
    with pytest.raises(pcakit.PcakitError, match="no samples"):
        _ = analysis.scores


def test_a_field_is_drawn_as_maps():
    xarray = pytest.importorskip("xarray")
    values = generate_signal(40, 12, 2).reshape(40, 3, 4)
    values[:, 0, 1] = np.nan
    coordinates = {"lat": [-10.0, 0, 10], "lon": [0.0, 5, 10, 15]}
    analysis = pcakit.analyze(xarray.DataArray(values, coordinates, ("time", "lat", "lon")), 2)
    (raster,) = analysis.plot.charts.build_patterns((1,)).marks
    assert_allclose(raster.values, analysis.model.patterns[1])
    assert "is highest at (lat=" in analysis.findings[1]
    assert analysis.plot.loadings(2).get_xlabel() == "lon"
    assert "patterns" in [figure.name for figure in analysis.build_report().figures]
