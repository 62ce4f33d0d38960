"""What a monitoring run says in words."""

import numpy as np

from pcakit.analyses.monitoring.result import MonitoringResult
from pcakit.analyses.wording import select_form
from pcakit.charts.text import format_name
from pcakit.diagnostics.monitoring.alarms import MAX_GAP_ROWS, Episode
from pcakit.diagnostics.monitoring.contributions import build_contribution_table
from pcakit.diagnostics.monitoring.ewma import FALSE_ALARM_RATE, SERIES_LENGTH, SMOOTHING
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.runtime.version import __version__

MAX_USEFUL_LIMIT = 5.0  # in standard deviations of a variable's deviation


def build_findings(result: MonitoringResult) -> list[str]:
    episodes, counts = result.scan.tracker.episodes, result.scan.counts
    rows = format_count(result.row_count, "row")
    if not counts["verdict_count"]:
        return [f"Nothing could be monitored: too many values are missing in all {rows}."]
    findings = [f"{format_count(len(episodes), 'alarm')} in {rows}."]
    if not episodes:
        findings = [f"No alarm in {rows}: no variable or component moved away for long."]
    detailed = [episode for episode in episodes if episode.mean_row is not None]
    findings += [_describe_episode(result, episode) for episode in detailed]
    findings.append(_describe_verdicts(result))
    if unjudged_count := result.row_count - counts["verdict_count"]:
        verb = select_form(unjudged_count, "has", "have")
        findings.append(
            f"{format_count(unjudged_count, 'row')} {verb} too many missing values for a verdict."
        )
    if result.batches is not None and episodes:
        alarmed = result.batches.index[result.batches["alarm_row_count"] > 0]
        findings.append(f"By {result.group}, the alarms are in {format_names(list(alarmed))}.")
    return findings


def describe_row(label: object) -> str:
    """A row's time or name, or its number."""
    return f"row {label}" if isinstance(label, int | np.integer) else format_name(label)


def _describe_episode(result: MonitoringResult, episode: Episode) -> str:
    assert episode.mean_row is not None
    variable = result.model.variables[episode.variable]
    deviation = build_contribution_table(result.model, episode.mean_row).loc[variable, "deviation"]
    start, end = describe_row(episode.start_label.time), describe_row(episode.end_label.time)
    if episode.end == result.row_count - 1:
        end = "the last row"
    span = f"At {start}" if episode.start == episode.end else f"From {start} to {end}"
    text = f"{span}, {variable} is the variable most responsible"
    if np.isnan(deviation):
        return f"{text}."
    return (
        f"{text}: it is {abs(deviation):.3g} {'above' if deviation > 0 else 'below'} the value "
        "that the other variables predict, on average."
    )


def _describe_verdicts(result: MonitoringResult) -> str:
    counts, limits = result.scan.counts, result.model.limits
    assert limits is not None
    shares = [
        f"{counts[f'{name}_exceeded_count'] / counts['verdict_count']:.1%} the {title} limit"
        for name, title in (("t2", "T²"), ("q", "Q"))
        if name in result.scan.trends
    ]
    outlier_count = counts["outlier_count"]
    outliers = select_form(outlier_count, "is an outlier", "are outliers")
    outliers = f"{outlier_count:,} {outliers}" if outlier_count else "None is an outlier"
    return (
        f"Of the rows, {' and '.join(shares).replace('%', '% exceed', 1)}, where "
        f"{100 * limits.alpha:g}% is expected. {outliers}."
    )


def build_notes(result: MonitoringResult) -> list[Note]:
    notes = list(dict.fromkeys([*result.source.labels.notes, *result.scan.step_notes]))
    limits = result.model.alarm_limits
    if incomplete_count := result.scan.counts["incomplete_count"]:
        statement = (
            f"{format_count(incomplete_count, 'row')} had missing values. Their limits are for "
            "the values that were observed."
        )
        notes.append(Note(statement, "prepared"))
    if limits is None:
        statement = (
            "This model holds no calibration of the alarms on its training series, so they "
            "assume independent rows. Autocorrelated rows will raise false alarms."
        )
        hint = "Analyse a series of 100 or more healthy rows, in time order, for a new model."
        notes.append(Note(statement, "caution", hint=hint))
    elif np.median(limits.limit[: len(result.model.weights)]) > MAX_USEFUL_LIMIT:
        statement = (
            "The training series is short, or wanders slowly for its length, so only large "
            "faults raise an alarm."
        )
        notes.append(Note(statement, "caution", hint="Train on a longer healthy series."))
    return notes


def describe_methods(result: MonitoringResult) -> str:
    model = result.model
    assert model.limits is not None
    calibration = "were calibrated on held-out runs of the training series"
    if model.alarm_limits is None:
        calibration = "assume independent normal rows, and were set"
    sentences = [
        f"{format_count(result.row_count, 'row')}, in the order given, were compared with a PCA of "
        f"{format_count(len(model.weights), 'variable')} and "
        f"{format_count(model.row_count, 'training row')} that keeps "
        f"{format_count(model.n_components, 'component')}, using pcakit {__version__}.",
        *model.preprocessor.describe(),
        f"Hotelling's T² and the squared residual Q were tested against the model's "
        f"{100 * (1 - model.limits.alpha):g}% limits.",
        "Each variable's deviation from the value that the others predict, and each component's "
        f"score, were smoothed by an exponentially weighted moving average (λ = {SMOOTHING}).",
        f"Its limits {calibration} so that about {FALSE_ALARM_RATE:.0%} of healthy series of "
        f"{SERIES_LENGTH:,} rows have an alarm.",
        f"Alarms up to {MAX_GAP_ROWS} rows apart were merged, and attributed to a variable by "
        "reconstruction-based contributions (Alcala and Qin, 2009).",
    ]
    return " ".join(sentences)
