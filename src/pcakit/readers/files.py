"""Opens a file, a directory, a pattern or a list of files as one table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import format_cell
from pcakit.readers.columns.plan_notes import list_column_roles
from pcakit.readers.formats.input_file import InputFile, check_format_options
from pcakit.readers.formats.partitions import add_partition_columns
from pcakit.readers.join import MetadataJoin
from pcakit.readers.paths import expand_path, list_partitions
from pcakit.readers.raw_table import RawTable
from pcakit.readers.reader import TableReader, plan_table
from pcakit.readers.request import ReadRequest
from pcakit.runtime.errors import PcakitError
from pcakit.schema.table import CellConventions, ColumnRole, TableFiles

type PathName = str | os.PathLike[str]


def open_files(
    path: PathName | Sequence[PathName],
    options: ReadingOptions,
    *,
    keep_out: Sequence[str] = (),
    variables: Sequence[str] | None = None,
    conventions: CellConventions | None = None,
) -> TableFiles:
    """Infer the layout of a table without reading its body.

    Parameters
    ----------
    path : path or sequence of paths
        A file, a directory, a pattern, or "-" for standard input.
    options : ReadingOptions
    keep_out : sequence of str
        Columns that are metadata whatever they hold, such as a group or a target.
    variables : sequence of str, optional
        Exactly the columns to read as numbers, in order, as for the new rows of a model.
    conventions : CellConventions, optional
        Those of the model's training rows.
    """
    openers = _create_openers(path, options, variables)
    if variables is None and conventions is None and len(openers) == 1:
        check_format_options(options, openers[0].get_file().format)
    request = ReadRequest(options, keep_out, variables, conventions)
    return TableReader(openers, request, [opener.name for opener in openers])


def describe_columns(
    path: PathName, options: ReadingOptions, *, keep_out: Sequence[str] = ()
) -> list[ColumnRole]:
    """The role of each column, after any transposing or pivoting. Bad cells do not stop it."""
    request = ReadRequest(options, keep_out)
    join = None if options.metadata is None else MetadataJoin(request)
    profile, plan, _ = plan_table(_create_openers(path, options, None)[0], request, join)
    return list_column_roles(profile, plan)


def list_sheets(path: PathName) -> list[str]:
    """The names of a workbook's sheets; empty for any other file."""
    file = InputFile(os.fspath(path))
    return file.workbook.sheet_names if file.format == "workbook" else []


class _FileOpener:
    """Opens one file with given options, as often as it is called."""

    def __init__(
        self,
        name: str,
        partitions: Mapping[str, str],
        variables: Sequence[str] | None,
        *,
        is_kept: bool,
    ) -> None:
        self.name, self._partitions, self._variables = name, partitions, variables
        self._is_kept = is_kept or not os.path.isfile(name)  # noqa: PTH113 (a pipe is read once)
        self._file: InputFile | None = None

    def __getstate__(self) -> dict[str, object]:
        """Another process opens the file anew, and may have another working directory."""
        return vars(self) | {"name": str(Path(self.name).absolute()), "_file": None}

    def get_file(self) -> InputFile:
        file = self._file or InputFile(self.name)
        self._file = file if self._is_kept else None
        return file

    def __call__(self, options: ReadingOptions) -> RawTable:
        file = self.get_file()
        table = file.open_table(options)
        if self._variables and not (table.has_header or table.is_typed or options.header):
            # Wavelengths over a single spectrum resemble data, but the model's names identify them.
            columns = range(len(table.names))
            first_row = {format_cell(cell) for j in columns for cell in table.get_sample(j)[:1]}
            if len(first_row.intersection(self._variables)) > len(self._variables) / 2:
                table = file.open_table(replace(options, header="yes"))
        return add_partition_columns(table, self._partitions)


def _create_openers(
    path: PathName | Sequence[PathName], options: ReadingOptions, variables: Sequence[str] | None
) -> list[_FileOpener]:
    given = [os.fspath(item) for item in ([path] if isinstance(path, str | os.PathLike) else path)]
    names = [name for item in given for name in expand_path(item, options)]
    if not names:
        raise PcakitError("The list of files is empty. Name at least one.")
    return [
        _FileOpener(name, partitions, variables, is_kept=name is names[0])
        for name, partitions in zip(names, list_partitions(names, given), strict=True)
    ]
