"""The alarm rule, applied to consecutive chunks of a series, and its episodes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcakit.diagnostics.monitoring.calibration import assume_independent_rows
from pcakit.diagnostics.monitoring.deviations import compute_deviations
from pcakit.diagnostics.monitoring.ewma import INDEPENDENT_VARIANCE, compute_ewma
from pcakit.models.pca import Model
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import map_in_threads, split_range

# Signals are clipped to this multiple of their limit. One outlier then raises no alarm, four in a
# row do, and an alarm ends about ten rows after its fault, however large that was.
CLIP_LIMITS = 3.0
MAX_WIDENING = 2.0  # of a limit; below CLIP_LIMITS, so that a gross fault always alarms
MAX_GAP_ROWS = 50  # between alarms of one episode
MAX_DETAILED_EPISODES = 3
TIE_BREAK_WEIGHT = 1e-9
TILE_CELLS, MIN_TILE_ROWS = 1 << 16, 64


@dataclass
class Episode:
    """A run of alarms. `start` and `end` are row indices, and the labels are those rows'."""

    start: int
    end: int
    start_label: Any
    end_label: Any = None
    variable: int = 0  # the index of the one most responsible
    mean_row: Array | None = None  # over the rows in alarm; only the first episodes keep it


class AlarmTracker:
    """Holds the moving averages and the open episode, so that chunk boundaries do not matter."""

    def __init__(self, model: Model) -> None:
        self.episodes: list[Episode] = []
        self._scaling = model.scaling
        self.limits = model.alarm_limits or assume_independent_rows(model)
        self._ewma = np.zeros(len(self.limits.limit))
        score_limits = (self.limits.sd * self.limits.limit)[len(model.weights) :]
        # T² / n is a prediction's variance, here in units of the variance of a moving average.
        self._leverage_weights = (score_limits**2 / model.eigenvalues) / (
            model.effective_sample_count * INDEPENDENT_VARIANCE
        )
        self._row_count = 0
        self._sums = np.zeros((3, len(model.weights)))  # evidence, value, observed count

    def update(
        self, values: Array, scores: Array, has_verdict: Array, get_label: Callable[[int], Any]
    ) -> Array:
        """Each row's alarm level: its largest moving average as a share of that one's limit.

        Missing values, and rows without a verdict, count as being at the centre.
        """
        spans = split_range(len(values), max(TILE_CELLS // len(self._ewma), MIN_TILE_ROWS))

        def compute_clipped(rows: slice) -> Array:
            signals = self._compute_signals(values[rows], scores[rows], has_verdict[rows])
            return signals.clip(-CLIP_LIMITS, CLIP_LIMITS, out=signals).astype(np.float32)

        levels, p = np.empty(len(values)), values.shape[1]
        for span, clipped in zip(spans, map_in_threads(compute_clipped, spans), strict=True):
            ewma = compute_ewma(clipped, self._ewma)
            self._ewma = ewma[:, -1].copy()
            np.abs(ewma, out=ewma)
            # A prediction is less certain the further the process is from its training range.
            widening = np.sqrt(1 + self._leverage_weights @ ewma[p:] ** 2)
            deviation_levels = ewma[:p].max(axis=0) / np.minimum(widening, MAX_WIDENING)
            levels[span] = np.maximum(deviation_levels, ewma[p:].max(axis=0))
            if not len(alarm_rows := np.flatnonzero(levels[span] > 1)):
                continue
            breaks = np.flatnonzero(np.diff(alarm_rows) > MAX_GAP_ROWS + 1) + 1
            for offsets in np.split(alarm_rows, breaks):
                rows, is_shift = span.start + offsets, deviation_levels[offsets] <= 1
                sums = self._sum_evidence(values[rows], scores[rows], has_verdict[rows], is_shift)
                self._record(int(rows[0]), int(rows[-1]), sums, get_label)
        self._row_count += len(values)
        return levels

    def _compute_signals(self, values: Array, scores: Array, has_verdict: Array) -> Array:
        """Signals × rows, each as a share of its limit."""
        limits = self.limits
        p, signals = values.shape[1], np.empty((len(limits.center), len(values)))
        deviations = compute_deviations(limits.predictor, values)
        np.subtract(deviations.T, limits.center[:p, None], out=signals[:p])
        np.subtract(scores.T, limits.center[p:, None], out=signals[p:])
        signals *= 1 / (limits.sd * limits.limit)[:, None]
        if (is_missing := np.isnan(values)).any():
            signals[:p][is_missing.T] = 0
            signals[:, ~has_verdict] = 0
        return signals

    def _sum_evidence(
        self, values: Array, scores: Array, has_verdict: Array, is_shift: Array
    ) -> Array:
        """For rows in alarm, each variable's sums of evidence, of values and of observed cells."""
        p = values.shape[1]
        evidence = np.abs(self._compute_signals(values, scores, has_verdict)[:p].T)
        evidence *= self.limits.limit[:p]
        # A shift along a component leaves every variable as the others predict. If nothing else
        # alarms, the variable furthest from its mean is named.
        evidence[is_shift] = TIE_BREAK_WEIGHT * self._compute_distances(values[is_shift])
        is_used = ~np.isnan(values) & has_verdict[:, None]
        return np.sum([evidence, np.where(is_used, values, 0), is_used], axis=1)

    def _compute_distances(self, values: Array) -> Array:
        sd = np.where(self._scaling.sd > 0, self._scaling.sd, np.inf)
        return np.nan_to_num(np.abs(values - self._scaling.mean) / sd)

    def _record(self, first: int, last: int, sums: Array, get_label: Callable[[int], Any]) -> None:
        start = self._row_count + first
        if not self.episodes or start - self.episodes[-1].end > MAX_GAP_ROWS + 1:
            self.episodes.append(Episode(start, start, get_label(first)))
            self._sums[...] = 0
        self._sums += sums
        episode, (evidence, totals, counts) = self.episodes[-1], self._sums
        episode.end, episode.end_label = self._row_count + last, get_label(last)
        episode.variable = int(evidence.argmax())
        if len(self.episodes) <= MAX_DETAILED_EPISODES:
            episode.mean_row = totals / np.where(counts > 0, counts, np.nan)
