"""Dask arrays and frames. Results are lazy collections with the same partitions."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from pcakit.adapters.adapter import Adapter, RowFunction
from pcakit.adapters.arrays import check_shape, count_grid_axes, get_sample_shape
from pcakit.adapters.iterables import check_row_layout
from pcakit.adapters.registry import get_adapter
from pcakit.adapters.request import ReadRequest, ResultColumns
from pcakit.runtime.errors import PcakitError
from pcakit.sources.dask_source import DaskSource
from pcakit.sources.source import MemorySource, RowSource

MIN_CHUNK_CELLS = 1 << 20  # a task costs about as much as reducing this many values
MAX_CHUNK_CELLS = 1 << 24
MAX_SMALL_CHUNK_COUNT = 64
ROLE_SAMPLE_ROWS = 1000

type ChunkReader = Callable[[Any, int], MemorySource]


class DaskAdapter(Adapter):
    def open(self, data: Any, request: ReadRequest) -> DaskSource:
        check_row_layout(request, "Dask data")
        return (_open_array if isinstance(data, da.Array) else _open_frame)(data, request)

    def map_rows(
        self, data: Any, source: RowSource, function: RowFunction, columns: ResultColumns
    ) -> Any:
        assert isinstance(source, DaskSource)
        if not isinstance(data, da.Array):
            apply = partial(_map_partition, source.read_chunk, function, columns)
            return source.collection.map_partitions(apply, meta=apply(data._meta, source.example))
        matrix = map_array_rows(source, function, math.prod(columns.shape))
        if not columns.shape:
            matrix = matrix[:, 0]
        if data.ndim == 2 and len(columns.shape) < 2:
            return matrix
        return matrix.reshape((*get_sample_shape(data.shape, source, len(matrix)), *columns.shape))


def map_array_rows(source: DaskSource, function: RowFunction, column_count: int) -> Any:
    """`function` of each chunk of an array, as a lazy matrix."""
    array = source.collection
    meta = get_adapter(array._meta).restore_array(function(source.example), array._meta)
    apply = partial(_map_block, source.read_chunk, function)
    return array.map_blocks(apply, chunks=(array.chunks[0], (column_count,)), meta=meta)


def flatten_array(array: Any, variable_axis_count: int) -> Any:
    """A matrix whose chunks each hold whole rows, and enough of them to be worth a task."""
    if np.isnan(array.shape[1:]).any() or (array.ndim > 2 and np.isnan(array.shape[0])):
        array = array.copy().compute_chunk_sizes()
    if array.ndim == variable_axis_count:
        array = array[None]
    chunks: dict[int, int] = dict.fromkeys(range(1, array.ndim), -1)
    row_cells = math.prod(array.shape[1:])
    if not np.isnan(array.shape[0]):
        cell_count = array.chunksize[0] * row_cells
        is_small = cell_count < MIN_CHUNK_CELLS and array.numblocks[0] > MAX_SMALL_CHUNK_COUNT
        if is_small or array.npartitions > array.numblocks[0]:
            chunks[0] = max(1, min(max(cell_count, MIN_CHUNK_CELLS), MAX_CHUNK_CELLS) // row_cells)
    array = array.rechunk(chunks)
    if array.ndim == 2 and variable_axis_count == 1:
        return array
    return array.reshape(-1, math.prod(array.shape[-variable_axis_count:]))


def _open_array(array: Any, request: ReadRequest) -> DaskSource:
    grid = request.field_labels
    axis_count = (count_grid_axes(array.shape, grid) if grid else 1) or 1
    check_shape(array.shape, axis_count, request.is_new)
    matrix = flatten_array(array, axis_count)
    read = partial(_read_partition, request)
    row_counts = None if np.isnan(matrix.shape[0]) else matrix.chunks[0]
    example = read(da.utils.meta_from_array(matrix).reshape(0, matrix.shape[1]))
    return DaskSource(matrix, list(matrix.to_delayed().ravel()), row_counts, read, example)


def _open_frame(frame: Any, request: ReadRequest) -> DaskSource:
    if frame.ndim != 2:
        raise PcakitError("A Dask series is one column. Pass a Dask frame or array.")
    # The first rows settle the column roles, so that every partition has the same variables.
    heads = frame.map_partitions(lambda partition: partition.head(ROLE_SAMPLE_ROWS))
    candidates = (heads.partitions[index].compute() for index in range(heads.npartitions))
    head = next((candidate for candidate in candidates if len(candidate) > 1), None)
    first = _read_partition(request, frame.compute() if head is None else head)
    example = first.take_rows(np.arange(0))
    conventions = request.conventions or first.labels.conventions
    request = replace(request, variables=first.variables, conventions=conventions)
    read = partial(_read_frame_partition, request, example)
    return DaskSource(frame, frame.to_delayed(), None, read, example)


def _read_partition(request: ReadRequest, partition: Any) -> Any:
    return get_adapter(partition).open(partition, request)


def _read_frame_partition(request: ReadRequest, example: MemorySource, partition: Any) -> Any:
    if len(partition):
        return _read_partition(request, partition)
    return example.with_block(example.block)


def _map_block(read_chunk: ChunkReader, function: RowFunction, block: Any) -> Any:
    return get_adapter(block).restore_array(function(read_chunk(block, 0)), block)


def _map_partition(
    read_chunk: ChunkReader,
    function: RowFunction,
    columns: ResultColumns,
    partition: Any,
    chunk: MemorySource | None = None,
) -> Any:
    chunk = chunk or read_chunk(partition, 0)
    # The divisions of a Dask frame describe its index, so results always keep it.
    result = get_adapter(partition).map_rows(partition, chunk, function, columns)
    return result.set_axis(partition.index)
