"""Options that say how the given columns become the analysed columns."""

import math
from typing import Any

from pcakit.options.field import (
    Check,
    declare_group,
    declare_option,
    parse_flag,
    parse_text,
    parse_texts,
    require_choice,
    require_integer,
    require_range,
)
from pcakit.options.scaling import ScalingMethod

NORMALIZATIONS = ("sum", "median", "pqn", "snv", "clr", "total", "hellinger")
LOG_BASES = ("10", "2", "e")
COUNT_PRESET = {
    "scale": ScalingMethod.CENTER,
    "normalize": "total",
    "log": "2",
    "max_variables": 2000,
}


def _allow_none(check: Check) -> Check:
    """Also accept "none" and False, which switch off a part of a preset."""
    return lambda value: None if value is False or str(value).lower() == "none" else check(value)


def _parse_log_base(value: Any) -> str:
    return "10" if value is True else require_choice(*LOG_BASES)(str(value))


def _parse_window_length(value: Any) -> int:
    if require_integer(3)(value) % 2 == 0:
        raise ValueError("an odd number of points")
    return int(value)


def _parse_variable_count(value: Any) -> int:
    return require_integer(1)(int(value) if isinstance(value, str) and value.isdecimal() else value)


def _parse_variable_weights(value: Any) -> Any:
    """NAME=WEIGHT pairs become a tuple of texts; an array, Series or mapping stays as it is."""
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str) for item in items):
        return value
    try:
        for item in items:
            float(item[item.rindex("=") + 1 :])
    except ValueError:
        raise ValueError("a number for each variable, or NAME=WEIGHT") from None
    return tuple(items) or None


@declare_group
class PreparationOptions:
    missing: str = declare_option(
        "impute",
        "Missing values: impute (from the components), mean (of the column), drop (their rows) "
        "or error.",
        require_choice("impute", "mean", "drop", "error"),
    )
    impute_rank: int | None = declare_option(
        None,
        "Components that impute missing values: by default the count to keep, or else "
        "cross-validated.",
        require_integer(0),
        int,
        requires=("missing=impute",),
    )
    counts: bool = declare_option(
        False,
        "For count tables: total normalisation, a shifted logarithm, the 2,000 most variable "
        "columns, centred. Each part can be overridden.",
        parse_flag,
        bool,
    )
    normalize: str | None = declare_option(
        None,
        f"Normalise each row: {', '.join(NORMALIZATIONS)}.",
        _allow_none(require_choice(*NORMALIZATIONS)),
        choices=NORMALIZATIONS,
    )
    log: str | None = declare_option(
        None,
        "Take logarithms to base 10, 2 or e.",
        _allow_none(_parse_log_base),
        metavar="BASE",
        choices=LOG_BASES,
        excludes=("normalize=clr",),
    )
    log_columns: tuple[str, ...] = declare_option(
        (),
        "Take logarithms of these columns only: names or patterns (*). The base is 10 by default.",
        parse_texts,
        list,
        "NAMES",
        excludes=("normalize=clr",),
    )
    log_offset: float = declare_option(
        0.0,
        "Add this before taking logarithms, such as 1 for counts.",
        require_range(0, math.inf),
        float,
        requires=("log", "log_columns", "normalize=clr"),
    )
    smooth: int | None = declare_option(
        None,
        "Savitzky–Golay window for spectra, an odd number of points.",
        _parse_window_length,
        int,
        "POINTS",
    )
    smooth_order: int = declare_option(
        2,
        "Degree of the smoothing polynomial.",
        require_integer(0),
        int,
        requires=("smooth", "derivative"),
    )
    derivative: int = declare_option(
        0, "Derivative of the smoothed spectrum.", require_integer(0), int, "ORDER"
    )
    center_by: str | None = declare_option(
        None, "Column of batches: subtract each batch's means.", parse_text, metavar="COLUMN"
    )
    max_variables: int | None = declare_option(
        None,
        "Analyse only this many columns: those that vary most before scaling.",
        _allow_none(_parse_variable_count),
        metavar="N",
    )
    min_level_count: int = declare_option(
        1,
        "Treat a level of a category as missing if it has fewer rows than this.",
        require_integer(1),
        int,
        "ROWS",
        requires=("categorical",),
        excludes=("missing=drop|error",),
    )
    variable_weight: Any = declare_option(
        None,
        "Multiply a variable's variance by this weight after scaling. Others have weight 1.",
        _parse_variable_weights,
        list,
        "NAME=WEIGHT",
    )
