"""A source maps a function over its blocks of rows and merges the results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from pcakit.backends.block import Block
from pcakit.backends.dense import DenseBlock
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.threads import (
    VALUES_PER_THREAD,
    map_in_threads,
    single_blas_thread,
    split_among_threads,
)
from pcakit.schema.table import Table

type Merge[Result] = Callable[[Result, Result], Result]
type ChunkMapper = Callable[["MemorySource"], "MemorySource"]
type RowCountCheck = Callable[[int], None]

MASK_FIELDS = ("below_limit_masks", "above_limit_masks")  # of Table; an absent mask is all False
UNLABELLED = Table(np.empty((0, 0)))


class RowSource(ABC):
    """Rows that can be folded over, a chunk at a time."""

    labels: Table  # names and notes, and the first chunk's row labels; the blocks hold the values
    first_block: Block  # shows the kind of the blocks; it may have no rows
    n_columns: int
    n_rows: int | None  # None until it is known
    estimated_rows: int | None = None
    repeatable = True
    passes = 0

    @abstractmethod
    def iter_chunks(self) -> Iterator["MemorySource"]:
        """The labelled rows in order. A chunk is valid until the next is taken."""

    @abstractmethod
    def map_chunks(self, mapper: ChunkMapper) -> "RowSource":
        """The same source with `mapper` applied to each chunk, lazily unless it is in memory."""

    def map_numbered_chunks(
        self, mapper: ChunkMapper, check_row_count: RowCountCheck | None = None
    ) -> "RowSource":
        """`map_chunks` for a `mapper` that reads `first_row`, which may cost a counting pass.

        `check_row_count` is called with the number of rows as soon as that is known.
        """
        if check_row_count:
            check_row_count(self.n_rows or 0)
        return self.map_chunks(mapper)

    def fold[Result](
        self, function: Callable[[Block], Result], merge: Merge[Result], threaded: bool = True
    ) -> Result:
        """One pass. Results merge in row order, so that each run gives the same bits."""
        self.passes += 1

        def fold_chunk(chunk: MemorySource) -> Result:
            # Idle BLAS threads spin, and would take a core from the reader of the next chunk.
            with single_blas_thread() if threaded and chunk.block.on_host else nullcontext():
                return chunk.fold(function, merge, threaded)

        results = (fold_chunk(chunk) for chunk in self.iter_chunks() if chunk.n_rows)
        first = next(results, None)
        if first is None:
            raise build_no_rows_error()
        return reduce(merge, results, first)

    def load_if_wide(self, budget: int) -> "RowSource":
        """The same rows in memory, if they are wide and take a small part of `budget` bytes."""
        return self

    @property
    def is_weighted(self) -> bool:
        return self.first_block.weights is not None

    @property
    def is_sparse(self) -> bool:
        return self.first_block.is_sparse

    @property
    def variables(self) -> tuple[str, ...]:
        """The column names, or V1, V2, … if there are none."""
        return self.labels.variables or get_default_variable_names(self.n_columns)


class MemorySource(RowSource):
    """Rows in one block: dense, memory-mapped, sparse or on a device."""

    n_rows: int

    def __init__(self, block: Block, labels: Table | None = None, first_row: int = 0) -> None:
        self.block = self.first_block = block
        self.labels = UNLABELLED if labels is None else labels
        self.n_rows, self.n_columns = block.values.shape
        self.first_row = first_row  # the offset of this chunk in its source

    def iter_chunks(self) -> Iterator["MemorySource"]:
        yield self

    def map_chunks(self, mapper: ChunkMapper) -> "MemorySource":
        return mapper(self)

    def split_for_threads(self, threaded: bool = True) -> list[slice]:
        """The rows of each thread."""
        is_threaded = threaded and self.block.on_host
        max_count = self.block.stored_count // VALUES_PER_THREAD if is_threaded else 1
        return split_among_threads(self.n_rows, max_count)

    def fold[Result](
        self, function: Callable[[Block], Result], merge: Merge[Result], threaded: bool = True
    ) -> Result:
        self.passes += 1
        spans = self.split_for_threads(threaded)
        if len(spans) == 1:
            return function(self.block)
        return reduce(
            merge, map_in_threads(lambda rows: function(self.block.take_rows(rows)), spans)
        )

    @property
    def row_span(self) -> slice:
        """The rows of this chunk within its source."""
        return slice(self.first_row, self.first_row + self.n_rows)

    @property
    def first_number(self) -> int:
        """Unnamed rows count from 0, as in Python; those of a file, headed "row", from 1."""
        return self.first_row + (self.labels.sample_heading is not None)

    def get_sample_names(self, rows: Array | None = None) -> Array:
        """The names of `rows`, or their numbers if they have none."""
        samples = self.labels.samples
        if samples is None:
            return self.first_number + (np.arange(self.n_rows) if rows is None else rows)
        return np.asarray(samples if rows is None else take_by_position(samples, rows))

    def build_name_index(self) -> Any:
        """`get_sample_names` as a pandas index, for charts, findings and files."""
        import pandas as pd

        samples, heading = self.labels.samples, self.labels.sample_heading
        if samples is None:
            return pd.RangeIndex(self.first_number, self.first_number + self.n_rows, name=heading)
        if isinstance(samples, pd.Index):
            return samples
        return pd.Index(np.asarray(samples), name=heading)

    def build_index(self) -> Any:
        """The pandas index of results: the input frame's, or else the sample names."""
        if self.labels.index is None or self.labels.is_indexed_by_samples:
            return self.build_id_index()
        return self.labels.index

    def build_id_index(self) -> Any:
        """`build_name_index`, with a level for each column if several name the samples."""
        names = self.labels.id_columns
        if not names:
            return self.build_name_index()
        import pandas as pd

        levels = [np.asarray(self.labels.metadata[name]) for name in names]
        return pd.MultiIndex.from_arrays(levels, names=names)

    def describe_cell(self, row: Any, column: Any) -> str:
        """The location of a cell, for a message."""
        name = self.get_sample_names(np.array([row]))[0]
        if self.labels.samples is None and self.labels.sample_heading is None:
            name = f"{name + 1} (index {name})"
        return f"row {name}, column {self.variables[column]}"

    def with_block(self, block: Block, **labels: Any) -> "MemorySource":
        return MemorySource(
            block, replace(self.labels, values=block.values, **labels), self.first_row
        )

    def with_values(self, values: Array) -> "MemorySource":
        return self.with_block(DenseBlock(values, self.block.weights))

    def with_weights(self, weights: Array) -> "MemorySource":
        return self.with_block(self.block.with_weights(weights))

    def take_rows(self, rows: Array) -> "MemorySource":
        """The rows at these positions, which keep their names or numbers."""
        labels = take_row_labels(self.labels, rows)
        if labels["samples"] is None:
            labels["samples"] = self.get_sample_names(rows)
        return self.with_block(self.block.take_rows(rows), **labels)

    def slice_rows(self, rows: slice) -> "MemorySource":
        """A view of consecutive rows, as a chunk of this source."""
        chunk = self.with_block(self.block.take_rows(rows), **take_row_labels(self.labels, rows))
        chunk.first_row += rows.start
        return chunk

    def take_columns(self, columns: Array) -> "MemorySource":
        names, positions = self.labels.variables, self.labels.positions
        indices = np.asarray(columns).tolist()
        return self.with_block(
            self.block.take_columns(columns),
            variables=tuple([names[index] if names else f"V{index + 1}" for index in indices]),
            positions=None if positions is None else positions[columns],
        )


def get_default_variable_names(count: int) -> tuple[str, ...]:
    return tuple(f"V{number}" for number in range(1, count + 1))


def take_by_position(column: Any, rows: Array | slice) -> Any:
    """Items of an array, an index or a series of any library. None stays None."""
    return None if column is None else getattr(column, "iloc", column)[rows]


def take_row_labels(labels: Table, rows: Array | slice) -> dict[str, Any]:
    """The fields of `labels` that have an item for each row, at `rows`."""
    taken = {name: take_by_position(getattr(labels, name), rows) for name in ("samples", "index")}
    for name in ("metadata", *MASK_FIELDS):
        columns = getattr(labels, name)
        taken[name] = {key: take_by_position(column, rows) for key, column in columns.items()}
    return taken


def build_no_rows_error() -> PcakitError:
    return PcakitError("The data has no rows. PCA needs at least 2.")
