"""Principal component regression: least squares on the scores, with k by cross-validation."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pcakit.backends.dense import DenseBlock
from pcakit.fitting.limits.calibration import Calibration
from pcakit.fitting.pca import (
    build_model,
    build_request,
    check_component_count,
    choose_component_count,
)
from pcakit.fitting.preparation import Prepared, prepare_with_indices
from pcakit.fitting.regression.folds import Folds, Validation, cross_validate
from pcakit.fitting.regression.path import RegressionPath, fit_path
from pcakit.fitting.regression.replicates import check_replicates, group_by_name
from pcakit.fitting.retention.missing import get_missing_mask
from pcakit.fitting.rows import get_prepared_rows, get_sample_weights
from pcakit.models.regression import RegressionModel
from pcakit.options import Options
from pcakit.preprocessing.missing_codes import TrainingGuard
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import check_memory, get_memory_budget
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.solvers.solution import SolverRequest
from pcakit.solvers.solve import solve
from pcakit.sources.source import MemorySource

INITIAL_MAX_COUNT = 30  # components; more are tried only while the error is still falling


@dataclass(frozen=True)
class RegressionFit:
    """A model, with what its analysis needs and a model does not hold."""

    model: RegressionModel
    prepared: Prepared
    targets: Array  # n × t, of the rows that were used
    path: RegressionPath
    validation: Validation | None
    chosen: bool  # whether cross-validation chose the number of components


def fit_regression(
    source: MemorySource,
    targets: Array,
    names: tuple[str, ...],
    options: Options,
    groups: Array | None = None,
    *,
    for_analysis: bool = True,
) -> RegressionFit:
    """`targets` is n × t, with NaN where unknown. `groups` numbers the rows that share a fold;
    by default, those with the same sample name do.

    Only with `for_analysis` are there outlier limits, and is a given count cross-validated.
    """
    if options.n_components == "cv":
        options = replace(options, n_components=None)
    grouping_notes: list[Note] = []
    if groups is None:
        groups, grouping_notes = group_by_name(source)
    if for_analysis:
        targets = _apply_missing_codes(source, targets, names, options)
    known, notes = _find_known_targets(source, targets, names)
    if len(known) < source.n_rows:
        source = source.take_rows(known)
    check_component_count(
        options.n_components, source.n_rows, None if source.labels.categorical else source.n_columns
    )
    prepared, indices = prepare_with_indices(source, options)
    prepared.add_notes(*notes, warn=True)
    rows, targets = get_prepared_rows(prepared), targets[known[indices]]
    _check_variation(targets[get_sample_weights(rows) > 0], names)
    count = _get_requested_count(prepared, options)
    if count and not for_analysis:
        path, validation = fit_path(rows, targets, _build_request(prepared, options, count)), None
    else:
        codes = np.unique(groups[known[indices]], return_inverse=True)[1]
        folds = Folds.assign(codes, options.cv, options.seed)
        raw = _get_raw_rows(source, indices, prepared)
        path, validation = _validate_counts(prepared, raw, targets, folds, count, options)
        prepared.add_notes(*grouping_notes)
        if for_analysis:
            scaling = path.solution.scaling
            prepared.add_notes(*check_replicates(rows, scaling, folds.get_labels(), options.seed))
    kept_count = count or choose_best_count(validation)
    pca = build_model(path.solution, kept_count, prepared)
    if for_analysis:
        calibration = Calibration(pca, rows, options, get_missing_mask(prepared))
        pca = replace(pca, limits=calibration.new_row_limits)
    model = RegressionModel(pca, names, path.slopes[: pca.n_components].copy(), path.level.copy())
    return RegressionFit(model, prepared, targets, path, validation, not count)


def compute_relative_errors(validation: Validation) -> Array:
    """For each count of components, the share of the targets' variance that is not predicted."""
    errors = validation.errors / validation.compute_rmse(validation.baseline)
    return np.mean(errors**2, axis=1)


def choose_best_count(validation: Validation | None) -> int:
    """The least error wins; of errors that differ only by rounding, the fewest components."""
    assert validation is not None
    errors = compute_relative_errors(validation)
    return int(np.argmax(errors <= errors.min() * (1 + 1e-9) + 1e-24)) + 1


