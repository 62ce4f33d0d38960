"""The distances that training rows would have as new rows, by cross-validation."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pcakit.fitting.imputation.iteration import ImputationIteration
from pcakit.fitting.imputation.rank import get_max_imputation_rank
from pcakit.fitting.imputation.table import IncompleteTable
from pcakit.fitting.limits.theory import compute_estimation_inflation
from pcakit.fitting.retention.cross_validation import assign_folds, find_selected_rows, select_rows
from pcakit.fitting.retention.missing import restore_missing
from pcakit.fitting.rows import get_sample_weights
from pcakit.models.pca import Model
from pcakit.models.screening import compute_residual_moments, measure_rows
from pcakit.options import Options
from pcakit.preprocessing.imputer import Imputer
from pcakit.reductions.scaling import ConstantDataError
from pcakit.runtime.arrays import Array
from pcakit.runtime.progress import track_progress
from pcakit.solvers.solution import SolverRequest
from pcakit.solvers.solve import solve
from pcakit.sources.source import MemorySource, RowSource

MIN_TALL_ROWS = 2000
MAX_T2_BIAS = 0.005
MIN_REIMPUTED_SHARE = 0.02  # of the cells; fewer tell a fold little about its test rows
FOLD_CYCLES, FOLD_TOLERANCE = 10, 0.01  # of its imputation: a quantile needs no more precision
# A fit's work, and up to it: the number of folds, and the most rows to hold out.
SCHEDULES = ((2e7, 20, np.inf), (2e9, 10, 1000), (np.inf, 10, 200))


@dataclass(frozen=True)
class MeasuredRows:
    """A sample of the training rows."""

    indices: Array
    values: Array  # as in `Distances`, brought to complete rows and to the size of the whole fit
    constant_shifts: Array
    weights: Array  # in samples


def is_overfit_negligible(model: Model, n: float) -> bool:
    """Whether training rows have the distances of new rows, to first order in a row's influence."""
    p, k = len(model.weights), model.n_components
    t2_bias = compute_residual_moments(model)[0] * np.mean(1 / model.eigenvalues) / n
    return n >= max(MIN_TALL_ROWS, 20 * p, 20 * k * p**0.5) and float(t2_bias) <= MAX_T2_BIAS


def measure_held_out_rows(
    model: Model, source: RowSource, missing_mask: Array | None, n: float, options: Options
) -> MeasuredRows | None:
    """Refit the scaling and the components without each fold. None if no fold can be fitted."""
    row_count, p, k = source.n_rows or round(n), source.n_columns, model.n_components
    work = row_count * p * min(row_count, p, 40 * k)
    is_reimputed = missing_mask is not None and missing_mask.mean() > MIN_REIMPUTED_SHARE
    work *= 100 if is_reimputed else 1
    fold_count, max_rows = next(schedule[1:] for schedule in SCHEDULES if work <= schedule[0])
    folds = assign_folds(source, fold_count, options.seed)
    fold_count = int(folds.max()) + 1
    request = SolverRequest(model.scaling.method, k, tol=options.tol, memory=options.memory)
    inflation = compute_estimation_inflation(model, n * (1 - 1 / fold_count))
    correction = compute_estimation_inflation(model, n) / inflation
    parts = []
    used_count = int(min(fold_count, np.ceil(min(max_rows / row_count, 1) * fold_count)))
    with track_progress("Calibrating limits", used_count) as advance:
        for fold in range(used_count):
            advance(1)
            try:
                training, imputer = source.map_chunks(partial(select_rows, folds != fold)), None
                if is_reimputed and missing_mask is not None:
                    training, imputer = _impute_fold(
                        model, training, missing_mask[folds != fold], options.seed
                    )
                solution = solve(training, request)
            except ConstantDataError:  # all that varies is in this fold
                continue
            fold_model = replace(
                model,
                weights=solution.get_weights(min(k, len(solution.values))),
                spectrum=solution.values,
                complete=solution.complete,
                scaling=solution.scaling,
                imputer=imputer,
            )
            row_offset = 0
            for chunk in source.iter_chunks():
                rows = find_selected_rows(folds == fold, chunk)
                if len(rows):
                    held_out = MemorySource(chunk.block.take_rows(rows))
                    if missing_mask is not None:
                        held_out = restore_missing(held_out, missing_mask[row_offset + rows])
                    distances = measure_rows(fold_model, held_out, options.alpha)[1]
                    values = distances.values / distances.factors * correction
                    weights = get_sample_weights(chunk)[rows] * (n / model.n_samples)
                    parts.append((row_offset + rows, values, distances.constant_shifts, weights))
                row_offset += chunk.n_rows
    return MeasuredRows(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _impute_fold(
    model: Model, rows: RowSource, missing_mask: Array, seed: int
) -> tuple[RowSource, Imputer]:
    """The cells that the whole fit imputed would draw a fold's components to its test rows."""
    assert isinstance(rows, MemorySource) and model.imputer is not None
    table = IncompleteTable(restore_missing(rows, missing_mask).block, model.scaling.method)
    iteration = ImputationIteration(table, np.random.default_rng(seed))
    rank = min(model.imputer.rank, get_max_imputation_rank(missing_mask.shape))
    iteration.run_cycles(rank, FOLD_CYCLES, FOLD_TOLERANCE)
    return rows.with_values(table.complete(iteration.imputed)), iteration.imputer
