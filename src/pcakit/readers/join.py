"""Joins a separate table of metadata to the samples, by their names."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import format_label, quote_cell, to_cell
from pcakit.readers.columns.numbers import read_numbers_if_possible
from pcakit.readers.columns.plan import ColumnPlan
from pcakit.readers.columns.profile import TableProfile
from pcakit.readers.columns.types import ColumnType, has_significant_spelling
from pcakit.readers.columns.view import BlockView
from pcakit.readers.formats.input_file import InputFile, open_frame
from pcakit.readers.headings import normalize_whitespace
from pcakit.readers.raw_table import RawTable, to_list, to_object_array
from pcakit.readers.request import ReadRequest
from pcakit.readers.selection import ColumnFinder
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count, format_names


class MetadataJoin:
    """Serves one pass over the samples at a time; `start_pass` begins another."""

    def __init__(self, request: ReadRequest) -> None:
        self._request = request
        given = request.options
        # Its layout is unrelated to that of the data, and a sample with no facts is not a footer.
        options = ReadingOptions(
            na=given.na,
            drop=given.drop,
            encoding=given.encoding,
            hidden_rows="include",
            footer=0,
            short_rows=True,
        )
        table = _open_metadata(given.metadata, options)
        profile = TableProfile(table, ReadRequest(options, request.keep_out, variables=()))
        self._title, self._names, self._finder = table.title, profile.names, profile.finder
        self._short_title = (
            Path(given.metadata).name if isinstance(given.metadata, str) else table.title
        )
        unread = profile.find_columns(ColumnType.EMPTY, ColumnType.NESTED, ColumnType.DROPPED)
        used = [column for column in range(len(table.names)) if column not in unread]
        numeric = [
            column
            for column in profile.find_columns(ColumnType.MEASUREMENT)
            if not has_significant_spelling(profile.sampler.get_cells(column))
            or profile.sampler.compute_distinct_share(column) > 0.6
        ]
        plan = ColumnPlan(profile.names, profile.sampler.detect_decimal_mark(numeric))
        self._labels: dict[int, list[Any]] = {column: [] for column in used}
        self._values: dict[int, list[Any]] = {column: [] for column in used}
        for block in table.iter_blocks([], plan.decimal, None):
            view = BlockView(table, plan, block, numeric, profile.get_names(numeric))
            numbers = read_numbers_if_possible(view, options)
            for column in used:
                labels = to_list(block.get_labels(column))
                self._labels[column] += labels
                self._values[column] += to_list(numbers[column]) if column in numbers else labels
        self._key_columns: list[int] = []
        self._rows: dict[str, int] = {}
        self._result_names: dict[int, str] = {}
        self.start_pass()

    def start_pass(self) -> None:
        self._matched_rows: set[int] = set()
        self._unmatched_examples: list[str] = []
        self._unmatched_count = 0

    def remove_joined_items(self, request: ReadRequest, table: RawTable) -> ReadRequest:
        """`request` without the names that only this table has."""
        finder, options = ColumnFinder(table.names, table.title), request.options

        def keep_items(items: Sequence[str]) -> tuple[str, ...]:
            return tuple(
                item
                for item in items
                if finder.match_columns(item) or not self._finder.match_columns(item)
            )

        changes = {
            name: keep_items(self._finder.split_items(finder.split_items(getattr(options, name))))
            for name in ("exclude", "drop", "categorical")
        }
        return replace(request.with_options(**changes), keep_out=keep_items(request.keep_out))

    def select_names(self, items: Sequence[str]) -> list[str]:
        """The names in the result of the joined columns that option items select."""
        columns = self._finder.select_columns(items)
        return [name for column, name in self._result_names.items() if column in columns]

    def get_columns(
        self, samples: Any, id_names: Sequence[str], taken: Collection[str]
    ) -> dict[str, Array]:
        """The metadata of these samples, under names that are not `taken`."""
        if samples is None:
            raise PcakitError(
                f"The samples have no names to join {self._title} by.",
                remedies=self._suggest_transposing(),
                hint="Name their column with {id}.",
            )
        keys = list(map(_format_key, to_list(samples)))
        if not self._key_columns:
            self._choose_key(keys, id_names)
        rows = [self._rows.get(key, -1) for key in keys]
        self._matched_rows.update(rows)
        unmatched = [key for key, row in zip(keys, rows, strict=True) if row < 0]
        self._unmatched_count += len(unmatched)
        self._unmatched_examples = (self._unmatched_examples + unmatched)[:8]
        # A requested column is named as it was spelled in the request.
        spellings = {self._finder.find_column(name): name for name in self._request.keep_out}
        joined = {}
        for column, values in self._values.items():
            name = spellings.get(column, self._names[column])
            if column not in self._key_columns or (column in spellings and name not in taken):
                name = self._result_names[column] = f"{name} (2)" if name in taken else name
                joined[name] = _to_array([values[row] if row >= 0 else None for row in rows])
        return joined

    def build_notes(self) -> list[Note]:
        title = self._short_title
        keys = format_names([self._names[column] for column in self._key_columns])
        notes = [Note(f"Joined {title} to the samples by {keys}.")]
        if self._unmatched_count:
            text = f"No row in {title} for {format_count(self._unmatched_count, 'sample')}"
            examples = format_names(self._unmatched_examples)
            statement = f"{text}, such as {examples}; they are analysed with blank metadata."
            notes.append(Note(statement, "caution", redacted=f"{text}."))
        if unused := [key for key, row in self._rows.items() if row not in self._matched_rows]:
            text = f"No sample for {format_count(len(unused), 'row')} of {title}"
            notes.append(Note(f"{text}: {format_names(unused)}.", redacted=f"{text}."))
        return notes

    def _suggest_transposing(self) -> list[Remedy]:
        options = self._request.options
        if options.transpose or options.long or options.long_columns:
            return []
        return [Remedy("if its names are the headings of the data", transpose=True)]

    def _choose_key(self, samples: list[str], id_names: Sequence[str]) -> None:
        """The columns headed like those that name the samples, or else the one with most names."""
        names = set(samples) - {""}
        keys: dict[tuple[int, ...], list[str]] = {
            (column,): list(map(_format_key, labels)) for column, labels in self._labels.items()
        }
        same = tuple(j for j in self._finder.find_named_columns(id_names) if j in self._labels)
        if len(same) > 1:
            keys[same] = list(map(" ".join, zip(*(keys[(j,)] for j in same), strict=True)))
        overlaps = {columns: len(names.intersection(values)) for columns, values in keys.items()}
        best = max(overlaps, key=lambda c: (c == same and overlaps[c] > 0, overlaps[c]), default=())
        if not overlaps.get(best):
            raise PcakitError(
                f"No column of {self._title} holds the names of the samples "
                f"({format_names(samples, 3)}).",
                remedies=self._suggest_transposing(),
                hint="Otherwise spell them alike in both tables, or name their column with {id}.",
            )
        if repeats := [key for key, count in Counter(keys[best]).items() if key and count > 1]:
            raise PcakitError(
                f"Column {quote_cell(self._names[best[0]])} of {self._title} has more than one row "
                f"for {format_names(repeats)}. Keep one row for each sample."
            )
        self._key_columns = list(best)
        self._rows = {key: row for row, key in enumerate(keys[best]) if key}


def _open_metadata(given: Any, options: ReadingOptions) -> RawTable:
    if not isinstance(given, str):
        return open_frame(given, "the metadata frame")
    file = InputFile(given)
    try:
        table = file.open_table(options)
        return table if table.has_header else file.open_table(replace(options, header="yes"))
    except PcakitError as error:  # its remedies would apply to the data, not to this file
        raise PcakitError(error.cause) from None


def _format_key(name: object) -> str:
    return normalize_whitespace(format_label(name))


def _to_array(values: list[Any]) -> Array:
    """Numbers as numbers with NaN for a blank; anything else as text with None."""
    if all(type(value) is int for value in values):
        return np.array(values)
    cells = list(map(to_cell, values))
    if all(cell == "" or isinstance(cell, float) for cell in cells):
        return np.array([np.nan if cell == "" else cell for cell in cells])
    return to_object_array([format_label(value) or None for value in values])
