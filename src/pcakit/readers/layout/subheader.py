"""The rows beside the column names: units, group names and properties of the variables."""

import re
from dataclasses import dataclass, field

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import UNIT, CellKind, format_cell
from pcakit.readers.headings import GROUP, normalize_heading, normalize_whitespace
from pcakit.readers.layout.rows import BodyShape, Row
from pcakit.runtime.advice import Remedy
from pcakit.runtime.notes import Note

_UNIT_LABEL = re.compile(r"units?|einheit(?:en)?|unites?|unidad(?:es)?|")
_VARIABLE_PROPERTY = re.compile(
    r"method|description|cas(?: no| number)?|lo[dqr]|mdl|(?:detection|reporting) limits?"
    r"|limit of .*"
)
_NO_UNIT = ("", "-", "–")


@dataclass
class Header:
    start: int  # the index of the first row of data, among the rows that are not blank
    names: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)  # the row of names, then the others
    units: dict[int, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


def consume_subheader(header: Header, row: Row, body: BodyShape, options: ReadingOptions) -> bool:
    """Add the row at `header.start` to the header, unless it is data."""
    if not body.numeric_columns or body.is_comment(row):
        return False
    names, counts = header.names, body.count_cells(row)
    label = normalize_heading(row.get_text(body.text_columns[0])) if body.text_columns else ""
    is_unlabelled = bool(_UNIT_LABEL.fullmatch(label))
    cells = list(map(format_cell, body.get_numeric_cells(row)))
    # A cell that starts with a digit is a mistyped number.
    is_words = counts.texts and not counts.values and not any(c[:1].isdigit() for c in cells)
    is_dashes = counts.filled and all(cell in _NO_UNIT for cell in cells)
    if row.filled_count == 1 and row.get_cell(0) != "" and not names[0] and len(header.rows) > 1:
        action = "index name"  # pandas puts it under a two-row header
    elif (_VARIABLE_PROPERTY.fullmatch(label) and not options.transpose) or (
        not counts.values and _restates_names(names, row, body)
    ):
        action = "skip"
    elif (is_dashes and is_unlabelled) or (
        is_units_row(row, body) and (is_unlabelled or not options.transpose) and not header.units
    ):
        action = "units"
    elif is_words and is_unlabelled and completes_names(names, row, body):
        action = "merge"
    elif is_words and is_unlabelled and not header.units and counts.filled > len(cells) / 2:
        action = "units"
    elif not options.transpose and body.is_annotation(row):
        action = "skip"
    else:
        return False

    header.rows.append(row)
    header.start += 1
    remedies = [Remedy("if it is data", first_line=row.line)] if counts.values else []
    if action == "index name":
        names[0] = row.get_text(0)
    elif action == "merge":
        merge_names(header, body, is_above=False)
    elif action == "units":
        header.units = extract_units(row, body)
        header.notes.append(Note(f"Line {row.line} was read as units.", remedies=remedies))
    else:
        text = f"Set aside line {row.line}, which describes the variables"
        header.notes.append(Note(f"{text}: {row.quote()}.", remedies=remedies, redacted=f"{text}."))
    return True


def is_units_row(row: Row, body: BodyShape) -> bool:
    cells = [format_cell(cell) for cell in body.get_numeric_cells(row) if cell != ""]
    # C, N, S are elements, and M, F, M is a row that describes the samples.
    if describes_samples(row) or all(re.fullmatch("[-–1A-Z]", cell) for cell in cells):
        return False
    unit_count = sum(
        bool(UNIT.fullmatch(cell))
        and (cell == "1" or not body.parser.parse(cell).is_value)
        and (cell in "-–" or body.parser.parse(cell).kind is not CellKind.MISSING)
        for cell in cells
        if len(cell) <= 24
    )
    return unit_count > len(cells) / 2 and body.count_cells(row).values <= cells.count("1")


def extract_units(row: Row, body: BodyShape) -> dict[int, str]:
    return {
        column: unit[1:-1] if unit[0] + unit[-1] in ("()", "[]") else unit
        for column, unit in enumerate(map(format_cell, row.cells))
        if unit not in _NO_UNIT and column not in body.text_columns
    }


def describes_samples(row: Row) -> bool:
    is_group = GROUP.fullmatch(normalize_heading(row.get_text(0)))
    return bool(is_group) and len(set(row.cells)) < len(row.cells)


def completes_names(names: list[str], row: Row, body: BodyShape) -> bool:
    """Whether an adjacent row fills blanks among the names, or distinguishes repeated ones."""
    if row.starts_as_comment or row.filled_count <= 1:
        return False
    numeric_names = [names[column] for column in body.numeric_columns if column < len(names)]
    if len(set(numeric_names)) < len(numeric_names):
        return True
    columns = body.numeric_columns + body.text_columns
    return any(row.get_cell(j) != "" for j in columns if j < len(names) and not names[j])


def merge_names(header: Header, body: BodyShape, *, is_above: bool) -> None:
    """Join the last of the header's rows to its names."""
    names, row = header.names, header.rows[-1]
    filled = [name for name in names if name]
    has_repeats = len(set(filled)) < len(filled)
    other = ""
    for column, name in enumerate(names):
        cell = normalize_whitespace(row.get_text(column))
        # A group's name is written once, over the first of its columns.
        other = cell or (other if is_above and name else "")
        if not name:
            names[column], other = cell, ""
        elif has_repeats and other and other != name and column not in body.text_columns:
            names[column] = f"{other} {name}" if is_above else f"{name} {other}"
    first, last = sorted((header.rows[0].line, row.line))
    header.notes.append(Note(f"Column names were joined from lines {first} and {last}."))


def _restates_names(names: list[str], row: Row, body: BodyShape) -> bool:
    """A survey's questions under their codes ('Start Date' under StartDate), or its import keys."""
    if row.first_text.startswith('{"ImportId"'):
        return True

    def remove_spacing(text: str) -> str:
        return normalize_heading(text).replace(" ", "")

    columns = [column for column in body.text_columns if column < len(names)]
    return (
        any(remove_spacing(row.get_text(j)) == remove_spacing(names[j]) != "" for j in columns)
        and any(" " in row.get_text(column) for column in body.numeric_columns)
        and not is_units_row(row, body)
        and not completes_names(names, row, body)
    )
