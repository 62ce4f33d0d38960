"""scikit-learn's parameters as a request to the engine.

Settings that scikit-learn refuses are refused too, in words that its users' code may match on.
"""

from typing import Any

import numpy as np

from pcakit.options.scaling import ScalingMethod
from pcakit.runtime.errors import PcakitError
from pcakit.solvers.solution import SolverRequest

MIN_TOL = 1e-10
MAX_EXACT_ARPACK_ORDER = 1000  # ARPACK's tol=0 means every digit, which a direct solver gives
SCALING_METHODS = {method.value: method for method in ScalingMethod}


def build_request(estimator: Any, n: int, p: int, is_sparse: bool) -> SolverRequest:
    """The request of a PCA estimator. A count of None with no fraction stands for "mle"."""
    requested, solver, order = estimator.n_components, estimator.svd_solver, min(n, p)
    is_truncated = solver in ("arpack", "randomized")
    if is_sparse and solver in ("full", "randomized"):
        raise TypeError(
            'PCA only support sparse inputs with the "arpack" and "covariance_eigh" solvers, '
            f'while "{solver}" was passed. Leave out svd_solver.'
        )
    count, fraction = None, None
    if requested is None:  # ARPACK stops one short, and programs rely on the shape
        count = order - (solver == "arpack" or (is_sparse and solver == "auto"))
    elif isinstance(requested, int | np.integer):
        count = int(requested)
        if not is_truncated <= count <= order - (solver == "arpack"):
            bound = "strictly less than" if count == order else f"between {is_truncated:d} and"
            raise PcakitError(
                f"n_components={count} must be {bound} min(n_samples, n_features)={order} "
                f"with svd_solver={solver!r}"
            )
    elif requested == "mle":
        if is_truncated:
            raise PcakitError(f"n_components='mle' cannot be a string with svd_solver={solver!r}")
        if n < p:
            raise PcakitError("n_components='mle' is only supported if n_samples >= n_features")
    else:  # scikit-learn keeps more than this share, not just as much
        fraction = float(requested) + 2e-12
    accuracy = build_accuracy_keywords(solver, estimator.tol, order)
    return SolverRequest(SCALING_METHODS[estimator.scale], count, fraction, **accuracy)


def build_accuracy_keywords(solver: str, tol: float, order: int) -> dict[str, Any]:
    """The fields of a request that stand for a solver's name, where min(n, p) is `order`."""
    if solver != "arpack":
        return {"approach": False} if solver in ("full", "covariance_eigh") else {}
    tol = min(max(tol, MIN_TOL), SolverRequest.tol)
    return {"tol": tol, "approach": tol > MIN_TOL or order > MAX_EXACT_ARPACK_ORDER}
