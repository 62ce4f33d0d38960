"""How alike the components of two models are."""

import os
from typing import Any

import numpy as np

from pcakit.models.loading import load
from pcakit.models.pca import Model
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names


def resolve_pca_model(value: Any) -> Model:
    """The PCA in a model, in a result that has one, or in a model file."""
    value = load(value) if isinstance(value, str | os.PathLike) else getattr(value, "model", value)
    model = getattr(value, "pca", value)
    if not isinstance(model, Model):
        raise PcakitError(f"A {type(model).__name__} has no weights to match components by.")
    return model


def compute_congruences(first: Model, second: Model) -> Array:
    """Tucker's signed coefficient of each pair of components, over the shared variables."""
    names = first.preprocessor.schema.names, second.preprocessor.schema.names
    if None in names and len(first.weights) == len(second.weights):
        return (first.weights.T @ second.weights).clip(-1, 1)  # the weights are unit vectors
    indices = {name: index for index, name in enumerate(second.variables)}
    matches = np.array([indices.get(name, -1) for name in first.variables])
    first_weights = first.weights[matches >= 0]
    second_weights = second.weights[matches[matches >= 0]]
    if not len(first_weights):
        raise PcakitError(
            f"The models have no variable in common: one has {format_names(first.variables)}, and "
            f"the other has {format_names(second.variables)}."
        )
    norms = np.outer(np.linalg.norm(first_weights, axis=0), np.linalg.norm(second_weights, axis=0))
    return (first_weights.T @ second_weights / np.maximum(norms, 1e-300)).clip(-1, 1)
