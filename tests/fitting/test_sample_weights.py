"""Survey and frequency weights."""

import numpy as np
import pytest
from known import SCALES, generate_signal
from numpy.testing import assert_allclose
from scipy import sparse

import pcakit
from pcakit import PcakitError

ROWS = generate_signal(200, 4)
WEIGHTS = np.random.default_rng(1).uniform(500, 1500, 200)


def compute_eigenvalues(weights):
    centered = ROWS - np.average(ROWS, axis=0, weights=weights)
    return np.linalg.eigvalsh(centered.T * weights @ centered / (weights.sum() - 1))[::-1]


@pytest.mark.parametrize("total", [0.3, 1, 1.002, 1e6])
def test_survey_weights_are_rescaled_to_the_row_count(total):
    model = pcakit.fit(ROWS, scale="center", sample_weight=WEIGHTS * total / WEIGHTS.sum())
    assert_allclose(model.eigenvalues, compute_eigenvalues(WEIGHTS / WEIGHTS.mean()))
    assert_allclose(model.effective_sample_count, WEIGHTS.sum() ** 2 / (WEIGHTS**2).sum())
    assert (model.n_samples, model.row_count) == (200, 200)


def test_whole_survey_weights_are_kept_but_are_not_more_evidence():
    model = pcakit.fit(ROWS, scale="center", sample_weight=WEIGHTS.round())
    assert_allclose(model.eigenvalues, compute_eigenvalues(WEIGHTS.round()))
    assert model.effective_sample_count < 200
    assert "200 samples" in repr(model)


def test_frequencies_count_as_rows():
    model = pcakit.fit(ROWS, scale="center", sample_weight=WEIGHTS, weight_kind="frequency")
    assert_allclose(model.eigenvalues, compute_eigenvalues(WEIGHTS))
    assert_allclose(model.effective_sample_count, WEIGHTS.sum())
    with pytest.raises(PcakitError, match="no effect"):
        pcakit.fit(ROWS, weight_kind="frequency")


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("first_weight", [2, 0.001])
def test_a_stream_is_rescaled_in_its_one_pass(scale, first_weight):
    rows, weights = generate_signal(60, 3), np.r_[np.full(20, first_weight), WEIGHTS[:40] / 1e5]
    # Sparse batches are never joined into one.

    batches = map(sparse.csr_array, np.split(rows, 3))
    streamed = pcakit.fit(batches, scale=scale, sample_weight=weights)
    expected = pcakit.fit(rows, scale=scale, sample_weight=weights)
    assert_allclose(streamed.eigenvalues, expected.eigenvalues)
    assert_allclose(streamed.total_variance, expected.total_variance)
    assert_allclose(streamed.transform(rows), expected.transform(rows), atol=1e-8)
    assert_allclose(streamed.effective_sample_count, expected.effective_sample_count)
