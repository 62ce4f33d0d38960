"""The rules for how many components to keep.

Each gives a count, or None where a leading part of the spectrum leaves it undecided.
"""

import numpy as np

from pcakit.fitting.retention.cross_validation import count_by_cross_validation
from pcakit.fitting.retention.evidence import Evidence
from pcakit.fitting.retention.parallel import compute_noise_line, get_independent_variances
from pcakit.fitting.retention.signal import count_signal_components
from pcakit.options import Options
from pcakit.options.analysis import RESAMPLING_RULES
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.solvers.solution import Solution, count_for_fraction, get_max_rank

MIN_AUTOMATIC_COUNT = 2  # a map of the samples needs two axes


def get_requested_rule(options: Options) -> int | float | str:
    """An analysis's `n_components`: "auto" by default, unless a share of the variance is given."""
    return options.n_components or ("variance" if "variance" in options.get_changed() else "auto")


def count_by_variance(solution: Solution, share: float) -> int | None:
    count = count_for_fraction(solution.values, float(solution.scaling.variances.sum()), share)
    return _check_decided(count - 1, solution, count)


def count_by_kaiser(solution: Solution) -> int | None:
    """Eigenvalues above the average, which is 1 for standardised data."""
    average = get_independent_variances(solution.scaling).mean()
    count = int(np.count_nonzero(solution.values > average * (1 + 1e-10)))
    return _check_decided(count, solution, count)


def count_by_elbow(solution: Solution) -> int | None:
    """The components before the scree's point that lies furthest below the chord of its ends."""
    values: Array = solution.values
    if not solution.complete:
        return None
    below = np.linspace(values[0], values[-1], len(values)) - values
    return max(int(np.argmax(below)), 1)


def count_by_broken_stick(solution: Solution) -> int | None:
    """Components larger than the expected parts of the total variance, split at random."""
    scaling = solution.scaling
    part_count = max(get_max_rank(scaling, round(scaling.n_samples)), len(solution.values))
    shares = np.cumsum(1 / np.arange(part_count, 0, -1))[::-1] / part_count
    return count_above_line(solution, shares * scaling.variances.sum())


def count_above_line(solution: Solution, line: Array) -> int | None:
    """The components before the first that is not above the line."""
    above = solution.values > line[: len(solution.values)] * (1 + 1e-10)
    count = int(np.argmin(np.append(above, False)))
    return _check_decided(count, solution, count)


def _check_decided(accepted_count: int, solution: Solution, count: int) -> int | None:
    """A rule that accepted every computed eigenvalue may need those that were not."""
    if accepted_count < len(solution.values):
        return count
    return len(solution.values) if solution.complete else None


def count_by_rule(name: str, evidence: Evidence) -> int | None:
    solution, options = evidence.solution, evidence.options
    if name in RESAMPLING_RULES and options.robust:
        is_choosing = options.n_components == name
        raise PcakitError(
            f"The {name} rule assumes a classical fit, so it cannot judge a robust one.",
            remedies=[Remedy(n_components="auto") if is_choosing else Remedy(rules=None)],
        )
    match name:
        case "auto":
            count = max(count_signal_components(evidence), MIN_AUTOMATIC_COUNT)
            return min(count, len(solution.values))
        case "variance":
            return count_by_variance(solution, options.variance)
        case "parallel":
            return count_above_line(solution, compute_noise_line(evidence))
        case "cv":
            return count_by_cross_validation(evidence)
        case "elbow":
            return count_by_elbow(solution)
        case "kaiser":
            return count_by_kaiser(solution)
        case _:
            return count_by_broken_stick(solution)
