"""Write scored rows a chunk at a time, in the format that the file's extension names."""

import gzip
import io
import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from pcakit.reports.output.csv_files import write_columns
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import escape_control_codes

SCORE_NAME = re.compile(r"PC\d+|.*_predicted", re.DOTALL)
OTHER_OUTPUT_NAME = re.compile(r"RC\d+|(t2|q)(_limit)?|extreme|outlier|outside|quantile")
# Room for any shape, which is known only at the end. NumPy itself writes 128 bytes, so the size
# also tells earlier scores from a user's array.
NPY_HEADER_BYTES = 192
MAX_SHEET_ROWS, MAX_SHEET_COLUMNS = 1_048_576, 16_384
SHEET_NAME = "scores"
UNSUPPORTED_SUFFIXES = (
    *(".xls", ".xlsb", ".xlsm", ".ods", ".sav", ".dta", ".rds", ".mat", ".mtx", ".pkl", ".npz"),
    *(".h5", ".hdf5", ".h5ad", ".nc", ".zarr", ".json", ".jsonl", ".html", ".pdf"),
    *(".gz", ".zip", ".bz2", ".xz", ".zst"),
)


@dataclass(frozen=True)
class ScoreChunk:
    """Consecutive rows: the columns that name the samples, and those that the model computed."""

    labels: dict[str, pl.Series]
    outputs: dict[str, pl.Series]

    @property
    def names(self) -> list[str]:
        # A label column may be called "q" or "PC1" too.
        label_names = [f"{name}_id" if name in self.outputs else name for name in self.labels]
        return [*label_names, *self.outputs]

    @property
    def columns(self) -> list[pl.Series]:
        return [*self.labels.values(), *self.outputs.values()]

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(dict(zip(self.names, self.columns, strict=True)))


@dataclass(frozen=True)
class ScoreFormat:
    write: Callable[[BinaryIO, Iterable[ScoreChunk]], None]
    # Whether a file holds only columns that `write` produces, given the number of label columns.
    holds_only_scores: Callable[[Path, int], bool]
    is_text: bool = False


def get_score_format(path: Path) -> ScoreFormat:
    """A name with no known extension gets CSV."""
    name = path.name.lower()
    for suffix, score_format in _FORMATS.items():
        if name.endswith(suffix):
            return score_format
    if name.endswith(UNSUPPORTED_SUFFIXES):
        raise PcakitError(
            f"Scores cannot be written as {path.suffix}. Use one of: {', '.join(_FORMATS)}."
        )
    return _FORMATS[".csv"]


def print_scores(chunks: Iterable[ScoreChunk]) -> None:
    """CSV on standard output. Unless that is a file, it may end in a terminal."""
    is_file = False
    with suppress(OSError):  # a stream in memory has no descriptor
        is_file = stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    for index, chunk in enumerate(chunks):
        buffer = io.BytesIO()
        write_columns(buffer, None if index else chunk.names, chunk.columns)
        content = buffer.getvalue()
        if not is_file and _may_hold_control_codes(content):
            content = "\n".join(map(escape_control_codes, content.decode().split("\n"))).encode()
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(content)  # UTF-8, whatever the locale
        else:
            sys.stdout.write(content.decode())


def _may_hold_control_codes(content: bytes) -> bool:
    """A test that is much quicker than the escaping."""
    return bool(content.translate(None, bytes([10, *range(32, 127)])))


def _write_text(file: Any, chunks: Iterable[ScoreChunk], separator: str = ",") -> None:
    for index, chunk in enumerate(chunks):
        write_columns(file, None if index else chunk.names, chunk.columns, separator)


def _write_gzip(file: BinaryIO, chunks: Iterable[ScoreChunk], separator: str = ",") -> None:
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as compressed:
        for index, chunk in enumerate(chunks):
            buffer = io.BytesIO()  # given a GzipFile, Polars would write to its descriptor
            write_columns(buffer, None if index else chunk.names, chunk.columns, separator)
            compressed.write(buffer.getbuffer())


def _write_columnar(
    file: BinaryIO, chunks: Iterable[ScoreChunk], sink: Callable[[pl.LazyFrame, BinaryIO], Any]
) -> None:
    """Polars cannot append to a file, so the chunks are spooled to disk and then streamed."""
    parent = Path(file.name).parent if Path(file.name).is_file() else None
    with tempfile.TemporaryDirectory(".partial", ".", parent) as directory:
        parts = []
        for index, chunk in enumerate(chunks):
            path = Path(directory, f"{index}.arrow")
            chunk.to_frame().write_ipc(path)
            parts.append(pl.scan_ipc(path, glob=False))
        sink(pl.concat(parts, how="vertical_relaxed"), file)


