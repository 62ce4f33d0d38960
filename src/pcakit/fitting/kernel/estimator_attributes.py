"""A kernel PCA in the terms that scikit-learn uses."""

import numpy as np

from pcakit.runtime.arrays import Array


def compute_unit_eigenpairs(
    eigenvalues: Array, scores: Array, count: int
) -> tuple[Array, Array, Array]:
    """`count` eigenvalues and eigenvectors of the centred kernel matrix, and the matrix that maps
    the model's scores to scikit-learn's: its signs, and columns of zeros past the rank."""
    n, rank = scores.shape
    values = np.zeros(count)
    values[:rank] = eigenvalues * (n - 1)
    vectors = scores / np.sqrt(values[:rank])
    signs = np.sign(vectors[np.argmax(np.abs(vectors), axis=0), np.arange(rank)])
    if count > rank:
        # Householder QR completes an orthonormal basis, also where the added columns are zero.
        padding = np.linalg.qr(np.pad(vectors, ((0, 0), (0, count - rank))))[0][:, rank:]
        return values, np.hstack([vectors * signs, padding]), np.eye(rank, count) * signs[:, None]
    return values, vectors * signs, np.diag(signs)
