"""Varimax, promax and oblimin rotation of the kept components."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from pcakit.diagnostics import rotation_search
from pcakit.models.pca import Model, get_component_names
from pcakit.models.rotation import StoredRotation
from pcakit.options import get_declarations
from pcakit.options.analysis import AnalysisOptions
from pcakit.options.field import validate_option
from pcakit.runtime.errors import PcakitError

MATRIX_FINDERS = {
    "varimax": rotation_search.find_varimax_matrix,
    "promax": rotation_search.find_promax_matrix,
    "oblimin": rotation_search.find_oblimin_matrix,
}


@dataclass(frozen=True, eq=False)
class Rotation:
    """Rotated components RC1, RC2, …, largest first, each with a positive sum of loadings.

    Attributes
    ----------
    method : str
    loadings : DataFrame
        The pattern: what each component adds to each variable.
    structure : DataFrame
        The variables' covariances with the components.
    component_correlations, variance : DataFrame
    score_weights : DataFrame
        The matrix that takes unwhitened PC scores to RC scores.
    """

    method: str
    loadings: pd.DataFrame
    structure: pd.DataFrame
    component_correlations: pd.DataFrame
    variance: pd.DataFrame
    score_weights: pd.DataFrame
    get_unrotated_scores: Callable[[slice], pd.DataFrame] | None = field(repr=False, default=None)

    @property
    def is_oblique(self) -> bool:
        return self.method != "varimax"

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The samples' RC scores, with unit variance."""
        return self.get_scores(slice(None))

    def get_scores(self, rows: slice) -> pd.DataFrame:
        """Return the given rows of `scores`."""
        if self.get_unrotated_scores is None:
            raise PcakitError(
                "A model holds no rows, so this rotation has no scores. For new rows, use "
                "model.transform(rows) @ rotation.score_weights."
            )
        return self.get_unrotated_scores(rows)[self.score_weights.index] @ self.score_weights

    def to_stored(self) -> StoredRotation:
        """Return what a model needs to give new rows their RC scores."""
        return StoredRotation(self.method, self.score_weights.to_numpy(copy=True))

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables for the output directory, by name."""
        tables = {"rotated_loadings": self.loadings, "rotated_variance": self.variance}
        if self.is_oblique:
            tables["rotated_structure"] = self.structure
            tables["rotated_correlations"] = self.component_correlations.rename_axis("component")
        return tables


def rotate(
    model: Model,
    method: str = "varimax",
    n_components: int | None = None,
    *,
    normalize: bool = True,
    seed: int = 0,
) -> Rotation:
    """Rotate a model's leading components to simple structure.

    Parameters
    ----------
    model : Model
        From `fit` or `from_matrix`.
    method : {"varimax", "promax", "oblimin"}
        Varimax keeps the components uncorrelated; the others do not.
    n_components : int, optional
        How many components to rotate. By default, all that the model kept.
    normalize : bool
        Whether to apply Kaiser's normalisation.
    seed : int
        For the random starts, of which the best optimum is returned.

    Returns
    -------
    Rotation
    """
    method = validate_option("method", get_declarations(AnalysisOptions)["rotate"], method)
    k = model.n_components if n_components is None else n_components
    if not isinstance(k, int | np.integer) or not 1 <= k <= model.n_components:
        raise PcakitError(f"Cannot rotate {k!r} components. Ask for 1 to {model.n_components:,}.")
    unrotated, sd = model.loadings[:, :k], np.sqrt(model.eigenvalues[:k])
    matrix = MATRIX_FINDERS[method](unrotated, normalize, seed)
    inverse = np.linalg.inv(matrix)
    variances = np.diag(inverse @ inverse.T @ (matrix.T * sd**2) @ matrix)
    order = np.argsort(-variances, kind="stable")
    signs = np.where(unrotated.sum(axis=0) @ matrix < 0, -1, 1)[order]
    matrix, inverse = matrix[:, order] * signs, inverse[order] * signs[:, None]

    names = pd.Index([f"RC{number}" for number in range(1, k + 1)])
    variables = pd.Index(model.variables, name="variable")
    shares = variances[order] / model.total_variance
    variance = {"variance": variances[order], "proportion": shares, "cumulative": shares.cumsum()}
    return Rotation(
        method,
        pd.DataFrame(unrotated @ matrix, variables, names),
        pd.DataFrame(unrotated @ inverse.T, variables, names),
        pd.DataFrame(inverse @ inverse.T, names, names),
        pd.DataFrame(variance, names.rename("component")),
        pd.DataFrame(inverse.T / sd[:, None], get_component_names(k), names),
    )
