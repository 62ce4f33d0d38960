"""Stop at a code such as -999, in training rows and in new rows, whatever their source."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from typing import Any

import numpy as np

from pcakit.backends.block import TILE_CELLS, Block
from pcakit.backends.dense import DenseBlock
from pcakit.backends.tiled_sums import find_low_minima, merge_minima
from pcakit.options import Options
from pcakit.readers.missing_codes import MISSING_CODES, check_missing_codes, compute_valid_range
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.threads import map_in_threads, split_range
from pcakit.sources.batches import BatchSource
from pcakit.sources.source import MemorySource, RowSource

HIGHEST_CODE = float(MISSING_CODES.max())


def scan_low_minima(block: Block) -> Array | None:
    """The column minima, ignoring NaN; None if no value is as low as a code."""
    values = block.values
    if not block.stored_count:
        return None
    if not block.is_numpy:
        minimum = block.compute_minimum()
        if math.isnan(minimum):
            return find_low_minima(block.map_stored(block.namespace.nan_to_num))
        return find_low_minima(block, minimum)
    slabs = MemorySource(block).split_for_threads()
    lowest = reduce(np.minimum, map_in_threads(lambda rows: values[rows].min(), slabs))
    if lowest != lowest:  # skipping NaN is several times slower
        lowest = np.fmin.reduce(values, axis=None)
    if not lowest <= HIGHEST_CODE:
        return None
    return np.nan_to_num(np.fmin.reduce(values, axis=0).astype(np.float64))


class TrainingGuard:
    """Checks the training rows, and keeps their low minima for the model.

    The minima come free from a solver that reads the rows as given. Otherwise `watch` takes them.
    """

    def __init__(self, source: RowSource, options: Options) -> None:
        self.source, self.options = source, options
        self.minima: Array | None = None

    def watch(self) -> RowSource:
        """The rows. Those in memory are checked now; a stream needs `check` after a pass."""
        if isinstance(self.source, MemorySource):
            self.minima = scan_low_minima(self.source.block)
            self.check()
            return self.source
        if isinstance(self.source, BatchSource):
            return self.source.map_chunks(self._record_minima)
        return self.source.map_chunks(partial(_check_chunk, self.options))  # in other processes

    def _record_minima(self, chunk: MemorySource) -> MemorySource:
        self.minima = merge_minima(self.minima, scan_low_minima(chunk.block))
        return chunk

    def check(self) -> None:
        if self.minima is not None:
            _check_training_codes(self.source, self.minima, self.options)


def _check_chunk(options: Options, chunk: MemorySource) -> MemorySource:
    TrainingGuard(chunk, options).watch()
    return chunk


def _check_training_codes(source: RowSource, minima: Array, options: Options) -> None:
    """Raise if one of the column `minima` is a code far below the rest of its column."""

    def get_range(column: int) -> tuple[float, float]:
        if not source.repeatable:
            return 0.0, np.inf  # the other values are gone, so the code must be declared
        columns = (_read_column(chunk, column) for chunk in source.iter_chunks())
        lows, highs = zip(*map(compute_valid_range, columns), strict=True)
        return min(lows), max(highs)

    check_missing_codes(minima, options, get_range, partial(_locate_value, source))


class NewRowGuard:
    """Stops at a code that lies below every training value of its column."""

    def __init__(self, training_minima: Array | None, options: Options) -> None:
        self.training_minima, self.options = training_minima, options

    def check(self, chunk: MemorySource) -> MemorySource:
        minima, training_minima = scan_low_minima(chunk.block), self.training_minima
        if minima is None:
            return chunk
        is_below = minima <= HIGHEST_CODE
        if not chunk.block.is_numpy:  # each candidate column is copied to a dense host array
            is_below &= np.isin(minima, MISSING_CODES)
        if training_minima is not None:
            is_below &= minima < training_minima
        columns, options = np.flatnonzero(is_below), self.options
        values = chunk.block.take_columns(columns).to_numpy()
        real = np.array([float(text.replace(",", ".")) for text in options.real])
        is_code = np.isin(values, MISSING_CODES) & ~np.isin(values, [real, real.astype(np.float32)])
        if training_minima is not None:
            is_code &= values < training_minima[columns]
        for row, index in np.argwhere(is_code)[:1]:
            code = f"{values[row, index]:g}"
            raise PcakitError(
                f"{code} at {chunk.describe_cell(row, columns[index])} lies below every value "
                "that the model was fitted on.",
                remedies=[
                    Remedy("if it marks a missing value", na=[*options.na, code]),
                    Remedy("if it is a real value", real=[*options.real, code]),
                ],
            )
        return chunk

    def check_and_score(self, score: Callable[[MemorySource], Any], chunk: MemorySource) -> Any:
        """`score(check(chunk))`, for a `score` that reads a large chunk through `iter_tiles`."""
        block = chunk.block
        if block.is_numpy and block.stored_count > TILE_CELLS:
            with suppress(_LowValueError):
                return score(chunk.with_block(_ScannedBlock(block.values, block.weights)))
        return score(self.check(chunk))


class _LowValueError(Exception):
    """A tile holds NaN, or a value as low as a code."""


class _ScannedBlock(DenseBlock):
    """Scans each tile as it is taken. That is free, as it brings the tile into the cache."""

    __slots__ = ()

    def iter_tiles(self, shift: Array | None, dtype: type, n_rows: int) -> Iterator[DenseBlock]:
        tiles = super().iter_tiles(shift, dtype, n_rows)
        for rows in split_range(self.n_rows, n_rows):
            if not self.values[rows].min() > HIGHEST_CODE:
                raise _LowValueError
            yield next(tiles)


def _read_column(chunk: MemorySource, column: int) -> Array:
    return chunk.block.take_columns(slice(column, column + 1)).to_numpy()


def _locate_value(source: RowSource, column: int, value: float) -> str:
    for chunk in source.iter_chunks() if source.repeatable else ():
        for row in np.flatnonzero(_read_column(chunk, column) == value)[:1]:
            return chunk.describe_cell(row, column)
    return f"column {source.variables[column]}"
