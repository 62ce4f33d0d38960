"""Results of a frame keep its library, its index and its column labels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_index_equal

import pcakit

ROWS = generate_signal(30, 3)
EIGENVALUES, WEIGHTS, SCORES = compute_expected_pca(ROWS, "standard")
FRAME = pd.DataFrame(ROWS, columns=list("abc"))
NAMES = [f"s{row}" for row in range(30)]
INDEXES = {
    "default": pd.RangeIndex(30),
    "filtered": pd.Index(np.arange(30) * 3),
    "repeated": pd.Index(np.arange(30) // 2, name="pair"),
    "dates": pd.date_range("2020-01-01", periods=30, name="day"),
    "levels": pd.MultiIndex.from_product([list("xyz"), range(10)], names=["site", "plot"]),
}
HEADERS = {
    "range": pd.RangeIndex(3),
    "floats": pd.Index([400.5, 410.0, 420.5], name="nm"),
    "mixed": pd.Index(["a", 7, "c"], dtype=object),
    "dates": pd.DatetimeIndex(["2020-01-01", "2020-02-01", "2020-03-01"]),
    "levels": pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["gene", "probe"]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_scores_keep_the_index_beside_a_text_column(index):
    frame = FRAME.assign(name=NAMES).set_axis(index)
    analysis = pcakit.analyze(frame, 3)
    model = analysis.model
    for table in (analysis.scores, analysis.outliers, model.transform(frame), model.screen(frame)):
        assert_index_equal(table.index, index)
    assert_allclose(analysis.scores, SCORES)


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
def test_scores_keep_the_index_of_the_rows_that_are_not_dropped():
    frame = FRAME.assign(name=NAMES)
    frame.loc[4, "b"] = np.nan
    assert_index_equal(pcakit.analyze(frame, missing="drop").scores.index, frame.dropna().index)


def test_an_explicit_id_indexes_the_scores():
    assert pcakit.analyze(FRAME.assign(name=NAMES), id="name").scores.index.tolist() == NAMES


def test_batches_that_each_count_from_zero_are_numbered_through():
    batches = [FRAME[:10], FRAME[10:].reset_index(drop=True)]
    assert pcakit.fit(FRAME).transform(batches).index.tolist() == list(range(30))


@pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)
def test_column_labels_survive_a_saved_model(header, tmp_path):
    frame = FRAME.set_axis(header, axis="columns")
    pcakit.fit(frame).save(tmp_path / "model.npz")
    model = pcakit.load(tmp_path / "model.npz")
    assert_frame_equal(model.inverse_transform(model.transform(frame.iloc[:, ::-1])), frame)
    assert_index_equal(model.patterns.columns, header, exact="equiv")
    assert_allclose(model.patterns, WEIGHTS.T)


def test_one_row_of_a_frame_gives_a_series():
    model = pcakit.fit(FRAME)
    scores = model.transform(FRAME.iloc[7, ::-1])
    assert (scores.name, scores.index.tolist()) == (7, ["PC1", "PC2", "PC3"])
    assert_allclose(scores, SCORES[7])
    pd.testing.assert_series_equal(model.inverse_transform(scores), FRAME.iloc[7])


@pytest.mark.parametrize(
    ("convert", "kind"), [(pl.from_pandas, pl.DataFrame), (pa.table, pa.Table)]
)
def test_results_stay_in_the_library_except_the_scores_of_transform(convert, kind):
    data = convert(FRAME)
    model = pcakit.analyze(data, 3).model
    scores = model.transform(data)
    assert isinstance(scores, pd.DataFrame)
    rebuilt, screened = model.inverse_transform(convert(scores)), model.screen(data)
    assert isinstance(rebuilt, kind)
    assert_allclose(rebuilt["b"], ROWS[:, 1])
    assert isinstance(screened, kind)
    assert_allclose(screened["t2"], (SCORES**2 / EIGENVALUES).sum(axis=1))


def test_polars_predictions_patterns_and_kernel_scores():
    data, target = pl.from_pandas(FRAME), ROWS @ [1.0, 2, 3]
    predicted = pcakit.regress(data, target, 3).predict(data)
    assert isinstance(predicted, pl.Series)
    assert_allclose(predicted, target)
    assert isinstance(pcakit.fit_kernel(data, 2).transform(data), pl.DataFrame)
    assert_allclose(pcakit.fit(data.lazy()).patterns.select("a", "b", "c"), WEIGHTS.T)


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame({"id": NAMES, "vector": ROWS}),
        pl.Series("vector", ROWS),
        pa.chunked_array([ROWS[:9].tolist(), ROWS[9:].tolist()]),
        pd.Series(list(ROWS), name="vector"),
    ],
    ids=["frame", "polars series", "arrow array", "pandas series"],
)
def test_a_column_of_vectors_is_the_matrix(data):
    assert_allclose(pl.DataFrame(pcakit.fit(data).transform(data)), SCORES)


def test_a_dask_frame_with_a_column_named_chunks():
    lazy = dd.from_pandas(FRAME.rename(columns={"a": "chunks"}), npartitions=3)
    model = pcakit.fit(lazy)
    scores = model.transform(lazy)
    assert_allclose(scores.compute(), SCORES)
    assert_allclose(model.inverse_transform(scores).compute()["chunks"], ROWS[:, 0])


def test_the_parquet_files_of_a_dask_frame_are_read_in_its_order(tmp_path):
    frame = FRAME.assign(site=np.repeat(["north", "south"], 15))
    lazy = dd.from_pandas(frame, npartitions=15)
    lazy.to_parquet(tmp_path / "flat", write_index=False)
    assert_allclose(pcakit.analyze(tmp_path / "flat", 3).scores, SCORES)
    lazy.to_parquet(tmp_path / "hive", write_index=False, partition_on=["site"])
    analysis = pcakit.analyze(tmp_path / "hive", 3, group="site")
    assert_allclose(analysis.scores, SCORES)
    assert analysis.metadata["site"].tolist() == frame["site"].tolist()


def test_pandas_index_and_categorical_columns_of_an_arrow_table_are_not_variables():
    frame = FRAME.assign(dose=pd.Categorical(np.arange(30) % 4)).set_axis(INDEXES["levels"])
    model = pcakit.fit(pa.table(frame))
    assert model.variables == list("abc")
    assert_allclose(model.eigenvalues, EIGENVALUES)
