"""Centring, scaling and the divisor: how column statistics define the analysed matrix Z."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcakit.backends.precision import SAFE_MAGNITUDE
from pcakit.options.scaling import ScalingRule
from pcakit.reductions.moments import Moments
from pcakit.runtime.arrays import EPSILON, Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_count

# In float32 data, a column this much smaller than the median one is a dead dimension: it lies as
# far below the rounding of the others as that rounding lies below them.
NEGLIGIBLE_RATIO = float(np.finfo(np.float32).eps) ** 2


@dataclass(frozen=True)
class Scaling:
    """Z = (X − center) / scale, and the matrix decomposed is ZᵀZ / (n_samples − 1)."""

    method: ScalingRule
    n_samples: float
    mean: Array
    remainder: Array  # what rounding the mean to one float left over
    sd: Array  # 0 marks a constant column
    scale: Array

    @property
    def divisor(self) -> float:
        return self.n_samples - 1

    @property
    def center(self) -> Array:
        return self.mean if self.method.is_centered else np.zeros_like(self.mean)

    @property
    def center_remainder(self) -> Array:
        return self.remainder if self.method.is_centered else self.center

    @cached_property
    def spread(self) -> Array:
        """The root mean square of each column about the centre."""
        if self.method.is_centered:
            return self.sd
        return np.sqrt(self.sd**2 + self.mean**2 * (self.n_samples / self.divisor))

    @cached_property
    def factor(self) -> Array:
        """1 / scale; 0 for a constant column, which centring leaves nothing of."""
        return (self.sd > 0) / self.scale if self.method.is_centered else 1 / self.scale

    @cached_property
    def variances(self) -> Array:
        """Of each column of Z: the diagonal of the matrix decomposed."""
        return (self.spread / self.scale) ** 2

    @property
    def fits_single_precision(self) -> bool:
        """Whether the values can be squared and summed in float32."""
        limit, spread = SAFE_MAGNITUDE[np.float32], self.spread
        largest = max(spread.max(), self.mean.max(), -self.mean.min())
        return bool(largest < limit and spread.min(where=spread > 0, initial=limit) > 1 / limit)

    def to_centered(self) -> "Scaling":
        return self if self.method.is_centered else replace(self, method=self.method.to_centered())

    def apply(self, values: Array) -> Array:
        """Z for dense rows."""
        if not self.method.is_centered:
            return values * self.factor
        centered = values - self.mean
        centered -= self.remainder
        centered *= self.factor
        return centered

    def invert(self, scaled: Array) -> Array:
        return scaled * self.scale + self.center


class ConstantDataError(PcakitError):
    """No column varies."""


def build_scaling(moments: Moments, method: ScalingRule) -> Scaling:
    _require_two_rows(moments)
    mean = moments.shift + moments.offset
    sd, magnitudes = np.sqrt(moments.squares / (moments.count - 1)), np.abs(mean)
    # A column that varies only in float64's last bit is constant: scaling would amplify noise.
    is_varying = sd > magnitudes * (min(moments.resolution, EPSILON) / 2)
    if moments.is_single and method.power:
        magnitudes += sd
        if sd.min() < NEGLIGIBLE_RATIO * magnitudes.max() and is_varying.any():
            is_varying &= magnitudes > NEGLIGIBLE_RATIO * _get_lower_median(magnitudes[is_varying])
    width = None if moments.span is None else moments.span[1] - moments.span[0]
    scale = method.compute_scale(mean, sd, width, moments.count)
    if np.count_nonzero(is_varying) < len(sd):
        if not (is_varying.any() or (not method.is_centered and mean.any())):
            raise ConstantDataError(
                "Every variable is constant, so there is no variation to analyse. "
                "Check that the right columns were chosen."
            )
        sd = sd * is_varying
        scale = np.where(is_varying, scale, 1.0) if method.is_centered else scale
    return Scaling(method, moments.count, mean, moments.shift - mean + moments.offset, sd, scale)


def _get_lower_median(values: Array) -> float:
    """So that of two columns in very different units, neither is negligible."""
    return float(np.quantile(values, 0.5, method="lower"))


def _require_two_rows(moments: Moments) -> None:
    if moments.count != moments.n_rows and moments.count <= 1 + 1e-9:
        raise PcakitError(
            f"The sample weights sum to {moments.count:g}. As frequencies they must sum to more "
            "than 1, because the divisor is their sum less 1.",
            hint="For shares or survey weights, use {weight_kind:survey}.",
        )
    if moments.count <= 1:
        raise PcakitError(
            f"The data has {format_count(moments.n_rows, 'row')}. PCA needs at least 2."
        )
