"""A report in the terminal: results on standard output, notes on standard error."""

from collections.abc import Iterator

import rich.table
import rich.text
from rich.cells import cell_len
from rich.console import Console

from pcakit.reports.content import Column, Heading, Hint, Report, Table, Text, format_columns
from pcakit.runtime.notes import escape_control_codes

MIN_WIDTH, MAX_WIDTH = 20, 100
MIN_TEXT_COLUMN_WIDTH = 20
COLUMN_PADDING = 2


def print_report(report: Report) -> None:
    output = _Printer()
    output.print_paragraph(report.title, "bold")
    output.print_paragraph(report.summary)
    for section in report.sections:
        blocks = [block for block in section.blocks if getattr(block, "where", "page") != "page"]
        if blocks:
            output.print_heading(section.title)
        for index, block in enumerate(blocks):
            if index:
                output.print_paragraph("")
            if isinstance(block, Table):
                output.print_table(block)
            elif isinstance(block, Hint):
                output.print_paragraph(block.render("flags"), "dim")
            elif isinstance(block, Text | Heading):
                output.print_paragraph(block.text, "bold" if isinstance(block, Heading) else "")
    if report.findings:
        output.print_heading("Findings")
    for finding in report.findings:
        output.print_item("- ", finding)
    errors = _Printer(stderr=True)
    if report.notes:
        errors.print_paragraph("")
    for note in report.notes:
        label, style = ("Caution: ", "yellow") if note.kind == "caution" else ("Note: ", "")
        errors.print_item(label, note.render("flags"), style)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with status 1, which means an alarm here."""
        raise BrokenPipeError


class _Printer:
    """All text goes through `_to_text`, so none is read as markup or as control codes."""

    def __init__(self, stderr: bool = False) -> None:
        self.console = _Console(stderr=stderr, highlight=False)
        if self.console.width < MIN_WIDTH:  # containers and schedulers may set COLUMNS=0
            self.console.width = MAX_WIDTH
        self.width = min(self.console.width, MAX_WIDTH)
        self.wraps_lines = not stderr or self.console.is_terminal  # a log is searched by line

    def print_paragraph(self, text: str, style: str = "") -> None:
        self._print_lines(self._wrap_text(_to_text(text, style), self.width))

    def print_heading(self, text: str) -> None:
        self.print_paragraph("")
        self.print_paragraph(text, "bold cyan")

    def print_item(self, label: str, text: str, label_style: str = "") -> None:
        item = rich.text.Text.assemble((label, label_style), _to_text(text))
        first, *rest = self._wrap_text(item, self.width - 2)
        self._print_lines([first, *(rich.text.Text("  ") + line for line in rest)])

    def print_table(self, table: Table) -> None:
        for index, columns in enumerate(self._split_columns(format_columns(table))):
            layout = rich.table.Table(box=None, padding=(0, 1), pad_edge=False)
            for column in columns:
                layout.add_column(
                    _to_text(column.heading),
                    justify="right" if column.numeric else "left",
                    no_wrap=column.numeric,
                    overflow="fold",
                )
            for cells in zip(*(column.cells for column in columns), strict=True):
                layout.add_row(*map(_to_text, cells))
            if index:
                self.print_paragraph("")
            self.console.print(layout, width=self.width)
        if table.caption:
            self.print_paragraph(table.caption, "dim")

    def _split_columns(self, columns: list[Column]) -> Iterator[list[Column]]:
        """Rich would truncate the numbers of a wide table, so it continues below."""
        names, *rest = columns
        group, width = [names], _measure_column(names)
        for column in rest:
            if len(group) > 1 and width + _measure_column(column) > self.width:
                yield group
                group, width = [names], _measure_column(names)
            group.append(column)
            width += _measure_column(column)
        yield group

    def _wrap_text(self, text: rich.text.Text, width: int) -> list[rich.text.Text]:
        return list(text.wrap(self.console, width, overflow="fold")) if self.wraps_lines else [text]

    def _print_lines(self, lines: list[rich.text.Text]) -> None:
        for line in lines:
            line.rstrip()
            self.console.print(line, soft_wrap=True)


def _to_text(text: str, style: str = "") -> rich.text.Text:
    return rich.text.Text(escape_control_codes(text), style)


def _measure_column(column: Column) -> int:
    """The least width in which it is readable: text may wrap, and numbers may not."""
    width = max(cell_len(escape_control_codes(cell)) for cell in (column.heading, *column.cells))
    return COLUMN_PADDING + (width if column.numeric else min(width, MIN_TEXT_COLUMN_WIDTH))
