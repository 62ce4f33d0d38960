"""Imputation of rows that are not one dense array in memory."""

import numpy as np
import polars as pl
import pytest
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose
from scipy import sparse

import pcakit
from pcakit.fitting.imputation import passes

pytestmark = pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")

COMPLETE = generate_signal(20_000, 12, rank=3)
ROWS = np.where(np.random.default_rng(1).random(COMPLETE.shape) < 0.1, np.nan, COMPLETE)


@pytest.fixture(autouse=True)
def sample_few_rows(monkeypatch):
    monkeypatch.setattr(passes, "SAMPLE_CELLS", 12 * 1000)


def convert_to_tensor(rows):
    return pytest.importorskip("torch").tensor(rows)


def convert_to_dask(rows):
    return pytest.importorskip("dask.array").from_array(rows, (7000, 12))


@pytest.mark.parametrize(
    "convert",
    [lambda rows: np.split(rows, 4), sparse.csr_array, convert_to_tensor, convert_to_dask],
)
@pytest.mark.parametrize("missing", ["impute", "mean"])
def test_every_kind_agrees_with_the_array(convert, missing):
    expected = pcakit.fit(ROWS, 3, missing=missing)
    actual = pcakit.fit(convert(ROWS), 3, missing=missing, memory="2MB")
    assert_allclose(actual.eigenvalues, expected.eigenvalues, rtol=1e-4)
    assert_allclose(actual.transform(ROWS[:200]), expected.transform(ROWS[:200]), atol=0.01)
    assert actual.notes[-1] == expected.notes[-1]


def test_the_means_of_a_weighted_stream_are_exact():
    weights = np.arange(len(ROWS)) % 3
    model = pcakit.fit(np.split(ROWS, 4), 3, missing="mean", sample_weight=weights, memory="1MB")
    assert_allclose(model.mean, np.nanmean(np.repeat(ROWS, weights, axis=0), axis=0), rtol=1e-12)


def test_one_empty_cell_does_not_end_a_streamed_fit(tmp_path):
    rows = COMPLETE.copy()
    rows[15_000, 4] = np.nan
    pl.from_numpy(rows).fill_nan(None).write_csv(tmp_path / "table.csv")
    model = pcakit.fit(tmp_path / "table.csv", 3, memory="1MB")
    assert_allclose(model.eigenvalues, compute_expected_pca(COMPLETE, "standard")[0][:3], rtol=1e-5)
    assert "Imputed 1 missing value " in model.notes[-1]


def test_a_sample_of_sorted_rows_misses_no_variation():
    rows = ROWS.copy()
    rows[:-3, 0] = np.where(np.isnan(rows[:-3, 0]), np.nan, 0)
    actual = pcakit.fit(np.split(rows, 4), 3, memory="2MB")
    assert_allclose(actual.eigenvalues, pcakit.fit(rows, 3).eigenvalues, rtol=1e-3)
