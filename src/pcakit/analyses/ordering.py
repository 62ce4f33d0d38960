"""Whether the variables' names put them on an axis, such as tenors, depths or years."""

import re
from collections.abc import Sequence
from itertools import filterfalse, pairwise

import numpy as np

MIN_COUNT, MAX_COUNT = 4, 5000
MAX_UNLABELED_COUNT = 60  # more names that only share a prefix are identifiers, such as genes
NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
WORD = re.compile(r"[^\W\d_]+")
AXIS_WORD = re.compile(
    r"[tdwmyh]|(yr|year|mo|month|week|day|hour|min|sec|time|age|lag|tenor|depth|height)s?"
    r"|maturity|[cmkµn]m|ft|hpa|k?hz"
)
DAYS_PER_UNIT = {"d": 1, "w": 7, "m": 365 / 12, "y": 365}
DURATION_UNIT = re.compile(r"d(ays?)?|w(k|eeks?)?|m(os?|onths?)?|y(rs?|ears?)?")
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"


def are_ordered(names: Sequence[str]) -> bool:
    """Numbered items such as q1, q2, q3 are not: their neighbours need not be alike."""
    if not MIN_COUNT <= len(names) <= MAX_COUNT:
        return False
    names = [name.casefold() for name in names]
    if " ".join(name[:3] for name in names) in f"{MONTHS} {MONTHS}" and min(map(len, names)) >= 3:
        return True
    numbers = [[float(n.replace(",", ".")) for n in NUMBER.findall(name)] for name in names]
    if not all(numbers):
        return False
    words = [WORD.findall(name) for name in names]
    if any(other != words[0] for other in words):
        stems = {tuple(filterfalse(DURATION_UNIT.fullmatch, name)) for name in words}
        return len(stems) == 1 and _is_monotonic(list(map(_convert_to_days, numbers, words)))
    if not _is_monotonic(numbers):
        return False
    values = np.array([first for first, *_ in numbers])
    is_counter = np.median(np.abs(np.diff(values))) == 1
    are_years = values.min() >= 1500 and values.max() <= 2200
    has_axis_word = any(map(AXIS_WORD.fullmatch, words[0]))
    return bool(
        has_axis_word or are_years or (not is_counter and len(names) <= MAX_UNLABELED_COUNT)
    )


def _convert_to_days(numbers: list[float], words: list[str]) -> list[float]:
    """Among tenors, one with no unit is in years: DGS3MO, DGS1."""
    unit = next((word[0] for word in words if DURATION_UNIT.fullmatch(word)), "y")
    return [numbers[0] * DAYS_PER_UNIT[unit]]


def _is_monotonic(keys: list[list[float]]) -> bool:
    pairs = list(pairwise(keys))
    return all(a < b for a, b in pairs) or all(a > b for a, b in pairs)
