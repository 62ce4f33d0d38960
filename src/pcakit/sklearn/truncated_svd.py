"""A replacement for scikit-learn's TruncatedSVD: change the import and nothing else."""

from typing import Any

from sklearn.decomposition import TruncatedSVD as ReferenceTruncatedSVD

from pcakit.fitting import estimator_attributes
from pcakit.options.scaling import ScalingMethod
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.errors import PcakitError
from pcakit.sklearn.base import LinearProjection, get_float_type, solve_rows
from pcakit.sklearn.request import build_accuracy_keywords
from pcakit.solvers.solution import SolverRequest
from pcakit.sources.source import MemorySource


class TruncatedSVD(LinearProjection, ReferenceTruncatedSVD):
    """The leading singular vectors of uncentred rows, with the parameters, attributes and
    methods of `sklearn.decomposition.TruncatedSVD`.

    The solver is chosen for you and is always accurate, so `n_iter`, `n_oversamples`,
    `power_iteration_normalizer` and `random_state` have no effect.
    """

    _min_features = 2

    def _fit_rows(self, rows: MemorySource, X: Any) -> None:
        count, order = int(self.n_components), min(rows.n_rows, rows.n_columns)
        if self.algorithm == "arpack" and count >= order:
            raise PcakitError(
                f"n_components={count} must be strictly less than "
                f"min(n_samples, n_features)={order} with algorithm='arpack'."
            )
        if count > rows.n_columns:
            raise PcakitError(f"n_components({count}) must be <= n_features({rows.n_columns}).")
        count = min(count, order)
        accuracy = build_accuracy_keywords(self.algorithm, self.tol, order)
        solution = solve_rows(rows, SolverRequest(ScalingMethod.NONE, count, **accuracy))
        self.__dict__.update(
            estimator_attributes.build_svd_attributes(solution, count, get_float_type(rows), rows)
        )

    def _get_scaling(self) -> Scaling:
        return estimator_attributes.build_identity_scaling(self.components_.shape[1])
