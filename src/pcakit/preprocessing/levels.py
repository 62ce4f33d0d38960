"""The levels of a column of categories, as texts that do not depend on how it was stored."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pcakit.runtime.arrays import Array

MISSING_CODE = -1
# What formats append to a value: 2.0 for a code beside a missing one, and a date's midnight.
_STORAGE_SUFFIX = re.compile(r"(?<=\d)(\.0|[ T]00:00:00(\.0+)?)$")


def factorize_levels(column: Any) -> tuple[Array, list[str]]:
    """Each row's index into the distinct levels, or MISSING_CODE; and those levels.

    `column` is a pandas or Polars series or an array. Unused levels may be listed.
    """
    if hasattr(column, "drop_nulls"):
        codes, values = _factorize_polars(column)
    elif hasattr(column, "cat"):
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        import pandas as pd

        codes, values = pd.factorize(column)
    texts = [format_level(value) for value in values]
    levels = [text for text in dict.fromkeys(texts) if text]
    if len(levels) < len(texts):
        codes = recode_levels(codes, texts, levels)
    return codes.astype(np.min_scalar_type(-len(levels) - 1), copy=False), levels


def _factorize_polars(column: Any) -> tuple[Array, list[Any]]:
    import polars as pl

    values = column.drop_nulls().unique()
    as_enum = column.cast(pl.String).cast(pl.Enum(values.cast(pl.String)))
    return as_enum.to_physical().cast(pl.Int32).fill_null(MISSING_CODE).to_numpy(), values.to_list()


def format_level(value: Any) -> str:
    """Codes become floats beside a missing value, so 2.0 is "2". A missing level is ""."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    return str(value).strip()


def recode_levels(codes: Array, levels: Sequence[str], targets: Sequence[str]) -> Array:
    """Codes into `levels` as codes into `targets`; MISSING_CODE for a level that is not there."""
    return np.array([*_match_levels(levels, targets), MISSING_CODE], np.int32).take(codes)


def _match_levels(levels: Sequence[str], targets: Sequence[str]) -> list[int]:
    """Each level's index in `targets`: the same text, or else another format's spelling of it."""
    indices = {level: index for index, level in enumerate(targets)}
    if not all(level in indices for level in levels):
        indices = {_normalize_level(level): index for level, index in indices.items()} | indices
    return [
        indices[level] if level in indices else indices.get(_normalize_level(level), MISSING_CODE)
        for level in levels
    ]


def _normalize_level(level: str) -> str:
    return level.lower() if level.lower() in ("true", "false") else _STORAGE_SUFFIX.sub("", level)


def find_unknown_levels(codes: Array, levels: Sequence[str], known: Iterable[str]) -> list[str]:
    """The levels that occur in `codes` and are not among `known`."""
    matches = _match_levels(levels, list(known))
    unknown = [index for index, match in enumerate(matches) if match == MISSING_CODE]
    used = np.intersect1d(codes, unknown) if unknown else ()
    return [levels[index] for index in used]


def sort_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """Whole numbers by value, then texts, so that the order of the rows does not matter."""
    return tuple(
        sorted(levels, key=lambda text: (not text.isdecimal(), text.isdecimal() * len(text), text))
    )
