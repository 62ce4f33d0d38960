"""The contract of a preprocessing step, and the steps that treat each column alike.

A step is immutable, and its result for a row depends on that row alone. NaN stays NaN, and does
not bias the other values of its row.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from pcakit.backends.block import SCAN_CELLS, Block
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import check_memory, get_memory_budget
from pcakit.runtime.notes import format_count, format_names
from pcakit.runtime.threads import split_range
from pcakit.sources.source import MemorySource

LOG_OF_BASE = {"10": math.log(10), "2": math.log(2), "e": 1.0}
DENSE_COPIES = 3


class Step(ABC):
    """One transformation of rows. It may add or remove columns."""

    kind: ClassVar[str]  # its record in the model file

    @property
    def keeps_sparsity(self) -> bool:
        """False: sparse rows are made dense for this step."""
        return False

    @property
    def is_learned(self) -> bool:
        """Whether it depends on the training rows, so that each fold must fit it again."""
        return False

    @property
    def is_invertible(self) -> bool:
        """False: its results have other units, so neither it nor an earlier step is undone."""
        return True

    def apply(self, chunk: MemorySource) -> MemorySource:
        if chunk.block.is_sparse and not self.keeps_sparsity:
            chunk = chunk.with_block(densify_block(chunk.block))
        return self._transform(chunk)

    @abstractmethod
    def _transform(self, chunk: MemorySource) -> MemorySource: ...

    @abstractmethod
    def describe(self) -> str:
        """A sentence for the methods paragraph."""

    def invert(self, values: Array, columns: Array) -> Array:
        """`values` in the units of the step's input. `columns` are their input columns."""
        return values

    def take_columns(self, columns: Array) -> "Step | None":
        """The step for only these input columns; None if it needs the others."""
        return None

    def trace_columns(self, column_count: int) -> Array:
        """The input column of each output column; −1 for one that the step adds.

        Raises ValueError unless the step fits `column_count` input columns.
        """
        return np.arange(column_count)


@dataclass(frozen=True, eq=False)
class Logarithm(Step):
    kind = "logarithm"

    base: str
    offset: float = 0.0
    keeps_zero: bool = False  # log(1 + x / offset), which is log(x + offset) less a constant
    columns: Array | None = None  # None: every column
    names: tuple[str, ...] = ()  # of `columns` in the fit, for the methods paragraph

    @property
    def keeps_sparsity(self) -> bool:
        return self.columns is None and (self.keeps_zero or self.offset == 1)

    def _transform(self, chunk: MemorySource) -> MemorySource:
        block = chunk.block
        xp = block.namespace

        def compute_logarithms(values: Any) -> Any:
            if xp.any(values <= -self.offset):
                raise self._build_domain_error(chunk)
            if self.keeps_zero or self.offset == 1:
                result = xp.log1p(values if self.offset == 1 else values / self.offset)
            else:
                result = xp.log(values + self.offset if self.offset else values)
            return result / LOG_OF_BASE[self.base]

        if self.columns is None:
            return chunk.with_block(map_values(block, compute_logarithms))
        values, columns = block.to_float() + 0, block.from_host(self.columns)
        values[:, columns] = compute_logarithms(values[:, columns])
        return chunk.with_block(block.wrap(values))

    def _build_domain_error(self, chunk: MemorySource) -> PcakitError:
        if self.columns is not None:
            chunk = chunk.take_columns(self.columns)
        row, column = next(chunk.block.find_cells(lambda values: values <= -self.offset))
        value = chunk.block.take_rows(slice(row, row + 1)).to_numpy()[0, column]
        cause = (
            f"A logarithm needs positive values, and {chunk.describe_cell(row, column)} is "
            f"{value:g}."
        )
        if next(chunk.block.find_cells(lambda values: values < 0), None):
            hint = (
                "Negative values may mean that the data is logged already. If not, name the "
                "positive columns in {log_columns}, or add a constant with {log_offset}."
            )
            return LogarithmDomainError(cause, hint=hint)
        return LogarithmDomainError(
            cause,
            hint="If zeros are missing values, use {na:0}.",
            remedies=[Remedy("for counts", log_offset=1)],
        )

    def invert(self, values: Array, columns: Array) -> Array:
        is_logged = columns >= 0 if self.columns is None else np.isin(columns, self.columns)
        natural = values[..., is_logged] * LOG_OF_BASE[self.base]
        result = values.copy()
        result[..., is_logged] = (
            self.offset * np.expm1(natural) if self.keeps_zero else np.exp(natural) - self.offset
        )
        return result

    def take_columns(self, columns: Array) -> "Logarithm":
        if self.columns is None:
            return self
        return replace(self, columns=np.flatnonzero(np.isin(columns, self.columns)))

    def trace_columns(self, column_count: int) -> Array:
        if self.base not in LOG_OF_BASE or self.offset < 0 or (self.keeps_zero and not self.offset):
            raise ValueError("the logarithm's base or offset is not valid")
        require_indices(self.columns, column_count)
        return np.arange(column_count)

    def describe(self) -> str:
        subject = f" of {format_names(self.names, 20)}" if self.names else ""
        if self.keeps_zero:
            return f"Each value x became the base-{self.base} logarithm of 1 + x / {self.offset:g}."
        addition = f", after adding {self.offset:g}" if self.offset else ""
        return f"Logarithms{subject} to base {self.base} were taken{addition}."


