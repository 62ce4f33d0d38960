"""Decompose a covariance or correlation matrix that was given in place of rows."""

from typing import Any

import numpy as np

from pcakit.adapters.alignment import align_columns
from pcakit.adapters.opening import load_rows
from pcakit.fitting.preparation import Prepared
from pcakit.options import Options
from pcakit.options.preprocessing import PreparationOptions
from pcakit.options.scaling import ScalingMethod
from pcakit.preprocessing.input_schema import InputSchema
from pcakit.preprocessing.preprocessor import Preprocessor
from pcakit.reductions.moments import Moments
from pcakit.reductions.scaling import build_scaling
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import EPSILON, Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note
from pcakit.solvers.covariance import build_covariance_matrix
from pcakit.solvers.refine import compute_eigenpairs
from pcakit.solvers.solution import Convergence, Solution
from pcakit.sources.source import RowSource

ROUNDING_SHARE = (
    0.01  # negative eigenvalues up to this share of the largest come from printed digits
)


def decompose_matrix(
    source: RowSource, options: Options, sample_count: float, mean: Any = None
) -> tuple[Prepared, Solution]:
    """A matrix with a unit diagonal is one of correlations, whatever the scaling."""
    source = load_rows(source, options, "Decomposing a matrix", "Pass an array")
    _refuse_row_options(options, source.is_weighted)
    values = _complete_symmetric(source.block.to_numpy())
    p, n = len(values), float(sample_count)
    center = np.zeros(p) if mean is None else align_columns(mean, source.labels, p, "mean").copy()
    if not np.isfinite(center).all():
        raise PcakitError(f"mean must be {p} finite numbers, one for each variable.")
    squares = values.diagonal() * (n - 1)
    moments = Moments(n, int(n), center, np.zeros(p), squares, squares, 0.0, values * (n - 1))
    is_correlation = np.allclose(values.diagonal(), 1, rtol=0, atol=1e-12)
    scaling = build_scaling(moments, ScalingMethod.STANDARD if is_correlation else options.scale)
    spectrum, vectors = compute_eigenpairs(build_covariance_matrix(moments, scaling))
    if spectrum[-1] < -ROUNDING_SHARE * spectrum[0]:
        raise PcakitError(
            f"The matrix has the eigenvalue {spectrum[-1]:.3g}, so it is not positive "
            "semi-definite and no data could have given it. Check its entries."
        )
    noise = max(p, 8) * EPSILON * spectrum[0]
    labels = source.labels
    schema = InputSchema(p, labels.variables, column_labels=labels.column_labels)
    prepared = Prepared(source, Preprocessor(schema), scaling.method)
    if spectrum[-1] < -noise:
        statement = (
            f"Left out negative eigenvalues, down to {spectrum[-1]:.3g}, from rounded entries."
        )
        prepared.add_notes(Note(statement, "caution"))
    solution = Solution(scaling, spectrum[spectrum > noise], True, lambda k: vectors[:k].copy())
    solution.convergence = Convergence("covariance", "the matrix was given", 0)
    return prepared, solution


def _refuse_row_options(options: Options, is_weighted: bool) -> None:
    names = list(options.get_changed(PreparationOptions))
    names += ["sample_weight"] * is_weighted + ["n_quantiles"] * bool(options.n_quantiles)
    names += ["n_components"] * (options.n_components == "cv")
    names += ["scale"] * (options.scale.uses_range or not options.scale.is_centered)
    if names:
        raise PcakitError(
            "That needs the rows, and a matrix has none.", remedies=[Remedy(**dict.fromkeys(names))]
        )


def _complete_symmetric(values: Array) -> Array:
    if values.shape[0] != values.shape[1]:
        raise PcakitError(
            f"The matrix is {values.shape[0]:,} × {values.shape[1]:,}; it must be square. "
            "For a table of samples, use fit."
        )
    values = np.where(np.isnan(values), values.T, values)
    if not np.isfinite(values).all() or (values.diagonal() < 0).any():
        raise PcakitError(
            "The matrix has a missing value, an infinity or a negative variance. Check its entries."
        )
    sd = np.sqrt(values.diagonal())
    is_asymmetric = np.abs(values - values.T) > 1e-6 * np.outer(sd, sd)
    if is_asymmetric.any():
        row, column = np.argwhere(is_asymmetric)[0]
        raise PcakitError(
            f"The matrix is not symmetric: row {row + 1}, column {column + 1} is "
            f"{values[row, column]:g} and its mirror is {values[column, row]:g}. Correct one."
        )
    return (values + values.T) / 2
