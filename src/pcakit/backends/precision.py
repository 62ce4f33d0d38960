"""The range of each precision, and the measured error of float32 products."""

import numpy as np

from pcakit.backends.block import TILE_CELLS, Block
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import NotFiniteError, PcakitError

SAFE_MAGNITUDE: dict[type, float] = {np.float64: 1e140, np.float32: 1e12}  # to square and add
MIN_ROUNDING = 1e-7
MEASURED_COLUMN_COUNT = 16


class SinglePrecisionError(ArithmeticError):
    """Reduced precision is not enough for this input; float64 is."""


def check_finite(results: Array, block: Block, dtype: type) -> None:
    """NaN and infinity are detected in non-negative `results`, so clean data pays for no scan."""
    if results.max() < np.inf:
        return
    if dtype is np.float32:
        raise SinglePrecisionError
    with np.errstate(invalid="ignore"):
        for tile in block.iter_tiles(None, np.float64, block.get_tile_row_count(TILE_CELLS, 1)):
            if not np.isfinite(tile.compute_extremes()).all():
                raise NotFiniteError("The data holds a missing value (NaN) or an infinity.")
    raise create_range_error()


def check_magnitudes(magnitudes: Array, block: Block, dtype: type) -> None:
    """Raise unless columns of about these magnitudes can be squared and summed in `dtype`."""
    limit = SAFE_MAGNITUDE[dtype]
    if 1 / limit <= np.minimum.reduce(magnitudes) <= np.maximum.reduce(magnitudes) <= limit:
        return
    check_finite(magnitudes, block, np.float64)
    is_tiny = (magnitudes < 1 / limit) & (magnitudes > 0)
    if magnitudes.max() <= limit and not is_tiny.any():
        return
    if dtype is np.float32:
        raise SinglePrecisionError
    if magnitudes.max() > limit:
        raise create_range_error()
    maxima = np.abs(block.take_columns(np.flatnonzero(is_tiny)).to_numpy()).max(axis=0)
    if (maxima < 1 / limit).any():
        raise create_range_error()


def create_range_error() -> PcakitError:
    return PcakitError(
        "The data has values too large or too small to square (beyond 1e140 or 1e-140). "
        "Express those columns in other units."
    )


def measure_rounding(tile: Block) -> float:
    """The error depends on the values, so a few columns are multiplied in both precisions."""
    step = max(1, tile.n_columns // MEASURED_COLUMN_COUNT)
    sample = tile.take_columns(np.arange(0, tile.n_columns, step)).with_weights(None)
    values = sample.to_numpy()
    exact = values.T @ values
    norms = np.sqrt(exact.diagonal()) + np.finfo(np.float32).tiny
    # A narrow NumPy block would be multiplied in shorter runs than the tile, and err far less.
    rounded = (
        sample.values.T @ sample.values if sample.is_numpy else sample.compute_cross_products()
    )
    errors = np.abs(sample.to_host(rounded) - exact)
    return max(float(np.max(errors / np.outer(norms, norms))), MIN_ROUNDING)
