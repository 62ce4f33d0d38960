"""The sections of a regression's report."""

from functools import partial

import numpy as np
import pandas as pd

from pcakit.analyses.regression.plots import (
    build_coefficient_chart,
    build_error_chart,
    build_prediction_chart,
)
from pcakit.analyses.regression.result import RegressionResult
from pcakit.analyses.variables import get_variables
from pcakit.reports.content import Figure, Hint, SampleDetails, Section, Table
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import format_names

MAX_CHARTED_TARGETS = 6
MAX_LISTED_ROWS = 15
HEADINGS = {
    "rmse": "error in the fit",
    "r2": "R²",
    "rmsecv": "error left out",
    "q2": "Q²",
    "rmsecv_of_mean": "error with no predictors",
}


def build_sections(result: RegressionResult) -> list[Section]:
    performance = Table(
        result.performance.rename(columns=HEADINGS),
        "Errors are root mean squares. Q² is R² for samples that were left out.",
        {"R²": ".3f", "Q²": ".3f"},
    )
    usage = Hint(
        "To predict new samples, run: pcakit transform model.npz FILE. Its column outside marks "
        "those that are unlike the samples here, for which the model extrapolates.",
        "page",
    )
    return [
        Section(
            "How many components", [*_build_figures(result, "errors"), _build_error_table(result)]
        ),
        Section(
            "How well it predicts", [*_build_figures(result, "predictions"), performance, usage]
        ),
        Section(
            "Coefficients",
            [*_build_figures(result, "coefficients"), _build_coefficient_table(result)],
        ),
    ]


def build_sample_details(result: RegressionResult) -> SampleDetails:
    """Each sample's observed targets and cross-validated predictions."""

    def get_table(rows: Array) -> pd.DataFrame:
        predictions = result.validation.predictions[rows, result.n_components - 1]
        columns = {}
        for index, target in enumerate(result.targets[:MAX_CHARTED_TARGETS]):
            columns[f"observed {target}"] = result.fitted.targets[rows, index]
            columns[f"predicted {target}"] = predictions[:, index]
        return pd.DataFrame(columns, result.samples.names[rows])

    return SampleDetails(result.row_count, get_table)


def _build_figures(result: RegressionResult, name: str) -> list[Figure]:
    charts = {
        "errors": build_error_chart,
        "predictions": build_prediction_chart,
        "coefficients": build_coefficient_chart,
    }
    is_multivariate = len(result.targets) > 1
    return [
        Figure(
            f"{name}_{target + 1}" if is_multivariate else name,
            partial(charts[name], result, target),
            in_workbook=name != "coefficients" and target == 0,
            is_static=target == 0,
            is_lead=name == "predictions" and target == 0,
        )
        for target in range(min(len(result.targets), MAX_CHARTED_TARGETS))
    ]


def _build_error_table(result: RegressionResult) -> Table:
    errors, count = pd.DataFrame(result.rmsecv), result.n_components
    first = max(min(count + 3, len(errors)) - MAX_LISTED_ROWS, 0)
    shown = errors.iloc[first : max(count + 3, 8), :MAX_CHARTED_TARGETS]
    truncation = f" rmsecv.csv has all {len(errors):,}." * (shown.shape != errors.shape)
    return Table(shown, f"The cross-validated error for each number; {count} is used.{truncation}")


def _build_coefficient_table(result: RegressionResult) -> Table:
    per_unit = pd.DataFrame(result.coefficients).iloc[:, :MAX_CHARTED_TARGETS]
    per_sd = pd.DataFrame(result.standardized_coefficients)
    intercepts = [f"{value:.6g}" for value in np.atleast_1d(result.model.intercept)]
    caption = (
        f"In original units, with the intercept {format_names(intercepts, MAX_CHARTED_TARGETS)}."
    )
    if len(result.targets) == 1:
        per_unit = pd.DataFrame({"per unit": result.coefficients, "per sd": per_sd.iloc[:, 0]})
    if result.model.preprocessor.steps:
        caption += " They apply to the values after preprocessing."
    if len(per_unit) > MAX_LISTED_ROWS:
        magnitudes = (per_sd.abs() / per_sd.abs().max()).max(axis=1).to_numpy()
        variables = get_variables(result.model.variables, result.fitted.prepared.source.labels)
        per_unit = per_unit.iloc[variables.select_largest(magnitudes, MAX_LISTED_ROWS)]
        caption += " " + variables.describe_selection(
            len(per_unit), "with the largest effects per sd"
        )
    return Table(per_unit, caption)
