"""Outlier limits that good rows exceed at the stated rate, whatever their distribution.

New rows were not fitted, so their Q is larger than that of training rows, and in wide data their
T² is smaller. Their limits are quantiles of the training rows' held-out distances.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcakit.fitting.limits.empirical import FAMILY_ERROR, DistanceSample
from pcakit.fitting.limits.held_out import (
    MeasuredRows,
    is_overfit_negligible,
    measure_held_out_rows,
)
from pcakit.fitting.limits.theory import (
    UpperQuantile,
    build_new_row_quantiles,
    build_training_quantiles,
)
from pcakit.fitting.retention.missing import (
    restore_missing,
)
from pcakit.fitting.rows import gather_rows, get_sample_weights
from pcakit.models.limits import Limits
from pcakit.models.pca import Model
from pcakit.models.screening import ROUNDING, Distances, compute_residual_moments, measure_rows
from pcakit.options import Options
from pcakit.runtime.arrays import Array
from pcakit.runtime.memory import get_memory_budget
from pcakit.sources.source import MemorySource, RowSource

MIN_SPARE_ROWS = 4  # beyond the components, for cross-validation
MIN_FENCE_ROWS = 10
MIN_EMPIRICAL_ROWS = 19  # the fewest whose largest value is a 95% limit
MIN_CONTRADICTING_ROWS = 100  # in fewer, a cluster of outliers resembles a long tail
MAX_GATHERED_CELLS = 1 << 21
MAX_SAMPLE_SIZE = 200_000
CONTRADICTION_LEVEL = 0.025  # of each tail of the binomial test of a textbook limit
COMMON_SHARE = 0.01  # of held-out rows that change a constant column, for that to be ordinary


@dataclass(frozen=True)
class Calibration:
    """The limits of a fit to `source`. Each part is computed on first use."""

    model: Model
    source: RowSource | None  # None: the rows cannot be read again
    options: Options
    missing_mask: Array | None = None
    incomplete_stream: RowSource | None = None  # in place of a mask
    measure_complete_rows: Callable[[], Distances] | None = None  # cheaper than another pass

    @cached_property
    def new_row_limits(self) -> Limits:
        model, alpha, n = self.model, self.options.alpha, self._sample_count
        if model.limits:
            return model.limits
        theory = build_new_row_quantiles(model, n)
        if self.source is None or n < model.n_components + MIN_SPARE_ROWS:
            return self._build_textbook_limits(theory)
        rows = self.new_row_sample
        samples = build_samples(rows.values, rows.weights, theory)
        limits = build_limits(model, samples, alpha, [s.compute_new_row_fence() for s in samples])
        if n < MIN_EMPIRICAL_ROWS and len(model.weights) < n:
            limits = replace(limits, t2_limit=theory[0](alpha))
        return replace(limits, constant_tolerance=estimate_constant_tolerance(rows))

    @cached_property
    def training_limits(self) -> Limits:
        """The textbook limits, unless the number of rows that exceed one contradicts it."""
        model, alpha, n = self.model, self.options.alpha, self._sample_count
        if model.limits:
            return model.limits
        theory = build_training_quantiles(model, n)
        if n < max(model.n_components + MIN_SPARE_ROWS, MIN_FENCE_ROWS):
            # Where a few rows hold nearly all the weight, the others are as good as new.
            is_concentrated = model.row_count > 2 * n
            return self.new_row_limits if is_concentrated else self._build_textbook_limits(theory)
        rows = self._in_sample
        samples = build_samples(rows.values, rows.weights, theory)
        t2, q = (_confirm_limit(sample, alpha) for sample in samples[:2])
        if self.row_held_out_values is not None:
            assert self._held_out is not None
            rows, theory = self._held_out, build_new_row_quantiles(model, n)
            samples = build_samples(rows.values, rows.weights, theory)
        limits = build_limits(model, samples, alpha, [sample.fence for sample in samples])
        return replace(limits, t2_limit=t2, q_limit=limits.q_limit and q)

    @property
    def new_row_sample(self) -> MeasuredRows:
        """Training rows with the distances of new rows."""
        return self._held_out or self._in_sample

    @cached_property
    def distances(self) -> Distances:
        """Of each training row."""
        if self.measure_complete_rows and self.missing_mask is None and not self.incomplete_stream:
            return self.measure_complete_rows()
        rows = self.incomplete_stream or self._rows
        return measure_training_rows(self.model, rows, self.missing_mask, self.options.alpha)

    @cached_property
    def row_held_out_values(self) -> Array | None:
        """Each training row's distances as a new row, if every row was held out. An outlier is then
        not masked by a component that it caused."""
        held_out, weights = self._held_out, self._weights
        if held_out is None or self._sample_count < MIN_FENCE_ROWS:
            return None
        if len(held_out.indices) < np.count_nonzero(weights):
            return None
        values = np.full((len(weights), 3), np.nan)
        values[held_out.indices] = held_out.values
        return values

    @cached_property
    def _rows(self) -> RowSource:
        """A small stream is gathered, so that every route gives the same limits."""
        assert self.source is not None
        cells = (self.source.n_rows or np.inf) * self.source.n_columns
        is_small = cells <= min(MAX_GATHERED_CELLS, get_memory_budget(self.options.memory) / 64)
        return gather_rows(self.source, self.options, "", sparse=True) if is_small else self.source

    @cached_property
    def _weights(self) -> Array:
        if self.model.sample_size is None:
            return np.broadcast_to(1.0, round(self.model.n_samples))
        return np.concatenate([get_sample_weights(chunk) for chunk in self._rows.iter_chunks()])

    @property
    def _sample_count(self) -> float:
        """Weights can stand for fewer samples than the components need."""
        return max(self.model.effective_sample_count, self.model.n_components + 1)

    @cached_property
    def _in_sample(self) -> MeasuredRows:
        indices = np.flatnonzero(self._weights)
        indices = indices[:: len(indices) // MAX_SAMPLE_SIZE + 1]
        distances = self.distances.take_rows(indices)
        weights = self._weights[indices] * (self._sample_count / self._weights[indices].sum())
        values = distances.values / distances.factors
        return MeasuredRows(indices, values, distances.constant_shifts, weights)

    @cached_property
    def _held_out(self) -> MeasuredRows | None:
        model, rows, mask, n = self.model, self._rows, self.missing_mask, self._sample_count
        has_spare_rows = n >= model.n_components + MIN_SPARE_ROWS
        if model.limits or not has_spare_rows or is_overfit_negligible(model, n):
            return None
        if model.sample_size is None or not isinstance(rows, MemorySource):
            return measure_held_out_rows(model, rows, mask, n, self.options)
        weights = self._weights
        # Frequencies are cross-validated as that many copies of each row, if the copies are few.
        is_small = model.n_samples * rows.n_columns <= MAX_GATHERED_CELLS
        is_expanded = (
            is_small and self.options.weight_kind == "frequency" and not (weights % 1).any()
        )
        counts = (weights if is_expanded else np.sign(weights)).astype(np.intp)
        indices = np.repeat(np.arange(len(weights)), counts)
        block = rows.block.take_rows(indices)
        rows = MemorySource(block.with_weights(None) if is_expanded else block)
        mask = None if mask is None else mask[indices]
        held_out = measure_held_out_rows(model, rows, mask, n, self.options)
        return held_out and replace(held_out, indices=indices[held_out.indices])

    def _build_textbook_limits(self, theory: tuple[UpperQuantile, UpperQuantile]) -> Limits:
        (t2, q), alpha = theory, self.options.alpha
        tail = FAMILY_ERROR / self._sample_count
        if not has_residual(self.model):
            return Limits(alpha, t2(alpha), None, t2(tail), None)
        return Limits(alpha, t2(alpha), q(alpha), t2(tail), q(tail))


def measure_training_rows(
    model: Model, source: RowSource, missing_mask: Array | None, alpha: float
) -> Distances:
    """The distances of rows whose imputed cells `missing_mask` marks."""
    if missing_mask is not None:
        assert isinstance(source, MemorySource)
        source = restore_missing(source, missing_mask)
    parts = [measure_rows(model, chunk, alpha)[1] for chunk in source.iter_chunks()]
    values = np.concatenate([part.values for part in parts])
    factors = np.broadcast_to(1.0, values.shape)
    if any((part.factors != 1).any() for part in parts):
        factors = np.concatenate([part.factors for part in parts])
    return Distances(values, factors, np.concatenate([part.constant_shifts for part in parts]))


def has_residual(model: Model) -> bool:
    return compute_residual_moments(model)[0] > 0


def build_samples(
    values: Array, weights: Array, theory: tuple[UpperQuantile, UpperQuantile]
) -> list[DistanceSample]:
    """A sample for each column of `values`, of the rows that have a verdict."""
    usable = np.isfinite(values).all(axis=1) & (weights > 0)
    return [
        DistanceSample(column[usable], weights[usable], shape)
        for column, shape in zip(values.T, (*theory, theory[1]), strict=True)
    ]


def build_limits(
    model: Model, samples: list[DistanceSample], alpha: float, fences: list[float]
) -> Limits:
    t2 = samples[0].compute_limit(alpha)
    if not has_residual(model):
        return Limits(alpha, t2, None, fences[0], None)
    return Limits(alpha, t2, samples[1].compute_limit(alpha), fences[0], fences[1], fences[2])


def estimate_constant_tolerance(held_out: MeasuredRows) -> float:
    """In a table of rare species, good rows often have one that no other row has."""
    shifts = held_out.constant_shifts
    is_common = np.count_nonzero(shifts) > max(COMMON_SHARE * len(shifts), 1)
    return 2 * float(shifts.max()) if is_common else 0.0


def _confirm_limit(sample: DistanceSample, alpha: float) -> float:
    from scipy.special import betainc

    limit, n = sample.theory(alpha), sample.size
    count = float(sample.weights[sample.values > limit * ROUNDING].sum())
    at_least = betainc(count, n - count + 1, alpha) if count else 1.0
    at_most = 1 - betainc(count + 1, max(n - count, 1e-9), alpha)
    is_contradicted = min(at_least, at_most) < CONTRADICTION_LEVEL and n >= MIN_CONTRADICTING_ROWS
    return sample.compute_limit(alpha) if is_contradicted else limit
