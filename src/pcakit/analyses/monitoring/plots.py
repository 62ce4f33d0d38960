"""The charts of a monitoring run."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from pcakit.analyses.monitoring.result import MonitoringResult
from pcakit.charts.chart import Chart, Grid
from pcakit.charts.display import DisplayKeywords, display_drawing
from pcakit.charts.series import build_series_chart, stack_charts
from pcakit.charts.variables import Variables, build_signed_chart
from pcakit.runtime.errors import PcakitError

TITLES = {"t2": "T²", "q": "Q", "alarm_level": "Alarm level"}
CAPTIONS = {
    "t2": "T² is a row's distance from the centre along the components.",
    "q": "Q is a row's squared distance from the components.",
    "alarm_level": "The alarm level is the largest ratio of a moving average to its limit.",
}


class MonitoringPlots:
    """Each method returns Matplotlib axes, or a figure for a grid. Every one takes `ax=`,
    `plotly=` and `caption=`."""

    def __init__(self, result: MonitoringResult) -> None:
        self._result = result

    def __call__(self, **keywords: Unpack[DisplayKeywords]) -> Any:
        """T², Q and the alarm level against time or row order, with the alarms shaded."""
        return display_drawing(build_control_charts(self._result), **keywords)

    def t2(self, **keywords: Unpack[DisplayKeywords]) -> Any:
        """The control chart of T²."""
        return display_drawing(build_control_chart(self._result, "t2"), **keywords)

    def q(self, **keywords: Unpack[DisplayKeywords]) -> Any:
        """The control chart of Q."""
        if "q" not in self._result.scan.trends:
            raise PcakitError("The model keeps every component, so Q is always 0. Plot t2.")
        return display_drawing(build_control_chart(self._result, "q"), **keywords)

    def alarm_level(self, **keywords: Unpack[DisplayKeywords]) -> Any:
        """The statistic that raises an alarm when it exceeds 1."""
        return display_drawing(build_control_chart(self._result, "alarm_level"), **keywords)

    def contributions(self, sample: Any, **keywords: Unpack[DisplayKeywords]) -> Any:
        """Each variable's deviation in the row `sample`, in standard deviations."""
        table = self._result.contributions(sample)
        return display_drawing(build_deviation_chart(table, f"Deviations of {sample}"), **keywords)


def build_control_charts(result: MonitoringResult) -> Grid:
    names = [name for name in TITLES if name in result.scan.trends]
    charts = [build_control_chart(result, name) for name in names]
    caption = " ".join([*(CAPTIONS[name] for name in names), *_describe_drawing(result)])
    return stack_charts("Control charts", charts, caption)


def build_control_chart(result: MonitoringResult, name: str) -> Chart:
    trend, episodes, limits = (
        result.scan.trends[name],
        result.scan.tracker.episodes,
        result.model.limits,
    )
    assert limits is not None
    bounds = [label.time for item in episodes for label in (item.start_label, item.end_label)]
    x = _convert_to_times([*trend.times, *bounds])
    if x is None:
        rows = [row for item in episodes for row in (item.start, item.end)]
        x = pd.Index(
            np.append(trend.rows, rows) + (result.source.labels.sample_heading is not None)
        )
    point_count = len(trend.rows)
    limit = {"Alarm limit": 1.0}
    if name != "alarm_level":
        limit = {f"{100 * (1 - limits.alpha):g}% limit": getattr(limits, f"{name}_limit")}
    return build_series_chart(
        x[:point_count],
        trend.values,
        title=f"Control chart: {TITLES[name]}",
        y_title=TITLES[name],
        limits=limit,
        episodes=list(zip(x[point_count::2], x[point_count + 1 :: 2], strict=True)),
        names=[str(time) for time in trend.times],
        caption=" ".join([CAPTIONS[name], *_describe_drawing(result)]),
    )


def build_deviation_chart(contributions: pd.DataFrame, title: str) -> Chart:
    observed = contributions.dropna()
    if observed.empty:
        raise PcakitError("Every value of this row is missing, so it has no contributions.")
    sizes = np.sign(observed["deviation"]) * np.sqrt(observed["contribution"])
    quantity = "Deviation from the prediction (standard deviations)"
    return build_signed_chart(Variables(list(observed.index)), sizes.to_numpy(), title, quantity)


def _describe_drawing(result: MonitoringResult) -> list[str]:
    sentences, run_length = [], result.scan.trends["t2"].run_length
    if run_length > 2:
        sentences.append(f"The lines join the extrema of runs of up to {run_length:,} rows.")
    if result.scan.counts["incomplete_count"]:
        sentences.append("Incomplete rows are rescaled to the limits of complete ones.")
    return sentences


def _convert_to_times(labels: list[Any]) -> pd.Index | None:
    """The labels as a time index or, if they are numbers, as they are. None for other names."""
    index = pd.Index(labels, tupleize_cols=False)
    if index.inferred_type in ("string", "date"):
        index = pd.to_datetime(index, errors="coerce", format="ISO8601", utc=True)
    is_usable = isinstance(index, pd.PeriodIndex) or index.dtype.kind in "Miuf"
    if not is_usable or index.hasnans:
        return None
    return index
