"""Fields with named dimensions: a DataArray, or a variable of a NetCDF or Zarr store."""

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose, assert_array_equal

import pcakit
from pcakit import PcakitError

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated")

LAND = np.arange(30).reshape(5, 6) % 7 == 0
FIELD = xr.DataArray(
    np.where(LAND, np.nan, generate_signal(40, 30).reshape(40, 5, 6)),
    {
        "time": pd.date_range("2000-01-01", periods=40, freq="MS"),
        "lat": ("lat", [-60.1, -30.1, 0.1, 30.1, 75.1], {"units": "degrees_north"}),
        "lon": np.arange(6) * 60.0,
        "season": ("time", np.resize(["wet", "dry"], 40)),
    },
    ["time", "lat", "lon"],
    "sst",
)
SEA = FIELD.to_numpy()[:, ~LAND]
EIGENVALUES, WEIGHTS, SCORES = compute_expected_pca(SEA, "center")
AREA = np.cos(np.deg2rad(FIELD["lat"]))


def write_netcdf(directory, field=FIELD):
    pytest.importorskip("netCDF4")
    field.to_netcdf(directory / "field.nc", encoding={"sst": {"_FillValue": 1e20}})
    return directory / "field.nc"


def write_zarr(directory, zarr_format):
    encoding = {"sst": {"_FillValue": -32768.0, "chunks": (7, 5, 3)}}
    FIELD.to_zarr(directory / "field.zarr", zarr_format=zarr_format, encoding=encoding)
    return directory / "field.zarr"


INPUTS = {
    "memory": lambda _: FIELD,
    "dataset": lambda _: FIELD.to_dataset(),
    "dask": lambda _: FIELD.chunk(time=9, lat=2),
    "netcdf": write_netcdf,
    "open netcdf": lambda directory: xr.open_dataarray(write_netcdf(directory)),
    "zarr 2": lambda directory: write_zarr(directory, 2),
    "zarr 3": lambda directory: f"{write_zarr(directory, 3)}:sst",
}


@pytest.fixture(scope="module")
def model():
    return pcakit.fit(FIELD, 3, scale="center")


@pytest.mark.filterwarnings("error::pcakit.PcakitWarning")
@pytest.mark.parametrize("kind", INPUTS)
def test_patterns_have_the_grid_and_no_value_on_land(kind, tmp_path):
    data = INPUTS[kind](tmp_path)
    pcakit.fit(data, 3, scale="center").save(tmp_path / "model.npz")
    model = pcakit.load(tmp_path / "model.npz")
    assert_allclose(model.eigenvalues, EIGENVALUES[:3])
    patterns = model.patterns
    assert patterns.dims == ("component", "lat", "lon")
    xr.testing.assert_identical(patterns["lat"], FIELD["lat"])
    assert_array_equal(patterns.sel(component="PC2").isnull(), LAND)
    assert_allclose(patterns.to_numpy()[:, ~LAND], WEIGHTS[:, :3].T, atol=1e-10)
    assert_allclose(model.transform(data), SCORES[:, :3], atol=1e-9)


def test_a_field_in_a_file_is_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr("pcakit.sources.batches.SMALL_BATCH_CELLS", 1)
    path = write_netcdf(tmp_path, FIELD.isel(time=np.tile(np.arange(40), 30)))
    model = pcakit.fit(path, 3, memory="400kB")
    assert_allclose(model.eigenvalues, compute_expected_pca(SEA, "standard")[0][:3])
    assert_array_equal(model.transform(path, memory="400kB").index[-40:], FIELD["time"])


def test_scores_and_rebuilt_fields_keep_their_coordinates():
    model = pcakit.fit(FIELD)
    scores = model.transform(FIELD)
    assert scores.dims == ("time", "component")
    xr.testing.assert_identical(scores["time"], FIELD["time"])
    xr.testing.assert_allclose(model.inverse_transform(scores.T), FIELD)
    assert_allclose(model.inverse_transform(scores.to_numpy()), FIELD)
    assert model.inverse_transform(scores.to_pandas()).dims == FIELD.dims


def test_dask_results_are_lazy(model):
    def fail(*arguments, **keywords):
        raise AssertionError("The field was computed")

    with dask.config.set(scheduler=fail):
        rebuilt = model.inverse_transform(model.transform(FIELD.chunk(time=9)))
    expected = SCORES[:, :3] @ WEIGHTS[:, :3].T + SEA.mean(axis=0)
    assert_allclose(rebuilt.to_numpy()[:, ~LAND], expected)


