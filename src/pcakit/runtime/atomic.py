"""Write a file so that it appears whole or not at all, with the permissions that it had."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pcakit.runtime.errors import PcakitError


@contextmanager
def translate_write_errors(path: Path | str) -> Iterator[None]:
    """Turn a full disk or a read-only directory into a clear error."""
    try:
        yield
    except OSError as error:
        raise PcakitError(
            f"Cannot write {path}: {error.strerror or error}. Nothing there was changed.",
            hint="Free some space, or choose another path.",
        ) from error


def get_temporary_path(path: Path) -> Path:
    """An unused hidden name on the same disk, from which a rename is atomic."""
    return path.with_name(f".{path.name[:100]}.{os.urandom(6).hex()}.partial")


def check_writable(path: Path) -> None:
    """A rename ignores the permissions of the file that it replaces, and so does root."""
    if path.exists() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise PcakitError(
            f"{path} is read-only. Nothing was changed.",
            hint="Make it writable, or choose another path.",
        )


def copy_permissions(original: Path, replacement: Path) -> None:
    """The mode and, as far as this user may set them, the group and the owner."""
    if not original.exists():
        return
    status = original.stat()
    replacement.chmod(stat.S_IMODE(status.st_mode))
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(replacement, -1, status.st_gid)
            os.chown(replacement, status.st_uid, -1)


@contextmanager
def open_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` if the block succeeds."""
    target = Path(path).expanduser()
    with translate_write_errors(target):
        if target.exists() and not target.is_file():
            with target.open("wb") as file:  # a pipe or a device must not be replaced by a file
                yield file
            return
        check_writable(target)
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = get_temporary_path(target)
        try:
            with temporary_path.open("xb") as file:
                copy_permissions(target, temporary_path)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
