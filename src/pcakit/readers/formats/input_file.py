"""Detects a file's format from its first bytes, and opens it. Libraries load only when needed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcakit.options.reading import ReadingOptions
from pcakit.readers.raw_table import RawTable
from pcakit.runtime.advice import Remedy, format_reference
from pcakit.runtime.errors import OptionError, PcakitError
from pcakit.runtime.fork import is_polars_usable

if TYPE_CHECKING:
    from pcakit.readers.formats.text_bytes import TemporaryFile
    from pcakit.readers.formats.workbook import Workbook

_SIGNATURES = {
    b"PAR1\x15": "Parquet",
    b"ARROW1": "Feather",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"\x93NUMPY": "npy",
    b"\x1f\x8b": "gzip",
    b"$FL2@(#)": "sav",
    b"$FL3@(#)": "sav",
    b"<stata_dta>": "dta",
    bytes(12) + b"\xc2\xea\x81\x60": "sas7bdat",
    b"HEADER RECORD*******LIB": "xport",
}
_SUFFIXES = {".parquet": "Parquet", ".pq": "Parquet", ".feather": "Feather", ".npy": "npy"}
_SUFFIXES |= {".sav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".por": "por"}
_GRID_OPTIONS = ("header", "first_line", "footer", "row_names", "short_rows", "table")
# The options that have an effect on only some formats.
_FORMAT_OPTIONS = {
    "text": (*_GRID_OPTIONS, "separator", "encoding"),
    "workbook": (*_GRID_OPTIONS, "sheet", "hidden_rows"),
    **dict.fromkeys(("sav", "dta", "sas7bdat", "xport"), ("encoding",)),
}
_RESTRICTED_OPTIONS = sorted({name for names in _FORMAT_OPTIONS.values() for name in names})


@contextmanager
def translate_os_errors(title: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PcakitError(f"Cannot read {title}: {error.strerror or error}.") from None


def check_format_options(options: ReadingOptions, file_format: str) -> None:
    """Refuse an option that does not apply to `file_format`."""
    allowed = _FORMAT_OPTIONS.get(file_format, ())
    for name in _RESTRICTED_OPTIONS:
        # footer=0 also keeps subtotals, and the encoding is that of the metadata too.
        is_shared = name == "encoding" and options.metadata is not None
        if getattr(options, name) and name not in allowed and not is_shared:
            raise OptionError(
                lambda syntax: (
                    f"{format_reference(name, '', syntax)} has no effect on {file_format} input."  # noqa: B023
                ),
                remedies=[Remedy(**{name: None})],
            )


class InputFile:
    """A file to read. A pipe or a gzip file is copied once, and the copy lives with this object."""

    def __init__(self, name: str) -> None:
        self.title = "standard input" if name == "-" else name
        self.path = Path(name)
        self._copy: TemporaryFile | None = None
        with translate_os_errors(self.title):
            if name == "-" or not self.path.is_file():
                self._copy_stream(name)
            self.format = self._detect_format(name)
            if self.format == "gzip":
                from pcakit.readers.formats.text_bytes import decompress_gzip

                self._copy = decompress_gzip(self.path, self.title)
                self.path = self._copy.path
                self.format = self._detect_format("")

    @cached_property
    def workbook(self) -> "Workbook":
        from pcakit.readers.formats.workbook import Workbook

        with translate_os_errors(self.title):
            return Workbook(self.path, self.title)

    def open_table(self, options: ReadingOptions) -> RawTable:
        with translate_os_errors(self.title):
            table = self._open_format(options)
        table.resource = self
        return table

    def _open_format(self, options: ReadingOptions) -> RawTable:
        if self.format == "text":
            from pcakit.readers.formats.text import open_text

            return open_text(self.path, options, self.title)
        if self.format == "workbook":
            return self.workbook.open_table(options)
        if self.format == "npy":
            from pcakit.readers.formats.npy import open_npy

            return open_npy(self.path, self.title)
        if self.format not in ("Parquet", "Feather"):
            from pcakit.readers.formats.statistical import open_statistical

            return open_statistical(self.path, self.format, options, self.title)
        if not is_polars_usable():
            return self._read_with_pandas()
        from pcakit.readers.formats.columnar import open_columnar

        return open_columnar(self.path, self.format, self.title)

    def _read_with_pandas(self) -> RawTable:
        import pandas as pd

        try:
            frame = (pd.read_parquet if self.format == "Parquet" else pd.read_feather)(self.path)
        except ImportError:
            raise PcakitError(
                f"Polars cannot read {self.title} in a forked process. Start processes with the "
                '"spawn" method, or install pyarrow.'
            ) from None
        return open_frame(frame, self.title)

    def _copy_stream(self, name: str) -> None:
        from pcakit.readers.formats.text_bytes import TemporaryFile

        if name == "-":
            self._copy = TemporaryFile.from_stream(sys.stdin.buffer)
        else:
            with self.path.open("rb") as stream:
                self._copy = TemporaryFile.from_stream(stream)
        self.path = self._copy.path

    def _detect_format(self, name: str) -> str:
        with self.path.open("rb") as stream:
            start = stream.read(32)
        matches = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
        by_suffix = _SUFFIXES.get(Path(name).suffix.lower(), "text")
        # Instruments save text as .dta too, and an old Stata file has no signature.
        is_text = by_suffix == "dta" and min(start, default=0) >= ord("\t")
        return next(matches, "text" if is_text else by_suffix)


def open_frame(frame: Any, title: str) -> RawTable:
    if hasattr(type(frame), "iloc"):
        from pcakit.readers.formats.pandas_frame import open_pandas_frame

        return open_pandas_frame(frame, title)
    from pcakit.readers.formats.polars_frame import open_polars_frame

    return open_polars_frame(frame, title)
