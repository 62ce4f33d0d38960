"""The outlier map, and the variables that make one sample extreme."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pcakit.analyses.wording import format_confidence
from pcakit.charts.chart import Axis, Bars, Chart, Mark, Rule
from pcakit.charts.coloring import Group, GroupColoring
from pcakit.charts.palette import CHARCOAL
from pcakit.charts.scatter import LABELED_EXTREME_COUNT, MAX_ALL_LABELED, Scatter, Supplementary
from pcakit.charts.scores import require_no_ellipses
from pcakit.charts.style import SampleStyle
from pcakit.charts.text import join_sentences, truncate_text
from pcakit.charts.variables import ZERO_RULE, Variables, get_rows_height
from pcakit.diagnostics.screening import Screening, split_samples

MAX_BARS = 10
MIN_PERCENT = 2  # of a sample's statistic, for a variable to get a bar
# Not the groups' colours, which mean a group wherever they appear.
VERDICTS = [
    Group(name, color, symbol, name)
    for name, color, symbol in (
        ("Within the limits", "#8c98a4", "circle"),
        ("Exceeds a limit", CHARCOAL, "triangle-up"),
        ("Outlier", "#d92b3a", "diamond"),
    )
]


class OutlierMap:
    """`supplementary` is the table of the supplementary rows' distances and verdicts."""

    def __init__(
        self,
        screening: Screening,
        supplementary: pd.DataFrame | None = None,
        supplementary_groups: pd.Series | None = None,
    ) -> None:
        self.screening, count = screening, screening.samples.count
        self.supplementary, self.supplementary_groups = supplementary, supplementary_groups
        self.t2, self.q, codes = np.empty(count), np.empty(count), np.empty(count, np.uint8)
        self.has_lower_limits = False
        for rows in split_samples(screening.samples):
            columns = screening.compute_columns(rows)
            self.t2[rows], self.q[rows] = columns["t2"], columns["q"]
            codes[rows] = np.maximum(columns["extreme"], 2 * columns["outlier"])
            self.has_lower_limits |= bool((columns["t2_limit"] < screening.limits.t2_limit).any())
        self.verdicts = GroupColoring("", codes, VERDICTS)

    def build_chart(self, title: str, style: SampleStyle) -> Chart:
        require_no_ellipses(style)
        count = len(self.t2)
        limits = self.screening.limits
        t2_limit, q_limit = limits.t2_limit, np.nan if limits.q_limit is None else limits.q_limit
        limit_name = f"{format_confidence(limits.alpha)} limit"
        has_residual = not np.isnan(q_limit)
        columns = [self.t2, self.q] if has_residual else [np.arange(1.0, count + 1), self.t2]
        supplementary = self._build_supplementary(has_residual)
        scatter = Scatter(columns, self.screening.samples.names, supplementary)
        x_max, y_max = (scatter.get_span(dimension)[1] for dimension in (0, 1))
        t2_title = "T² (distance within the model)"
        if has_residual:
            rules: list[Mark] = [Rule("x", t2_limit, limit_name), Rule("y", q_limit)]
            x = Axis(t2_title, _build_span(x_max, t2_limit))
            y = Axis("Q (squared distance from the model)", _build_span(y_max, q_limit))
            meaning = "Far right: a usual pattern, to an unusual degree. High up: an unusual one."
        else:
            rules = [Rule("y", t2_limit, limit_name)]
            x = Axis("Row", (0.5 - 0.03 * x_max, 1.03 * x_max + 0.5), integer_ticks=True)
            y = Axis(t2_title, _build_span(y_max, t2_limit))
            meaning = "The kept components leave no residual to judge, so only T² is shown."
        caption = join_sentences(
            meaning,
            f"About 1 good sample in {1 / limits.alpha:,.0f} exceeds each {limit_name}; an outlier "
            "exceeds a stricter one.",
            "Samples with missing values have lower limits than the lines." * self.has_lower_limits,
            "Supplementary rows are judged by the wider limits for new rows." * bool(supplementary),
        )
        worst, label_count = self.screening.flagged.worst, LABELED_EXTREME_COUNT
        if count <= MAX_ALL_LABELED:  # all are named, unless a far outlier crowds them together
            is_crowded = self.t2.max() > 3 * t2_limit or self.q.max() > 3 * q_limit
            label_count = min(len(worst), count - 1) if is_crowded else count
        chart = scatter.add_samples(
            Chart(title, x, y, [], caption), (0, 1), style, worst, label_count
        )
        return replace(chart, marks=[*chart.marks, *rules])

    def _build_supplementary(self, has_residual: bool) -> Supplementary | None:
        if (table := self.supplementary) is None:
            return None
        t2, q = table["t2"].to_numpy(float), table["q"].to_numpy(float)
        columns = [t2, q] if has_residual else [len(self.t2) + np.arange(1.0, len(t2) + 1), t2]
        excess = np.fmax(t2 / table["t2_limit"], q / table["q_limit"]).to_numpy(float)
        flagged = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > 1)]
        return Supplementary(columns, table.index, self.supplementary_groups, flagged)


def _build_span(largest: float, limit: float) -> tuple[float, float]:
    top = float(np.fmax(largest, limit))
    return -0.02 * top, 1.1 * top


def build_contribution_chart(
    sample: str, contributions: pd.DataFrame, statistic: str, reference: str, variables: Variables
) -> Chart:
    """`statistic` is "t2" or "q". `reference` says what the column "expected" holds."""
    parts = contributions[statistic].to_numpy()
    shares = 100 * parts / (np.maximum(parts, 0).sum() or 1)
    strongest = variables.select_largest(np.abs(shares), MAX_BARS)
    strongest = strongest[np.abs(shares[strongest]) >= min(MIN_PERCENT, np.abs(shares).max())]
    rows = contributions.iloc[strongest]
    names = [
        f"{name}: {value} ({expected})"
        for name, value, expected in zip(
            variables.get_names(strongest, 28), rows["value"], rows["expected"], strict=True
        )
    ]
    symbol = "T²" if statistic == "t2" else "Q"
    bars = Bars(
        np.arange(len(strongest)), shares[strongest], color=VERDICTS[1].color, horizontal=True
    )
    return Chart(
        f"What sets {truncate_text(sample, 30)} apart",
        Axis(f"Share of its {symbol} (%)"),
        Axis(names=names),
        [bars, ZERO_RULE],
        join_sentences(
            f"After each variable comes its value, and in brackets {reference}.",
            variables.describe_selection(len(strongest), "that contribute most"),
        ),
        size=(3.3, get_rows_height(len(strongest))),
    )
