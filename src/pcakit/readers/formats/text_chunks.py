"""Parses a chunk of regular text rows with Polars, or declines it for the row-by-row reader."""

from collections.abc import Mapping, Sequence

import polars as pl

from pcakit.readers.formats.polars_frame import PolarsBlock
from pcakit.readers.layout.rows import COMMENT_START
from pcakit.readers.layout.table_layout import TableLayout

_WIDE_COLUMN_COUNT, _FEW_ROW_COUNT = 30_000, 25


class ChunkParser:
    def __init__(
        self,
        layout: TableLayout,
        separator: str,
        numeric: Sequence[int],
        decimal: str | None,
    ) -> None:
        self._layout, self._separator, self._has_decimal_comma = layout, separator, decimal == ","
        self._text_schema = {
            str(column): pl.String() for column in range(max(layout.field_count, len(layout.names)))
        }
        self._numeric_schema = self._text_schema | {str(column): pl.Float64() for column in numeric}
        self._r_null_values = {str(column): "NA" for column in numeric}

    def parse(self, data: bytes, first_line: int) -> PolarsBlock | None:
        """None if the chunk holds anything but complete rows of data."""
        if len(self._text_schema) > _WIDE_COLUMN_COUNT and data.count(b"\n") < _FEW_ROW_COUNT:
            return None  # Polars' cost per column would outweigh Python's per cell
        if self._separator == " ":
            if b'"' in data and (b"  " in data or b"\t" in data):
                return None
            data = _collapse_spaces(data)
        frame = None
        # Beside decimal commas, Polars would take the thousands in 1.234 for decimals.
        if not (self._has_decimal_comma and b"." in data):
            frame = self._read(
                data, self._numeric_schema, self._r_null_values if b"N" in data else None
            )
        if frame is None or self._may_hold_header(frame):
            frame = self._read(data, self._text_schema)
            if frame is None or self._may_hold_header(frame):
                return None
        if _may_hold_comment(frame) or not self._is_regular(frame, data):
            return None
        return PolarsBlock(
            frame, lambda row: f"line {first_line + _count_lines_above(frame, row):,}", is_text=True
        )

    def _read(
        self,
        data: bytes,
        schema: Mapping[str, pl.DataType],
        null_values: dict[str, str] | None = None,
    ) -> pl.DataFrame | None:
        try:
            return pl.read_csv(
                data,
                has_header=False,
                separator=self._separator,
                schema=dict(schema),
                null_values=null_values,
                decimal_comma=self._has_decimal_comma,
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None

    def _may_hold_header(self, frame: pl.DataFrame) -> bool:
        """Whether some row starts as the header does."""
        start = self._layout.header_start
        for column, name in enumerate(start[: frame.width]):
            series = frame.to_series(column)
            if series.dtype == pl.String:
                matches = series.str.strip_chars().fill_null("") == name
            else:
                number = pl.Series([name.replace(",", ".")]).cast(pl.Float64, strict=False)[0]
                matches = series.is_null() if not name else series == (number or 0.0)
                if name and number is None:
                    return False
            if not matches.any():
                return False
        return bool(start)

    def _is_regular(self, frame: pl.DataFrame, data: bytes) -> bool:
        """Polars pads a short or blank row, so it shows as a null in the last column."""
        width = len(self._layout.names)
        if any(frame.to_series(j).null_count() < frame.height for j in range(width, frame.width)):
            return False
        if not frame.to_series(width - 1).null_count():
            return True
        incomplete = frame.filter(
            frame.to_series(width - 1).is_null() & frame.to_series(0).is_null()
        )
        if (
            incomplete.height
            and incomplete.select(pl.all_horizontal(pl.all().is_null()).any()).item()
        ):
            return False
        separators = data.count(self._separator.encode())
        if b'"' in data:
            inside = pl.col(pl.String).str.count_matches(self._separator, literal=True).sum()
            separators -= sum(frame.select(inside).row(0)) if pl.String in frame.dtypes else 0
            if self._has_decimal_comma and self._separator == ",":
                return False
        return separators == frame.height * (frame.width - 1)


def _may_hold_comment(frame: pl.DataFrame) -> bool:
    first = frame.to_series(0)
    pattern = rf"^\s*(?:{COMMENT_START.pattern})"
    return first.dtype == pl.String and bool(first.str.contains(pattern).any())


def _count_lines_above(frame: pl.DataFrame, row: int) -> int:
    """The lines above a row: one for each row, and one for each quoted line break."""
    breaks = frame.head(row).select(pl.col(pl.String).str.count_matches("\n", literal=True).sum())
    return row + (sum(breaks.row(0)) if breaks.width else 0)


def _collapse_spaces(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ").replace(b"\r\n", b"\n")
    while b"  " in data:
        data = data.replace(b"    ", b" ").replace(b"  ", b" ")
    return data.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
