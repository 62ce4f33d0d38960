"""Each metadata column against each leading component."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pcakit.diagnostics.samples import Samples
from pcakit.diagnostics.samples_storage import StoredIndex
from pcakit.diagnostics.screening import split_samples
from pcakit.fitting.sample_weights import sum_weights
from pcakit.models.pca import get_component_names
from pcakit.readers.headings import normalize_heading
from pcakit.runtime.arrays import Array

MAX_CODE_LEVELS = 30  # whole numbers under a heading such as "batch" are labels, up to this many
CODE_HEADING = re.compile(r"\b(batch|class|label|group|cluster|plate|site|type|category|target)\b")
MAX_LISTED_LEVELS = 100  # of a column whose mean scores are tabled
COLUMNS = ["column", "component", "kind", "effect", "correlation", "p_value", "p_adjusted"]
CATEGORY_COLUMNS = ["column", "category", "component", "count", "mean", "v_test"]


@dataclass(frozen=True)
class Associations:
    table: pd.DataFrame
    categories: pd.DataFrame  # each category's mean score, and its distance in standard errors


def compute_associations(
    samples: Samples,
    group: str | None = None,
    skipped: Collection[str | None] = (),
    *,
    is_frequency: bool = True,
) -> Associations:
    """Test every metadata column but those `skipped`, with Holm's correction over all tests.

    Rows with a missing value in a column are left out for that column. Unless the weights are
    frequencies, the tests use Kish's effective sample size.
    """
    components = get_component_names(samples.scores.shape[1])
    tests, categories = [], []
    for name in samples.columns:
        if name in skipped or (name != group and isinstance(samples.columns[name], StoredIndex)):
            continue
        column = samples.get_column(name)
        if (numbers := convert_to_numbers(column, name == group)) is not None:
            kind, result = "number", associate_numbers(samples, numbers, is_frequency)
        else:
            codes, labels = factorize_labels(column)
            if name != group and 2 * len(labels) > np.count_nonzero(codes >= 0) + 2:
                continue  # identifiers, not categories
            kind, result = "category", _associate_codes(samples, codes, len(labels), is_frequency)
            if result is not None and len(labels) <= MAX_LISTED_LEVELS:
                categories += [
                    (name, label, component, result["count"][level], mean, v_test)
                    for level, label in enumerate(labels)
                    if result["count"][level]
                    for component, mean, v_test in zip(
                        components, result["mean"][level], result["v_test"][level], strict=True
                    )
                ]
        if result is not None:
            rows = zip(
                components, result["effect"], result["correlation"], result["p"], strict=True
            )
            tests += [(name, component, kind, *values) for component, *values in rows]
    adjusted = adjust_holm(np.array([test[-1] for test in tests]))
    table = [(*test, p_adjusted) for test, p_adjusted in zip(tests, adjusted, strict=True)]
    return Associations(
        pd.DataFrame(table, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[3:], float)),
        pd.DataFrame(categories, columns=CATEGORY_COLUMNS),
    )


def factorize_labels(column: pd.Series, sort: bool = False) -> tuple[Array, pd.Index]:
    """Return each row's index into the distinct labels, or -1 if it is missing; and the labels."""
    try:
        return pd.factorize(column, sort=sort)
    except TypeError:  # cells that hold lists
        return pd.factorize(column.astype(str), sort=sort)


def convert_to_numbers(column: pd.Series, is_group: bool) -> Array | None:
    """Return measurements and times as numbers, or None for labels, which may be numeric codes."""
    if column.dtype.kind in "mM":
        return (column - column.min()).dt.total_seconds().to_numpy(float, na_value=np.nan)
    if column.dtype.kind not in "iuf":
        return None
    values = column.to_numpy(float, na_value=np.nan)
    if is_group or CODE_HEADING.search(normalize_heading(str(column.name))):
        known = values[np.isfinite(values)]
        level_limit = min(MAX_CODE_LEVELS, len(known) / 2)
        if (known == np.rint(known)).all() and len(pd.unique(known)) <= level_limit:
            return None
    return values


