"""PERMANOVA, and batch effects."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from known import generate_signal, scale_rows
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.spatial.distance import pdist

import pcakit


def compute_adonis(rows, labels):
    """R² and F from the pairwise distances, as Anderson (2001) defines them."""
    groups = np.unique(labels)
    total = np.sum(pdist(rows) ** 2) / len(rows)
    within = sum(np.sum(pdist(rows[labels == g]) ** 2) / np.sum(labels == g) for g in groups)
    f = (total - within) / (len(groups) - 1) / (within / (len(rows) - len(groups)))
    return 1 - within / total, f


@pytest.mark.parametrize("scale", ["standard", "center", "none"])
@pytest.mark.parametrize("column_count", [5, 200])
def test_statistics_equal_those_from_distances(scale, column_count):
    rows, labels = generate_signal(45, column_count, 3), np.repeat(list("cab"), [10, 15, 20])
    table = pcakit.analyze(rows, 2, scale=scale, group=labels).group_tests
    assert list(table.index) == ["overall", "a vs b", "a vs c", "b vs c"]
    assert list(table.columns) == ["r2", "f", "p", "p_adjusted"]
    masks = [np.isin(labels, groups) for groups in [list("abc"), *combinations("abc", 2)]]
    expected = [compute_adonis(scale_rows(rows, scale)[mask], labels[mask]) for mask in masks]
    assert_allclose(table[["r2", "f"]], expected, 1e-9)
    assert table["p_adjusted"][1:].min() == pytest.approx(min(3 * table["p"][1:].min(), 1))


def test_the_p_value_approximates_the_exact_permutation_test():
    rows = np.random.default_rng(1).standard_normal((10, 3)) + np.repeat([0, 0.8], 5)[:, None]
    labels = np.repeat([0, 1], 5)
    splits = (np.isin(np.arange(10), members) for members in combinations(range(10), 5))
    null = np.array([compute_adonis(rows, split)[1] for split in splits])
    exact = np.mean(null >= compute_adonis(rows, labels)[1] - 1e-12)
    p_value = pcakit.analyze(rows, scale="center", group=labels).group_tests.loc["overall", "p"]
    assert p_value == pytest.approx(exact, abs=4 * np.sqrt(exact * (1 - exact) / 999) + 1e-3)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_p_values_are_uniform_for_random_groups_of_many_rows(is_weighted):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(25):
        rows, labels = rng.exponential(size=(2000, 3)), rng.random(2000) < 0.1
        weights = rng.integers(500, 1500, 2000) * (1 + 9 * labels) if is_weighted else None
        analysis = pcakit.analyze(rows, 2, group=labels, sample_weight=weights)
        p_values.append(analysis.group_tests.loc["overall", "p"])
    assert stats.kstest(p_values, "uniform").pvalue > 0.001


def test_frequency_weights_replicate_rows_and_unlabelled_rows_take_no_part():
    rows, counts = generate_signal(60, 4, 2), np.arange(60) % 3
    labels = np.array(["a", "b", "c", None] * 15)
    weighted = pcakit.analyze(rows, 2, group=labels, sample_weight=counts, weight_kind="frequency")
    repeated, repeated_labels = (
        scale_rows(rows.repeat(counts, 0), "standard"),
        labels.repeat(counts),
    )
    is_labelled = pd.notna(repeated_labels)
    expected = compute_adonis(repeated[is_labelled], repeated_labels[is_labelled])
    assert_allclose(weighted.group_tests.loc["overall", ["r2", "f"]], expected)


def test_sparse_and_streamed_rows_give_the_same_tests():
    rows, labels = generate_signal(6000, 8, 3), np.arange(6000) % 3
    expected = pcakit.analyze(rows, 2, group=labels).group_tests
    for data in (sparse.csr_array(rows), np.split(rows, 6)):
        assert_allclose(pcakit.analyze(data, 2, group=labels, memory="1MB").group_tests, expected)


def test_the_test_leads_the_findings_and_follows_the_seed(real):
    analysis = pcakit.analyze(real / "penguins.csv", group="species")
    assert analysis.findings[0].startswith("The groups of species differ (PERMANOVA: R² = 0.71")
    assert "PERMANOVA" in analysis.methods
    rows, labels = generate_signal(40, 4), np.arange(40) % 2
    p_values = [
        pcakit.analyze(rows, group=labels, seed=s).group_tests["p"].iloc[0] for s in (1, 1, 2)
    ]
    assert p_values[0] == p_values[1] != p_values[2]


def test_a_measurement_or_a_single_label_is_not_tested():
    rows = generate_signal(40, 4)
    for group in (None, rows[:, 0], ["a"] * 40):
        assert pcakit.analyze(rows, group=group).group_tests is None


def make_batches(is_confounded):
    rng = np.random.default_rng(0)
    batch, treated = np.repeat([0, 1, 2, 3], 15), np.arange(60) % 2
    treated = batch % 2 if is_confounded else treated
    rows = 3 * rng.standard_normal((4, 12))[batch] + rng.standard_normal((60, 12))
    rows += np.outer(treated, rng.standard_normal(12) * 2)
    table = pd.DataFrame(rows).add_prefix("v")
    return table.assign(
        plate=[f"p{index}" for index in batch], arm=np.where(treated, "drug", "none")
    )


def test_a_batch_effect_is_named_and_its_remedy_removes_it():
    table = make_batches(is_confounded=False)
    (note,) = (n for n in pcakit.analyze(table, group="arm").notes if "plate explains" in n)
    assert note.remedies == ({"center_by": "plate"},)
    centered = pcakit.analyze(table, group="arm", **note.remedies[0])
    assert not any("plate explains" in note for note in centered.notes)
    assert centered.associations.set_index(["column", "component"])["effect"]["arm", "PC1"] > 0.8


def test_centring_is_refused_where_batch_and_group_are_confounded():
    table = make_batches(is_confounded=True)
    (note,) = (n for n in pcakit.analyze(table, group="arm").notes if "confounded" in n)
    assert not note.remedies
    for kernel in (None, "rbf"):
        with pytest.raises(pcakit.PcakitError, match="confounded"):
            pcakit.analyze(table, group="arm", center_by="plate", kernel=kernel)
