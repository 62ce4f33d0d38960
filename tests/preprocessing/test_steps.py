"""Normalisation, logarithms and smoothing, on every kind of block."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose
from scipy import sparse

import pcakit
from pcakit import PcakitError, PcakitWarning

pytestmark = pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")

POSITIVE = np.exp(generate_signal(25, 15) / 20)


def normalize_by_pqn(rows):
    equal = rows / rows.sum(axis=1, keepdims=True)
    return equal / np.median(equal / np.median(equal, axis=0), axis=1, keepdims=True)


def compute_parabola_slopes(rows):
    """Of the least-squares parabola through the five points around each, or nearest to it."""
    slopes = np.empty_like(rows)
    for point in range(rows.shape[1]):
        near = np.arange(5) + np.clip(point - 2, 0, rows.shape[1] - 5)
        slopes[:, point] = np.polyfit(near - point, rows[:, near].T, 2)[1]
    return slopes


STEP_CASES = [
    ({"log": True}, np.log10),
    ({"log": 2, "log_offset": 1}, lambda x: np.log2(x + 1)),
    ({"normalize": "sum", "log": "e"}, lambda x: np.log(x / x.sum(1, keepdims=True))),
    ({"normalize": "median"}, lambda x: x / np.median(x, axis=1, keepdims=True)),
    ({"normalize": "pqn"}, normalize_by_pqn),
    ({"normalize": "snv"}, lambda x: ((x.T - x.mean(1)) / x.std(1, ddof=1)).T),
    ({"normalize": "clr"}, lambda x: np.log(x.T / x.prod(1) ** (1 / 15)).T),
    ({"normalize": "total"}, lambda x: x / x.sum(1, keepdims=True) * np.median(x.sum(1))),
    ({"normalize": "hellinger"}, lambda x: np.sqrt(x / x.sum(1, keepdims=True))),
    (
        {"log_columns": ["V2", "V1?"]},
        lambda x: np.where(np.isin(range(15), [1, *range(9, 15)]), np.log10(x), x),
    ),
    ({"smooth": 5, "derivative": 1}, compute_parabola_slopes),
]


@pytest.mark.parametrize(("options", "transform_directly"), STEP_CASES)
def test_preprocessing_is_stored_and_replayed(options, transform_directly, tmp_path):
    pcakit.fit(POSITIVE, 3, **options).save(tmp_path / "model.npz")
    model = pcakit.load(tmp_path / "model.npz")
    values, _, scores = compute_expected_pca(transform_directly(POSITIVE), "standard")
    assert_allclose(model.eigenvalues, values[:3])
    assert_allclose(model.transform(POSITIVE[:2]), scores[:2, :3], atol=1e-9)


@pytest.mark.parametrize("normalize", ["sum", "median", "pqn", "clr"])
def test_a_missing_value_does_not_bias_the_rest_of_its_row(normalize):
    rng = np.random.default_rng(0)
    rows = np.geomspace(1, 1000, 9) * rng.uniform(1, 5, (30, 1)) * rng.normal(1, 0.01, (30, 9))
    incomplete = rows.copy()
    incomplete[0, -1] = np.nan
    complete, imputed = (
        pcakit.analyze(table, normalize=normalize).data for table in (rows, incomplete)
    )
    assert_allclose(imputed.iloc[0], complete.iloc[0], rtol=0.03, atol=0.005 * (normalize == "clr"))


def test_a_logarithm_is_undone_and_a_new_zero_is_refused():
    model = pcakit.fit(POSITIVE, log=True)
    assert_allclose(model.inverse_transform(model.transform(POSITIVE)), POSITIVE)
    with pytest.raises(PcakitError, match=r"column V1 is 0.*model takes logarithms"):
        model.transform(POSITIVE * np.arange(15))


@pytest.mark.parametrize(("options", "transform_directly"), STEP_CASES)
@pytest.mark.parametrize("kind", ["tensor", "sparse"])
def test_steps_give_the_same_on_tensors_and_sparse_rows(options, transform_directly, kind):
    convert = sparse.csr_array if kind == "sparse" else pytest.importorskip("torch").from_numpy
    model = pcakit.fit(convert(POSITIVE), 3, **options)
    values, _, scores = compute_expected_pca(transform_directly(POSITIVE), "standard")
    assert_allclose(model.eigenvalues, values[:3])
    assert_allclose(np.asarray(model.transform(convert(POSITIVE[:2]))), scores[:2, :3], atol=1e-9)


@pytest.mark.parametrize(
    ("options", "transform_directly"), [c for c in STEP_CASES if c[0].get("normalize") != "pqn"]
)
def test_steps_accept_an_empty_dask_chunk(options, transform_directly):
    rows = da.from_array(POSITIVE, chunks=((10, 0, 15), 15))
    model = pcakit.fit(rows, 3, **options)
    _, _, scores = compute_expected_pca(transform_directly(POSITIVE), "standard")
    assert_allclose(model.transform(rows).compute(), scores[:, :3], atol=1e-9)


@pytest.mark.parametrize("normalize", ["sum", "total", "hellinger"])
def test_incomplete_sparse_rows_are_normalized_like_dense_rows(normalize):
    rows = POSITIVE.copy()
    rows[3, 4] = np.nan
    expected, model = (
        pcakit.fit(table, 2, normalize=normalize, missing="mean")
        for table in (rows, sparse.csr_array(rows))
    )
    assert_allclose(model.transform(rows), expected.transform(rows), atol=1e-9)


def test_the_remedy_for_zeros_runs():
    counts = np.floor(POSITIVE)
    with pytest.raises(PcakitError, match="is 0") as caught:
        pcakit.fit(counts, 2, log=10)
    model = pcakit.fit(counts, 2, log=10, **caught.value.remedies[0])
    assert_allclose(
        model.eigenvalues,
        compute_expected_pca(np.log10(counts + 1)[:, counts.std(0) > 0], "standard")[0][:2],
    )


@pytest.mark.parametrize("normalize", ["snv", "sum", "median", "pqn", "clr", "total", "hellinger"])
def test_an_empty_row_is_left_out_and_gets_no_scores(normalize):
    rows = np.vstack([POSITIVE, np.full(15, np.nan)])
    model = pcakit.fit(rows, 2, normalize=normalize)
    assert_allclose(model.eigenvalues, pcakit.fit(POSITIVE, 2, normalize=normalize).eigenvalues)
    with pytest.warns(PcakitWarning, match="no values"):
        scores = model.transform(rows)
    assert np.isnan(scores[-1]).all()
    assert_allclose(scores[:-1], model.transform(POSITIVE))


def test_log_columns_leaves_negative_columns_alone_and_is_undone():
    table = pd.DataFrame({"size": POSITIVE[:, 0], "change": generate_signal(25, 1)[:, 0] - 50})
    model = pcakit.fit(table, log_columns="size", log="e")
    assert_allclose(model.mean, [np.log(table["size"]).mean(), table["change"].mean()])
    pd.testing.assert_frame_equal(model.inverse_transform(model.transform(table)), table)
    with pytest.raises(PcakitError, match="sizes"):
        pcakit.fit(table, log_columns="sizes")


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, da.from_array])
@pytest.mark.parametrize("options", [{"max_variables": 14}, {"variable_weight": [0] + [1] * 14}])
def test_missing_applies_to_the_columns_that_a_step_removes(convert, options):
    rows = POSITIVE.copy()
    rows[:, 0] *= 1e-3
    rows[0, 0] = np.nan
    model = pcakit.fit(convert(rows), 2, missing="drop", **options)
    assert_allclose(model.eigenvalues, compute_expected_pca(rows[1:, 1:], "standard")[0][:2])
    with pytest.raises(PcakitError, match="missing value"):
        pcakit.fit(convert(rows), 2, missing="error", **options)
