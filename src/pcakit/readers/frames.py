"""pandas and Polars frames, read with the same column roles and options as a file."""

from collections.abc import Sequence
from typing import Any

from pcakit.options.reading import ReadingOptions
from pcakit.readers.float_frame import read_float_frame
from pcakit.readers.formats.input_file import check_format_options, open_frame
from pcakit.readers.reader import TableReader
from pcakit.readers.request import ReadRequest
from pcakit.schema.table import CellConventions, Table


def read_frame(
    frame: Any,
    options: ReadingOptions,
    *,
    keep_out: Sequence[str] = (),
    variables: Sequence[str] | None = None,
    conventions: CellConventions | None = None,
) -> Table:
    """Read every row of `frame`. The other parameters are those of `open_files`."""
    if variables is None and conventions is None:
        if not keep_out and (table := read_float_frame(frame, options)):
            return table
        check_format_options(options, "frame")
    request = ReadRequest(options, keep_out, variables, conventions)
    return TableReader([lambda _: open_frame(frame, "the frame")], request).read()
