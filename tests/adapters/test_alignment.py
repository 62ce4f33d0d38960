"""Values given beside the data are matched by label, or refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose, assert_array_equal

import pcakit
from pcakit import PcakitError
from pcakit.sources import batches

ROW_COUNT = 60
NAMES = [f"s{row}" for row in range(ROW_COUNT)]
ROWS = generate_signal(ROW_COUNT, 4)
COUNTS = np.arange(ROW_COUNT) % 4 + 1
FRAME = pd.DataFrame(ROWS, columns=list("abcd"))
NAMED = FRAME.set_axis(NAMES)
EXPECTED = compute_expected_pca(np.repeat(ROWS, COUNTS, axis=0), "standard")[0]


def shuffle(series):
    return series.sample(frac=1, random_state=0)


def write_csv(frame, directory):
    frame.rename_axis("name").to_csv(directory / "table.csv")
    return directory / "table.csv"


LABELLED = {
    "frame": lambda _: NAMED,
    "name column": lambda _: FRAME.assign(name=NAMES),
    "polars": lambda _: pl.from_pandas(FRAME.assign(name=NAMES)),
    "file": lambda directory: write_csv(NAMED, directory),
    "batches": lambda _: [NAMED[:25], NAMED[25:]],
    "dask": lambda _: dd.from_pandas(NAMED, npartitions=3, sort=False),
    "xarray": lambda _: xr.DataArray(NAMED),
}


@pytest.fixture(params=["loaded", "streamed"])
def budget(request, monkeypatch):
    monkeypatch.setattr(batches, "SMALL_BATCH_CELLS", 1)
    return {"memory": "5kB"} if request.param == "streamed" else {}


@pytest.mark.parametrize("kind", LABELLED)
def test_weights_follow_their_labels(kind, budget, tmp_path):
    weights = shuffle(pd.Series([*COUNTS, 9], [*NAMES, "absent"]))
    model = pcakit.fit(LABELLED[kind](tmp_path), sample_weight=weights, **budget)
    assert_allclose(model.eigenvalues, EXPECTED)


@pytest.mark.parametrize("kind", LABELLED)
def test_other_labels_are_refused(kind, budget, tmp_path):
    weights = pd.Series(COUNTS, [*NAMES[:-1], "other"])
    with pytest.raises(PcakitError, match="label their rows differently"):
        pcakit.fit(LABELLED[kind](tmp_path), sample_weight=weights, **budget)


@pytest.mark.parametrize("index", [NAMES, np.arange(ROW_COUNT) * 2, np.arange(ROW_COUNT) // 2])
def test_a_default_index_does_not_label_the_rows_of_another_index(index):
    with pytest.raises(PcakitError, match="label their rows differently"):
        pcakit.fit(FRAME.set_axis(index), sample_weight=pd.Series(COUNTS))


def test_a_shuffled_frame_takes_weights_by_label():
    model = pcakit.fit(shuffle(FRAME), sample_weight=pd.Series(COUNTS))
    assert_allclose(model.eigenvalues, EXPECTED)


def test_a_column_of_the_frame_matches_though_the_index_repeats():
    frame = FRAME.set_axis(np.arange(ROW_COUNT) % 7)
    model = pcakit.fit(frame, sample_weight=pd.Series(COUNTS, frame.index))
    assert_allclose(model.eigenvalues, EXPECTED)


def test_data_without_labels_takes_weights_by_position(tmp_path):
    reversed_labels = pd.Series(COUNTS, np.arange(ROW_COUNT)[::-1])
    assert_allclose(pcakit.fit(ROWS, sample_weight=reversed_labels).eigenvalues, EXPECTED)
    path = write_csv(NAMED, tmp_path)
    assert_allclose(pcakit.fit(path, sample_weight=pd.Series(COUNTS)).eigenvalues, EXPECTED)


def test_partitions_that_each_count_from_zero():
    parts = [FRAME.assign(count=COUNTS)[start : start + 20] for start in (0, 20, 40)]
    lazy = dd.from_map(lambda part: part.reset_index(drop=True), parts)
    for weights in (lazy["count"], pd.Series(COUNTS), COUNTS):
        model = pcakit.fit(lazy[list("abcd")], sample_weight=weights)
        assert_allclose(model.eigenvalues, EXPECTED)


def test_groups_follow_their_labels():
    groups = pd.Series(np.array(list("xyz"))[COUNTS % 3], NAMES, name="site")
    analysis = pcakit.analyze(NAMED, group=shuffle(groups))
    assert_array_equal(analysis.metadata["site"], groups)
    with pytest.raises(PcakitError, match="label their rows differently"):
        pcakit.analyze(NAMED, group=groups.reset_index(drop=True))


def test_targets_follow_their_labels():
    target = pd.Series(ROWS @ [1.0, 2, 3, 4], NAMES, name="y")
    result = pcakit.regress(NAMED, shuffle(target), 4)
    assert_allclose(result.predict(NAMED), target)
    with pytest.raises(PcakitError, match="label their rows differently"):
        pcakit.regress(NAMED, target.reset_index(drop=True), 4)


def test_variable_weights_follow_their_labels():
    weights = pd.Series([4.0, 1, 9, 16], list("abcd"))
    model = pcakit.fit(FRAME, scale="center", variable_weight=weights[::-1])
    assert_allclose(model.eigenvalues, compute_expected_pca(ROWS * [2, 1, 3, 4], "center")[0])
    with pytest.raises(PcakitError, match="no value for d"):
        pcakit.fit(FRAME, variable_weight=weights.rename({"d": "e"}))
