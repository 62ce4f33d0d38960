"""The array type that every layer passes around."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]

EPSILON = float(np.finfo(np.float64).eps)
# Of the start vectors of iterative solvers. Converged results do not depend on them, so `seed`,
# which governs resampling, does not either.
START_SEED = 0
