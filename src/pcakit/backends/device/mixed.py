"""A large dense tensor on a card, whose square products are taken in float16.

Their error is measured against the exact diagonal.
"""

from functools import cached_property
from typing import Any

import numpy as np

from pcakit.backends.block import TILE_CELLS, ScaledMatrix, Standardization, Sums, SumsRequest
from pcakit.backends.costs import MIXED_GPU_COSTS, Costs
from pcakit.backends.device import halves
from pcakit.backends.device.dense import DeviceBlock
from pcakit.backends.device.halves import Affine, ColumnSums, compute_half_scale
from pcakit.backends.precision import MIN_ROUNDING, SinglePrecisionError
from pcakit.backends.tiled_matrix import TiledMatrix

SAMPLE_EXPONENT = 6  # leaves room for values 1,000 times larger than any in the sample
MAX_HALF_ROUNDING = 2e-3  # a larger error means that float16 overflowed or underflowed
TINY = 1e-300


class MixedBlock(DeviceBlock):
    __slots__ = ()

    @property
    def costs(self) -> Costs:
        return MIXED_GPU_COSTS

    def wrap(self, matrix: Any) -> "MixedBlock":
        return type(self)(matrix, self.weights)

    def standardize(
        self, scaling: Standardization, dtype: type, is_compiled: bool = False
    ) -> ScaledMatrix:
        if dtype is np.float32:
            return MixedMatrix(self, scaling)
        return super().standardize(scaling, dtype)

    def compute_sums(self, request: SumsRequest) -> Sums:
        if not request.with_scatter or request.dtype is np.float64 or self.weights is not None:
            return super().compute_sums(request)
        shift, sample = self.sample_rows()
        magnitudes = (sample - shift).abs_().amax(0)
        # A column that is constant in the sample is taken to be as large as the largest.
        magnitudes = magnitudes.where(magnitudes > 0, magnitudes.max().clamp(min=TINY))
        result = self._sum_scaled(shift, compute_half_scale(magnitudes, SAMPLE_EXPONENT))
        if not result.rounding < MAX_HALF_ROUNDING:  # the sample missed a column's large values
            norms = self.from_host(np.sqrt(result.squares))
            result = self._sum_scaled(shift, compute_half_scale(norms))
        if not result.rounding < MAX_HALF_ROUNDING:
            raise SinglePrecisionError
        return self.add_span(result, request)

    def sum_cross_products(self, affine: Affine) -> ColumnSums:
        """The accurate sums of z, for a float64 `affine`, and zᵀz from float16 values."""
        return halves.sum_cross_products(
            self.values, affine, self.get_tile_row_count(TILE_CELLS, 1)
        )

    def _sum_scaled(self, shift: Any, scale: Any) -> Sums:
        scaled = self.sum_cross_products(Affine(shift, scale))
        rounding = _correct_diagonal(scaled)
        scatter = scaled.products.div_(scale).div_(scale[:, None])
        sums = ColumnSums(scaled.sums / scale, scatter.diagonal(), scatter, scaled.lower_bound)
        return self.collect_sums(shift, sums, rounding)


class MixedMatrix(TiledMatrix):
    """Thin products are limited by memory, so they can afford float32."""

    block: MixedBlock

    def __init__(self, block: MixedBlock, scaling: Standardization) -> None:
        super().__init__(block, scaling, np.float32)

    @cached_property
    def center(self) -> tuple[Any, Any]:
        """The centre and its remainder, on the device."""
        upload = self.algebra.asarray
        return upload(self.scaling.center), upload(self.scaling.center_remainder)

    def create_affine(self, scale: Any) -> Affine:
        """(X − center) · scale."""
        return Affine(self.center[0], scale, -self.center[1] * scale)

    def compute_gram(self) -> tuple[Any, float]:
        """One scale serves all columns, because the product sums over them."""
        largest = (self.scaling.spread * self.scaling.factor).max() * self.scaling.n_samples**0.5
        common_scale = compute_half_scale(self.algebra.asarray(np.array([largest])))
        affine = self.create_affine(self.factor * common_scale)._replace(is_per_row=True)
        sums = self.block.transpose().sum_cross_products(affine)
        rounding = float(_correct_diagonal(sums))
        if not rounding < MAX_HALF_ROUNDING:
            raise SinglePrecisionError
        return sums.products.div_(common_scale.square()), rounding


def _correct_diagonal(sums: ColumnSums) -> Any:
    """Replace the diagonal of the products by the exact one, and return its largest relative error.
    The other entries are rounded in the same way, so that estimates theirs."""
    diagonal = sums.products.diagonal()
    errors = (diagonal - sums.squares).abs_() / sums.squares.clamp(min=TINY)
    diagonal.copy_(sums.squares)
    return errors.max().clamp_(min=MIN_ROUNDING)
