"""From the rows as read to the rows that are decomposed: omissions, weights, steps, imputation."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pcakit.adapters.opening import load_rows, move_to_device
from pcakit.fitting.imputation.missing import MissingCells
from pcakit.fitting.omissions import Omissions, omit_incomplete
from pcakit.fitting.sample_weights import StreamedWeights, rescale_weights
from pcakit.fitting.steps import has_numeric_steps
from pcakit.fitting.steps.categories import compress_categories
from pcakit.options import Options
from pcakit.options.scaling import ScalingMethod, ScalingRule, create_scaling_rule
from pcakit.preprocessing.categories import CategoryEncoding
from pcakit.preprocessing.imputer import Imputer
from pcakit.preprocessing.input_schema import build_input_schema
from pcakit.preprocessing.missing_codes import TrainingGuard
from pcakit.preprocessing.preprocessor import Preprocessor
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import NotFiniteError, PcakitError, PcakitWarning
from pcakit.runtime.notes import Note
from pcakit.schema.sample_size import SampleSize
from pcakit.sources.batches import BatchSource
from pcakit.sources.source import MemorySource, RowSource


@dataclass
class Prepared:
    """Rows that are ready to decompose, and how they were prepared."""

    source: RowSource
    preprocessor: Preprocessor
    scale: ScalingRule = ScalingMethod.STANDARD  # what every decomposition of these rows must use
    imputer: Imputer | None = None
    missing_cells: MissingCells | None = None
    imputes_means: bool = False  # in new rows, even if no training value was missing
    sample_size: SampleSize | None = None  # None: the rows have no weights
    streamed_weights: StreamedWeights | None = None  # gives `sample_size` after a pass
    omissions: Omissions = field(default_factory=Omissions)
    step_notes: list[Note] = field(default_factory=list)
    change_notes: list[Note] = field(default_factory=list)

    @property
    def row_indices(self) -> Array | None:
        """The index of each row in the source as read, if that is in memory and lost rows."""
        return self.omissions.row_indices

    @property
    def effective_sample_count(self) -> float:
        """The number of rows for tests and limits. A stream must have been read once."""
        return self.sample_size.effective_count if self.sample_size else self.source.n_rows or 0

    @property
    def notes(self) -> tuple[Note, ...]:
        """Complete after a pass, as a stream drops its rows while it is read."""
        omissions = self.omissions.build_notes()
        return (*self.source.labels.notes, *omissions, *self.step_notes, *self.change_notes)

    def add_notes(self, *notes: Note, warn: bool = False) -> None:
        """With `warn`, the notes say that the data was changed, and `fit` warns of them."""
        (self.change_notes if warn else self.step_notes).extend(notes)

    def warn(self) -> None:
        if notes := [*self.omissions.build_notes(), *self.change_notes]:
            warnings.warn(" ".join(notes), PcakitWarning, stacklevel=3)


def prepare_and_run[Result](
    source: RowSource,
    options: Options,
    work: Callable[[Prepared], Result],
    *,
    is_solver: bool = False,
) -> tuple[Prepared, Result]:
    """Prepare the rows and do `work` on them. With `is_solver`, its result is a `Solution`.

    Clean data is not scanned for missing values: `work` raises NotFiniteError when its sums meet
    one, and is then repeated on rows in which they have been dropped or imputed.
    """
    guard = TrainingGuard(source, options)
    has_steps = has_numeric_steps(options) or options.variable_weight is not None
    is_scanned = bool(source.labels.categorical) or (has_steps and _is_dense_in_memory(source))
    is_scanned |= options.missing == "drop" and not source.repeatable
    if has_steps and source.repeatable and options.missing in ("drop", "error"):
        # A step that removes columns hides their missing values from the sums of `work`.
        is_scanned |= bool(options.max_variables) or options.variable_weight is not None
    # A solver's first pass gives the minima of the rows that it reads.
    uses_solver_minima = is_solver and not (has_steps or is_scanned)

    def run(prepared: Prepared, has_minima: bool) -> tuple[Prepared, Result]:
        moved = prepared
        if options.device:
            moved = replace(prepared, source=move_to_device(prepared.source, options))
        result: Any = work(moved)
        if has_minima:
            guard.minima = result.minima
        guard.check()
        _record_observations(prepared, guard)
        return prepared, result

    rows = source if uses_solver_minima else guard.watch()
    if not is_scanned:
        with suppress(NotFiniteError):
            return run(_transform_rows(rows, rows, Omissions(), options), uses_solver_minima)
    if uses_solver_minima and source.repeatable:
        rows = guard.watch()
    prepared = _prepare_incomplete(rows, options)
    try:
        return run(prepared, False)
    except NotFiniteError as error:
        raise PcakitError("Preprocessing made a value infinite. Check its options.") from error


def prepare(source: MemorySource, options: Options) -> Prepared:
    """Preprocess rows in memory, and drop or impute every missing value, as the options say."""
    guard = TrainingGuard(source, options)
    prepared = _prepare_incomplete(guard.watch(), options)
    _record_observations(prepared, guard)
    return prepared


def prepare_with_indices(source: MemorySource, options: Options) -> tuple[Prepared, Array]:
    """`prepare`, and the index in `source` of each row that it kept."""
    prepared = prepare(source, options)
    indices = prepared.row_indices
    return prepared, np.arange(source.n_rows) if indices is None else indices


def _prepare_incomplete(source: RowSource, options: Options) -> Prepared:
    # A stream of numbers is imputed by passes, so that its memory stays flat.
    is_imputed = options.missing in ("impute", "mean")
    if is_imputed and source.labels.categorical and not isinstance(source, MemorySource):
        with suppress(PcakitError):  # it does not fit in memory
            source = load_rows(source, options, "Imputation", "")
    if source.labels.categorical and isinstance(source, MemorySource):
        source = compress_categories(source)
    remaining, omissions = omit_incomplete(source, options)
    return _transform_rows(source, remaining, omissions, options)


def _record_observations(prepared: Prepared, guard: TrainingGuard) -> None:
    """Complete the input schema with what is known only when every cell has been read."""
    schema = prepared.preprocessor.schema
    conventions = prepared.source.labels.conventions or schema.conventions
    if guard.minima is not None or conventions is not schema.conventions:
        schema = replace(schema, conventions=conventions, low_minima=guard.minima)
        prepared.preprocessor = replace(prepared.preprocessor, schema=schema)


def _is_dense_in_memory(source: RowSource) -> bool:
    return isinstance(source, MemorySource) and source.block.is_numpy


def _transform_rows(
    given: RowSource, remaining: RowSource, omissions: Omissions, options: Options
) -> Prepared:
    """`remaining` is `given` without its `omissions`."""
    schema = build_input_schema(given, options)
    if omissions.kept_columns is not None:
        schema = replace(schema, kept=omissions.kept_columns)
    prepared = Prepared(remaining, Preprocessor(schema), options.scale, omissions=omissions)
    prepared.imputes_means = options.missing == "mean"
    if remaining.is_weighted:
        _weigh_rows(prepared, options)
    has_missing = omissions.has_missing
    has_weights = options.variable_weight is not None
    if has_weights or remaining.labels.categorical or has_numeric_steps(options):
        has_missing |= _fit_steps(prepared, given, options)
    if has_missing:
        from pcakit.fitting.imputation.fit import impute_source

        imputation = impute_source(prepared.source, options, prepared.scale)
        prepared.source, prepared.imputer = imputation.source, imputation.imputer
        prepared.missing_cells = imputation.cells
        prepared.add_notes(imputation.note, warn=True)
    return prepared


def _weigh_rows(prepared: Prepared, options: Options) -> None:
    source = prepared.source
    if isinstance(source, BatchSource):
        prepared.streamed_weights = StreamedWeights(options.weight_kind)
        prepared.source = source.map_chunks(prepared.streamed_weights.apply)
    else:
        prepared.source, prepared.sample_size = rescale_weights(source, options.weight_kind)


def _fit_steps(prepared: Prepared, given: RowSource, options: Options) -> bool:
    """Return whether the steps left missing values that need imputation."""
    from pcakit.fitting.steps.columns import align_variable_weights
    from pcakit.fitting.steps.pipeline import fit_pipeline

    weights = options.variable_weight
    if weights is not None:
        weights = align_variable_weights(weights, given)
    pipeline = fit_pipeline(prepared.source, prepared.preprocessor, options, weights)
    prepared.source, prepared.preprocessor = pipeline.source, pipeline.preprocessor
    prepared.add_notes(*pipeline.notes)
    if weights is not None:
        columns = pipeline.preprocessor.source_columns.copy()
        if encoding := pipeline.preprocessor.find(CategoryEncoding):
            indices = [given.labels.categorical.index(name) for name in encoding.variables]
            columns[columns < 0] = given.n_columns + np.repeat(indices, encoding.level_counts)
        weights = weights[columns]
        if not weights.all():
            raise PcakitError("A categorical variable has weight 0. Leave it out of the analysis.")
        prepared.add_notes(
            Note("Each variable's variance was multiplied by its weight.", "prepared")
        )
    indicator_count = len(pipeline.preprocessor.indicator_names)
    prepared.scale = create_scaling_rule(options.scale, indicator_count, weights)
    return pipeline.has_missing_indicators
