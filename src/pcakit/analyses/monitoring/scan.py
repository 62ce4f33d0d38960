"""One pass over a series: each row's verdict, the alarms, and the summaries of the report."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pcakit.analyses.monitoring.spool import FrameSpool
from pcakit.analyses.monitoring.trend import Trend
from pcakit.diagnostics.monitoring.alarms import AlarmTracker
from pcakit.models.pca import Model
from pcakit.models.screening import screen_chunk, to_nullable
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note
from pcakit.runtime.progress import track_progress
from pcakit.runtime.threads import split_range
from pcakit.sources.source import MemorySource, RowSource

TILE_CELLS, MAX_TILE_ROWS = 1 << 20, 1 << 16
MAX_UNMERGED_SUMS, MAX_STEP_NOTES = 64, 20


class RowLabel(NamedTuple):
    label: Any  # in the index of `Monitoring.rows`
    time: Any  # or the row's name, where it has no time


class SeriesScan:
    """Nothing that it keeps in memory grows with the rows, apart from alarms and batches."""

    def __init__(self, model: Model, source: RowSource, group: str | None) -> None:
        self._model, self._group = model, group
        self.tracker, self.spool = AlarmTracker(model), FrameSpool()
        self.trends = defaultdict[str, Trend](Trend)
        self.counts = Counter[str]()
        self.step_notes: dict[Note, None] = {}  # an ordered set
        self._batch_sums: list[pd.DataFrame] = []
        with track_progress("Monitoring", source.n_rows or source.estimated_rows) as advance:
            for tile in iter_tiles(source):
                self._add_tile(tile)
                advance(tile.n_rows)
        if not self.spool.row_count:
            raise PcakitError("The data has no rows to monitor.")

    @property
    def batch_sums(self) -> pd.DataFrame:
        """The sum of each row statistic in each batch, in order of appearance."""
        return _sum_groups(pd.concat(self._batch_sums))

    def _add_tile(self, tile: MemorySource) -> None:
        values, limits = tile.block.to_numpy(), self._model.limits
        if len(self.step_notes) < MAX_STEP_NOTES:
            self.step_notes |= {note: None for note in tile.labels.notes if note.kind == "prepared"}
        index, times = tile.build_index(), _get_times(tile)
        scores, columns = screen_chunk(self._model, tile)
        has_verdict = ~np.isnan(columns["t2_limit"])
        missing_counts = np.zeros(tile.n_rows, np.int64)
        if (is_missing := np.isnan(values)).any():
            missing_counts += np.count_nonzero(is_missing, axis=1)
        levels = self.tracker.update(values, scores, has_verdict, partial(_get_label, index, times))
        series = {"alarm_level": levels}
        for name in ("t2", "q"):
            # An incomplete row has a lower limit, so its value is rescaled for the chart.
            if limit := getattr(limits, f"{name}_limit"):
                series[name] = columns[name] * (limit / columns[f"{name}_limit"])
        for name, trend_values in series.items():
            self.trends[name].extend(self.spool.row_count, trend_values, times)
        flags = {
            "row_count": np.ones(tile.n_rows, bool),
            "verdict_count": has_verdict,
            "incomplete_count": missing_counts > 0,
            "t2_exceeded_count": columns["t2"] > columns["t2_limit"],
            "q_exceeded_count": columns["q"] > columns["q_limit"],
            "extreme_count": columns["extreme"],
            "outlier_count": columns["outlier"],
            "alarm_row_count": levels > 1,
        }
        self.counts.update({name: np.count_nonzero(flag) for name, flag in flags.items()})
        if self._group is not None:
            distances = {name: np.where(has_verdict, columns[name], 0) for name in ("t2", "q")}
            self._add_batch_sums(tile, self._group, flags | distances)
        frame = pd.DataFrame(
            {**to_nullable(columns), "missing_count": missing_counts}, index, copy=False
        )
        self.spool.append_page(frame)

    def _add_batch_sums(self, tile: MemorySource, group: str, statistics: dict[str, Array]) -> None:
        batches = tile.labels.metadata.get(group)
        if batches is None:  # the column names the rows
            batches = tile.get_sample_names()
        index = pd.Index(np.asarray(batches), name=group)
        self._batch_sums.append(_sum_groups(pd.DataFrame(statistics, index)))
        if len(self._batch_sums) > MAX_UNMERGED_SUMS:
            self._batch_sums = [self.batch_sums]


def iter_tiles(source: RowSource) -> Iterator[MemorySource]:
    """The rows in chunks that are small enough to make dense."""
    row_count = min(TILE_CELLS // source.n_columns, MAX_TILE_ROWS)
    for chunk in source.iter_chunks():
        yield from map(chunk.slice_rows, split_range(chunk.n_rows, row_count))


def _sum_groups(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.groupby(level=0, sort=False, dropna=False).sum()


def _get_label(index: pd.Index, times: pd.Index, row: int) -> RowLabel:
    return RowLabel(index[row], times[row])


def _get_times(tile: MemorySource) -> pd.Index:
    """The rows' names or, if those are not times, the first column of times that they have."""
    names = tile.build_name_index()
    if not isinstance(names, pd.DatetimeIndex | pd.PeriodIndex):
        for column in tile.labels.metadata.values():
            if np.asarray(column[:0]).dtype.kind == "M" or hasattr(column.dtype, "tz"):
                return pd.Index(column if isinstance(column, pd.Series) else np.asarray(column))
    return names
