"""Dask arrays and frames. Chunks are reduced on their workers, and results merge in a tree."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial, reduce
from itertools import accumulate
from typing import Any

from dask.base import compute
from dask.delayed import delayed

from pcakit.backends.block import Block
from pcakit.runtime.threads import single_blas_thread
from pcakit.sources.batches import concatenate_chunks
from pcakit.sources.source import (
    ChunkMapper,
    MemorySource,
    Merge,
    RowCountCheck,
    RowSource,
    build_no_rows_error,
)

FAN_IN = 8
MAX_LOADED_BYTES, MAX_LOADED_SHARE = 512 << 20, 1 / 8  # the latter of the memory budget


class DaskSource(RowSource):
    """A lazy collection whose partitions each hold whole rows.

    Parameters
    ----------
    collection : dask.array.Array or dask.dataframe.DataFrame
    partitions : sequence of Delayed
    row_counts : sequence of int, or None
        Of the partitions, if they are known.
    read_partition : callable
        Converts a computed partition.
    example : MemorySource
        A converted partition with no rows.
    """

    def __init__(
        self,
        collection: Any,
        partitions: Sequence[Any],
        row_counts: Sequence[int] | None,
        read_partition: Callable[[Any], MemorySource],
        example: MemorySource,
    ) -> None:
        self.collection, self.partitions = collection, partitions
        # Called with a computed partition and its first row. It holds no reference to the graph.
        self.read_chunk: Callable[[Any, int], MemorySource] = partial(_read_chunk, read_partition)
        self._set_example(example)
        self._set_row_counts(row_counts)

    def _set_example(self, example: MemorySource) -> None:
        self.example, self.labels, self.n_columns = example, example.labels, example.n_columns
        self.first_block = example.block

    def _set_row_counts(self, row_counts: Sequence[int] | None) -> None:
        offsets = list(accumulate(row_counts or [0] * len(self.partitions), initial=0))
        self.first_rows, self.n_rows = offsets[:-1], offsets[-1] if row_counts else None
        self._is_numbered = bool(row_counts)

    def iter_chunks(self) -> Iterator[MemorySource]:
        reader, first_row, row_count = delayed(self.read_chunk, traverse=False), 0, 0
        for partition in self.partitions:
            # Rows are numbered as they were given, though a mapper may drop some.
            lazy_chunk = delayed(_call)(reader, partition, first_row)
            chunk, given_count = compute(lazy_chunk, partition.shape[0])
            first_row, row_count = first_row + given_count, row_count + chunk.n_rows
            if chunk.n_rows:
                yield chunk
        self.n_rows = row_count

    def map_chunks(self, mapper: ChunkMapper) -> "DaskSource":
        mapped = copy(self)
        mapped.read_chunk, mapped.passes = partial(_read_and_map, self.read_chunk, mapper), 0
        mapped._set_example(mapper(self.example))
        return mapped

    def map_numbered_chunks(
        self, mapper: ChunkMapper, check_row_count: RowCountCheck | None = None
    ) -> RowSource:
        if not self._is_numbered:
            self._set_row_counts(compute(*(partition.shape[0] for partition in self.partitions)))
        return super().map_numbered_chunks(mapper, check_row_count)

    def load_if_wide(self, budget: int) -> RowSource:
        """Wide rows take a pass for each Lanczos step, and in memory only a Gram matrix."""
        if not (self.n_rows and self.n_rows < self.n_columns and self.first_block.is_numpy):
            return self
        byte_count = self.n_rows * self.n_columns * self.first_block.itemsize
        if byte_count > min(MAX_LOADED_BYTES, MAX_LOADED_SHARE * budget):
            return self
        self.passes += 1
        with single_blas_thread():
            chunks = [chunk for chunk in compute(*self._build_lazy_chunks()) if chunk.n_rows]
        if not chunks:
            raise build_no_rows_error()
        rows = concatenate_chunks(chunks)
        self.n_rows = rows.n_rows
        return rows

    def _build_lazy_chunks(self) -> list[Any]:
        # One key for each function, so that the arrays bound into it reach each worker once.
        reader = delayed(self.read_chunk, traverse=False)
        return [
            delayed(_call)(reader, partition, first_row)
            for partition, first_row in zip(self.partitions, self.first_rows, strict=True)
        ]

    def fold[Result](
        self, function: Callable[[Block], Result], merge: Merge[Result], threaded: bool = True
    ) -> Result:
        self.passes += 1
        reducer = delayed(partial(_count_and_apply, function), traverse=False)
        tasks = [delayed(_reduce_chunk)(reducer, chunk) for chunk in self._build_lazy_chunks()]
        # Each pass counts the rows, because a mapper may have dropped some.
        self.n_rows, result = merge_in_tree(tasks, partial(_merge_counted, merge))
        return result


def merge_in_tree[Result](tasks: list[Any], merge: Merge[Result], client: Any = None) -> Result:
    """Merge lazy results on the workers, so that only the last is sent to the client."""
    while len(tasks) > 1:
        groups = (tasks[start : start + FAN_IN] for start in range(0, len(tasks), FAN_IN))
        tasks = [delayed(_merge_results)(merge, *group) for group in groups]
    with single_blas_thread():
        result = tasks[0].compute(scheduler=client)
    if result is None:
        raise build_no_rows_error()
    return result


def _call(function: Callable[..., MemorySource], *arguments: Any) -> MemorySource:
    return function(*arguments)


def _read_chunk(
    read_partition: Callable[[Any], MemorySource], partition: Any, first_row: int
) -> MemorySource:
    chunk = read_partition(partition)
    chunk.first_row = first_row
    return chunk


def _read_and_map(
    read_chunk: Callable[[Any, int], MemorySource],
    mapper: ChunkMapper,
    partition: Any,
    first_row: int,
) -> MemorySource:
    return mapper(read_chunk(partition, first_row))


def _count_and_apply(function: Callable[[Block], Any], block: Block) -> tuple[int, Any]:
    return block.n_rows, function(block)


def _merge_counted(
    merge: Merge[Any], first: tuple[int, Any], second: tuple[int, Any]
) -> tuple[int, Any]:
    return first[0] + second[0], merge(first[1], second[1])


def _reduce_chunk(function: Callable[[Block], Any], chunk: MemorySource) -> Any:
    with single_blas_thread():  # Dask runs the chunks in parallel
        return function(chunk.block) if chunk.n_rows else None


def _merge_results(merge: Merge[Any], *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return reduce(merge, present) if present else None
