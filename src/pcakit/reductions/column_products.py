"""The products of the variables with any values that are known for each row."""

from collections.abc import Callable

import numpy as np

from pcakit.backends.tiled_matrix import MAX_OFFSET, split_center
from pcakit.options.scaling import ScalingMethod
from pcakit.reductions.moments import compute_moments
from pcakit.reductions.scaling import Scaling, build_scaling
from pcakit.runtime.arrays import Array
from pcakit.sources.source import RowSource


def compute_centered_products(
    source: RowSource, get_row_values: Callable[[slice], Array], scaling: Scaling | None = None
) -> tuple[Scaling, Array]:
    """The standardisation of the variables, and Σ weight · (row − mean) ⊗ its row values.

    A given `scaling` supplies the mean, which saves a pass.
    """
    scaling = scaling or build_scaling(compute_moments(source, "columns"), ScalingMethod.STANDARD)
    sums, start = np.zeros((source.n_columns, get_row_values(slice(0)).shape[1])), 0
    for chunk in source.iter_chunks():
        block = chunk.block
        shift, offset = split_center(block, scaling, np.float64, MAX_OFFSET[np.float64])
        step = min(block.get_tile_row_count(1 << 18, 64), 1 << 16)
        for tile in block.iter_tiles(shift, np.float64, step):
            values = get_row_values(slice(start, start + tile.n_rows))
            values = values if tile.weights is None else values * tile.weights[:, None]
            sums += tile.to_host(tile.multiply_transposed(tile.from_host(values)))
            sums -= np.outer(offset, values.sum(axis=0))
            start += tile.n_rows
    return scaling, sums
