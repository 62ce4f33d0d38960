"""The inputs of a run: they are never replaced, and a rerun is recognised by their digests."""

import glob
import hashlib
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from pcakit.runtime.errors import PcakitError

STANDARD_INPUT = "-"
MAX_DIGESTED_BYTES = 32 << 20  # of a larger input, evenly spaced blocks are digested
DIGEST_BLOCK_BYTES = 64 << 10


def check_not_input(targets: Iterable[Path], input_paths: Sequence[str]) -> None:
    """Refuse if one of `targets` is an input, by any name or link."""
    existing = [target for target in targets if target.is_file()]
    if not existing:
        return
    statuses = [file.stat() for path in input_paths for file in _list_files(path, "*")]
    if STANDARD_INPUT in input_paths:
        with suppress(OSError):  # a stream in memory has no descriptor
            statuses.append(os.fstat(sys.stdin.fileno()))
    for target in existing:
        target_status = target.stat()
        if any(os.path.samestat(target_status, status) for status in statuses):
            raise PcakitError(
                f"{target} is an input of this run, and would be lost. Nothing was changed.",
                hint="Choose another path for the output.",
            )


def compute_input_digests(input_paths: Sequence[str], output_directory: Path) -> list[str]:
    """Two runs have the same input if they share a digest. That of the content survives a move,
    that of the paths an edit, and that of the relative paths a move of the whole project."""
    digests = [digest] if (digest := _compute_content_digest(input_paths)) else []
    if input_paths and STANDARD_INPUT not in input_paths:
        absolute_paths = [os.path.realpath(_expand_home(path)) for path in input_paths]
        digests.append(_compute_text_digest(absolute_paths))
        with suppress(ValueError):  # no relative path leads to another drive
            relative_paths = [os.path.relpath(path, output_directory) for path in absolute_paths]
            digests.append(_compute_text_digest(relative_paths))
    return digests


def _expand_home(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises on ~$book.xlsx)


def _list_files(name: str, pattern: str) -> list[Path]:
    """The regular files behind an input's name. `pattern` selects those of a directory."""
    if name == STANDARD_INPUT:
        return []
    expanded = _expand_home(name)
    # An array inside a file is named after a colon or a slash: counts.h5:group/x
    path = Path(expanded if Path(expanded).exists() else expanded.rpartition(":")[0] or expanded)
    path = next((parent for parent in path.parents if parent.is_file()), path)
    if path.exists():
        matches: Iterable[Path] = path.glob(pattern) if path.is_dir() else [path]
    else:
        matches = map(Path, glob.glob(expanded, recursive=True))  # noqa: PTH207
    return sorted(path for path in matches if path.is_file())


def _compute_text_digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(sorted(texts)))).hexdigest()


def _compute_content_digest(input_paths: Sequence[str]) -> str | None:
    paths = [file for path in input_paths for file in _list_files(path, "**/*")]
    block_count = max(MAX_DIGESTED_BYTES // DIGEST_BLOCK_BYTES // max(len(paths), 1), 1)
    digests = []
    for path in paths:
        with suppress(OSError), path.open("rb") as file:  # the reader reports an unreadable input
            digests.append(_compute_file_digest(file, block_count))
    if STANDARD_INPUT in input_paths and sys.stdin.seekable():
        digests.append(_compute_file_digest(sys.stdin.buffer, block_count))
    return _compute_text_digest(digests) if digests else None


def _compute_file_digest(file: BinaryIO, block_count: int) -> str:
    position, size = file.tell(), file.seek(0, os.SEEK_END)
    digest = hashlib.sha256(str(size).encode())
    for offset in range(0, size, max(size // block_count, DIGEST_BLOCK_BYTES)):
        file.seek(offset)
        digest.update(file.read(DIGEST_BLOCK_BYTES))
    file.seek(position)
    return digest.hexdigest()
