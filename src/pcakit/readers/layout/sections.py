"""Detects several tables that are stacked in one file, and selects one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import Cell, CellParser, format_cell, quote_cell
from pcakit.readers.headings import is_monotonic
from pcakit.readers.layout.footer import find_summary_labels
from pcakit.readers.layout.rows import Row
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count

_NUMERIC_START = re.compile(r"[-−+<$€£]? ?[.,]?\d")
_MAX_REMEDY_COUNT = 6


@dataclass
class _Section:
    """A header and the rows of data under it."""

    start: int  # the index of its first row, which may be a title
    header: Row
    title: Row | None
    is_separated: bool  # from the data above it, by a blank line or a title
    labels: list[str] = field(default_factory=list)  # of its rows of data


def select_section(
    rows: list[Row], parser: CellParser, options: ReadingOptions, title: str
) -> tuple[list[Row], list[Note]]:
    """The rows of the one table that the options select. `rows` holds no blank ones."""
    if options.footer is not None and options.table is None:
        return rows, []
    sections = _find_sections(rows, parser)
    count, number = max(len(sections), 1), options.table
    line = options.header if isinstance(options.header, int) else options.first_line
    if number is None and line is not None:
        number = max(1, sum(rows[section.start].line <= line for section in sections))
    if number is not None and number > count:
        raise PcakitError(
            f"{title} holds {format_count(count, 'table')}, so there is no table {number}.",
            hint="Check {table}.",
        )
    if count == 1:
        return rows, []
    if number is None:
        raise _build_stacked_error(sections, title)
    starts = [0, *(section.start for section in sections[1:]), len(rows)]
    return rows[starts[number - 1] : starts[number]], [Note(f"Read table {number} of {count}.")]


def _build_stacked_error(sections: Sequence[_Section], title: str) -> PcakitError:
    # The table of data may follow a small one of settings.
    max_size = max(len(section.labels) for section in sections)
    ranked = sorted(enumerate(sections, 1), key=lambda item: len(item[1].labels) < max_size / 2)
    remedies = []
    for number, section in ranked[:_MAX_REMEDY_COUNT]:
        name = quote_cell(section.title.first_text) if section.title else "the table"
        remedies.append(Remedy(f"for {name} at line {section.header.line:,}", table=number))
    return PcakitError(
        f"{title} holds several tables, one below the other, which may be of different quantities.",
        remedies=remedies,
    )


def _find_sections(rows: Sequence[Row], parser: CellParser) -> list[_Section]:
    sections: list[_Section] = []
    block_start = 0  # of the rows since the last row of data
    for index, row in enumerate(rows):
        if not _has_numbers(row):
            continue
        follows_blank = index > 0 and row.is_separated_from(rows[index - 1])
        if block_start < index or follows_blank or index == 0:
            section = _start_section(rows, block_start, index, parser)
            if section is not None:
                sections.append(section)
        if sections and sections[-1].header is not row:
            sections[-1].labels.append(row.first_text)
        block_start = index + 1
    tables: list[_Section] = []
    for section in filter(_has_samples, sections):
        if tables and _continues_section(tables[-1], section):
            tables[-1].labels += section.labels
        else:
            tables.append(section)
    return tables


def _has_numbers(row: Row) -> bool:
    cells = row.cells if len(row.cells) <= 12 else row.cells[:6] + row.cells[-6:]
    count = 0
    for cell in reversed(cells):
        count += not isinstance(cell, str) or _NUMERIC_START.match(cell) is not None
        if count == 2:
            return not row.starts_as_comment
    return False


def _start_section(
    rows: Sequence[Row], block_start: int, end: int, parser: CellParser
) -> _Section | None:
    """The section that the rows from `block_start` introduce, if they include a header.

    The row at `end` has numbers: it is the first row of data, or a header of years or wavelengths.
    """
    min_count = max(2, rows[end].filled_count // 2)
    headers = [
        index
        for index in range(max(block_start, end - 3), end)
        if not rows[index].starts_as_comment and _is_text_header(rows[index], min_count, parser)
    ]
    if not headers and not _is_axis_header(rows[end], parser):
        return None
    index = headers[0] if headers else end
    titles = [row for row in rows[block_start:index] if row.filled_count == 1]
    breaks = [
        i for i in range(max(block_start, 1), index + 1) if rows[i].is_separated_from(rows[i - 1])
    ]
    start = breaks[-1] if breaks else block_start
    return _Section(start, rows[index], titles[-1] if titles else None, bool(titles or breaks))


def _get_names(row: Row) -> list[Cell]:
    """The filled cells after the corner."""
    return [cell for cell in row.cells[1:] if cell != ""]


def _is_text_header(row: Row, min_count: int, parser: CellParser) -> bool:
    names = _get_names(row)
    if len(set(names)) < min_count:
        return False
    # Na is a word for a missing value too.
    others = [name for name in names[-40:] if not parser.is_text(name)]
    return not others or (len(others) == 1 < len(names) and not parser.parse(others[0]).is_value)


def _is_axis_header(row: Row, parser: CellParser) -> bool:
    values = [parser.parse(cell).get_value() for cell in _get_names(row)[:40]]
    is_labelled = not any(map(str.isdigit, format_cell(row.cells[0])))
    return is_labelled and len(values) >= 3 and min(values) >= 100 and is_monotonic(values)


def _has_samples(section: _Section) -> bool:
    """A block of means and standard deviations is a footer, not another table."""
    labels = section.labels
    return len(labels) >= 3 and not find_summary_labels(labels[:3])


def _continues_section(first: _Section, second: _Section) -> bool:
    """Whether the second is more samples of the first, as where files were concatenated."""
    names = _get_names(second.header)
    if names != _get_names(first.header):
        # Ascending numbers that are not the header again are a row of data.
        return not second.is_separated or _has_numbers(second.header)
    if second.header.cells[0] != first.header.cells[0]:
        return False
    if not second.is_separated:
        return True
    title = second.title
    if (
        title
        and not title.starts_as_comment
        and (not first.title or first.title.cells != title.cells)
    ):
        return False
    return len(set(first.labels) & set(second.labels)) <= len(set(second.labels)) / 2
