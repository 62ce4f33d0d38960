"""Cross-validation of the regression. No fold learns anything from the rows that it predicts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate

import numpy as np

from pcakit.fitting.pca import build_model
from pcakit.fitting.preparation import prepare_with_indices
from pcakit.fitting.regression.leave_one_out import Downdate, can_downdate
from pcakit.fitting.regression.path import (
    RegressionPath,
    compute_joint_moments,
    fit_path,
    fit_path_from_moments,
    get_other_rows,
)
from pcakit.fitting.rows import get_prepared_rows
from pcakit.options import Options
from pcakit.reductions.moments import Moments, merge_moments
from pcakit.reductions.products import compute_scores
from pcakit.reductions.scaling import ConstantDataError
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import get_memory_budget
from pcakit.runtime.progress import track_progress
from pcakit.runtime.threads import map_in_threads, raise_if_cancelled, split_evenly
from pcakit.solvers.solution import SolverRequest
from pcakit.sources.source import MemorySource

STORED_PARTS = 10  # sets of moments held at once; more folds than this share a part
MATRICES_HELD = 3 * STORED_PARTS
SMALL_CELLS = 1 << 18
MAX_MERGED_COLUMNS = 2000  # past this, an iterative solver on the rows is quicker
FoldFit = tuple[RegressionPath, Array]  # a fold's fit, and the scores of the rows that it left out


@dataclass(frozen=True)
class Folds:
    order: Array  # the rows, fold after fold
    starts: Array  # where each fold starts in `order`, and where the last ends

    @classmethod
    def assign(cls, groups: Array, cv: int | str, seed: int) -> "Folds":
        """`groups` numbers the sets of rows that stay together, from 0."""
        sizes = np.bincount(groups)
        count = len(sizes) if isinstance(cv, str) else min(cv, len(sizes))
        if count < 2:
            raise PcakitError(
                "Every row is in one group, so none can be left out.",
                hint="Choose another {cv_group}.",
            )
        group_folds = np.arange(len(sizes))
        if count < len(sizes):  # assigned at random, the largest first, so the folds are even
            shuffled = np.random.default_rng(seed).permutation(len(sizes))
            group_folds[shuffled[np.argsort(-sizes[shuffled], kind="stable")]] = group_folds % count
        labels = group_folds[groups]
        return cls(np.argsort(labels, kind="stable"), np.append(0, np.cumsum(np.bincount(labels))))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def get_rows(self, first: int, stop: int | None = None) -> Array:
        return self.order[self.starts[first] : self.starts[stop or first + 1]]

    def get_labels(self) -> Array:
        labels = np.empty(len(self.order), np.intp)
        labels[self.order] = np.repeat(np.arange(len(self)), np.diff(self.starts))
        return labels


class Validation:
    """What each count of components predicts for each row, when that row's fold is left out."""

    def __init__(self, folds: Folds, targets: Array, counts: Array, max_count: int) -> None:
        self.folds, self.targets, self.counts = folds, targets, counts
        self.predictions = np.empty((len(targets), max_count, targets.shape[1]))
        self.downdate: Downdate | None = None  # of leave-one-out, for a search that goes on

    def predict_fold(self, fold: int, fit_fold: Callable[[Array], FoldFit]) -> None:
        raise_if_cancelled()
        rows = self.folds.get_rows(fold)
        try:
            path, scores = fit_fold(rows)
        except ConstantDataError:  # only the rows left out vary, so the others' mean must serve
            self.predictions[rows] = self.baseline[rows, None]
            return
        steps = np.zeros((len(rows), *self.predictions.shape[1:]))
        steps[:, : scores.shape[1]] = scores[:, :, None] * path.slopes  # a fold's rank may be less
        self.predictions[rows] = path.level + np.cumsum(steps, axis=1, out=steps)

    @cached_property
    def errors(self) -> Array:
        """The root mean squared error of each count of components, for each target."""
        return self.compute_rmse(self.predictions)

    @cached_property
    def baseline(self) -> Array:
        """Each row's prediction from no variables: the mean of the other folds."""
        labels, counts = self.folds.get_labels(), self.counts
        mean = counts @ self.targets / counts.sum()
        remaining_weights = np.maximum(
            counts.sum() - np.bincount(labels, counts), np.finfo(float).tiny
        )
        offsets = [
            np.bincount(labels, counts * column) / remaining_weights
            for column in (self.targets - mean).T
        ]
        return mean - np.column_stack(offsets)[labels]

    def compute_rmse(self, predictions: Array) -> Array:
        """Of n × t predictions, or for each count of n × k × t."""
        errors = predictions - (self.targets if predictions.ndim == 2 else self.targets[:, None])
        return np.sqrt(
            np.tensordot(self.counts, np.square(errors, out=errors), 1) / self.counts.sum()
        )


