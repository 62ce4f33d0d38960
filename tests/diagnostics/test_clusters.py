"""Clustering on scores, against known groups, SciPy and scikit-learn."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score

import pcakit
from pcakit import PcakitError

WINE = Path(pcakit.__file__).with_name("data") / "wine.csv"


@pytest.fixture(scope="module")
def wine():
    return pcakit.analyze(WINE, group="cultivar")


def test_the_cultivars_come_back(wine):
    clusters = wine.cluster()
    assert clusters.n_clusters == 3 and clusters.structured and not clusters.notes
    assert clusters.agreement > 0.85 and "closely with cultivar" in clusters.summary
    assert_allclose(clusters.agreement, adjusted_rand_score(wine.groups, clusters.labels))
    assert_allclose(clusters.silhouette, silhouette_score(wine.scores, clusters.labels))
    assert clusters.labels.value_counts().sort_index().is_monotonic_decreasing
    assert_array_equal(clusters.labels, wine.cluster().labels)
    assert_array_equal(clusters.crosstab.sum(axis=1), clusters.centres["size"])


def test_markers_are_the_means_furthest_out(wine):
    clusters = wine.cluster(3)
    means = wine.data.groupby(clusters.labels).mean()
    differences = (means - wine.data.mean()) / wine.data.std()
    for cluster, markers in clusters.markers.groupby("cluster"):
        assert list(markers["variable"]) == list(differences.loc[cluster].abs().nlargest(5).index)
        assert_allclose(markers["mean"], means.loc[cluster, markers["variable"]])
        assert_allclose(markers["difference_sd"], differences.loc[cluster, markers["variable"]])


def test_ward_matches_scikit_learn(wine):
    expected = AgglomerativeClustering(4).fit_predict(wine.scores)
    assert adjusted_rand_score(wine.cluster(4, "ward").labels, expected) == 1


def test_amino_acids_agree_only_weakly_with_their_classes(reference):
    clusters = pcakit.analyze(reference / "amino_acids.csv", group="class").cluster(7)
    assert 0.15 < clusters.agreement < 0.35 and "only weakly" in clusters.summary


@pytest.mark.parametrize("shape", ["normal", "uniform", "lognormal", "long"])
@pytest.mark.parametrize("n", [40, 300])
def test_one_distribution_has_no_structure(shape, n):
    rng = np.random.default_rng(0)
    rows = getattr(rng, "normal" if shape == "long" else shape)(size=(n, 3))
    clusters = pcakit.analyze(rows * [20 if shape == "long" else 1, 1, 1], scale="center").cluster()
    assert not clusters.structured and "no real cluster structure" in clusters.summary
    assert clusters.notes[0].kind == "caution"


@pytest.mark.parametrize("method", ["auto", "ward"])
def test_large_data_is_searched_on_a_sample(method):
    rows, truth = make_blobs(30_000, 6, centers=4, random_state=2)
    data = sparse.csr_array(rows) if method == "ward" else rows
    clusters = pcakit.analyze(data, 4, group=truth).cluster(
        4 if method == "ward" else "auto", method
    )
    assert clusters.n_clusters == 4 and clusters.agreement > 0.999 and clusters.structured
    assert "among 3,000 of the 30,000" in clusters.notes[0]


def test_a_weight_of_two_is_the_row_twice():
    rows, _ = make_blobs(45, 3, centers=3, random_state=1)
    weights = np.arange(45) % 3
    clusters = pcakit.analyze(rows, 2, sample_weight=weights, weight_kind="frequency").cluster()
    expected = pcakit.analyze(np.repeat(rows, weights, axis=0), 2).cluster()
    pd.testing.assert_frame_equal(clusters.markers, expected.markers)
    assert_array_equal(np.repeat(clusters.labels, weights), expected.labels)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((1,), "2 or more"), ((3, "dbscan"), "one of"), ((178,), "at most 177")],
)
def test_bad_requests_are_named(wine, arguments, message):
    with pytest.raises(PcakitError, match=message):
        wine.cluster(*arguments)
