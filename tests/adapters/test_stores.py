"""Arrays in HDF5 and Zarr stores are decoded as their own libraries do."""

import numpy as np
import pytest
import xarray as xr
import zarr
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose
from scipy import io, sparse

import pcakit
from pcakit import PcakitError

pytestmark = pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning", "ignore:Consolidated")

ROWS = generate_signal(50, 4)
EIGENVALUES = compute_expected_pca(ROWS, "center")[0]
PACKED = np.rint((ROWS - 5) / 0.01).astype(np.int16)
PACKED[7, 2] = -32767
ENCODING = {"scale_factor": 0.01, "add_offset": 5.0, "_FillValue": -32767}
UNPACKED = np.delete(PACKED, 7, axis=0) * 0.01 + 5


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py", reason="h5py has no build for this Python")


def assert_decoded(data):
    model = pcakit.fit(data, scale="center", missing="drop")
    assert_allclose(model.eigenvalues, compute_expected_pca(UNPACKED, "center")[0], rtol=1e-6)
    assert_allclose(model.mean, UNPACKED.mean(axis=0), rtol=1e-6)


def test_packed_values_in_hdf5(h5py, tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_dataset("x", data=PACKED).attrs.update(ENCODING)
        assert_decoded(file["x"])
    assert_decoded(tmp_path / "t.h5")


def test_packed_values_in_zarr(tmp_path):
    assert_decoded(zarr.create_array(tmp_path / "t.zarr", data=PACKED, attributes=ENCODING))
    assert_decoded(tmp_path / "t.zarr")


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("dtype", ["int16", "float64"])
def test_a_zarr_array_that_xarray_wrote(tmp_path, dtype, zarr_format):
    field = xr.DataArray(np.where(PACKED == -32767, np.nan, PACKED * 0.01 + 5), name="x")
    encoding = {"x": {**ENCODING, "dtype": dtype}}
    field.to_zarr(tmp_path / "t.zarr", encoding=encoding, zarr_format=zarr_format)
    assert_decoded(tmp_path / "t.zarr")
    assert_decoded(zarr.open(tmp_path / "t.zarr")["x"])


def test_an_external_link_reads_its_target(h5py, tmp_path):
    with h5py.File(tmp_path / "target.h5", "w") as file:
        file["x"] = ROWS
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["x"] = 2 * ROWS
        file["linked"] = h5py.ExternalLink("target.h5", "/x")
    assert_allclose(pcakit.fit(f"{tmp_path}/t.h5:linked", scale="center").eigenvalues, EIGENVALUES)


def test_dangling_and_circular_links_elsewhere_are_ignored(h5py, tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["group/x"] = ROWS
        file["soft"] = h5py.SoftLink("/absent")
        file["external"] = h5py.ExternalLink("absent.h5", "/x")
        file["group/parent"] = file["/"]
        file["group/itself"] = h5py.SoftLink("/group")
    assert_allclose(pcakit.fit(tmp_path / "t.h5", scale="center").eigenvalues, EIGENVALUES)
    with pytest.raises(PcakitError, match="holds these arrays: group/x"):
        pcakit.fit(f"{tmp_path}/t.h5:external")


def test_a_stack_of_images_has_a_sample_for_each(h5py, tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["images"] = ROWS.reshape(50, 2, 2)
    model = pcakit.fit(tmp_path / "t.h5", scale="center")
    assert_allclose(model.eigenvalues, EIGENVALUES)
    assert model.patterns.shape == (4, 2, 2)


def test_a_table_in_a_directory_that_is_named_like_a_store(tmp_path):
    (tmp_path / "survey.nc").mkdir()
    np.savetxt(tmp_path / "survey.nc" / "t.csv", ROWS, delimiter=",")
    model = pcakit.fit(tmp_path / "survey.nc" / "t.csv", scale="center")
    assert_allclose(model.eigenvalues, EIGENVALUES)


def test_a_missing_value_code_is_refused_with_a_remedy_that_works(tmp_path):
    rows = ROWS.copy()
    rows[3, 1] = -999
    zarr.create_array(tmp_path / "t.zarr", data=rows)
    with pytest.raises(PcakitError, match="-999") as error:
        pcakit.fit(tmp_path / "t.zarr")
    model = pcakit.fit(tmp_path / "t.zarr", missing="drop", **error.value.remedies[0])
    assert_allclose(
        model.eigenvalues, compute_expected_pca(np.delete(ROWS, 3, axis=0), "standard")[0]
    )


@pytest.mark.filterwarnings("error")
def test_matrix_market_is_read_without_a_warning(tmp_path):
    io.mmwrite(tmp_path / "t.mtx", sparse.coo_array(ROWS))
    assert_allclose(pcakit.fit(tmp_path / "t.mtx", scale="center").eigenvalues, EIGENVALUES)


@pytest.mark.parametrize("name", ["t.h5", "t.nc", "t.npz", "t.mtx", "t.zarr"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("not a matrix")
    with pytest.raises(PcakitError, match=f"{name}|not installed"):
        pcakit.fit(tmp_path / name)
