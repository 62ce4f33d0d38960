"""The interface of every input format, so that roles and numbers are inferred in one module."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from pcakit.readers.cells import Cell, format_cell
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import Note

# "cells" may hold anything. "labels" are dates, truth values and categories. "nested" are lists.
type Storage = Literal["float", "integer", "cells", "labels", "nested"]

SAMPLE_ROW_COUNT = 1000
SCAN_BYTES = 32 << 20  # of values per block, in a pass that keeps none of them


class SplitCells(NamedTuple):
    """Some columns of a block: the plain numbers, and the cells that need parsing."""

    values: Array  # NaN at each such cell
    rows: Array
    columns: Array
    cells: Sequence[Cell]

    @classmethod
    def from_numbers(cls, values: Array) -> SplitCells:
        return cls(values, np.empty(0, np.intp), np.empty(0, np.intp), [])


class RawBlock(Protocol):
    """Consecutive rows of a `RawTable`."""

    @property
    def height(self) -> int: ...

    def split_cells(self, columns: Sequence[int], decimal: str | None) -> SplitCells: ...

    def get_labels(self, column: int) -> Any:
        """One column as it was written, with None for a blank."""

    def describe_row(self, row: int) -> str:
        """The location of a row for the user: 'line 12'."""


class VectorBlock(RawBlock, Protocol):
    """A block of a table that has `vector_lengths`."""

    def get_vectors(self, column: int, length: int) -> Array:
        """A column of lists as a matrix in their dtype. A null is a row of NaN."""


class VectorLengthError(Exception):
    """The arguments are the index of a row and the unexpected length of its vector."""


@dataclass(kw_only=True)
class RawTable:
    """A table whose header is known, and whose cells have not been interpreted."""

    title: str  # names it in messages
    names: list[str]  # "" where a column has none
    storage: list[Storage]
    row_count: int  # an estimate for a large text file
    get_sample: Callable[[int], Sequence[Cell]]  # cells from the first and last rows of a column
    # Takes the columns to read as numbers, the decimal mark and a block size in bytes (None: any).
    iter_blocks: Callable[[Sequence[int], str | None, int | None], Iterator[RawBlock]]
    get_numbers: Callable[[int], Array] | None = None  # a fast `get_sample` for stored numbers
    is_fully_sampled: bool = False
    has_header: bool = True
    can_stream: bool = False
    is_typed: bool = False  # the format stores a type for each column
    has_typed_cells: bool = False  # the format distinguishes the text "1E1" from a number
    is_frame: bool = False  # results are aligned with its rows, so none may be removed
    is_reshaped: bool = False
    has_semicolons: bool = False  # as files have where the decimal mark is a comma
    index_columns: tuple[int, ...] = ()  # known to label the rows
    index_has_priority: bool = False  # the index names the samples even if it is numeric
    hidden_columns: frozenset[int] = frozenset()
    annotation_columns: frozenset[int] = frozenset()  # metadata, even if they hold numbers
    coded_columns: frozenset[int] = frozenset()  # labels that are stored as numeric codes
    vector_lengths: dict[int, int] = field(default_factory=dict)  # of nested columns of numbers
    units: dict[int, str] = field(default_factory=dict)
    variable_labels: dict[int, str] = field(default_factory=dict)
    position_unit: str = ""
    resource: object = None  # keeps a temporary copy of the file alive
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class CellGrid:
    """A block of Python cells. Where `cells` holds None, the cell is in `numbers`."""

    cells: Array
    describe_row: Callable[[int], str]
    numbers: Array | None = None

    @property
    def height(self) -> int:
        return len(self.cells)

    def split_cells(self, columns: Sequence[int], decimal: str | None) -> SplitCells:
        cells = self.cells[:, columns]
        values = np.full(cells.shape, np.nan) if self.numbers is None else self.numbers[:, columns]
        rows, positions = np.nonzero(np.not_equal(cells, np.array(None)))
        return SplitCells(values, rows, positions, cells[rows, positions].tolist())

    def get_labels(self, column: int) -> Array:
        return to_object_array([format_cell(cell) or None for cell in self.get_column(column)])

    def get_column(self, column: int, rows: Array | slice = slice(None)) -> list[Cell]:
        cells = self.cells[rows, column].tolist()
        if self.numbers is None:
            return cells
        numbers = self.numbers[rows, column].tolist()
        return [
            cell if cell is not None else "" if number != number else number
            for cell, number in zip(cells, numbers, strict=True)
        ]


def build_grid_table(grid: CellGrid, title: str, names: list[str], **fields: Any) -> RawTable:
    """A table that is all in memory. `fields` are further fields of `RawTable`."""
    storage: list[Storage] = ["cells"] * len(names)
    rows, numbers = select_sample_rows(len(grid.cells)), grid.numbers
    if numbers is not None:
        is_numeric = np.equal(grid.cells, np.array(None)).all(axis=0)
        storage = ["float" if flag else "cells" for flag in is_numeric]
    return RawTable(
        title=title,
        names=names,
        storage=storage,
        row_count=len(grid.cells),
        get_sample=lambda column: grid.get_column(column, rows),
        get_numbers=None if numbers is None else lambda column: numbers[rows, column],
        iter_blocks=lambda *_: iter([grid]),
        is_fully_sampled=len(rows) == len(grid.cells),
        **fields,
    )


def prefetch[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Each item is produced in another thread while the one before it is in use."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(next, items, None)
        while (item := future.result()) is not None:
            future = executor.submit(next, items, None)
            yield item


def select_sample_rows(row_count: int) -> Array:
    """The indices of the rows that roles are inferred from: the first and the last."""
    if row_count <= SAMPLE_ROW_COUNT:
        return np.arange(row_count)
    return np.r_[: SAMPLE_ROW_COUNT // 2, row_count - SAMPLE_ROW_COUNT // 2 : row_count]


def find_vector_length(lengths: Sequence[int]) -> int:
    """The length that nearly all lists of a column have; 0 if they vary, as lists of tags do."""
    length = sorted(lengths)[len(lengths) // 2] if lengths else 0
    return length if length >= 2 and lengths.count(length) >= 0.75 * len(lengths) else 0


def format_row_number(row: int, start: int = 0) -> str:
    return f"row {start + row + 1:,}"


def to_object_array(items: Sequence[object]) -> Array:
    return np.fromiter(items, object, len(items))


def concatenate_labels(chunks: Sequence[Any]) -> Any:
    """One column from its chunks. Polars series of one type stay a Polars series."""
    if len(chunks) == 1:
        return chunks[0]
    if all(isinstance(chunk, np.ndarray) for chunk in chunks):
        return np.concatenate(chunks)
    kinds = {(type(chunk), str(chunk.dtype)) for chunk in chunks}
    if len(kinds) > 1 or not hasattr(chunks[0], "clone"):
        return np.concatenate([to_object_array(to_list(chunk)) for chunk in chunks])
    column = chunks[0].clone()
    for chunk in chunks[1:]:
        column.append(chunk)
    return column


def to_list(column: Any) -> list[Any]:
    """An array, a Polars series or a pandas index, as Python values. pandas' nulls become None."""
    if hasattr(column, "isna") and column.nlevels == 1 and column.hasnans:
        return column.to_numpy(dtype=object, na_value=None).tolist()
    return column.tolist() if hasattr(column, "tolist") else column.to_list()
