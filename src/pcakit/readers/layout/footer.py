"""Finds the totals, summaries and source lines below a table."""

import re
from collections.abc import Iterable, Sequence

from pcakit.readers.layout.rows import BodyShape, Row

_TOTAL = (
    r"(?:grand |sub-?|column )?totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale|totaal|somme"
    r"|suma|合计|合計|итого"
)
_MEAN = r"mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|gemiddelde"
_SUMMARY = re.compile(
    rf"(?:overall )?(?:{_TOTAL}|{_MEAN})(?: (?:value|all|général))?[.:]?"
    r"(?: ?\(.*\)| ?(?:±|\+/-) ?s\w+)?"
)
# Each is also a name, a state or a symbol.
_LIKELY_SUMMARY = re.compile(
    r"(?:s\.?d|s\.?e\.?m?|%? ?r?sd ?%?|%? ?cv ?%?|min|max|n|count|range|media|var|all|lo[dq]"
    r"|\d\d%)[.:]?"
)
_NOT_A_SAMPLE = re.compile(r".* (?:total|mean|average)|lo[dq]|mdl|detection limit|limit of .*")
_STATISTIC = re.compile(
    r"(?:st(?:an)?d(?:ard)?[. _]*(?:dev(?:iation)?|err(?:or)?)?|st\.? ?dev|median|minimum|maximum"
    r"|variance|stabw|standardabweichung|écart[- ]type)[.:]?"
    r"|__(?:no_feature|ambiguous|too_low_aqual|not_aligned|alignment_not_unique)"  # of HTSeq
)
_REMARK = re.compile(
    r"(?:(?:data )?sources?|notes?|quelle|fuente|generated|exported|printed|created|last updated"
    r"|copyright|end of)\b|[*†©]|\(?\d+ (?:rows?|records?)\b"
)
_ANY_SUMMARY = re.compile(
    "|".join(pattern.pattern for pattern in (_SUMMARY, _STATISTIC, _NOT_A_SAMPLE)), re.IGNORECASE
)
_MAX_FOOTER_ROWS = 40


def find_summary_labels(labels: Iterable[str]) -> list[str]:
    """The labels of rows that, at any position, are unlikely to be samples."""
    return [label for label in labels if _ANY_SUMMARY.fullmatch(label)]


def mentions_summary(label: str) -> bool:
    """Whether a label such as 'All sites' contains a word for a total or a mean."""
    return bool(re.search(rf"\b(?:{_TOTAL}|{_MEAN}|all|overall)\b", label.lower()))


def count_footer_rows(rows: Sequence[Row], body: BodyShape) -> int:
    """How many of the last rows are not data. `rows` holds no blank ones.

    The scan goes upwards. An ambiguous row counts only below a certain one, or above statistics.
    """
    if not body.numeric_columns:
        return 0
    confirmed, statistic_count = len(rows), 0
    for index in range(len(rows) - 1, max(0, len(rows) - _MAX_FOOTER_ROWS), -1):
        row, above = rows[index], rows[:index]
        label, is_separated = _get_label(row), row.is_separated_from(above[-1])
        is_certain = _SUMMARY.fullmatch(label) or _STATISTIC.fullmatch(label)
        if is_certain or _LIKELY_SUMMARY.fullmatch(label):
            if _is_category(above, row):
                break
            if (
                is_certain
                or is_separated
                or (statistic_count and label not in ("se", "n", "cv", "all"))
            ):
                confirmed = index
            statistic_count += not re.fullmatch(_TOTAL, label)
        elif body.has_unlike_label(row) and body.has_dated_labels():
            confirmed = index
        elif _is_remark(row, body, is_separated):
            confirmed = index if is_separated or confirmed == index + 1 else confirmed
        elif not body.count_cells(row).values or _is_key_value_line(row, body):
            confirmed = index if is_separated else confirmed
        else:
            break
    return len(rows) - confirmed


def _is_category(above: Sequence[Row], row: Row) -> bool:
    """'Average' is a rating if rows higher up have it too."""
    repeats = sum(_get_label(other) == _get_label(row) for other in above[-200:])
    return repeats > (min(len(above), 200) * 0.3 if re.fullmatch(_TOTAL, _get_label(row)) else 0)


def _get_label(row: Row) -> str:
    """A row's first cell, or its second if the first only counts the rows."""
    first = row.first_text
    return (row.get_text(1) if first.isdecimal() else first).lower()


def _is_key_value_line(row: Row, body: BodyShape) -> bool:
    """A line such as 'Operator, Ann', which is a remark if a blank line sets it apart."""
    return row.filled_count <= 2 < len(body.numeric_columns) and body.parser.is_text(row.first_text)


def _is_remark(row: Row, body: BodyShape, is_separated: bool) -> bool:
    text, counts = row.first_text, body.count_cells(row)
    if body.is_comment(row):
        return True
    if not body.parser.is_text(text):
        return False
    is_short = len(row.cells) <= max(body.numeric_columns)
    if _REMARK.match(text.lower()) and (
        counts.values <= len(body.numeric_columns) / 2 or ": " in text or is_short
    ):
        return True
    if counts.values or text[0].isdigit():
        return False
    is_prose = ": " in text or len(text.split()) >= 4
    # Otherwise it is a sample whose values are all missing or mistyped.
    return (
        is_prose
        or is_separated
        or (
            row.filled_count == 1
            and (is_short or (body.numeric_columns[0] == 0 and len(body.numeric_columns) > 1))
        )
    )
