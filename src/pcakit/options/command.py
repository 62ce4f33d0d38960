"""The command, or the Python call, that repeats a run.

Both are printed in files that get sent to other people, so neither holds an absolute path or the
name of a dropped column.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pcakit.options import Options, get_declarations
from pcakit.options.name_digests import digest_names
from pcakit.runtime.advice import format_options


def format_command(
    verb: str, path: Any, options: Options, *, arrays: tuple[str, ...] = (), function: str = ""
) -> str:
    """The command if there is one for this run, and otherwise the Python call.

    `verb` is the subcommand and, unless `function` is given, the Python function. `path` is the
    input's path or paths, or None. `arrays` names the arguments that were given as arrays.
    """
    paths = [] if path is None else path if isinstance(path, list | tuple) else [path]
    keywords = options.get_changed()
    if paths and not arrays and all(map(_is_literal, keywords.values())):
        return format_shell_command(verb, paths, keywords)
    return format_python_call(function or verb, paths, keywords | dict.fromkeys(arrays, object()))


def format_shell_command(verb: str, paths: Sequence[Any], keywords: Mapping[str, Any]) -> str:
    names = [shorten_path(path) for path in paths]
    words = [f"./{name}" if name.startswith("-") and name != "-" else name for name in names]
    flags = format_options(_redact_options(keywords), "flags")
    return f"{shlex.join(['pcakit', verb, *words])} {flags}".rstrip()


def format_python_call(function: str, paths: Sequence[Any], keywords: Mapping[str, Any]) -> str:
    """A value with no literal form, such as a frame, is a variable named like its option."""
    names = [shorten_path(path) for path in paths]
    arguments = ["data" if not names else repr(names[0] if len(names) == 1 else names)]
    for name, value in _redact_options(keywords).items():
        arguments.append(f"{name}={repr(value) if _is_literal(value) else name}")
    return f"pcakit.{function}({', '.join(arguments)})"


def shorten_path(path: str | os.PathLike[str]) -> str:
    """The path from the working directory or, if it leads elsewhere, only the file's name."""
    text = os.fspath(path)
    if text == "-":
        return text
    file_path, colon, array_name = text.rpartition(":")  # as in counts.h5:group/x
    if file_path and Path(file_path).exists():
        return shorten_path(file_path) + colon + array_name
    absolute = Path(os.path.normpath(Path(os.path.expanduser(text)).absolute()))  # noqa: PTH111
    directory = Path.cwd()
    # From the root, or from above a home directory, a relative path would name the user too.
    is_inside = absolute.is_relative_to(directory) and directory not in Path.home().parents
    return absolute.relative_to(directory).as_posix() if is_inside else absolute.name


def get_option_paths(keywords: Mapping[str, Any]) -> list[str]:
    """The files that options name, such as a sample sheet."""
    return [value for name, value in keywords.items() if _is_path_option(name, value)]


def _redact_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    redacted = {
        name: shorten_path(value) if _is_path_option(name, value) else value
        for name, value in keywords.items()
    }
    if "drop" in keywords:
        redacted["drop"] = tuple(map(digest_names, keywords["drop"]))
    return redacted


def _is_path_option(name: str, value: Any) -> bool:
    return isinstance(value, str) and get_declarations(Options)[name].takes_path


def _is_literal(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_literal, value))
    return isinstance(value, str | int | float)
