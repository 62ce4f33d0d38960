"""Delimited text. A small file is read whole; a large one is sampled at its ends, then streamed."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import CellParser
from pcakit.readers.formats.dialect import SEPARATOR_LINE, detect_separator, split_rows
from pcakit.readers.formats.text_bytes import decode_text, transcode_if_needed
from pcakit.readers.layout.rows import Row
from pcakit.readers.layout.table_layout import TableLayout
from pcakit.readers.raw_table import RawBlock, RawTable
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.fork import is_polars_usable
from pcakit.runtime.notes import Note, format_size

# Up to this size, Python reads a file in less time than Polars takes to load.
MAX_SMALL_FILE_BYTES = 400_000
_END_BYTES = 1 << 16
_MIN_HEAD_LINES = 6
_CHUNK_BYTES = 16 << 20
_CHUNK_BYTES_PER_COLUMN = 2048  # Polars has a cost per column in every chunk
_MAX_LINE_BYTES = 32_000_000
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_COMMA_DECIMAL = re.compile(r"-?\d+(?:,\d+)?")
_MARKUP = re.compile(
    r'\s*(?:<\?xml|<!doctype|<html|<table|\{\s*"|\[\s*[{\[]|\{\\rtf)', re.IGNORECASE
)


def open_text(path: Path, options: ReadingOptions, title: str) -> RawTable:
    """Detect the layout of a text file. One of several stacked tables is always read whole."""
    if path.stat().st_size > MAX_SMALL_FILE_BYTES and options.table is None:
        return _LargeTextFile(path, options, title).build_table()
    text, encoding = decode_text(path.read_bytes(), options.encoding, title)
    layout, separator = _detect_layout(text, None, options, title)
    if encoding == "cp1252" and not options.encoding and not text.isascii():
        note = Note("Read as Windows Western text.", hint="{encoding} names another encoding.")
        layout.notes.insert(0, note)
    return layout.build_table(can_stream=True, has_semicolons=separator == ";")


def _detect_layout(
    head: str, tail: str | None, options: ReadingOptions, title: str
) -> tuple[TableLayout, str]:
    head = head.removeprefix("\ufeff")
    if len(_CONTROL.findall(head[:4096])) > 0.1 * len(head[:4096]) or _MARKUP.match(head):
        raise PcakitError(
            f"{title} is not a table in a format that can be read.",
            hint="Save it as CSV (UTF-8), an Excel workbook or Parquet; or, if it is text, name "
            "its encoding with {encoding}.",
        )
    declaration = SEPARATOR_LINE.match(head)
    head = head[declaration.end() :] if declaration else head
    separator = options.separator or (
        declaration[1]
        if declaration and declaration[1] in ",;\t|: "
        else detect_separator(head, CellParser(options))
    )
    rows = list(split_rows(head, separator, title, 2 if declaration else 1))
    if separator == "," and not (declaration or options.separator or options.header):
        _check_split_decimals(rows, title)
    last = None if tail is None else list(split_rows(tail, separator, title, -_count_lines(tail)))
    # R puts quotes around row names, even around 1, 2, 3, and none around numbers.
    has_quoted_names = re.search(
        rf'\n"\d+"{re.escape(separator)}.*(?<=\d)(?:{re.escape(separator)}|\r?\n)',
        head[:_END_BYTES],
    )
    layout = TableLayout(rows, last, options, title, has_quoted_names=bool(has_quoted_names))
    return layout, separator


def _check_split_decimals(rows: list[Row], title: str) -> None:
    """One name over 1,5 and 2,5 is a column with decimal commas, or a title over two columns."""
    name, *data = [row for row in rows[:200] if not row.is_blank] or [Row(1, [])]
    if len(name.cells) != 1 or name.starts_as_comment or name.first_text.lstrip("-").isdecimal():
        return
    lines = [",".join(map(str, row.cells)) for row in data]
    if all(map(_COMMA_DECIMAL.fullmatch, lines)) and any("," in line for line in lines):
        raise PcakitError(
            f"The commas in {title} could be decimal marks or separators.",
            remedies=[
                Remedy("if it is one column with decimal commas", separator="semicolon"),
                Remedy("if it is a title over two columns with no names", header="none"),
            ],
        )


def _count_lines(text: str) -> int:
    return len(text.encode().splitlines())


class _LargeTextFile:
    def __init__(self, path: Path, options: ReadingOptions, title: str) -> None:
        self._copy = transcode_if_needed(path, options.encoding, title)
        self._path, self._title = self._copy.path if self._copy else path, title
        self._encoding = "utf_8" if self._copy else None
        size = self._path.stat().st_size
        with self._path.open("rb") as stream:
            head = self._read_head(stream, options)
            # An end of the head's length holds whole rows of any width.
            stream.seek(max(len(head), size - len(head)) - 1)
            tail = _trim_to_row_start(stream.read())
        is_complete = len(head) + len(tail) >= size
        if is_complete:
            head += tail
        self._layout, self._separator = _detect_layout(
            self._decode(head), None if is_complete else self._decode(tail), options, title
        )
        layout = self._layout
        lines = head.splitlines(keepends=True)
        self._first_line = layout.head[0].line
        self._start = sum(map(len, lines[: self._first_line - 1]))
        self._row_bytes = (len(head) - self._start) / (len(lines) - self._first_line + 1)
        self._end, self._is_complete = size, is_complete
        if layout.footer_rows:
            line = layout.footer_rows[0].line
            footer_rows = (
                lines[line - 1 :] if is_complete else tail.splitlines(keepends=True)[line:]
            )
            self._end -= sum(map(len, footer_rows))

    def build_table(self) -> RawTable:
        layout = self._layout
        cells = np.concatenate(
            [layout.build_grid(layout.head).cells, layout.build_tail_grid().cells]
        )
        columns = cells.T.tolist()
        return RawTable(
            title=self._title,
            names=layout.names,
            storage=["cells"] * len(layout.names),
            row_count=len(cells)
            if self._is_complete
            else round((self._end - self._start) / self._row_bytes),
            is_fully_sampled=self._is_complete,
            get_sample=columns.__getitem__,
            iter_blocks=self._iter_blocks,
            can_stream=True,
            has_semicolons=self._separator == ";",
            **layout.get_table_fields(),
        )

    def _decode(self, data: bytes) -> str:
        return decode_text(data, self._encoding, self._title)[0]

    def _read_head(self, stream: IO[bytes], options: ReadingOptions) -> bytes:
        """Enough lines to reach past a preamble to several rows of data, however wide."""
        start_line = options.first_line or (
            options.header if isinstance(options.header, int) else 0
        )
        head = self._read_rows(stream, _END_BYTES)
        while True:
            lengths = [len(line) for line in head.splitlines()[start_line:]] or [len(head)]
            max_length = max(lengths)
            if sum(length > max_length / 50 for length in lengths) > _MIN_HEAD_LINES:
                return head
            if len(head) > _MAX_LINE_BYTES or not (more := self._read_rows(stream, max_length)):
                return head
            head += more

    def _read_rows(self, stream: IO[bytes], byte_count: int, end: int | None = None) -> bytes:
        """About `byte_count` bytes, ending where a row ends and not past `end`."""
        start = stream.tell()
        stream.seek(start + byte_count)
        if len(stream.readline(_MAX_LINE_BYTES)) == _MAX_LINE_BYTES:
            raise PcakitError(
                f"{self._title} has a line longer than {format_size(_MAX_LINE_BYTES)}, the "
                "limit for text. Save so wide a table as Parquet or .npy."
            )
        stop = stream.tell() if end is None else min(stream.tell(), end)
        stream.seek(start)
        data = stream.read(stop - start)
        if stop == end or b'"' not in data or data.count(b'"') % 2 == 0:
            return data
        # The cut is inside a quoted line break, unless the odd quote is an inch mark.
        more = b""
        for _ in range(100):
            more += stream.readline(_MAX_LINE_BYTES)
            if more.count(b'"') % 2 and (end is None or stream.tell() <= end):
                return data + more
        stream.seek(stop)
        return data

    def _iter_blocks(
        self, numeric: Sequence[int], decimal: str | None, byte_count: int | None
    ) -> Iterator[RawBlock]:
        layout, parser = self._layout, None
        if is_polars_usable():
            from pcakit.readers.formats.text_chunks import ChunkParser

            parser = ChunkParser(layout, self._separator, numeric, decimal)
        chunk_bytes = max(_CHUNK_BYTES, _CHUNK_BYTES_PER_COLUMN * len(layout.names))
        chunk_bytes = chunk_bytes if parser else MAX_SMALL_FILE_BYTES
        if byte_count is not None:
            chunk_bytes = min(
                chunk_bytes, int(byte_count * self._row_bytes / (8 * len(numeric) or 8)) + 1
            )
        line = self._first_line
        with self._path.open("rb") as stream:
            stream.seek(self._start)
            while stream.tell() < self._end and (
                data := self._read_rows(stream, max(chunk_bytes, _END_BYTES), self._end)
            ):
                block = parser.parse(data, line) if parser else None
                if block is None and parser and not data.isascii():
                    block = parser.parse(self._decode(data).encode(), line)
                if block is None:
                    rows = list(split_rows(self._decode(data), self._separator, self._title, line))
                    layout.check_single_table(rows)
                    yield layout.build_grid(rows)
                    line += len(data.splitlines())
                else:
                    yield block
                    line += data.count(b"\n") if b'"' in data else block.height


def _trim_to_row_start(data: bytes) -> bytes:
    """The end of a file, from the first line break that is not inside quotes."""
    first = start = data.find(b"\n") + 1 or len(data)
    quotes = data.count(b'"', start)
    while quotes % 2 and (end := data.find(b"\n", start) + 1):
        quotes -= data.count(b'"', start, end)
        start = end
    return data[first if quotes % 2 else start :]
