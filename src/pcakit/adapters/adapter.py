"""The contract of an adapter, and the part of it that frames share with files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from pcakit.adapters.request import ReadRequest, ResultColumns
from pcakit.backends.block import Block
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.sources.source import MemorySource, RowSource

type RowFunction = Callable[[MemorySource], Any]  # a chunk to a native matrix with the same rows


class Adapter(ABC):
    """Strips the labels from one kind of data, and restores them on results.

    Results are pandas frames unless a subclass has a container of its own.
    """

    @abstractmethod
    def open(self, data: Any, request: ReadRequest) -> RowSource:
        """The labelled rows of `data`."""

    def create_block(self, data: Any) -> Block:
        """The values of an array as a matrix, copied only if necessary."""
        raise PcakitError(f"Expected an array of numbers, not a {type(data).__name__}.")

    def restore_array(self, values: Any, data: Any) -> Any:
        """A native array in the library of `data`, and on its device."""
        return convert_to_numpy(values)

    def map_rows(
        self, data: Any, source: RowSource, function: RowFunction, columns: ResultColumns
    ) -> Any:
        """`function` of each chunk of `source`, which was opened from `data`, labelled like it."""
        return build_pandas_frame(source, function, columns)

    def restore_table(self, frame: Any, data: Any) -> Any:
        """A pandas frame with a row for each sample, in the frame library of `data`."""
        return frame


def convert_to_numpy(values: Any) -> Array:
    """Any dense array on the host. Tensors and CuPy arrays refuse an implicit transfer."""
    if hasattr(values, "detach"):
        is_narrow = values.is_floating_point() and values.itemsize < 4  # NumPy has no bfloat16
        return (values.float() if is_narrow else values).numpy(force=True)
    if hasattr(values, "__cuda_array_interface__") and hasattr(values, "get"):
        return values.get()
    return np.asarray(values)


def build_pandas_frame(source: RowSource, function: RowFunction, columns: ResultColumns) -> Any:
    """`function` of each chunk as one frame, or as a series if `columns` has no axis."""
    import pandas as pd

    header = build_column_index(columns)
    frame = concatenate_frames(
        [
            pd.DataFrame(convert_to_numpy(function(chunk)), chunk.build_index(), header, copy=False)
            for chunk in source.iter_chunks()
        ]
    )
    return frame if columns.shape else frame.iloc[:, 0]


def concatenate_frames(frames: list[Any]) -> Any:
    import pandas as pd

    return frames[0] if len(frames) == 1 else pd.concat(frames)


def build_column_index(columns: ResultColumns) -> Any:
    """The pandas labels of the columns."""
    import pandas as pd

    if columns.labels is None or columns.labels.library != "pandas":
        return _build_text_index(tuple(columns.names)).view()
    by_name: Mapping[str, Any] = columns.labels.labels
    labels, level_names = [by_name.get(n, n) for n in columns.names], columns.labels.dimensions
    if len(level_names) > 1 and all(isinstance(label, tuple) for label in labels):
        return pd.MultiIndex.from_tuples(labels, names=level_names)
    return pd.Index(labels, name=level_names[0], tupleize_cols=False)


@lru_cache(maxsize=8)
def _build_text_index(names: tuple[str, ...]) -> Any:
    """Converting the names takes as long as scoring a small frame."""
    import pandas as pd

    return pd.Index(list(names))
