"""Cautions about what the leading components are."""

import numpy as np
import pandas as pd

from pcakit.diagnostics.cautions.row_sample import FALSE_ALARM_RATE, RowSample
from pcakit.diagnostics.samples import Samples
from pcakit.models.pca import Model
from pcakit.options import Options
from pcakit.runtime.advice import Remedy
from pcakit.runtime.notes import Note
from pcakit.sources.source import MemorySource

MAX_TIE_GAP = 0.1  # relative to the larger eigenvalue
INTERPRETED_COUNT = 3  # leading components that are read one by one
MAX_ADDED_COMPONENTS = 5  # by a remedy
MIN_PROFILE_COLUMNS = 20  # with fewer, a component of overall size is usually the finding
ROW_MEAN_CORRELATION = 0.9
ROW_ORDER_CORRELATION = 0.7


def check_near_ties(model: Model, options: Options, signal_count: int) -> Note | None:
    """Neighbours within two standard errors, 2 / √n each, of a tie (North and others, 1982).

    Rotation mixes the kept components anyway, so then only a tie with a dropped one matters.
    """
    k, values = model.n_components, model.spectrum
    is_tied = 1 - values[1:] / values[:-1] < min(4 / model.effective_sample_count**0.5, MAX_TIE_GAP)
    runs = np.flatnonzero(np.diff([0, *is_tied, 0])).reshape(-1, 2) + 1
    is_automatic = options.n_components in (None, "auto")
    relevant_count = min(k, INTERPRETED_COUNT, signal_count if is_automatic else k)
    runs = runs[(runs[:, 0] <= relevant_count) & ((runs[:, 1] > k) | (not options.rotate))]
    runs = runs[(runs[:, 0] > 1) | (runs[:, 1] <= k + MAX_ADDED_COMPONENTS)]  # or all is flat
    if not len(runs):
        return None
    first, last = runs[-1].tolist()
    is_dropped = last > k and first > 1 and (last > k + 1 or first > 2)
    count = k if last <= k else first - 1 if is_dropped else last
    remedy = Remedy("to drop them" if is_dropped else "to read them together")
    if count != k:
        remedy |= {"n_components": count} | (
            {"variance": None} if "variance" in options.get_changed() else {}
        )
    if (runs[:, 1] <= count).any():
        remedy["rotate"] = options.rotate or "varimax"
    spans = "; ".join(f"PC{a} {'and' if b == a + 1 else 'to'} PC{b}" for a, b in runs)
    statement = f"Nearly tied in variance: {spans}. Other samples could swap or mix them."
    return Note(statement, "caution", remedies=[remedy])


def check_row_mean(sample: RowSample) -> Note | None:
    """In spectra and omics profiles, a row's overall level is often dilution or baseline."""
    from scipy.special import bdtr

    model, options = sample.model, sample.options
    weights = model.weights[model.scaling.sd > 0, 0]
    is_profile = len(weights) >= MIN_PROFILE_COLUMNS and len(sample.values) >= 5
    if not is_profile or options.normalize or options.categorical or options.log_columns:
        return None
    minority_count = min(np.count_nonzero(weights <= 0), np.count_nonzero(weights > 0))
    if 2 * bdtr(minority_count, len(weights), 0.5) > FALSE_ALARM_RATE:
        return None
    scaled = model.scaling.apply(sample.values)
    pair = np.array([scaled @ model.weights[:, 0], scaled.mean(axis=1)])
    if not np.ptp(pair, axis=1).all() or abs(r := np.corrcoef(pair)[0, 1]) < ROW_MEAN_CORRELATION:
        return None
    values, minimum = sample.values, sample.minima.min()
    is_positive = minimum > 0 or (options.log and not options.log_offset)
    methods = ["pqn"] if is_positive and isinstance(sample.source, MemorySource) else []
    if minimum == 0 and not options.log and values.sum(axis=1).all():
        methods.append("total")
    if not sample.source.is_sparse and np.ptp(values, axis=1).all():
        methods.append("snv")
    if not methods:
        return None
    return Note(
        f"PC1 mostly tracks each row's mean (r = {r:.2f}): overall size, dilution or baseline.",
        "caution",
        remedies=[Remedy("if that is not what you study", normalize=methods[0])],
    )


def check_row_order(sample: RowSample, samples: Samples, associations: pd.DataFrame) -> Note | None:
    """Unless the order has an evident cause: dates, a sorted column, or a metadata column."""
    from scipy.special import stdtr

    n = samples.count
    step = n // 100_000 + 1
    scores = samples.scores[::step, 0]
    if n < 8 or not np.ptp(scores):
        return None
    r = float(np.corrcoef(scores, np.arange(len(scores)))[0, 1])
    statistic = abs(r) * np.sqrt((len(scores) - 2) / max(1 - r**2, 1e-300))
    if abs(r) < ROW_ORDER_CORRELATION or 2 * stdtr(len(scores) - 2, -statistic) > FALSE_ALARM_RATE:
        return None
    effects = associations.loc[associations["component"] == "PC1", "effect"].to_numpy()
    differences = np.diff(sample.values[:, sample.model.scaling.sd > 0], axis=0)
    is_sorted = ((differences >= 0).all(axis=0) | (differences <= 0).all(axis=0)).any()
    if is_sorted or effects.max(initial=0) > 0.9 * r**2 or _is_time_index(samples.names[:20]):
        return None
    return Note(
        f"PC1 follows the order of the rows (r = {r:.2f}). If that is the order of measurement, "
        "it may be drift: correct for it before the PCA.",
        "caution",
    )


def _is_time_index(index: pd.Index) -> bool:
    """Dates, or names that start with a year."""
    return bool(index.astype(str).str.match(r"(1[89]|20)\d\d(\D|$)|\d\d?[/.]\d\d?[/.]\d\d").all())