def associate_numbers(
    samples: Samples, values: Array, is_frequency: bool = True
) -> dict[str, Array] | None:
    """Correlate `values` with each component. Return None if they do not vary."""
    is_known = np.isfinite(values)
    if not is_known.any() or np.ptp(values[is_known]) == 0:
        return None
    centered = np.where(is_known, values - values[is_known].mean(), 0) / np.ptp(values[is_known])
    value_sums, score_sums, score_squares = np.zeros(3), np.zeros((2, samples.scores.shape[1])), 0.0
    for rows, weights, scores in _iter_weighted_scores(samples, is_known):
        weighted = weights * centered[rows]
        value_sums += weights.sum(), weighted.sum(), weighted @ centered[rows]
        score_sums += np.array([weights, weighted]) @ scores
        score_squares += weights @ scores**2
    weight_sum, value_sum, value_squares = value_sums
    size = _compute_sample_size(samples, is_known, is_frequency)
    if size < 3 or value_squares - value_sum**2 / weight_sum <= 1e-12 * value_squares:
        return None
    covariances = score_sums[1] - value_sum * score_sums[0] / weight_sum
    variances = np.maximum(score_squares - score_sums[0] ** 2 / weight_sum, 1e-300)
    r = (covariances / np.sqrt((value_squares - value_sum**2 / weight_sum) * variances)).clip(-1, 1)
    return {"effect": r**2, "correlation": r, "p": _compute_p_value(r**2, 1, size - 2)}


def _associate_codes(
    samples: Samples, codes: Array, level_count: int, is_frequency: bool
) -> dict[str, Array] | None:
    if level_count < 2:
        return None
    counts, sums = np.zeros(level_count), np.zeros((level_count, samples.scores.shape[1]))
    squares, squared_weights = 0.0, np.zeros(level_count)
    for rows, weights, scores in _iter_weighted_scores(samples, codes >= 0):
        levels = np.maximum(codes[rows], 0)
        counts += np.bincount(levels, weights, level_count)
        squared_weights += np.bincount(levels, weights if is_frequency else weights**2, level_count)
        sums += np.array([np.bincount(levels, weights * s, level_count) for s in scores.T]).T
        squares += weights @ scores**2
    weight_sum, used_count = counts.sum(), int(np.count_nonzero(counts))
    size = _compute_sample_size(samples, codes >= 0, is_frequency)
    if used_count < 2 or size - used_count < 1:
        return None
    grand_mean, level_weights = sums.sum(axis=0) / weight_sum, np.where(counts > 0, counts, np.nan)
    deviations = sums / level_weights[:, None] - grand_mean
    total = np.maximum(squares - weight_sum * grand_mean**2, 1e-300)
    effect = (counts @ np.nan_to_num(deviations**2) / total).clip(0, 1)
    # The variance of a level's deviation, in units of one row's variance, if levels were random.
    shares = counts / weight_sum
    variance_factors = squared_weights / level_weights**2 * (1 - 2 * shares) + 1 / size
    row_variances = total / weight_sum * size / (size - 1)
    return {
        "effect": effect,
        "correlation": np.full(len(effect), np.nan),
        "p": _compute_p_value(effect, used_count - 1, size - used_count),
        "count": counts,
        "mean": deviations + grand_mean + _estimate_origin(samples),
        "v_test": deviations / np.sqrt(np.outer(variance_factors, row_variances)),
    }


def _iter_weighted_scores(
    samples: Samples, is_known: Array
) -> Iterator[tuple[slice, Array, Array]]:
    origin = _estimate_origin(samples)
    for rows in split_samples(samples):
        weights = is_known[rows] * (1.0 if samples.weights is None else samples.weights[rows])
        yield rows, weights, samples.scores[rows] - origin


def _estimate_origin(samples: Samples) -> Array:
    """Uncentred scores can lie far from zero, and their squares would cancel."""
    return samples.scores[:1000].mean(axis=0)


def _compute_sample_size(samples: Samples, is_known: Array, is_frequency: bool) -> float:
    if samples.weights is None:
        return float(np.count_nonzero(is_known))
    sums, kind = sum_weights(samples.weights[is_known]), "frequency" if is_frequency else "survey"
    return sums.total and sums.get_sample_size(kind).effective_count


def _compute_p_value(effect: Array, effect_freedom: float, residual_freedom: float) -> Array:
    """Of the F test that corresponds to this share of the variance."""
    from scipy.special import betainc

    return betainc(residual_freedom / 2, effect_freedom / 2, 1 - effect)


def adjust_holm(p_values: Array) -> Array:
    """Apply Holm's step-down correction. A NaN is no test, and stays NaN."""
    order = np.argsort(p_values)
    multipliers = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * multipliers)
    return np.minimum(adjusted, 1)
