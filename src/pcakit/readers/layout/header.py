"""Finds the column names and the first row of data among the rows at the top of a table."""

from collections.abc import Sequence

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import format_cell
from pcakit.readers.headings import normalize_whitespace
from pcakit.readers.layout.numeric_header import is_numeric_header
from pcakit.readers.layout.rows import BodyShape, Row
from pcakit.readers.layout.subheader import (
    Header,
    completes_names,
    consume_subheader,
    describes_samples,
    extract_units,
    is_units_row,
    merge_names,
)
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count

MAX_PREAMBLE_LINES = 500
_MAX_DESCRIPTOR_ROWS = 30


def find_header(
    rows: Sequence[Row], body: BodyShape, options: ReadingOptions, title: str, preamble_count: int
) -> Header:
    """Locate the header among `rows`, which holds no blank ones.

    The first `preamble_count` rows are too narrow to be the table.
    """
    if options.first_line is not None:
        start = next((i for i, row in enumerate(rows) if row.line >= options.first_line), len(rows))
    elif isinstance(options.header, int):
        start = len(rows)
    else:
        skipped = preamble_count if preamble_count > _MAX_DESCRIPTOR_ROWS else 0
        start = skipped + _find_data_start(rows[skipped:], body, title)
        start = _skip_descriptors(rows, start, body)
    index = _find_header_row(rows, start, body, options, title)
    if index is None:
        while options.first_line is None and start and _is_sparse_data(rows[start - 1], body):
            start -= 1
        text = "No header was found, so the variables are numbered."
        notes = [Note(text, hint="{header} gives its line."), *_describe_preamble(rows[:start])]
        return Header(start, notes=notes)

    row, above = rows[index], list(rows[:index])
    names = _extract_names(row, body)
    header = Header(index + 1, names, [row])
    if index >= start and options.header is None:
        remedies = [] if body.count_cells(row).texts else [Remedy("if it is data", header="none")]
        header.notes.append(Note(f"Took line {row.line} as column names.", remedies=remedies))
    if above and not row.is_separated_from(above[-1]) and completes_names(names, above[-1], body):
        header.rows.append(above.pop())
        merge_names(header, body, is_above=True)
    header.notes += _describe_preamble(above)
    for other in above[-_MAX_DESCRIPTOR_ROWS:]:
        if other.first_text.lower().startswith(("unit", "einheit")) and other.extent == row.extent:
            header.units = extract_units(other, body)
    end = index + _MAX_DESCRIPTOR_ROWS if options.first_line is None else start
    for following in rows[index + 1 : end]:
        if not consume_subheader(header, following, body, options):
            break
    if options.first_line is not None:
        header.start = max(start, index + 1)
    return header


def build_preamble_error(title: str, header_line: int | None) -> PcakitError:
    return PcakitError(
        f"No table starts in the first {MAX_PREAMBLE_LINES} lines of {title} (or the first 64 kB "
        "of a large file), which is the limit for lines above the header.",
        remedies=[Remedy(header=header_line)] if header_line else [],
        hint="" if header_line else "Give the line of the column names as {header}.",
    )


