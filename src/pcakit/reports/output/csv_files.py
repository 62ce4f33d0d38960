"""CSV files at full precision, in which the user's text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from pcakit.runtime.fork import is_polars_usable

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

MAX_CELLS_WITHOUT_POLARS = 20_000  # fewer do not repay its import and its cost per column
FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
PLAIN_NUMBER = r"^[+\-]?(\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?$"


def write_frame(
    file: BinaryIO, table: "pd.DataFrame", header: bool = True, index_name: str = ""
) -> None:
    """The index is the first column, unless it is a bare row count."""
    index = table.index
    names, columns = [str(name) for name in table.columns], [column for _, column in table.items()]
    if index_name or index.name or index.nlevels > 1 or index.dtype.kind != "i":
        names[:0] = [str(name or index_name) for name in index.names]
        columns[:0] = [index.get_level_values(level) for level in range(index.nlevels)]
    if table.size > MAX_CELLS_WITHOUT_POLARS and is_polars_usable():
        write_columns(file, names if header else None, [to_series(column) for column in columns])
    else:
        _write_without_polars(file, names if header else None, columns)


def write_columns(
    file: BinaryIO,
    names: Sequence[str] | None,
    columns: Sequence["pl.Series"],
    separator: str = ",",
) -> None:
    """`names` is the header, if there is one. Names may repeat, which a Polars frame's may not."""
    import polars as pl

    header = [[pl.Series([name], dtype=pl.String) for name in names]] if names else []
    for rows in (*header, columns):
        frame = pl.DataFrame(
            {str(index): _escape_formulas(rows[index]) for index in range(len(rows))}
        )
        frame.write_csv(file, include_header=False, separator=separator)


def to_series(column: Any) -> "pl.Series":
    """A NumPy, pandas or Polars column in Polars, without PyArrow. A NaN becomes a null."""
    import polars as pl

    if isinstance(column, pl.Series):
        return column
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return pl.Series(np.asarray(column), nan_to_null=True)
    if hasattr(column, "isna"):
        if column.dtype.kind in "fiub":  # a nullable pandas type
            values = column.to_numpy(dtype=column.dtype.numpy_dtype, na_value=0)
            return pl.Series(values).scatter(np.flatnonzero(column.isna()), None)
        column = column.astype(str).to_numpy(dtype=object, na_value=None)
    return pl.Series(column.tolist(), dtype=pl.String, strict=False)


def _write_without_polars(
    file: BinaryIO, names: Sequence[str] | None, columns: Sequence[Any]
) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if names:
        writer.writerow(map(_escape_formula, names))
    writer.writerows(zip(*map(_format_cells, columns), strict=True))
    file.write(text.getvalue().encode())


def _format_cells(column: Any) -> list[Any]:
    """The cells of a pandas column, as `csv.writer` takes them."""
    kind = column.dtype.kind
    if kind == "f" and column.dtype.itemsize < 8:  # as Python floats they would gain digits
        cells = [*column.to_numpy(np.float32, na_value=np.nan)]
    elif kind in "fiu":
        cells = column.tolist()
    elif kind == "b":
        cells = [str(value).lower() for value in column.tolist()]
    else:
        cells = [_escape_formula(str(text)) for text in column.astype(str).tolist()]
    for index in np.flatnonzero(column.array.isna()):
        cells[index] = None
    return cells


def _escape_formula(text: str) -> str:
    """A leading apostrophe tells a spreadsheet that the cell is text."""
    return "'" + text if re.match(FORMULA, text) and not re.fullmatch(PLAIN_NUMBER, text) else text


def _escape_formulas(column: "pl.Series") -> "pl.Series":
    """`_escape_formula` for a whole column."""
    if column.dtype.is_numeric() or column.dtype.to_python() is bool:
        return column
    texts = column.cast(str)
    is_formula = texts.str.contains(FORMULA)
    if not is_formula.any():
        return texts
    return ("'" + texts).zip_with(is_formula & ~texts.str.contains(PLAIN_NUMBER), texts)