def _validate_counts(
    prepared: Prepared,
    raw: MemorySource | None,
    targets: Array,
    folds: Folds,
    count: int | None,
    options: Options,
) -> tuple[RegressionPath, Validation]:
    rows = get_prepared_rows(prepared)
    training_size = rows.n_rows - int(np.diff(folds.starts).max())
    max_rank = max(min(rows.n_columns, training_size - (options.scale.is_centered)), 1)
    max_count = max(min(options.max_components or count or INITIAL_MAX_COUNT, max_rank), count or 1)
    downdate = None
    while True:
        needed = 8 * rows.n_rows * max_count * 2 * targets.shape[1]
        job, hint = f"Cross-validating {max_count:,} components", "Lower {max_components}"
        check_memory(needed, get_memory_budget(options.memory), job, hint)
        validation = Validation(folds, targets, get_sample_weights(rows), max_count)
        validation.downdate = downdate
        path = cross_validate(
            rows, raw, validation, _build_request(prepared, options, max_count), options
        )
        rank = path.weights.shape[1]
        validation.predictions = validation.predictions[:, :rank]
        downdate, validation.downdate = validation.downdate, None
        is_final = count or options.max_components or rank < max_count or max_count == max_rank
        if is_final or not _is_error_falling(compute_relative_errors(validation)):
            return path, validation
        max_count = min(4 * max_count, max_rank)


def _is_error_falling(errors: Array) -> bool:
    split = len(errors) * 2 // 3
    return bool(errors[split:].min() < 0.99 * errors[:split].min())


def _get_requested_count(prepared: Prepared, options: Options) -> int | None:
    requested = options.n_components
    if requested is None or isinstance(requested, int):
        return requested
    request = _build_request(prepared, options, None)
    request.fraction = requested if isinstance(requested, float) else None
    return choose_component_count(prepared, solve(prepared.source, request), options)


def _build_request(prepared: Prepared, options: Options, count: int | None) -> SolverRequest:
    return replace(build_request(options, count), scale=prepared.scale)


def _get_raw_rows(source: MemorySource, indices: Array, prepared: Prepared) -> MemorySource | None:
    """The rows as read, if preparing one depended on the others."""
    is_learned = prepared.missing_cells is not None or prepared.preprocessor.is_learned
    return source.take_rows(indices) if is_learned else None


def _apply_missing_codes(
    source: MemorySource, targets: Array, names: tuple[str, ...], options: Options
) -> Array:
    """Targets that came as an array get the option `na`, and the check for codes such as −999."""
    for code in options.na:
        with suppress(ValueError):
            targets = np.where(targets == float(code), np.nan, targets)
    rows = source.with_block(DenseBlock(targets), variables=names)
    TrainingGuard(rows, options).watch()
    return targets


def _find_known_targets(
    source: MemorySource, targets: Array, names: tuple[str, ...]
) -> tuple[Array, list[Note]]:
    """The indices of the rows whose every target is known."""
    if np.isinf(targets).any():
        row, column = np.argwhere(np.isinf(targets))[0]
        raise PcakitError(
            f"The target {names[column]} is infinite in row "
            f"{source.get_sample_names(np.array([row]))[0]}. Correct it, or make it missing (NaN)."
        )
    unknown = np.asarray(np.isnan(targets).any(axis=1))
    if not unknown.any():
        return np.arange(len(targets)), []
    if (known_count := int(np.sum(~unknown))) < 3:
        raise PcakitError(
            f"{format_names(names)} is known for only {format_count(known_count, 'row')}, and a "
            "regression needs at least 3. Check the target column."
        )
    listed = format_names(source.get_sample_names(np.flatnonzero(unknown)).tolist())
    action = f"Left out {format_count(len(unknown) - known_count, 'row')} with no value to predict"
    note = Note(f"{action}: {listed}.", "prepared", redacted=f"{action}.")
    return np.flatnonzero(~unknown), [note]


def _check_variation(targets: Array, names: tuple[str, ...]) -> None:
    if len(targets) > 1 and (constant := np.flatnonzero(np.ptp(targets, axis=0) == 0)).size:
        raise PcakitError(
            f"The target {names[constant[0]]} is the same in every row, so there is nothing to "
            "predict. Check that the right column was chosen."
        )
