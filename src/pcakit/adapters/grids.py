"""Convert between the coordinates of a DataArray and the stored grid of a field."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError, import_extra
from pcakit.runtime.notes import format_names
from pcakit.schema.labels import AxisLabels, Coordinate

COMPONENT_DIMENSION = "component"
COORDINATE_TOLERANCE = 2.0**-22  # relative: one file may store float32, and another float64


def extract_grid(field: Any, sample_dimensions: Sequence[str]) -> AxisLabels:
    """The labels of the dimensions of `field` that do not hold samples."""
    dimensions = tuple(name for name in field.dims if name not in sample_dimensions)
    # The tuples of a stacked dimension only repeat its levels, which are coordinates too.
    indexes = {name: field.indexes[name] for name in dimensions if name in field.indexes}
    stacked = {name: tuple(index.names) for name, index in indexes.items() if index.nlevels > 1}
    coordinates = {
        str(name): Coordinate(
            coordinate.dims,
            coordinate.to_numpy(),
            {key: text for key, text in coordinate.attrs.items() if isinstance(text, str)},
        )
        for name, coordinate in field.coords.items()
        if set(coordinate.dims) <= set(dimensions) and name not in stacked
    }
    return AxisLabels(
        "xarray",
        dimensions,
        stacked,
        shape=tuple(field.sizes[name] for name in dimensions),
        coordinates=coordinates,
        sample_dimensions=tuple(sample_dimensions),
    )


def align_to_grid(field: Any, grid: AxisLabels, name: str) -> Any:
    """`field` with the cells of `grid`, in its order, along the dimensions that they share."""
    for dimension, size in zip(grid.dimensions, grid.shape, strict=True):
        if dimension not in field.dims:
            continue
        if dimension in grid.coordinates and dimension in field.coords:
            given, expected = field[dimension].to_numpy(), grid.coordinates[dimension].values
            if not _is_same_coordinate(given, expected):
                field = field.isel({dimension: _find_values(given, expected, dimension, name)})
        elif field.sizes[dimension] != size:
            raise PcakitError(
                f"{name} has {field.sizes[dimension]:,} cells along {dimension}, not {size:,}."
            )
    # A curvilinear or stacked grid has no index to select by, so it must be equal already.
    for key, (dimensions, expected, _) in grid.coordinates.items():
        is_unindexed = dimensions and not set(dimensions) <= set(grid.coordinates)
        if not (is_unindexed and key in field.coords and set(field[key].dims) == set(dimensions)):
            continue
        if not _is_same_coordinate(field[key].transpose(*dimensions).to_numpy(), expected):
            raise PcakitError(f"{name} has another coordinate {key}. Regrid it first.")
    return field


def build_field(
    values: Any, leading_dimensions: Sequence[str], coordinates: Any, grid: AxisLabels
) -> Any:
    """A DataArray whose trailing axes are the grid, and whose others have `coordinates`."""
    xarray = import_extra("xarray", "xarray")
    dimensions = (*leading_dimensions, *grid.dimensions)
    field = xarray.DataArray(values, coordinates, dimensions)
    stored = {
        name: tuple(item) for name, item in grid.coordinates.items() if name not in field.coords
    }
    field = field.assign_coords(stored)
    for level_names in grid.labels.values():
        field = field.set_xindex(level_names)
    return field


def _is_same_coordinate(given: Array, expected: Array) -> bool:
    if given.shape != expected.shape:
        return False
    if given.dtype.kind == "f" and expected.dtype.kind in "fiu":
        # float64 coordinates that lie closer together than the tolerance must still differ.
        is_single = min(given.itemsize, expected.itemsize) < 8
        tolerance = COORDINATE_TOLERANCE if is_single else 1e-12
        return np.allclose(given, expected, rtol=tolerance, atol=0, equal_nan=True)
    return np.array_equal(given, expected)


def _find_values(given: Array, expected: Array, dimension: str, name: str) -> Array:
    import pandas as pd

    if "O" in (given.dtype.kind, expected.dtype.kind):  # a saved model holds objects as text
        given, expected = given.astype(str), expected.astype(str)
    is_numeric = given.dtype.kind in "fiu" and expected.dtype.kind in "fiu"
    index = pd.Index(given.astype(np.float64) if is_numeric else given)
    if not index.is_unique:
        raise PcakitError(f"{name} has repeated values in its coordinate {dimension}.")
    positions = index.get_indexer(pd.Index(expected.astype(np.float64) if is_numeric else expected))
    if is_numeric and (positions < 0).any():
        order = index.argsort()
        tolerance = COORDINATE_TOLERANCE * np.abs(expected.astype(np.float64)).max()
        nearest = index[order].get_indexer(expected.astype(np.float64), "nearest", None, tolerance)
        if len(set(nearest)) == len(nearest):
            positions = np.where(nearest < 0, -1, order[nearest])
    if (positions < 0).any():
        absent = format_names(expected[positions < 0].astype(str).tolist(), 4)
        raise PcakitError(f"{name} has no cells at {dimension} = {absent}. Regrid it first.")
    return positions