def test_new_data_is_aligned_by_coordinate(model):
    wider = FIELD.reindex(lon=[*FIELD["lon"].values, 330.0], fill_value=5.0)
    single = wider.assign_coords(lat=wider["lat"].astype(np.float32))
    rearranged = single.isel(lat=slice(None, None, -1)).transpose("lon", "time", "lat")
    assert_allclose(model.transform(rearranged), SCORES[:, :3], atol=1e-9)
    with pytest.raises(PcakitError, match=r"no cells at lon = 0\.0"):
        model.transform(FIELD.assign_coords(lon=FIELD["lon"] + 1))
    with pytest.raises(PcakitError, match="no dimension lat"):
        model.transform(FIELD.rename(lat="y"))


def test_new_data_may_have_any_sample_dimensions(model):
    one = model.transform(FIELD.isel(time=4))
    assert one.dims == ("component",)
    assert_allclose(one, SCORES[4, :3])
    members = model.transform(FIELD.expand_dims(member=["a", "b"]))
    assert_allclose(members.sel(member="b"), SCORES[:, :3], atol=1e-9)
    assert_allclose(model.transform(FIELD.to_numpy()), SCORES[:, :3], atol=1e-9)


def test_a_stacked_dimension_can_be_unstacked_again(tmp_path):
    pcakit.fit(FIELD.stack(cell=["lat", "lon"]), 3, scale="center").save(tmp_path / "model.npz")
    patterns = pcakit.load(tmp_path / "model.npz").patterns.unstack("cell")
    assert_allclose(patterns.to_numpy()[:, ~LAND], WEIGHTS[:, :3].T, atol=1e-10)


def test_a_curvilinear_grid_must_be_the_same():
    field = FIELD.drop_vars(["lat", "lon"]).assign_coords(depth=(("lat", "lon"), 1.0 * LAND))
    model = pcakit.fit(field, 3, scale="center")
    assert_allclose(model.transform(field.T), SCORES[:, :3], atol=1e-9)
    with pytest.raises(PcakitError, match="another coordinate depth"):
        model.transform(field.isel(lat=slice(None, None, -1)))


def test_id_names_the_sample_dimension():
    last = FIELD.transpose("lat", "lon", "time")
    assert_allclose(pcakit.fit(last, 3, scale="center", id="time").eigenvalues, EIGENVALUES[:3])
    with pytest.raises(PcakitError, match="no dimension day") as error:
        pcakit.fit(last, id="day")
    assert {"id": "time"} in error.value.remedies


@pytest.mark.parametrize(
    "weights",
    [AREA, AREA[::-1], AREA.to_series(), AREA.to_numpy(), AREA.broadcast_like(FIELD[0]).T],
    ids=["by latitude", "reversed", "series", "array", "by cell"],
)
def test_area_weights(weights):
    scaled = (FIELD * np.sqrt(AREA)).to_numpy()[:, ~LAND]
    model = pcakit.fit(FIELD, 3, scale="center", variable_weight=weights)
    assert_allclose(model.eigenvalues, compute_expected_pca(scaled, "center")[0][:3])


def test_eigenvalues_equal_those_of_xeofs():
    eof = pytest.importorskip("xeofs").single.EOF(3, use_coslat=True, solver="full")
    expected = eof.fit(FIELD.drop_vars("season"), "time").explained_variance()
    model = pcakit.fit(FIELD, 3, scale="center", variable_weight=AREA)
    assert_allclose(model.eigenvalues, expected)


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
def test_a_cell_that_is_missing_at_first_is_not_land():
    field = FIELD.copy()
    field[0, 0, 1] = np.nan
    field[1:, 0, 2] = np.nan
    model = pcakit.fit(field, 3)
    expected = LAND.copy()
    expected[0, 2] = True
    assert_array_equal(model.patterns[0].isnull(), expected)
    assert model.transform(FIELD).notnull().all()
    assert model.inverse_transform(model.transform(FIELD)).shape == FIELD.shape


def test_an_analysis_uses_the_sample_coordinates():
    analysis = pcakit.analyze(FIELD, 3, scale="center", group="season")
    assert_array_equal(analysis.scores.index, FIELD["time"])
    assert_allclose(analysis.scores, SCORES[:, :3], atol=1e-9)
    assert analysis.model.variables[0] == "lat=-60.1, lon=60.0"


def test_several_variables_must_be_chosen_from(tmp_path):
    pytest.importorskip("netCDF4")
    xr.Dataset({"sst": FIELD, "wind": 2 * FIELD}).to_netcdf(tmp_path / "both.nc")
    with pytest.raises(PcakitError, match="sst and wind"):
        pcakit.fit(tmp_path / "both.nc")
    model = pcakit.fit(f"{tmp_path / 'both.nc'}:wind", 3, scale="center")
    assert_allclose(model.eigenvalues, 4 * EIGENVALUES[:3])


def test_an_option_for_tables_is_refused():
    with pytest.raises(PcakitError, match="cannot be applied to an xarray field"):
        pcakit.fit(FIELD, decimal="comma")
