"""Parses one cell: a number in any common notation, a missing value, a detection limit or text."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import NamedTuple

from pcakit.options.reading import ReadingOptions

type Cell = str | float  # "" is blank; a float was stored as a number, so it has no spelling

_MISSING_WORDS = (
    *("", "NA", "N/A", "n/a", "na", "NaN", "nan", "-nan", "NULL", "null", "<NA>", "NaT"),
    *("n.a.", "n.a", "missing", ".", "..", "...", "…", "-", "--", "---", "?", ":", "\\N"),
    *("#N/A", "#NA", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#SPILL!"),
    *("#CALC!", "#NV", "#WERT!", "#ZAHL!", "#BEZUG!", "#N/D", "#N/B", "#VALEUR!", "#¡VALOR!"),
    *("#¡DIV/0!", "k.A.", "not available", "not measured", "not determined", "no data", "N/F"),
)
_FOLDED_MISSING_WORDS = frozenset(map(str.lower, _MISSING_WORDS))
_FLAGGED_MISSING = re.compile(r"(?::|\.\.) ?@?[a-z]{1,3}")
_LIMIT_WORDS = r"(?:l?lo[dqr]|[mi]?dl|[qr]l|l[dq]|nwg|bg|(?:detection )?limit)"
_UNDETECTED = re.compile(
    rf"(?:<|below) ?{_LIMIT_WORDS}|lo[dq]|b\.?d\.?l\.?|bl[dq]|blo[dq]|bql"
    r"|(?:not |un|non-?)detect(?:ed)?|below detection"
)
_UNCLEAR = re.compile(r"n[./]? ?d\.?")
_INFINITE = re.compile(r"[-+]?(?:inf(?:inity)?|∞)")
# Full-width forms only: Unicode normalization would also turn 10² into 102.
_ASCII_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–—‐‑’≤≥\u00a0\u202f\u2009\t", "-----'<>    ", "\u200b\u200e\u200f\ufeff\0"
)
_CURRENCY = r"(?:us|[racs])?\$|[€£¥₹₩₽₺]|eur|usd|gbp|chf|kr\.?|zł|kč"
_NUMBER = re.compile(
    rf"(?P<bound>[<>])?=? ?(?P<sign>[-+])? ?(?P<before>{_CURRENCY})? ?(?P<sign2>[-+])?"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.,])?(?:e[-+]?\d+|d[-+]\d\d)?) ?(?P<after>%|‰|{_CURRENCY})?"
)
_SIMPLE_NUMBER = re.compile(r"-?[0-9]+(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?")  # the fast path
_LABEL = re.compile(rf"(?!{_CURRENCY})[a-z][a-z_ -]*+\d.*")  # the fast path for names
_POINT_NOTATION = re.compile(
    r"(?:[1-9]\d{0,2}([,' ])\d{3}(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3}|\d*)(?:\.\d*)?"
    r"(?:[ed][-+]?\d+)?"
)
_SWAP_MARKS = str.maketrans(".,", ",.")
_TO_FLOAT = str.maketrans("d", "e", ",' ")
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/%°µμ‰²³$€£].*|[-–1]|[cdkm]?m[23]"
    r"|[fpnumcdkhMG]?(?:[gmlLsMJWVANKS]|mol|Pa|Hz|eV|bar|cal|Da)"
    r"|(?i:pp[mbt]|min|sec|h|hrs?|d|days?|yrs?|years?|deg ?[CF]?|[CF]|a\.?u\.?|counts?|ntu|psu"
    r"|rpm|bpm|mmhg|lbs?|oz|ft|in|mph|ha|t|usd|eur|points|pts|percent|units?|cps|cfu|ph|none)"
)
MAGNITUDES = {
    **dict.fromkeys(("k", "K", "Tsd", "тыс"), 1e3),
    "万": 1e4,
    **dict.fromkeys(("M", "mn", "mln", "Mio", "million", "млн"), 1e6),
    **dict.fromkeys(("亿", "億"), 1e8),
    **dict.fromkeys(("B", "bn", "Bn", "Md", "Mrd", "mld", "billion", "млрд"), 1e9),
    **dict.fromkeys(("T", "tn", "trillion"), 1e12),
}
_SUFFIXED = re.compile(r"(\D{0,3}?\d[\d.,' \u00a0\u202f]*?)(\s?)([^\d\s/.,:'-].{0,15})")
_UNCERTAINTY = re.compile(r"± ?\d[\d.,]*")
# Footnote marks, and the status letters of statistical offices and laboratories.
_FLAG_MARK = re.compile(
    r"\*{1,3}|[†‡§]|[ᵃᵇᶜᵈᵉᶠᵖʳ]+|\([a-zA-Z]\)|\[(?:[a-zA-Z]|\d\d?)\]|⁽?[¹²³⁴-⁹]⁾"
)
_FLAG_LETTERS = re.compile(r"[bcefinpruxzEIJPR]|[bcdeu][eipu]|[be]d")
_TRUTH_VALUES = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "wahr": 1.0, "falsch": 0.0}
_MAX_NUMBER_LENGTH = 400
_POINT_CLUE = re.compile(r"\.(?!\d{3}(?![\deE]))\d|(?<!\d)0?\.\d|\d{4}\.\d|,\d{3}[,.]\d")
_COMMA_CLUE = re.compile(r",(?!\d{3}(?![\deE])|\d\d,)\d|(?<!\d)0?,\d|\d{4},\d|\.\d{3}[,.]\d")
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d\d(?:\d\d)?)(?:[ T,].*)?"
    r"|(?:1[89]|20)\d\d ?[-/:]? ?(?:[QMWTSH]\d\d?|[01]\d(?:[0-3]\d)?)|[QT][1-4][ -]\d{4}"
    r"|[01]?\d/\d{4}|(?:\d\d?[-. ]+)?[^\W\d]{3,9}\.?[- ](?:\d\d?,? )?(?:19|20)\d\d"
    r"|\d\d?-[^\W\d]{3}-\d\d|\d{4}年.*|\d\d?:\d\d(?::[\d.]+)?"
)
_WELL = re.compile(r"\d+-?[A-Za-z]\d+")
_RUN = re.compile(r"(\d+)|[^\W\d]+")


class CellKind(Enum):
    NUMBER = "number"
    BELOW = "below"  # <0.5
    ABOVE = "above"  # >100
    UNDETECTED = "undetected"  # <LOD
    UNCLEAR = "unclear"  # n.d.
    INFINITE = "infinite"
    MISSING = "missing"
    TEXT = "text"


class ParsedCell(NamedTuple):
    """A cell's kind, and its value under each decimal mark that fits its spelling."""

    kind: CellKind
    with_point: float | None = None
    with_comma: float | None = None
    symbol: str = ""  # a unit, a currency or a magnitude
    flag: str = ""

    @property
    def is_value(self) -> bool:
        return self.kind not in (CellKind.MISSING, CellKind.TEXT)

    def get_value(self, decimal: str | None = None) -> float:
        """The value under `decimal`, or else under the other mark; NaN if there is none."""
        choices = (self.with_point, self.with_comma)[:: -1 if decimal == "," else 1]
        return next((choice for choice in choices if choice is not None), math.nan)


