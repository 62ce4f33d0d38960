"""pandas frames. A series is one new row, or a column of vectors."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pcakit.adapters.adapter import Adapter, RowFunction
from pcakit.adapters.arrays import check_shape
from pcakit.adapters.frames import read_frame_chunk
from pcakit.adapters.registry import create_block
from pcakit.adapters.request import ReadRequest, ResultColumns
from pcakit.backends.block import Block
from pcakit.schema.labels import AxisLabels, format_column_label
from pcakit.sources.source import MemorySource, RowSource


class PandasAdapter(Adapter):
    def open(self, data: Any, request: ReadRequest) -> MemorySource:
        frame, options = data, request.options
        if _is_single_row(data):
            check_shape(data.shape, is_new=request.is_new)
            frame = pd.Series(data).to_frame().T.infer_objects()
        elif data.ndim == 1:
            frame = pd.Series(data).to_frame()
        index, header = (frame.axes[::-1] if options.transpose else frame.axes)[:2]
        if options.long or options.long_columns:
            return read_frame_chunk(frame, request)
        return read_frame_chunk(
            frame,
            request,
            index=None if options.transpose and frame.index.dtype.kind == "i" else index,
            is_indexed_by_samples=bool(request.id_names),
            column_labels=None if request.is_new else _build_column_labels(header),
        )

    def create_block(self, data: Any) -> Block:
        return create_block(data.to_numpy())

    def map_rows(
        self, data: Any, source: RowSource, function: RowFunction, columns: ResultColumns
    ) -> Any:
        result = super().map_rows(data, source, function, columns)
        if not _is_single_row(data):
            return result
        name: Hashable = data.name
        return result.iloc[0].rename(name) if columns.shape else result.iloc[0]


def _is_single_row(data: Any) -> bool:
    return data.ndim == 1 and not (len(data) and np.ndim(data.array[0]))


def _build_column_labels(header: pd.Index) -> AxisLabels | None:
    if isinstance(header.dtype, pd.StringDtype) and header.name is None:
        return None
    labels = {format_column_label(label): label for label in header.tolist()}
    return AxisLabels("pandas", tuple(header.names), labels)