def _find_data_start(rows: Sequence[Row], body: BodyShape, title: str) -> int:
    """The first row that is mostly numbers, not counting an export's 'Samples, 41' lines."""
    top_rows = rows[: MAX_PREAMBLE_LINES + 5]
    probed = top_rows[len(top_rows) // 2 :: len(top_rows) // 40 + 1]
    value_counts = sorted(filter(None, (body.count_cells(row).values for row in probed)))
    median_count = value_counts[len(value_counts) // 2] if value_counts else 0
    first, max_filled_count = None, 0
    row_counts = []
    for i, row in enumerate(top_rows):
        row_counts.append(counts := body.count_cells(row))
        if counts.values > max(counts.texts, median_count / 2) and not body.is_comment(row):
            first = i if first is None else first
            if i > first + _MAX_DESCRIPTOR_ROWS:
                break
        elif first is not None and counts.texts == len(body.numeric_columns) and i + 1 < len(rows):
            is_separated = row.is_separated_from(rows[i - 1]) and rows[0].cells != row.cells
            follows_details = (
                max_filled_count <= 2
                and (is_separated or 0 in body.numeric_columns)
                and not any(body.parser.parse(above.first_text).is_value for above in rows[:i])
            )
            follows_title = (
                is_separated and i - first < 3 and not any(c.texts for c in row_counts[:i])
            )
            if row.filled_count > max_filled_count or follows_details or follows_title:
                first = None
        max_filled_count = max(max_filled_count, row.filled_count)
    if first is not None:
        return first
    if body.numeric_columns and len(rows) > len(top_rows) and not value_counts:
        raise build_preamble_error(title, None)
    return max((i for i, counts in enumerate(row_counts) if counts.values), default=len(row_counts))


def _skip_descriptors(rows: Sequence[Row], start: int, body: BodyShape) -> int:
    """Move `start` past rows such as 'Scale: 1, 1, 1' if a row of names follows them."""
    for index, row in enumerate(rows[start : start + _MAX_DESCRIPTOR_ROWS], start):
        counts = body.count_cells(row)
        if counts.texts == len(body.numeric_columns):
            start = index + 1 if all(row.cells != other.cells for other in rows[:index]) else start
        elif counts.values and not _is_descriptor(row, body):
            break
    return start


def _is_descriptor(row: Row, body: BodyShape) -> bool:
    cells = body.get_numeric_cells(row)
    is_constant = len(cells) > 2 and len(set(cells)) == 1 and bool(body.text_columns)
    return is_constant or body.is_annotation(row)


def _find_header_row(
    rows: Sequence[Row], start: int, body: BodyShape, options: ReadingOptions, title: str
) -> int | None:
    if options.header == "none":
        return None
    if isinstance(options.header, int):
        for i, row in enumerate(rows):
            if row.line == options.header:
                return i
        raise PcakitError(
            f"Line {options.header} of {title} is blank or past its end.", hint="Check {header}."
        )
    if not body.numeric_columns:
        max_filled_count = max(row.filled_count for row in rows[:20])
        return next(i for i, row in enumerate(rows) if row.filled_count > max_filled_count / 2)
    index = _find_text_header_row(rows[:start], body, options)
    if start >= len(rows) or options.first_line is not None:
        return index
    if index is None and options.header == "yes":
        return start
    if index is not None:
        # 'Absorbance' over every wavelength is a group name, with the header below it.
        cells = body.get_numeric_cells(rows[index])
        if len(set(cells)) > len(cells) / 3:
            return index
    return start if is_numeric_header(rows[start:], body, options.transpose) else index


def _find_text_header_row(
    rows: Sequence[Row], body: BodyShape, options: ReadingOptions
) -> int | None:
    """Of the rows just above the data, the one that names the most columns."""
    column_count = len(body.numeric_columns) + len(body.text_columns)
    candidates: list[int] = []
    for i in reversed(range(len(rows))):
        if (
            candidates
            and rows[i + 1].is_separated_from(rows[i])
            and not is_units_row(rows[i + 1], body)
        ):
            break
        counts = body.count_cells(rows[i])
        is_title = rows[i].filled_count == 1 and column_count > 1
        if counts.texts and counts.filled >= len(body.numeric_columns) / 2 and not is_title:
            candidates.append(i)
    # A comment names the columns only if it has a word for each, as NumPy writes it.
    candidates = [i for i in candidates if not rows[i].starts_as_comment] or [
        i for i in candidates[:1] if sum(map(bool, _extract_names(rows[i], body))) == body.width
    ]
    candidates = [i for i in candidates if i == candidates[-1] or not is_units_row(rows[i], body)]

    def rank_candidate(i: int) -> tuple[int, ...]:
        counts = body.count_cells(rows[i])
        distinct_count = len(set(body.get_numeric_cells(rows[i])))
        # A header ends a block of descriptors. In a narrow table, lines such as 'Operator, Ann'
        # are such a block; otherwise the first of equal rows is the header.
        ends_block = (
            not options.transpose
            and not rows[i].first_text.endswith(":")
            and any(_is_descriptor(row, body) for row in rows[candidates[-1] + 1 : i])
        )
        order = i if ends_block or (rows[i].extent <= 2 and not counts.values) else -i
        return counts.filled, not describes_samples(rows[i]), distinct_count, order

    return max(candidates[:_MAX_DESCRIPTOR_ROWS], key=rank_candidate, default=None)


def _is_sparse_data(row: Row, body: BodyShape) -> bool:
    counts = body.count_cells(row)
    is_full_width = len(row.cells) > max(body.numeric_columns, default=0)
    has_values = counts.filled > 0 and counts.texts <= counts.values
    return is_full_width and has_values and not body.is_comment(row)


def _extract_names(row: Row, body: BodyShape) -> list[str]:
    names = [normalize_whitespace(format_cell(cell)) for cell in row.cells]
    if names[0] == "#" and len(names) > body.width:
        return names[1:]
    if names[0].startswith("#") and names[0][1:].strip():
        names[0] = names[0][1:].strip()
    return names


def _describe_preamble(rows: Sequence[Row]) -> list[Note]:
    if not rows:
        return []
    text = f"Set aside {format_count(len(rows), 'line')} above the table"
    hint = "{header} gives the line on which the table starts."
    return [Note(f"{text}, starting {rows[0].quote()}.", hint=hint, redacted=f"{text}.")]
