"""Fit from a published covariance or correlation matrix, with no rows."""

from typing import Any, Unpack

import numpy as np

from pcakit.adapters.opening import open_source
from pcakit.fitting.matrix import decompose_matrix
from pcakit.fitting.pca import build_model, check_component_count, choose_component_count
from pcakit.fitting.scores import apply_score_options
from pcakit.models.pca import Model
from pcakit.options import MATRIX, Options
from pcakit.options.keywords import MatrixKeywords
from pcakit.runtime.errors import PcakitError


def from_matrix(
    matrix: Any,
    n_components: int | float | str | None = None,
    *,
    n_samples: float,
    scale: str | None = None,
    mean: Any = None,
    **options: Unpack[MatrixKeywords],
) -> Model:
    """Fit a PCA from a covariance or correlation matrix.

    Parameters
    ----------
    matrix : array, frame or path of shape (p, p)
        One triangle may be empty, as journals print it.
    n_components : int, float or str, optional
        As for `fit`, except the rule "cv".
    n_samples : float
        The number of rows behind the matrix.
    scale : {"center", "standard", "pareto"}, optional
        By default the matrix is decomposed as it is.
    mean : array or Series of shape (p,), optional
        What new rows are centred on. Default: zero.
    **options
        How to read a file, and the options for the scores' signs and units.

    Returns
    -------
    Model
    """
    if not (isinstance(n_samples, int | float | np.number) and 2 <= n_samples < np.inf):
        raise PcakitError(f"n_samples={n_samples!r} is not valid: expected a number, 2 or more.")
    keywords = {"n_components": n_components, "scale": scale or "center", **options}
    parsed = Options.from_keywords(MATRIX, {**keywords, "matrix_sample_count": int(n_samples)})
    source = open_source(matrix, parsed)
    check_component_count(parsed.n_components, None, source.n_columns)
    prepared, solution = decompose_matrix(source, parsed, n_samples, mean)
    model = build_model(solution, choose_component_count(prepared, solution, parsed), prepared)
    return apply_score_options(model, prepared.source, parsed)
