"""Options that say how a table is laid out."""

import os
from dataclasses import dataclass
from typing import Any

from pcakit.options.field import (
    declare_option,
    parse_flag,
    parse_text,
    parse_texts,
    require_choice,
    require_integer,
)

_DECIMAL_MARKS = {"comma": ",", "point": ".", "dot": "."}
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "pipe": "|"}


def _parse_separator(value: Any) -> str:
    character = _SEPARATORS.get(str(value).lower(), str(value))
    if len(character.encode()) != 1 or character.isalnum() or character in '"\r\n\0':
        raise ValueError("one character, or comma, semicolon, tab, space or pipe")
    return character


def _parse_decimal(value: Any) -> str:
    mark = _DECIMAL_MARKS.get(str(value).lower(), str(value))
    if mark not in (".", ","):
        raise ValueError("point or comma")
    return mark


def _parse_encoding(value: Any) -> str:
    try:
        "a".encode(value)
    except LookupError:
        raise ValueError("the name of a text encoding, such as cp1251 or shift_jis") from None
    return str(value)


def _parse_header(value: Any) -> int | str:
    word = str(value).lower()
    if word in ("false", "no", "none"):
        return "none"
    if word in ("true", "yes"):
        return "yes"
    if not word.isdecimal() or int(word) < 1:
        raise ValueError("a line number counted from 1, or yes, or none")
    return int(word)


def _parse_yes_or_no(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return require_choice("yes", "no")(value)


def _parse_long_columns(value: Any) -> tuple[str, ...]:
    names = parse_texts(value)
    if len(names) == 1:
        names = tuple(name.strip() for name in names[0].split(","))
    if len(names) not in (0, 3):
        raise ValueError("three columns: sample, variable and value")
    return names


def _parse_numbers(value: Any) -> tuple[str, ...]:
    texts = parse_texts(value)
    try:
        for text in texts:
            float(text.replace(",", "."))
    except ValueError:
        raise ValueError("a number, such as -999") from None
    return texts


def _parse_levels(value: Any) -> tuple[str, ...]:
    levels = parse_texts(value)
    if len(levels) == 1:
        levels = tuple(level.strip() for level in levels[0].split(","))
    if levels and not 2 <= len({level.casefold() for level in levels}) == len(levels):
        raise ValueError("two or more distinct answers, lowest first")
    return levels


def _parse_path_or_frame(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if not hasattr(type(value), "columns"):
        raise ValueError("a path, or a pandas or Polars frame")
    return value


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """The layout of a table, the roles of its columns and the meaning of its cells."""

    id: tuple[str, ...] = declare_option(
        (),
        "Column that names the samples, or several that do together.",
        parse_texts,
        list,
        "NAMES",
    )
    columns: tuple[str, ...] = declare_option(
        (),
        "Analyse only these: names, FIRST:LAST ranges or patterns (*).",
        parse_texts,
        list,
        "NAMES",
    )
    exclude: tuple[str, ...] = declare_option(
        (), "Keep these out, as metadata: names, ranges or patterns.", parse_texts, list, "NAMES"
    )
    numeric: tuple[str, ...] = declare_option(
        (),
        "Analyse these too, though they look like identifiers or text.",
        parse_texts,
        list,
        "NAMES",
    )
    drop: tuple[str, ...] = declare_option(
        (), "Do not read these: they reach no result, note or file.", parse_texts, list, "NAMES"
    )
    categorical: tuple[str, ...] = declare_option(
        (),
        "Analyse these as categories: names, ranges, patterns, or all for the text columns.",
        parse_texts,
        list,
        "NAMES",
    )
    ordinal_levels: tuple[str, ...] = declare_option(
        (), "Ordered answers, lowest first, which are read as 1, 2, …", _parse_levels, list, "WORDS"
    )
    metadata: Any = declare_option(  # noqa: RUF009
        None,
        "Table of facts about the samples, joined by name.",
        _parse_path_or_frame,
        metavar="FILE",
    )
    transpose: bool = declare_option(
        False,
        "Samples are in columns, variables in rows.",
        parse_flag,
        bool,
        excludes=("long", "long_columns"),
    )
    long: bool = declare_option(
        False, "Each row is one sample, variable and value.", parse_flag, bool
    )
    long_columns: tuple[str, ...] = declare_option(
        (), "The columns of a long table.", _parse_long_columns, list, "SAMPLE,VARIABLE,VALUE"
    )
    matrix_sample_count: int | None = declare_option(
        None,
        "The table is a correlation or covariance matrix of this many samples.",
        require_integer(2),
        int,
        "N",
        requires=("entry_point=fit|analyze|from_matrix",),
        excludes=("kernel",),
    )
    na: tuple[str, ...] = declare_option(
        (), "A word or number that marks a missing value, such as -999.", parse_texts, list, "VALUE"
    )
    below_limit: tuple[str, ...] = declare_option(
        (), "A word that means below the detection limit, such as n.d.", parse_texts, list, "WORD"
    )
    zero: tuple[str, ...] = declare_option(
        (), "A word or mark that means 0, such as a dash.", parse_texts, list, "WORD"
    )
    real: tuple[str, ...] = declare_option(
        (),
        "A number such as -999 that is a real value, not a code.",
        _parse_numbers,
        list,
        "NUMBER",
    )
    sheet: str | None = declare_option(
        None, "Sheet of a workbook: its name, or its number from 1.", parse_text, metavar="SHEET"
    )
    hidden_rows: str | None = declare_option(
        None,
        "Whether to include or exclude the hidden rows of a sheet.",
        require_choice("include", "exclude"),
        metavar="include|exclude",
    )
    table: int | None = declare_option(
        None, "Which of several stacked tables to read, from 1.", require_integer(1), int, "N"
    )
    layer: str | None = declare_option(
        None, "Layer of an AnnData to analyse in place of X.", parse_text, metavar="NAME"
    )
    encoding: str | None = declare_option(
        None,
        "Text encoding, if not UTF-8, UTF-16 or Windows Western.",
        _parse_encoding,
        metavar="NAME",
    )
    separator: str | None = declare_option(
        None, "comma, semicolon, tab, space or any one character.", _parse_separator, metavar="MARK"
    )
    decimal: str | None = declare_option(
        None, "Decimal mark: point or comma.", _parse_decimal, metavar="MARK"
    )
    header: int | str | None = declare_option(
        None,
        "Line of the column names, counted from 1; or yes; or none.",
        _parse_header,
        metavar="LINE",
    )
    first_line: int | None = declare_option(
        None, "Line on which the data starts, counted from 1.", require_integer(1), int, "LINE"
    )
    footer: int | None = declare_option(
        None,
        "Rows at the end that are not data; 0 keeps all, and subtotals too.",
        require_integer(0),
        int,
        "ROWS",
    )
    row_names: str | None = declare_option(
        None,
        "If the header is one name short: yes if rows start with their name, else no.",
        _parse_yes_or_no,
        metavar="yes|no",
    )
    short_rows: bool = declare_option(
        False, "Rows that end early have missing values at their end.", parse_flag, bool
    )


# The options that describe one file, or select from it. New files for a model do not inherit them.
FILE_SPECIFIC_OPTIONS = frozenset(
    {"columns", "exclude", "metadata", "sheet", "hidden_rows", "table", "first_line", "footer"}
    | {"encoding", "separator", "decimal", "matrix_sample_count"}
)
