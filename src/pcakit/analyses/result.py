"""The contract that every method's result fills, and that the renderers read."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any, ClassVar

import pandas as pd

from pcakit.adapters.registry import is_path
from pcakit.options import Options
from pcakit.options.command import format_command
from pcakit.reports import notebook
from pcakit.reports.content import Report, SampleDetails, Section
from pcakit.runtime.notes import Note
from pcakit.runtime.threads import split_range


class Result(ABC):
    """The tables, text and report sections of one run.

    Parameters
    ----------
    options : Options
        The validated options of the run.
    data : object
        The input as it was given. Only its paths are retained.
    array_arguments : sequence of str
        The names of the arguments that were given as arrays and are therefore not in `options`.
    """

    subcommand: ClassVar[str]  # also the name of the Python function

    def __init__(self, options: Options, data: Any, array_arguments: Sequence[str] = ()) -> None:
        self.options, self.array_arguments = options, tuple(array_arguments)
        paths = (data if isinstance(data, list | tuple) else [data]) if is_path(data) else []
        self.input_paths = tuple(os.fspath(path) for path in paths)

    @property
    @abstractmethod
    def model(self) -> Any:
        """The model that `save` writes."""

    @property
    @abstractmethod
    def method_name(self) -> str:
        """The start of the report's title."""

    @property
    @abstractmethod
    def summary(self) -> str:
        """What was analysed, in a sentence or two."""

    @property
    @abstractmethod
    def findings(self) -> list[str]:
        """What the numbers say, in a few sentences."""

    @property
    @abstractmethod
    def notes(self) -> list[Note]:
        """Every decision, every caution and all work that was skipped."""

    @property
    @abstractmethod
    def methods(self) -> str:
        """A paragraph for a paper: all that was done, and how to repeat it."""

    @property
    @abstractmethod
    def row_count(self) -> int:
        """The length of the tables that have a row for each sample; 0 if there are none."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table of the output directory that does not have a row for each sample."""

    @abstractmethod
    def row_tables(self, rows: slice) -> dict[str, pd.DataFrame]:
        """The given rows of every table that has a row for each sample."""

    @abstractmethod
    def build_sections(self) -> list[Section]:
        """The body of the report."""

    @property
    def command(self) -> str:
        """The command, or the Python call, that repeats the run."""
        return format_command(
            self.subcommand, self.input_paths, self.options, arrays=self.array_arguments
        )

    def iter_row_tables(self, max_rows: int) -> Iterator[dict[str, pd.DataFrame]]:
        """Yield `row_tables` for consecutive chunks of at most `max_rows` rows."""
        return map(self.row_tables, split_range(self.row_count, max_rows))

    def build_sample_details(self) -> SampleDetails | None:
        """What the page shows of a selected sample; None if it has no search box."""
        return None

    def build_report(self) -> Report:
        """Build the content that the terminal, the page and the workbook render."""
        title = self.method_name
        if self.input_paths:
            first, *others = self.input_paths
            title += f" of {PurePath(first).name}" + f" and {len(others):,} more" * bool(others)
        sections = self.build_sections()
        return Report(
            title,
            self.summary,
            sections,
            self.findings,
            self.notes,
            self.methods,
            self.command,
            self.build_sample_details(),
        )

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        report: bool = True,
        figures: str = "png",
        overwrite: bool = False,
    ) -> None:
        """Write the output directory, whole or not at all.

        Parameters
        ----------
        folder : path
            The output directory.
        report : bool
            Whether to write the page, the workbook and the figures beside the tables and model.
        figures : {"png", "svg", "pdf"}
            The file format of the figures.
        overwrite : bool
            Whether to replace the results of another command. An input is never replaced.
        """
        from pcakit.reports.saving import save_result

        save_result(self, folder, report=report, figures=figures, overwrite=overwrite)

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        return notebook.render_fragment([notebook.render_list(self.findings)])
