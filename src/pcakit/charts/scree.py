"""The scree chart."""

from collections.abc import Mapping

import numpy as np

from pcakit.charts.chart import Axis, Bars, Chart, Dash, Line, Mark, Rule
from pcakit.charts.palette import GRAY, GREEN, INDIGO, INK, OLIVE, ORANGE, PALE, PINK, RED, SKY
from pcakit.charts.text import join_sentences
from pcakit.runtime.arrays import Array

MAX_BARS = 20
CUT_STYLES: list[tuple[str, Dash]] = [
    (GREEN, "dash"),
    (ORANGE, "dashdot"),
    (PINK, "dot"),
    (SKY, "dash"),
    (GRAY, "dashdot"),
    (INDIGO, "dot"),
    (OLIVE, "dash"),
    (RED, "dashdot"),
]


def build_scree_chart(
    shares: Array,
    kept_count: int,
    cuts: Mapping[str, int] | None = None,
    noise: Array | None = None,
    interval: tuple[Array, Array] | None = None,
) -> Chart:
    """`noise` and the ends of `interval` are shares of the variance too, for leading components.
    `cuts` maps each retention rule's name to the count that it keeps."""
    percents = 100 * shares[:MAX_BARS]
    numbers = np.arange(1, len(percents) + 1)
    marks: list[Mark] = [Bars(numbers[:kept_count], percents[:kept_count], "Kept")]
    if kept_count < len(percents):
        marks.append(Bars(numbers[kept_count:], percents[kept_count:], "Not kept", PALE))
    y_max, captions = percents[0], []
    if len(shares) > MAX_BARS:
        captions.append(f"The first {MAX_BARS} of {len(shares):,} computed components are shown.")
    cumulative = numbers, percents.cumsum()
    marks.append(Line(*cumulative, None, "Cumulative", INK, has_markers=True, on_right_axis=True))
    if interval is not None:
        low, high = (100 * ends[:MAX_BARS].clip(0, 1) for ends in interval)
        whiskers = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
        marks.append(Line(np.repeat(numbers[: len(low)], 3), whiskers, color=INK, width=0.9))
        y_max = max(y_max, high.max())
        captions.append("Whiskers are 95% bootstrap intervals of the eigenvalues.")
    if noise is not None and len(noise):
        levels = 100 * noise[: len(percents)]
        is_single = len(levels) == 1
        marks.append(
            Line(numbers[: len(levels)], levels, None, "Noise", RED, has_markers=is_single)
        )
        y_max = max(y_max, levels.max())
        captions.append("Noise is the 95th percentile for unrelated variables (parallel analysis).")

    cuts = cuts or {}
    for count, (color, dash) in zip(sorted(set(cuts.values())), CUT_STYLES, strict=False):
        rules = [rule for rule, rule_count in cuts.items() if rule_count == count]
        if count <= len(percents):
            name = "\n".join(f"{rule}: {count}" for rule in rules)
            marks.append(Rule("x", count + 0.5, name, color, dash, 1.2))
        else:
            captions.append(f"Off the chart, at {count:,}: {', '.join(rules)}.")
    if any(isinstance(mark, Rule) for mark in marks):
        captions.append("Each vertical line follows the last component that its rule keeps.")
    return Chart(
        "Variance of each component",
        Axis("Component", (0.35, len(percents) + 0.65), integer_ticks=True),
        Axis("Variance explained (%)", (0, 1.05 * y_max)),
        marks,
        join_sentences(*captions),
        right=Axis("Cumulative variance (%)", (0, 105)),
        size=(min(1.6 + 0.5 * len(percents), 4.3), 2.9),
    )
