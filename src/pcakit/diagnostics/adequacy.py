"""Whether the variables are related enough to be worth summarising: KMO and Bartlett's test."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pcakit.fitting.pca import PcaFit
from pcakit.fitting.retention.evidence import Evidence
from pcakit.models.pca import Model
from pcakit.options import Options
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_count

MIN_EIGENVALUE = 1e-12  # the least eigenvalue of a correlation matrix that can be inverted


@dataclass(frozen=True)
class Adequacy:
    """The figures are NaN where they cannot be computed, and `reason` then says why."""

    kmo: float = np.nan
    bartlett_statistic: float = np.nan
    bartlett_df: float = np.nan
    bartlett_p: float = np.nan
    variable_kmo: pd.Series | None = None
    reason: str | None = None

    def build_table(self) -> pd.DataFrame:
        """The figures that could be computed."""
        names = ["kmo", "bartlett_statistic", "bartlett_df", "bartlett_p"]
        values = [getattr(self, name) for name in names]
        return pd.DataFrame({"value": values}, pd.Index(names, name="measure")).dropna()


def find_unmet_requirement(model: Model) -> str | None:
    """Why the measures cannot be computed, where the spectrum shows it."""
    p = int(np.count_nonzero(model.scaling.sd))
    if p < 2:
        return "KMO and Bartlett's test need at least two variables that vary."
    if model.effective_sample_count <= p:
        return (
            f"KMO and Bartlett's test need more samples than variables, and there are "
            f"{format_count(model.effective_sample_count, 'sample')} of {p:,} variables."
        )
    if not model.complete:
        return (
            "KMO and Bartlett's test need every component, and only the leading ones were computed."
        )
    if model.rank < p:
        return (
            f"KMO and Bartlett's test need a correlation matrix that can be inverted, and this one "
            f"has rank {model.rank:,} of {p:,}. Leave out the derived columns."
        )
    return None


def assess_fit(fitted: PcaFit, options: Options) -> Adequacy:
    """Of the measured cells: imputed ones would make unrelated variables look related."""
    if options.robust:
        return Adequacy(reason="KMO and Bartlett's test assume a classical fit.")
    if reason := find_unmet_requirement(fitted.model):
        return Adequacy(reason=reason)
    evidence = Evidence(fitted.prepared, fitted.solution, options)
    solution = evidence.measured_solution
    weights = solution.get_weights(len(solution.values))
    model = replace(
        fitted.model, weights=weights, spectrum=solution.values, scaling=solution.scaling
    )
    return _compute_adequacy(model, evidence.freedom)


def adequacy(model: Model) -> Adequacy:
    """Compute the Kaiser–Meyer–Olkin measure and Bartlett's test of sphericity.

    Parameters
    ----------
    model : Model
        From `fit` or `from_matrix`, with all its components.

    Returns
    -------
    Adequacy
    """
    if model.imputer and model.imputer.rank:
        return Adequacy(
            reason="The model's correlations include imputed values. Use analyze(data).adequacy, "
            "which tests the measured values."
        )
    return _compute_adequacy(model, model.effective_sample_count - 1)


def _compute_adequacy(model: Model, sample_freedom: float) -> Adequacy:
    from scipy.special import chdtrc

    if reason := find_unmet_requirement(model):
        return Adequacy(reason=reason)
    if model.n_components < model.rank:
        raise PcakitError(
            "KMO and Bartlett's test need the whole correlation matrix, and this model keeps "
            f"{model.n_components:,} of {model.rank:,} components. Fit it without n_components."
        )
    scaling = model.scaling
    varies = np.flatnonzero(scaling.sd)
    unit = (scaling.scale / np.where(scaling.sd > 0, scaling.sd, 1))[varies]
    loadings, means = (
        model.loadings[varies] * unit[:, None],
        (scaling.mean / scaling.scale)[varies] * unit,
    )
    matrix = loadings @ loadings.T
    if not scaling.method.is_centered:
        matrix -= np.outer(means, means) * (scaling.n_samples / scaling.divisor)
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < MIN_EIGENVALUE or np.abs(matrix.diagonal() - 1).max() > 1e-6:
        return Adequacy(
            reason="KMO and Bartlett's test need a correlation matrix that can be inverted, and "
            "this one is singular to within rounding. Standardise, or leave out derived columns."
        )
    inverse = vectors / values @ vectors.T
    partial = inverse**2 / np.outer(inverse.diagonal(), inverse.diagonal())
    squares, p = matrix**2, len(matrix)
    squares[np.diag_indices(p)] = partial[np.diag_indices(p)] = 0
    shared, totals = squares.sum(axis=0), (squares + partial).sum(axis=0)
    if not totals.all():  # uncorrelated to the last bit; KMO tends to one half on the way there
        shared, totals = shared + 1e-300, totals + 2e-300
    statistic = max(-(sample_freedom - (2 * p + 5) / 6) * float(np.log(values).sum()), 0.0)
    names, freedom = model.variables, p * (p - 1) // 2
    index = pd.Index([names[column] for column in varies], name="variable")
    return Adequacy(
        float(shared.sum() / totals.sum()),
        statistic,
        freedom,
        float(chdtrc(freedom, statistic)),
        pd.Series(shared / totals, index, name="kmo"),
    )