class LogarithmDomainError(PcakitError):
    """Its advice names options of the fit, which do not apply to new rows."""


@dataclass(frozen=True, eq=False)
class Smoothing(Step):
    """A Savitzky–Golay filter along each row. SciPy runs it on the host."""

    kind = "smoothing"

    window_length: int
    degree: int = 2
    derivative: int = 0

    @property
    def is_invertible(self) -> bool:
        return not self.derivative

    def _transform(self, chunk: MemorySource) -> MemorySource:
        from scipy.signal import savgol_filter

        if not chunk.n_rows:  # SciPy's fit of the edges raises an error
            return chunk
        block = chunk.block
        values = block.to_numpy()
        is_missing, points = np.isnan(values), np.arange(block.n_columns)
        bridged = np.where(is_missing, 0, values)
        for row in np.flatnonzero(is_missing.any(axis=1) & ~is_missing.all(axis=1)):
            is_observed = ~is_missing[row]
            bridged[row] = np.interp(points, points[is_observed], values[row, is_observed])
        smoothed = savgol_filter(bridged, self.window_length, self.degree, self.derivative, axis=1)
        smoothed[is_missing] = np.nan
        return chunk.with_block(block.wrap(block.from_host(smoothed)))

    def trace_columns(self, column_count: int) -> Array:
        if not 0 <= self.derivative <= self.degree < self.window_length <= column_count:
            raise ValueError("the smoothing window does not fit the variables")
        return np.arange(column_count)

    def describe(self) -> str:
        derivative = f", derivative {self.derivative} per point" if self.derivative else ""
        return (
            f"Each row was passed through a Savitzky–Golay filter ({self.window_length} points, "
            f"degree {self.degree}{derivative})."
        )


@dataclass(frozen=True, eq=False)
class ColumnSelection(Step):
    kind = "column_selection"
    keeps_sparsity = True
    is_learned = True

    indices: Array
    criterion: str  # completes "Only the 5 variables ..."

    def _transform(self, chunk: MemorySource) -> MemorySource:
        return chunk.take_columns(self.indices)

    def trace_columns(self, column_count: int) -> Array:
        require_indices(self.indices, column_count)
        return self.indices

    def describe(self) -> str:
        variables = format_count(len(self.indices), "variable")
        return f"The analysis was restricted to the {variables} {self.criterion}."


def require_indices(indices: Array | None, column_count: int) -> None:
    """Raise ValueError unless `indices` are ascending columns, as in an undamaged file."""
    if indices is None:
        return
    is_list = indices.ndim == 1 and indices.dtype.kind == "i"
    if not (is_list and (np.diff(indices, prepend=-1, append=column_count) > 0).all()):
        raise ValueError(f"expected ascending column indices below {column_count}")


def densify_block(block: Block) -> Block:
    check_memory(
        DENSE_COPIES * 8 * block.n_rows * block.n_columns,
        get_memory_budget(None),
        "This preprocessing, which makes sparse data dense,",
        "Use steps that keep zeros, such as {normalize:total} or {log} with {log_offset}",
    )
    return block.to_dense()


def map_values(block: Block, function: Callable[[Any], Any]) -> Block:
    """`function` of each value, as a float. For a sparse block it must keep 0."""
    return convert_to_float(block).map_stored(function)


def convert_to_float(block: Block) -> Block:
    """Sparse blocks convert their stored values as they map them."""
    return block if block.is_sparse else block.wrap(block.to_float())


def find_empty_rows(block: Block, columns: Array | slice = slice(None)) -> Array:
    """A mask of the rows that are NaN in all of `columns`."""
    is_empty = block.find_nonfinite_rows() if block.n_columns else np.ones(block.n_rows, bool)
    rows = np.flatnonzero(is_empty)
    for batch in split_range(len(rows), SCAN_CELLS // max(block.n_columns, 1)):
        values = block.take_rows(rows[batch]).to_numpy()
        is_empty[rows[batch]] = np.isnan(values[:, columns]).all(axis=1)
    return is_empty
