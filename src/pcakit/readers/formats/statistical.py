"""SPSS, Stata and SAS files, read whole by pyreadstat."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import Cell, format_label, to_cell
from pcakit.readers.raw_table import (
    RawTable,
    SplitCells,
    Storage,
    format_row_number,
    select_sample_rows,
    to_object_array,
)
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError, import_extra
from pcakit.runtime.notes import Note, format_names

_PROGRAMS = {"sav": "SPSS", "por": "SPSS", "dta": "Stata", "sas7bdat": "SAS", "xport": "SAS"}
# Value labels that this many columns share, with this many levels, are a rating scale.
_MIN_SCALE_ITEMS, _MIN_SCALE_LEVELS = 3, 3


@dataclass(frozen=True)
class _ColumnBlock:
    """A column with value labels is in both mappings."""

    numbers: Mapping[int, Array]
    labels: Mapping[int, Array]
    height: int

    def split_cells(self, columns: Sequence[int], decimal: str | None) -> SplitCells:
        values = np.full((self.height, len(columns)), np.nan, order="F")
        cells = np.full(values.shape, None) if set(columns) - self.numbers.keys() else None
        for position, column in enumerate(columns):
            if column in self.numbers:
                values[:, position] = self.numbers[column]
            elif cells is not None:
                cells[:, position] = self.labels[column]
        if cells is None:
            return SplitCells.from_numbers(values)
        rows, positions = np.nonzero(np.not_equal(cells, np.array(None)))
        return SplitCells(values, rows, positions, cells[rows, positions].tolist())

    def get_labels(self, column: int) -> Array:
        if column in self.labels:
            return self.labels[column]
        numbers = self.numbers[column]
        return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers

    def describe_row(self, row: int) -> str:
        return format_row_number(row)


def open_statistical(path: Path, file_format: str, options: ReadingOptions, title: str) -> RawTable:
    """Declared missing codes are missing, and a column whose values all have labels is a group."""
    columns, metadata = _read_file(path, file_format, options.encoding, title)
    names = list(columns)
    numbers, labels = dict[int, Array](), dict[int, Array]()
    storage: list[Storage] = []
    for column, values in enumerate(columns.values()):
        first = next((value for value in values if value is not None), 0.0)
        if isinstance(first, int | float):
            numbers[column] = np.array(values, np.float64)
            storage.append("integer" if (numbers[column] % 1 == 0).all() else "float")
        else:
            labels[column] = to_object_array([format_label(value) or None for value in values])
            storage.append("cells" if isinstance(first, str) else "labels")

    value_labels = _get_complete_labels(columns, metadata.variable_value_labels)
    usage = Counter(frozenset(levels.items()) for levels in value_labels.values())
    scale_items = []
    for name, levels in value_labels.items():
        column = names.index(name)
        is_shared = usage[frozenset(levels.items())] >= _MIN_SCALE_ITEMS
        if column in numbers and is_shared and len(levels) >= _MIN_SCALE_LEVELS:
            scale_items.append(name)
        else:
            labels[column] = to_object_array([levels.get(value) for value in columns[name]])
            storage[column] = "labels"

    row_count = len(next(iter(columns.values()), ()))
    block, rows = _ColumnBlock(numbers, labels, row_count), select_sample_rows(row_count)

    def get_sample(column: int) -> list[Cell]:
        return list(map(to_cell, block.get_labels(column)[rows].tolist()))

    text = f"Analysed by their codes, as items of one rating scale: {format_names(scale_items)}."
    return RawTable(
        title=title,
        names=names,
        storage=storage,
        row_count=row_count,
        get_sample=get_sample,
        get_numbers=lambda column: numbers[column][rows],
        iter_blocks=lambda *_: iter([block]),
        is_fully_sampled=len(rows) == row_count,
        is_typed=True,
        coded_columns=frozenset(numbers.keys() & labels.keys()),
        variable_labels={j: label for j, label in enumerate(metadata.column_labels) if label},
        notes=[Note(text)] if scale_items else [],
    )


def _read_file(
    path: Path, file_format: str, encoding: str | None, title: str
) -> tuple[dict[str, list[Any]], Any]:
    pyreadstat = import_extra("pyreadstat", "stats")
    keywords: dict[str, Any] = {"encoding": encoding} if encoding else {}
    try:
        read = getattr(pyreadstat, f"read_{file_format}")
        columns, metadata = read(str(path), output_format="dict", **keywords)
        # SAS keeps value labels in a catalog beside the data.
        if file_format == "sas7bdat" and (catalog := path.with_suffix(".sas7bcat")).is_file():
            formats = pyreadstat.read_sas7bcat(str(catalog), **keywords)[1].value_labels
            metadata.variable_value_labels = {
                name: formats[key]
                for name, key in metadata.variable_to_label.items()
                if key in formats
            }
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise PcakitError(
            f"{title} is a damaged or unsupported {_PROGRAMS[file_format]} file ({error}).",
            hint="Save it again; if its text is in an old code page, name that with {encoding}.",
        ) from None
    return columns, metadata


def _get_complete_labels(
    columns: Mapping[str, list[Any]], value_labels: Mapping[str, Mapping[Any, str]]
) -> dict[str, Mapping[Any, str]]:
    """The value labels of each column that has one for every value. Others label only extremes."""
    return {
        name: levels
        for name, levels in value_labels.items()
        if all(value in levels or to_cell(value) == "" for value in set(columns[name]))
    }
