"""What a report says. The terminal, the page and the workbook only render it.

Text is never markup. Charts are functions, so that a run which shows none builds none.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

import pandas as pd

from pcakit.charts.text import format_name, format_number
from pcakit.runtime.advice import Advice, Syntax
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import Note

if TYPE_CHECKING:
    from pcakit.charts.chart import Drawing
    from pcakit.charts.scores import MapViews

type Medium = Literal["everywhere", "page", "terminal"]


@dataclass(frozen=True)
class Text:
    text: str
    where: Medium = "everywhere"


@dataclass(frozen=True)
class Heading:
    text: str
    where: Medium = "page"


@dataclass(frozen=True)
class Hint:
    """Advice for whoever reruns the analysis, which the page folds away from its readers.
    `text` is constant, and names options as `Advice.hint` does."""

    text: str
    where: Medium = "everywhere"

    def render(self, syntax: Syntax) -> str:
        return Advice(self.text).render(syntax)


@dataclass(frozen=True)
class Table:
    """A short table for reading, with the index as its first column."""

    frame: pd.DataFrame
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)  # by column, such as ".1%"
    default_format: str = ""  # four significant digits
    where: Medium = "everywhere"
    is_formatted: bool = False  # the cells are numbers as text, and are aligned as numbers


@dataclass(frozen=True)
class Figure:
    name: str  # of its file in figures/, and its id on the page
    build: Callable[[], "Drawing"]
    on_page: bool = True
    as_file: bool = True
    in_workbook: bool = False  # as a native chart of its points, lines and vertical bars
    is_static: bool = False  # the page also embeds it as an image, for readers without JavaScript
    is_lead: bool = False  # the page shows it beside the findings
    views: Callable[[], "MapViews"] | None = None  # the page lets the reader choose among these


type Block = Text | Heading | Hint | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class SampleDetails:
    """What the page shows of a selected sample. Both functions take increasing row indices, which
    are the `rows` of the charts' marks, and return a frame with one row for each."""

    count: int
    get_table: Callable[[Array], pd.DataFrame]  # indexed by the samples' names
    get_values: Callable[[Array], pd.DataFrame] | None = None  # the data, only if asked for


@dataclass(frozen=True)
class Report:
    title: str
    summary: str  # what was analysed, in a sentence or two
    sections: Sequence[Section]
    findings: Sequence[str] = ()
    notes: Sequence[Note] = ()
    methods: str = ""
    command: str = ""
    samples: SampleDetails | None = None

    @property
    def figures(self) -> list[Figure]:
        blocks = (block for section in self.sections for block in section.blocks)
        return [block for block in blocks if isinstance(block, Figure)]

    @property
    def syntax(self) -> Syntax:
        """How advice spells options: as the command that repeats the run does."""
        return "keywords" if self.command.startswith("pcakit.") else "flags"


class Reportable(Protocol):
    """What the page and the workbook need of a result."""

    @property
    def row_count(self) -> int: ...

    def build_report(self) -> Report: ...

    def tables(self) -> dict[str, pd.DataFrame]: ...

    def iter_row_tables(self, max_rows: int) -> Iterator[dict[str, pd.DataFrame]]: ...


@dataclass(frozen=True)
class Column:
    """A table's column as text."""

    heading: str
    cells: list[str]
    numeric: bool


def format_columns(table: Table) -> list[Column]:
    frame = table.frame
    columns = [
        Column(str(name or ""), [*map(format_name, frame.index.get_level_values(level))], False)
        for level, name in enumerate(frame.index.names)
    ]
    for name, values in frame.items():
        spec = table.formats.get(name, table.default_format)
        cells = [_format_cell(value, spec) for value in values.tolist()]
        columns.append(Column(str(name), cells, table.is_formatted or values.dtype.kind in "iuf"))
    return columns


def _format_cell(value: Any, spec: str) -> str:
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format(value, "z" + spec) if spec else format_number(value)
    return f"{value:,}" if isinstance(value, int) else format_name(value)
