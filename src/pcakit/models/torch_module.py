"""A model as a PyTorch module. Importing this module imports PyTorch."""

from typing import Any

import numpy as np
import torch

from pcakit.adapters.registry import create_block
from pcakit.preprocessing.normalization import RowNormalization
from pcakit.preprocessing.preprocessor import Preprocessor
from pcakit.preprocessing.steps import ColumnSelection, Logarithm
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.sources.source import MemorySource

DIFFERENTIABLE_STEPS = (Logarithm, RowNormalization, ColumnSelection)


class Projection(torch.nn.Module):
    """Maps tensors of shape (..., p) to scores of shape (..., k). It has no parameters."""

    def __init__(self, preprocessor: Preprocessor, scaling: Scaling, weights: Array) -> None:
        super().__init__()
        for step in preprocessor.steps:
            if not isinstance(step, DIFFERENTIABLE_STEPS):
                raise PcakitError(
                    f"A PyTorch module cannot repeat this step of the model: {step.describe()} "
                    "Use transform, or apply that step yourself and fit on its result."
                )
        self.preprocessor = None if preprocessor.is_identity else preprocessor
        buffers = {
            "center": scaling.center,
            "remainder": scaling.remainder * scaling.method.is_centered,
            "matrix": weights * scaling.factor[:, None],
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.from_numpy(np.array(values, order="C")))

    def forward(self, rows: Any) -> Any:
        dtype = torch.promote_types(rows.dtype, torch.float32)
        if self.preprocessor is not None:
            flat = rows.reshape(-1, rows.shape[-1])
            block = create_block(flat).wrap(flat)  # create_block detaches, and wrap does not
            values = self.preprocessor.apply(MemorySource(block)).block.values
            rows = values.reshape(*rows.shape[:-1], -1)
        working_dtype = torch.promote_types(rows.dtype, dtype)
        # What rounding the centre to the input's precision loses is taken off the scores.
        shift = self.center.to(working_dtype)
        offset = (self.center - shift.to(self.center.dtype) + self.remainder) @ self.matrix
        scores = (rows.to(working_dtype) - shift) @ self.matrix.to(working_dtype)
        return (scores - offset.to(working_dtype)).to(dtype)

    def extra_repr(self) -> str:
        return "variables={}, components={}".format(*self.matrix.shape)
