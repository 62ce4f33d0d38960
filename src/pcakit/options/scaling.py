"""The ways to scale a column. Code asks a method for its properties, never for its name."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np

from pcakit.runtime.arrays import Array


class ScalingMethod(StrEnum):
    """Z = (X − center) / spread ** power."""

    is_centered: bool
    power: float  # of the column's spread that divides it
    uses_range: bool  # whether the spread is the range, not the standard deviation
    yields_correlations: bool  # whether the decomposed matrix is a correlation matrix
    indicator_count: int  # see ColumnScaling
    variable_weights: Array | None

    STANDARD = "standard", True, 1.0, False
    CENTER = "center", True, 0.0, False
    NONE = "none", False, 0.0, False
    PARETO = "pareto", True, 0.5, False
    RANGE = "range", True, 1.0, True

    def __new__(cls, value: str, *properties: float) -> Self:
        method = str.__new__(cls, value)
        method._value_ = value
        method.is_centered, method.power = bool(properties[0]), properties[1]
        method.uses_range = bool(properties[2])
        method.yields_correlations = method.power == 1 and not method.uses_range
        method.indicator_count, method.variable_weights = 0, None
        return method

    def __repr__(self) -> str:
        return repr(self.value)

    def to_centered(self) -> "ScalingMethod":
        """This method, with centring if it has none."""
        return self if self.is_centered else ScalingMethod.CENTER

    def compute_scale(self, mean: Array, sd: Array, width: Array | None, count: float) -> Array:
        """Each column's divisor. `width` is its range, and `count` the sum of the row weights."""
        if self.uses_range:
            assert width is not None
            return width
        return sd if self.power == 1 else sd**self.power


@dataclass(frozen=True, eq=False)
class ColumnScaling:
    """A method with exceptions for single columns. It has the interface of `ScalingMethod`."""

    base: ScalingMethod
    indicator_count: int = 0  # of the last columns, which are the levels of categories
    variable_weights: Array | None = None  # positive; each multiplies its column's variance

    yields_correlations = False

    @property
    def is_centered(self) -> bool:
        return self.base.is_centered

    @property
    def power(self) -> float:
        return self.base.power

    @property
    def uses_range(self) -> bool:
        return self.base.uses_range

    def __str__(self) -> str:
        return str(self.base)

    def to_centered(self) -> "ColumnScaling":
        return replace(self, base=self.base.to_centered())

    def compute_scale(self, mean: Array, sd: Array, width: Array | None, count: float) -> Array:
        """As the base method, except that a level with share s is divided by √(s·n/(n − 1))."""
        scale = self.base.compute_scale(mean, sd, width, count).copy()
        if self.indicator_count:
            levels = slice(-self.indicator_count, None)
            # The bound matters only where imputed indicators lie outside 0 to 1.
            scale[levels] = np.sqrt(np.maximum(mean[levels] * count / (count - 1), sd[levels] ** 2))
        return scale if self.variable_weights is None else scale / np.sqrt(self.variable_weights)


type ScalingRule = ScalingMethod | ColumnScaling


def create_scaling_rule(
    method: str, indicator_count: int = 0, variable_weights: Array | None = None
) -> ScalingRule:
    """The plain method, unless some column is an exception."""
    if not indicator_count and variable_weights is None:
        return ScalingMethod(method)
    return ColumnScaling(ScalingMethod(method), indicator_count, variable_weights)