def _write_npy(file: BinaryIO, chunks: Iterable[ScoreChunk]) -> None:
    """An array holds neither names nor verdicts: only the scores, or the predictions."""
    file.seek(NPY_HEADER_BYTES)
    row_count, dtype = 0, None
    for chunk in chunks:
        scores = {name: item for name, item in chunk.outputs.items() if SCORE_NAME.fullmatch(name)}
        values = np.ascontiguousarray(pl.DataFrame(scores).to_numpy(order="c"), dtype)
        row_count, dtype = row_count + len(values), values.dtype
        file.write(values.data)
    shape = (row_count, values.shape[1])
    header = repr({"descr": values.dtype.str, "fortran_order": False, "shape": shape})
    file.seek(0)
    file.write(_NPY_PREFIX + header.ljust(NPY_HEADER_BYTES - len(_NPY_PREFIX) - 1).encode() + b"\n")


def _write_workbook(file: BinaryIO, chunks: Iterable[ScoreChunk]) -> None:
    import xlsxwriter

    settings = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    # XlsxWriter leaves its temporary files behind after an error.
    with tempfile.TemporaryDirectory() as directory:
        workbook = xlsxwriter.Workbook(file, settings | {"tmpdir": directory})
        sheet, row_index = workbook.add_worksheet(SHEET_NAME), 1
        # `write` would take text in braces, such as {=A1}, for an array formula.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for chunk in chunks:
            # Excel holds 15 digits and no time zones, so labels are written as text.
            frame = chunk.to_frame().with_columns(pl.nth(range(len(chunk.labels))).cast(pl.String))
            if row_index + frame.height > MAX_SHEET_ROWS or frame.width > MAX_SHEET_COLUMNS:
                raise PcakitError(
                    f"A sheet holds {MAX_SHEET_ROWS:,} rows and {MAX_SHEET_COLUMNS:,} columns, "
                    "and the scores need more. Write them as .parquet or .csv."
                )
            if row_index == 1:
                sheet.write_row(0, 0, frame.columns)
            for row in frame.iter_rows():
                sheet.write_row(row_index, 0, row)
                row_index += 1
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _are_output_names(names: Sequence[str]) -> bool:
    return (
        bool(names)
        and bool(SCORE_NAME.fullmatch(names[0]))
        and all(SCORE_NAME.fullmatch(name) or OTHER_OUTPUT_NAME.fullmatch(name) for name in names)
    )


def _has_score_columns(path: Path, label_count: int, scan: Callable[..., pl.LazyFrame]) -> bool:
    try:
        schema = scan(path, glob=False).collect_schema()
    except (pl.exceptions.PolarsError, OSError):
        return False
    return _are_output_names(schema.names()[label_count:])


def _has_score_header(path: Path, _: int) -> bool:
    with path.open("rb") as file:
        return file.read(len(_NPY_PREFIX)) == _NPY_PREFIX


def _has_score_sheet(path: Path, label_count: int) -> bool:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            if workbook.sheet_names != [SHEET_NAME]:
                return False
            rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python(nrows=1)
    except CalamineError:
        return False
    return bool(rows) and _are_output_names([str(name) for name in rows[0][label_count:]])


def _define_text_format(write: Callable[..., None], separator: str) -> ScoreFormat:
    scan = partial(pl.scan_csv, separator=separator, infer_schema=False)
    return ScoreFormat(
        partial(write, separator=separator), partial(_has_score_columns, scan=scan), is_text=True
    )


def _define_columnar_format(sink: Callable[..., Any], scan: Callable[..., Any]) -> ScoreFormat:
    return ScoreFormat(partial(_write_columnar, sink=sink), partial(_has_score_columns, scan=scan))


_NPY_PREFIX = np.lib.format.magic(1, 0) + (NPY_HEADER_BYTES - 10).to_bytes(2, "little")
_PARQUET = _define_columnar_format(pl.LazyFrame.sink_parquet, pl.scan_parquet)
_ARROW = _define_columnar_format(pl.LazyFrame.sink_ipc, pl.scan_ipc)
_FORMATS = {
    ".csv": _define_text_format(_write_text, ","),
    ".csv.gz": _define_text_format(_write_gzip, ","),
    **dict.fromkeys((".tsv", ".tab"), _define_text_format(_write_text, "\t")),
    ".tsv.gz": _define_text_format(_write_gzip, "\t"),
    **dict.fromkeys((".parquet", ".pq"), _PARQUET),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), _ARROW),
    ".npy": ScoreFormat(_write_npy, _has_score_header),
    ".xlsx": ScoreFormat(_write_workbook, _has_score_sheet),
}
