"""Rows and columns that are left out for their missing values, and codes such as -999."""

import numpy as np
import pandas as pd
import pytest
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose
from scipy import sparse

import pcakit
from pcakit import PcakitError

pytestmark = pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")


def test_a_column_of_mostly_missing_values_goes_before_any_row(reference):
    model = pcakit.fit(reference / "amino_acids.csv", missing="drop")
    assert model.n_samples == 20
    assert "pKx" not in model.variables
    assert any("pKx" in note for note in model.notes)
    assert model.transform(reference / "amino_acids.csv").shape[0] == 20


def test_unnamed_columns_are_left_out_of_new_rows_too():
    rows = generate_signal(30, 4)
    rows[5:, 1] = np.nan
    model = pcakit.fit(rows)
    assert model.variables == ["V1", "V3", "V4"]
    assert_allclose(model.transform(rows), compute_expected_pca(rows[:, [0, 2, 3]], "standard")[2])


def test_dropped_rows_are_named():
    table = pd.DataFrame(generate_signal(6, 3), index=list("uvwxyz"), columns=list("abc"))
    table.loc["w", "a"] = table.loc["z", "c"] = np.nan
    analysis = pcakit.analyze(table, missing="drop")
    assert list(analysis.scores.index) == list("uvxy")
    assert any("2 rows" in note and "w and z" in note for note in analysis.notes)


def test_a_saved_model_names_no_dropped_sample(tmp_path):
    table = pd.DataFrame(generate_signal(6, 3), [f"patient{i}" for i in range(6)], list("abc"))
    table.iloc[2, 0] = np.nan
    pcakit.fit(table, missing="drop").save(tmp_path / "model.npz")
    assert b"patient" not in (tmp_path / "model.npz").read_bytes()
    assert "Left out 1 row with missing values." in pcakit.load(tmp_path / "model.npz").notes


@pytest.mark.parametrize("columns", [None, [10, 20, 30, 40], list("abcd")])
def test_reconstruction_has_the_given_columns(columns):
    data = generate_signal(12, 4)
    data[:, 1] = np.nan
    data = data if columns is None else pd.DataFrame(data, columns=columns)
    model = pcakit.fit(data)
    reconstruction = model.inverse_transform(model.transform(data))
    assert type(reconstruction) is type(data)
    assert_allclose(reconstruction, data)
    assert_allclose(model.transform(reconstruction), model.transform(data), atol=1e-12)
    assert columns is None or list(reconstruction.columns) == columns


def test_mean_imputation_applies_to_new_rows_after_a_complete_fit():
    rows = generate_signal(30, 4)
    model = pcakit.fit(rows, 2, missing="mean")
    incomplete, expected = rows[:1].copy(), rows[:1].copy()
    incomplete[0, 2], expected[0, 2] = np.nan, rows[:, 2].mean()
    assert_allclose(model.transform(incomplete), model.transform(expected))


@pytest.mark.parametrize("kind", ["sparse", "batches"])
def test_other_sources_omit_what_an_array_omits(kind):
    rows = generate_signal(60, 5)
    rows[10:, 1] = rows[3] = rows[7, 0] = np.nan
    data = sparse.csr_array(rows) if kind == "sparse" else np.array_split(rows, 4)
    model = pcakit.fit(data, 2, missing="mean", memory="9kB" if kind == "batches" else None)
    kept = np.delete(np.delete(rows, 3, axis=0), 1, axis=1)
    expected = compute_expected_pca(
        np.where(np.isnan(kept), np.nanmean(kept, axis=0), kept), "standard"
    )[0]
    assert model.variables == ["V1", "V3", "V4", "V5"]
    assert_allclose(model.eigenvalues, expected[:2])


def convert_rows(rows, kind, directory):
    if kind == "hdf5":
        with pytest.importorskip("h5py").File(directory / "rows.h5", "w") as file:
            file["rows"] = rows
        return directory / "rows.h5"
    if kind == "dask":
        return pytest.importorskip("dask.array").from_array(rows, (10_000, -1))
    if kind == "generator":
        return iter(np.array_split(rows, 5))
    if kind.endswith("tensor"):
        tensor = pytest.importorskip("torch").tensor(rows).float()
        return tensor.to_sparse() if kind == "sparse tensor" else tensor
    converters = {"frame": pd.DataFrame, "float32": np.float32, "sparse": sparse.csr_array}
    return converters.get(kind, np.array)(rows)


ARRAY_KINDS = ["array", "float32", "sparse", "tensor", "sparse tensor"]


@pytest.mark.parametrize("kind", [*ARRAY_KINDS, "frame", "generator", "hdf5", "dask"])
def test_a_missing_code_stops_every_route(kind, tmp_path):
    rows = np.random.default_rng(0).uniform(1, 9, (27_000, 40))
    rows[-1, 7] = -999
    with pytest.raises(PcakitError, match="-999") as caught:
        pcakit.fit(convert_rows(rows, kind, tmp_path), 2)
    assert caught.value.remedies == ({"na": ["-999"]}, {"real": ["-999"]})
    model = pcakit.fit(convert_rows(rows, kind, tmp_path), 2, real="-999")
    assert_allclose(model.mean[7], rows[:, 7].mean(), rtol=1e-5)
    model = pcakit.fit(convert_rows(rows, kind, tmp_path), 2, na="-999", missing="drop")
    assert model.n_samples == len(rows) - 1


@pytest.mark.parametrize("kind", ARRAY_KINDS)
def test_a_missing_code_beside_nan_stops_the_fit_and_new_rows(kind, tmp_path):
    rows = np.random.default_rng(0).uniform(1, 9, (60, 4))
    model = pcakit.fit(rows, 2)
    rows[3, 2], rows[7, 2] = np.nan, -999.9
    data = convert_rows(rows, kind, tmp_path)
    for function in (pcakit.fit, model.transform):
        with pytest.raises(PcakitError, match=r"-999.9 at row 8 .*V3") as caught:
            function(data)
    rows[7, 2] = np.nan
    scores = model.transform(data, **caught.value.remedies[0])
    assert_allclose(scores, model.transform(rows), atol=1e-5)


def test_a_missing_code_beside_a_lower_value_stops_new_rows():
    model = pcakit.fit(np.random.default_rng(0).uniform(1, 9, (60, 2)))
    with pytest.raises(PcakitError, match="-999 at row 2"):
        model.transform([[5, -1500], [5, -999]])


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_missing_code_among_integers_keeps_their_digits(library):
    rows = 10**9 + np.random.default_rng(0).integers(0, 9, (60, 4))
    expected = np.delete(rows, 7, axis=0).var(axis=0, ddof=1).sum()
    rows[7, 2] = -999
    data = pytest.importorskip(library).asarray(rows)
    model = pcakit.fit(data, scale="center", na=-999, missing="drop")
    assert_allclose(model.eigenvalues.sum(), expected)


@pytest.mark.parametrize("shape", [(3,), (1, 3)])
def test_a_missing_code_in_one_new_row_is_judged_by_the_training_rows(shape):
    rows = np.random.default_rng(0).normal([5, 5, 0], [1, 1, 2000], (50, 3))
    model = pcakit.fit(rows, 2)
    with pytest.raises(PcakitError, match=r"-999 at .*V2") as caught:
        model.transform(np.reshape([5.0, -999, 0], shape))
    scores = model.transform(np.reshape([5.0, -999, 0], shape), **caught.value.remedies[0])
    assert_allclose(scores, model.transform(np.reshape([5.0, np.nan, 0], shape)))
    assert np.isfinite(model.transform(np.reshape([5.0, 5, -999], shape))).all()
