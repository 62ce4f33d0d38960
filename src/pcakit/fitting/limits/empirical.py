"""Limits and fences from a sample of distances, whatever its distribution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcakit.fitting.limits.theory import UpperQuantile
from pcakit.runtime.arrays import Array

FAMILY_ERROR = 0.025  # the chance that some normal row of a table passes one statistic's fence
FENCE_DEVIATE = 4.5  # standard deviations of a normal distance
HINGE_TAIL = 0.1  # the fence is extrapolated from here, so this share is its breakdown point
HEAVY_TAIL = 0.01  # the share of a long-tailed sample that its fence aims to leave outside
GROSS_FACTOR = 4.0  # times the fence: twice the distance


@dataclass(frozen=True)
class DistanceSample:
    """Squared distances, with weights that sum to the number of samples that they stand for."""

    values: Array
    weights: Array
    theory: UpperQuantile  # only its shape is used

    @cached_property
    def size(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def _order_statistics(self) -> tuple[Array, Array]:
        """The values, largest first, and the chance that a new row exceeds each: i / (n + 1)."""
        order = np.argsort(-self.values)
        weights = self.weights[order]
        ranks = np.cumsum(weights) - (weights - min(self.size / len(order), 1)) / 2
        return self.values[order], ranks / (self.size + 1)

    def select(self, mask: Array) -> "DistanceSample":
        return DistanceSample(self.values[mask], self.weights[mask], self.theory)

    def compute_quantile(self, tail: float) -> float:
        """The value that this share of new rows exceeds; past the largest, by normal theory."""
        values, tails = self._order_statistics
        if tail < tails[0]:
            return float(values[0]) * self.theory(tail) / self.theory(float(tails[0]))
        return float(np.interp(tail, tails, values))

    @cached_property
    def fence(self) -> float:
        """Tukey's idea, on the distances: several times as far from the median as the hinge is.

        It is at least normal theory's Bonferroni limit, which steadies it in small samples.
        """
        from scipy.special import ndtri

        tail = float(np.clip(2 / (self.size + 1), HINGE_TAIL, 0.4))  # never the largest value
        median, hinge = self.compute_quantile(0.5), self.compute_quantile(tail)
        distance = median**0.5 + (hinge**0.5 - median**0.5) * FENCE_DEVIATE / -ndtri(tail)
        bonferroni = median * self.theory(FAMILY_ERROR / self.size) / self.theory(0.5)
        return float(max(distance**2, bonferroni))

    def compute_new_row_fence(self) -> float:
        """The fence, raised where the sample shows that a long tail reaches past it."""
        quantile = self.compute_quantile(max(HEAVY_TAIL, 2 / (self.size + 1)))
        return float(np.clip(quantile, self.fence, GROSS_FACTOR * self.fence))

    def compute_limit(self, alpha: float) -> float:
        """The quantile of the good rows. Gross outliers are left out, and others cannot raise it
        past the fence."""
        good = self.select(self.values <= GROSS_FACTOR * self.fence)
        ceiling = self.fence * max(self.theory(alpha) / self.theory(HINGE_TAIL / 2), 1) ** 2
        return min(good.compute_quantile(alpha), ceiling)
