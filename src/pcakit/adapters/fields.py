"""A field as a matrix: each cell of the grid is a variable, unless it is always missing."""

from dataclasses import replace
from typing import Any

import numpy as np

from pcakit.adapters.columns import find_model_cells, select_columns
from pcakit.adapters.labelled_matrix import attach_labels, open_matrix
from pcakit.adapters.request import ReadRequest
from pcakit.backends.block import Block
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count
from pcakit.schema.labels import AxisLabels
from pcakit.schema.table import Table
from pcakit.sources.source import RowSource


def open_field(matrix: Any, labels: Table, grid: AxisLabels, request: ReadRequest) -> RowSource:
    """`matrix` has a column for each cell of `grid`, and `labels` are those of its rows.

    If the request has a model's grid, the cells must already be in its order.
    """
    source, notes = open_matrix(matrix, request), list(labels.notes)
    if model_grid := request.field_labels:
        cells, variables = find_model_cells(model_grid, request.variables), request.variables
    elif request.is_new and not grid.coordinates:
        cells, variables = None, None
    else:
        names = grid.build_cell_names()
        cells = select_columns(names, request, list(labels.metadata))
        if not request.is_new and (is_empty := _find_empty_cells(source)).any():
            selected = np.arange(len(names)) if cells is None else cells
            cells = selected[~is_empty[selected]]
            if not len(cells):
                raise PcakitError("Every value of the field is missing (NaN).")
            count = format_count(len(selected) - len(cells), "cell")
            notes.append(Note(f"Left out as always missing: {count}.", "prepared"))
        variables = names if cells is None else [names[cell] for cell in cells.tolist()]
    labels = replace(
        labels,
        variables=None if variables is None else tuple(variables),
        column_labels=replace(grid, cell_indices=cells),
        notes=tuple(notes),
        **_get_positions(grid, cells),
    )
    return attach_labels(source, labels, cells, request)


def _find_empty_cells(source: RowSource) -> Array:
    """The mask of the columns with no value. It costs a pass only if the first row lacks one."""
    block = source.first_block if source.first_block.n_rows else next(source.iter_chunks()).block
    is_missing = np.isnan(block.take_rows(slice(0, 1)).to_numpy()).any(axis=0)
    return source.fold(_find_empty_columns, np.logical_and) if is_missing.any() else is_missing


def _find_empty_columns(block: Block) -> Array:
    values = block.values if block.is_numpy else block.to_numpy()
    return np.isnan(np.fmax.reduce(values, axis=0))  # fmax ignores NaN while there is a number


def _get_positions(grid: AxisLabels, cells: Array | None) -> dict[str, Any]:
    """A single numeric dimension, such as wavelength, is drawn as a spectrum."""
    coordinate = grid.coordinates.get(grid.dimensions[0]) if len(grid.shape) == 1 else None
    if coordinate is None or coordinate.values.dtype.kind not in "fiu":
        return {}
    positions = coordinate.values.astype(np.float64)
    steps = np.diff(positions)
    if not ((steps > 0).all() or (steps < 0).all()):
        return {}
    return {
        "positions": positions if cells is None else positions[cells],
        "position_unit": coordinate.attributes.get("units", ""),
    }
