"""A monitoring run as users hold it: its tables, words, charts and report."""

from functools import cached_property, partial

from pcakit.analyses.monitoring.findings import (
    build_findings,
    build_notes,
    describe_methods,
    describe_row,
)
from pcakit.analyses.monitoring.plots import (
    MonitoringPlots,
    build_control_charts,
    build_deviation_chart,
)
from pcakit.analyses.monitoring.result import MonitoringResult
from pcakit.diagnostics.monitoring.contributions import build_contribution_table
from pcakit.options.command import format_shell_command
from pcakit.reports.content import Block, Figure, Heading, Section, Table, Text
from pcakit.runtime.notes import Note, format_count

MAX_TABLE_ROWS, MAX_VARIABLE_ROWS = 30, 5
HEADINGS = {
    "row_count": "rows",
    "mean_t2": "mean T²",
    "mean_q": "mean Q",
    "extreme_share": "extreme",
    "outlier_count": "outliers",
    "alarm_row_count": "rows in alarm",
}


class Monitoring(MonitoringResult):
    """New rows compared with a model. `pcakit.monitor` returns one.

    Attributes
    ----------
    rows : frame
        Each row's T² and Q, their limits, its verdict and its `missing_count`.
    alarms : frame
        Each episode's `start`, `end`, the `variable` most responsible, and its `row_count`.
    batches : DataFrame or None
        A summary of each batch of `group`.
    detection_limits : Series
        The smallest lasting shift of each variable that raises an alarm.
    plot : MonitoringPlots
        `plot()` draws the control charts.
    """

    method_name = "Monitoring"
    model_path: str | None = None

    @property
    def plot(self) -> MonitoringPlots:
        return MonitoringPlots(self)

    @property
    def summary(self) -> str:
        model = self.model
        return (
            f"{format_count(self.row_count, 'row')} of "
            f"{format_count(len(model.weights), 'variable')}, against a model that keeps "
            f"{format_count(model.n_components, 'component')} of "
            f"{format_count(model.row_count, 'training row')}."
        )

    @cached_property
    def findings(self) -> list[str]:
        return build_findings(self)

    @cached_property
    def notes(self) -> list[Note]:
        return build_notes(self)

    @property
    def methods(self) -> str:
        return describe_methods(self)

    @property
    def command(self) -> str:
        """The model is the first argument. Without a path, it is the one saved with the results."""
        command = super().command
        if command.startswith("pcakit."):
            return command.replace("(", "(model, ", 1)
        prefix = format_shell_command(self.subcommand, [self.model_path or "model.npz"], {})
        return command.replace(f"pcakit {self.subcommand}", prefix, 1)

    def build_sections(self) -> list[Section]:
        charts = Figure(
            "control_charts", partial(build_control_charts, self), is_static=True, is_lead=True
        )
        sections = [Section("Control charts", [charts])]
        if self.scan.tracker.episodes:
            sections.append(Section("Alarms", self._build_alarm_blocks()))
        if (batches := self.batches) is not None:
            caption = ""
            if len(batches) > MAX_TABLE_ROWS:
                caption = f"The {MAX_TABLE_ROWS} worst of {len(batches):,}; batches.csv has all."
                batches = batches.nlargest(MAX_TABLE_ROWS, ["alarm_row_count", "extreme_share"])
            table = Table(batches.rename(columns=HEADINGS), caption, {"extreme": ".1%"})
            sections.append(Section(f"Batches by {self.group}", [table]))
        limits = self.detection_limits.to_frame("detection limit")
        text = "A variable raises an alarm once it stays this far from what the others predict."
        blocks: list[Block] = [Text(text, "page"), Table(limits[:MAX_TABLE_ROWS], where="page")]
        return [*sections, Section("Detection limits", blocks)]

    def _build_alarm_blocks(self) -> list[Block]:
        alarms, caption = self.tables()["alarms"], ""
        if len(alarms) > MAX_TABLE_ROWS:
            caption = f"The first {MAX_TABLE_ROWS} of {len(alarms):,}; alarms.csv has all."
        blocks: list[Block] = [Table(alarms[:MAX_TABLE_ROWS].rename(columns=HEADINGS), caption)]
        for number, episode in enumerate(self.scan.tracker.episodes, 1):
            if episode.mean_row is None:
                break
            table = build_contribution_table(self.model, episode.mean_row)
            title = f"Alarm {number}, from {describe_row(episode.start_label.time)}"
            blocks += [
                Heading(title),
                Figure(f"alarm_{number}", partial(build_deviation_chart, table, title)),
                Table(table[:MAX_VARIABLE_ROWS], "Means over the rows in alarm.", where="page"),
            ]
        return blocks
