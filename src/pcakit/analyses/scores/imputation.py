"""The cells that were analysed but not measured: missing, or beyond a detection limit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pcakit.analyses.scores.original_variables import OriginalVariables
from pcakit.diagnostics.samples import Samples
from pcakit.fitting.preparation import Prepared
from pcakit.preprocessing.levels import MISSING_CODE, factorize_levels, recode_levels
from pcakit.runtime.arrays import Array
from pcakit.sources.source import MemorySource

REASONS = np.array(["", "missing", "below limit", "above limit"], object)
MISSING, BELOW_LIMIT, ABOVE_LIMIT = 1, 2, 3


@dataclass(frozen=True)
class _Cells:
    """Cells of one chunk. `variables` index the original variables, and `reasons` REASONS."""

    rows: Array
    variables: Array
    reasons: Array


class UnmeasuredCells:
    """Each method takes one pass over the rows, unless every cell is known to be measured."""

    def __init__(self, prepared: Prepared, variables: OriginalVariables, samples: Samples) -> None:
        self.prepared, self.variables = prepared, variables
        self.may_exist = bool(
            prepared.missing_cells or variables.categorical or samples.has_substitutes
        )

    def build_table(self) -> pd.DataFrame:
        """A row for each cell, in row order. A missing answer of a category has no value."""
        names, parts = np.array(self.variables.names, object), []
        for chunk, cells in self._iter_chunks():
            columns = {
                "sample": chunk.build_name_index()[cells.rows].to_flat_index(),
                "variable": names[cells.variables],
                "value": self._read_values(chunk, cells),
                "reason": REASONS[cells.reasons],
            }
            parts.append(pd.DataFrame(columns))
        if not parts:
            return pd.DataFrame(columns=["sample", "variable", "value", "reason"])
        return pd.concat(parts, ignore_index=True)

    def count_by_variable(self) -> pd.DataFrame:
        """The counts of each reason, for the variables that have any."""
        counts = np.zeros((len(self.variables), len(REASONS)), np.int64)
        for _, cells in self._iter_chunks():
            np.add.at(counts, (cells.variables, cells.reasons), 1)
        index = pd.Index(self.variables.names, name="variable")
        return pd.DataFrame(counts, index, REASONS).loc[counts.any(axis=1), counts.any(axis=0)]

    def find_reasons(self, row_indices: Array) -> Array:
        """These rows × original variables: an index into REASONS, 0 for a measured cell."""
        reasons, start = np.zeros((len(row_indices), len(self.variables)), np.uint8), 0
        lookup = pd.Index(row_indices)
        for chunk, cells in self._iter_chunks():
            positions = lookup.get_indexer(start + cells.rows)
            is_requested = positions >= 0
            cell_indices = positions[is_requested], cells.variables[is_requested]
            reasons[cell_indices] = cells.reasons[is_requested]
            start += chunk.n_rows
        return reasons

    def find_new_reasons(self, chunk: MemorySource) -> Array:
        """The same for all rows of a prepared chunk whose missing values are still NaN."""
        reasons = np.zeros((chunk.n_rows, len(self.variables)), np.uint8)
        for rows, variables, codes in self._locate_cells(chunk, _find_missing(chunk)):
            reasons[rows, variables] = codes
        return reasons

    def _iter_chunks(self) -> Iterator[tuple[MemorySource, _Cells]]:
        """Yield each chunk, which may still hold NaN, with its unmeasured cells in row order."""
        missing = self.prepared.missing_cells
        source = (missing and missing.incomplete_source) or self.prepared.source
        for chunk in source.iter_chunks() if self.may_exist else ():
            if missing is None:
                indices = np.empty((2, 0), np.intp)
            else:
                is_located = missing.rows is not None
                indices = (
                    np.array([missing.rows, missing.columns])
                    if is_located
                    else _find_missing(chunk)
                )
            cells = np.concatenate([*self._locate_cells(chunk, indices)], axis=1)
            yield chunk, _Cells(*cells[:, np.lexsort(cells[1::-1])])

    def _locate_cells(self, chunk: MemorySource, missing_indices: Array) -> Iterator[Array]:
        """Yield 3 × m arrays of rows, variables and reasons."""

        def stack(rows: Array, variables: Array | int, reason: int) -> Array:
            return np.array(np.broadcast_arrays(rows, variables, reason), np.intp)

        variables, (rows, columns) = self.variables, missing_indices
        is_numeric = columns < variables.numeric_count
        yield stack(rows[is_numeric], columns[is_numeric], MISSING)
        for index, name in enumerate(variables.categorical, variables.numeric_count):
            codes, levels = factorize_levels(chunk.labels.metadata[name])
            codes = recode_levels(codes, levels, variables.get_levels(index)[0])
            yield stack(np.flatnonzero(codes == MISSING_CODE), index, MISSING)
        limit_masks = chunk.labels.below_limit_masks, chunk.labels.above_limit_masks
        for reason, masks in zip((BELOW_LIMIT, ABOVE_LIMIT), limit_masks, strict=True):
            for index, name in enumerate(variables.names if masks else ()):
                if name in masks:
                    yield stack(np.flatnonzero(masks[name]), index, reason)

    def _read_values(self, chunk: MemorySource, cells: _Cells) -> Array:
        values, prepared = np.full(len(cells.rows), np.nan), self.prepared
        is_numeric = cells.variables < self.variables.numeric_count
        if is_numeric.any():
            rows, positions = np.unique(cells.rows[is_numeric], return_inverse=True)
            selected = chunk.take_rows(rows)
            selected = prepared.imputer.apply(selected) if prepared.imputer else selected
            table = prepared.preprocessor.invert(selected.block.to_numpy())
            values[is_numeric] = table[positions, cells.variables[is_numeric]]
        return values


def _find_missing(chunk: MemorySource) -> Array:
    """The rows and the columns of the NaN cells."""
    return np.fromiter(chunk.block.find_cells(np.isnan), (np.intp, 2)).T
