"""Fit a PCA: prepare the rows, decompose them, and keep the components asked for."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pcakit.fitting.preparation import Prepared, prepare_and_run
from pcakit.models.pca import Model
from pcakit.options import Options
from pcakit.preprocessing.imputer import build_mean_imputer
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.solvers.plan import choose_plan
from pcakit.solvers.solution import Solution, SolverRequest
from pcakit.solvers.solve import describe_job, estimate_full_cost, solve
from pcakit.sources.source import RowSource

LEADING_COUNT = 30  # components computed for an analysis whose full spectrum is too costly
AFFORDABLE_COST = 1e10  # in the planner's units: a few seconds


@dataclass(frozen=True)
class PcaFit:
    """A model, with what an analysis of it needs and a model does not hold."""

    model: Model
    prepared: Prepared
    solution: Solution

    def with_components(self, count: int) -> Model:
        """The same fit with more components kept, up to the rank."""
        if count == self.model.n_components:
            return self.model
        weights, shared_count = (
            self.solution.get_weights(count),
            min(count, self.model.n_components),
        )
        weights[:, :shared_count] = self.model.weights[:, :shared_count]  # with their signs
        return self.model.with_weights(weights)


def fit_classical(source: RowSource, options: Options, for_analysis: bool) -> PcaFit:
    if options.matrix_sample_count:
        from pcakit.fitting.matrix import decompose_matrix

        prepared, solution = decompose_matrix(source, options, options.matrix_sample_count)
    else:
        prepared, solution = prepare_and_run(
            source, options, partial(_decompose, options, for_analysis), is_solver=True
        )
    if prepared.streamed_weights:
        prepared.source, solution, prepared.sample_size = prepared.streamed_weights.finish(
            prepared.source, solution
        )
    count = choose_component_count(prepared, solution, options)
    return PcaFit(build_model(solution, count, prepared), prepared, solution)


def build_model(solution: Solution, count: int, prepared: Prepared) -> Model:
    assert solution.convergence is not None
    rank, scaling, imputer = len(solution.values), solution.scaling, prepared.imputer
    notes = [*prepared.notes, *build_structure_notes(solution, prepared)]
    if count > rank:
        statement = (
            f"The data has rank {rank}, so it has {format_count(rank, 'component')}, not {count:,}."
        )
        notes.append(Note(statement, "caution"))
    if imputer is None and prepared.imputes_means:
        imputer = build_mean_imputer(scaling)
    return Model(
        solution.get_weights(min(count, rank)),
        solution.values,
        solution.complete,
        scaling,
        prepared.preprocessor,
        solution.convergence,
        tuple(notes),
        imputer,
        sample_size=prepared.sample_size,
    )


def build_request(
    options: Options, count: int | None = None, fraction: float | None = None
) -> SolverRequest:
    return SolverRequest(
        options.scale, count, fraction, options.solver, options.tol, options.memory
    )


def check_component_count(requested: Any, n_rows: float | None, n_columns: int | None) -> None:
    """A size that is not known yet is None."""
    if n_rows is not None and n_rows < 2:
        raise PcakitError(f"The data has {format_count(n_rows, 'row')}. PCA needs at least 2.")
    if not isinstance(requested, int):
        return
    sizes = {"row": n_rows, "variable": n_columns}
    max_count = int(min(size or requested for size in sizes.values()))
    if requested > max_count:
        shape = " and ".join(format_count(size, noun) for noun, size in sizes.items() if size)
        raise PcakitError(
            f"{requested:,} components are impossible: the data has {shape}, so there are at "
            f"most {max_count:,}.",
            remedies=[Remedy(n_components=max_count)],
        )


def _decompose(options: Options, for_analysis: bool, prepared: Prepared) -> Solution:
    source = prepared.source
    requested = options.variance if options.n_components == "variance" else options.n_components
    if prepared.preprocessor.steps:
        check_component_count(requested, None, source.n_columns)
    count = requested if isinstance(requested, int) else None
    request = build_request(options, count, requested if isinstance(requested, float) else None)
    request.scale = prepared.scale
    if not (for_analysis or isinstance(requested, str)):
        return solve(source, request)
    request = replace(request, count=None, fraction=None)
    if source.repeatable and not _is_full_spectrum_affordable(source, request, count):
        request.count = max(count or 0, min(LEADING_COUNT, source.n_columns))
    return solve(source, request)


def _is_full_spectrum_affordable(
    source: RowSource, request: SolverRequest, count: int | None
) -> bool:
    """All eigenvalues are worth a few times the cost of the leading ones."""
    full_cost = estimate_full_cost(describe_job(source, request))
    leading_job = describe_job(source, replace(request, count=max(count or 0, LEADING_COUNT)))
    return full_cost <= max(AFFORDABLE_COST, 3 * choose_plan(leading_job).cost)


def choose_component_count(prepared: Prepared, solution: Solution, options: Options) -> int:
    requested, computed_count = options.n_components, len(solution.values)
    if requested is None or isinstance(requested, int):
        return requested or computed_count
    from pcakit.fitting.retention import rules
    from pcakit.fitting.retention.evidence import Evidence

    if isinstance(requested, float):
        count = rules.count_by_variance(solution, requested)
    else:
        count = rules.count_by_rule(requested, Evidence(prepared, solution, options))
    return computed_count if count is None else max(count, 1)


def build_structure_notes(solution: Solution, prepared: Prepared) -> list[Note]:
    """Name the constant columns, and the columns that are combinations of others."""
    notes, scaling, preprocessor = [], solution.scaling, prepared.preprocessor
    is_constant = scaling.factor == 0
    constant_count = int(np.count_nonzero(is_constant))
    if constant_count:
        names = [preprocessor.variables[column] for column in np.flatnonzero(is_constant)[:8]]
        listed = format_names(names, total=constant_count)
        notes.append(Note(f"Constant, and so given weight 0: {listed}.", "prepared"))
    rank, varying_count = len(solution.values), len(is_constant) - constant_count
    row_count = min(prepared.source.n_rows or scaling.n_samples, scaling.n_samples)
    is_deficient = solution.complete and rank < varying_count < row_count
    if is_deficient and not preprocessor.constrains_columns:
        axes = solution.leading(rank)
        null_shares = 1 - np.einsum("ij,ij->j", axes, axes)  # each column's part in the null space
        shares = np.where(is_constant | (null_shares < 1e-12), 0, null_shares * scaling.variances)
        names = [
            preprocessor.variables[column]
            for column in np.flatnonzero(shares > 1e-8 * shares.max())
        ]
        statement = (
            f"The columns {format_names(names, 12)} are linearly dependent: one is a copy or an "
            f"exact combination of others, so the rank is {rank:,}. That information counts twice."
        )
        derived = _find_derived_columns(axes, null_shares * ~is_constant, varying_count - rank)
        excluded = [*prepared.source.labels.excluded, *(preprocessor.variables[i] for i in derived)]
        notes.append(Note(statement, "caution", remedies=[Remedy(exclude=excluded)]))
    return notes


def _find_derived_columns(axes: Array, null_shares: Array, count: int) -> list[int]:
    """`count` columns without which the rest are independent, by pivoted Cholesky factorisation
    of the projector on the null space. Among equals, the last column is taken."""
    factors, columns = np.zeros((count, len(null_shares))), list[int]()
    for factor in factors:
        column = int(np.flatnonzero(null_shares >= 0.999 * null_shares.max())[-1])
        factor[:] = -axes[:, column] @ axes - factors[:, column] @ factors
        factor[column] += 1
        factor /= np.sqrt(null_shares[column])
        null_shares = null_shares - factor**2
        columns.append(column)
    return sorted(columns)
