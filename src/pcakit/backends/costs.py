"""What each backend's operations cost, for the planner. Times are in nanoseconds.

Only their ratios matter. `python -m benchmarks planner` checks those of the host against the clock.
"""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Costs:
    read: float  # one value in memory, on each pass
    multiply_add: float  # in a large float64 product
    thin_multiply_add: float  # for each stored value, in a float64 product with a few vectors
    square_share: float  # of the float64 time that a square product takes in reduced precision
    thin_share: float  # the same for a product with a few vectors
    eigh: tuple[float, float, float]  # coefficients of order³, order² and order
    step_overhead: float  # of one Lanczos step
    min_block_width: int  # a narrower block of vectors is no faster to multiply
    min_iterated_order: int  # a smaller matrix is decomposed faster than it is iterated on
    min_reduced_order: float = np.inf  # from which square products gain from reduced precision
    copies_for_search: bool = True  # whether Lanczos keeps a float32 copy of wider values
    checks_in_single: bool = False  # whether float32 input is verified by compensated products

    def estimate_eigh(self, order: int) -> float:
        cubic, quadratic, linear = self.eigh
        return ((cubic * order + quadratic) * order + linear) * order


# One core with AVX2.
DENSE_COSTS = Costs(
    read=0.45,
    multiply_add=0.034,
    thin_multiply_add=0.034,
    square_share=0.5,
    thin_share=0.5,
    eigh=(0.14, 150, 0),
    step_overhead=1e6,
    min_block_width=8,
    min_iterated_order=380,
    min_reduced_order=48,
)
SPARSE_COSTS = replace(DENSE_COSTS, thin_multiply_add=0.1, min_reduced_order=np.inf)
TORCH_CPU_COSTS = replace(
    DENSE_COSTS, thin_share=1, min_reduced_order=np.inf, copies_for_search=False
)
SINGLE_DEVICE_COSTS = replace(DENSE_COSTS, square_share=0.2, copies_for_search=False)

# An H100.
GPU_COSTS = Costs(
    read=0.006,
    multiply_add=4.5e-5,
    thin_multiply_add=4.5e-5,
    square_share=1,
    thin_share=1,
    eigh=(2e-3, 0, 1.1e4),
    step_overhead=2e6,
    min_block_width=64,
    min_iterated_order=900,
    copies_for_search=False,
)
MIXED_GPU_COSTS = replace(
    GPU_COSTS, square_share=0.3, thin_share=0.4, min_block_width=32, min_reduced_order=1
)
FUSED_GPU_COSTS = replace(
    GPU_COSTS, square_share=0.15, thin_share=0.25, min_reduced_order=1, checks_in_single=True
)
SPARSE_GPU_COSTS = replace(GPU_COSTS, thin_multiply_add=3e-3, min_block_width=32)
