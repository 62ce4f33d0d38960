"""The columns that a fitted model expects, and how it reads new rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pcakit.adapters.opening import open_source
from pcakit.adapters.registry import has_layers, is_path
from pcakit.options import TRANSFORM, Options
from pcakit.options.reading import FILE_SPECIFIC_OPTIONS, ReadingOptions
from pcakit.preprocessing.missing_codes import NewRowGuard
from pcakit.preprocessing.steps import require_indices
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names
from pcakit.schema.labels import AxisLabels
from pcakit.schema.table import CellConventions
from pcakit.sources.source import MemorySource, RowSource

# The steps know the categorical columns, and the names in `drop` must reach no file.
UNSTORED_OPTIONS = FILE_SPECIFIC_OPTIONS | {"categorical", "drop"}
# They give a cell its meaning, so they apply to a new frame as they do to a new file.
CELL_OPTIONS = ("na", "below_limit", "real", "zero", "ordinal_levels")


@dataclass(frozen=True, eq=False)
class InputSchema:
    n_columns: int  # numeric columns that the fit was given
    names: tuple[str, ...] | None = None  # of those columns
    kept: Array | None = None  # the indices of those that new rows need; None for all
    reading: dict[str, Any] = field(default_factory=dict)  # options that new files are read with
    conventions: CellConventions | None = None
    column_labels: AxisLabels | None = None
    low_minima: Array | None = None  # of the given training columns, if any is as low as -999

    @cached_property
    def required_names(self) -> tuple[str, ...] | None:
        if self.names is None or self.kept is None:
            return self.names
        return tuple(self.names[index] for index in self.kept.tolist())

    @property
    def required_count(self) -> int:
        return self.n_columns if self.kept is None else len(self.kept)

    def open(
        self, data: Any, keywords: Mapping[str, Any], keep_out: Sequence[str]
    ) -> tuple[RowSource, Options]:
        """New rows with the given or the required columns, in the model's order. They have yet
        to pass the guard of `create_guard`."""
        replayed = self.reading
        if not is_path(data):
            replayed = {name: replayed[name] for name in CELL_OPTIONS if name in replayed}
        if "layer" in self.reading:
            replayed = {**replayed, "layer": self.reading["layer"] if has_layers(data) else None}
        options = Options.from_keywords(TRANSFORM, {**replayed, **keywords})
        source = open_source(
            data,
            options,
            keep_out=keep_out,
            variables=self.required_names,
            conventions=self.conventions,
            column_labels=self.column_labels,
            is_new=True,
        )
        if source.n_columns in (self.n_columns, self.required_count):
            return source, options
        if self.names is None and source.labels.variables:
            # A column that was set aside by its name may be one of the model's.
            raise PcakitError(
                f"The model was fitted on {self.n_columns:,} unnamed columns, and the table has "
                f"{source.n_columns:,} variables ({format_names(source.variables)}).",
                hint="Choose them with {columns}, or pass an array.",
            )
        raise PcakitError(
            f"The model has {self.required_count:,} variables and the new rows have "
            f"{source.n_columns:,}. Give the same columns as in the fit."
        )

    def create_guard(self, source: RowSource, options: Options) -> NewRowGuard:
        """The check for missing-value codes in what `open` returned."""
        minima = self.low_minima
        if minima is not None and source.n_columns < self.n_columns:
            minima = minima[self.kept]
        return NewRowGuard(minima, options)

    def select_columns(self, chunk: MemorySource) -> MemorySource:
        """The required columns of rows that have those or all the given columns."""
        if self.kept is None or chunk.n_columns == len(self.kept):
            return chunk
        return chunk.take_columns(self.kept)

    def validate(self) -> None:
        """Raise ValueError unless the fields agree."""
        require_indices(self.kept, self.n_columns)
        if self.names is not None and len(self.names) != self.n_columns:
            raise ValueError("the names do not fit the columns")
        if self.low_minima is not None and self.low_minima.shape != (self.n_columns,):
            raise ValueError("the minima do not fit the columns")


def build_input_schema(source: RowSource, options: Options) -> InputSchema:
    labels, reading = source.labels, options.get_changed(ReadingOptions)
    return InputSchema(
        source.n_columns,
        labels.variables if source.n_columns else (),
        reading={name: value for name, value in reading.items() if name not in UNSTORED_OPTIONS},
        # Without any, new rows would take the value of <LOD from each other.
        conventions=labels.conventions or CellConventions(),
        column_labels=labels.column_labels,
    )


def describe_cells(chunk: MemorySource, test: Callable[[Array], Array]) -> Iterator[str]:
    """The location of each cell that passes `test`, in row order."""
    return (chunk.describe_cell(row, column) for row, column in chunk.block.find_cells(test))


def check_no_infinities(chunk: MemorySource) -> None:
    if cell := next(describe_cells(chunk, np.isinf), None):
        raise PcakitError(
            f"There is an infinite value at {cell}. Correct it, or make it missing (NaN)."
        )
