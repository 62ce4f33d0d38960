"""Columns that hold the uncertainty of another column, such as 'Mg Err' beside 'Mg'."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from pcakit.readers import headings
from pcakit.readers.columns.sampling import ColumnSampler, are_integers, is_evenly_spaced

_WORDS = (
    r"(?:[123] ?)?(?:err(?:or)?s?|e?sd|se|sem|std(?: ?(?:dev|err))?|stdev|sigma|σ)|[12] ?[sσ]"
    r"|unc(?:ert(?:ainty)?)?|moe|±"
)
_RELATIVE_WORDS = r"rsd|cv"
_ABSOLUTE = re.compile(rf"(?:{_WORDS})(?: abs)?")
_RELATIVE = re.compile(rf"{_RELATIVE_WORDS}|(?:rel(?:ative)? )(?:{_WORDS})")
_HAS_WORD = re.compile(rf"(?:^| )(?:{_WORDS}|{_RELATIVE_WORDS})(?: |$)")
_MAY_HAVE_WORD = re.compile(r"err|sd|se(?![a-z])|sem|std|sigma|[σ±]|\+/?-|[12]s|unc|moe|cv")
_CENTRE_WORDS = frozenset({"mean", "avg", "average", "value", "conc", "concentration"})
# The number that pandas adds to a repeated heading, or a unit.
_IGNORED_SUFFIX = re.compile(r"(?<=[^\d.])\.\d+$|(?<=.)[(\[][^(\[]*(?:\w/\w|%|pp[mb])[^(\[]*[)\]]$")
_PROBED_PAIR_COUNT = 8
# The median ratio to its value, below which a column under an unknown word is an uncertainty.
_MAX_RATIO = 0.15
_MIN_STEADY_PAIRS, _MAX_RATIO_SPREAD, _MAX_PAIRED_COLUMNS = 4, 3, 200


def find_uncertainties(sampler: ColumnSampler, columns: Sequence[int]) -> set[int]:
    """Those of the numeric `columns` that are paired with a value by heading and by size."""
    names = sampler.table.names
    pairs = [(left, right) for left, right in pairwise(columns) if right - left == 1]
    # A marker in another language shows itself by recurring over small values.
    probed = [(_get_marker(names[a], names[b]), a, b) for a, b in pairs[: 2 * _PROBED_PAIR_COUNT]]
    markers = {
        marker
        for marker, count in Counter(marker for marker, _, _ in probed).items()
        if marker is not None
        and count >= 2
        and _is_uncertainty_marker(sampler, marker, [(a, b) for m, a, b in probed if m == marker])
    }
    matches = (
        {b for a, b in pairs if _get_marker(names[a], names[b]) in markers} if markers else set()
    )
    matches |= _find_by_steady_ratio(sampler, columns)
    numeric = set(columns)
    if marked := [column for column in _find_marked_headings(names) if column in numeric]:
        matches |= _find_by_known_word(sampler, columns, marked)
    return matches


def may_have_uncertainties(names: Sequence[str]) -> bool:
    """Whether the headings alone allow `find_uncertainties` a match among adjacent columns."""
    pairs = pairwise(names[: 2 * _PROBED_PAIR_COUNT + 1])
    markers = [marker for pair in pairs if (marker := _get_marker(*pair)) is not None]
    is_paired = bool(_list_recurring_pairs(tuple(names)))
    return len(set(markers)) < len(markers) or is_paired or bool(_find_marked_headings(names))


def _find_marked_headings(names: Sequence[str]) -> list[int]:
    """The indices of the headings that contain a known word for an uncertainty."""
    if not _MAY_HAVE_WORD.search("\n".join(names).lower()):
        return []
    return [
        index
        for index, name in enumerate(names)
        if _MAY_HAVE_WORD.search(name.lower()) and _HAS_WORD.search(" ".join(_split_words(name)))
    ]


@lru_cache(maxsize=4096)
def _split_words(heading: str) -> tuple[str, ...]:
    marked = re.sub(r"±|\+/?-", " plusminus ", _IGNORED_SUFFIX.sub("", heading))
    words = headings.normalize_heading(marked).split()
    return tuple("±" if word == "plusminus" else word for word in words)


def _get_marker(value_heading: str, heading: str) -> str | None:
    """What a heading adds to the one before it; all of it if they have no word in common."""
    if headings.UNNAMED.fullmatch(heading):
        return None if headings.UNNAMED.fullmatch(value_heading) else ""
    value_words, words = _split_words(value_heading), _split_words(heading)
    stem = set(value_words) - _CENTRE_WORDS
    added = " ".join(word for word in words if word not in value_words)
    # 'deaths male' is not a property of 'population male'.
    is_related = stem <= set(words) or stem.isdisjoint(words)
    return added if is_related and added and not added[-1].isdigit() else None


def _is_uncertainty_marker(
    sampler: ColumnSampler, marker: str, pairs: Sequence[tuple[int, int]]
) -> bool:
    ratios = np.array([_compute_ratio(sampler, *pair) for pair in pairs])
    ratios = ratios[~np.isnan(ratios)]
    if is_evenly_spaced(sampler.get_finite_numbers(pairs[0][0]), 3):
        return False  # a spectrum beside its wavelengths
    if _RELATIVE.fullmatch(marker):
        return True
    if not len(ratios) or (ratios < 0).any():
        return False
    if not marker:  # an unnamed column of the same size is a replicate
        return bool(np.median(np.abs(np.log10(ratios + 1e-300))) > 0.5)
    return bool(np.median(ratios) < (1 if _ABSOLUTE.fullmatch(marker) else _MAX_RATIO))


@lru_cache(maxsize=16)
def _list_recurring_pairs(names: tuple[str, ...]) -> list[tuple[bool, list[tuple[int, int]]]]:
    """Sets of index pairs whose headings differ by the same words, and whether they only add."""
    if not 2 * _MIN_STEADY_PAIRS <= len(names) <= _MAX_PAIRED_COLUMNS:
        return []
    words = list(map(_split_words, names))
    indices = {key: index for index, key in enumerate(words)}
    pairs = defaultdict(list)
    for index, key in enumerate(words):
        if len(key) < 2 or key[-1][-1].isdigit():
            continue
        for stem, added in ((key[:-1], key[-1]), (key[1:], key[0])):
            if indices.get(stem, index) < index:
                pairs["", added].append((indices[stem], index))
        if index and (previous := words[index - 1])[:1] == key[:1] and len(previous) > 1:
            pairs[previous[-1], key[-1]].append((index - 1, index))
    return [(not key[0], group) for key, group in pairs.items() if len(group) >= _MIN_STEADY_PAIRS]


def _find_by_steady_ratio(sampler: ColumnSampler, columns: Sequence[int]) -> set[int]:
    """Fractional columns under one recurring word, each about the same small share of its value.

    Parts of several totals, such as dissolved metals, vary more in their shares.
    """
    matches: set[int] = set()
    for is_added, pairs in _list_recurring_pairs(tuple(sampler.table.names[j] for j in columns)):
        pairs = [(columns[value], columns[error]) for value, error in pairs]
        ratios = np.array([_compute_ratio(sampler, *pair) for pair in pairs])
        is_steady = ratios.min() > 0 and ratios.max() < _MAX_RATIO_SPREAD * ratios.min()
        is_small = np.median(ratios) < _MAX_RATIO * (2 if is_added else 1)
        if is_steady and is_small and not are_integers(sampler.get_finite_numbers(pairs[0][1])):
            matches.update(error for _, error in pairs)
    return matches


def _find_by_known_word(
    sampler: ColumnSampler, columns: Sequence[int], marked: Sequence[int]
) -> set[int]:
    """Headings that add a word such as SD to the heading of another column, wherever that is."""
    names = sampler.table.names
    by_words = {_split_words(names[column]): column for column in columns}
    numeric, matches = set(columns), set()
    for column in marked:
        words = _split_words(names[column])
        partners = [
            (by_words.get(stem), " ".join(marker))
            for size in (1, 2)
            for stem, marker in ((words[:-size], words[-size:]), (words[size:], words[:size]))
            if stem
        ]
        if column - 1 in numeric:
            previous = set(_split_words(names[column - 1])) - _CENTRE_WORDS
            added = " ".join(word for word in words if word not in previous)
            # Alone, SD and Se are also a state and an element.
            if previous <= set(words) or words in (("±",), ("error",), ("uncertainty",)):
                partners.append((column - 1, added))
        for partner, marker in partners:
            if partner is None or not (_ABSOLUTE.fullmatch(marker) or _RELATIVE.fullmatch(marker)):
                continue
            ratio = _compute_ratio(sampler, partner, column)
            if not ratio < 0 and (not ratio >= 1 or _RELATIVE.fullmatch(marker)):
                matches.add(column)
    return matches


def _compute_ratio(sampler: ColumnSampler, value_column: int, column: int) -> float:
    """The size of a column relative to its value: NaN if unknown, -1 if it has negatives."""
    values, errors = sampler.get_finite_numbers(value_column), sampler.get_finite_numbers(column)
    if not values.any() or not len(errors):
        return np.nan
    return -1.0 if errors.min() < 0 else float(errors.mean() / np.abs(values).mean())
