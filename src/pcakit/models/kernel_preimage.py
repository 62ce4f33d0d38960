"""Approximate pre-images: kernel ridge regression from the scores back to the rows
(the idea of Bakır, Weston and Schölkopf, 2004)."""

from dataclasses import dataclass

import numpy as np

from pcakit.models.kernel_function import Kernel, estimate_gamma
from pcakit.runtime.arrays import Array

MAX_CENTERS = 1500
RIDGES = np.logspace(-8, 1, 10)


@dataclass(frozen=True)
class PreImage:
    kernel: Kernel
    centers: Array  # scores of training rows
    dual: Array
    intercept: Array

    @classmethod
    def fit_with_ridge(cls, kernel: Kernel, scores: Array, rows: Array, ridge: float) -> "PreImage":
        """A dot product of centred scores cannot make a constant, so there the mean is kept."""
        intercept = rows.mean(axis=0) * kernel.is_explicit
        matrix = kernel(scores, scores)
        matrix[np.diag_indices(len(matrix))] += ridge
        return cls(kernel, scores, np.linalg.solve(matrix, rows - intercept), intercept)

    @classmethod
    def fit_tuned(cls, scores: Array, rows: Array) -> "PreImage":
        """With an rbf kernel, and the ridge that best predicts each row from the others."""
        intercept = rows.mean(axis=0)
        kernel = Kernel("rbf", estimate_gamma("rbf", scores) / 2)
        values, vectors = np.linalg.eigh(kernel(scores, scores))
        projected = vectors.T @ (rows - intercept)
        min_error, best_dual = np.inf, projected
        for ridge in RIDGES:
            inverse = 1 / (np.maximum(values, 0) + ridge)
            dual = vectors @ (projected * inverse[:, None])
            error = np.sum((dual / (vectors**2 @ inverse)[:, None]) ** 2)
            if error < min_error:
                min_error, best_dual = error, dual
        return cls(kernel, scores, best_dual, intercept)

    def predict_rows(self, scores: Array) -> Array:
        return self.kernel.multiply(scores, self.centers, self.dual) + self.intercept
