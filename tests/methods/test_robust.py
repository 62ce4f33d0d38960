"""Robust PCA, against R's rrcov and planted outliers."""

import numpy as np
import pandas as pd
import pytest
from known import SCALES, compute_expected_pca, read_r_blocks, read_r_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import subspace_angles

import pcakit
from pcakit import PcakitError


def draw_contaminated_rows(n, p, share=0.2, seed=0):
    """Rank 2 plus noise; the first `share` of the rows sit together, far off that plane."""
    rng = np.random.default_rng(seed)
    axes, size = np.linalg.qr(rng.standard_normal((p, 3)))[0].T, max(p / 10, 1) ** 0.5
    rows = size * rng.standard_normal((n, 2)) * [6, 4] @ axes[:2]
    rows += 0.3 * rng.standard_normal((n, p))
    rows[: int(share * n)] += 25 * size * axes[2]
    return rows + 100, int(share * n)


def compute_angle(first, second):
    return np.degrees(subspace_angles(first, second).max())


@pytest.mark.parametrize("name", ["hbk", "bushfire"])
@pytest.mark.parametrize(("variant", "coverage"), [("hubert", 0.75), ("hubert_half", 0.5)])
@pytest.mark.parametrize("seed", range(3))
def test_the_outliers_of_r_are_flagged(reference, name, variant, coverage, seed):
    block = read_r_blocks(reference, name)["robust"][variant]
    table = read_r_table(reference, name, block)
    actual = pcakit.analyze(table, 2, scale="center", robust=True, coverage=coverage, seed=seed)
    flags = actual.outliers["outlier"].to_numpy()
    # R uses other limits. Rows 12 and 31 of bushfire lie between its clusters, near either limit.
    assert set(np.flatnonzero(flags != block["outlier"]) + 1) <= (
        {12, 31} if name == "bushfire" else set()
    )
    assert_allclose(actual.model.mean, block["center"], atol=0.1)
    if name == "bushfire":  # the bulk of hbk is a ball, so it has no definite plane
        assert compute_angle(actual.weights, np.array(block["weights"])) < 1e-6


def test_hbk_with_every_default(reference):
    actual = pcakit.analyze(reference / "hbk.csv", robust=True)
    flags = actual.outliers["outlier"].to_numpy()
    assert flags[:14].all() and flags[14:].mean() < 0.025
    assert_allclose(actual.variance["eigenvalue"].sum(), 4)


@pytest.mark.parametrize("shape", [(150, 6), (200, 40), (60, 500), (20_000, 12)])
@pytest.mark.parametrize("scale", ["standard", "center"])
def test_the_clean_subspace_is_recovered(shape, scale):
    rows, outlier_count = draw_contaminated_rows(*shape)
    values, weights, _ = compute_expected_pca(rows[outlier_count:], scale)
    model = pcakit.fit(rows, 2, scale=scale, robust=True)
    assert compute_angle(model.weights, weights[:, :2]) < 4
    assert compute_angle(pcakit.fit(rows, 2, scale=scale).weights, weights[:, :2]) > 45
    assert_allclose(model.eigenvalues, values[:2], 0.25)
    assert_allclose(model.explained, values[:2] / values.sum(), atol=0.06)
    flags = model.screen(rows)["outlier"]
    assert flags[:outlier_count].all() and flags[outlier_count:].mean() <= 0.012
    assert model.n_samples == len(rows)


@pytest.mark.parametrize("coverage", [0.5, 0.75])
def test_a_tight_cluster_is_not_taken_for_the_bulk(coverage):
    rows, _ = draw_contaminated_rows(200, 10, share=0)
    weights = compute_expected_pca(rows[40:], "center")[1]
    rows[:40] = 100 + 0.3 * (rows[:40] - 100) + 40 * weights[:, 1]
    model = pcakit.fit(rows, 2, scale="center", robust=True, coverage=coverage)
    assert model.screen(rows)["outlier"][:40].all()
    assert compute_angle(model.weights[:, :1], weights[:, :1]) < 10


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("requested", [None, 0.8, "kaiser", 12])
def test_every_scaling_and_way_to_ask(scale, requested):
    rows, outlier_count = draw_contaminated_rows(100, 12)
    model = pcakit.fit(rows, requested, scale=scale, robust=True)
    assert np.abs(model.mean - rows[outlier_count:].mean(axis=0)).max() < 0.6
    assert model.screen(rows)["outlier"][:outlier_count].all()
    assert_allclose(model.spectrum.sum(), model.total_variance)


