"""The choice of the imputation rank by cross-validation."""

import numpy as np

from pcakit.backends.block import Block
from pcakit.fitting.imputation.iteration import OVERSAMPLING, ImputationIteration
from pcakit.fitting.imputation.table import IncompleteTable
from pcakit.options.scaling import ScalingRule
from pcakit.runtime.arrays import Array

CANDIDATE_RANKS = (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 32, 40, 50)
FOLD_COUNT = 10
MIN_HELD_OUT_CELLS = 2000  # enough to tell ranks apart; further folds are not run
SAMPLE_CELLS, MIN_SAMPLE_ROWS = 400_000, 500
MAX_SHUFFLED_CELLS = 100_000
TOLERANCE = 0.05
# Up to this rank / min(n, p), plain steps converge fast, and stop when they gain less than this.
LOW_LEVERAGE, MIN_STEP_IMPROVEMENT = 0.25, 0.05
MIN_IMPROVEMENT, MAX_GRADUAL_IMPROVEMENT = 0.002, 0.02
MAX_REGRESSIONS = 2  # successive ranks that do not improve, after which the search ends


def get_max_imputation_rank(shape: tuple[int, ...]) -> int:
    return max(min(shape[0] - 2, shape[1] - 1), 0)


def sample_rows(block: Block, rng: np.random.Generator) -> Block:
    """The rows on which the rank is chosen: all of a small table."""
    row_count = max(SAMPLE_CELLS // block.n_columns, MIN_SAMPLE_ROWS)
    if block.n_rows <= row_count:
        return block
    rows = np.arange(block.n_rows) if block.weights is None else np.flatnonzero(block.weights)
    return block.take_rows(np.sort(rng.choice(rows, min(row_count, len(rows)), replace=False)))


def choose_rank(
    block: Block, scale: ScalingRule, rng: np.random.Generator, is_sample: bool = False
) -> tuple[int, Array]:
    """Hold out a tenth of the observed cells, and raise the rank while their error falls.

    `is_sample` says that `block` is a small part of the rows to impute. The leading axes that the
    search found come back too, as a start for the iteration.
    """
    values = np.ascontiguousarray(block.to_numpy())
    fold_cells, folds = _draw_fold_cells(~np.isnan(values), rng), []
    for cells in fold_cells:
        masked = values.copy()
        masked.put(cells, np.nan)
        table = IncompleteTable(block.wrap(masked), scale)
        if len(cells) and table.unit.any():
            folds.append(_Fold(table, cells, values.take(cells), rng))
    best_rank, best_error, regression_count = 0, np.inf, 0
    tied_rank, is_gradual = 0, False
    for rank in CANDIDATE_RANKS:
        if rank > get_max_imputation_rank(values.shape) or regression_count == MAX_REGRESSIONS:
            break
        error = sum(fold.compute_error(rank, 1 if len(fold_cells) == 1 else 3) for fold in folds)
        regression_count += 1
        if error < (1 + MIN_IMPROVEMENT) * best_error:
            tied_rank = rank
        if error < (1 - MIN_IMPROVEMENT) * best_error:
            is_gradual = error > (1 - MAX_GRADUAL_IMPROVEMENT) * best_error
            best_rank, best_error, regression_count = rank, error, 0
    # Where the error levels off with no elbow, the sample's size ended the gains, not the signal.
    if is_sample and is_gradual and best_rank:
        best_rank = tied_rank
    axes = folds[0].iteration.axes if folds else np.empty((block.n_columns, 0))
    return best_rank, axes[:, : best_rank + OVERSAMPLING]


def _draw_fold_cells(is_observed: Array, rng: np.random.Generator) -> list[Array]:
    """The flat indices of each fold that is needed, in order."""
    if is_observed.size > MAX_SHUFFLED_CELLS:  # one fold is plenty, and a shuffle would be slow
        is_drawn = rng.random(is_observed.shape, np.float32) < 1 / FOLD_COUNT
        return [np.flatnonzero(is_observed & is_drawn)]
    shuffled = rng.permutation(np.flatnonzero(is_observed))
    fold_count = min(FOLD_COUNT, -(-FOLD_COUNT * MIN_HELD_OUT_CELLS // len(shuffled)))
    return [np.sort(shuffled[number::FOLD_COUNT]) for number in range(fold_count)]


class _Fold:
    """An iteration on a table whose `cells`, with the values `expected`, are held out."""

    def __init__(
        self, table: IncompleteTable, cells: Array, expected: Array, rng: np.random.Generator
    ) -> None:
        self.iteration = ImputationIteration(table, rng)
        self._indices = table.cells.searchsorted(cells)
        columns = table.columns[self._indices]
        self._expected = table.to_standard_units(expected, columns)
        factor = table.unit * table.compute_scaling(self.iteration.imputed).factor
        self._factor = factor[columns]
        if table.weights is not None:
            self._factor *= table.weights[table.rows[self._indices]] > 0

    def compute_error(self, rank: int, cycle_count: int) -> float:
        """The sum of squared errors of the held-out cells, in the units of the PCA."""
        iteration = self.iteration
        if not (
            iteration.is_large and 0 < rank <= LOW_LEVERAGE * min(iteration.table.values.shape)
        ):
            iteration.run_cycles(rank, cycle_count, TOLERANCE)
            return self._measure_error()
        oversampling = rank // 2  # so that the next rank's axes have had a power iteration
        previous, error = np.inf, self._measure_error()
        while error < (1 - MIN_STEP_IMPROVEMENT) * previous:
            iteration.imputed = iteration.take_step(rank, iteration.imputed, oversampling)
            previous, error = error, self._measure_error()
        return error

    def _measure_error(self) -> float:
        errors = (self.iteration.imputed[self._indices] - self._expected) * self._factor
        return float(errors @ errors)
