"""Open any accepted `data` as a source of rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pcakit.adapters.adapter import convert_to_numpy
from pcakit.adapters.alignment import attach_weights
from pcakit.adapters.registry import get_adapter
from pcakit.adapters.request import LOADING_COPIES, ReadRequest
from pcakit.options import Options
from pcakit.runtime.errors import PcakitError, import_extra
from pcakit.runtime.memory import check_memory, get_memory_budget
from pcakit.runtime.threads import split_range
from pcakit.schema.labels import AxisLabels
from pcakit.schema.table import CellConventions
from pcakit.sources.batches import BatchSource
from pcakit.sources.source import MemorySource, RowSource

TRANSFER_BYTES = 512 << 20  # of each chunk of host rows that is sent to a device


def open_source(
    data: Any,
    options: Options,
    weights: Any = None,
    *,
    keep_out: Sequence[str] = (),
    variables: Sequence[str] | None = None,
    conventions: CellConventions | None = None,
    column_labels: AxisLabels | None = None,
    is_new: bool = False,
    whole: bool = False,
) -> RowSource:
    """The labelled rows of `data`.

    Parameters
    ----------
    weights : array-like or series, optional
        The sample weights, unless `options` names their column.
    keep_out : sequence of str
        Columns that must be metadata.
    variables, conventions, column_labels : optional
        Of a fitted model, to which the columns are matched.
    is_new : bool
        The rows are for a fitted model, so a single vector is one row.
    whole : bool
        Load the rows into memory if they fit.
    """
    named = filter(None, (options.sample_weight, options.center_by))
    keep_out = tuple(dict.fromkeys((*keep_out, *named)))
    request = ReadRequest(options, keep_out, variables, conventions, column_labels, is_new, whole)
    source = get_adapter(data).open(data, request)
    if weights is None:
        return source
    sample_shape = tuple(getattr(data, "shape", ()))[:-1]
    if len(sample_shape) > 1 and tuple(getattr(weights, "shape", ())) == sample_shape:
        weights = convert_to_numpy(weights).ravel()  # such as a mask of (batch, tokens)
    return attach_weights(source, weights)


def load_rows(source: RowSource, options: Options, job: str, hint: str) -> MemorySource:
    """The rows as one dense array in memory. `hint` is a clause with no full stop."""
    if isinstance(source, MemorySource) and source.block.is_numpy:
        return source
    if isinstance(source, BatchSource) and source.load and source.estimated_rows:
        needed = LOADING_COPIES * 8 * source.estimated_rows * source.n_columns
        check_memory(needed, get_memory_budget(options.memory), job, hint)
        return source.load()
    raise PcakitError(
        f"{job} needs a dense table in memory, which this data is not.", hint=f"{hint}."
    )


def move_to_device(source: RowSource, options: Options) -> RowSource:
    """The rows on the device that `options` names. Tall dense data is sent a chunk at a time."""
    import_extra("torch", "gpu")
    from pcakit.adapters.libraries.torch_tensor import move_block, parse_device

    device = parse_device(str(options.device))
    if isinstance(source, MemorySource) and device.type != "cpu":
        source = _split_for_transfer(source)
    return source.map_chunks(lambda chunk: chunk.with_block(move_block(chunk.block, device)))


def _split_for_transfer(source: MemorySource) -> RowSource:
    block = source.block
    if block.is_sparse or str(block.values.device) != "cpu" or source.n_rows <= source.n_columns:
        return source
    row_count = TRANSFER_BYTES // (block.values.itemsize * source.n_columns)
    if source.n_rows <= row_count:
        return source
    spans = split_range(source.n_rows, row_count)
    return BatchSource(partial(map, source.slice_rows, spans), estimated_rows=source.n_rows)
