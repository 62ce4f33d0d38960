"""Collects a table's cells, and builds the table with one row for each sample from them.

Cells are moved as they are, so the new table goes through the same roles and checks as any other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcakit.readers.cells import format_label, quote_cell
from pcakit.readers.columns.plan_notes import describe_hidden_columns
from pcakit.readers.columns.profile import TableProfile
from pcakit.readers.raw_table import CellGrid, RawTable, build_grid_table, to_list, to_object_array
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError


class GatheredCells(NamedTuple):
    numbers: Array
    cells: Array  # None where the cell is in `numbers`
    labels: dict[int, list[str]]
    decimal: str | None


def gather_cells(
    profile: TableProfile, decimal: str | None, numeric: list[int], labelled: list[int]
) -> GatheredCells:
    """Every row of the columns `numeric` as cells, and of the columns `labelled` as text."""
    decimal = decimal or profile.sampler.detect_decimal_mark(numeric)
    numbers, cells = [], []
    labels: dict[int, list[str]] = {column: [] for column in labelled}
    for block in profile.table.iter_blocks(numeric, decimal, None):
        split = block.split_cells(numeric, decimal)
        numbers.append(split.values.astype(float, copy=False))
        cells.append(np.full(split.values.shape, None, object))
        cells[-1][split.rows, split.columns] = to_object_array(split.cells)
        for column, texts in labels.items():
            texts += map(format_label, to_list(block.get_labels(column)))
    if not sum(map(len, numbers)):
        raise PcakitError(f"There are no rows of data in {profile.table.title}.")
    return GatheredCells(np.concatenate(numbers), np.concatenate(cells), labels, decimal)


def build_sample_table(
    profile: TableProfile,
    id_columns: Sequence[Sequence[str]],
    names: list[str],
    numbers: Array,
    cells: Array,
) -> RawTable:
    """A table that starts with `id_columns`, which name the samples. `names` covers those too."""
    grid = CellGrid(
        np.column_stack([*map(to_object_array, id_columns), cells]),
        lambda row: f"sample {quote_cell(' '.join(column[row] for column in id_columns))}",
        np.column_stack([np.full((len(numbers), len(id_columns)), np.nan), numbers]),
    )
    return build_grid_table(
        grid,
        profile.table.title,
        names,
        index_columns=tuple(range(len(id_columns))),
        index_has_priority=True,
        is_reshaped=True,
        has_semicolons=profile.table.has_semicolons,
        notes=[*profile.table.notes, *describe_hidden_columns(profile)],
    )
