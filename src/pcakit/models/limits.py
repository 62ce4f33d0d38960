"""The outlier limits and alarm limits that a model stores."""

from dataclasses import dataclass

import numpy as np

from pcakit.models.validation import require_shapes
from pcakit.preprocessing.imputer import Imputer
from pcakit.runtime.arrays import Array


@dataclass(frozen=True)
class Limits:
    """Limits for complete rows. Those of Q are None where the components leave no residual.

    Attributes
    ----------
    alpha : float
        The share of good rows that exceed each limit.
    t2_limit, q_limit : float
        A row past either is `extreme`.
    t2_fence, q_fence, standardized_q_fence : float
        An extreme row past any of these is an `outlier`.
    constant_tolerance : float
        The change in a constant column that good rows reach, beyond rounding.
    adjusts_for_missing : bool
        Whether an incomplete row is judged by its observed cells. In models of format 1 it is
        judged as imputed.
    """

    alpha: float
    t2_limit: float
    q_limit: float | None
    t2_fence: float
    q_fence: float | None
    standardized_q_fence: float | None = None
    constant_tolerance: float = 0.0
    adjusts_for_missing: bool = True

    @property
    def fences(self) -> Array:
        """For T², Q and the standardised Q; NaN where there is none."""
        return np.array([self.t2_fence, self.q_fence, self.standardized_q_fence], float)


@dataclass(frozen=True, eq=False)
class AlarmLimits:
    """One entry for each monitored signal: each variable's deviation from the value that the
    other variables predict, and then each kept component's score."""

    predictor: Imputer  # of each variable from the others
    center: Array
    sd: Array
    limit: Array  # of the moving average of (signal − center) / sd

    def validate(self, p: int, k: int) -> None:
        """Raise ValueError unless the arrays fit a model of p variables and k components."""
        predictor = self.predictor
        require_shapes(
            predictor_weights=(predictor.weights, (p, predictor.rank)),
            predictor_mean=(predictor.mean, (p,)),
            predictor_scale=(predictor.scale, (p,)),
            **{name: (getattr(self, name), (p + k,)) for name in ("center", "sd", "limit")},
        )
        if min(self.sd.min(), self.limit.min(), predictor.scale.min()) <= 0:
            raise ValueError("the alarm limits are not positive")
