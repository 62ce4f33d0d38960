"""Fit an imputer as the options say, and complete the rows with it."""

from dataclasses import dataclass

import numpy as np

from pcakit.backends.block import Block
from pcakit.fitting.imputation.iteration import MAX_CYCLES, OVERSAMPLING, ImputationIteration
from pcakit.fitting.imputation.missing import MissingCells
from pcakit.fitting.imputation.passes import refine_by_passes, sample_source
from pcakit.fitting.imputation.rank import choose_rank, get_max_imputation_rank, sample_rows
from pcakit.fitting.imputation.table import IncompleteTable
from pcakit.options import Options
from pcakit.options.scaling import ScalingRule
from pcakit.preprocessing.imputer import Imputer
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import get_memory_budget
from pcakit.runtime.notes import Note, format_count
from pcakit.runtime.progress import track_progress
from pcakit.sources.source import MemorySource, RowSource

BYTES_PER_CELL = 32  # the rows, their two working copies and the vectors of the missing cells
MAX_SOLVED_CELLS = 20_000
MIN_SAMPLING_RATIO = 8  # of the rows to their sample


@dataclass(frozen=True)
class Imputation:
    source: RowSource  # with no missing value
    imputer: Imputer
    note: Note
    cells: MissingCells


def impute_source(source: RowSource, options: Options, scale: ScalingRule) -> Imputation:
    """Impute in memory where the rows fit there, and otherwise by passes over them."""
    max_cells = int(get_memory_budget(options.memory) // BYTES_PER_CELL)
    rng = np.random.default_rng(options.seed)
    if (
        isinstance(source, MemorySource)
        and source.block.is_numpy
        and source.block.stored_count <= max_cells
    ):
        iteration, origin = _fit_block(source.block, options, scale, rng)
        table, imputer, row_count = iteration.table, iteration.imputer, source.n_rows
        column_counts = np.bincount(table.columns, minlength=table.n_columns)
        cells = MissingCells(table.rows, table.columns, column_counts)
        imputed = iteration.imputed
        if len(imputed) <= MAX_SOLVED_CELLS:
            # A loose stop can leave a row far from its own solution, which new rows get.
            incomplete = source.block.take_rows(np.unique(table.rows)).to_numpy()
            imputed = table.to_standard_units(imputer.predict_missing(incomplete)[1], table.columns)
        source = source.with_values(table.complete(imputed))
    else:
        sample = sample_source(source, max_cells, rng)
        iteration, origin = _fit_block(sample.block, options, scale, rng)
        imputer = refine_by_passes(source, sample, iteration.imputer, options, scale)
        cells, row_count = sample.cells, sample.source_row_count
        source = source.map_chunks(imputer.apply)
    missing_count = int(cells.column_counts.sum())
    method = "their columns' means"
    if imputer.rank:
        method = f"regularised iterative PCA with {format_count(imputer.rank, 'component')}"
    statement = (
        f"Imputed {format_count(missing_count, 'missing value')} "
        f"({missing_count / (row_count * source.n_columns):.1%} of the cells) by {method}{origin}."
    )
    return Imputation(source, imputer, Note(statement, "prepared"), cells)


def _fit_block(
    block: Block, options: Options, scale: ScalingRule, rng: np.random.Generator
) -> tuple[ImputationIteration, str]:
    """The converged iteration, and a clause that says where its rank came from."""
    max_rank = get_max_imputation_rank(block.values.shape)
    rank, origin = 0 if options.missing == "mean" else options.impute_rank, ""
    if rank is None and isinstance(options.n_components, int) and options.n_components <= max_rank:
        rank = options.n_components
    sample, axes = sample_rows(block, rng), None
    is_sampled = block.n_rows >= MIN_SAMPLING_RATIO * sample.n_rows
    if rank is None:
        rank, axes = choose_rank(sample, scale, rng, is_sampled)
        origin = ", chosen by cross-validation" if rank else ", which no component improved on"
    table, rank = IncompleteTable(block, scale), min(rank, max_rank)
    if is_sampled and rank and axes is None and not table.suits_covariance(rank + OVERSAMPLING):
        axes = _estimate_axes(IncompleteTable(sample, scale), rank, rng)
    iteration, requested_rank = ImputationIteration(table, rng, axes), rank
    with track_progress("Imputing missing values") as advance:
        while not iteration.converge(rank, advance):
            iteration, rank = ImputationIteration(table, rng), rank * 2 // 3
    if rank == requested_rank:
        return iteration, origin
    failure = f"the iteration with {format_count(requested_rank, 'component')} did not converge"
    if options.impute_rank is not None:
        raise PcakitError(
            f"The missing values cannot be imputed: {failure} in {3 * MAX_CYCLES:,} steps.",
            remedies=[Remedy(impute_rank=rank), Remedy(impute_rank=None)],
        )
    return iteration, f", as {failure}"


def _estimate_axes(table: IncompleteTable, rank: int, rng: np.random.Generator) -> Array | None:
    if not table.unit.any():
        return None
    iteration = ImputationIteration(table, rng)
    iteration.run_cycles(rank, 1, 0)
    return iteration.axes
