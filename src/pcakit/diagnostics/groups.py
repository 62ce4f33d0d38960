"""PERMANOVA with Euclidean distance (Anderson, 2001): do the groups' centroids differ?

The statistics come from every row, in one pass. Their null distribution comes from permuting a
bounded number of rows, as that of F no longer depends on the size of a large group.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from pcakit.backends.block import Block
from pcakit.diagnostics.associations import adjust_holm
from pcakit.fitting.rows import sample_weighted_rows
from pcakit.reductions.column_products import compute_centered_products
from pcakit.reductions.products import compute_row_distances
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.runtime.progress import track_progress
from pcakit.runtime.threads import split_range
from pcakit.sources.source import RowSource

MAX_GROUPS, MAX_PAIRED_GROUPS = 100, 30
MIN_PERMUTATIONS, MAX_PERMUTATIONS = 999, 9999
PERMUTATIONS_PER_PAIR = 40  # so that Holm's correction can still reach 0.025
MIN_PERMUTED_ROWS, MAX_PERMUTED_ROWS = 300, 1000
GRAM_BUDGET = 2e10  # multiplications for the permuted rows' inner products
CACHED_CELLS, PANEL_CELLS = 1 << 17, 1 << 22
OVERALL = "overall"


@dataclass(frozen=True)
class GroupTests:
    table: pd.DataFrame  # the overall test, then each pair: r2, f, p, p_adjusted
    permutation_count: int
    group_count: int


@dataclass(frozen=True)
class _GroupSums:
    """Weighted sums over each group's scaled rows. Leading axes are permutations."""

    weights: Array  # g
    vectors: Array  # ... × g × p
    squares: Array  # ... × g

    def select(self, groups: Sequence[int]) -> "_GroupSums":
        return _GroupSums(*(sums[list(groups)] for sums in vars(self).values()))

    def compute_r2(self) -> Array:
        grand_sum = self.vectors.sum(axis=-2)
        correction = np.vecdot(grand_sum, grand_sum) / self.weights.sum()
        between = np.vecdot(self.vectors, self.vectors) @ (1 / self.weights) - correction
        total = self.squares.sum(axis=-1) - correction
        has_variance = total > 1e-13 * correction
        return np.clip(between / np.where(has_variance, total, np.inf), 0, 1)


def compute_group_tests(
    source: RowSource,
    scaling: Scaling,
    codes: Array,
    labels: Sequence[str],
    weights: Array | None,
    *,
    is_frequency: bool = False,
    seed: int = 0,
) -> GroupTests:
    """Test the groups overall and in pairs.

    `codes` has each row's index into `labels`, or -1 for a row that takes no part. Frequency
    weights replicate their rows. Other weights stay with the labels in a permutation.
    """
    rng, group_count = np.random.default_rng(seed), len(labels)
    row_weights = np.ones(len(codes)) if weights is None else weights
    shifted_codes = codes + 1
    weight_sums = np.bincount(shifted_codes, row_weights)[1:]
    squared_weights = row_weights if is_frequency else row_weights**2
    squared_weight_sums = np.bincount(shifted_codes, squared_weights)[1:]
    sizes = weight_sums if is_frequency else np.bincount(shifted_codes)[1:]

    max_rows = np.clip(
        (GRAM_BUDGET / source.n_columns) ** 0.5, MIN_PERMUTED_ROWS, MAX_PERMUTED_ROWS
    )
    rows = _sample_rows(codes, sizes, row_weights if is_frequency else None, int(max_rows), rng)
    scaling = scaling.to_centered()
    vectors, squares, blocks = _sum_groups(source, scaling, codes, group_count, rows)
    sums = _GroupSums(weight_sums, vectors, squares)
    coordinates = _compute_coordinates(blocks, scaling)
    permuted_weights = np.ones(len(rows)) if is_frequency else row_weights[rows]
    memberships = (codes[rows] == np.arange(group_count)[:, None]) * permuted_weights

    pairs = list(combinations(range(group_count), 2)) if group_count <= MAX_PAIRED_GROUPS else []
    count = int(np.clip(PERMUTATIONS_PER_PAIR * len(pairs), MIN_PERMUTATIONS, MAX_PERMUTATIONS))
    permutations = _Permutations(count, len(rows), rng)
    results: dict[tuple[int, ...], tuple[float, float, float]] = {}
    tested = dict.fromkeys([tuple(range(group_count)), *pairs])  # two groups are one test
    with track_progress("Testing groups", len(tested)) as advance:
        for groups in tested:
            selected = list(groups)
            r2 = float(sums.select(groups).compute_r2())
            f = float(_compute_f(r2, weight_sums[selected], squared_weight_sums[selected]))
            null = permutations.compute_null_statistics(coordinates, memberships[selected])
            p_value = (np.count_nonzero(null >= f * (1 - 1e-9)) + 1) / (count + 1)
            results[groups] = r2, f, np.nan if np.isnan(f) else p_value
            advance(1)

    names = [OVERALL, *(f"{labels[first]} vs {labels[second]}" for first, second in pairs)]
    records = [results[groups] for groups in (tuple(range(group_count)), *pairs)]
    table = pd.DataFrame(records, pd.Index(names, name="groups"), ["r2", "f", "p"])
    p_values = table["p"].to_numpy()
    table["p_adjusted"] = [p_values[0], *adjust_holm(p_values[1:])]
    return GroupTests(table, count, group_count)


def _compute_f(r2: Array | float, weight_sums: Array, squared_weight_sums: Array) -> Array:
    """The ratio of the between to the within sum of squares, over its ratio of null expectations.

    For unit weights those are g − 1 and n − g. Otherwise they follow from each group's Kish size.
    """
    total, leverage = weight_sums.sum(), np.sum(squared_weight_sums / weight_sums)
    between, within = leverage - squared_weight_sums.sum() / total, total - leverage
    with np.errstate(divide="ignore"):
        odds = np.divide(r2, 1 - np.asarray(r2))
    return odds * (within / between if within > 1e-9 * total else np.nan)


