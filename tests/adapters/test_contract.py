"""One contract for every kind of data."""

import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import zarr
from known import SCALES, compute_expected_pca, generate_planted, generate_signal
from numpy.testing import assert_allclose, assert_array_equal
from scipy import io, sparse

import pcakit
from pcakit import PcakitError
from pcakit.sources import batches

STREAMED = {"memory": "250kB"}  # too little to load the rows, so they are streamed


@pytest.fixture(autouse=True)
def use_small_chunks(monkeypatch):
    monkeypatch.setattr(batches, "SMALL_BATCH_CELLS", 1000)


def build_frame(rows):
    return pd.DataFrame(rows, columns=[f"x{column}" for column in range(rows.shape[1])])


def split_unevenly(rows):
    return np.split(rows, [2, 2, 3, 700, 701, 1900])


def iter_refilled_buffer(rows):
    """A generator that fills one buffer again and again."""
    buffer = np.empty((50, rows.shape[1]), rows.dtype)
    for batch in np.split(rows, len(rows) // 50):
        buffer[...] = batch
        yield buffer


def build_file_writer(write, name):
    def write_file(rows, directory):
        write(rows, directory / name)
        return directory / name

    return write_file


def write_parquet_directory(rows, path):
    path.mkdir(exist_ok=True)
    for number, part in enumerate(np.array_split(build_frame(rows).index, 3)):
        columns = build_frame(rows).columns[:: -1 if number == 1 else 1]
        build_frame(rows).loc[part, columns].to_parquet(path / f"{number}.parquet", index=False)


def write_hdf5(rows, path):
    h5py = pytest.importorskip("h5py", reason="h5py has no build for this Python")
    with h5py.File(path, "w") as file:
        file.create_dataset("group/rows", data=rows, chunks=(128, 4))


def convert_to_tensor(rows, _):
    return pytest.importorskip("torch").from_numpy(rows)


KINDS = {
    "pandas": lambda rows, _: build_frame(rows),
    "polars": lambda rows, _: pl.from_numpy(rows),
    "arrow": lambda rows, _: pl.from_numpy(rows).to_arrow(),
    "csr": lambda rows, _: sparse.csr_array(rows),
    "csc": lambda rows, _: sparse.csc_matrix(rows),
    "coo": lambda rows, _: sparse.coo_array(rows),
    "list of batches": lambda rows, _: split_unevenly(rows),
    "generator": lambda rows, _: iter_refilled_buffer(rows),
    "frames": lambda rows, _: [build_frame(part) for part in split_unevenly(rows)],
    "sparse batches": lambda rows, _: [sparse.csr_array(part) for part in split_unevenly(rows)],
    "csv": build_file_writer(
        lambda rows, path: build_frame(rows.astype(float)).to_csv(path, index=False), "t.csv"
    ),
    "parquet directory": build_file_writer(write_parquet_directory, "parts"),
    "npy": build_file_writer(lambda rows, path: np.save(path, rows), "t.npy"),
    "npz": build_file_writer(
        lambda rows, path: sparse.save_npz(path, sparse.csr_array(rows)), "t.npz"
    ),
    "mtx": build_file_writer(
        lambda rows, path: io.mmwrite(path, sparse.coo_array(rows.astype(float))), "t.mtx"
    ),
    "hdf5": build_file_writer(write_hdf5, "t.h5"),
    "zarr": build_file_writer(
        lambda rows, path: zarr.create_array(path, data=rows, overwrite=True), "t.zarr"
    ),
    "dask array": lambda rows, _: da.from_array(rows, chunks=((2, 0, 998, 2000), -1)),
    "dask tiles": lambda rows, _: da.from_array(rows, chunks=(700, 5)),
    "dask frame": lambda rows, _: dd.from_pandas(build_frame(rows), npartitions=11),
    "torch": convert_to_tensor,
}


def build_rows_with_zeros():
    rows = generate_signal(3000, 12)
    rows[np.random.default_rng(1).random(rows.shape) < 0.6] = 0
    return rows


def compute_array(result):
    return np.asarray(result.compute() if hasattr(result, "compute") else result)


@pytest.fixture(params=KINDS)
def convert_rows(request, tmp_path):
    return lambda rows: KINDS[request.param](rows, tmp_path)


@pytest.mark.parametrize("scale", SCALES)
def test_scalings_signs_and_scores(convert_rows, scale):
    rows = build_rows_with_zeros()
    values, weights, scores = compute_expected_pca(rows, scale)
    model = pcakit.fit(convert_rows(rows), 4, scale=scale, **STREAMED)
    assert_allclose(model.eigenvalues, values[:4], rtol=1e-8)
    assert_allclose(model.weights, weights[:, :4], atol=1e-8)
    assert_allclose(
        compute_array(model.transform(convert_rows(rows), **STREAMED)), scores[:, :4], atol=1e-7
    )
    assert_array_equal(
        pcakit.fit(convert_rows(rows), 4, scale=scale, **STREAMED).weights, model.weights
    )


def test_weights(convert_rows):
    rows, counts = build_rows_with_zeros(), np.arange(3000) % 3
    counts[:1100] = 0
    model = pcakit.fit(convert_rows(rows), scale="range", sample_weight=counts, **STREAMED)
    assert_allclose(
        model.eigenvalues,
        compute_expected_pca(np.repeat(rows, counts, axis=0), "range")[0],
        rtol=1e-8,
    )
    with pytest.raises(PcakitError, match="one value for each row"):
        pcakit.fit(convert_rows(rows), sample_weight=counts[1:], **STREAMED)


def test_a_far_column_and_a_constant_one(convert_rows):
    rows = build_rows_with_zeros()
    rows[:, 3] += 1e10
    rows[:, 5] = 0.1
    expected = compute_expected_pca(np.delete(rows, 5, axis=1), "standard")[0]
    assert_allclose(pcakit.fit(convert_rows(rows), **STREAMED).eigenvalues, expected, rtol=1e-8)


def test_twelve_orders_of_magnitude_and_the_rank(convert_rows):
    spectrum = np.logspace(0, -11.9, 11)
    model = pcakit.fit(
        convert_rows(generate_planted(3000, 12, spectrum)[0] + 3), scale="center", **STREAMED
    )
    assert_allclose(model.eigenvalues, spectrum, rtol=1e-8)


def test_float32(convert_rows):
    rows = (build_rows_with_zeros() + 1000).astype(np.float32)
    model = pcakit.fit(convert_rows(rows), scale="center", **STREAMED)
    assert_allclose(model.eigenvalues, compute_expected_pca(rows, "center")[0], rtol=1e-5)


def test_lanczos(convert_rows):
    rows = build_rows_with_zeros()
    rows[:, 3] += 1e9
    data = convert_rows(rows)
    if hasattr(data, "send"):
        with pytest.raises(PcakitError, match="several passes"):
            pcakit.fit(data, 3, solver="krylov", **STREAMED)
    else:
        model = pcakit.fit(data, 3, solver="krylov", **STREAMED)
        assert_allclose(model.eigenvalues, compute_expected_pca(rows, "standard")[0][:3], rtol=1e-7)


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("shape", [(150, 1500), (1500, 150)])
def test_lanczos_on_sparse_float32(shape, offset):
    rows = (generate_signal(*shape) * (np.random.default_rng(0).random(shape) < 0.2)).astype(
        np.float32
    )
    rows[:, 3] += offset
    values, weights, _ = compute_expected_pca(rows, "standard")
    model = pcakit.fit(sparse.csr_array(rows), 4, solver="krylov")
    assert_allclose(model.eigenvalues, values[:4], rtol=1e-7)
    assert_allclose(model.weights, weights[:, :4], atol=1e-3)


def test_diagnostics(convert_rows):
    rows = build_rows_with_zeros()
    values, _, scores = compute_expected_pca(rows, "standard")
    data = convert_rows(rows)
    analysis = pcakit.analyze(data, 3, **({} if hasattr(data, "send") else STREAMED))
    for table in (analysis.outliers, analysis.model.screen(convert_rows(rows), **STREAMED)):
        assert_allclose(table["t2"], (scores[:, :3] ** 2 / values[:3]).sum(axis=1))
        assert_allclose(table["q"], (scores[:, 3:] ** 2).sum(axis=1))
    assert_allclose(analysis.scores, scores[:, :3], atol=1e-8)


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
def test_missing_values_are_dropped_or_refused(convert_rows):
    rows = build_rows_with_zeros()
    rows[[5, 2500], 2] = np.nan
    model = pcakit.fit(convert_rows(rows), missing="drop", **STREAMED)
    assert_allclose(
        model.eigenvalues, compute_expected_pca(np.delete(rows, [5, 2500], 0), "standard")[0]
    )
    assert any("missing values" in note for note in model.notes)
    with pytest.raises(PcakitError, match="missing"):
        pcakit.fit(convert_rows(rows), missing="error", **STREAMED)


def test_a_tall_stream_takes_one_pass_even_when_ill_conditioned():
    model = pcakit.fit(
        iter_refilled_buffer(generate_planted(3000, 12, np.logspace(0, -11, 12))[0]), **STREAMED
    )
    assert model.convergence.passes == 1


def test_a_stream_too_wide_for_its_covariance():
    rows, spectrum = generate_planted(900, 600, [9, 7, 5, 1, 0.5])[0], [9, 7, 5]
    model = pcakit.fit(np.split(rows, 30), 3, scale="center", memory="2MB")
    assert model.convergence.solver == "krylov"
    assert_allclose(model.eigenvalues, spectrum, rtol=1e-7)
    with pytest.raises(PcakitError, match="read only once"):
        pcakit.fit(iter(np.split(rows, 30)), 3, memory="2MB")


def test_a_job_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(PcakitError, match=r"needs about [\d.,]+ [GT]B.*fewer components"):
        pcakit.fit(sparse.eye_array(400_000, format="csr"))


def test_other_containers(tmp_path):
    rows = generate_signal(30, 3)
    build_frame(rows).to_csv(tmp_path / "t.csv", index=False)
    with pd.read_csv(tmp_path / "t.csv", chunksize=7) as chunks:
        for data in (chunks, build_frame(rows).to_records(index=False), sparse.dok_array(rows)):
            assert_allclose(pcakit.fit(data).eigenvalues, compute_expected_pca(rows, "standard")[0])


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
@pytest.mark.parametrize("missing", ["drop", "mean"])
def test_an_analysis_of_a_dask_array_that_loses_rows(missing):
    rows = generate_signal(300, 6)
    rows[[5, 250]] = np.nan
    lazy = da.from_array(rows, chunks=(70, -1))
    analysis = pcakit.analyze(lazy, 2, missing=missing)
    values, _, scores = compute_expected_pca(np.delete(rows, [5, 250], axis=0), "standard")
    assert analysis.scores.index.tolist() == np.delete(np.arange(300), [5, 250]).tolist()
    assert_allclose(analysis.outliers["t2"], (scores[:, :2] ** 2 / values[:2]).sum(axis=1))


def test_all_components_of_a_wide_dask_array():
    rows = generate_signal(20, 60_000)
    model = pcakit.fit(da.from_array(rows, chunks=(5, 10_000)))
    assert_allclose(model.eigenvalues, compute_expected_pca(rows, "standard")[0][:19], rtol=1e-7)


def test_scores_of_a_dask_frame_keep_its_index():
    table = build_frame(generate_signal(30, 3)).assign(name=[f"s{row}" for row in range(30)])
    lazy = dd.from_pandas(table, npartitions=3)
    model = pcakit.fit(lazy)
    rebuilt = model.inverse_transform(model.transform(lazy)).compute()
    pd.testing.assert_frame_equal(rebuilt, table.drop(columns="name"), check_column_type=False)


def test_wide_sparse_rows():
    rows = sparse.random_array((40, 9000), density=0.05, rng=0, format="csr")
    model = pcakit.fit(rows, scale="center")
    assert_allclose(
        model.eigenvalues, compute_expected_pca(rows.toarray(), "center")[0][:39], rtol=1e-8
    )


def test_repeated_sparse_entries_add_up_and_the_input_is_unchanged():
    rows = sparse.csr_array(([1.0, 2, 5, 1, 4], [1, 1, 0, 1, 0], [0, 3, 4, 5]), shape=(3, 2))
    assert_allclose(
        pcakit.fit(rows).eigenvalues, compute_expected_pca([[5, 3], [0, 1], [4, 0]], "standard")[0]
    )
    assert rows.indices.tolist() == [1, 1, 0, 1, 0]


def test_results_keep_their_kind():
    rows = build_rows_with_zeros()
    model = pcakit.fit(rows, 2)
    assert isinstance(model.transform(sparse.csr_array(rows)), np.ndarray)
    assert isinstance(model.transform(pl.from_numpy(rows)), pd.DataFrame)
    lazy = model.transform(da.from_array(rows, chunks=500))
    assert isinstance(lazy, da.Array)
    assert_allclose(
        model.inverse_transform(lazy).compute(), model.inverse_transform(lazy.compute())
    )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("shape", [(4000, 12), (30, 2000)])
def test_tensors_of_low_precision(dtype, shape):
    torch = pytest.importorskip("torch")
    rows = torch.from_numpy(generate_signal(*shape)).to(getattr(torch, dtype)).requires_grad_()
    values, _, scores = compute_expected_pca(rows.detach().double().numpy(), "center")
    with torch.autocast("cpu"):
        model = pcakit.fit(rows, 5, scale="center")
        scores_tensor = model.transform(rows)
    assert_allclose(model.eigenvalues, values[:5], rtol=1e-8)
    assert isinstance(scores_tensor, torch.Tensor)
    assert_allclose(scores_tensor, scores[:, :5], atol=1e-3)
    assert isinstance(model.inverse_transform(scores_tensor), torch.Tensor)


def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch):
    write_hdf5(build_rows_with_zeros(), tmp_path / "t.h5")
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(PcakitError, match=r'pip install ".\[hdf5\]"'):
        pcakit.fit(tmp_path / "t.h5")
