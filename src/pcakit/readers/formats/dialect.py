"""Splits text into rows of fields, and detects which separator it uses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pcakit.readers.cells import CellKind, CellParser
from pcakit.readers.layout.rows import Row
from pcakit.runtime.errors import PcakitError

SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_SAMPLE_LINE_COUNT = 30
_SAMPLE_LINE_LENGTH = 2000


def split_rows(text: str, separator: str, title: str, first_line: int = 1) -> Iterator[Row]:
    if separator == " ":
        lines: Iterator[str] = (
            line.strip().replace("\t", " ") + "\n" for line in _iter_lines(text)
        )
    else:
        if '" ' in text:
            text = re.sub(
                rf'(?<=[^"{re.escape(separator)}\s])" +(?={re.escape(separator)}|\r|\n|$)',
                '"',
                text,
            )
        lines = _iter_lines(text)
    # A remark's lone quotation mark must not consume the lines below it.
    lines = (
        line.replace('"', "") if line.lstrip()[:1] == "#" and line.count('"') % 2 else line
        for line in lines
    )
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            yield Row(line, list(map(str.strip, cells)))
            line = first_line + reader.line_num
    except csv.Error as error:
        location = f"line {line:,}" if line > 0 else "one of the last lines"
        raise PcakitError(
            f"In {title}, {location} cannot be split into fields ({error}). Look for a quotation "
            'mark that is not closed, or that is inside a field and not doubled ("").'
        ) from None


def _iter_lines(text: str) -> Iterator[str]:
    return io.StringIO(text.replace("\0", ""), newline=None)


class _SeparatorScore(NamedTuple):
    numbers: int
    texts: int


def detect_separator(text: str, parser: CellParser) -> str:
    """The separator that yields the most numbers from the rows of data."""
    lines = [line for line in _iter_lines(text) if line.strip()]
    lines = [line for line in lines if line.lstrip()[0] != "#"] or lines
    # The rows three quarters down are data, unless a long preamble reaches that far.
    start = max(0, len(lines) * 3 // 4 - _SAMPLE_LINE_COUNT // 2)
    separator, number_count = _choose_separator(lines[start:][:_SAMPLE_LINE_COUNT], parser)
    if len(lines) > 100:
        last_separator, last_count = _choose_separator(lines[-12:], parser)
        return last_separator if last_count > 2 * number_count else separator
    return separator


def _choose_separator(lines: list[str], parser: CellParser) -> tuple[str, int]:
    """The best separator for these lines, and the count of numbers that it yields."""
    lines = [line[:_SAMPLE_LINE_LENGTH].strip("\n") for line in lines]
    scores = {mark: score for mark in "\t;|, " if (score := _score_separator(lines, mark, parser))}
    space_score = scores.pop(" ", None)
    if not scores:
        return (" ", space_score.numbers) if space_score and space_score.numbers else (",", 0)
    best = max(scores, key=lambda mark: scores[mark].numbers)
    # Names contain spaces too, so spaces must do better on both counts, and explain the other
    # mark: as alignment, or as the decimal mark.
    is_explained = (
        best == "\t"
        or sum(
            bool(re.search(rf"(?<!\d){re.escape(best)}(?!\d)|{re.escape(best)}[^\W\d]", line))
            for line in lines
        )
        <= len(lines) / 2
    )
    is_better = space_score and (
        space_score.numbers > scores[best].numbers and space_score.texts < scores[best].texts
    )
    if space_score and is_better and is_explained:
        return " ", space_score.numbers
    return best, scores[best].numbers


def _score_separator(
    lines: list[str], separator: str, parser: CellParser
) -> _SeparatorScore | None:
    """None if most lines do not have this separator."""
    if separator == " ":
        lines = [line.strip().replace("\t", " ") for line in lines]
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    with_digits = [row for row in rows if any(map(str.isdigit, "".join(row)))] or rows
    if sum(len(row) > 1 for row in with_digits) < len(with_digits) / 2 or not rows:
        return None
    parsed_cells = [parser.parse(cell) for row in with_digits[-12:] for cell in row[:60]]
    kinds = Counter(parsed.kind for parsed in parsed_cells)
    return _SeparatorScore(sum(parsed.is_value for parsed in parsed_cells), kinds[CellKind.TEXT])
