"""A matrix of any library whose labels are kept beside it, as in a field or an AnnData."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pcakit.adapters.alignment import attach_weights
from pcakit.adapters.columns import match_names
from pcakit.adapters.registry import get_adapter
from pcakit.adapters.request import ReadRequest
from pcakit.options import Options
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names
from pcakit.schema.table import Table
from pcakit.sources.source import MemorySource, RowSource, take_row_labels

# The reading options that apply to the matrix itself, or in later stages.
MATRIX_OPTIONS = ("na", "real")


def open_matrix(matrix: Any, request: ReadRequest) -> RowSource:
    """The rows of `matrix`, with no labels."""
    options = Options(na=request.options.na, memory=request.options.memory)
    return get_adapter(matrix).open(matrix, ReadRequest(options, whole=request.whole))


def attach_labels(
    source: RowSource, labels: Table, column_indices: Array | None, request: ReadRequest
) -> RowSource:
    """The columns at `column_indices`, with `labels`, which cover every row and these columns."""
    options, names = request.options, list(labels.metadata)
    for name in request.keep_out:
        if name not in labels.metadata:
            raise PcakitError(
                f"There is no column {name!r} among the samples' annotations"
                + (f": {format_names(names)}." if names else ".")
            )
    dropped = match_names(names, options.drop, is_required=False) - set(request.keep_out)
    excluded = match_names(names, options.exclude, is_required=False) - dropped
    labels = replace(
        labels,
        metadata={name: labels.metadata[name] for name in names if name not in dropped},
        excluded=tuple(name for name in names if name in excluded),
    )
    source = source.map_numbered_chunks(partial(_label_chunk, labels, column_indices))
    if options.sample_weight:
        return attach_weights(source, np.asarray(labels.metadata[options.sample_weight]))
    return source


def _label_chunk(labels: Table, column_indices: Array | None, chunk: MemorySource) -> MemorySource:
    block = chunk.block if column_indices is None else chunk.block.take_columns(column_indices)
    row_labels = take_row_labels(labels, chunk.row_span)
    return MemorySource(block, replace(labels, values=block.values, **row_labels), chunk.first_row)
