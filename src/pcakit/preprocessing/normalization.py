"""Row normalisation: each row is divided by its size, or centred on its mean, or both."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pcakit.backends.block import Block
from pcakit.preprocessing.steps import (
    Step,
    convert_to_float,
    densify_block,
    map_values,
)
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import NotFiniteError, PcakitError
from pcakit.sources.source import MemorySource

DESCRIPTIONS = {
    "sum": "divided by its sum",
    "median": "divided by its median",
    "pqn": "divided by its median quotient to the median sample (PQN)",
    "snv": "centred and scaled to unit standard deviation (SNV)",
    "clr": "centred on its mean logarithm, which gives centred log-ratios",
    "total": "scaled to the median total of the training rows, {total:,.10g}",
    "hellinger": "replaced by the square roots of its proportions (Hellinger)",
}
CENTERING_METHODS = ("snv", "clr")  # they follow the logarithm, as they give negative values
COUNT_METHODS = ("total", "hellinger")


@dataclass(frozen=True, eq=False)
class RowNormalization(Step):
    kind = "row_normalization"

    method: str
    reference: Array | None = None  # the median training row, or None if the fit kept none
    total: float = 1.0  # of each row afterwards

    @property
    def keeps_sparsity(self) -> bool:
        return self.method in ("sum", *COUNT_METHODS)

    @property
    def is_learned(self) -> bool:
        return self.method in ("pqn", "total")

    @property
    def is_invertible(self) -> bool:
        return self.method not in CENTERING_METHODS

    def _transform(self, chunk: MemorySource) -> MemorySource:
        block = chunk.block
        xp = block.namespace
        if self.method in CENTERING_METHODS:
            completed = self._complete_rows(chunk)
            means = xp.mean(completed, axis=1, keepdims=True)
            block = block.wrap(block.to_float() - means)
            if self.method == "clr":
                return chunk.with_block(block)
            sizes = xp.sqrt(xp.sum((completed - means) ** 2, axis=1) / max(block.n_columns - 1, 1))
        else:
            sizes = self.compute_sizes(chunk)
        if xp.any(sizes <= 0):
            row = int(np.argmax(block.to_host(sizes <= 0)))
            raise PcakitError(
                f"Row {chunk.get_sample_names(np.array([row]))[0]} cannot be normalised by "
                f"{self.method}: its divisor is {float(sizes[row]):g}.",
                hint="Remove the row, or fit with another {normalize}.",
            )
        block = convert_to_float(block).scale_rows(self.total / sizes)
        return chunk.with_block(map_values(block, xp.sqrt) if self.method == "hellinger" else block)

    def compute_sizes(self, chunk: MemorySource) -> Any:
        """Each row's divisor, for a method that does not centre. NaN for an empty row."""
        block = chunk.block
        if self.method in COUNT_METHODS:
            self._require_counts(chunk)
        if self.method == "pqn":
            return self._compute_quotients(block)
        if self.method == "median":
            return compute_row_medians(block.wrap(self._complete_rows(chunk)))
        if block.is_sparse:
            ones = block.from_host(np.ones(block.n_columns))
            sums = next(block.iter_tiles(None, np.float64, max(block.n_rows, 1))).multiply(ones)
            if not block.namespace.any(block.namespace.isnan(sums)):
                return sums
            chunk = chunk.with_block(densify_block(block))
        return block.namespace.sum(self._complete_rows(chunk), axis=1)

    def _require_counts(self, chunk: MemorySource) -> None:
        block = chunk.block
        if block.is_sparse:
            is_suspect = not block.compute_minimum() >= 0  # a NaN could hide a negative value
        else:
            is_suspect = bool((block.values < 0).any())
        for row, column in block.find_cells(lambda values: values < 0) if is_suspect else ():
            raise PcakitError(
                f"Normalisation by {self.method} is for counts or amounts, and "
                f"{chunk.describe_cell(row, column)} is negative.",
                hint="If the data is logged already, fit without {normalize} and {counts}.",
            )

    def _compute_quotients(self, block: Block) -> Any:
        """Each row's median ratio to the reference."""
        assert self.reference is not None
        divisors = block.from_host(np.where(self.reference > 0, self.reference, np.nan))
        return compute_row_medians(block.wrap(block.to_float() / divisors))

    def _complete_rows(self, chunk: MemorySource) -> Any:
        """For a row's size only: its missing values take the reference, at that row's level."""
        block = chunk.block
        xp, values = block.namespace, block.to_float()
        is_missing = xp.isnan(values)
        if not xp.any(is_missing):
            return values
        if self.reference is None:
            cell = chunk.describe_cell(*next(block.find_cells(np.isnan)))
            raise NotFiniteError(
                f"There is a missing value at {cell}, and this fit on sparse or one-pass data "
                "kept no typical row to normalise around it. Supply the value, or remove the row."
            )
        reference = block.from_host(self.reference)
        if self.method in CENTERING_METHODS:
            estimates = reference + compute_row_medians(block.wrap(values - reference))[:, None]
        else:
            estimates = reference * self._compute_quotients(block)[:, None]
        is_empty = xp.all(is_missing, axis=1, keepdims=True)
        estimates = xp.where(xp.isnan(estimates), 0.0, estimates)
        return xp.where(is_missing & ~is_empty, estimates, values)

    def invert(self, values: Array, columns: Array) -> Array:
        """A row's size is lost, so the result is the normalised row."""
        if self.method != "hellinger":
            return values
        return np.where(columns >= 0, values * np.abs(values), values)

    def trace_columns(self, column_count: int) -> Array:
        reference = self.reference
        if reference is None:
            is_valid = self.method != "pqn"
        else:
            is_valid = reference.shape == (column_count,) and bool(np.isfinite(reference).all())
        if not (is_valid and self.method in DESCRIPTIONS and self.total > 0):
            raise ValueError("the row normalisation is not valid")
        return np.arange(column_count)

    def describe(self) -> str:
        return f"Each row was {DESCRIPTIONS[self.method].format(total=self.total)}."


def compute_row_medians(block: Block) -> Any:
    """Of a dense block's values that are not NaN, which sorting puts last; else NaN."""
    xp, rows = block.namespace, block.from_host(np.arange(block.n_rows))
    ordered = np.sort(block.values) if block.is_numpy else xp.sort(block.values).values
    counts = xp.sum(~xp.isnan(block.values), axis=1)
    return (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2
