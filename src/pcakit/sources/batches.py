"""Rows that arrive a batch at a time: from files, arrays on disk or an iterable."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from pcakit.backends.block import Block
from pcakit.backends.dense import DenseBlock
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.progress import track_progress
from pcakit.sources.source import (
    MASK_FIELDS,
    ChunkMapper,
    MemorySource,
    RowCountCheck,
    RowSource,
    build_no_rows_error,
)

# Smaller dense batches are joined, because each chunk has a fixed cost. On a device that cost
# includes a synchronisation with the host.
SMALL_BATCH_CELLS = 1 << 18
DEVICE_BYTES_PER_CELL = 400  # so that a float32 chunk takes a hundredth of the memory budget


class BatchSource(RowSource):
    """`read` starts a pass. `load`, if there is one, gives every row at once."""

    def __init__(
        self,
        read: Callable[[], Iterable[MemorySource]],
        *,
        repeatable: bool = True,
        estimated_rows: int | None = None,
        load: Callable[[], MemorySource] | None = None,
    ) -> None:
        self._read, self.repeatable, self.load = read, repeatable, load
        self.n_rows, self.estimated_rows = None, estimated_rows
        remaining = iter(read())
        first = next(remaining, None)
        if first is None:
            raise build_no_rows_error()
        self.labels, self.n_columns = first.labels, first.n_columns
        self.first_block = first.block
        self._first_pass: Iterator[MemorySource] | None = chain([first], remaining)

    def iter_chunks(self) -> Iterator[MemorySource]:
        first_pass, self._first_pass = self._first_pass, None
        if first_pass is None and not self.repeatable:
            raise PcakitError(
                "This needs another pass over the data, and the iterable can be read only once.",
                hint="Pass a list, a file, or an object whose __iter__ starts again.",
            )
        row_count = 0
        with track_progress("Reading rows", self.n_rows or self.estimated_rows) as advance:
            for chunk in first_pass or self._read():
                self.labels = replace(self.labels, **_get_cumulative_labels(chunk))
                row_count += chunk.n_rows
                yield chunk
                advance(chunk.n_rows)
        if self.n_rows not in (None, row_count):
            raise PcakitError(
                f"The data had {self.n_rows:,} rows on one pass and {row_count:,} on the next. "
                "It must give the same rows each time that it is read."
            )
        self.n_rows = row_count

    def map_chunks(self, mapper: ChunkMapper) -> "BatchSource":
        return self.map_numbered_chunks(mapper)

    def map_numbered_chunks(
        self, mapper: ChunkMapper, check_row_count: RowCountCheck | None = None
    ) -> "BatchSource":
        def read() -> Iterator[MemorySource]:
            yield from map(mapper, self.iter_chunks())
            if check_row_count:
                check_row_count(self.n_rows or 0)

        def load() -> MemorySource:
            assert self.load is not None
            rows = self.load()
            if check_row_count:
                check_row_count(rows.n_rows)
            return mapper(rows)

        return BatchSource(
            read,
            repeatable=self.repeatable,
            estimated_rows=self.estimated_rows,
            load=load if self.load else None,
        )


def coalesce_chunks(chunks: Iterable[MemorySource]) -> Iterator[MemorySource]:
    """Number the rows, skip empty batches and join small dense ones."""
    row_count, column_count = 0, None
    buffer: _ChunkBuffer | None = None
    for number, chunk in enumerate(chunks, 1):
        if not chunk.n_rows:
            continue
        column_count = column_count or chunk.n_columns
        if chunk.n_columns != column_count:
            raise PcakitError(
                f"Batch {number} has {chunk.n_columns:,} columns and the first has "
                f"{column_count:,}. Every batch must hold the same variables."
            )
        chunk.first_row, row_count = row_count, row_count + chunk.n_rows
        if buffer and buffer.try_append(chunk):
            continue
        if buffer:
            yield buffer.build_chunk()
        capacity = _choose_buffer_row_count(chunk.block)
        buffer = _ChunkBuffer(chunk, capacity) if 2 * chunk.n_rows <= capacity else None
        if buffer is None:
            yield chunk
    if buffer:
        yield buffer.build_chunk()


def _choose_buffer_row_count(block: Block) -> int:
    if block.is_sparse:
        return 0
    column_count = max(block.n_columns, 1)
    if not block.on_host:
        return block.memory_budget // DEVICE_BYTES_PER_CELL // column_count
    # A chunk's cross products cost p² to merge, so it needs a multiple of p rows.
    cell_count = min(max(2 * column_count**2, SMALL_BATCH_CELLS), 64 * SMALL_BATCH_CELLS)
    return 2 * cell_count // column_count


class _ChunkBuffer:
    """Consecutive dense chunks, each copied once, since a generator may reuse its array."""

    def __init__(self, first: MemorySource, capacity: int) -> None:
        values = first.block.values
        self.values = first.block.namespace.empty(
            (capacity, first.n_columns), dtype=values.dtype, device=values.device
        )
        self.chunks: list[MemorySource] = []
        self.row_count = 0
        self.try_append(first)

    def try_append(self, chunk: MemorySource) -> bool:
        values, stop = chunk.block.values, self.row_count + chunk.n_rows
        if chunk.block.is_sparse or stop > self.values.shape[0]:
            return False
        if values.dtype != self.values.dtype or values.device != self.values.device:
            return False
        view = self.values[self.row_count : stop]
        view[...] = values
        self.chunks.append(MemorySource(chunk.block.wrap(view), chunk.labels, chunk.first_row))
        self.row_count = stop
        return True

    def build_chunk(self) -> MemorySource:
        return _join_labels(self.chunks, self.chunks[0].block.wrap(self.values[: self.row_count]))


def copy_chunk(chunk: MemorySource) -> MemorySource:
    """A dense host chunk that stays valid after the next is taken."""
    return chunk.with_values(np.array(chunk.block.values))


def concatenate_chunks(chunks: Sequence[MemorySource]) -> MemorySource:
    """Dense host chunks as one."""
    if len(chunks) == 1:
        return chunks[0]
    return _join_labels(chunks, DenseBlock(_concatenate(chunk.block.values for chunk in chunks)))


def _join_labels(chunks: Sequence[MemorySource], block: Block) -> MemorySource:
    """`block`, which holds the values of all the chunks, with their weights and labels."""
    first = chunks[0]
    if first.block.weights is not None:
        block = block.with_weights(_concatenate(chunk.block.weights for chunk in chunks))
    is_named = any(chunk.labels.samples is not None for chunk in chunks)
    indexes = [chunk.labels.index for chunk in chunks]
    return first.with_block(
        block,
        samples=_concatenate(chunk.get_sample_names() for chunk in chunks) if is_named else None,
        index=None if any(index is None for index in indexes) else indexes[0].append(indexes[1:]),
        metadata={
            name: _concatenate(
                chunk.labels.metadata.get(name, [None] * chunk.n_rows) for chunk in chunks
            )
            for name in first.labels.metadata
        },
        **{name: _join_masks(chunks, name) for name in MASK_FIELDS},
        **_get_cumulative_labels(chunks[-1]),
    )


def _join_masks(chunks: Sequence[MemorySource], field_name: str) -> dict[str, Array]:
    masks = [getattr(chunk.labels, field_name) for chunk in chunks]
    return {
        name: _concatenate(
            mask.get(name, np.zeros(chunk.n_rows, bool))
            for chunk, mask in zip(chunks, masks, strict=True)
        )
        for name in dict.fromkeys(chain.from_iterable(masks))
    }


def _get_cumulative_labels(chunk: MemorySource) -> dict[str, Any]:
    """The labels that, on a chunk of a stream, cover all the rows so far."""
    return {"notes": chunk.labels.notes, "conventions": chunk.labels.conventions}


def _concatenate(columns: Iterable[Any]) -> Array:
    return np.concatenate([np.asarray(column) for column in columns])
