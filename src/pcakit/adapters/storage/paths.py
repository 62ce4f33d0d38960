"""Paths: a file that holds a matrix, a store of arrays, or table files for the readers."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.adapters.adapter import Adapter
from pcakit.adapters.frames import build_table_chunk, check_no_layer
from pcakit.adapters.registry import get_adapter
from pcakit.adapters.request import LOADING_COPIES, ReadRequest
from pcakit.adapters.storage.stored_array import StoredArray
from pcakit.adapters.storage.stores import open_netcdf, open_store
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import check_memory
from pcakit.schema.table import CellConventions, Table, TableFiles
from pcakit.sources.batches import BatchSource, coalesce_chunks
from pcakit.sources.source import MemorySource, RowSource

# An array inside a store is named after a colon or a slash: counts.h5:group/array
MATRIX_PATH = re.compile(
    r"(.*?\.(mtx|mtx\.gz|npz|h5|hdf5|h5ad|nc|nc4|zarr))(?:[:/](.*))?", re.IGNORECASE
)


class PathAdapter(Adapter):
    def open(self, data: Any, request: ReadRequest) -> RowSource:
        if isinstance(data, list | tuple) and len(data) == 1:
            data = data[0]
        match = None if isinstance(data, list | tuple) else MATRIX_PATH.fullmatch(os.fspath(data))
        # A table may lie in a directory whose name only looks like a store's.
        if match is None or (match[3] and Path(data).is_file()):
            return _open_tables(data, request)
        path, name = Path(match[1]).expanduser(), (match[3] or "").strip("/")
        if not path.exists():
            hint = (
                "Join the files first, as with xarray.open_mfdataset." if "*" in path.name else ""
            )
            raise PcakitError(f"There is no file {path}.", hint=hint or "Check the path.")
        if request.options.scheduler:
            raise _build_cluster_error()
        try:
            return _open_matrix_file(path, match[2].lower(), name, request)
        except PcakitError:
            raise
        except Exception as error:  # each library has its own errors for a damaged file
            advice = "; a dense array goes in .npy" if match[2].lower() == "npz" else ""
            raise PcakitError(
                f"Cannot read {path} as a matrix: {error}. Save it again{advice}."
            ) from error


def _open_matrix_file(path: Path, suffix: str, name: str, request: ReadRequest) -> RowSource:
    if suffix == "npz":
        from scipy.sparse import load_npz

        matrix = load_npz(path)
        if hasattr(matrix, "check_format"):  # the kernels trust the indices
            matrix.check_format()
    elif suffix.startswith("mtx"):
        from scipy.io import mmread

        matrix = mmread(path, spmatrix=False)
    else:
        return (open_netcdf if suffix.startswith("nc") else open_store)(path, name, request)
    return get_adapter(matrix).open(matrix, request)


def _open_tables(path: Any, request: ReadRequest) -> RowSource:
    from pcakit.readers.files import open_files

    check_no_layer(request, "a table file")
    files = open_files(path, request.options, **request.reader_keywords)
    if address := request.options.scheduler:
        return _open_on_cluster(files, address, request)
    row_count, column_count = files.estimated_rows, files.n_variables
    is_mapped = len(files.paths) == 1 and files.paths[0].lower().endswith(".npy")
    size = 8 * row_count * column_count
    if is_mapped and size > request.memory_budget and files.can_stream and row_count > column_count:
        name = files.paths[0]
        array = StoredArray(np.load(name, "r").shape, partial(_read_mapped_rows, name), name)
        return get_adapter(array).open(array, request)
    if is_mapped or request.should_load(row_count, column_count):
        return _build_chunk(request, files.read())
    if files.can_stream:
        return _stream(files, request)
    hint = "Save it as CSV or Parquet with a row for each sample, which streams"
    job = f"Reading {files.paths[0]} whole"
    check_memory(LOADING_COPIES * size, request.memory_budget, job, hint)
    return _build_chunk(request, files.read())


def _open_on_cluster(files: TableFiles, address: str, request: ReadRequest) -> RowSource:
    from pcakit.sources.cluster_files import ClusterFiles

    if not files.can_stream or "-" in files.paths:
        raise _build_cluster_error()

    def split(conventions: CellConventions) -> list[Callable[[], RowSource]]:
        return [partial(_stream_part, part, request) for part in files.split_files(conventions)]

    return ClusterFiles(_stream(files, request), split, address)


def _stream_part(open_part: Callable[[], TableFiles], request: ReadRequest) -> RowSource:
    return _stream(open_part(), request)


def _build_cluster_error() -> PcakitError:
    return PcakitError(
        "A cluster reads CSV or Parquet files with a row for each sample.",
        remedies=[Remedy("to read this input in this process", scheduler=None)],
    )


def _stream(files: TableFiles, request: ReadRequest) -> BatchSource:
    build_chunk = partial(_build_chunk, request)
    return BatchSource(
        lambda: coalesce_chunks(map(build_chunk, files.batches(request.batch_bytes))),
        estimated_rows=files.estimated_rows,
        load=lambda: build_chunk(files.read()),
    )


def _build_chunk(request: ReadRequest, table: Table) -> MemorySource:
    if table.samples is None:
        table = replace(table, sample_heading="row")
    return build_table_chunk(table, request)


def _read_mapped_rows(path: str, rows: slice) -> Array:
    """Each read maps the file again: the pages of a lasting map count as the process's memory."""
    return np.load(path, mmap_mode="r")[rows]
