"""Removes subtotals from a table that has been read, and cautions about rows that resemble them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from pcakit.readers.cells import format_label, is_date
from pcakit.readers.columns.sampling import estimate_resolution
from pcakit.readers.derived import subtotals
from pcakit.readers.derived.statistics import count_statistic_rows
from pcakit.readers.layout.footer import find_summary_labels, mentions_summary
from pcakit.readers.raw_table import RawTable, select_sample_rows, to_list
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import Note, format_count, format_names

_MAX_NAMED_ROWS = 20
_MAX_ROW_COUNT, _MAX_CELL_COUNT = 100_000, 20_000  # that are searched


def check_summary_rows(
    table: RawTable, values: Array, label_columns: Sequence[Any], *, keeps_all: bool
) -> tuple[list[int], list[Note]]:
    """The indices of the rows to remove from a block of `table`, and the notes on its rows."""
    samples = list(map(_sample_labels, label_columns))
    cautions = [note for labels in samples for note in _describe_unlike_labels(labels)]
    has_repeats = bool(samples) and len(set(samples[-1])) < len(samples[-1])
    # Searching would double the time of a small fit, so the labels of a frame must give a reason.
    is_searched = not table.is_typed or cautions or has_repeats
    is_whole_table = len(values) >= 0.8 * table.row_count
    if keeps_all or not (is_searched and is_whole_table):
        return [], cautions
    if not (rows := _find_totals(values, label_columns)):
        return [], cautions
    note = _describe_totals(rows, label_columns, are_removed=not table.is_frame)
    return [] if table.is_frame else rows, [note]


def _find_totals(values: Array, label_columns: Sequence[Any]) -> list[int]:
    """The indices of the rows that are computed from other rows."""
    if not 4 <= len(values) <= _MAX_ROW_COUNT or values.shape[1] < 2:
        return []
    values = values[:, : max(12, _MAX_CELL_COUNT // len(values))].astype(np.float64, copy=False)

    def is_labelled(row: int) -> bool:
        label = _format_row_label(label_columns, row)
        return bool(label_columns) and (not label or mentions_summary(label))

    steps = estimate_resolution(values)
    if count := count_statistic_rows(values, steps):
        return list(range(len(values) - count, len(values)))
    if count := count_statistic_rows(values[::-1], steps):
        return list(range(count))
    return subtotals.find_summary_rows(values, steps, is_labelled)


def _describe_totals(rows: list[int], label_columns: Sequence[Any], *, are_removed: bool) -> Note:
    names = [
        _format_row_label(label_columns, row) or f"row {row + 1}" for row in rows[:_MAX_NAMED_ROWS]
    ]
    listed = format_names([repr(name) for name in names], _MAX_NAMED_ROWS, len(rows))
    count = format_count(len(rows), "row")
    if are_removed:
        text = f"Set aside {count} with the sum, mean or another statistic of other rows"
        return Note(f"{text}: {listed}.", hint="{footer:0} keeps every row.", redacted=f"{text}.")
    text = f"Analysed {count} with the sum, mean or another statistic of other rows"
    return Note(f"{text}: {listed}. Remove such rows.", "caution", redacted=f"{text}.")


def _sample_labels(column: Any) -> list[str]:
    rows = select_sample_rows(len(column))
    values = to_list(column if len(rows) == len(column) else column[rows])
    return [value for value in values if isinstance(value, str)]


def _describe_unlike_labels(labels: Sequence[str]) -> list[Note]:
    """A caution about samples that are named like summaries, or by a word among dates."""
    counts = Counter(labels)
    # Many rows called 'Average' are a rating.
    names = [name for name in find_summary_labels(counts) if counts[name] <= len(labels) / 4 + 1]
    if len(labels) > 4 and is_date(labels[0]) and is_date(labels[-1]):
        words = [name for name in counts if name and not any(map(str.isdigit, name))]
        names += [word for word in words if word not in names and len(words) < len(counts) / 4]
    if not names:
        return []
    text = f"Analysed as samples, though named like summaries: {format_names(names)}."
    return [
        Note(f"{text} If they are computed from the others, delete them.", "caution", redacted="")
    ]


def _format_row_label(label_columns: Sequence[Any], row: int) -> str:
    labels = (format_label(to_list(column[np.array([row])])[0]) for column in label_columns)
    return " ".join(filter(None, labels))
