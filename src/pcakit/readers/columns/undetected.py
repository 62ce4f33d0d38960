"""The value of a cell like <LOD: half the least positive value of its column in training."""

from collections.abc import Mapping, Sequence

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import format_cell, quote_cell
from pcakit.readers.columns.view import BlockView
from pcakit.readers.request import extend_option
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names
from pcakit.schema.table import UnknownLimitError


class LeastPositiveValues:
    """Accumulates the least positive value of each column over blocks."""

    def __init__(self) -> None:
        self._minima: dict[tuple[str, ...], Array] = {}

    def update(self, keys: tuple[str, ...], values: Array) -> None:
        if values.size:
            minima = compute_least_positive(values)
            self._minima[keys] = np.fmin(minima, self._minima.get(keys, minima))

    def get_substitutes(self) -> dict[str, float]:
        return {
            key: value / 2
            for keys, minima in self._minima.items()
            for key, value in zip(keys, minima.tolist(), strict=True)
            if 0 < value < np.inf
        }


def compute_least_positive(values: Array) -> Array:
    """For each column; NaN or infinite if it has none."""
    values = values if values.dtype in (np.float32, np.float64) else values.astype(np.float64)
    # As unsigned integers, negative floats and NaN lie above all positive ones: one fast pass.
    bits = values.view(f"u{values.itemsize}")
    minima = bits.min(axis=0)
    if not minima.all():
        has_zero = minima == 0
        minima[has_zero] = (bits[:, has_zero] - 1).min(axis=0) + 1  # 0 wraps around
    least = minima.view(values.dtype).astype(np.float64)
    return np.where(least > 0, least, np.nan)


def fill_undetected(
    view: BlockView,
    values: Array,
    mask: Array,
    substitutes: Mapping[str, float],
    options: ReadingOptions,
) -> None:
    positions = np.flatnonzero(mask.any(axis=0)).tolist()
    if unknown := [position for position in positions if view.keys[position] not in substitutes]:
        raise _build_no_limit_error(view, mask, unknown, options)
    for position in positions:
        values[mask[:, position], position] = substitutes[view.keys[position]]


def _build_no_limit_error(
    view: BlockView, mask: Array, positions: Sequence[int], options: ReadingOptions
) -> PcakitError:
    names = [view.get_name(position) for position in positions]
    split = view.block.split_cells([view.columns[j] for j in positions], view.plan.decimal)
    is_marked = mask[:, positions][split.rows, split.columns]
    words = [format_cell(cell) for cell, flag in zip(split.cells, is_marked, strict=True) if flag]
    remedies = [Remedy("to leave the column out", **extend_option(options, "exclude", names))]
    if words:
        remedies.append(
            Remedy("to treat such cells as missing", **extend_option(options, "na", words))
        )
    return UnknownLimitError(
        f"In {view.table.title}, {format_names(list(map(quote_cell, names)))} has values below the "
        "detection limit, but the training rows give no positive value to take the limit from.",
        remedies=remedies,
        hint="Otherwise, write the limit in the cell, as in <0.5.",
    )
