"""The bounded sample of rows that the checks read, and on which they try their remedies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcakit.diagnostics.screening import Screening
from pcakit.fitting.excerpts import sample_rows
from pcakit.fitting.pca import PcaFit
from pcakit.fitting.rows import get_prepared_rows, get_sample_weights
from pcakit.models.pca import Model
from pcakit.options import Options
from pcakit.runtime.arrays import Array
from pcakit.sources.source import MemorySource, RowSource

FALSE_ALARM_RATE = 0.002  # of a check that rests on a test


@dataclass(frozen=True)
class RowSample:
    model: Model
    options: Options
    source: RowSource
    values: Array  # prepared rows, imputed where they were missing
    weights: Array
    is_observed: Array
    minima: Array  # of each column's measured values in every row, as a remedy must suit them all

    @cached_property
    def observed_values(self) -> Array:
        """With NaN in the imputed cells."""
        if self.is_observed.all():
            return self.values
        return np.where(self.is_observed, self.values, np.nan)

    def get_names(self, columns: Array) -> list[str]:
        names = self.model.variables
        return [names[column] for column in columns]


def build_row_sample(
    fitted: PcaFit, options: Options, screening: Screening, stream_sample: MemorySource | None
) -> RowSample:
    """`stream_sample` is None if the rows are in memory."""
    source, minima = fitted.prepared.source, screening.samples.extremes[0]
    if stream_sample is None:
        rows, missing_mask = get_prepared_rows(fitted.prepared), screening.calibration.missing_mask
        sample, indices = sample_rows(rows, options.seed)
    else:
        sample, missing_mask = stream_sample, None
    values = sample.block.values
    is_observed = np.broadcast_to(True, values.shape)
    if missing_mask is not None:
        is_observed = ~missing_mask[indices]
        minima = np.min(rows.block.to_numpy(), axis=0, where=~missing_mask, initial=np.inf)
    weights = get_sample_weights(sample)
    return RowSample(fitted.model, options, source, values, weights, is_observed, minima)
