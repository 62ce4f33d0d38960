"""Cautions about influential rows, and the transformations that reduce their influence."""

from contextlib import suppress

import numpy as np

from pcakit.backends.dense import DenseBlock
from pcakit.diagnostics.cautions.row_sample import FALSE_ALARM_RATE, RowSample
from pcakit.diagnostics.samples import Samples
from pcakit.diagnostics.screening import Screening, split_samples
from pcakit.fitting.robust.fit import fit_robust
from pcakit.fitting.robust.search import MIN_ROWS
from pcakit.models.pca import Model
from pcakit.models.screening import screen_chunk
from pcakit.options import Options
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_names
from pcakit.sources.source import MemorySource

STRONG_SKEW = 2.0
MIN_COVERAGE = 0.5
MAX_NAMED_COLUMNS = 20  # in a remedy
CHECKED_COMPONENTS = 3
# After the other normalisations, the analysed values are not those that a logarithm would get.
RATIO_NORMALIZATIONS = (None, "sum", "median", "pqn", "total")


def check_symmetry(sample: RowSample) -> Note | None:
    values = sample.values
    if not 3 <= len(values) == values.shape[1] or not np.allclose(values, values.T, 1e-6, 0):
        return None
    return Note(
        "The table is symmetric, like a matrix of correlations or distances, but its rows were "
        "analysed as samples.",
        "caution",
        hint="For correlations or covariances, give {matrix_sample_count}, or use from_matrix.",
    )


def check_coverage(sample: RowSample, screening: Screening) -> Note | None:
    """A robust fit breaks down once more rows are outliers than it allows for. It may then flag few
    of them, so the most resistant fit is consulted too."""
    options, allowed = sample.options, 1 - sample.options.coverage
    flags = screening.compute_columns(slice(None))["outlier"]
    share = float(np.average(flags, weights=screening.samples.weights))
    resistant_share = share if options.coverage == MIN_COVERAGE else _flag_at_min_coverage(sample)
    if max(share, resistant_share) <= allowed or not allowed:
        return None
    remedies = [Remedy("if they are a real group", robust=None, coverage=None)]
    if resistant_share <= 1 - MIN_COVERAGE:
        remedies.insert(0, Remedy("if they are bad", coverage=MIN_COVERAGE))
    subject = f"{share:.0%} of the rows are outliers"
    if share <= allowed:
        subject = f"The most resistant fit flags {resistant_share:.0%} of the rows as outliers"
    statement = f"{subject}, more than the {allowed:.0%} that this fit's coverage allows for."
    return Note(statement, "caution", remedies=remedies)


def _flag_at_min_coverage(sample: RowSample) -> float:
    """The share of the rows that such a fit flags; 0 if there is no such fit."""
    options = Options(
        n_components=sample.model.n_components,
        scale=sample.options.scale,
        seed=sample.options.seed,
        robust=True,
        coverage=MIN_COVERAGE,
    )
    rows = MemorySource(DenseBlock(sample.values))
    with suppress(PcakitError):
        flags = screen_chunk(fit_robust(rows, options).model, rows)[1]["outlier"]
        return float(np.average(flags, weights=sample.weights))
    return 0.0


def check_extreme_values(sample: RowSample, samples: Samples) -> list[Note]:
    """Skewed columns, and components that two samples make: one caution, if one cause."""
    dominated = _describe_dominated_components(sample.model, samples)
    remedies = _build_robust_remedies(sample)
    notes = [Note(" ".join(dominated), "caution", remedies=remedies)] if dominated else []
    skewed, skewness, offset = _find_skewed_columns(sample)
    if not len(skewed):
        return notes
    logarithm = _build_log_remedy(sample, skewed, offset)
    names = format_names(sample.get_names(skewed), 5)
    statement = f"Strongly skewed (up to {skewness:.1f}), so a few values weigh heavily: {names}."
    if dominated and not _is_dominated_after_logarithm(sample, logarithm):
        statement, notes = " ".join([statement, *dominated]), []
    return [Note(statement, "caution", remedies=[logarithm, *remedies]), *notes]


def _describe_dominated_components(model: Model, samples: Samples) -> list[str]:
    count = min(CHECKED_COMPONENTS, model.n_components, samples.scores.shape[1])
    largest = np.max(
        [np.abs(samples.scores[s, :count]).max(axis=0) for s in split_samples(samples)], 0
    )
    totals = model.spectrum[:count] * model.scaling.divisor
    weights = np.ones(1) if samples.weights is None else samples.weights
    if model.sample_size and model.sample_size.weight_kind == "frequency":
        weights = np.where(weights <= 2, weights, 0)  # such a row is many samples, not one
    statements = []
    for component in np.flatnonzero(largest**2 * weights.max() > totals / 4):
        shares = samples.scores[:, component] ** 2 / totals[component] * weights
        if len(top := _find_dominant_rows(shares, model.effective_sample_count)):
            statements.append(
                f"{format_names(samples.names[top])} {'give' if len(top) > 1 else 'gives'} "
                f"{min(shares[top].sum(), 1):.0%} of PC{component + 1}."
            )
    return [*statements, "Check those samples' values."] if statements else []


