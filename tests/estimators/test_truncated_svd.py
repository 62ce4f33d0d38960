"""pcakit.sklearn.TruncatedSVD against scikit-learn's exact solver."""

import numpy as np
import pytest
from known import generate_signal
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition

from pcakit.sklearn import TruncatedSVD

COUNTS = np.random.default_rng(0).poisson(np.abs(generate_signal(700, 300)) / 200)


@pytest.mark.parametrize(
    "rows",
    [COUNTS, sparse.csr_array(COUNTS), sparse.csc_matrix(COUNTS.T), generate_signal(900, 40) + 1e5],
    ids=["integers", "csr", "wide csc", "far from the origin"],
)
def test_same_results_as_arpack(rows):
    actual, expected = TruncatedSVD(4), decomposition.TruncatedSVD(4, algorithm="arpack")
    scores = expected.fit_transform(rows)
    assert_allclose(actual.fit_transform(rows), scores, atol=1e-4 * scores[:, -1].std())
    assert {name for name in vars(actual) if name[0] != "_"} == set(vars(expected))
    for name in ("singular_values_", "explained_variance_", "explained_variance_ratio_"):
        assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-5)
    assert_allclose(actual.inverse_transform(scores), scores @ actual.components_)


def test_fewer_rows_than_components():
    rows = generate_signal(3, 8)
    assert TruncatedSVD(5).fit_transform(rows).shape == (3, 3)