@pytest.mark.parametrize("shape", [(30, 5), (100, 20), (45, 300)])
def test_clean_rows_are_flagged_at_the_documented_rates(shape):
    (n, p), training, new = shape, [], []
    for seed in range(12):
        rows, _ = draw_contaminated_rows(n + 200, p, share=0, seed=seed)
        table = pcakit.fit(rows[:n], 2, robust=True).screen(rows)
        training.append(table[:n])
        new.append(table[n:])
    training, new = pd.concat(training), pd.concat(new)
    assert training["outlier"].mean() <= 0.012 and new["outlier"].mean() <= 0.012
    for name in ("t2", "q"):
        assert 0.015 <= (new[name] > new[f"{name}_limit"]).mean() <= 0.09


def test_more_outliers_than_the_coverage_allows_get_a_caution():
    rows, _ = draw_contaminated_rows(200, 6, share=0.35)
    analysis = pcakit.analyze(rows, 2, robust=True)
    (note,) = [note for note in analysis.notes if "coverage allows" in note]
    remedied = pcakit.analyze(rows, 2, robust=True, **note.remedies[0])
    assert not any("coverage allows" in note for note in remedied.notes)


def test_seeded_and_the_same_for_weights_sparse_rows_and_batches():
    rows, _ = draw_contaminated_rows(80, 20)
    weights = np.arange(80) % 3
    twice = np.repeat(rows, weights, axis=0)
    expected = pcakit.fit(twice, 2, robust=True)
    assert_array_equal(pcakit.fit(twice, 2, robust=True).weights, expected.weights)
    for data, data_weights in [
        (rows, weights),
        (sparse.csr_array(twice), None),
        (iter([twice]), None),
    ]:
        actual = pcakit.fit(data, 2, robust=True, sample_weight=data_weights)
        assert_allclose(actual.eigenvalues, expected.eigenvalues, 0.02)


def test_outliers_do_not_influence_the_imputation():
    rows, outlier_count = draw_contaminated_rows(150, 8)
    incomplete = rows.copy()
    cells = np.arange(outlier_count, 150, 2), np.arange(60) % 8
    incomplete[cells] = np.nan
    actual = pcakit.analyze(incomplete, 2, robust=True)
    assert np.abs(actual.data.to_numpy()[cells] - rows[cells]).mean() < 0.5
    assert actual.outliers["outlier"][:outlier_count].all()


def test_a_column_that_varies_only_in_the_outliers_still_flags_them():
    rows, _ = draw_contaminated_rows(100, 4, share=0)
    rows = np.column_stack([rows, np.zeros(100), np.full(100, 0.1)])
    rows[:5, 4] = 1000
    for scale in ("standard", "center"):
        model = pcakit.fit(rows, 2, scale=scale, robust=True)
        assert np.abs(model.weights[4:]).max() < 1e-9
        assert model.screen(rows)["outlier"][:5].all()


def test_one_variable_and_an_exact_plane():
    values = np.append(np.linspace(-1, 1, 20), [50, 60])[:, None]
    flags = pcakit.fit(values, robust=True).screen(values)["outlier"]
    assert list(np.flatnonzero(flags)) == [20, 21]
    plane = np.random.default_rng(0).uniform(size=(60, 2)) @ [[1, 0, 1], [0, 1, 1]]
    plane[:6, 2] += 0.1
    flags = pcakit.fit(plane, 2, robust=True).screen(plane)["outlier"]
    assert list(np.flatnonzero(flags)) == list(range(6))


def test_too_little_to_judge():
    with pytest.raises(PcakitError, match="at least 5"):
        pcakit.fit(np.eye(3), robust=True)
    with pytest.raises(PcakitError, match="identical"):
        pcakit.fit(np.vstack([np.ones((30, 3)), np.eye(3)]), robust=True)


