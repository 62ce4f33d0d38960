"""Resolves the names, ranges and patterns in options to column indices."""

import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from pcakit.options.name_digests import DIGEST, digest_names
from pcakit.readers.cells import quote_cell
from pcakit.readers.headings import normalize_whitespace
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names


class ColumnFinder:
    """Finds columns by name. An exact name wins; letter case and spacing may differ."""

    def __init__(self, names: Sequence[str], title: str) -> None:
        self._names, self._title = names, title

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self._names)}

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        return _index_by_key(normalize_whitespace(name).casefold() for name in self._names)

    @cached_property
    def _digested(self) -> dict[str, list[int]]:
        return _index_by_key(map(digest_names, self._names))

    def find_column(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        index = self._digested if DIGEST.search(name) else self._folded
        matches = index.get(normalize_whitespace(name).casefold(), [])
        return matches[0] if len(matches) == 1 else None

    def require_column(self, name: str, option: str = "") -> int:
        column = self.find_column(name)
        if column is None:
            raise self.build_absent_error([name], option)
        return column

    def build_absent_error(self, names: Sequence[str], option: str = "") -> PcakitError:
        """`option` is the keyword that gave the names, if any."""
        from difflib import get_close_matches

        similar = get_close_matches(names[0], self._names[:2000], 1)
        guess = f" Did you mean {quote_cell(similar[0])}?" if similar else ""
        others = f", nor {format_names(names[1:])}" if names[1:] else ""
        return PcakitError(
            f"There is no column {quote_cell(names[0])} in {self._title}{others}.{guess} "
            f"Its columns are {format_names(self._names, 12)}.",
            hint=f"Check {{{option}}}." if option else "",
        )

    def split_items(self, given: Sequence[str]) -> list[str]:
        """Option values with comma lists split, unless the comma is part of a name."""
        return [
            part
            for item in given
            for part in ([item] if self.match_columns(item) else map(str.strip, item.split(",")))
            if part
        ]

    def match_columns(self, item: str) -> list[int]:
        """The columns that a name, a FIRST:LAST range or a pattern stands for."""
        if (column := self.find_column(item)) is not None:
            return [column]
        for colon in (match.start() for match in re.finditer(":", item)):
            left, right = item[:colon].strip(), item[colon + 1 :].strip()
            first = self.find_column(left) if left else 0
            last = self.find_column(right) if right else len(self._names) - 1
            if first is not None and last is not None:
                return list(range(min(first, last), max(first, last) + 1))
        if not any(wildcard in item for wildcard in "*?["):
            return []
        return [column for column, name in enumerate(self._names) if fnmatchcase(name, item)]

    def select_columns(self, given: Sequence[str], option: str = "") -> set[int]:
        """All that the items match. If `option` names their keyword, each must match a column."""
        selected: set[int] = set()
        for item in self.split_items(given):
            matches = self.match_columns(item)
            if option and not matches:
                raise self.build_absent_error([item], option)
            selected.update(matches)
        return selected

    def find_named_columns(self, given: Sequence[str]) -> list[int]:
        """Those that the items name one by one, in order, without ranges and patterns."""
        columns = map(self.find_column, self.split_items(given))
        return list(dict.fromkeys(column for column in columns if column is not None))

    def get_unmatched_items(self, given: Collection[str]) -> tuple[str, ...]:
        return tuple(item for item in self.split_items(list(given)) if not self.match_columns(item))


def _index_by_key(keys: Iterable[str]) -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {}
    for column, key in enumerate(keys):
        columns.setdefault(key, []).append(column)
    return columns
