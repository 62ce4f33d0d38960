"""Cautions about single columns."""

import numpy as np

from pcakit.diagnostics.cautions.row_sample import RowSample
from pcakit.models.pca import Model
from pcakit.options import Options
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.sources.source import MemorySource

DOMINANCE = 20  # times the average variance of the other variables
MISSING_CODES = (-99, 99, 999, 9999)  # these can be real, so reading does not stop at them
MAX_DECIMALS = 8
MAX_COMBINED_COLUMNS = 200
MIN_COMBINATION_DROP = 20  # the second least eigenvalue of the correlations over the least


def check_missing_codes(sample: RowSample) -> Note | None:
    """Such as 99 among answers of 1 to 5."""
    values, options = sample.values, sample.options
    for code in MISSING_CODES if len(values) >= 6 else ():
        columns = np.flatnonzero((values == code).any(axis=0))
        is_code = values[:, columns] == code
        magnitudes = np.abs(np.where(is_code, 0, values[:, columns])).max(axis=0)
        columns = columns[
            (magnitudes > 0) & (8 * magnitudes < abs(code)) & (is_code.mean(axis=0) < 0.5)
        ]
        is_isolated = len(columns) > np.count_nonzero((values == code - np.sign(code)).any(axis=0))
        if is_isolated and str(code) not in map(str, options.real):
            names = format_names(sample.get_names(columns), 5)
            remedy = Remedy("if it marks a missing value", na=[*options.na, str(code)])
            return Note(
                f"{code} lies far from the other values of {names}.", "caution", remedies=[remedy]
            )
    return None


def check_dominant_variable(model: Model, options: Options) -> Note | None:
    variances = model.scaling.variances
    top, other_count = int(np.argmax(variances)), np.count_nonzero(variances) - 1
    share = variances[top] / variances.sum()
    if (
        options.scale.yields_correlations
        or share < 0.5
        or share * other_count <= DOMINANCE * (1 - share)
    ):
        return None
    return Note(
        f"{model.variables[top]} alone holds {share:.1%} of the variance, so PC1 says little else.",
        "caution",
        remedies=[Remedy("if the variables have different units", scale="standard")],
    )


def check_duplicates(sample: RowSample) -> Note | None:
    """Where the rank cannot show them: in wide data, or with only part of the spectrum."""
    model, source, values = sample.model, sample.source, sample.values
    varying = np.flatnonzero(model.scaling.sd[: _count_numeric_columns(model)])
    is_ranked = model.complete and len(varying) < min(model.n_samples, source.n_rows or np.inf)
    if is_ranked or len(values) < 6 or sample.options.max_variables:
        return None
    # Columns that are equal up to units have equal projections on a random direction.
    direction = np.random.default_rng(sample.options.seed).standard_normal(len(values))
    varying = varying[np.ptp(values, axis=0)[varying] > 0]
    centered = values[:, varying] - values[:, varying].mean(axis=0)
    keys = np.abs(direction @ centered) / np.sqrt(np.einsum("ij,ij->j", centered, centered))
    order = np.argsort(keys, kind="stable")
    runs = np.split(varying[order], np.flatnonzero(np.diff(keys[order]) >= 1e-11) + 1)
    originals: dict[int, int] = {}
    for first, *others in (sorted(run) for run in runs if len(run) > 1):
        # Columns of a few values, such as rare counts, coincide by chance.
        if np.count_nonzero(values[:, first] != np.median(values[:, first])) > 3 and (
            len(np.unique(values[:, first])) > 3 or len(values) > 50 * np.log(len(varying))
        ):
            indices = np.array([first, *others])
            table = values[:, indices]
            if isinstance(source, MemorySource):
                table = source.block.take_columns(indices).to_numpy()
            is_copy = np.abs(np.corrcoef(table.T)[0, 1:]) > 1 - 1e-12
            originals |= dict.fromkeys(indices[1:][is_copy].tolist(), first)
    if not originals:
        return None
    names, copies = model.variables, sorted(originals)
    pairs = format_names([f"{names[originals[copy]]} = {names[copy]}" for copy in copies], 5)
    return Note(
        f"{format_count(len(copies), 'column')} duplicate{'s' * (len(copies) == 1)} another, up to "
        f"units: {pairs}. That information counts twice.",
        "caution",
        remedies=[Remedy(exclude=[*sample.options.exclude, *(names[copy] for copy in copies)])],
    )


def check_rounded_combination(sample: RowSample) -> Note | None:
    """A total or a mean that was rounded leaves no more residual than the rounding explains."""
    model = sample.model
    varying = np.flatnonzero(model.scaling.sd[: _count_numeric_columns(model)])
    values = sample.values[sample.is_observed.all(axis=1)][:, varying]
    has_other_columns = len(varying) < len(model.weights)
    is_full_rank = has_other_columns or model.rank == np.count_nonzero(model.scaling.sd)
    if not (is_full_rank and 3 <= len(varying) <= min(MAX_COMBINED_COLUMNS, len(values) - 4)):
        return None
    sds = values.std(axis=0, ddof=1)
    if not sds.all():
        return None
    eigenvalues, vectors = np.linalg.eigh(np.corrcoef((values / sds).T))
    vector = np.abs(vectors[:, 0])
    rounding_variance = np.sum((vector * _find_rounding_steps(values) / sds) ** 2) / 12
    max_eigenvalue = min(2 * rounding_variance, eigenvalues[1] / MIN_COMBINATION_DROP)
    if not 1e-13 < eigenvalues[0] < max_eigenvalue:
        return None
    derived = sample.get_names(varying[[np.argmax(vector)]])
    return Note(
        f"The columns {format_names(sample.get_names(varying[vector > 0.02 * vector.max()]), 12)} "
        "are linearly dependent to within rounding: one is a combination of others, such as a "
        "total or a mean. That information counts twice.",
        "caution",
        remedies=[Remedy("to leave it out", exclude=[*sample.options.exclude, *derived])],
    )


def _find_rounding_steps(values: Array) -> Array:
    """The last decimal place of each column; 0 where there are more than `MAX_DECIMALS`."""
    steps = np.zeros(values.shape[1])
    for decimals in range(MAX_DECIMALS, -1, -1):
        shifted = values[:200] * 10.0**decimals
        steps[(np.abs(shifted - np.rint(shifted)) < 1e-4).all(axis=0)] = 10.0**-decimals
    return steps


def _count_numeric_columns(model: Model) -> int:
    """The indicator columns of categories come after them."""
    return len(model.weights) - model.scaling.method.indicator_count
