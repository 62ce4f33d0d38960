"""Fit the steps in their fixed order, each to the output of the one before."""

from dataclasses import dataclass, field, replace

import numpy as np

from pcakit.adapters.opening import load_rows
from pcakit.fitting.steps import has_numeric_steps
from pcakit.fitting.steps.categories import fit_category_encoding
from pcakit.fitting.steps.columns import fit_batch_centering, fit_variance_selection
from pcakit.fitting.steps.transforms import fit_logarithm, fit_normalization, fit_smoothing
from pcakit.options import Options
from pcakit.preprocessing.normalization import CENTERING_METHODS
from pcakit.preprocessing.preprocessor import Preprocessor
from pcakit.preprocessing.steps import ColumnSelection, Step
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note
from pcakit.sources.source import MemorySource, RowSource


@dataclass
class Pipeline:
    """The training rows after the steps that have been fitted so far."""

    source: RowSource
    preprocessor: Preprocessor
    notes: list[Note] = field(default_factory=list)
    has_missing_indicators: bool = False

    def add_step(self, step: Step) -> None:
        self.source = self.source.map_chunks(step.apply)
        self.preprocessor = replace(self.preprocessor, steps=(*self.preprocessor.steps, step))
        self.notes.append(Note(step.describe(), "prepared"))

    def add_selection(self, selection: ColumnSelection) -> None:
        """New rows need only the selected columns, unless an earlier step reads the others."""
        columns, schema = selection.indices, self.preprocessor.schema
        steps = [step.take_columns(columns) for step in self.preprocessor.steps]
        self.add_step(selection)
        if all(steps):
            schema = replace(schema, kept=self.preprocessor.source_columns)
            identity = replace(selection, indices=np.arange(len(columns)))
            self.preprocessor = Preprocessor(schema, (*filter(None, steps), identity))


def fit_pipeline(
    source: RowSource, preprocessor: Preprocessor, options: Options, column_weights: Array | None
) -> Pipeline:
    """`column_weights` belong to the given numeric columns; those of weight 0 are left out."""
    pipeline, categorical = Pipeline(source, preprocessor), source.labels.categorical
    if has_numeric_steps(options):
        if not source.n_columns:
            raise PcakitError(
                "The preprocessing options apply to numeric columns, and every column is "
                "categorical. Leave them out."
            )
        _fit_row_steps(pipeline, options)
    if options.center_by:
        pipeline.add_step(fit_batch_centering(pipeline.source, options))
    if column_weights is not None:
        is_weighted = column_weights[pipeline.preprocessor.source_columns] > 0
        if not is_weighted.all():
            pipeline.add_step(ColumnSelection(np.flatnonzero(is_weighted), "with a weight above 0"))
    if options.max_variables and options.max_variables < pipeline.source.n_columns:
        pipeline.add_selection(fit_variance_selection(pipeline.source, options.max_variables))
    if categorical:
        encoding, notes, missing_count = fit_category_encoding(pipeline.source, options)
        pipeline.add_step(encoding)
        pipeline.notes += notes
        pipeline.has_missing_indicators = bool(missing_count) and not encoding.is_sparse
    return pipeline


def _fit_row_steps(pipeline: Pipeline, options: Options) -> None:
    is_log_first = options.normalize in CENTERING_METHODS
    if options.normalize == "pqn" and not isinstance(pipeline.source, MemorySource):
        job, hint = "PQN, for its median sample,", "Use {normalize:median}"
        pipeline.source = load_rows(pipeline.source, options, job, hint)
    given = pipeline.source
    if options.normalize and not is_log_first:
        pipeline.add_step(fit_normalization(pipeline.source, options))
    if options.log or options.log_columns or options.normalize == "clr":
        pipeline.add_step(fit_logarithm(pipeline.source, given, options))
    if is_log_first:
        pipeline.add_step(fit_normalization(pipeline.source, options))
    if options.smooth or options.derivative:
        pipeline.add_step(fit_smoothing(pipeline.source, options))