def cross_validate(
    rows: MemorySource,
    raw: MemorySource | None,
    validation: Validation,
    request: SolverRequest,
    options: Options,
) -> RegressionPath:
    """Fill in `validation`, and return the fit to all the rows. `raw` holds them as read, if
    preparing them learns from the data."""
    folds, n, p = validation.folds, rows.n_rows, rows.n_columns
    if validation.counts.sum() - np.bincount(folds.get_labels(), validation.counts).max() <= 1:
        raise PcakitError(
            "Cross-validation would leave fewer than 2 rows to fit to. Add rows, or use more folds."
        )
    fits_in_memory = MATRICES_HELD * 8 * p**2 <= get_memory_budget(options.memory)
    is_tall = p <= min(n, MAX_MERGED_COLUMNS) and options.solver == "auto"
    with track_progress("Cross-validating", len(folds)) as advance:
        full_path, remaining = None, np.arange(len(folds))
        if raw is None and len(folds) == n and fits_in_memory and options.solver == "auto":
            full_path = fit_path(rows, validation.targets, request)
            if can_downdate(rows, scaling := full_path.solution.scaling):
                downdate = validation.downdate or Downdate(rows, scaling, validation.targets)
                predictions = validation.predictions[:, : len(full_path.slopes)]
                validation.downdate, refitted = downdate, downdate.predict(predictions, advance)
                remaining = folds.get_labels()[refitted]
        if raw is None and is_tall and fits_in_memory and 2 * len(remaining) > len(folds):
            return _validate_by_merging(rows, validation, request, advance)

        def fit_fold(test: Array) -> FoldFit:
            advance(1)
            if raw is not None:
                return _refit_preprocessing(raw, validation.targets, test, request, options)
            train = get_other_rows(n, test)
            training = MemorySource(rows.block.take_rows(train))
            return _score_rows(fit_path(training, validation.targets[train], request), rows, test)

        def predict_folds(part: slice) -> None:
            for fold in remaining[part]:
                validation.predict_fold(fold, fit_fold)

        full_path = full_path or fit_path(rows, validation.targets, request)
        # Small folds run in parallel. A large one uses every core itself, and needs the memory.
        parts = split_evenly(
            len(remaining), STORED_PARTS if rows.block.stored_count < SMALL_CELLS else 1
        )
        map_in_threads(predict_folds, parts)
        return full_path


def _score_rows(path: RegressionPath, rows: MemorySource, test: Array) -> FoldFit:
    chunk = MemorySource(rows.block.take_rows(test))
    return path, compute_scores(chunk, path.solution.scaling, path.weights, np.float64)


def _refit_preprocessing(
    raw: MemorySource, targets: Array, test: Array, request: SolverRequest, options: Options
) -> FoldFit:
    """The preprocessing and the imputation are fitted to the fold's training rows."""
    train = get_other_rows(raw.n_rows, test)
    prepared, indices = prepare_with_indices(raw.take_rows(train), options)
    path = fit_path(
        get_prepared_rows(prepared), targets[train[indices]], replace(request, scale=prepared.scale)
    )
    model = build_model(path.solution, path.weights.shape[1], prepared)
    scores = model.compute_scores(prepared.preprocessor.apply(raw.take_rows(test)))
    return path, np.nan_to_num(scores)  # a row with no observed value is at the centre


def _validate_by_merging(
    rows: MemorySource,
    validation: Validation,
    request: SolverRequest,
    advance: Callable[[float], None],
) -> RegressionPath:
    """A fold's training moments are merged from those of the other folds. Nothing is ever
    subtracted, so an extreme row cannot leave its rounding behind in the fold that omits it."""
    folds = validation.folds

    def compute_fold_moments(first: int, stop: int) -> Moments:
        return compute_joint_moments(rows, validation.targets, folds.get_rows(first, stop), request)

    def predict_range(first: int, stop: int, outside: Moments) -> None:
        if stop - first > 1:
            middle = (first + stop) // 2
            predict_range(first, middle, merge_moments(outside, compute_fold_moments(middle, stop)))
            predict_range(middle, stop, merge_moments(outside, compute_fold_moments(first, middle)))
            return
        advance(1)
        validation.predict_fold(
            first,
            lambda test: _score_rows(
                fit_path_from_moments(outside, request, rows, test), rows, test
            ),
        )

    spans = split_evenly(len(folds), STORED_PARTS)
    parts = map_in_threads(lambda span: compute_fold_moments(span.start, span.stop), spans)
    cumulative = list(accumulate(parts, merge_moments))

    def validate_part(index: int) -> RegressionPath | None:
        """Past the last part, nothing is left out."""
        outside = reduce(merge_moments, [*cumulative[:index][-1:], *parts[index + 1 :]])
        if index == len(parts):
            return fit_path_from_moments(outside, request, rows, np.empty(0, np.intp))
        predict_range(spans[index].start, spans[index].stop, outside)
        return None

    full_path = map_in_threads(validate_part, range(len(parts) + 1))[-1]
    assert full_path is not None
    return full_path
