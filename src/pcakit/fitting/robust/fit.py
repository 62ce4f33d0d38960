"""Robust PCA: ordinary PCA of the bulk of the rows, which also gives the centre and the scale."""

from dataclasses import replace

import numpy as np

from pcakit.fitting.imputation.missing import MissingCells
from pcakit.fitting.limits.robust import (
    calibrate_robust_limits,
)
from pcakit.fitting.pca import (
    AFFORDABLE_COST,
    LEADING_COUNT,
    PcaFit,
    build_model,
    choose_component_count,
)
from pcakit.fitting.preparation import Prepared, prepare_with_indices
from pcakit.fitting.retention.missing import get_missing_mask
from pcakit.fitting.robust.search import Bulk, BulkSearch, compute_sds, keep_bulk_constants
from pcakit.fitting.robust.subsets import (
    TAIL,
    compute_consistency_factor,
)
from pcakit.fitting.rows import (
    gather_rows,
    get_prepared_rows,
    get_sample_weights,
)
from pcakit.fitting.sample_weights import sum_weights
from pcakit.options import Options
from pcakit.reductions.scaling import ConstantDataError
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count
from pcakit.solvers.solution import Solution, SolverRequest
from pcakit.solvers.solve import describe_job, estimate_full_cost, solve
from pcakit.sources.source import MemorySource, RowSource


def fit_robust(source: RowSource, options: Options) -> PcaFit:
    source = gather_rows(source, options, "A robust fit", sparse=True)
    prepared, indices = prepare_with_indices(source, options)
    try:
        bulk = BulkSearch(get_prepared_rows(prepared), prepared.scale, options).find_bulk()
        if prepared.missing_cells is not None:
            prepared = _impute_from_bulk(source, indices[bulk.kept], prepared, options)
            bulk = BulkSearch(get_prepared_rows(prepared), prepared.scale, options).find_bulk()
        return _fit_bulk(prepared, bulk, options)
    except ConstantDataError:
        raise PcakitError(
            "The bulk of the samples are identical, so a robust fit finds no variation.",
            remedies=[Remedy(robust=None, coverage=None)],
        ) from None


def _impute_from_bulk(
    source: MemorySource, bulk: Array, first: Prepared, options: Options
) -> Prepared:
    """Impute again from the bulk alone, as the outliers influenced the first imputation."""
    weights = np.zeros(source.n_rows)
    weights[bulk] = get_sample_weights(source)[bulk]
    second, _ = prepare_with_indices(source.with_weights(weights), options)
    second.source = get_prepared_rows(first).with_block(
        get_prepared_rows(second).block.with_weights(get_prepared_rows(first).block.weights)
    )
    second.sample_size = first.sample_size
    return second


def _fit_bulk(prepared: Prepared, bulk: Bulk, options: Options) -> PcaFit:
    rows, mask = get_prepared_rows(prepared), get_missing_mask(prepared)
    weights, requested = get_sample_weights(rows), options.n_components
    prepared_bulk = _select_bulk(prepared, bulk.kept, mask, options)
    request = SolverRequest(prepared.scale, None, None, options.solver, options.tol, options.memory)
    if (
        requested
        and estimate_full_cost(describe_job(prepared_bulk.source, request)) > AFFORDABLE_COST
    ):
        request.count = max(requested if isinstance(requested, int) else 0, LEADING_COUNT)
    spread = compute_sds(rows, prepared.scale)
    solution = keep_bulk_constants(solve(prepared_bulk.source, request), spread)
    count = choose_component_count(prepared_bulk, solution, options)
    share = float(weights[bulk.kept].sum() / weights.sum())
    factor = 1.0
    if prepared.scale.is_centered and bulk.truncated_dimensions:
        factor = compute_consistency_factor(max(share, 1 - TAIL), bulk.truncated_dimensions)
    corrected = _correct_truncation(solution, factor, float(weights.sum()))
    model = build_model(corrected, count, prepared)
    bulk_model = replace(
        model,
        spectrum=solution.values,
        scaling=solution.scaling,
        sample_size=prepared_bulk.sample_size,
    )
    divisors = factor ** np.array([1, prepared.scale.power, 1])
    if len(bulk.cluster_rows):  # without weight, they do not count as tail
        in_cluster = np.isin(np.arange(rows.n_rows), bulk.cluster_rows)
        rows_for_limits = rows.with_weights(np.where(in_cluster, 0, weights))
    else:
        rows_for_limits = rows
    limits = calibrate_robust_limits(
        bulk_model, rows_for_limits, bulk.kept, mask, options, divisors
    )
    statement = (
        f"Robust fit (ROBPCA, coverage {options.coverage:.0%}): the centre, scale and components "
        f"come from the {np.count_nonzero(bulk.kept):,} of {format_count(rows.n_rows, 'row')} that "
        "form the bulk. Every row is scored."
    )
    notes = (*model.notes, Note(statement, "prepared"))
    return PcaFit(replace(model, limits=limits, notes=notes), prepared, corrected)


def _select_bulk(prepared: Prepared, kept: Array, mask: Array | None, options: Options) -> Prepared:
    block = get_prepared_rows(prepared).block
    block = block if kept.all() else block.take_rows(np.flatnonzero(kept))
    cells = None
    if mask is not None:
        rows, columns = np.nonzero(mask[kept])
        cells = MissingCells(rows, columns, mask[kept].sum(axis=0))
    size = (
        None
        if block.weights is None
        else sum_weights(block.weights).get_sample_size(options.weight_kind)
    )
    return replace(prepared, source=MemorySource(block), missing_cells=cells, sample_size=size)


def _correct_truncation(solution: Solution, factor: float, n_samples: float) -> Solution:
    """Cutting off the tails shrank every variance by `factor`; this restores it."""
    scaling = solution.scaling
    if not scaling.method.is_centered:
        return solution
    power = scaling.method.power / 2
    scale = scaling.scale * np.where(scaling.sd > 0, factor**power, 1)
    corrected_scaling = replace(
        scaling, sd=scaling.sd * factor**0.5, scale=scale, n_samples=n_samples
    )
    return replace(
        solution, scaling=corrected_scaling, values=solution.values * factor ** (1 - 2 * power)
    )
