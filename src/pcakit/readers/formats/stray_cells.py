"""Cells far from the table, which are cut from a workbook before it is loaded.

A sheet is loaded as a rectangle from A1, so one cell near the last row would take gigabytes.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

MIN_ROW_GAP, MIN_COLUMN_GAP = 1000, 100
MAX_STRAY_COUNT = 10  # more cells than this are content
_ELEMENT = re.compile(rb'<([\w:.-]+)(?:"[^"]*"|[^">])*?(?:/>|>.*?</\1>)', re.DOTALL)


class FilledCell(NamedTuple):
    row: int
    column: int
    offset: int  # of its element in the XML

    @property
    def address(self) -> str:
        letters, number = "", self.column + 1
        while number:
            number, digit = divmod(number - 1, 26)
            letters = chr(ord("A") + digit) + letters
        return f"{letters}{self.row + 1}"


def find_table_end(indices: Iterable[int], min_gap: int) -> int:
    """The index after the last filled row or column that precedes a gap of `min_gap`."""
    ordered = sorted(indices)
    ends = (first for first, second in pairwise(ordered) if second - first > min_gap)
    return next(ends, ordered[-1] if ordered else -1) + 1


def select_strays(cells: Iterable[FilledCell], height: int, width: int) -> list[FilledCell]:
    """The cells outside a table of this size, or none if they are too many to be accidents."""
    outside = (cell for cell in cells if cell.row >= height or cell.column >= width)
    strays = list(islice(outside, MAX_STRAY_COUNT + 1))
    return strays if len(strays) <= MAX_STRAY_COUNT else []


def remove_cells(archive: zipfile.ZipFile, member: str, cells: Sequence[FilledCell]) -> bytes:
    """A copy of the workbook without the elements of `cells` in its `member`."""
    xml = bytearray(archive.read(member))
    for offset in sorted({cell.offset for cell in cells}, reverse=True):
        if element := _ELEMENT.match(xml, offset):
            del xml[offset : element.end()]
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, xml if name == member else archive.read(name))
    return stream.getvalue()
