"""Fit the steps that act along a row: normalisation, logarithm and smoothing."""

from dataclasses import replace

import numpy as np

from pcakit.adapters.columns import match_names
from pcakit.backends.block import Block
from pcakit.backends.dense import DenseBlock
from pcakit.fitting.rows import get_sample_weights, require_repeatable
from pcakit.fitting.steps.statistics import compute_column_statistics, compute_weighted_median
from pcakit.options import Options
from pcakit.preprocessing.normalization import RowNormalization, compute_row_medians
from pcakit.preprocessing.steps import Logarithm, Smoothing, densify_block
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names
from pcakit.sources.source import RowSource

DERIVATIVE_WINDOW_LENGTH = 7
MIN_INFORMATIVE_MEAN = 10  # counts; below it, sampling noise hides the overdispersion
COUNT_OFFSET_RANGE = (1.0, 25.0)


def fit_normalization(source: RowSource, options: Options) -> RowNormalization:
    step = RowNormalization(str(options.normalize))
    if source.repeatable:
        # Only PQN needs every row. The others use the reference for rows with missing values.
        block = next(chunk for chunk in source.iter_chunks() if chunk.n_rows).block
        if not (block.is_sparse and step.keeps_sparsity) or np.isnan(block.compute_minimum()):
            step = replace(step, reference=_compute_median_row(densify_block(block), step.method))
    if step.method != "total":
        return step
    return replace(step, total=_compute_median_size(source, step))


def _compute_median_size(source: RowSource, step: RowNormalization) -> float:
    require_repeatable(source, "The median total")
    parts = [
        (chunk.block.to_host(step.compute_sizes(chunk)), get_sample_weights(chunk))
        for chunk in source.iter_chunks()
    ]
    return compute_weighted_median(*map(np.concatenate, zip(*parts, strict=True))) or 1.0


def _compute_median_row(block: Block, method: str) -> Array:
    values = block.to_numpy()
    if block.weights is not None and block.weights.any():
        values = values[block.weights > 0]
    if method == "pqn":  # as published: from rows brought to a common total first
        values = values[~np.isnan(values).all(axis=1)]
        sizes = np.nanmean(np.abs(values), axis=1, keepdims=True)
        values = values * (np.median(sizes) / np.where(sizes > 0, sizes, np.inf))
    return np.nan_to_num(compute_row_medians(DenseBlock(np.ascontiguousarray(values.T))))


def fit_logarithm(source: RowSource, given: RowSource, options: Options) -> Logarithm:
    """`given` is `source` before any normalisation."""
    base = "e" if options.normalize == "clr" else options.log or "10"
    if options.log_columns:
        matches = match_names(source.variables, options.log_columns)
        columns = np.flatnonzero([name in matches for name in source.variables])
        names = tuple(name for name in source.variables if name in matches)
        return Logarithm(base, options.log_offset or float(options.counts), False, columns, names)
    if options.counts:
        offset = options.log_offset or _choose_count_offset(source, given, options)
        return Logarithm(base, offset, True)
    # Centring removes the constant by which the two forms differ.
    keeps_zero = source.is_sparse and options.scale.is_centered and options.log_offset not in (0, 1)
    return Logarithm(base, options.log_offset, keeps_zero)


def _choose_count_offset(source: RowSource, given: RowSource, options: Options) -> float:
    """1 / 4α, with which the logarithm stabilises a variance of μ + αμ².

    α is the median overdispersion of the columns whose counts are large enough to show it.
    """
    if options.normalize == "hellinger":
        raise PcakitError(
            "Square roots of proportions are not counts, so no offset can be chosen for their "
            "logarithm.",
            hint="Or give {log_offset}.",
            remedies=[Remedy(log=None)],
        )
    require_repeatable(source, "Choosing the logarithm's offset")
    size = 1.0  # of a typical row's divisor, which converts the values back to counts
    if options.normalize in ("sum", "median"):
        size = _compute_median_size(given, fit_normalization(given, options))
    mean, variance = compute_column_statistics(source)
    mean, variance = mean * size, variance * size**2
    threshold = min(MIN_INFORMATIVE_MEAN, np.quantile(mean, 0.9))
    is_informative = (mean >= threshold) & (mean > 0)
    if not is_informative.any():
        return COUNT_OFFSET_RANGE[0] / size
    mean, variance = mean[is_informative], variance[is_informative]
    overdispersion = max(float(np.median((variance - mean) / mean**2)), 1e-6)
    # Two digits, so that the methods paragraph states it exactly.
    return float(f"{np.clip(1 / (4 * overdispersion), *COUNT_OFFSET_RANGE) / size:.2g}")


def fit_smoothing(source: RowSource, options: Options) -> Smoothing:
    window_length = options.smooth or DERIVATIVE_WINDOW_LENGTH
    degree = max(options.smooth_order, options.derivative)
    if not degree < window_length <= source.n_columns:
        raise PcakitError(
            f"The smoothing window must be more than the polynomial's degree ({degree}) and at "
            f"most the number of variables ({source.n_columns:,}); it is {window_length}.",
            hint="Change {smooth} or {smooth_order}.",
        )
    positions = source.labels.positions
    if positions is not None and np.isnan(positions).any():
        names = [source.variables[column] for column in np.flatnonzero(np.isnan(positions))]
        raise PcakitError(
            f"Smoothing would mix {format_names(names)} into the spectrum.",
            remedies=[Remedy(exclude=[*options.exclude, *names])],
        )
    return Smoothing(window_length, degree, options.derivative)
