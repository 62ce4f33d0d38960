"""What an analysis knows about each sample, from one pass over the rows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from pcakit.diagnostics.samples_storage import ArrayStore, StoredIndex
from pcakit.reductions.products import compute_row_distances
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.sources.source import MemorySource, RowSource

IDENTIFIER_SAMPLE_SIZE = 1000

type Labels = pd.Index | StoredIndex


@dataclass(frozen=True)
class Samples:
    """A long stream's names and arrays are in temporary files: work on them in slices."""

    names: Labels  # for charts, sentences and files
    index_labels: Labels  # for frames: the input frame's index, if there was one
    columns: Mapping[str, Any]  # the metadata: arrays, or StoredIndex for a stream's identifiers
    scores: Array  # n × m: the kept components and the next few
    distance: Array  # squared, from the centre, over all components
    q: Array  # squared, from the kept components
    weights: Array | None
    extremes: Array  # 2 × p: the minimum and the maximum of each analysed column
    has_substitutes: bool  # for cells that were beyond a detection limit

    @property
    def count(self) -> int:
        return len(self.scores)

    @cached_property
    def index(self) -> pd.Index:
        """The index of every row, in memory."""
        return self.index_labels[:]

    @cached_property
    def metadata(self) -> pd.DataFrame:
        """Every metadata column, in memory."""
        columns = {name: self.get_column(name).array for name in self.columns}
        return pd.DataFrame(columns, self.index, copy=False)

    def get_index(self, rows: slice | Array) -> pd.Index:
        return self.index_labels[rows]

    def get_file_index(self, rows: slice | Array) -> pd.Index:
        """The labels that start each row of a file: the parts of a composite ID, or the name."""
        return (self.index_labels if self.index_labels.nlevels > 1 else self.names)[rows]

    def get_column(self, name: str) -> pd.Series:
        """One metadata column, with a default index."""
        return pd.Series(self.columns[name][:], name=name, copy=False)


def measure_samples(
    source: RowSource,
    scaling: Scaling,
    weights: Array,
    kept_count: int,
    memory: int | None = None,
    observe: Callable[[MemorySource, Array, Array], None] | None = None,
) -> Samples:
    """`weights` are those of the leading components, of which the first `kept_count` are kept.

    `observe` is called with each chunk of a stream, its kept scores and its Q.
    """

    def measure(chunk: MemorySource) -> tuple[Array, Array, Array]:
        scores, distance, residual = compute_row_distances(chunk, scaling, weights)
        discarded = scores[:, kept_count:]
        return scores, distance, residual + np.vecdot(discarded, discarded)

    if isinstance(source, MemorySource):
        return build_samples(source, *measure(source))
    arrays, names, index = ArrayStore(memory), StoredIndex(), StoredIndex()
    columns: dict[str, StoredIndex | list[Any]] = {}
    sample_weights, extremes, has_substitutes = [], [], False
    for chunk in filter(lambda chunk: chunk.n_rows, source.iter_chunks()):
        scores, distance, q = measure(chunk)
        arrays.append(scores, distance, q)
        if observe:
            observe(chunk, scores[:, :kept_count], q)
        names.append(chunk.build_name_index())
        index.append(chunk.build_index())
        for name, column in chunk.labels.metadata.items():
            _append_column(columns, name, pd.Series(_unwrap_column(column), copy=False))
        extremes.append(chunk.block.compute_extremes())
        has_substitutes |= _has_substitutes(chunk)
        if chunk.block.weights is not None:
            sample_weights.append(chunk.block.weights)
    scores, distance, q = arrays.join()
    return Samples(
        names.finish(),
        index.finish(),
        {name: _join_column(parts) for name, parts in columns.items()},
        scores,
        distance,
        q,
        np.concatenate(sample_weights) if sample_weights else None,
        np.array([np.min(extremes, axis=(0, 1)), np.max(extremes, axis=(0, 1))]),
        has_substitutes,
    )


def build_samples(rows: MemorySource, scores: Array, distance: Array, q: Array) -> Samples:
    """Label the measurements of rows that are in memory."""
    columns = {name: _unwrap_column(column) for name, column in rows.labels.metadata.items()}
    names, index = rows.build_name_index(), rows.build_index()
    weights, extremes = rows.block.weights, np.array(rows.block.compute_extremes())
    has_substitutes = _has_substitutes(rows)
    return Samples(names, index, columns, scores, distance, q, weights, extremes, has_substitutes)


def _has_substitutes(chunk: MemorySource) -> bool:
    return bool(chunk.labels.below_limit_masks or chunk.labels.above_limit_masks)


def _unwrap_column(column: Any) -> Any:
    return column.array if isinstance(column, pd.Series | pd.Index) else np.asarray(column)


def _append_column(columns: dict[str, Any], name: str, values: pd.Series) -> None:
    """Keep a stream's text as category codes or, if it is mostly distinct, in a file."""
    is_text = values.dtype.kind == "O"
    if name not in columns:
        head = values[:IDENTIFIER_SAMPLE_SIZE].astype(str)
        is_identifier = is_text and head.nunique() > IDENTIFIER_SAMPLE_SIZE / 2
        columns[name] = StoredIndex() if is_identifier else []
    if isinstance(columns[name], StoredIndex):
        columns[name].append(pd.Index(values))
    else:
        is_plain_text = pd.api.types.is_string_dtype(values.dropna())
        columns[name].append(values.astype("category") if is_plain_text else values)


def _join_column(parts: StoredIndex | Sequence[pd.Series]) -> Any:
    if isinstance(parts, StoredIndex):
        return parts.finish()
    if all(part.dtype == "category" for part in parts):
        with suppress(TypeError):  # the chunks' categories differ in type
            return union_categoricals(parts, sort_categories=not parts[0].cat.ordered)
    return pd.concat(parts).array
