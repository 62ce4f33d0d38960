import numpy as np
import pandas as pd
import pytest
from known import generate_planted, generate_signal
from numpy.testing import assert_allclose
from scipy import sparse, stats

import pcakit


def draw_factor_rows(n, p, rank, seed):
    rng = np.random.default_rng([seed, p])
    loadings = rng.standard_normal((rank, p)) * np.linspace(1.5, 1, rank)[:, None]
    return rng.standard_normal((n, rank)) @ loadings + 0.3 * rng.standard_normal((n, p)) + 10


def compute_rates(table):
    return [(table[test] > table[f"{test}_limit"]).mean() for test in ("t2", "q")]


@pytest.mark.parametrize("scale", ["center", "standard"])
@pytest.mark.parametrize(
    ("n", "p", "rank", "table_count"),
    [(12, 6, 2, 100), (45, 300, 2, 25), (1000, 20, 3, 5)],
)
def test_each_limit_holds_its_rate(n, p, rank, table_count, scale):
    rates, flagged_table_count = [], 0
    for seed in range(table_count):
        rows = draw_factor_rows(n + 200, p, rank, seed)
        analysis = pcakit.analyze(rows[:n], rank, scale=scale)
        rates.append(
            compute_rates(analysis.outliers) + compute_rates(analysis.model.screen(rows[n:]))
        )
        flagged_table_count += analysis.outliers["outlier"].any()
    assert_allclose(np.mean(rates, axis=0), 0.055, atol=0.025)
    assert flagged_table_count <= stats.binom.ppf(0.995, table_count, 0.05)


@pytest.mark.parametrize("scale", ["center", "standard"])
def test_new_rows_hold_their_rate_when_noise_is_kept_in_wide_data(scale):
    rates = []
    for seed in range(15):
        rows = draw_factor_rows(240, 400, 2, seed) + np.random.default_rng(seed).normal(
            0, 2, (240, 400)
        )
        model = pcakit.analyze(rows[:40], 12, scale=scale).model
        rates.append(compute_rates(model.screen(rows[40:])))
    assert_allclose(np.mean(rates, axis=0), 0.055, atol=0.025)


def test_limits_hold_with_only_part_of_the_spectrum():
    rows = draw_factor_rows(3000, 600, 3, 0)
    analysis = pcakit.analyze(rows[:1500], 3, memory="12MB")
    assert not analysis.model.complete
    rates = compute_rates(analysis.outliers) + compute_rates(analysis.model.screen(rows[1500:]))
    assert_allclose(rates, 0.055, atol=0.025)


def test_ten_rows_have_the_beta_limit_and_new_ones_the_f_limit():
    rows = np.random.default_rng(0).standard_normal((10, 5))
    analysis = pcakit.analyze(rows, 2)
    assert analysis.outliers["t2_limit"].iloc[0] == pytest.approx(4.66, abs=0.005)
    assert analysis.model.screen(rows)["t2_limit"].iloc[0] == pytest.approx(11.04, abs=0.005)


