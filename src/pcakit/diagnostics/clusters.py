"""Clusters of the samples, from their scores on the kept components."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin
from threadpoolctl import threadpool_limits

from pcakit.diagnostics.cluster_evidence import compute_silhouettes, has_structure
from pcakit.diagnostics.samples import Samples
from pcakit.fitting.rows import sample_weighted_rows
from pcakit.fitting.sample_weights import sum_weights
from pcakit.options import Options
from pcakit.options.field import require_choice, require_integer
from pcakit.reductions.column_products import compute_centered_products
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.runtime.threads import split_range
from pcakit.sources.source import RowSource

METHOD_NAMES = {"kmeans": "k-means", "ward": "Ward's method"}
MAX_CLUSTERS = 10  # that "auto" tries
SEARCHED_ROWS = 3000  # more are assigned to the centres that these give
MAX_REFINED_ROWS = 500_000
RESTARTS = 10
MARKER_COUNT = 5  # of each cluster
CHUNK_ROWS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Clusters:
    """What `analysis.cluster()` returns; docs/methods.md defines each attribute."""

    labels: pd.Series  # from 1, the largest cluster first
    n_clusters: int
    method: str
    silhouette: float
    silhouettes: pd.Series  # of each number of clusters that was tried
    structured: bool  # whether the clusters are more than a partition of one distribution
    centres: pd.DataFrame  # with each cluster's size
    markers: pd.DataFrame  # the variables that set each cluster apart
    agreement: float | None  # adjusted Rand index with the group column
    crosstab: pd.DataFrame | None  # clusters against groups
    notes: list[Note]
    summary: str
    plot_scores: Callable[..., Any]

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """The score map, coloured by cluster."""
        return self.plot_scores(color=self.labels.astype("category"), ax=ax, **options)

    def __repr__(self) -> str:
        return self.summary


def find_clusters(
    source: RowSource,
    samples: Samples,
    n_components: int,
    groups: pd.Series | None,
    options: Options,
    plot_scores: Callable[..., Any],
    n_clusters: int | str = "auto",
    method: str = "auto",
) -> Clusters:
    """With "auto", the number of clusters and the method are those with the best silhouette."""
    requested_count, method = _parse_request(n_clusters, method)
    scores, rng = samples.scores[:, :n_components], np.random.default_rng(options.seed)
    weights = np.ones(len(scores)) if samples.weights is None else samples.weights
    sample_count = sum_weights(weights).get_sample_size(options.weight_kind).effective_count
    # A survey row must not be repeated: its copies would pass for a dense cluster.
    size = max(SEARCHED_ROWS, 10 * (requested_count or 0))
    indices = sample_weighted_rows(weights, min(size, max(round(sample_count), 3)), rng)
    sample, is_sampled = scores[indices], len(np.unique(indices)) < int(np.count_nonzero(weights))
    counts = _list_cluster_counts(requested_count, sample)
    methods = [method] if method != "auto" else ["kmeans", "ward"][: 1 if is_sampled else 2]
    with threadpool_limits(1):  # scikit-learn's threads add up in no fixed order, and are slower
        partitions = {
            (name, count): labels
            for name in methods
            for count, labels in _partition_sample(sample, name, counts, options.seed).items()
        }
        values = compute_silhouettes(sample, list(partitions.values()))
        widths = dict(zip(partitions, values, strict=True))
        method, count = best = max(widths, key=lambda key: round(widths[key], 9))
        labels = _label_all_rows(scores, weights, indices, partitions[best], method, is_sampled)
        structured = has_structure(sample, partitions[best], rng)
    labels = np.argsort(np.argsort(-np.bincount(labels, weights, count), kind="stable"))[labels]
    agreement, crosstab = _compare_with_groups(labels, weights, groups, rng)
    centers = _compute_centers(scores, labels, weights, count)
    by_count = [widths[method, number] for number in counts]
    return Clusters(
        pd.Series(labels + 1, samples.index, name="cluster"),
        count,
        method,
        widths[best],
        pd.Series(by_count, pd.Index(counts, name="clusters"), name="silhouette"),
        structured,
        centers,
        _find_markers(source, labels, centers["size"].to_numpy(), sample_count),
        agreement,
        crosstab,
        _build_notes(structured, len(indices) if is_sampled else 0, len(scores), method),
        _format_summary(centers, method, widths[best], structured, agreement, groups),
        plot_scores,
    )


def _parse_request(n_clusters: Any, method: Any) -> tuple[int | None, str]:
    try:
        requested_count = None if n_clusters in ("auto", None) else require_integer(2)(n_clusters)
    except ValueError:
        raise PcakitError(
            f'n_clusters={n_clusters!r} is not valid: use 2 or more, or "auto".'
        ) from None
    try:
        return requested_count, require_choice("auto", *METHOD_NAMES)(str(method).replace("-", ""))
    except ValueError as error:
        raise PcakitError(f"method={method!r} is not valid: expected {error}.") from None


def _list_cluster_counts(requested_count: int | None, sample: Array) -> list[int]:
    distinct_count = len(np.unique(np.round(sample / np.abs(sample).max(), 10) + 0.0, axis=0))
    max_count = min(distinct_count, len(sample) - 1)
    if (requested_count or 2) > max_count:
        raise PcakitError(
            f"Cannot make {requested_count or 2:,} clusters of "
            f"{format_count(len(sample), 'sample')}, of which {distinct_count:,} differ. "
            + (f"Ask for at most {max_count:,}." if max_count > 1 else "Add samples.")
        )
    if requested_count:
        return [requested_count]
    return list(range(2, min(MAX_CLUSTERS, max_count, max(len(sample) // 3, 2)) + 1))


def _partition_sample(sample: Array, method: str, counts: list[int], seed: int) -> dict[int, Array]:
    """Labels from 0, for each number of clusters."""
    if method == "kmeans":
        return {
            count: KMeans(count, n_init=RESTARTS, random_state=seed % 2**32).fit_predict(sample)
            for count in counts
        }
    tree = ward(sample)
    tree[:, 2] = np.arange(len(tree))  # tied heights would give fewer clusters than requested
    return {count: fcluster(tree, count, "maxclust") - 1 for count in counts}


def _label_all_rows(
    scores: Array,
    weights: Array,
    indices: Array,
    sample_labels: Array,
    method: str,
    is_sampled: bool,
) -> Array:
    """Rows that were not searched go to the nearest centre, which k-means first refines on them."""
    count = int(sample_labels.max()) + 1
    centers = np.array(
        [scores[indices[sample_labels == label]].mean(axis=0) for label in range(count)]
    )
    is_refined = is_sampled and method == "kmeans"
    if is_refined:
        span = slice(None, None, -(-len(scores) // MAX_REFINED_ROWS))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = KMeans(count, init=centers, n_init=1, max_iter=30)
            centers = model.fit(scores[span], sample_weight=weights[span]).cluster_centers_
    parts = split_range(len(scores), CHUNK_ROWS)
    labels = np.concatenate([pairwise_distances_argmin(scores[span], centers) for span in parts])
    if not is_refined:
        labels[indices] = sample_labels
    return labels


def _compute_centers(scores: Array, labels: Array, weights: Array, count: int) -> pd.DataFrame:
    sizes = np.bincount(labels, weights, count)
    means = {
        f"PC{number}": np.bincount(labels, weights * column, count) / sizes
        for number, column in enumerate(scores.T, 1)
    }
    displayed_sizes = sizes.astype(int) if (sizes % 1 == 0).all() else sizes
    return pd.DataFrame(
        {"size": displayed_sizes, **means}, pd.RangeIndex(1, count + 1, name="cluster")
    )


def _find_markers(
    source: RowSource, labels: Array, sizes: Array, sample_count: float
) -> pd.DataFrame:
    """The variables whose mean in a cluster is furthest from their overall mean."""
    count = len(sizes)
    scaling, sums = compute_centered_products(
        source, lambda rows: 1.0 * (labels[rows, None] == range(count))
    )
    differences = sums / sizes
    standardized = differences * scaling.factor[:, None]
    n = scaling.n_samples
    v_test = standardized * np.sqrt(sizes * sample_count / (n - sizes))  # as FactoMineR's
    strongest = np.argsort(-np.abs(standardized), axis=0, kind="stable")[:MARKER_COUNT].T
    rows, clusters = strongest.ravel(), np.repeat(np.arange(count), strongest.shape[1])
    names = source.variables
    return pd.DataFrame(
        {
            "cluster": clusters + 1,
            "variable": [names[row] for row in rows],
            "mean": scaling.mean[rows] + differences[rows, clusters],
            "overall_mean": scaling.mean[rows],
            "difference_sd": standardized[rows, clusters],
            "v_test": v_test[rows, clusters],
        }
    )


def _compare_with_groups(
    labels: Array, weights: Array, groups: pd.Series | None, rng: np.random.Generator
) -> tuple[float | None, pd.DataFrame | None]:
    if groups is None:
        return None, None
    codes, names = pd.factorize(groups)
    known = (codes >= 0) & (weights > 0)
    if len(names) < 2 or len(names) > max(known.sum() / 2, 12) or len(names) > 1000:
        return None, None  # a measurement or a name, not a grouping
    indices = np.flatnonzero(known)[
        sample_weighted_rows(weights[known], 2 * len(labels) + 10_000, rng)
    ]
    table = pd.crosstab(labels[indices] + 1, codes[indices], rownames=["cluster"])
    table.columns = [str(names[code]) for code in table.columns]
    return float(adjusted_rand_score(codes[indices], labels[indices])), table


def _build_notes(structured: bool, searched_count: int, row_count: int, method: str) -> list[Note]:
    notes = []
    if not structured:
        text = (
            "There is no real cluster structure: one cloud of the same spread divides as well, "
            "or no gap lies between the clusters. Treat them as slices of a continuum."
        )
        notes.append(Note(text, "caution"))
    if searched_count:
        text = (
            f"The clusters were sought by {METHOD_NAMES[method]} among {searched_count:,} of the "
            f"{row_count:,} samples, which also give the silhouette. Each other sample joined the "
            "nearest centre."
        )
        notes.append(Note(text, "prepared"))
    return notes


def _format_summary(
    centers: pd.DataFrame,
    method: str,
    silhouette: float,
    structured: bool,
    agreement: float | None,
    groups: pd.Series | None,
) -> str:
    sizes = format_names([f"{size:,.0f}" for size in centers["size"]], MAX_CLUSTERS)
    verdict = "well separated" if silhouette > 0.5 else "distinct but touching"
    text = (
        f"{len(centers)} clusters of {sizes} samples were found by {METHOD_NAMES[method]} on "
        f"{format_count(centers.shape[1] - 1, 'component')}. "
        f"The mean silhouette is {silhouette:.2f}: "
        + (f"they are {verdict}." if structured else "there is no real cluster structure.")
    )
    if agreement is None or groups is None:
        return text
    adverbs = {0.8: "closely", 0.5: "moderately", 0.1: "only weakly", -1.0: "hardly at all"}
    adverb = next(word for bound, word in adverbs.items() if agreement >= bound)
    name = groups.name or "the groups"
    return f"{text} They agree {adverb} with {name} (adjusted Rand index {agreement:.2f})."
