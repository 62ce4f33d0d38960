"""What the one file of `fit -o` or `transform -o` may replace."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pcakit.reports.output.directory import build_overwrite_error
from pcakit.reports.output.inputs import check_not_input
from pcakit.reports.output.manifest import Manifest
from pcakit.runtime.atomic import check_writable, translate_write_errors
from pcakit.runtime.errors import PcakitError


def check_file_replaceable(
    path: Path,
    input_paths: Sequence[str],
    overwrite: bool,
    description: str,
    is_earlier_output: Callable[[Path], bool],
) -> None:
    """Refuse unless `path` is unused or holds what `description` names, from the same command."""
    with translate_write_errors(path):
        if path.is_dir():
            raise PcakitError(f"{path} is a directory.", hint="Name a file for the output.")
        if not path.is_file():
            return
        check_not_input([path], input_paths)
        check_writable(path)
        if overwrite or path.stat().st_size == 0:
            return
        target = path.resolve()
        manifest = Manifest.read(target.parent)
        if manifest.is_unedited(target.parent, target.name):
            raise build_overwrite_error(f"{path} is a result of pcakit {manifest.subcommand}.")
        if not is_earlier_output(path):
            raise build_overwrite_error(f"{path} exists and is not {description}.")