@pytest.mark.parametrize("scale", ["center", "standard"])
@pytest.mark.parametrize("size", [8, 100, 1e6])
@pytest.mark.parametrize(("n", "p"), [(20, 8), (60, 10), (40, 300)])
def test_a_gross_outlier_is_not_masked(n, p, size, scale):
    rows = draw_factor_rows(n, p, 2, 1)
    rows[7, : 1 + p // 20] += size
    analysis = pcakit.analyze(rows, 2, scale=scale)
    assert analysis.outliers["outlier"].iloc[7]
    assert analysis.outlier_reasons["sample"].iloc[0] == 7


def test_reasons_name_the_variable_in_original_units():
    table = pd.DataFrame(10 ** (draw_factor_rows(300, 30, 2, 0) / 5)).add_prefix("m")
    good = table.loc[5, "m3"]
    table.loc[5, "m3"] *= 10
    analysis = pcakit.analyze(table, 2, log=10, scale="center")
    reason = analysis.outlier_reasons.iloc[0]
    assert (reason["sample"], reason["variable"], reason["test"]) == (5, "m3", "q")
    assert reason["value"] == pytest.approx(10 * good)
    assert reason["expected"] == pytest.approx(good, rel=0.5)
    assert_allclose(
        analysis.contributions(5)[["t2", "q"]].sum(),
        analysis.outliers.loc[5, ["t2", "q"]].astype(float),
    )
    assert "m3" in analysis.findings[-1]
    with pytest.raises(pcakit.PcakitError, match="no sample 'x'"):
        analysis.contributions("x")


def test_limits_are_frozen_in_the_saved_model(tmp_path):
    rows = draw_factor_rows(80, 12, 2, 0)
    analysis = pcakit.analyze(rows[:60], 2)
    before, new = analysis.outliers.copy(), rows[60:]
    new[3, 4] += 20
    analysis.model.save(tmp_path / "model.npz")
    actual = pcakit.load(tmp_path / "model.npz").screen(new)
    pd.testing.assert_frame_equal(actual, analysis.model.screen(new))
    pd.testing.assert_frame_equal(analysis.outliers, before)
    assert list(actual.columns) == ["t2", "t2_limit", "q", "q_limit", "extreme", "outlier"]
    assert list(np.flatnonzero(actual["outlier"])) == [3]


@pytest.mark.parametrize(
    "rows",
    [
        generate_signal(30, 4),
        generate_signal(6, 40),
        generate_planted(30, 8, [3, 2, 1])[0],
        generate_signal(2, 3),
    ],
)
def test_no_residual_flags_nothing_for_q(rows):
    analysis = pcakit.analyze(rows, min(rows.shape))
    actual = analysis.outliers
    assert actual["q_limit"].isna().all()
    assert actual["q"].max() < 1e-20
    assert not actual["outlier"].any()
    assert analysis.model.screen(rows)["q_limit"].isna().all()


def draw_rows(distribution, n, p, seed):
    rng = np.random.default_rng(seed)
    draw = {
        "uniform": lambda *shape: rng.uniform(-1, 1, shape),
        "lognormal": lambda *shape: rng.lognormal(0, 0.7, shape),
        "student": lambda *shape: rng.standard_t(4, shape),
    }[distribution]
    return draw(n, 3) @ rng.standard_normal((3, p)) + 0.5 * draw(n, p)


@pytest.mark.parametrize("distribution", ["uniform", "lognormal", "student"])
@pytest.mark.parametrize("alpha", [0.05, 0.01])
def test_limits_hold_their_rate_on_rows_that_are_not_normal(distribution, alpha):
    rows = draw_rows(distribution, 30_000, 10, 0)
    analysis = pcakit.analyze(rows[:10_000], 3, alpha=alpha)
    for table in (analysis.outliers, analysis.model.screen(rows[10_000:])):
        assert_allclose(compute_rates(table), alpha, rtol=0.4)
        assert table["outlier"].mean() < 0.03


def test_limits_hold_their_rate_on_real_tables(real):
    rates = []
    for name in ("biopsy", "bus", "cpus", "gilgais", "liver", "nox", "olitos", "quakes"):
        rows = pd.read_csv(real / f"{name}.csv", index_col=0).select_dtypes("number").dropna()
        rows, rng = rows.to_numpy(float), np.random.default_rng(0)
        folds, clean, faulty = rng.permutation(len(rows)) % 3, [], []
        for fold in range(3):
            model, new = pcakit.analyze(rows[folds != fold], 2).model, rows[folds == fold]
            is_moved = rng.random(new.shape).argsort(axis=1) < max(new.shape[1] // 10, 1)
            clean.append(model.screen(new))
            faulty.append(model.screen(new + is_moved * 10 * model.scaling.sd))
        clean, faulty = pd.concat(clean), pd.concat(faulty)
        rates.append([*compute_rates(clean), clean["outlier"].mean(), faulty["outlier"].mean()])
    rates = np.array(rates)
    assert ((rates[:, :2] >= 0.015) & (rates[:, :2] <= 0.09)).all()
    assert rates[:, 2].mean() <= 0.012 and rates[:, 2].max() <= 0.04
    assert rates[:, 3].mean() >= 0.95


def test_a_verdict_does_not_depend_on_the_other_rows():
    rows = draw_rows("student", 160, 8, 1)
    model, new = pcakit.analyze(rows[:100], 2).model, rows[100:] * np.linspace(1, 4, 60)[:, None]
    together = model.screen(new)
    assert 0 < together["outlier"].sum() < together["extreme"].sum()
    alone = pd.concat([model.screen(row[None]) for row in new], ignore_index=True)
    pd.testing.assert_frame_equal(alone, together)


def test_one_gross_training_row_does_not_mask_new_faults():
    rows = draw_factor_rows(31, 10, 2, 0)
    rows[0, 3] += 6
    rows[30, 5] += 6
    assert pcakit.analyze(rows[:30], 2, scale="center").model.screen(rows[30:])["outlier"].all()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_constant_column_that_moves_flags_the_row(container):
    rows = np.column_stack([draw_factor_rows(63, 6, 2, 0), np.zeros(63), np.full(63, 0.1)])
    new = np.tile(rows[:60].mean(axis=0), (4, 1))
    new[1, 6], new[2, 7], new[3, 6:] = 100, 0.11, (1e-12, np.float32(0.1))
    table = pcakit.analyze(container(rows[:60]), 2).model.screen(container(new))
    assert table["outlier"].tolist() == [False, True, True, False]


def test_a_rare_species_is_no_outlier_where_rare_species_are_common(real):
    counts = pd.read_csv(real / "trees.csv", index_col=0).to_numpy()
    model, new = pcakit.analyze(counts[::2], 2, scale="center").model, counts[1::2].copy()
    absent = np.flatnonzero(model.scaling.sd == 0)
    assert new[:, absent].any(axis=1).mean() > 0.5
    assert model.screen(new)["outlier"].mean() < 0.1
    new[:, absent[0]] = 100
    assert model.screen(new)["outlier"].all()


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
def test_a_row_with_too_few_observed_cells_has_no_verdict():
    rows = np.column_stack([draw_factor_rows(63, 10, 2, 0), np.ones(63)])
    new = rows[60:].copy()
    new[0, :10] = new[1, :8] = new[2, :3] = np.nan
    table = pcakit.analyze(rows[:60], 2).model.screen(new)
    assert (
        table["outlier"].isna().tolist() == table["extreme"].isna().tolist() == [True, True, False]
    )
    assert np.isnan(table["t2"][0])


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
@pytest.mark.parametrize(("rank", "training_share"), [(0, 0.2), (3, 0.2), (3, 0)])
def test_limits_hold_their_rate_with_missing_values(rank, training_share):
    rates = []
    for seed in range(5):
        rows, draws = (
            draw_factor_rows(700, 16, rank, seed),
            np.random.default_rng(seed).random((700, 16)),
        )
        analysis = pcakit.analyze(np.where(draws < training_share, np.nan, rows)[:200], 3)
        new = (rows[200:], np.where(draws < 0.3, np.nan, rows)[200:])
        tables = (analysis.outliers, *map(analysis.model.screen, new))
        rates.append([compute_rates(table) for table in tables])
    assert 0.015 <= np.mean(rates, axis=0).min() <= np.mean(rates, axis=0).max() <= 0.09


def test_limits_follow_the_kind_of_weights():
    rows, weights = draw_factor_rows(60, 8, 2, 0), np.arange(60) % 3

    def get_limits(data, **options):
        analysis = pcakit.analyze(data, 2, scale="center", **options)
        tables = (analysis.outliers.iloc[[1]], analysis.model.screen(rows[:1]))
        return np.ravel([table[["t2_limit", "q_limit"]] for table in tables])

    as_frequencies = get_limits(rows, sample_weight=weights, weight_kind="frequency")
    assert_allclose(as_frequencies, get_limits(np.repeat(rows, weights, axis=0)))
    equal_survey = get_limits(rows, sample_weight=np.full(60, 1000))
    assert_allclose(equal_survey, get_limits(rows), rtol=0.05)


def test_a_stream_gets_the_limits_of_the_same_rows_in_memory():
    rows = draw_rows("lognormal", 150, 8, 0)
    streamed, expected = pcakit.analyze(np.array_split(rows, 4), 2), pcakit.analyze(rows, 2)
    pd.testing.assert_frame_equal(streamed.outliers, expected.outliers, check_index_type=False)
    pd.testing.assert_frame_equal(streamed.model.screen(rows), expected.model.screen(rows))


def test_alpha_is_refused_where_there_are_no_limits():
    with pytest.raises(pcakit.PcakitError, match="no effect"):
        pcakit.fit(generate_signal(20, 4), 2, alpha=0.01)
