"""Write a result's page, workbook and figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

from pcakit.charts.renderers.image_client import open_image_client
from pcakit.reports.content import Block, Figure, Report, Reportable, Section


@contextmanager
def render_report(
    result: Reportable, directory: Path, figure_format: str = "png"
) -> Iterator[None]:
    """Write report.html, results.xlsx and figures/. Images are rendered while the block runs."""
    with open_image_client() as client:
        report = _cache_drawings(result.build_report())
        embedded = {f"{f.name}.png": f for f in report.figures if f.is_static and f.on_page}
        saved = {f"{f.name}.{figure_format}": f for f in report.figures if f.as_file}
        figures = embedded | saved  # the page waits for its images, so they go first
        requests = [(figure.build(), name.rpartition(".")[2]) for name, figure in figures.items()]
        pending = zip(figures, client.render_images(requests), strict=True)
        yield
        # Imported only now, so that the image server is busy in the meantime.
        from pcakit.reports.page import render_page
        from pcakit.reports.workbook import write_workbook

        write_workbook(result, report, directory / "results.xlsx")
        images = dict(islice(pending, len(embedded)))
        page = render_page(report, get_png=lambda name: images[f"{name}.png"])
        (directory / "report.html").write_bytes(page.encode())
        images.update(pending)
        (directory / "figures").mkdir(exist_ok=True)
        for name in saved:
            (directory / "figures" / name).write_bytes(images[name])


def _cache_drawings(report: Report) -> Report:
    def cache_drawing(block: Block) -> Block:
        return replace(block, build=cache(block.build)) if isinstance(block, Figure) else block

    sections = [Section(s.title, [*map(cache_drawing, s.blocks)]) for s in report.sections]
    return replace(report, sections=sections)
