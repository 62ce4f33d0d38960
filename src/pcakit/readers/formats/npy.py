"""NumPy's .npy files, which are mapped into memory and never unpickled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np

from pcakit.readers.cells import Cell, to_cell
from pcakit.readers.raw_table import (
    RawBlock,
    RawTable,
    SplitCells,
    format_row_number,
    select_sample_rows,
)
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError


@dataclass(frozen=True)
class _ArrayBlock:
    values: Array
    start: int

    @property
    def height(self) -> int:
        return len(self.values)

    def split_cells(self, columns: Sequence[int], decimal: str | None) -> SplitCells:
        is_every_column = list(columns) == list(range(self.values.shape[1]))
        return SplitCells.from_numbers(self.values if is_every_column else self.values[:, columns])

    def get_labels(self, column: int) -> Array:
        return self.values[:, column]

    def describe_row(self, row: int) -> str:
        return format_row_number(row, self.start)


def open_npy(path: Path, title: str) -> RawTable:
    row_count, width = _map_array(path, title).shape

    def iter_blocks(
        numeric: Sequence[int], decimal: str | None, byte_count: int | None
    ) -> Iterator[RawBlock]:
        step = row_count if byte_count is None else max(1, byte_count // (8 * width))
        for start in range(0, row_count, step):
            # Mapped anew each time: pages count as the process's memory until they are unmapped.
            yield _ArrayBlock(_map_array(path, title)[start : start + step], start)

    def get_sample(column: int) -> list[Cell]:
        values = _map_array(path, title)[select_sample_rows(row_count), column]
        return list(map(to_cell, values.tolist()))

    return RawTable(
        title=title,
        names=[""] * width,
        storage=["float"] * width,
        row_count=row_count,
        get_sample=get_sample,
        iter_blocks=iter_blocks,
        has_header=False,
        can_stream=True,
        is_typed=True,
    )


def _map_array(path: Path, title: str) -> Array:
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, SyntaxError, TypeError, OverflowError, TokenError) as error:
        raise PcakitError(
            f"{title} is damaged, or is not a plain array of numbers ({error}). Save it again "
            "with numpy.save."
        ) from None
    if values.ndim != 2 or values.dtype.kind not in "fiub" or not values.size:
        raise PcakitError(
            f"{title} holds {values.dtype} values of shape {values.shape}. Save an array of real "
            "numbers with a row for each sample and a column for each variable."
        )
    return values
