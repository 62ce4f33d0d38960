"""An orthonormal basis for the columns of a tall matrix, or of each matrix in a stack."""

from contextlib import suppress

import numpy as np

from pcakit.runtime.arrays import Array

MAX_HOUSEHOLDER_CELLS = 1 << 12  # up to which one LAPACK call is faster than several
MIN_PIVOT = 1e-3  # Cholesky QR loses orthogonality as EPSILON / pivot²


def orthonormalize_columns(vectors: Array, min_eigenvalue: float = 0.0) -> Array:
    """By Cholesky QR where that is stable, as it is many times faster. A `min_eigenvalue` of the
    unit columns' Gram matrix is a stricter test of that than the pivots, and a slower one."""
    if vectors.size > MAX_HOUSEHOLDER_CELLS:
        precise = vectors.astype(np.float64, copy=False)
        gram = precise.mT @ precise
        norms = np.sqrt(np.maximum(np.linalg.diagonal(gram), 1e-300))[..., None]
        with suppress(np.linalg.LinAlgError):
            gram = gram / norms / norms.mT
            factor = np.linalg.cholesky(gram)
            is_accurate = not min_eigenvalue or np.linalg.eigvalsh(gram).min() > min_eigenvalue
            if is_accurate and np.linalg.diagonal(factor).min() > MIN_PIVOT:
                basis = precise @ (np.linalg.inv(factor).mT / norms)
                return basis.astype(vectors.dtype, copy=False)
    return np.linalg.qr(vectors)[0]
