"""NumPy arrays, masked arrays, nested lists and whatever else NumPy converts."""

import sys
from typing import Any

import numpy as np

from pcakit.adapters.arrays import ArrayAdapter, build_complex_error
from pcakit.backends.block import Block
from pcakit.backends.dense import DenseBlock
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError


class NumpyAdapter(ArrayAdapter):
    def convert(self, data: Any) -> Array:
        if type(data) is np.ndarray:
            return data
        if "numpy.ma" in sys.modules and np.ma.isMaskedArray(data):
            return np.ma.filled(data.astype(np.result_type(data.dtype, np.float32)), np.nan)
        try:
            return np.asarray(data)
        except ValueError as error:
            raise PcakitError(
                "The rows differ in length. Give each row a value for every variable."
            ) from error

    def wrap(self, matrix: Array) -> Block:
        return create_dense_block(matrix)


def create_dense_block(matrix: Array) -> Block:
    return DenseBlock(matrix if matrix.dtype.kind in "fiub" else _parse_numbers(matrix))


def _parse_numbers(cells: Array) -> Array:
    if cells.dtype.kind == "c":
        raise build_complex_error()
    if cells.dtype.kind == "V" and np.can_cast(cells.dtype, np.float32):
        return cells.astype(np.float32)  # bfloat16 and the other types of ml_dtypes
    if cells.dtype.kind in "mMV":
        raise PcakitError(f"The array holds {cells.dtype}, not numbers. Pass it as a frame.")
    try:
        return cells.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        for (row, column), cell in np.ndenumerate(cells):
            try:
                np.float64(cell)
            except (TypeError, ValueError, OverflowError):
                raise PcakitError(
                    f"Row {row + 1}, column {column + 1} holds the text {str(cell)[:40]!r}, not a "
                    "number. Remove it, or pass a frame, whose text columns become metadata."
                ) from None
        raise PcakitError("Each cell of the data must be a single number.") from None
