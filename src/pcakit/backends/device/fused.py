"""A large dense tensor on an NVIDIA card, whose products are fused with its standardisation.

Thin products are limited by memory, so they can afford the accuracy of float32.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from pcakit.backends.block import ScaledMatrix, Standardization, Sums, SumsRequest
from pcakit.backends.costs import FUSED_GPU_COSTS, Costs
from pcakit.backends.device import launch
from pcakit.backends.device.halves import Affine, ColumnSums, compute_half_scale, get_work_dtype
from pcakit.backends.device.mixed import MixedBlock, MixedMatrix
from pcakit.backends.precision import check_finite
from pcakit.runtime.arrays import Array
from pcakit.runtime.threads import split_range

SCORE_SHARE = 64  # the scores of a chunk have at most 1/64 as many cells as the input
MIN_SCORE_CELLS = 1 << 23


class FusedBlock(MixedBlock):
    __slots__ = ()

    @property
    def is_fused(self) -> bool:
        """The kernels need contiguous rows or contiguous columns."""
        return 1 in self.values.stride()

    @property
    def costs(self) -> Costs:
        return FUSED_GPU_COSTS if self.is_fused else super().costs

    def standardize(
        self, scaling: Standardization, dtype: type, is_compiled: bool = False
    ) -> ScaledMatrix:
        if dtype is np.float32 and self.is_fused:
            return FusedMatrix(self, scaling)
        return super().standardize(scaling, dtype)

    def compute_sums(self, request: SumsRequest) -> Sums:
        if request.with_scatter or self.weights is not None or not self.is_fused:
            return super().compute_sums(request)
        shift = self.sample_rows()[0]
        sums = self.collect_sums(shift, launch.sum_columns(self.values, shift))
        return self.add_span(sums, request)

    def sum_cross_products(self, affine: Affine) -> ColumnSums:
        if self.is_fused:
            return launch.sum_cross_products(self.values, affine)
        return super().sum_cross_products(affine)


class FusedMatrix(MixedMatrix):
    """Z = H · diag(factor / scale), where H = (X − center) · scale is in float16's range."""

    @cached_property
    def scale(self) -> Any:
        """No training value is more than √n standard deviations from the centre."""
        spread = self.algebra.asarray(self.scaling.spread)
        return compute_half_scale(spread * max(self.scaling.n_samples**0.5, 1024))

    @cached_property
    def affine(self) -> Affine:
        affine = self.create_affine(self.scale * (self.factor != 0))
        return affine.to(get_work_dtype(self.block.values))

    @cached_property
    def column_factor(self) -> Any:
        return self.factor / self.scale

    def project(self, weights: Array, out: Any) -> None:
        vectors = self.algebra.asarray(weights).T * self.column_factor
        launch.multiply(self.block.values, self.affine, vectors, out)
        check_finite(np.abs([float(out.sum())]), self.block, np.float32)

    def apply_scatter(self, vectors: Any) -> Any:
        scaled, total = self.algebra.asarray(vectors) * self.column_factor, 0
        for chunk in self._split_rows(len(vectors)):
            scores = launch.multiply(chunk.values, self.affine, scaled)
            if chunk.weights is not None:
                scores = scores * chunk.from_host(chunk.weights[:, None])
            total = total + self._combine(chunk.values, scores.T)
        return total

    def project_scatter(self, vectors: Any) -> Any:
        scaled = self.algebra.asarray(vectors) * self.column_factor
        return sum(
            chunk.wrap(
                launch.multiply(chunk.values, self.affine, scaled).double()
            ).compute_cross_products()
            for chunk in self._split_rows(len(vectors))
        )

    def combine_rows(self, coefficients: Any, is_graded: bool) -> Any:
        return self._combine(self.block.values, self.algebra.asarray(coefficients))

    def _combine(self, values: Any, coefficients: Any) -> Any:
        products = launch.multiply(values.T, self.affine._replace(is_per_row=True), coefficients)
        out = self.column_factor.new_empty(products.T.shape)
        return torch.mul(products.T, self.column_factor, out=out)

    def _split_rows(self, width: int) -> list[MixedBlock]:
        cell_count = max(self.block.stored_count // SCORE_SHARE, MIN_SCORE_CELLS)
        parts = split_range(self.block.n_rows, cell_count // width // 16 * 16)
        return [self.block.take_rows(rows) for rows in parts]
