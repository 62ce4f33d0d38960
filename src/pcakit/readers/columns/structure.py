"""Numeric columns whose values show that they are not measurements, whatever their heading."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, takewhile

import numpy as np

from pcakit.readers import headings
from pcakit.readers.columns.sampling import ColumnSampler, are_integers, is_evenly_spaced
from pcakit.readers.columns.types import ColumnType
from pcakit.runtime.arrays import Array

# With fewer rows, measurements match these patterns by chance.
_MIN_ROW_COUNT = 10
_PROBED_COLUMN_COUNT = 12  # at each end of the table, where such columns are put
_MAX_LEVEL_COUNT = 50
_NUMBER_WORD = re.compile(rf"(?:^| ){headings.NUMBER_WORDS}(?: |$)")
_CALENDAR_STEPS = (0, 1, 2, 3, 7, 14, 28, 29, 30, 31, 90, 91, 92, 365, 366)


def find_non_measurements(
    sampler: ColumnSampler, types: Sequence[ColumnType], numeric: list[int]
) -> tuple[dict[int, ColumnType], list[int]]:
    """The columns among `numeric` that have another type; and uncertain design codes."""
    table = sampler.table
    if len(numeric) < 3 or table.row_count < _MIN_ROW_COUNT:
        return {}, []
    probed = sorted({*numeric[:_PROBED_COLUMN_COUNT], *numeric[-_PROBED_COLUMN_COUNT:]})
    # A numbered heading, such as x1 or 900, belongs to a series of variables.
    candidates = {
        column: sampler.get_numbers(column)
        for column in probed
        if (column == numeric[0] or table.storage[column] != "float")
        and not table.names[column][-1:].isdigit()
    }
    candidates = {j: x for j, x in candidates.items() if np.isfinite(x).all() and len(x) > 1}
    integers = {j: x for j, x in candidates.items() if are_integers(x) and x.min() >= 0}
    inferred = {j: ColumnType.DATE for j, x in integers.items() if _are_dates(x, j == numeric[0])}
    counters = [j for j, x in integers.items() if _is_counter(sampler, j, x, numeric)]
    if len(counters) <= len(numeric) / 2:  # otherwise the table holds ranks
        inferred = dict.fromkeys(counters, ColumnType.COUNTER) | inferred
    first = numeric[0]
    if first in integers and _are_repeated_years(integers[first]):
        inferred[first] = ColumnType.DATE
    if first in candidates and _are_dates(np.floor(candidates[first]), is_first=False):
        inferred[first] = ColumnType.DATE  # with times of day
    if first in candidates and _is_axis(sampler, first, numeric):
        inferred.setdefault(first, ColumnType.AXIS)

    codes = {
        j: np.unique_inverse(x).inverse_indices for j, x in candidates.items() if _are_codes(x)
    }
    others = [column for column in numeric if column not in codes]
    crossed: list[int] = []
    # Among ratings or presences, small integers are the measurements.
    if codes and others and not _are_codes(sampler.get_numbers(others[len(others) // 2])):
        design, crossed = _find_design_codes(sampler, types, numeric, candidates, codes, inferred)
        inferred |= dict.fromkeys(design + _find_strays(sampler, numeric, codes), ColumnType.GROUP)
    if len(numeric) - len(inferred) < 2:
        return {}, crossed
    return inferred, [column for column in crossed if column not in inferred]


def are_years(numbers: Array) -> bool:
    return bool(len(numbers)) and numbers.min() >= 1800 and numbers.max() <= 2100


def _is_symbol(heading: str) -> bool:
    """Examples are typed with x = 1, 2, 3, …"""
    return len(heading) == 1 and heading.islower()


def _is_counter(sampler: ColumnSampler, column: int, numbers: Array, numeric: list[int]) -> bool:
    """Whether a column is a run of consecutive integers in any order, perhaps with some absent."""
    table, low = sampler.table, numbers.min()
    span = numbers.max() - low + 1
    max_span = 1.25 * table.row_count if table.row_count >= 20 else table.row_count
    steps = np.diff(numbers)
    is_sequence = steps.min() >= 1 and (steps == 1).mean() >= 0.6
    is_permutation = 0.8 * table.row_count <= span <= max_span
    if not (is_sequence or (is_permutation and len(np.unique(numbers)) == len(numbers))):
        return False
    heading = table.names[column]
    if _is_symbol(heading) or are_years(numbers):
        return False
    is_leading = column in numeric[:2] and table.row_count >= 20
    return low <= 1 or is_leading or bool(_NUMBER_WORD.search(headings.normalize_heading(heading)))


def _is_axis(sampler: ColumnSampler, column: int, numeric: list[int]) -> bool:
    """Whether the first column steps like time or depth, and the next does not."""
    numbers, following = sampler.get_numbers(column), sampler.get_numbers(numeric[1])
    if _is_symbol(sampler.table.names[column]) or not headings.is_monotonic(numbers.tolist()):
        return False
    if is_evenly_spaced(numbers, _MIN_ROW_COUNT):
        return not is_evenly_spaced(following, _MIN_ROW_COUNT)
    # Sorted measurements have some far smaller step, in all but one table of a thousand.
    steps = np.diff(numbers)
    is_steady = len(steps) >= 20 and steps.min() > max(10 / len(steps), 0.25) * np.median(steps)
    return bool(is_steady) and not headings.is_monotonic(following.tolist())


def _are_repeated_years(numbers: Array) -> bool:
    """Consecutive years, each with several rows, as in monthly or panel data."""
    counts = np.bincount((numbers - numbers.min()).astype(np.intp)) if are_years(numbers) else [0]
    return bool(len(counts) > 1 and min(counts) >= 2)


def _are_dates(numbers: Array, is_first: bool) -> bool:
    """Spreadsheet serials, Unix times, or digits such as 20240131 and 202401."""
    low, high = numbers.min(), numbers.max()
    if low < 25_000 or low == high:
        return False
    steps = np.abs(np.diff(numbers))
    is_sorted = steps.sum() == high - low
    if high < 55_000:
        is_calendar = np.isin(steps, _CALENDAR_STEPS).mean() >= 0.8
        is_recent = low > 36_500 and high - low <= 2000  # a few years, since 2000
        return bool((is_sorted and is_calendar) or (is_recent and (is_sorted or is_first)))
    for scale in (1, 1000):
        if low >= 1e9 * scale and high < 2e9 * scale:
            return bool(is_sorted and high - low < 1e8 * scale)
    if low >= 1e7:
        numbers, days = np.divmod(numbers, 100)
        if days.min() < 1 or days.max() > 31:
            return False
    years, months = np.divmod(numbers, 100)
    return are_years(years) and months.min() >= 1 and months.max() <= 12


def _are_codes(numbers: Array) -> bool:
    """Whether the values are a few repeated integers that count from 0 or 1, or are ±1 and 0."""
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers) or numbers.min() not in (-1, 0, 1):
        return False
    if numbers.min() == -1:
        return bool(numbers.max() == 1 and len(numbers) >= 6 and are_integers(numbers))
    level_count = numbers.max() - numbers.min() + 1
    is_small = 2 <= level_count <= min(_MAX_LEVEL_COUNT, len(numbers) / 2)
    return is_small and are_integers(numbers) and len(np.unique(numbers)) == level_count


def _are_balanced(*factors: Sequence[object]) -> bool:
    """Whether every combination of levels occurs equally often."""
    counts = Counter(zip(*factors, strict=True))
    is_complete = len(counts) == np.prod([len(set(factor)) for factor in factors])
    return bool(is_complete) and len(set(counts.values())) == 1


def _find_design_codes(
    sampler: ColumnSampler,
    types: Sequence[ColumnType],
    numeric: list[int],
    candidates: dict[int, Array],
    codes: dict[int, Array],
    inferred: dict[int, ColumnType],
) -> tuple[list[int], list[int]]:
    """The factors of a design that lead the numeric columns; and all the crossed columns.

    A crossed column of other numbers than codes, such as doses, may be meant as a variable.
    """
    levels: dict[int, Sequence[object]] = {j: x.tolist() for j, x in candidates.items()}
    factors = {j: x for j, x in levels.items() if 1 < len(set(x)) < len(x) and _are_balanced(x)}
    for column in [j for j, kind in enumerate(types) if kind is ColumnType.GROUP][:5]:
        if len(set(cells := sampler.get_cells(column))) > 1 and len(cells) == len(
            levels[min(codes)]
        ):
            factors[column] = cells
    pairs = [(a, b) for a, b in combinations(factors, 2) if _are_balanced(factors[a], factors[b])]
    crossed = sorted({column for pair in pairs for column in pair if column in candidates})

    def is_factor(column: int) -> bool:
        if column not in codes:
            return column in inferred or column in crossed
        return column in crossed or _is_patterned(codes[column])

    return [column for column in takewhile(is_factor, numeric) if column in codes], crossed


def _is_patterned(codes: Array) -> bool:
    """Whether codes come in near-equal blocks (1, 1, 2, 2, …) or cycles (1, 2, 3, 1, 2, 3, …)."""
    steps = np.diff(codes)
    is_ordered = np.isin(steps, (0, 1, codes.min() - codes.max())) & (np.ptp(codes) > 1)
    counts = np.bincount(codes)[codes.min() :]
    is_regular = len(set(np.diff(np.flatnonzero(steps)).tolist())) <= 2
    is_sorted = (steps >= 0).all()
    is_even = counts.min() >= 0.75 * counts.max()
    return bool(is_even and (is_sorted or (is_ordered.all() and is_regular)))


def _find_strays(sampler: ColumnSampler, numeric: list[int], codes: dict[int, Array]) -> list[int]:
    """Codes under a word, beside a long series of numbered headings such as wavelengths."""
    names = sampler.table.names
    if len(numeric) < 9 or len(codes) > 3:
        return []
    forms = Counter(re.sub(r"[\d.,]+", "0", names[column]) for column in numeric[:200])
    form, count = forms.most_common(1)[0]
    return list(codes) if "0" in form and count >= 0.75 * forms.total() else []
