"""Replicates in different folds predict each other, which makes cross-validation look perfect."""

import re

import numpy as np

from pcakit.reductions.scaling import Scaling
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import Note, format_count
from pcakit.runtime.threads import split_range
from pcakit.sources.source import MemorySource

NUMBERED_NAME = re.compile(r"(.*) \(\d+\)")
MAX_REPLICATES = 12
QUERY_COUNT = 100  # rows whose neighbours are examined
MAX_SEARCH_CELLS = 1 << 25
# A drop in distance after a row's nearest neighbours, and the share of rows that must show it.
# In one dimension, chance gives about 0.45 and 0.02.
CRITERIA = ((1 / 3, 0.6), (1 / 50, 0.15))


def group_by_name(rows: MemorySource) -> tuple[Array, list[Note]]:
    """A number for each row, equal where the sample names are."""
    if rows.labels.samples is None:
        return np.arange(rows.n_rows), []
    import pandas as pd

    names = rows.get_sample_names()
    if names.dtype.kind in "OUT":  # the readers number repeated names as "a", "a (2)", …
        known = set(names)
        matches = [isinstance(name, str) and NUMBERED_NAME.fullmatch(name) for name in names]
        names = np.fromiter(
            (m[1] if m and m[1] in known else name for name, m in zip(names, matches, strict=True)),
            object,
        )
    codes, distinct = pd.factorize(names)
    codes = np.where(codes < 0, len(distinct) + np.arange(len(codes)), codes)
    group_count = len(np.unique(codes))
    if group_count in (1, rows.n_rows):
        return np.arange(rows.n_rows), []
    statement = (
        f"Rows with the same sample name share a fold, as replicates: "
        f"{format_count(rows.n_rows, 'row')} of {format_count(group_count, 'sample')}."
    )
    return codes, [Note(statement, "prepared")]


def check_replicates(rows: MemorySource, scaling: Scaling, folds: Array, seed: int) -> list[Note]:
    """A caution if many rows have a nearly identical row in another fold."""
    n, p = rows.n_rows, np.count_nonzero(scaling.sd)
    if n < 8 or p < 3:
        return []
    # Replicates are usually adjacent, so a large table is searched in its first rows.
    size = min(n, max(MAX_SEARCH_CELLS // 8 // rows.n_columns, QUERY_COUNT))
    queries = np.random.default_rng(seed).permutation(size)[:QUERY_COUNT]
    distances, neighbors = _find_neighbors(rows, scaling, queries, size)
    ratios = (distances[:, :-1] + 1e-300) / (distances[:, 1:] + 1e-300)
    is_split = np.logical_or.accumulate(folds[neighbors] != folds[queries, None], axis=1)[:, :-1]
    for max_ratio, min_share in CRITERIA:
        is_replicate = ((ratios < max_ratio) & is_split).any(axis=1)
        if is_replicate.mean() >= min_share:
            pairs = queries[is_replicate], neighbors[is_replicate, 0]
            statement = (
                f"About {is_replicate.mean():.0%} of the rows have a nearly identical row in "
                "another fold. If they are replicates, the cross-validated error is too low."
            )
            remedies = [Remedy(cv_group=name) for name in _find_grouping_columns(rows, *pairs)[:1]]
            hint = "" if remedies else "Name the column that identifies them in {cv_group}."
            return [Note(statement, "caution", hint=hint, remedies=remedies)]
    return []


def _find_neighbors(
    rows: MemorySource, scaling: Scaling, queries: Array, size: int
) -> tuple[Array, Array]:
    """The distances and indices of each query's nearest rows, among the first `size`."""
    points = scaling.apply(rows.block.take_rows(queries).to_numpy())
    squares = np.empty((len(queries), size))
    for span in split_range(size, (1 << 20) // rows.n_columns):
        table = scaling.apply(rows.block.take_rows(span).to_numpy())
        squares[:, span] = np.vecdot(table, table) - 2 * points @ table.T
    squares += np.vecdot(points, points)[:, None]
    squares[np.arange(len(queries)), queries] = np.inf
    count = min(MAX_REPLICATES, size // 2)
    neighbors = np.argpartition(squares, count, axis=1)[:, :count]
    order = np.argsort(np.take_along_axis(squares, neighbors, 1), axis=1)
    neighbors = np.take_along_axis(neighbors, order, 1)
    floor = 1e-12 * scaling.variances.sum()
    return np.sqrt(np.maximum(np.take_along_axis(squares, neighbors, 1), floor)), neighbors


def _find_grouping_columns(rows: MemorySource, first: Array, second: Array) -> list[str]:
    """The text columns that are equal within the pairs, those with the most values first."""
    counts = {}
    for name, column in rows.labels.metadata.items():
        labels = np.asarray(column)
        if labels.dtype.kind != "f" and name not in rows.labels.excluded:
            labels = labels.astype(str)
            if np.mean(labels[first] == labels[second]) > 0.95:
                counts[name] = len(np.unique(labels))
    return sorted(
        (name for name in counts if counts[name] * MAX_REPLICATES >= rows.n_rows),
        key=lambda name: -counts[name],
    )
