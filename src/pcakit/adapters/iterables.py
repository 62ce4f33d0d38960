"""Iterables of row batches: arrays, frames, sparse matrices or tensors."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from pcakit.adapters.adapter import Adapter, RowFunction
from pcakit.adapters.alignment import is_default_index
from pcakit.adapters.arrays import ArrayAdapter
from pcakit.adapters.registry import get_adapter, is_frame
from pcakit.adapters.request import BATCH_BYTES, LOADING_COPIES, ReadRequest, ResultColumns
from pcakit.runtime.errors import PcakitError
from pcakit.sources.batches import BatchSource, coalesce_chunks, concatenate_chunks, copy_chunk
from pcakit.sources.source import MemorySource, RowSource

MAX_RETAINED_BYTES = BATCH_BYTES // 4


class BatchesAdapter(Adapter):
    def open(self, data: Iterable[Any], request: ReadRequest) -> RowSource:
        check_row_layout(request, "batches")
        # Rows are retained while they are few, or fewer than the columns: p × p would be larger.
        chunks, retained = _read_batches(data, request), list[MemorySource]()
        for chunk in chunks:
            row_count, column_count = chunk.first_row + chunk.n_rows, chunk.n_columns
            size = 8 * row_count * column_count
            is_small = request.whole or row_count <= column_count or size <= MAX_RETAINED_BYTES
            if not (chunk.block.is_numpy and is_small) or (
                LOADING_COPIES * size > request.memory_budget
            ):
                return _resume(chain(_drain([*retained, chunk]), chunks), data, request)
            retained.append(copy_chunk(chunk))
        if not retained:
            raise PcakitError("The data has no rows. If it is a generator, it may be exhausted.")
        return concatenate_chunks(retained)

    def map_rows(
        self, data: Any, source: RowSource, function: RowFunction, columns: ResultColumns
    ) -> Any:
        """One array or frame, of the kind of the batches."""
        template = source.labels.batch_template
        adapter = get_adapter(template)
        if not isinstance(adapter, ArrayAdapter):
            return adapter.map_rows(template, source, function, columns)
        values = adapter.concatenate_results(source, function, template)
        return values.reshape((len(values), *columns.shape))


def check_row_layout(request: ReadRequest, kind: str) -> None:
    options = request.options
    if options.transpose or options.long or options.long_columns:
        raise PcakitError(f"Cannot transpose or pivot {kind}. Give a row for each sample.")


def _resume(
    first_pass: Iterator[MemorySource], batches: Iterable[Any], request: ReadRequest
) -> BatchSource:
    pending = [first_pass]
    return BatchSource(
        lambda: pending.pop() if pending else _read_batches(batches, request),
        repeatable=not isinstance(batches, Iterator),
    )


def _drain(chunks: list[MemorySource]) -> Iterator[MemorySource]:
    """Each chunk is released once it has been taken."""
    while chunks:
        yield chunks.pop(0)


def _read_batches(batches: Iterable[Any], request: ReadRequest) -> Iterator[MemorySource]:
    return coalesce_chunks(_iter_batch_chunks(batches, replace(request, whole=False)))


def _iter_batch_chunks(batches: Iterable[Any], request: ReadRequest) -> Iterator[MemorySource]:
    row_count = 0
    for batch in batches:
        if not _count_batch_rows(batch):
            continue
        for chunk in get_adapter(batch).open(batch, request).iter_chunks():
            labels = chunk.labels
            if not row_count:
                chunk = chunk.with_block(chunk.block, batch_template=batch)
                request = replace(
                    request,
                    variables=request.variables or labels.variables,
                    conventions=request.conventions or labels.conventions,
                    column_labels=request.column_labels or labels.column_labels,
                )
            elif labels.index is not None and is_default_index(labels.index):
                chunk = chunk.with_block(chunk.block, index=labels.index + row_count)
            row_count += chunk.n_rows
            yield chunk


def _count_batch_rows(batch: Any) -> int:
    if hasattr(batch, "shape") and (len(batch.shape) > 1 or is_frame(batch)):
        return batch.shape[0]
    if isinstance(batch, list | tuple | np.ndarray) and all(np.ndim(r) == 1 for r in batch[:1]):
        return len(batch)
    raise PcakitError(
        f"A batch must be a table of rows, not {batch!r:.40}. From a loader that yields "
        "(data, target) pairs, pass only the data."
    )