def _find_dominant_rows(shares: Array, n: float) -> Array:
    """The one or two rows that give most of a component, if normal rows would rarely do so."""
    top = np.argpartition(-shares, 1)[:2]
    total = min(shares[top].sum(), 1.0)
    chance = CHECKED_COMPONENTS * n * n / 2 * (1 - total) ** (max(n - 3, 0) / 2)
    is_dominant = n >= 6 and total > 0.5 and chance < FALSE_ALARM_RATE
    return top[is_dominant & (shares[top] > 0.15 * total)]


def _find_skewed_columns(sample: RowSample) -> tuple[Array, float, float]:
    """The columns that a logarithm would make symmetric, most skewed first; their largest
    skewness; and the offset that their zeros need."""
    model, options, values = sample.model, sample.options, sample.observed_values
    none = np.empty(0, np.intp), 0.0, 0.0
    is_transformed = options.log or options.log_columns or options.smooth or options.derivative
    if (
        len(values) < 10
        or is_transformed
        or options.center_by
        or options.normalize not in RATIO_NORMALIZATIONS
    ):
        return none
    numeric_count = values.shape[1] - model.scaling.method.indicator_count
    threshold = max(STRONG_SKEW, 4.5 * (6 / (len(values) + 6)) ** 0.5)
    skewness = _compute_skewness(values[:, :numeric_count], sample.weights)
    columns = np.flatnonzero(skewness > threshold)
    if len(columns) <= numeric_count // 25:
        return none
    columns = columns[sample.minima[columns] >= 0]
    with_zeros = values[:, columns[sample.minima[columns] == 0]]
    positive = with_zeros[with_zeros > 0]
    offset = 0.0
    if len(positive):
        offset = 1.0 if sample.source.is_sparse else float(f"{positive.min():.1g}")
    logged_skewness = _compute_skewness(np.log(values[:, columns] + offset), sample.weights)
    columns = columns[np.abs(logged_skewness) < np.minimum(threshold, skewness[columns] / 2)]
    if len(columns) <= numeric_count // 25:
        return none
    offset *= bool((sample.minima[columns] == 0).any())
    return columns[np.argsort(-skewness[columns])], float(skewness[columns].max()), offset


def _compute_skewness(values: Array, weights: Array) -> Array:
    """Of each column's values that are not NaN."""
    is_known = ~np.isnan(values)
    counts = np.maximum(weights @ is_known, 1e-300)
    centered = np.where(is_known, values - weights @ np.where(is_known, values, 0) / counts, 0)
    centered /= np.maximum(np.abs(centered).max(axis=0), 1e-300)
    squares = centered * centered
    return (
        weights
        @ (squares * centered)
        / counts
        / np.maximum(weights @ squares / counts, 1e-100) ** 1.5
    )


def _build_log_remedy(sample: RowSample, skewed: Array, offset: float) -> Remedy:
    """Of every column if they are too many to name, or if unscaled columns must keep one unit."""
    options, minimum = sample.options, sample.minima.min()
    prefers_all = (
        len(skewed) > MAX_NAMED_COLUMNS or sample.source.is_sparse or options.scale.power < 1
    )
    if prefers_all and minimum >= 0 and not options.categorical:
        remedy = Remedy("to take logarithms", log=10)
        offset = offset or float(minimum == 0)
    else:
        remedy = Remedy("to take logarithms", log_columns=sample.get_names(np.sort(skewed)))
    if offset:
        remedy["log_offset"] = offset
    return remedy


def _is_dominated_after_logarithm(sample: RowSample, remedy: Remedy) -> bool:
    model, values = sample.model, np.array(sample.values)
    is_logged = np.isin(model.variables, remedy.get("log_columns", model.variables))
    values[:, is_logged] = np.log10(
        np.fmax(values, sample.minima)[:, is_logged] + remedy.get("log_offset", 0)
    )
    values -= values.mean(axis=0)
    values /= np.maximum(values.std(axis=0), 1e-300) ** sample.options.scale.power
    vectors = np.linalg.svd(values * np.sqrt(sample.weights)[:, None], full_matrices=False)[0]
    leading = vectors.T[:CHECKED_COMPONENTS]
    return any(len(_find_dominant_rows(vector**2, len(values))) for vector in leading)


def _build_robust_remedies(sample: RowSample) -> list[Remedy]:
    options, values = sample.options, sample.values
    has_bulk = (
        len(values) >= MIN_ROWS and (values != np.median(values, axis=0)).any(axis=1).mean() > 0.5
    )
    needs_classical_fit = options.categorical or options.rules or options.stability
    if not has_bulk or needs_classical_fit or options.n_components in ("parallel", "cv"):
        return []
    return [Remedy("to limit the influence of extreme samples", robust=True)]
