"""The stacked products of tall tiles, against sums of integers, which are exact in any order."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcakit.backends import tall_products
from pcakit.backends.dense import DenseBlock
from pcakit.backends.precision import measure_rounding

LAYOUTS = {
    "C": lambda values: values,
    "F": np.asfortranarray,
    "F rows": lambda values: np.asfortranarray(np.vstack([values, values]))[: len(values)],
    "C columns": lambda values: np.hstack([values, values])[:, : values.shape[1]],
}


@pytest.mark.parametrize("is_unpacked", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "shape", [(20_001, 1), (9_001, 2), (8_192, 3), (1_531, 17), (1_024, 64), (701, 97), (333, 256)]
)
def test_products_are_exact(monkeypatch, shape, layout, is_unpacked):
    monkeypatch.setattr(tall_products, "has_unpacked_products", lambda: is_unpacked)
    generator = np.random.default_rng(0)
    integers, matrix = generator.integers(-9, 9, shape), generator.integers(-9, 9, (shape[1], 21))
    values = LAYOUTS[layout](integers.astype(np.float32))
    ones = np.ones(len(values), np.float32)
    assert_array_equal(tall_products.sum_columns(values, ones), integers.sum(axis=0))
    assert_array_equal(tall_products.compute_cross_products(values), integers.T @ integers)
    assert_array_equal(tall_products.reduce_columns(np.add, values), integers.sum(axis=0))
    out = np.empty((len(values), 21), np.float32, order="F")
    tall_products.multiply_rows(values, matrix.astype(np.float32), out)
    assert_array_equal(out, integers @ matrix)
    product = tall_products.multiply_transposed(values.T, matrix.astype(np.float32))
    assert_array_equal(product, integers @ matrix)


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("shape", [(4_096, 64), (2_560, 100), (2_048, 300)])
def test_the_measured_rounding_covers_the_whole_tile(shape, layout):
    is_set = np.random.default_rng(0).random(shape) < 0.5  # two values round with a bias
    tile = DenseBlock(LAYOUTS[layout](np.float32(is_set - 0.4987)))
    exact = tile.to_numpy().T @ tile.to_numpy()
    errors = np.abs(tile.compute_cross_products() - exact) / exact.diagonal().max()
    assert errors.max() < 2 * measure_rounding(tile)
