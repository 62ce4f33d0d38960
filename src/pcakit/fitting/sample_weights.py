"""What row weights mean: the effective sample size, and the rescaling of survey weights."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from pcakit.backends.block import Block
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.schema.sample_size import SampleSize
from pcakit.solvers.solution import Solution
from pcakit.sources.source import MemorySource, RowSource


@dataclass(frozen=True)
class WeightSums:
    """Mergeable across chunks by addition."""

    row_count: int  # with a weight above zero
    total: float
    sum_of_squares: float
    are_whole: bool

    def __add__(self, other: "WeightSums") -> "WeightSums":
        return WeightSums(
            self.row_count + other.row_count,
            self.total + other.total,
            self.sum_of_squares + other.sum_of_squares,
            self.are_whole and other.are_whole,
        )

    def get_factor(self, weight_kind: str) -> float:
        """Survey weights that are not all whole numbers are rescaled to sum to the row count."""
        is_rescaled = weight_kind == "survey" and not self.are_whole
        return self.row_count / self.total if is_rescaled else 1.0

    def get_sample_size(self, weight_kind: str) -> SampleSize:
        if not self.sum_of_squares:
            raise PcakitError("The sample weights sum to 0. At least 2 rows need a weight above 0.")
        is_survey = weight_kind == "survey"
        effective_count = self.total**2 / self.sum_of_squares if is_survey else self.total
        return SampleSize(weight_kind, self.row_count, effective_count)


def sum_weights(weights: Array) -> WeightSums:
    row_count, are_whole = int(np.count_nonzero(weights)), bool((weights == weights.round()).all())
    return WeightSums(row_count, float(weights.sum()), float(weights @ weights), are_whole)


def rescale_weights(source: RowSource, weight_kind: str) -> tuple[RowSource, SampleSize]:
    """Weighted rows with the weights that are analysed. It costs a stream one pass."""
    sums = source.fold(_sum_block_weights, add, threaded=False)
    sample_size = sums.get_sample_size(weight_kind)
    return _multiply_source_weights(source, sums.get_factor(weight_kind)), sample_size


class StreamedWeights:
    """The same with no extra pass. The first chunk sets a provisional factor, and as a factor
    changes only the divisor, `finish` can correct the solution for the true one."""

    def __init__(self, weight_kind: str) -> None:
        self.weight_kind = weight_kind
        self.factor: float | None = None
        self.chunk_sums: dict[int, WeightSums] = {}  # by first row, so a second pass adds nothing

    def apply(self, chunk: MemorySource) -> MemorySource:
        sums = self.chunk_sums[chunk.first_row] = _sum_block_weights(chunk.block)
        if self.factor is None and sums.total:
            self.factor = sums.get_factor(self.weight_kind)
        return _multiply_weights(self.factor or 1.0, chunk)

    def finish(
        self, source: RowSource, solution: Solution
    ) -> tuple[RowSource, Solution, SampleSize]:
        sums = reduce(add, self.chunk_sums.values())
        correction = sums.get_factor(self.weight_kind) / (self.factor or 1.0)
        if correction != 1:
            solution = _change_weight_total(solution, solution.scaling.n_samples * correction)
        if source.repeatable:
            source = _multiply_source_weights(source, correction)
        return source, solution, sums.get_sample_size(self.weight_kind)


def _sum_block_weights(block: Block) -> WeightSums:
    assert block.weights is not None
    return sum_weights(block.weights)


def _multiply_source_weights(source: RowSource, factor: float) -> RowSource:
    return source if factor == 1 else source.map_chunks(partial(_multiply_weights, factor))


def _multiply_weights(factor: float, chunk: MemorySource) -> MemorySource:
    assert chunk.block.weights is not None
    return chunk.with_weights(chunk.block.weights * factor)


def _change_weight_total(solution: Solution, total: float) -> Solution:
    """The solution for the same weights times a constant, so that they sum to `total`."""
    scaling = solution.scaling
    ratio = (total / (total - 1)) / (scaling.n_samples / scaling.divisor)  # of each variance
    scale_ratio = 1.0 if scaling.method.uses_range else ratio ** (scaling.method.power / 2)
    scale = np.where(scaling.sd > 0, scaling.scale * scale_ratio, scaling.scale)
    scaling = replace(scaling, n_samples=total, sd=scaling.sd * ratio**0.5, scale=scale)
    return replace(solution, scaling=scaling, values=solution.values * ratio / scale_ratio**2)
