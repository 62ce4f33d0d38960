"""Charts of a regression: error against k, predicted against observed, and the coefficients."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from pcakit.adapters.alignment import align_rows
from pcakit.analyses.regression.result import RegressionResult
from pcakit.analyses.variables import get_variables
from pcakit.charts.axes import pad_spans
from pcakit.charts.chart import Axis, Chart, Line, Mark, Rule
from pcakit.charts.coloring import build_coloring
from pcakit.charts.display import DisplayKeywords, display_drawing
from pcakit.charts.palette import GRAY, GREEN
from pcakit.charts.scatter import Scatter
from pcakit.charts.scores import require_no_ellipses
from pcakit.charts.style import SampleKeywords, SampleStyle, parse_style
from pcakit.charts.text import format_axis_title, join_sentences, truncate_text
from pcakit.charts.variables import build_signed_chart
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_count, format_names

MAX_LABELED_SAMPLES = 5
MAX_MARKED_COUNTS = 60


def build_error_chart(result: RegressionResult, target: int) -> Chart:
    errors, count = result.validation.errors[:, target], result.n_components
    baseline_error = float(result.performance["rmsecv_of_mean"].iloc[target])
    component_counts = np.arange(1, len(errors) + 1)
    marks: list[Mark] = [
        Line(
            component_counts,
            errors,
            name="Cross-validated",
            has_markers=len(errors) <= MAX_MARKED_COUNTS,
        ),
        Rule("y", baseline_error, "No predictors", GRAY, "dot"),
        Rule(
            "x", count, f"{'Chosen' if result.fitted.chosen else 'Used'}: {count}", GREEN, width=1.2
        ),
    ]
    # Errors from far too many components can be huge, and would flatten the rest.
    top = 1.08 * max(baseline_error, errors[count - 1], min(errors.max(), 2 * baseline_error))
    return Chart(
        f"Prediction error of {_get_target_name(result, target)}",
        Axis("Components", (0.5, len(errors) + 0.5), integer_ticks=True),
        Axis(
            format_axis_title("Root mean squared error", _get_target_unit(result, target)), (0, top)
        ),
        marks,
        f"Errors of samples that were left out, in {result.describe_folds()}.",
        size=(4.3, 2.9),
    )


def build_prediction_chart(
    result: RegressionResult, target: int, style: SampleStyle | None = None
) -> Chart:
    style = style or SampleStyle()
    require_no_ellipses(style)
    observed = result.fitted.targets[:, target]
    predicted = result.validation.predictions[:, result.n_components - 1, target]
    scatter = Scatter([observed, predicted], result.samples.names)
    name = _get_target_name(result, target)
    extrema = np.array([scatter.get_span(0), scatter.get_span(1)])
    (span,) = pad_spans([(extrema.min(), extrema.max())])
    ideal = Line(np.array(span), np.array(span), color=GRAY, dash="dash", width=1.0)
    errors, unit = result.performance.iloc[target], _get_target_unit(result, target)
    chart = Chart(
        f"Predicted against observed {name}",
        Axis(format_axis_title(f"Observed {name}", unit), span),
        Axis(format_axis_title(f"Predicted {name}", unit), span),
        [ideal],
        f"Each sample is predicted from {format_count(result.n_components, 'component')} by a "
        f"model that was fitted without it (error {errors['rmsecv']:.3g}, "
        f"Q² = {errors['q2']:.3f}). The dashed line is perfect prediction.",
        equal_scales=True,
        size=(3.8, 3.8),
    )
    worst = np.argsort(-np.abs(predicted - observed), kind="stable")
    return scatter.add_samples(chart, (0, 1), style, worst, MAX_LABELED_SAMPLES)


def build_coefficient_chart(
    result: RegressionResult, target: int, standardized: bool = True
) -> Chart:
    """By default per standard deviation, the scale on which the findings rank the variables."""
    labels, name = result.fitted.prepared.source.labels, _get_target_name(result, target)
    variables = get_variables(result.model.variables, labels)
    table = result.standardized_coefficients if standardized else result.coefficients
    values = table.to_numpy().reshape(len(table), -1)[:, target]
    step = "standard deviation" if standardized else "unit"
    chart = build_signed_chart(variables, values, f"Coefficients for {name}", f"Change per {step}")
    meaning = f"The change in predicted {name} when a variable rises by one {step}."
    return replace(chart, caption=join_sentences(meaning, chart.caption))


def _get_target_name(result: RegressionResult, target: int) -> str:
    return truncate_text(result.targets[target], 32)


def _get_target_unit(result: RegressionResult, target: int) -> str:
    return result.fitted.prepared.source.labels.units.get(result.targets[target], "")


class RegressionPlots:
    """Each draws on `ax` or a new Matplotlib figure, or with `plotly=True` gives a Plotly figure.
    `target` names one of several; the default is the first."""

    def __init__(self, result: RegressionResult) -> None:
        self._result = result

    def errors(self, target: str | None = None, **keywords: Unpack[DisplayKeywords]) -> Any:
        """Draw the cross-validated error against the number of components."""
        return display_drawing(
            build_error_chart(self._result, self._get_target_index(target)), **keywords
        )

    def predictions(
        self, target: str | None = None, *, color: Any = None, **keywords: Unpack[SampleKeywords]
    ) -> Any:
        """Draw the cross-validated predictions against the observed values."""
        coloring = None if color is None else build_coloring(self._get_column(color, "color"))
        style, remaining = parse_style(keywords, coloring, self._get_column)
        chart = build_prediction_chart(self._result, self._get_target_index(target), style)
        return display_drawing(chart, **remaining)

    def coefficients(
        self,
        target: str | None = None,
        standardized: bool = True,
        **keywords: Unpack[DisplayKeywords],
    ) -> Any:
        """Draw the coefficients per standard deviation, or per unit if not `standardized`."""
        return display_drawing(
            build_coefficient_chart(self._result, self._get_target_index(target), standardized),
            **keywords,
        )

    def _get_column(self, values: Any, keyword: str) -> pd.Series:
        if np.ndim(values) != 1:
            raise PcakitError(f"{keyword}= takes one value for each sample.")
        aligned = align_rows(values, self._result.samples.index, keyword)
        return pd.Series(aligned, name=getattr(values, "name", None))

    def _get_target_index(self, target: str | None) -> int:
        targets = self._result.targets
        if target is not None and target not in targets:
            raise PcakitError(
                f"There is no target {target!r}. Use one of: {format_names(targets)}."
            )
        return 0 if target is None else targets.index(target)
