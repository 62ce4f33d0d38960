"""report.html: one file that needs nothing else."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, Template

from pcakit.charts.text import replace_unprintable
from pcakit.reports.content import Block, Figure, Heading, Hint, Report, Table, Text, format_columns
from pcakit.reports.page_data import PageData
from pcakit.runtime.version import __version__

ASSETS = Path(__file__).with_name("assets")
MAX_TEXT_LENGTH = 5000
MAX_NOTES = 50  # of each kind
MAX_COLUMN_CHARACTERS = 80  # a wider table spans all columns of its section
_IMPORT = re.compile(r'^import [^;]+ from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile("^export ", re.MULTILINE)


@dataclass
class Card:
    """Blocks that stay together in a section's grid."""

    blocks: list[Block]

    @property
    def is_text(self) -> bool:
        return all(isinstance(block, Text | Heading | Hint) for block in self.blocks)

    @property
    def is_full_width(self) -> bool:
        widths = [_estimate_width(block) for block in self.blocks if isinstance(block, Table)]
        return self.is_text or max(widths, default=0) > MAX_COLUMN_CHARACTERS


def render_page(
    report: Report,
    plotly_url: str | None = None,
    get_png: Callable[[str], bytes] | None = None,
) -> str:
    """The page's HTML.

    Parameters
    ----------
    report : Report
    plotly_url : str, optional
        Where the page loads plotly.js from. By default it is embedded, and the page, which is
        then a file to send on, is limited in size.
    get_png : callable, optional
        Maps the name of each figure that `is_static` to its image. By default there are none.
    """
    figures = [figure for figure in report.figures if figure.on_page]
    lead = next((figure for figure in figures if figure.is_lead), None)
    data = PageData(figures, report.samples)
    sections = [
        (section.title, cards)
        for section in report.sections
        if (cards := _arrange_cards([block for block in section.blocks if block is not lead]))
    ]
    template, payload = _load_template(), data.to_json(is_size_limited=plotly_url is None)
    images = {
        figure.name: base64.b64encode(get_png(figure.name)).decode()
        for figure in figures
        if figure.is_static and get_png
    }
    return template.render(
        report=report,
        lead=lead,
        sections=sections,
        data=data,
        images=images,
        payload=payload,
        style=_read_asset("page.css"),
        script=_bundle_modules("main.js", set()),
        plotly_url=plotly_url,
        plotly_script="" if plotly_url else find_plotly_script().read_text("utf-8"),
    )


def find_plotly_script() -> Path:
    """The path of plotly.min.js, found without importing Plotly."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).with_name("package_data") / "plotly.min.js"


def _arrange_cards(blocks: Sequence[Block]) -> list[Card]:
    """A heading takes the text and the one figure or table after it. A hint joins the last card."""
    cards: list[Card] = []
    for block in blocks:
        if not block.on_page if isinstance(block, Figure) else block.where == "terminal":
            continue
        is_open = cards and cards[-1].is_text and isinstance(cards[-1].blocks[0], Heading)
        if (is_open and not isinstance(block, Heading)) or (cards and isinstance(block, Hint)):
            cards[-1].blocks.append(block)
        else:
            cards.append(Card([block]))
    return cards


def _estimate_width(table: Table) -> int:
    """In characters, with padding. Long text wraps."""
    columns = format_columns(table)
    return sum(min(max(map(len, [column.heading, *column.cells])), 36) + 3 for column in columns)


@cache
def _load_template() -> Template:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"text": _clip_text, "block_type": lambda block: type(block).__name__}
    environment.globals |= {"format_columns": format_columns, "zip": zip}
    environment.globals |= {"version": __version__, "max_notes": MAX_NOTES}
    return environment.from_string(_read_asset("page.html"))


def _bundle_modules(name: str, included: set[str]) -> str:
    """An ES module after all that it imports, as one script: a single file has no URLs to import
    from. Top-level names must therefore be unique among the modules."""
    if name in included:
        return ""
    included.add(name)
    source = _read_asset(f"scripts/{name}")
    dependencies = [_bundle_modules(imported, included) for imported in _IMPORT.findall(source)]
    return "".join(dependencies) + _EXPORT.sub("", _IMPORT.sub("", source))


def _read_asset(name: str) -> str:
    return (ASSETS / name).read_text("utf-8")


def _clip_text(text: str, max_length: int = MAX_TEXT_LENGTH) -> str:
    return replace_unprintable(text if len(text) <= max_length else text[:max_length] + "…")
