"""Which training samples are outliers, and which variables make them so."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pcakit.diagnostics.samples import Samples
from pcakit.fitting.excerpts import read_rows
from pcakit.fitting.limits.calibration import Calibration
from pcakit.models.limits import Limits
from pcakit.models.pca import Model
from pcakit.models.screening import complete_rows, judge_rows, to_nullable
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_count
from pcakit.runtime.threads import split_range

SLICE_CELLS = 1 << 21
MAX_RANKED_ROWS = 100


def split_samples(samples: Samples) -> list[slice]:
    return split_range(samples.count, SLICE_CELLS // samples.scores.shape[1])


@dataclass(frozen=True)
class FlaggedRows:
    n_extreme: int
    n_outliers: int
    n_unjudged: int  # with too few observed cells for a verdict
    worst: Array  # row indices: the outliers, furthest first, and then the other extreme rows


@dataclass(frozen=True)
class Screening:
    """The training rows against their limits."""

    calibration: Calibration
    samples: Samples

    @property
    def limits(self) -> Limits:
        return self.calibration.training_limits

    def compute_columns(self, rows: slice | Array) -> dict[str, Array]:
        """The columns of the outlier table, as `judge_rows` gives them."""
        calibration, samples = self.calibration, self.samples
        distances, held_out = calibration.distances.take_rows(rows), calibration.row_held_out_values
        columns = judge_rows(self.limits, distances)
        if held_out is not None:
            is_past_fence = (held_out[rows] > self.limits.fences).any(axis=1)
            columns["outlier"] = columns["extreme"] & is_past_fence
        if samples.weights is not None and (is_new := samples.weights[rows] == 0).any():
            as_new = judge_rows(calibration.new_row_limits, distances)
            columns = {name: np.where(is_new, as_new[name], columns[name]) for name in columns}
        return columns

    def build_table(self, rows: slice) -> pd.DataFrame:
        return pd.DataFrame(to_nullable(self.compute_columns(rows)), self.samples.get_index(rows))

    @cached_property
    def flagged(self) -> FlaggedRows:
        counts, worst, keys = np.zeros(3, int), np.empty(0, np.intp), np.empty(0)
        for rows in split_samples(self.samples):
            columns = self.compute_columns(rows)
            verdicts = (columns["extreme"], columns["outlier"], np.isnan(columns["t2_limit"]))
            counts += [np.count_nonzero(mask) for mask in verdicts]
            indices = np.flatnonzero(columns["extreme"])
            excess = np.fmax(np.fmax(*compute_excesses(columns))[indices], 1)
            worst = np.append(worst, rows.start + indices)
            keys = np.append(keys, 1 / excess - 2 * columns["outlier"][indices])
            order = np.argsort(keys, kind="stable")[:MAX_RANKED_ROWS]
            worst, keys = worst[order], keys[order]
        return FlaggedRows(int(counts[0]), int(counts[1]), int(counts[2]), worst)

    def compute_contributions(self, rows: Array) -> dict[str, Array]:
        """`compute_contributions` of these training rows. An imputed cell's value is NaN."""
        assert self.calibration.source is not None
        values, mask = read_rows(self.calibration.source, rows), self.calibration.missing_mask
        if mask is not None:
            values[mask[rows]] = np.nan
        return compute_contributions(self.calibration.model, values)


def compute_excesses(columns: dict[str, Array]) -> tuple[Array, Array]:
    """T² and Q as multiples of their limits."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return columns["t2"] / columns["t2_limit"], columns["q"] / columns["q_limit"]


def compute_contributions(model: Model, values: Array) -> dict[str, Array]:
    """Each variable's part of each row's T² and Q, its value, and the value that the kept
    components rebuild. The parts sum to T² and to Q; a part of T² can be negative."""
    scaling, weights, completed = model.scaling, model.weights, complete_rows(model, values)
    for_t2 = scaling.apply(model.imputer.fill(values) if model.imputer else completed)
    for_q = scaling.apply(completed)
    rebuilt = for_q @ weights @ weights.T
    return {
        "t2": for_t2 * (for_t2 @ weights / model.eigenvalues @ weights.T),
        "q": (for_q - rebuilt) ** 2,
        "value": model.preprocessor.invert(values),
        "expected": model.preprocessor.invert(scaling.invert(rebuilt)),
    }


def find_sample_index(index: pd.Index, sample: object) -> int:
    matches = index.get_indexer_for([sample])
    if matches[0] < 0:
        matches = index.get_indexer_for([str(sample)])
    name = repr(sample.item() if isinstance(sample, np.generic) else sample)
    if len(matches) > 1:
        raise PcakitError(
            f"{format_count(len(matches), 'sample')} are named {name}. "
            "Use contributions_at(position)."
        )
    if matches[0] < 0:
        raise PcakitError(f"There is no sample {name}. The names are in analysis.scores.index.")
    return int(matches[0])
