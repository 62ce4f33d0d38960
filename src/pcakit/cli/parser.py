"""The command line. Its flags are generated from the declarations that Python uses."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pcakit import options
from pcakit.cli import commands
from pcakit.options import GROUP_TITLES, EntryPoint, Options, get_declarations
from pcakit.options.field import Declaration
from pcakit.runtime.advice import format_flag
from pcakit.runtime.notes import escape_control_codes
from pcakit.runtime.version import __version__

DESCRIPTION = (
    "Principal component analysis. Try `pcakit app`, or `pcakit demo` and `pcakit analyze FILE`."
)
SHORT_FLAGS = {"n_components": ["-k"]}
DEFAULT_METAVARS = {int: "N", float: "NUMBER", str: "WORD", list: "WORD"}


class Argument:
    """The parameters of one call of `add_argument`."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names, self.settings = names, settings

    @property
    def takes_value(self) -> bool:
        return self.names[0].startswith("-") and self.settings.get("action") != "store_true"


@dataclass(frozen=True)
class Subcommand:
    function: Callable[..., None]  # its docstring is the help
    arguments: tuple[Argument, ...]
    entry_points: tuple[EntryPoint, ...] = ()  # whose options are flags too

    @property
    def help(self) -> str:
        return self.function.__doc__ or ""


def _define_switch(flag: str, help: str) -> Argument:
    return Argument(flag, action="store_true", help=help)


def _define_output(metavar: str, help: str) -> Argument:
    return Argument("-o", "--output", type=Path, metavar=metavar, help=help)


FILES = Argument(
    "files",
    nargs="+",
    metavar="FILE",
    help="CSV or other text, a workbook, Parquet, Feather, SPSS, Stata, .npy, .mtx, .h5ad, HDF5, "
    "NetCDF or Zarr; a directory or a glob of them; or - for standard input.",
)
MODEL = Argument("model", metavar="MODEL.npz", help="A saved model.")
JSON = _define_switch("--json", "Print the results as JSON.")
OVERWRITE = _define_switch("--overwrite", "Replace the results of another command or input.")
DIRECTORY_ARGUMENTS = (
    _define_output("DIRECTORY", "Default: named after the input."),
    OVERWRITE,
    JSON,
    _define_switch("--no-report", "Write only the tables and the model."),
    Argument("--figures", default="png", metavar="FORMAT", help="Of figures/: png, svg or pdf."),
)
SCORES = _define_output(
    "SCORES", "A .csv, .tsv, .parquet, .feather, .npy or .xlsx file. Default: standard output."
)
FAIL_ON_ALARM = _define_switch("--fail-on-alarm", "Exit with status 1 if there is an alarm.")
APP_ARGUMENTS = (
    Argument("file", nargs="?", type=Path, metavar="FILE", help="A table to open."),
    Argument("--port", type=int, default=0, metavar="N", help="Default: any free port."),
    _define_switch("--no-browser", "Only print the address."),
)
SUBCOMMANDS = {
    "app": Subcommand(commands.run_app, APP_ARGUMENTS),
    "analyze": Subcommand(commands.run_analyze, (FILES, *DIRECTORY_ARGUMENTS), (options.ANALYZE,)),
    "fit": Subcommand(
        commands.run_fit,
        (FILES, _define_output("MODEL.npz", "Where to save the model."), OVERWRITE, JSON),
        (options.FIT, options.KERNEL),
    ),
    "transform": Subcommand(
        commands.run_transform, (MODEL, FILES, SCORES, OVERWRITE, JSON), (options.TRANSFORM,)
    ),
    "monitor": Subcommand(
        commands.run_monitor,
        (MODEL, FILES, *DIRECTORY_ARGUMENTS, FAIL_ON_ALARM),
        (options.MONITOR,),
    ),
    "regress": Subcommand(commands.run_regress, (FILES, *DIRECTORY_ARGUMENTS), (options.REGRESS,)),
    "explain": Subcommand(commands.run_explain, (FILES, JSON), (options.EXPLAIN,)),
    "demo": Subcommand(commands.run_demo, DIRECTORY_ARGUMENTS),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        """Without the usage, which would bury the message."""
        self.exit(2, f"Error: {escape_control_codes(message)}. See {self.prog} --help.\n")

    def print_help(self, file: Any = None) -> None:
        """argparse would ignore a failed write."""
        print(self.format_help(), end="", file=file)


def parse_arguments(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The subcommand's name and the keywords of its function, or else SystemExit."""
    if not arguments or arguments[0] not in SUBCOMMANDS:
        parser = _build_main_parser()
        parser.parse_args(arguments[:1])  # exits after --help or --version, and on any other word
        parser.exit(2, parser.format_help())
    name, subcommand = arguments[0], SUBCOMMANDS[arguments[0]]
    parser = _Parser(f"pcakit {name}", description=subcommand.help, allow_abbrev=False)
    operands = [
        item.settings["metavar"] for item in subcommand.arguments if item.names[0][0] != "-"
    ]
    parser.usage = " ".join(["%(prog)s", *operands, "[options]"])
    sections = {"": subcommand.arguments} | _define_option_arguments(subcommand.entry_points)
    value_flags = set[str]()
    for title, items in sections.items():
        section = parser.add_argument_group(title) if title else parser
        for item in items:
            section.add_argument(*item.names, **item.settings)
            value_flags.update(item.names if item.takes_value else ())
    return name, vars(parser.parse_intermixed_args(_attach_values(arguments[1:], value_flags)))


def _build_main_parser() -> _Parser:
    parser = _Parser("pcakit", description=DESCRIPTION, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"pcakit {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, subcommand in SUBCOMMANDS.items():
        subparsers.add_parser(name, help=subcommand.help)
    return parser


def _define_option_arguments(entry_points: Sequence[EntryPoint]) -> dict[str, Sequence[Argument]]:
    return {
        title: [
            _define_option_argument(name, declaration)
            for name, declaration in get_declarations(group).items()
            if any(name in entry_point.declarations for entry_point in entry_points)
        ]
        for group, title in GROUP_TITLES.items()
    }


def _define_option_argument(name: str, declaration: Declaration) -> Argument:
    settings: dict[str, Any] = {"action": "store_true"}
    if declaration.takes is not bool:
        settings = (
            {"action": "append"} if declaration.takes is list else {"type": declaration.takes}
        )
        settings["metavar"] = declaration.metavar or DEFAULT_METAVARS[declaration.takes]
    default = getattr(Options, name)
    help = f"{declaration.help} Default: {default}." if default else declaration.help
    flags = [*SHORT_FLAGS.get(name, []), format_flag(name)]
    return Argument(*flags, default=argparse.SUPPRESS, help=help.replace("%", "%%"), **settings)


def _attach_values(arguments: Sequence[str], value_flags: set[str]) -> list[str]:
    """argparse would take a value with a leading dash, as in `--na -inf`, for a flag."""
    attached, remaining = [], iter(arguments)
    for argument in remaining:
        if argument == "--":
            attached += [argument, *remaining]
        elif argument in value_flags and (value := next(remaining, None)) is not None:
            attached.append(f"{argument}={value}")
        else:
            attached.append(argument)
    return attached
