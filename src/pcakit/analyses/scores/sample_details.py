"""What the report's page shows of a sample that the reader selects."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pcakit.analyses.scores.charts import ScoreCharts
from pcakit.analyses.scores.imputation import REASONS
from pcakit.analyses.scores.result import ScoreResult
from pcakit.analyses.variables import get_display_names
from pcakit.charts.text import format_axis_title, format_number
from pcakit.fitting.excerpts import read_rows
from pcakit.reports.content import SampleDetails
from pcakit.runtime.arrays import Array


def build_sample_details(
    charts: ScoreCharts[Any],
    get_extra_columns: Callable[[Array], dict[str, Any]] | None = None,
) -> SampleDetails:
    """The scores on the map's axes, and only the metadata that can colour the map."""
    result = charts.result

    def get_table(rows: Array) -> pd.DataFrame:
        views, samples = charts.build_views(), result.output_samples
        columns = {c.title: c.get_values(rows) for c in views.colorings if c is not None}
        columns |= {f"PC{i + 1}": samples.scores[rows, i] for i in views.components}
        columns |= get_extra_columns(rows) if get_extra_columns else {}
        return pd.DataFrame(columns, samples.names[rows])

    def get_values(rows: Array) -> pd.DataFrame:
        values = read_rows(result.fitted.prepared.source, rows)
        return build_value_table(result, values, result.unmeasured_cells.find_reasons(rows))

    return SampleDetails(
        result.row_count, get_table, get_values if result.options.include_data else None
    )


def build_value_table(result: ScoreResult[Any], values: Array, reasons: Array) -> pd.DataFrame:
    """Prepared rows in the input's terms. A cell that was not measured shows its reason."""
    variables = result.original_variables
    table = pd.DataFrame(variables.decode_levels(variables.preprocessor.invert(values)))
    table = table.infer_objects()
    for index in np.flatnonzero(reasons.any(axis=0)):
        is_numeric = index < variables.numeric_count
        texts = table[index].map(format_number) if is_numeric else table[index]
        table[index] = np.where(reasons[:, index], REASONS[reasons[:, index]], texts)
    names = get_display_names(variables.names, result.labels)
    units = [result.units.get(name, "") for name in variables.names]
    headings = [
        format_axis_title(*pair) if pair[1] else pair[0] for pair in zip(names, units, strict=True)
    ]
    return table.set_axis(headings, axis=1)
