"""Parquet and Feather files, read a slice of rows at a time."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import polars as pl

from pcakit.readers.formats.polars_frame import PolarsBlock, build_polars_table
from pcakit.readers.raw_table import (
    SAMPLE_ROW_COUNT,
    SCAN_BYTES,
    RawBlock,
    RawTable,
    format_row_number,
    prefetch,
)
from pcakit.runtime.errors import PcakitError

_PROBED_ROW_COUNT = 1 << 22
_MAPPED_BYTES = 64 << 20
_CACHED_BYTES = 16 << 20  # a block this small is still in the cache when it is multiplied
# Each slice that starts inside a row group decodes its dictionaries and a page again.
_BLOCKS_PER_SLICE = 3.2


def open_columnar(path: Path, file_format: str, title: str) -> RawTable:
    """`file_format` is "Parquet" or "Feather"."""
    scan = pl.scan_parquet if file_format == "Parquet" else pl.scan_ipc
    with _translate_errors(title, file_format):
        lazy = scan(path, glob=False, hive_partitioning=False)
        row_count = lazy.select(pl.len()).collect().item()
        metadata = _read_pandas_metadata(path, file_format)
        lazy, index_names = _restore_range_index(lazy, metadata)
        width = group_width = len(lazy.collect_schema())
        if path.stat().st_size > _MAPPED_BYTES:
            group_width = 1 + _MAPPED_BYTES // (8 * next(_iter_group_ends(lazy, row_count), 1))
        sample = _read_rows(lazy, 0, SAMPLE_ROW_COUNT, width, group_width)

    def iter_blocks(
        numeric: Sequence[int], decimal: str | None, byte_count: int | None
    ) -> Iterator[RawBlock]:
        # Each slice is a separate query: one streaming query would read far ahead.
        value_count = width + sum(table.vector_lengths.values())
        step = block_height = row_count
        if byte_count is not None:
            step = max(SAMPLE_ROW_COUNT, byte_count // (8 * value_count))
            block_height = min(step, max(_CACHED_BYTES // (8 * value_count), 8 * value_count))
        slices = (
            (first, _read_rows(lazy, first, end, width, group_width if byte_count else width))
            for first, end in pairwise(_iter_slice_bounds(lazy, row_count, step))
        )
        # Decoding the next slice keeps the cores busy, but takes the memory of a second one.
        has_spare_memory = byte_count is not None and byte_count >= SCAN_BYTES
        with _translate_errors(title, file_format):
            for first, frame in prefetch(slices) if has_spare_memory else slices:
                for row, stop in pairwise(_split_evenly(0, frame.height, block_height)):
                    describe_row = partial(format_row_number, start=first + row)
                    yield PolarsBlock(frame[row:stop], describe_row)
                del frame  # before the next one is read

    table = build_polars_table(title, sample, row_count, iter_blocks, can_stream=True)
    _apply_pandas_metadata(table, metadata, index_names)
    return table


def _read_rows(
    lazy: pl.LazyFrame, first: int, end: int, width: int, group_width: int
) -> pl.DataFrame:
    """`group_width` columns at a time: reading any of a row group can map all of it into memory."""
    rows = lazy.slice(first, end - first)
    if group_width >= width:
        return rows.collect()
    groups = (range(j, min(j + group_width, width)) for j in range(0, width, group_width))
    frames = (rows.select(pl.nth(group)).collect() for group in groups)
    return pl.DataFrame([series for frame in frames for series in frame])


def _iter_slice_bounds(lazy: pl.LazyFrame, row_count: int, step: int) -> Iterator[int]:
    """Where slices start and end: between row groups if possible, so that none is decoded twice."""
    bound = 0
    yield bound
    for end in _iter_group_ends(lazy, row_count) if step < row_count else ():
        if end - bound >= 0.75 * step or end == row_count:
            yield from _split_evenly(bound, end, _BLOCKS_PER_SLICE * step)[1:]
            bound = end
    if bound < row_count:
        yield row_count


def _split_evenly(first: int, end: int, max_size: float) -> list[int]:
    part_count = math.ceil((end - first) / max_size)
    return [first + (end - first) * part // part_count for part in range(part_count + 1)]


def _iter_group_ends(lazy: pl.LazyFrame, row_count: int) -> Iterator[int]:
    """A column arrives with a chunk for each row group."""
    dtypes = lazy.collect_schema().dtypes()
    column = min(range(len(dtypes)), key=lambda j: (dtypes[j].is_nested(), -j))
    if dtypes[column].is_nested():  # probing it would decode the whole file at once
        yield row_count
        return
    for first in range(0, row_count, _PROBED_ROW_COUNT):
        probe = lazy.slice(first, _PROBED_ROW_COUNT).select(pl.nth(column).is_null())
        lengths = probe.collect(engine="in-memory").to_series().chunk_lengths()
        yield from (first + end for end in accumulate(lengths))


def _read_pandas_metadata(path: Path, file_format: str) -> dict[str, Any]:
    """The record of its index and dtypes that pandas adds to the schema; empty if there is none."""
    with suppress(KeyError, ValueError):
        if file_format == "Parquet":
            return dict(json.loads(pl.read_parquet_metadata(path)["pandas"]))
        # Polars does not expose an Arrow schema's metadata. The file ends with the schema, its
        # length and a signature.
        with path.open("rb") as stream:
            size = stream.seek(-10, 2)
            stream.seek(max(0, size - int.from_bytes(stream.read(4), "little")))
            footer = stream.read()
        text = footer[footer.index(b'{"index_columns"') :].decode(errors="replace")
        return dict(json.JSONDecoder().raw_decode(text)[0])
    return {}


def _restore_range_index(
    lazy: pl.LazyFrame, metadata: dict[str, Any]
) -> tuple[pl.LazyFrame, list[str]]:
    """The frame with a column for a named range index, and the names of all the index columns."""
    levels = metadata.get("index_columns", [])
    if len(levels) != 1 or not isinstance(levels[0], dict):
        return lazy, levels
    name, start, step = (levels[0].get(key) for key in ("name", "start", "step"))
    if name is None or str(name) in lazy.collect_schema():
        return lazy, []
    index = pl.col(str(name)).cast(pl.Int64) * step + start
    return lazy.with_row_index(str(name)).with_columns(index), [str(name)]


def _apply_pandas_metadata(table: RawTable, metadata: dict[str, Any], levels: list[str]) -> None:
    columns = {name: column for column, name in enumerate(table.names)}
    table.index_columns = tuple(columns[name] for name in levels if name in columns)
    # Like an index in memory, except for the row numbers that remain after a filter.
    table.index_has_priority = any(not str(name).startswith("__index") for name in levels)
    for record in metadata.get("columns", []):
        if record.get("pandas_type") == "categorical" and record.get("field_name") in columns:
            table.storage[columns[record["field_name"]]] = "labels"


@contextmanager
def _translate_errors(title: str, file_format: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        if "os error 12" in cause:
            raise PcakitError(
                f"{title} cannot be mapped within this process's limit on address space. "
                "Raise it (ulimit -v), or split the file."
            ) from None
        raise PcakitError(
            f"{title} is a damaged or unsupported {file_format} file ({cause}). Save or copy it "
            "again."
        ) from None
