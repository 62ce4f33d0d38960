"""What keeps a model immutable, and checks one that was read from a file."""

from typing import Any

import numpy as np

from pcakit.runtime.arrays import Array


def freeze_arrays(*parts: Any) -> None:
    """Make the arrays of these dataclasses read-only. None is skipped."""
    for part in parts:
        for value in vars(part).values() if part is not None else ():
            if type(value) is np.ndarray:
                value.setflags(write=False)


def require_shapes(**arrays: tuple[Array | None, tuple[int, ...]]) -> None:
    """Raise ValueError unless each array that is not None has its shape and finite values."""
    for name, (array, shape) in arrays.items():
        if array is not None and (array.shape != shape or not np.isfinite(array).all()):
            raise ValueError(f"{name} should be {shape} finite numbers")
