"""What the caller asks of a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pcakit.options.reading import ReadingOptions
from pcakit.schema.table import CellConventions


@dataclass(frozen=True)
class ReadRequest:
    """See `open_files` for the fields."""

    options: ReadingOptions
    keep_out: Sequence[str] = ()
    variables: Sequence[str] | None = None
    conventions: CellConventions | None = None
    notations: Mapping[str, str] = field(default_factory=dict)  # settled by earlier rows
    text_columns: Sequence[str] = ()  # of `keep_out`: labels that only resemble numbers

    def with_options(self, **changes: Any) -> Self:
        return replace(self, options=replace(self.options, **changes))


def extend_option(options: ReadingOptions, name: str, items: Iterable[str]) -> dict[str, list[str]]:
    """The keywords of a remedy that adds `items` to the list option `name`."""
    return {name: list(dict.fromkeys([*getattr(options, name), *items]))}
