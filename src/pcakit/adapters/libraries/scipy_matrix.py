"""SciPy's sparse arrays and matrices. Their results are dense NumPy arrays."""

from typing import Any

from scipy.sparse import coo_array

from pcakit.adapters.arrays import ArrayAdapter, build_complex_error
from pcakit.backends.block import Block
from pcakit.backends.sparse import create_sparse_block


class ScipyAdapter(ArrayAdapter):
    def convert(self, data: Any) -> Any:
        if data.dtype.kind == "c":
            raise build_complex_error()
        return data if data.ndim == 2 else coo_array(data)  # the format that changes its rank

    def wrap(self, matrix: Any) -> Block:
        return create_sparse_block(matrix)
