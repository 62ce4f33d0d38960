"""Expands directories and patterns into lists of files, in natural order."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from pcakit.options.reading import ReadingOptions
from pcakit.readers.formats.input_file import translate_os_errors
from pcakit.readers.formats.partitions import parse_partitions
from pcakit.runtime.errors import PcakitError

_TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".parquet", ".pq", ".feather", ".arrow", ".ipc", ".npy"}
_TABLE_SUFFIXES |= {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".sav", ".dta", ".sas7bdat", ".xpt"}
_FALLBACK_SUFFIXES = {".txt", ".dat"}  # beside other tables, these are usually notes


def expand_path(name: str, options: ReadingOptions) -> list[str]:
    if name == "-":
        return [name]
    if not name or "\0" in name:
        raise PcakitError(f"{name!r} is not the name of a file.")
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on ~$book.xlsx)
    with translate_os_errors(name):
        if path.is_dir():
            files = _list_tables(path)
        elif path.exists():
            return [str(path)]
        else:
            matches = glob.glob(str(path), recursive=True)  # noqa: PTH207
            files = [file for file in map(Path, matches) if file.is_file()]
    if isinstance(options.metadata, str):
        files = [file for file in files if file.resolve() != Path(options.metadata).resolve()]
    if not files:
        problem = "holds no table files" if path.is_dir() else "does not exist"
        problem = "matches no file" if "*" in name else problem
        raise PcakitError(f"{name} {problem}. Check the path, which is relative to {Path.cwd()}.")
    return sorted(map(str, files), key=_get_natural_key)


def list_partitions(names: Sequence[str], given: Sequence[str]) -> list[dict[str, str]]:
    """The Hive partition values of each file, from the directories below those that were given."""
    if not any("=" in name for name in names):
        return [{} for _ in names]
    paths = [Path(name).absolute() for name in names]
    roots = (re.split(r"[^/\\]*[*?[]", name)[0] or "." for name in given)
    root = os.path.commonpath([Path(os.path.expanduser(name)).absolute() for name in roots])  # noqa: PTH111
    return [
        parse_partitions(path.relative_to(root)) if path.is_relative_to(root) else {}
        for path in paths
    ]


def _get_natural_key(name: str) -> list[tuple[str, int]]:
    """Orders part.2 before part.10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", name)]


def _list_tables(directory: Path) -> list[Path]:
    """The tables in `directory` itself; if there are none, those in its partitions."""
    for pattern in ("*", "*=*/**/*"):
        files = [file for file in directory.glob(pattern) if file.name[0] not in "._~"]
        for suffixes in (_TABLE_SUFFIXES, _FALLBACK_SUFFIXES):
            tables = [
                f for f in files if Path(f.name.lower().removesuffix(".gz")).suffix in suffixes
            ]
            if tables := [file for file in tables if file.is_file()]:
                return tables
    return []