def _sample_rows(
    codes: Array, sizes: Array, frequencies: Array | None, max_rows: int, rng: np.random.Generator
) -> Array:
    """Sorted row indices: all of each small group, and equally many of each large one."""
    caps = np.arange(2, max_rows + 1)
    cap = int(caps[np.minimum(sizes, caps[:, None]).sum(axis=1) <= max_rows][-1])
    selections = []
    for code in range(len(sizes)):
        members = np.flatnonzero(codes == code)
        if frequencies is not None:
            members = members[sample_weighted_rows(frequencies[members], cap, rng)]
        selections.append(members if len(members) <= cap else rng.choice(members, cap, False))
    return np.sort(np.concatenate(selections))


def _sum_groups(
    source: RowSource, scaling: Scaling, codes: Array, group_count: int, sampled_rows: Array
) -> tuple[Array, Array, list[Block]]:
    """Each group's weighted sums of scaled rows and of their squared lengths; the sampled rows."""
    vectors, squares = np.zeros((source.n_columns, group_count)), np.zeros(group_count + 1)
    indicators = np.eye(group_count + 1, group_count)  # the code -1 selects a row of zeros
    blocks, start = [], 0

    def get_indicators(chunk_codes: Array, rows: slice) -> Array:
        return indicators[chunk_codes[rows]]

    for chunk in source.iter_chunks():
        chunk_codes, weights = codes[start : start + chunk.n_rows], chunk.block.weights
        get_chunk_indicators = partial(get_indicators, chunk_codes)
        vectors += compute_centered_products(chunk, get_chunk_indicators, scaling)[1]
        lengths = compute_row_distances(chunk, scaling, np.zeros((source.n_columns, 1)))[1]
        weighted = lengths if weights is None else lengths * weights
        squares += np.bincount(chunk_codes + 1, weighted, group_count + 1)
        first, last = np.searchsorted(sampled_rows, [start, start + chunk.n_rows])
        blocks.append(chunk.block.take_rows(sampled_rows[first:last] - start))
        start += chunk.n_rows
    return vectors.T * scaling.factor, squares[1:], blocks


def _compute_coordinates(blocks: Sequence[Block], scaling: Scaling) -> Array:
    """Points with the scaled rows' distances, in no more dimensions than there are rows."""
    row_count, column_count = sum(block.n_rows for block in blocks), len(scaling.mean)

    def scale_columns(columns: slice) -> Array:
        values = np.concatenate([block.take_columns(columns).to_numpy() for block in blocks])
        return (values - values.mean(axis=0)) * scaling.factor[columns]

    if column_count <= row_count:
        return scale_columns(slice(None))
    panels = map(scale_columns, split_range(column_count, PANEL_CELLS // row_count))
    eigenvalues, eigenvectors = np.linalg.eigh(sum(panel @ panel.T for panel in panels))
    return eigenvectors * np.sqrt(eigenvalues.clip(0))


class _Permutations:
    """Random permutations of `row_count` rows, and of fewer by omitting the last indices."""

    def __init__(self, count: int, row_count: int, rng: np.random.Generator) -> None:
        self._orders = rng.permuted(np.tile(np.arange(row_count), (count, 1)), axis=1).astype(
            np.int16
        )

    def compute_null_statistics(self, coordinates: Array, memberships: Array) -> Array:
        """F for each permutation. `memberships` is groups × rows, and holds the rows' weights."""
        is_member = memberships.any(axis=0)
        coordinates, memberships = coordinates[is_member], memberships[:, is_member]
        coordinates = coordinates - coordinates.mean(axis=0)
        group_count, row_count = memberships.shape
        if coordinates.shape[1] > 2 * row_count:
            coordinates = np.linalg.qr(coordinates.T, mode="r").T
        augmented = np.column_stack([coordinates, np.vecdot(coordinates, coordinates)])
        weights, shares = memberships.sum(axis=1), []
        for orders in self._iter_orders(row_count, CACHED_CELLS // memberships.size + 1):
            permuted = memberships.take(orders, axis=1).reshape(-1, row_count)
            sums = (permuted @ augmented).reshape(group_count, len(orders), -1).swapaxes(0, 1)
            shares.append(_GroupSums(weights, sums[..., :-1], sums[..., -1]).compute_r2())
        return _compute_f(np.concatenate(shares), weights, np.vecdot(memberships, memberships))

    def _iter_orders(self, row_count: int, batch_size: int) -> Iterator[Array]:
        for batch in split_range(len(self._orders), batch_size):
            orders = self._orders[batch].ravel()
            yield orders.compress(orders < row_count).reshape(-1, row_count)


def compute_confounding(first: pd.Series, second: pd.Series, weights: Array | None) -> float:
    """The largest share of a contrast among `second`'s labels that `first`'s labels explain.

    It is 0 in a balanced design, and 1 where some labels of `second` share no label of `first`
    with the others.
    """
    (rows, row_labels), (columns, column_labels) = pd.factorize(first), pd.factorize(second)
    is_known = (rows >= 0) & (columns >= 0)
    counts = np.zeros((len(row_labels), len(column_labels)))
    known_weights = 1 if weights is None else weights[is_known]
    np.add.at(counts, (rows[is_known], columns[is_known]), known_weights)
    margins = np.outer(counts.sum(axis=1), counts.sum(axis=0))
    correlations = np.linalg.svdvals(counts / np.sqrt(np.where(margins > 0, margins, 1)))
    return float(min(correlations[1], 1) ** 2) if len(correlations) > 1 else 0.0
