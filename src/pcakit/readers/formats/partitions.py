"""Hive partitions: columns that are stored in directory names, as in year=2024/part.parquet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, cast
from urllib.parse import unquote

import numpy as np

from pcakit.readers.cells import Cell
from pcakit.readers.raw_table import RawBlock, RawTable, SplitCells, Storage, VectorBlock
from pcakit.runtime.arrays import Array

_STORAGE: Storage = "labels"
_NULL = "__HIVE_DEFAULT_PARTITION__"


def parse_partitions(path: PurePath) -> dict[str, str]:
    """The partition values in the directories of a path that is relative to the data set."""
    pairs = (part.partition("=") for part in path.parent.parts if "=" in part[1:])
    return {unquote(key): "" if value == _NULL else unquote(value) for key, _, value in pairs}


def add_partition_columns(table: RawTable, partitions: Mapping[str, str]) -> RawTable:
    """`table` with a column of labels for each partition key that it does not store."""
    names = [name for name in partitions if name not in table.names]
    if not names:
        return table
    values = {column: partitions[name] for column, name in enumerate(names, len(table.names))}

    def get_sample(column: int) -> Sequence[Cell]:
        # Two equal cells, so that a file of one row does not make the column an identifier.
        count = max(2, min(table.row_count, 1000))
        return [values[column]] * count if column in values else table.get_sample(column)

    def iter_blocks(
        numeric: Sequence[int], decimal: str | None, byte_count: int | None
    ) -> Iterator[RawBlock]:
        stored = [column for column in numeric if column not in values]
        for block in table.iter_blocks(stored, decimal, byte_count):
            yield _PartitionBlock(block, values)

    return replace(
        table,
        names=[*table.names, *names],
        storage=table.storage + [_STORAGE] * len(names),
        get_sample=get_sample,
        iter_blocks=iter_blocks,
    )


@dataclass(frozen=True)
class _PartitionBlock:
    block: RawBlock
    values: Mapping[int, str]

    @property
    def height(self) -> int:
        return self.block.height

    def split_cells(self, columns: Sequence[int], decimal: str | None) -> SplitCells:
        stored = [j for j, column in enumerate(columns) if column not in self.values]
        if len(stored) == len(columns):
            return self.block.split_cells(columns, decimal)
        values = np.full((self.height, len(columns)), np.nan)
        rows, positions, cells = list[Array](), list[Array](), list[Cell]()
        if stored:
            split = self.block.split_cells([columns[j] for j in stored], decimal)
            values[:, stored] = split.values
            rows, positions = [split.rows], [np.array(stored)[split.columns]]
            cells += split.cells
        for position, column in enumerate(columns):
            if column in self.values:
                rows.append(np.arange(self.height))
                positions.append(np.full(self.height, position))
                cells += [self.values[column]] * self.height
        return SplitCells(values, np.concatenate(rows), np.concatenate(positions), cells)

    def get_labels(self, column: int) -> Any:
        if column not in self.values:
            return self.block.get_labels(column)
        return np.full(self.height, self.values[column] or None, object)

    def get_vectors(self, column: int, length: int) -> Array:
        return cast(VectorBlock, self.block).get_vectors(column, length)

    def describe_row(self, row: int) -> str:
        return self.block.describe_row(row)