@pytest.mark.parametrize("factor", [1e-130, 1e130])
@pytest.mark.parametrize("p", [6, 30])
def test_the_units_do_not_matter(p, factor):
    rows, _ = draw_contaminated_rows(100, p)
    models = [pcakit.fit(data, 2, scale="center", robust=True) for data in (rows, rows * factor)]
    assert_allclose(models[1].eigenvalues / factor**2, models[0].eigenvalues)
    assert_array_equal(
        models[1].screen(rows * factor)["outlier"], models[0].screen(rows)["outlier"]
    )


def test_a_negligible_float32_column_is_constant():
    rows = draw_contaminated_rows(200, 30)[0].astype(np.float32)
    rows[:, 3] = np.random.default_rng(0).normal(0, 1e-30, 200)
    model, changed = pcakit.fit(rows, 2, robust=True), rows.copy()
    changed[:, 3] += 1e-12
    assert_array_equal(model.transform(changed), model.transform(rows))


def draw_long_tailed_rows(n, seed):
    rng = np.random.default_rng(seed)
    rows = draw_contaminated_rows(n, 12, share=0, seed=seed)[0] - 100
    return rows / np.sqrt(rng.chisquare(3, (n, 1)) / 3)  # multivariate t, 3 degrees of freedom


def test_a_long_tail_is_not_taken_for_contamination():
    tables = [draw_long_tailed_rows(1300, seed) for seed in range(5)]
    new = pd.concat(pcakit.fit(rows[:300], 2, robust=True).screen(rows[300:]) for rows in tables)
    assert new["outlier"].mean() <= 0.025
    for name in ("t2", "q"):
        assert 0.015 <= (new[name] > new[f"{name}_limit"]).mean() <= 0.09


@pytest.mark.parametrize("share", [0.1, 0.2])
def test_contamination_just_outside_the_fence_is_not_taken_for_a_tail(share):
    rng, outlier_count = np.random.default_rng(0), int(400 * share)
    rows = rng.standard_normal((400, 12))
    rows[np.arange(outlier_count), rng.integers(12, size=outlier_count)] += 10
    flags = pcakit.fit(rows, 2, robust=True).screen(rows)["outlier"]
    assert flags[:outlier_count].mean() >= 0.95 and flags[outlier_count:].mean() <= 0.012


@pytest.mark.parametrize(("n", "p", "shift"), [(180, 13, 7), (300, 30, 8), (1000, 6, 6)])
def test_a_cluster_whose_distances_overlap_the_tail_does_not_turn_the_components(n, p, shift):
    rng, count = np.random.default_rng(0), n * 15 // 100
    rows = rng.standard_normal((n, p)) * np.r_[6, 4, np.ones(p - 2)]
    direction = np.r_[0, 0, np.ones(p - 2)] / np.sqrt(p - 2)
    rows[:count] += shift * direction
    model = pcakit.fit(rows, 2, scale="center", robust=True)
    assert abs(model.mean @ direction) < 0.25  # the classical mean is 0.9 or more
    assert np.abs(direction @ model.weights).max() < 0.1
    flags = model.screen(rows)
    assert flags["extreme"][:count].mean() >= 0.9 and flags["outlier"][count:].mean() <= 0.012


def test_faults_are_caught_in_a_table_with_a_skewed_column():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((1500, 2)) @ rng.standard_normal((2, 8))
    rows += rng.standard_normal(rows.shape)
    rows[:, 0] = rng.lognormal(0, 2, 1500) * (rng.random(1500) < 0.35)
    model, new = pcakit.fit(rows[:1000], 2, robust=True), rows[1000:]
    shifts = 10 * rows.std(axis=0) * np.eye(8)[rng.integers(8, size=500)]
    assert model.screen(new + shifts)["outlier"].mean() >= 0.95


def test_normal_rows_give_the_classical_fit():
    rows, _ = draw_contaminated_rows(400, 6, share=0)
    expected = compute_expected_pca(rows, "center")[0][:2]
    assert_allclose(pcakit.fit(rows, 2, scale="center", robust=True).eigenvalues, expected, 0.01)


def test_a_rare_answer_does_not_make_an_outlier():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.standard_normal((400, 8)), np.zeros(400)])
    rows[:60, 8] = rng.geometric(0.5, 60)
    assert pcakit.fit(rows, 2, robust=True).screen(rows)["outlier"].mean() <= 0.04
