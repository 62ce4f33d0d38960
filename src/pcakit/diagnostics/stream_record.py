"""What the diagnostics need from a stream's rows, collected in the pass that scores them."""

from functools import cached_property

import numpy as np

from pcakit.diagnostics.monitoring.calibration import choose_segment_rows
from pcakit.diagnostics.samples_storage import ArrayStore
from pcakit.fitting.excerpts import RowCollector, sample_rows
from pcakit.models.pca import Model
from pcakit.models.screening import Distances, measure_complete_rows
from pcakit.options import Options
from pcakit.runtime.arrays import Array
from pcakit.sources.source import MemorySource, RowSource


class StreamRecord:
    """The rows' distances, the alarm limits' segments, and the cautions' sample of rows."""

    def __init__(self, model: Model, source: RowSource, options: Options) -> None:
        self._model, self._seed, self._store = model, options.seed, ArrayStore(options.memory)
        self.segments = RowCollector(choose_segment_rows(source), source.n_columns)
        self.sample: MemorySource | None = None  # of the first chunk

    def add_chunk(self, chunk: MemorySource, scores: Array, q: Array) -> None:
        """`scores` are those of the kept components."""
        distances = measure_complete_rows(self._model, chunk, scores, q)
        self._store.append(distances.values, distances.constant_shifts)
        self.segments.add_chunk(chunk)
        self.sample = self.sample or sample_rows(chunk, self._seed)[0]

    @cached_property
    def distances(self) -> Distances:
        values, constant_shifts = self._store.join()
        return Distances(values, np.broadcast_to(1.0, values.shape), constant_shifts)
