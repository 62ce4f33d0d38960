"""Cells as text: with their units, and never as measurements if they were not measured."""

from typing import Any

import numpy as np
import pandas as pd

from pcakit.analyses.pca.result import PcaResult
from pcakit.analyses.scores.imputation import REASONS
from pcakit.analyses.variables import get_display_names
from pcakit.charts.text import format_name, format_number


def format_sample_names(names: pd.Index) -> list[str]:
    """Name samples in a sentence, where a bare number would read as a count."""
    return [f"row {name}" if names.dtype.kind in "iu" else format_name(name) for name in names]


def format_reasons(result: PcaResult, reasons: pd.DataFrame) -> pd.DataFrame:
    """Format rows of `outlier_reasons`."""
    names = reasons["variable"].tolist()
    statuses = reasons.get("status", [""] * len(names))
    all_names = result.original_variables.names
    display_names = dict(zip(all_names, get_display_names(all_names, result.labels), strict=True))
    columns = {
        "variable": [display_names[name] for name in names],
        "value": format_cells(result, names, reasons["value"], statuses),
        "expected": format_cells(result, names, reasons["expected"]),
        "expected is": reasons["expected_is"].to_numpy(),
        "share": reasons["share"].to_numpy(),
    }
    return pd.DataFrame(columns, reasons.index)


def format_contributions(result: PcaResult, row_index: int, statistic: str) -> pd.DataFrame:
    """A sample's contributions to `statistic`, with its values and their references as text."""
    parts = result.compute_contributions(np.array([row_index]))
    names = result.original_variables.names
    references = parts.means if statistic == "t2" else parts.possible_fits
    return parts.build_sample_table().assign(
        value=format_cells(result, names, parts.values[0], REASONS[parts.statuses[0]]),
        expected=format_cells(result, names, references[0]),
    )


def format_cells(
    result: PcaResult, names: list[str], values: Any, statuses: Any = None
) -> list[str]:
    """Format a value of each named variable. A cell with a status shows that instead."""
    units = result.units
    texts = [
        value
        if isinstance(value, str)
        else f"{format_number(value)} {units.get(name, '')}".rstrip()
        for name, value in zip(names, values, strict=True)
    ]
    if statuses is None:
        return texts
    return [status or text for status, text in zip(statuses, texts, strict=True)]
