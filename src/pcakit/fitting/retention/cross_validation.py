"""Element-wise cross-validation: the count of components that best predicts unseen cells.

Each fold's rows are left out of the centring, the scaling and the PCA. Each of their cells is then
predicted by least squares from the other cells of its row, so nothing that predicts a cell has
seen it. That error is the ordinary residual divided by one less the variable's leverage.
"""

from functools import partial

import numpy as np

from pcakit.fitting.retention.evidence import Evidence
from pcakit.reductions.moments import compute_moments
from pcakit.reductions.products import apply_covariance
from pcakit.reductions.scaling import ConstantDataError
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.progress import track_progress
from pcakit.runtime.threads import single_blas_thread
from pcakit.solvers.solution import Solution
from pcakit.solvers.solve import solve
from pcakit.sources.source import MemorySource, RowSource

FOLDS = 7
MIN_ROWS = 4
PATTERN_ROWS = 100_003  # a longer table repeats the pattern of folds
MIN_IMPROVEMENT = 0.002  # the least share of the error that further components must remove


def find_unmet_requirement(evidence: Evidence) -> str | None:
    """Why this data cannot be cross-validated."""
    source = evidence.prepared.source
    if evidence.options.matrix_sample_count:
        return "it needs the rows, and the input is a matrix of correlations or covariances"
    if evidence.solution.scaling.method.indicator_count:
        return "the levels of a category predict each other"
    if not source.repeatable:
        return "it takes several passes, and the iterable can be read only once"
    if source.n_columns < 2:
        return "it predicts each variable from the others, and there is only one"
    n_rows = source.n_rows or MIN_ROWS
    if isinstance(source, MemorySource) and source.block.weights is not None:
        n_rows = int(np.count_nonzero(source.block.weights))
    return f"it needs at least {MIN_ROWS} rows" if n_rows < MIN_ROWS else None


def count_by_cross_validation(evidence: Evidence) -> int | None:
    """The fewest components whose error is within one standard error of the least."""
    if reason := find_unmet_requirement(evidence):
        remedy = (
            Remedy(n_components="auto", rules=None)
            if evidence.options.rules
            else Remedy(n_components="auto")
        )
        raise PcakitError(f"Cross-validation cannot run: {reason}.", remedies=[remedy])
    solution, errors = evidence.solution, compute_prediction_errors(evidence)
    errors /= errors[:, 0].sum() or 1
    totals = errors.sum(axis=0)
    best = int(np.argmin(totals))
    excess = errors[:, : best + 1] - errors[:, [best]]
    standard_errors = excess.std(axis=0) * len(errors) ** 0.5
    allowed = np.minimum(standard_errors, 0.05 * totals[best]) + MIN_IMPROVEMENT * totals[best]
    count = int(np.argmax(excess.sum(axis=0) <= allowed + 1e-12 * totals[0]))
    return None if count == len(solution.values) and not solution.complete else count


def compute_prediction_errors(evidence: Evidence) -> Array:
    """Summed squared errors: a row for each fold, a column for 0, 1, 2, … components."""
    source = evidence.measured_source
    max_count = min(len(evidence.solution.values), source.n_columns - 1)
    folds, errors = assign_folds(source, FOLDS, evidence.options.seed), []
    request = evidence.build_request(min(max_count, len(folds)))
    # The products are thin: BLAS threads gain nothing, and stall whenever a core is busy.
    with track_progress("Cross-validation", FOLDS) as advance, single_blas_thread():
        for fold in range(folds.max() + 1):
            try:
                fitted = solve(source.map_chunks(partial(select_rows, folds != fold)), request)
            except ConstantDataError:  # all that varies is in this fold
                continue
            held_out = source.map_chunks(partial(select_rows, folds == fold))
            errors.append(
                _compute_fold_errors(held_out, fitted, min(max_count, len(fitted.values)))
            )
            advance(1)
    shortest = min(map(len, errors))
    return np.array([fold_errors[:shortest] for fold_errors in errors])


def assign_folds(source: RowSource, fold_count: int, seed: int) -> Array:
    """A random fold for each row; a long table repeats the pattern. In memory, a row of weight 0
    is in no fold, −1."""
    length = min(source.n_rows or PATTERN_ROWS, PATTERN_ROWS)
    rows = np.arange(length)
    if isinstance(source, MemorySource) and source.block.weights is not None:
        rows = np.flatnonzero(source.block.weights) if length == source.n_rows else rows
    folds = np.full(length, -1)
    folds[rows] = np.random.default_rng(seed).permutation(len(rows)) % fold_count
    return folds


def find_selected_rows(pattern: Array, chunk: MemorySource) -> Array:
    return np.flatnonzero(pattern[(chunk.first_row + np.arange(chunk.n_rows)) % len(pattern)])


def select_rows(pattern: Array, chunk: MemorySource) -> MemorySource:
    block = chunk.block.take_rows(find_selected_rows(pattern, chunk))
    return MemorySource(block, first_row=chunk.first_row)


def _compute_fold_errors(held_out: RowSource, fitted: Solution, count: int) -> Array:
    """From reductions of the held-out rows, so that they can be of any kind and number."""
    scaling, vectors = fitted.scaling, fitted.get_weights(count).T
    moments = compute_moments(held_out, "columns")
    mean_offset = moments.shift - scaling.center + moments.offset
    squares = (moments.squares + moments.count * mean_offset**2) * scaling.factor**2
    images = apply_covariance(held_out, scaling, vectors, np.float64) * scaling.divisor
    score_products = images @ vectors.T
    earlier = (np.tril(score_products) + np.tril(score_products, -1)) @ vectors
    residuals = np.maximum(squares + np.cumsum(vectors * (earlier - 2 * images), axis=0), 0)
    outside = 1 - np.cumsum(vectors**2, axis=0)
    # A variable that lies within the components cannot be predicted from the others.
    errors = np.where(outside > 1e-6, residuals / np.maximum(outside, 1e-6) ** 2, squares * 1e6)
    return np.append(squares.sum(), errors.sum(axis=1))