_MISSING, _TEXT = ParsedCell(CellKind.MISSING), ParsedCell(CellKind.TEXT)


class CellParser:
    """Parses cells, with the words that `na`, `below_limit` and `zero` define."""

    def __init__(self, options: ReadingOptions) -> None:
        meanings = (
            (options.zero, ParsedCell(CellKind.NUMBER, 0.0, 0.0)),
            (options.below_limit, ParsedCell(CellKind.UNDETECTED)),
            (options.na, _MISSING),
        )
        self._user_words = {fold_text(word): cell for words, cell in meanings for word in words}

    def parse(self, cell: Cell) -> ParsedCell:
        if not isinstance(cell, str):
            return ParsedCell(CellKind.NUMBER, cell, cell)
        if not self._user_words and _SIMPLE_NUMBER.fullmatch(cell):
            number = float(cell)
            return ParsedCell(CellKind.NUMBER, number, None if "." in cell else number)
        word = fold_text(cell)
        if word in self._user_words:
            return self._user_words[word]
        if word in _FOLDED_MISSING_WORDS or cell == "None":  # Python's spelling; "none" may mean 0
            return _MISSING
        if len(word) > _MAX_NUMBER_LENGTH:
            return _TEXT
        if _LABEL.fullmatch(word):
            return _TEXT
        if parsed := _parse_number(word) or _parse_flagged(cell):
            return parsed
        for pattern, kind in (
            (_UNDETECTED, CellKind.UNDETECTED),
            (_UNCLEAR, CellKind.UNCLEAR),
            (_INFINITE, CellKind.INFINITE),
            (_FLAGGED_MISSING, CellKind.MISSING),
        ):
            if pattern.fullmatch(word):
                return ParsedCell(kind)
        return _TEXT

    def is_text(self, cell: Cell) -> bool:
        return self.parse(cell).kind is CellKind.TEXT


def fold_text(text: str) -> str:
    """Lower case, with typographic and full-width forms as ASCII."""
    is_plain = text.isascii() and "\0" not in text
    return (text if is_plain else text.translate(_ASCII_FORMS)).strip().lower()


