"""The colours and symbols that a column gives the samples. They depend on the column alone, so
that a group looks the same in every chart."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pcakit.charts.axes import convert_to_days
from pcakit.charts.chart import ColorBar
from pcakit.charts.palette import GRAY, MAX_GROUPS, get_group_style
from pcakit.charts.text import format_days, format_name, truncate_names, truncate_text
from pcakit.runtime.arrays import Array

MAX_INTEGER_LEVELS = 9  # a column of repeated integers with no more levels than this is groups
MISSING_NAME = "(missing)"


@dataclass(frozen=True)
class Group:
    name: str  # in the legend, possibly truncated
    color: str
    symbol: str = "circle"
    level: str | None = None  # the full value; None for missing values and for pooled small groups


@dataclass(frozen=True, eq=False)
class GroupColoring:
    title: str
    codes: Array  # each sample's index in `groups`
    groups: list[Group]

    @property
    def keys(self) -> list[str]:
        """Each group's identifier among all charts of a report: the `group` of its marks."""
        return [f"{self.title}: {group.name}".removeprefix(": ") for group in self.groups]

    def get_values(self, rows: Array) -> Array:
        """The names of these samples' groups."""
        return np.array([group.name for group in self.groups], object)[self.codes[rows]]


@dataclass(frozen=True, eq=False)
class NumericColoring:
    title: str
    values: Array  # NaN where missing
    color_bar: ColorBar

    def get_values(self, rows: Array) -> Array:
        """These samples' numbers, or their dates as text."""
        values = self.values[rows]
        return np.array(format_days(values), object) if self.color_bar.is_time else values


type Coloring = GroupColoring | NumericColoring


def build_coloring(
    column: pd.Series, as_groups: bool | None = None, first_style: int = 0
) -> Coloring:
    """Unless `as_groups` says otherwise, a numeric column is groups only if it has a few integer
    levels. Groups take the styles from index `first_style` on."""
    kind = column.dtype.kind
    if kind not in "iufM" or (_has_integer_levels(column) if as_groups is None else as_groups):
        return build_group_coloring(column, first_style)
    is_time = kind == "M"
    values = convert_to_days(column) if is_time else column.to_numpy(float, na_value=np.nan)
    is_finite = np.isfinite(values)
    low = values.min(where=is_finite, initial=np.inf)
    high = values.max(where=is_finite, initial=-np.inf)
    if not low < high:
        return build_group_coloring(column, first_style)
    ticks = []
    if is_time:
        length = 10 if high - low > 3 else 16  # without the time of day, or with its minutes
        ticks = [(end, format_days([end])[0][:length]) for end in (low, high)]
    title = _get_title(column)
    color_bar = ColorBar(title, low, high, ticks=ticks, is_time=is_time)
    return NumericColoring(title, np.where(is_finite, values, np.nan), color_bar)


def build_group_coloring(column: pd.Series, first_style: int = 0) -> GroupColoring:
    """Groups are in a Categorical's order, or else sorted. Beyond `MAX_GROUPS`, the smallest are
    pooled."""
    if column.dtype == object:  # may hold lists, which are not hashable
        column = column.map(str, na_action="ignore")
    level_codes, levels = pd.factorize(column)
    counts = np.bincount(level_codes + 1, minlength=len(levels) + 1)
    shown = np.argsort(-counts[1:], kind="stable")[:MAX_GROUPS].tolist()
    if isinstance(column.dtype, pd.CategoricalDtype):
        shown.sort(key=lambda code: levels.codes[code])
    elif column.dtype.kind in "iuf":
        shown.sort(key=lambda code: levels[code])
    else:
        shown.sort(key=lambda code: _build_natural_sort_key(format_level(levels[code])))
    texts = [format_level(levels[code]) for code in shown]
    groups = [
        Group(name, *get_group_style(first_style + index), texts[index])
        for index, name in enumerate(truncate_names(texts, 32))
    ]
    group_codes = np.full(len(levels) + 1, len(groups), np.uint8)
    group_codes[shown] = range(len(shown))
    if len(levels) > len(shown):
        groups.append(Group(f"{len(levels) - len(shown):,} others", "#b5b5b5"))
    if counts[0]:
        group_codes[-1] = len(groups)
        groups.append(Group(MISSING_NAME, GRAY, "x"))
    return GroupColoring(_get_title(column), group_codes[level_codes], groups)


def format_level(level: Any) -> str:
    is_integer = isinstance(level, float) and level.is_integer()
    return str(int(level)) if is_integer else format_name(level) or "(blank)"


def _get_title(column: pd.Series) -> str:
    return truncate_text("group" if column.name is None else column.name, 40)


def _has_integer_levels(column: pd.Series) -> bool:
    if column.dtype.kind == "M" or column.iloc[:1000].nunique() > MAX_INTEGER_LEVELS:
        return False
    levels = column.dropna().unique().astype(float)
    max_count = min(MAX_INTEGER_LEVELS, len(column) / 2)
    return len(levels) <= max_count and all(levels == np.round(levels))


def _build_natural_sort_key(name: str) -> list[Any]:
    """'batch 2' sorts before 'batch 10'."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [[int(part) if index % 2 else part for index, part in enumerate(parts)], name]
