"""Categorical and mixed data."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from known import align_signs, generate_signal
from numpy.testing import assert_allclose

import pcakit
from pcakit import PcakitError, PcakitWarning
from pcakit.cli import run
from pcakit.fitting.steps import categories


def simulate_survey(row_count=120):
    scores = generate_signal(row_count, 5, rank=2)
    return pd.DataFrame(
        {
            "age": scores[:, 0],
            "income": scores[:, 1],
            "floor": pd.qcut(scores[:, 2], 3, labels=["earth", "tile", "wood"]).astype(str),
            "water": pd.qcut(scores[:, 3], 2, labels=["tap", "well"]).astype(str),
            "roof": pd.qcut(scores[:, 4], 4, labels=False) + 1,
        }
    )


SURVEY = simulate_survey()
NAMES = ["floor", "water", "roof"]


@pytest.fixture(params=["dense", "sparse"])
def storage(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr(categories, "MAX_DENSE_CELLS", 0)
    return request.param


@pytest.mark.parametrize("name", ["loire_wines", "tea", "bank"])
def test_against_factominer(real, name, storage):
    expected = json.loads((real / "answers.json").read_text())[name]
    model = pcakit.fit(real / f"{name}.csv", 4, categorical="all")
    n, divisor = model.n_samples, 1 if name == "loire_wines" else len(expected["variables"])
    assert_allclose(model.eigenvalues / divisor, expected["eigenvalues"], rtol=1e-8)
    scores = model.transform(real / f"{name}.csv") * np.sqrt(n / (n - 1) / divisor)
    scores = scores.to_numpy()[: len(expected["scores"])]
    assert_allclose(align_signs(scores, expected["scores"]), expected["scores"], atol=1e-8)


def test_weights_equal_repeated_rows(storage):
    weights = np.arange(120) % 4
    weighted = pcakit.fit(SURVEY, 3, categorical=NAMES, sample_weight=weights)
    repeated = pcakit.fit(SURVEY.loc[SURVEY.index.repeat(weights)], 3, categorical=NAMES)
    assert_allclose(weighted.total_variance, 2 + 2 + 1 + 3)  # each has its levels less 1
    assert_allclose(weighted.eigenvalues, repeated.eigenvalues)
    assert_allclose(weighted.transform(SURVEY), repeated.transform(SURVEY), atol=1e-9)


@pytest.mark.parametrize("columns", [list(SURVEY), NAMES])
@pytest.mark.parametrize("kind", ["polars", "csv", "parquet", "streamed csv", "batches", "dask"])
def test_every_source_gives_the_same_model(kind, columns, storage, tmp_path):
    table = simulate_survey(1500)[columns].sort_values("floor")
    expected = pcakit.fit(table, 3, categorical=NAMES)
    data, options = tmp_path / f"survey.{kind.split()[-1]}", {}
    if kind == "polars":
        data = pl.from_pandas(table)
    elif kind == "batches":
        data = [table[:100], table[100:]]
    elif kind == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=2, sort=False)
    elif kind == "parquet":
        table.to_parquet(data, index=False)
    else:
        table.to_csv(data, index=False)
        options = {"memory": "90kB"} if kind == "streamed csv" else {}
    pcakit.fit(data, 3, categorical=NAMES, **options).save(tmp_path / "model.npz")
    model = pcakit.load(tmp_path / "model.npz")
    assert model.variables == expected.variables
    assert model.variables[-5:] == ["water=well", "roof=1", "roof=2", "roof=3", "roof=4"]
    assert_allclose(model.eigenvalues, expected.eigenvalues)
    assert_allclose(model.transform(table[:1]), expected.transform(table)[:1], atol=1e-8)


def test_an_unseen_level_is_named_and_treated_as_missing(storage):
    model = pcakit.fit(SURVEY, 2, categorical=NAMES)
    with pytest.warns(PcakitWarning, match="'marble' in floor"):
        scores = model.transform(SURVEY[:3].assign(floor="marble"))
    assert np.isfinite(scores).all(axis=None)
    assert_allclose(scores, model.transform(SURVEY[:3].assign(floor=None)))


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
def test_missing_answers_follow_the_missing_option(storage):
    table = SURVEY.copy()
    table.loc[::15, "floor"] = table.loc[3::20, "roof"] = None
    analysis = pcakit.analyze(table, 2, categorical=NAMES)
    complete = pcakit.fit(SURVEY, 2, categorical=NAMES)
    assert analysis.model.variables == complete.variables
    assert_allclose(analysis.model.eigenvalues, complete.eigenvalues, rtol=0.05)
    assert_allclose(analysis.model.transform(table), analysis.scores, atol=1e-3)
    dropped = pcakit.fit(table, 2, categorical=NAMES, missing="drop")
    assert_allclose(
        dropped.eigenvalues, pcakit.fit(table.dropna(), 2, categorical=NAMES).eigenvalues
    )
    with pytest.raises(PcakitError, match=r"missing value.*floor"):
        pcakit.fit(table, categorical=NAMES, missing="error")


def test_the_command_names_an_unseen_level(tmp_path, capfd):
    pcakit.fit(SURVEY, 2, categorical=NAMES).save(tmp_path / "model.npz")
    SURVEY[:3].assign(floor="marble").to_csv(tmp_path / "new.csv", index=False)
    assert run(["transform", str(tmp_path / "model.npz"), str(tmp_path / "new.csv")]) == 0
    assert "'marble' in floor" in capfd.readouterr().err


def test_a_row_with_no_answers_gets_no_scores(storage):
    model = pcakit.fit(SURVEY[NAMES], 2, categorical=NAMES)
    with pytest.warns(PcakitWarning, match="no values"):
        scores = model.transform(SURVEY[NAMES][:2].mask(np.array([[True] * 3, [False] * 3])))
    assert scores.isna().all(axis=1).tolist() == [True, False]


def test_supplementary_rows_are_scored_as_new_rows(storage):
    table = SURVEY.set_axis([f"{'new' if i < 5 else 'old'}{i}" for i in range(120)])
    analysis = pcakit.analyze(table, 2, categorical=NAMES, supplementary="new*")
    expected = pcakit.fit(table[5:], 2, categorical=NAMES).transform(table[:5])
    assert_allclose(analysis.supplementary_scores, expected)


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
def test_the_remedy_for_a_rare_level_removes_the_caution(storage):
    table = SURVEY.copy()
    table.loc[0, "floor"] = "marble"
    notes = pcakit.fit(table, 2, categorical=NAMES).notes
    (caution,) = [note for note in notes if note.kind == "caution"]
    assert "floor=marble (1 row)" in caution
    model = pcakit.fit(table, 2, categorical=NAMES, **caution.remedies[0])
    assert not [note for note in model.notes if note.kind == "caution"]
    assert "floor=marble" not in model.variables


def test_a_level_can_orient_pc1():
    with pytest.raises(PcakitError, match="categorical") as caught:
        pcakit.fit(SURVEY, 1, categorical=NAMES, orient_by="water")
    for remedy in caught.value.remedies:
        scores = pcakit.fit(SURVEY, 1, categorical=NAMES, **remedy).transform(SURVEY)["PC1"]
        assert scores[SURVEY["water"] == remedy["orient_by"].removeprefix("water=")].mean() > 0


def test_thousands_of_levels_stay_sparse():
    table = simulate_survey(20_000).assign(town=[f"town{i % 4000}" for i in range(20_000)])
    table.loc[::10, "town"] = None
    tracemalloc.start()
    model = pcakit.fit(table, 2, categorical=[*NAMES, "town"])
    model.transform(table)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8 * 20_000 * len(model.variables) / 4


@pytest.mark.filterwarnings("error::pcakit.PcakitWarning")
@pytest.mark.parametrize("option", ["categorical", "center_by"])
@pytest.mark.parametrize(
    "levels", [[True, False], [1.5, 2.0], list(pd.to_datetime(["2020-01-01", "2020-02-01"]))]
)
def test_a_level_is_recognised_in_every_format(option, levels, tmp_path):
    frame = simulate_survey()[["age", "income"]].assign(site=levels * 60)
    frame.to_csv(tmp_path / "new.csv", index=False)
    frame.to_excel(tmp_path / "new.xlsx", index=False)
    inputs = [frame, tmp_path / "new.csv", tmp_path / "new.xlsx"]
    for training_rows in inputs:
        model = pcakit.fit(training_rows, 2, **{option: "site"})
        for new_rows in inputs:
            assert_allclose(model.transform(new_rows), model.transform(training_rows), atol=1e-10)


def test_levels_that_only_read_as_the_same_number_differ():
    frame = simulate_survey()[["age", "income"]].assign(version=["1.1", "1", "1.0"] * 40)
    model = pcakit.fit(frame, categorical="version")
    assert model.variables[2:] == ["version=1", "version=1.0", "version=1.1"]
    with pytest.warns(PcakitWarning, match="'1.10' in version"):
        model.transform(frame.assign(version="1.10"))