def _parse_number(word: str) -> ParsedCell | None:
    if word.startswith(("'", '="')):  # how spreadsheets mark a number that is stored as text
        word = word.strip("'=\"")
    is_bracketed = word.startswith(("(", "$(")) and word.endswith(")")
    match = _NUMBER.fullmatch(word.replace("(", "", 1)[:-1] if is_bracketed else word)
    if not match or (match["sign"] and match["sign2"]):
        return None
    symbol = (match["before"] or match["after"] or "").upper()
    # Brackets mean a negative in accounts, but an estimate in a laboratory.
    if is_bracketed and not symbol:
        return None
    sign = -1 if is_bracketed or "-" in (match["sign"], match["sign2"]) else 1
    with_point, with_comma = (
        sign * float(digits.translate(_TO_FLOAT)) if _POINT_NOTATION.fullmatch(digits) else None
        for digits in (match["digits"], match["digits"].translate(_SWAP_MARKS))
    )
    if with_point is None and with_comma is None:
        return None
    kind = {"<": CellKind.BELOW, ">": CellKind.ABOVE, None: CellKind.NUMBER}[match["bound"]]
    return ParsedCell(kind, with_point, with_comma, symbol)


def _parse_flagged(text: str) -> ParsedCell | None:
    """14.5 e or 14.5*. A letter that is also a unit or a magnitude is not a flag here."""
    match = _SUFFIXED.fullmatch(text)
    if not match:
        return None
    digits, space, suffix = match.groups()
    is_undetected = space and suffix in ("U", "UJ")  # laboratories write the limit before a U
    # 10² is a power, but 14.5² has a footnote.
    is_mark = _FLAG_MARK.fullmatch(suffix) or (suffix in "¹²³⁴⁵⁶⁷⁸⁹" and not digits.isdecimal())
    if is_undetected or is_mark or (space and _FLAG_LETTERS.fullmatch(suffix)):
        number = _parse_number(fold_text(digits))
        return number and number._replace(
            kind=CellKind.BELOW if is_undetected else number.kind, flag=suffix
        )
    return None


def parse_quantity(cell: Cell) -> ParsedCell | None:
    """Text that is a number only if its column agrees: 5.2 kg, 1.2M, 5 ± 1, TRUE."""
    text = format_cell(cell)
    if (truth := _TRUTH_VALUES.get(text.lower())) is not None:
        return ParsedCell(CellKind.NUMBER, truth, truth)
    match = _SUFFIXED.fullmatch(text)
    if not match:
        return None
    suffix = match[3]
    if _UNCERTAINTY.fullmatch(suffix):
        suffix = "±"
    elif suffix.rstrip(". €$£") in MAGNITUDES:
        suffix = suffix.rstrip(". €$£")
    elif " " in suffix or not UNIT.fullmatch(suffix):
        return None
    number = _parse_number(fold_text(match[1]))
    return number and number._replace(symbol=suffix)


def detect_decimal_mark(numbers: Iterable[str]) -> str | None:
    """The mark that these spellings prove, if any: 1,5 and 1.234.567 do, 1,234 does not."""
    text = "\n".join(numbers)
    if "," not in text and not re.search(r"\.\d{3}\.", text):
        return "." if _POINT_CLUE.search(text) else None
    point_count, comma_count = (len(clue.findall(text)) for clue in (_POINT_CLUE, _COMMA_CLUE))
    if point_count == comma_count == 0:
        return None
    return "," if comma_count >= point_count else "."


def is_date(cell: Cell) -> bool:
    """Whether a cell is a date, a time of day, or a period such as 2021Q3 or 202107."""
    return bool(_DATE.fullmatch(format_cell(cell)))


def has_well_codes(cells: Iterable[Cell]) -> bool:
    """Whether a column has several codes like 1D1, beside which 1E1 is not a number."""
    codes = [cell for cell in cells if isinstance(cell, str) and _WELL.fullmatch(cell)]
    return sum("e" not in code.lower() for code in codes) >= 2


def get_text_pattern(cell: Cell) -> str:
    """The sequence of letters and digits in a label: 'QC-07' and 'ab-1' both give 'a-0'."""
    return _RUN.sub(lambda match: "0" if match[1] else "a", format_cell(cell))


def to_cell(value: object) -> Cell:
    """A value from a frame, as a cell."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        number = float(value)
        return "" if math.isnan(number) else number
    return "" if value is None else str(value)


def format_cell(cell: Cell) -> str:
    """A cell as a name: 7, not 7.0."""
    return cell if isinstance(cell, str) else repr(float(cell)).removesuffix(".0")


def format_label(value: object) -> str:
    """A value from a frame as a name. An integer keeps every digit."""
    return str(value).strip() if type(value) in (str, int) else format_cell(to_cell(value))


def quote_cell(cell: Cell, max_length: int = 60) -> str:
    """A cell for a message: short, and with control codes made visible."""
    text = format_cell(cell)
    return repr(text if len(text) <= max_length else text[: max_length - 1] + "…")
