"""The work behind the page. Each function calls the library as the command does."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import pcakit
from pcakit.app.history import Input
from pcakit.options import ANALYZE, TRANSFORM, Options
from pcakit.options.command import format_python_call, format_shell_command
from pcakit.readers.files import describe_columns, list_sheets
from pcakit.reports.output.scoring import Scorer
from pcakit.reports.page import render_page
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note
from pcakit.schema.table import ColumnRole

PLOTLY_URL = "data:text/javascript,"  # empty: the frame has loaded plotly.js already
MAX_PREVIEW_ROWS = 50


@dataclass(frozen=True)
class TablePreview:
    sheets: list[str]
    columns: list[ColumnRole]


@dataclass(frozen=True)
class Scores:
    path: Path
    summary: str
    notes: list[Note]
    preview: pl.DataFrame


class Fit:
    """An analysis with its page. Its files are written when they are first downloaded."""

    def __init__(self, data: Input, temporary_directory: Path) -> None:
        self.data, self._temporary_directory = data, temporary_directory
        self.analysis = pcakit.analyze(data.path, **data.keywords)
        report = self.analysis.build_report()
        self.page = render_page(report, plotly_url=PLOTLY_URL)
        self.notes, self._samples = list(report.notes), report.samples
        self._directories: dict[str, Path] = {}

    @cached_property
    def command(self) -> str:
        return format_shell_command("analyze", [self.data.path], self._keywords)

    @cached_property
    def python_code(self) -> str:
        call = format_python_call("analyze", [self.data.path], self._keywords)
        directory = f"{self.data.path.stem}_pca"
        return (
            f"import pcakit\n\nanalysis = {call}\nprint(analysis)\nanalysis.save({directory!r})\n"
        )

    @property
    def _keywords(self) -> dict[str, Any]:
        return self.analysis.options.get_changed()

    def get_sample_names(self, rows: Sequence[int]) -> list[str]:
        """The full names of the report's rows: the page shortens long ones."""
        indices = np.unique(np.array(rows, np.intp))
        if not self._samples or (indices < 0).any() or (indices >= self._samples.count).any():
            raise PcakitError("The selected rows are not in these results.")
        return [str(name) for name in self._samples.get_table(indices).index]

    def write_download(self, name: str, figure_format: str) -> Path:
        """`name` is one of DOWNLOAD_NAMES."""
        if figure_format not in self._directories:
            parent = Path(tempfile.mkdtemp(dir=self._temporary_directory))
            self.analysis.save(parent / "results", figures=figure_format)
            (parent / "results/command.txt").write_text(self.command + "\n", encoding="utf-8")
            (parent / "results/analysis.py").write_text(self.python_code, encoding="utf-8")
            self._directories[figure_format] = parent / "results"
        directory = self._directories[figure_format]
        if not name.endswith(".zip"):
            return directory / name
        contents = directory / "figures" if name == "figures.zip" else directory
        return Path(shutil.make_archive(str(directory.parent / Path(name).stem), "zip", contents))


DOWNLOAD_NAMES = (
    *("report.html", "results.xlsx", "figures.zip", "model.npz"),
    *("command.txt", "analysis.py", "all.zip"),
)


def select_reading_options(data: Input) -> Input:
    """`data` with only the options that affect its preview."""
    names = data.keywords.keys() & {"group", *TRANSFORM.declarations}
    return Input(data.path, {name: data.keywords[name] for name in names})


def read_preview(data: Input) -> TablePreview:
    """As much as can be read. Where that is nothing, the fit reports the cause."""
    sheets, columns = [], []
    with suppress(PcakitError):
        sheets = list_sheets(data.path)
        options = Options.from_keywords(ANALYZE, data.keywords)
        columns = describe_columns(
            data.path, options, keep_out=[options.group] if options.group else []
        )
    return TablePreview(sheets, columns)


def score_rows(fit: Fit, new_rows: Input, temporary_directory: Path) -> Scores:
    path = Path(tempfile.mkdtemp(dir=temporary_directory), f"{new_rows.path.stem[:100]}_scores.csv")
    scorer = Scorer(fit.analysis.model, new_rows.path, dict(new_rows.keywords))
    scorer.write_file(path, [])
    return Scores(path, scorer.summary, scorer.notes, _read_score_preview(path))


def _read_score_preview(path: Path) -> pl.DataFrame:
    """The outliers first, as they are what one looks for."""
    rows = pl.scan_csv(path, glob=False, infer_schema=False)
    if "outlier" in rows.collect_schema():
        rows = rows.sort(pl.col("outlier").eq_missing("true"), descending=True, maintain_order=True)
    return rows.head(MAX_PREVIEW_ROWS).collect()
