"""What each subcommand does. `keywords` are the flags that were given, by their Python names."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pcakit
from pcakit.cli import printing
from pcakit.options import FIT, KERNEL, Options
from pcakit.options.command import get_option_paths
from pcakit.reports.output.directory import OutputDirectory
from pcakit.reports.output.inputs import STANDARD_INPUT
from pcakit.reports.output.single_files import check_file_replaceable
from pcakit.reports.saving import validate_figure_format, write_result
from pcakit.runtime.errors import PcakitError

DIRECTORY_SUFFIXES = {"analyze": "pca", "regress": "pcr", "monitor": "monitor"}
EXIT_ALARM = 1
EXAMPLE_PATH = Path(pcakit.__file__).with_name("data") / "wine.csv"


def run_app(file: Path | None, port: int, no_browser: bool) -> None:
    """Open a page on this machine that leads from a spreadsheet to a report."""
    from pcakit.app.server import serve_app

    serve_app(file, port, not no_browser)


def run_analyze(files: list[str], **flags: Any) -> None:
    """Analyse a table: its components, how many to keep, what they mean, and its outliers."""
    _run_to_directory("analyze", files, **flags)


def run_monitor(model: str, files: list[str], fail_on_alarm: bool, **flags: Any) -> None:
    """Check new rows against a model from analyze: when did they go wrong, and why?"""
    result = _run_to_directory("monitor", files, model, **flags)
    if fail_on_alarm and len(result.alarms):
        raise SystemExit(EXIT_ALARM)


def run_regress(files: list[str], **flags: Any) -> None:
    """Predict the --target column from the others, by regression on their components."""
    if "target" not in flags:
        raise PcakitError("No column to predict was named.", hint="Name it with {target}.")
    _run_to_directory("regress", files, **flags)


def run_demo(**flags: Any) -> None:
    """Analyse a real table that comes with pcakit: 13 measurements of 178 Italian wines."""
    printing.print_message(
        "The Wine data of Forina and colleagues, from the UCI Machine Learning Repository "
        "(CC BY 4.0)."
    )
    run_analyze([str(EXAMPLE_PATH)], group="cultivar", **flags)


def run_fit(
    files: list[str], output: Path | None, overwrite: bool, json: bool, **keywords: Any
) -> None:
    """Fit the model alone, as fast as the file can be read."""
    output = _validate_output_file(output, overwrite)
    if output:
        from pcakit.serialization.archive import is_model_file

        input_paths = [*files, *get_option_paths(keywords)]
        check_file_replaceable(output, input_paths, overwrite, "a pcakit model", is_model_file)
    if keywords.keys() - FIT.declarations.keys():
        Options.from_keywords(KERNEL, keywords)  # its error names the missing --kernel
    fit_model: Any = pcakit.fit_kernel if "kernel" in keywords else pcakit.fit
    model = fit_model(_get_data(files), **keywords)
    if output:
        model.save(output, overwrite=overwrite)
    printing.print_model(model, json)
    if output:
        printing.print_saved(output, model)
    else:
        printing.print_message("Not saved: name a file with -o MODEL.npz.")


def run_transform(
    model: str, files: list[str], output: Path | None, overwrite: bool, json: bool, **keywords: Any
) -> None:
    """Score new rows. A model from analyze flags outliers; one from regress predicts."""
    from pcakit.reports.output.scoring import Scorer

    output = _validate_output_file(output, overwrite)
    if json and not output:
        raise PcakitError("--json prints a summary, so the scores need a file: -o SCORES.csv.")
    scorer = Scorer(pcakit.load(model), _get_data(files), keywords)
    if output:
        scorer.write_file(output, [model, *files, *get_option_paths(keywords)], overwrite)
    else:
        scorer.print_csv()
    printing.print_scoring(scorer, output, json)


def run_explain(files: list[str], json: bool, **keywords: Any) -> None:
    """Work each step of a PCA on a small table of your own."""
    printing.print_explanation(pcakit.explain(_get_data(files), **keywords), json)


def _get_data(files: list[str]) -> str | list[str]:
    return files[0] if len(files) == 1 else files


def _validate_output_file(output: Path | None, overwrite: bool) -> Path | None:
    if overwrite and not output:
        raise PcakitError("--overwrite has no effect without -o.")
    return output and output.expanduser()


def _get_default_directory(subcommand: str, file: str) -> Path:
    source = Path(file).absolute()
    if re.search(r"[*?\[]", source.name) and not source.exists():
        source = source.parent
    stem = "stdin" if file == STANDARD_INPUT else Path(source.name.removesuffix(".gz")).stem
    return Path(f"{stem}_{DIRECTORY_SUFFIXES[subcommand]}")


def _run_to_directory(
    subcommand: str,
    files: list[str],
    *model_paths: str,
    output: Path | None,
    overwrite: bool,
    json: bool,
    no_report: bool,
    figures: str,
    **keywords: Any,
) -> Any:
    """Call the public function that is named like `subcommand`, then save and print its result."""
    from pcakit.charts.renderers.image_client import open_image_client

    figure_format = validate_figure_format(figures, not no_report)
    path = output.expanduser() if output else _get_default_directory(subcommand, files[0])
    other_input_paths = [*model_paths, *get_option_paths(keywords)]
    directory = OutputDirectory(path, subcommand, files, other_input_paths, overwrite, not output)
    with ExitStack() as stack:
        if directory.is_default and STANDARD_INPUT in files:
            stack.enter_context(_spool_standard_input())
        directory.check_replaceable(["model.npz"])  # before the work starts
        if figure_format:
            # Started first, the process that draws loads Matplotlib while this one reads and fits.
            stack.enter_context(open_image_client())
        result = getattr(pcakit, subcommand)(*model_paths, _get_data(files), **keywords)
        write_result(result, directory, figure_format)
    with suppress(BrokenPipeError):  # a reader that left early must not hide an alarm
        printing.print_result(result, path, json)
        printing.print_saved(path, result.model, path / "report.html" if figure_format else None)
    return result


@contextmanager
def _spool_standard_input() -> Iterator[None]:
    """A pipe can be read only once, and its digest is needed as well as its rows."""
    original = sys.stdin
    with tempfile.TemporaryFile("w+") as copy:
        if not original.seekable():
            shutil.copyfileobj(original.buffer, copy.buffer)
            copy.seek(0)
            sys.stdin = copy
        try:
            yield
        finally:
            sys.stdin = original
