"""A PCA's additions to the details of a selected sample: its distances, verdict and reasons."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pcakit.analyses.pca.charts import PcaCharts
from pcakit.analyses.pca.outlier_charts import VERDICTS
from pcakit.analyses.pca.result import PcaResult
from pcakit.analyses.pca.values import format_reasons
from pcakit.analyses.scores.charts import MAX_DESCRIBED_COMPONENTS
from pcakit.analyses.scores.sample_details import build_sample_details, build_value_table
from pcakit.reports.content import SampleDetails
from pcakit.runtime.arrays import Array


def build_pca_sample_details(charts: PcaCharts) -> SampleDetails:
    """Supplementary rows follow the fitted ones."""
    result = charts.result
    fitted = build_sample_details(charts, partial(_get_screening_columns, result))
    source = result.prepared_supplementary_rows
    if source is None:
        return fitted

    def append_supplementary(rows: Array, get_fitted: Any, table: pd.DataFrame) -> pd.DataFrame:
        is_fitted = rows < fitted.count
        return pd.concat([get_fitted(rows[is_fitted]), table.iloc[rows[~is_fitted] - fitted.count]])

    def get_table(rows: Array) -> pd.DataFrame:
        return append_supplementary(rows, fitted.get_table, _build_supplementary_table(charts))

    def get_values(rows: Array) -> pd.DataFrame:
        values = source.block.to_numpy()
        table = build_value_table(result, values, result.unmeasured_cells.find_new_reasons(source))
        return append_supplementary(rows, fitted.get_values, table)

    count = fitted.count + source.n_rows
    return SampleDetails(count, get_table, get_values if fitted.get_values else None)


def _describe_distances(columns: Mapping[str, Any]) -> dict[str, Any]:
    t2, q = (np.asarray(columns[name], float) for name in ("t2", "q"))
    is_extreme, is_outlier = (
        pd.array(columns[name], "boolean").to_numpy(bool, na_value=False)
        for name in ("extreme", "outlier")
    )
    names = np.array([verdict.name for verdict in VERDICTS], object)
    verdicts = np.where(
        np.isnan(np.asarray(columns["t2_limit"], float)),
        None,
        names[np.maximum(is_extreme, 2 * is_outlier)],
    )
    return {"T²": t2, "Q": q, "verdict": verdicts}


def _get_screening_columns(result: PcaResult, rows: Array) -> dict[str, Any]:
    reasons: dict[Any, list[str]] = {}
    table = format_reasons(result, result.outlier_reasons.set_index("sample"))
    for sample, variable, value, expected, reference, _ in table.itertuples():
        reasons.setdefault(sample, []).append(f"{variable} is {value} ({reference} is {expected})")
    columns = _describe_distances(result.screening.compute_columns(rows))
    is_flagged = np.isin(rows, result.screening.flagged.worst)
    texts = np.full(len(rows), None, object)
    names = result.samples.names[rows[is_flagged]]
    texts[is_flagged] = ["; ".join(reasons.get(name, ())) or None for name in names]
    return columns | {"reasons": texts}


def _build_supplementary_table(charts: PcaCharts) -> pd.DataFrame:
    scores, verdicts = charts.result.supplementary_scores, charts.result.supplementary_outliers
    assert scores is not None and verdicts is not None
    table = scores.iloc[:, :MAX_DESCRIBED_COMPONENTS].assign(**_describe_distances(verdicts))
    if (groups := charts.get_supplementary_groups()) is not None:
        table[str(groups.name)] = groups.to_numpy(object)
    return table.assign(role="supplementary").set_axis(charts.result.supplementary_names)
