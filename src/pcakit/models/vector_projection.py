"""The scores of a single vector, for services that score one embedding per request."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pcakit.preprocessing.missing_codes import HIGHEST_CODE
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array

SAFE_FLOAT32_RANGE = (1e-12, 1e12)


@dataclass(frozen=True, slots=True)
class VectorProjection:
    """scores = matrix @ (vector − shift) − offset, all in one precision."""

    shift: Array
    matrix: Array
    offset: Array
    max_squared_distance: float  # from `shift`, within which no value is as low as a code

    @classmethod
    def from_scaling(cls, scaling: Scaling, weights: Array, dtype: np.dtype) -> Self | None:
        """None where `dtype` is not float32 or float64, or cannot hold the model."""
        matrix, low, high = weights.T * scaling.factor, *SAFE_FLOAT32_RANGE
        is_safe = low < np.abs(matrix).max() < high and np.abs(scaling.center).max() < high
        if not (dtype == np.float64 or (dtype == np.float32 and is_safe)):
            return None
        shift = scaling.center.astype(dtype)
        offset = matrix @ (scaling.center - shift + scaling.remainder * scaling.method.is_centered)
        clearance = max(float(shift.min()) - HIGHEST_CODE - 1, 0)
        return cls(
            shift, matrix.astype(dtype, order="C"), offset.astype(dtype), min(clearance, high) ** 2
        )

    def project(self, vector: Array) -> Array | None:
        """None if `vector` needs the checks of the general route."""
        deviation = vector - self.shift
        # One product rules out NaN, infinities and codes for missing values.
        if not deviation.dot(deviation) < self.max_squared_distance:
            return None
        scores = self.matrix.dot(deviation)
        scores -= self.offset
        return scores
