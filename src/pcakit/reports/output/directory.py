"""An output directory that appears whole or not at all, and never replaces a person's work.

Files are written to a hidden staging directory and then renamed. The manifest tells a rerun which
files are pcakit's and unedited, and which command and input they came from.
"""

import os
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pcakit.reports.output.inputs import check_not_input, compute_input_digests
from pcakit.reports.output.manifest import MANIFEST_NAME, Manifest, compute_checksum
from pcakit.runtime.advice import Remedy
from pcakit.runtime.atomic import (
    check_writable,
    copy_permissions,
    get_temporary_path,
    translate_write_errors,
)
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names


@dataclass(frozen=True)
class OutputDirectory:
    """Where one run's results go, and what they may replace."""

    path: Path
    subcommand: str
    data_paths: Sequence[str] = ()  # these identify the run
    other_input_paths: Sequence[str] = ()  # such as a sample sheet or a model
    overwrite: bool = False
    is_default: bool = False  # the user did not name `path`

    @cached_property
    def input_digests(self) -> list[str]:
        return compute_input_digests(self.data_paths, self.path.resolve())

    def check_replaceable(self, new_names: Collection[str] = ()) -> None:
        """Refuse unless what is in the directory may give way to files with these names."""
        with translate_write_errors(self.path):
            if not self.path.exists():
                return
            if not self.path.is_dir():
                raise PcakitError(
                    f"{self.path} is a file, not a directory.", hint="Choose another path."
                )
            with _lock_directory(self.path):
                self._list_replaceable(new_names)

    def _list_replaceable(self, new_names: Collection[str]) -> list[str]:
        """The names of the earlier results, after the checks. The caller holds the lock."""
        directory = self.path
        manifest = Manifest.read(directory)
        old_names = manifest.list_unedited(directory)
        paths = [directory / name for name in (*old_names, *new_names)]
        check_not_input(paths, [*self.data_paths, *self.other_input_paths])
        conflicts = [
            name
            for name in new_names
            if os.path.lexists(directory / name) and name not in old_names
        ]
        if conflicts:
            raise PcakitError(
                f"{directory} holds {format_names(conflicts)}, which pcakit did not write or "
                "which has been edited since. Nothing was changed.",
                hint="Move it away, or choose another output directory.",
            )
        for path in (directory, *paths):
            check_writable(path)
        if old_names and not self.overwrite:
            self._check_same_run(manifest)
        return old_names

    def _check_same_run(self, manifest: Manifest) -> None:
        if manifest.subcommand != self.subcommand:
            origin = f"pcakit {manifest.subcommand}"
        elif self.is_default and set(manifest.input_digests).isdisjoint(self.input_digests):
            origin = "another input" if manifest.input_digests else "an unidentified input"
        else:
            return
        raise build_overwrite_error(f"{self.path} holds the results of {origin}.")

    @contextmanager
    def open_staging(self) -> Iterator[Path]:
        """Yield an empty directory. Its files reach `path` only if the block succeeds."""
        directory = self.path.resolve()
        self.check_replaceable()
        with translate_write_errors(self.path):
            staging = get_temporary_path(directory / "staging" if directory.is_dir() else directory)
            try:
                new = staging / "new"
                new.mkdir(parents=True)
                yield new
                checksums = {
                    path.relative_to(new).as_posix(): [compute_checksum(path)]
                    for path in sorted(new.rglob("*"))
                    if path.is_file()
                }
                manifest = Manifest(checksums, self.subcommand, self.input_digests)
                manifest.write(new)
                if not directory.exists():
                    with suppress(OSError):  # another run may have created it this instant
                        new.rename(directory)
                        return
                with _lock_directory(directory):
                    _replace_files(directory, staging, self._list_replaceable(checksums), manifest)
            finally:
                shutil.rmtree(staging, ignore_errors=True)


def build_overwrite_error(cause: str) -> PcakitError:
    return PcakitError(
        f"{cause} Nothing was changed.",
        hint="Or choose another path for the output.",
        remedies=[Remedy("to replace what is there", overwrite=True)],
    )


def _replace_files(
    directory: Path, staging: Path, old_names: list[str], manifest: Manifest
) -> None:
    previous = Manifest.read(directory)
    # Until the last step the manifest admits old and new, so even a killed run can be rerun.
    merged = {
        name: [*previous.checksums.get(name, []), *manifest.checksums.get(name, [])]
        for name in {*previous.checksums, *manifest.checksums}
    }
    replace(previous if old_names else manifest, checksums=merged).write(staging)
    for name in (*manifest.checksums, MANIFEST_NAME):
        copy_permissions(directory / name, staging / "new" / name)
    moves = [(directory / name, staging / "old" / name) for name in old_names]
    moves += [(staging / "new" / name, directory / name) for name in manifest.checksums]
    (staging / MANIFEST_NAME).replace(directory / MANIFEST_NAME)
    started_moves = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            started_moves.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(started_moves):
            if not source.exists():
                target.replace(source)
        raise
    (staging / "new" / MANIFEST_NAME).replace(directory / MANIFEST_NAME)
    for subdirectory in {(directory / name).parent for name in old_names} - {directory}:
        with suppress(OSError):  # only an empty one is removed
            subdirectory.rmdir()


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Serialise runs that write to one directory. The lock ends with its process."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(directory, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network disks have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
