"""What frames and table files share: a table from the readers as a chunk of rows."""

from dataclasses import replace
from typing import Any

from pcakit.adapters.alignment import validate_weights
from pcakit.adapters.registry import create_block
from pcakit.adapters.request import ReadRequest, build_unsupported_option_error
from pcakit.backends.dense import DenseBlock
from pcakit.schema.table import Table
from pcakit.sources.source import MemorySource


def read_frame_chunk(frame: Any, request: ReadRequest, **labels: Any) -> MemorySource:
    """A pandas or Polars frame. `labels` are fields of `Table` that the readers do not set."""
    if request.is_scores:
        table = Table(frame.to_numpy(), tuple(map(str, frame.columns)))
    else:
        from pcakit.readers.frames import read_frame

        check_no_layer(request, "a frame")
        table = read_frame(frame, request.options, **request.reader_keywords)
    if labels.get("index") is not None and len(labels["index"]) != len(table.values):
        del labels["index"]  # the reader has set rows aside
    return build_table_chunk(replace(table, **labels), request)


def build_table_chunk(table: Table, request: ReadRequest) -> MemorySource:
    # A table of categories alone has no numeric column until they are encoded.
    block = DenseBlock(table.values) if table.categorical else create_block(table.values)
    if column := request.options.sample_weight:
        block = block.with_weights(validate_weights(table.metadata[column]))
    return MemorySource(block, table)


def check_no_layer(request: ReadRequest, kind: str) -> None:
    if request.options.layer:
        raise build_unsupported_option_error("layer", f"{kind}: only an AnnData has layers")
