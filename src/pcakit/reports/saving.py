"""Write a result's output directory: its tables and model, and its page, workbook and figures."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from pcakit.options.command import get_option_paths
from pcakit.options.field import Declaration, require_choice, validate_option
from pcakit.reports.output.directory import OutputDirectory
from pcakit.runtime.advice import Remedy, format_reference
from pcakit.runtime.errors import OptionError

FIGURE_FORMAT = Declaration("Format of figures/.", require_choice("png", "svg", "pdf"))
MAX_CHUNK_ROWS = 200_000


def save_result(
    result: Any,
    path: str | os.PathLike[str],
    *,
    report: bool = True,
    figures: str = "png",
    overwrite: bool = False,
) -> None:
    """Write `result` to a directory that the user named."""
    other_input_paths = get_option_paths(result.options.get_changed())
    if model_path := getattr(result, "model_path", None):  # only monitoring reads a model
        other_input_paths.append(model_path)
    output_directory = OutputDirectory(
        Path(path).expanduser(),
        result.subcommand,
        result.input_paths,
        other_input_paths,
        overwrite,
    )
    write_result(result, output_directory, validate_figure_format(figures, report))


def validate_figure_format(figures: str, report: bool) -> str | None:
    """The format of the figures, or None if no report is written."""
    figure_format = validate_option("figures", FIGURE_FORMAT, figures)
    if not report and figure_format != "png":
        raise OptionError(
            lambda syntax: (
                f"{format_reference('figures', '', syntax)} has no effect with no report."
            ),
            remedies=[Remedy(figures=None)],
        )
    return figure_format if report else None


def write_result(result: Any, output_directory: OutputDirectory, figure_format: str | None) -> None:
    """With a `figure_format` of None, only the tables and the model are written."""
    from pcakit.reports.output.csv_files import write_frame
    from pcakit.reports.render import render_report

    with (
        output_directory.open_staging() as staging,
        render_report(result, staging, figure_format) if figure_format else nullcontext(),
    ):
        result.model.save(staging / "model.npz")
        for name, table in result.tables().items():
            with (staging / f"{name}.csv").open("wb") as file:
                write_frame(file, table)
        for index, tables in enumerate(result.iter_row_tables(MAX_CHUNK_ROWS)):
            for name, table in tables.items():
                with (staging / f"{name}.csv").open("ab") as file:
                    write_frame(file, table, header=index == 0, index_name="sample")
