"""Centring within batches."""

import re
from dataclasses import dataclass, replace

import numpy as np

from pcakit.preprocessing.levels import (
    MISSING_CODE,
    factorize_levels,
    find_unknown_levels,
    recode_levels,
)
from pcakit.preprocessing.steps import Step
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names
from pcakit.sources.source import MemorySource

_TRAILING_ZERO = re.compile(r"\d+\.\d+0")


@dataclass(frozen=True, eq=False)
class BatchCentering(Step):
    kind = "batch_centering"
    is_learned = True

    column: str  # of the metadata
    batches: tuple[str, ...]
    means: Array  # batches × p
    overall_mean: Array  # stands in for the batch when rows are reconstructed

    @property
    def requires_text(self) -> bool:
        """Whether a batch such as 1.10 would become another if its column were read as numbers."""
        return any(_TRAILING_ZERO.fullmatch(batch) for batch in self.batches)

    def _transform(self, chunk: MemorySource) -> MemorySource:
        codes, levels = read_batches(chunk, self.column)
        if unknown := find_unknown_levels(codes, levels, self.batches):
            raise UnknownBatchError(
                f"The model has no means for {self.column} {format_names(unknown)}: it was fitted "
                f"on {format_names(self.batches)}. Fit again with rows of every batch."
            )
        block = chunk.block
        indices = block.from_host(recode_levels(codes, levels, self.batches))
        values = block.to_float()
        if block.is_numpy and values.flags.f_contiguous:  # as a frame's are; mixed orders are slow
            centered = self.means.T.take(indices, axis=1).T
            np.subtract(values, centered, out=centered)
        else:
            centered = values - block.from_host(self.means)[indices]
        return chunk.with_block(block.wrap(centered))

    def invert(self, values: Array, columns: Array) -> Array:
        return values + np.append(self.overall_mean, 0)[columns]

    def take_columns(self, columns: Array) -> "BatchCentering":
        return replace(self, means=self.means[:, columns], overall_mean=self.overall_mean[columns])

    def trace_columns(self, column_count: int) -> Array:
        shapes = (self.means.shape, self.overall_mean.shape)
        is_finite = np.isfinite(self.means).all()
        if not is_finite or shapes != ((len(self.batches), column_count), (column_count,)):
            raise ValueError("the batch means do not fit the variables")
        return np.arange(column_count)

    def describe(self) -> str:
        return (
            f"Each of the {len(self.batches):,} batches in {self.column} was centred on its means."
        )


class UnknownBatchError(PcakitError):
    pass


def read_batches(chunk: MemorySource, column: str) -> tuple[Array, list[str]]:
    """The codes and levels of the metadata column that holds each row's batch."""
    codes, levels = factorize_levels(chunk.labels.metadata[column])
    if len(rows := np.flatnonzero(codes == MISSING_CODE)):
        names = format_names(chunk.get_sample_names(rows[:8]).tolist(), total=len(rows))
        raise PcakitError(f"{column} is empty for {names}. Give every row its batch.")
    return codes, levels
