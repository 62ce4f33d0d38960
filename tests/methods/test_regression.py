"""Principal component regression, against R's pls and scikit-learn's pipeline."""

import warnings

import numpy as np
import pandas as pd
import pytest
from known import SCALES, generate_signal, read_r_blocks, read_r_table, scale_rows
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pcakit
from pcakit import PcakitError, PcakitWarning
from pcakit.fitting.regression import leave_one_out


def draw_problem(n=120, p=8, seed=0):
    rows = generate_signal(n, p, rank=3, seed=seed)
    rng = np.random.default_rng(seed)
    return rows, rows @ rng.standard_normal(p) + 5 + rng.standard_normal(n)


@pytest.mark.parametrize("name", ["gasoline", "longley"])
@pytest.mark.parametrize("scale", ["standard", "center"])
def test_matches_r(reference, name, scale):
    block = read_r_blocks(reference, name)["pcr"][scale]
    options = {"cv": "loo", "scale": scale, "max_components": len(block["intercept"])}
    for k in (2, len(block["intercept"])):
        result = pcakit.regress(reference / f"{name}.csv", block["response"], k, **options)
        column = {
            key: np.array(block[key])[:, k - 1]
            for key in ("coefficients", "fitted", "loo_predictions")
        }
        assert list(result.coefficients.index) == block["variables"]
        assert_allclose(result.coefficients * block["x_scale"], column["coefficients"], 1e-7, 1e-11)
        assert_allclose(result.intercept, block["intercept"][k - 1], 1e-8)
        assert_allclose(result.rmsecv, block["rmsep_loo"], 1e-8)
        assert_allclose(result.predictions["cross_validated"], column["loo_predictions"], 1e-10)
        with warnings.catch_warnings(action="ignore", category=PcakitWarning):
            assert_allclose(
                result.predict(read_r_table(reference, name, block)), column["fitted"], 1e-10
            )
        errors = result.performance.iloc[0]
        assert_allclose(errors["rmse"], block["rmse_train"][k - 1], 1e-8)
        assert_allclose(errors["rmsecv_of_mean"], block["rmsep_loo_intercept_only"], 1e-10)
    chosen = pcakit.regress(reference / f"{name}.csv", block["response"], **options)
    assert chosen.n_components == np.argmin(block["rmsep_loo"]) + 1


@pytest.mark.parametrize(("n", "p", "cv"), [(120, 8, 5), (120, 8, 23), (30, 60, 4)])
def test_folds_agree_with_a_refitted_pipeline(n, p, cv):
    rows, target = draw_problem(n, p)
    result = pcakit.regress(rows, target, 4, cv)
    split = PredefinedSplit(result.predictions["fold"])
    assert split.get_n_splits() == cv
    for k in (1, 4):
        steps = make_pipeline(StandardScaler(), PCA(k, svd_solver="full"), LinearRegression())
        errors = cross_val_predict(steps, rows, target, cv=split) - target
        assert_allclose(result.rmsecv[k], np.sqrt(np.mean(errors**2)), 1e-9)


@pytest.mark.parametrize("scale", SCALES)
def test_every_scaling_is_least_squares_on_its_scores(scale):
    rows, target = draw_problem()
    scores = np.linalg.svd(scale_rows(rows, scale), full_matrices=False)[0][:, :3]
    level = 0 if scale == "none" else target.mean()
    result = pcakit.regress(rows, target, 3, scale=scale)
    assert_allclose(
        rows @ result.coefficients + result.intercept, level + scores @ scores.T @ target
    )
    by_rows = pcakit.regress(rows, target, 3, scale=scale, solver="svd")
    assert_allclose(result.rmsecv, by_rows.rmsecv, 1e-9)


def test_far_from_the_origin_and_nearly_collinear():
    rng = np.random.default_rng(0)
    u, v = rng.integers(-50, 50, (2, 200)).astype(float)
    rows = np.column_stack([u + v / 2**18, u - v / 2**18]) + 2**20
    result = pcakit.regress(rows, v, scale="center")
    assert result.n_components == 2 and result.rmsecv[2] < 1e-6
    assert_allclose(result.coefficients, [2**17, -(2**17)], 1e-8)


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
@pytest.mark.parametrize("options", [{"impute_rank": 2}, {"normalize": "pqn", "impute_rank": 1}])
@pytest.mark.parametrize("has_missing", [True, False])
def test_a_fold_is_predicted_as_if_its_rows_were_new(options, has_missing):
    rows, target = draw_problem(40)
    rows = rows + 200
    if has_missing:
        rows[np.arange(0, 40, 2), np.arange(20) % 8] = np.nan
    result = pcakit.regress(rows, target, 3, cv=4, **options).predictions
    test = (result["fold"] == 2).to_numpy()
    alone = pcakit.regress(rows[~test], target[~test], 3, cv=2, **options)
    assert_allclose(result["cross_validated"][test], alone.predict(rows[test]), 1e-9)


def test_replicates_stay_together():
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.standard_normal((20, 40)), 3, axis=0) + 0.01 * rng.standard_normal(
        (60, 40)
    )
    table = pd.DataFrame(rows).add_prefix("x")
    table["y"], table["wine"] = np.repeat(rng.standard_normal(20), 3), np.repeat(range(20), 3)
    grouped = pcakit.regress(table, "y", cv=5, cv_group="wine")
    assert grouped.predictions["fold"].groupby(table["wine"]).nunique().eq(1).all()
    assert grouped.performance.loc["y", "q2"] < 0.2
    assert pcakit.regress(table, "y", cv=5, exclude="wine").performance.loc["y", "q2"] > 0.9
    each = pcakit.regress(
        rows, table["y"], 2, cv="loo", cv_group=table["wine"].astype(str).tolist()
    )
    assert each.predictions["fold"].max() == 20


def draw_replicates():
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.standard_normal((30, 60)), 3, axis=0) + rng.normal(0, 0.05, (90, 60))
    table = pd.DataFrame(rows).add_prefix("x").assign(y=np.repeat(rng.standard_normal(30), 3))
    return table, np.repeat([f"specimen {number}" for number in range(30)], 3)


@pytest.mark.parametrize("route", ["index", "column", "file"])
def test_rows_with_one_sample_name_share_a_fold(route, tmp_path):
    table, names = draw_replicates()
    data = table.set_axis(pd.Index(names, name="sample"))
    if route == "file":
        data.to_csv(data := tmp_path / "replicates.csv")
    result = pcakit.regress(data.reset_index() if route == "column" else data, "y")
    assert (result.predictions["fold"].to_numpy().reshape(30, 3).std(axis=1) == 0).all()
    assert result.performance.loc["y", "q2"] < 0.3
    assert not any("nearly identical" in note for note in result.notes)


def test_nearly_identical_rows_get_a_caution_whose_remedy_removes_it():
    table, names = draw_replicates()
    table = table.set_axis([f"run{number}" for number in range(90)]).assign(origin=names)
    (note,) = [note for note in pcakit.regress(table, "y").notes if "nearly identical" in note]
    assert note.kind == "caution" and note.remedies[0] == {"cv_group": "origin"}
    remedied = pcakit.regress(table, "y", **note.remedies[0])
    assert remedied.performance.loc["y", "q2"] < 0.3
    assert not any("nearly identical" in note for note in remedied.notes)
    assert not any("nearly identical" in note for note in pcakit.regress(*draw_problem()).notes)


@pytest.mark.parametrize("scale", ["standard", "center", "pareto", "none"])
@pytest.mark.parametrize(("n", "p"), [(60, 8), (30, 200), (60, 80), (70, 55)])
def test_downdating_equals_refitting(n, p, scale, monkeypatch):
    monkeypatch.setattr(leave_one_out, "MIN_RANK_PER_VECTOR", 2)  # so that the larger two iterate
    rows, target = draw_problem(n, p)
    rows[5, 2] += 1e4  # too large a share of its column to subtract
    options = {"scale": scale, "sample_weight": 1 + np.arange(n) % 3, "max_components": 7}
    actual = pcakit.regress(rows, target, 7, "loo", **options).validation.predictions
    expected = pcakit.regress(
        rows, target, 7, "loo", solver="svd", **options
    ).validation.predictions
    assert_allclose(actual, expected, atol=1e-7 * target.std())


def test_a_search_that_goes_on_reuses_the_downdated_predictions():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((70, 45))
    target = rows.sum(axis=1)
    actual, expected = (pcakit.regress(rows, target, cv="loo", solver=s) for s in ("auto", "svd"))
    assert len(actual.rmsecv) == 45
    assert_allclose(actual.rmsecv, expected.rmsecv, atol=1e-9)


def test_a_weight_of_two_is_the_row_twice():
    rows, target = draw_problem(30)
    weights = np.arange(30) % 3
    twice = np.repeat(np.arange(30), weights)
    result = pcakit.regress(rows, target, 3, "loo", sample_weight=weights)
    expected = pcakit.regress(rows[twice], target[twice], 3, "loo", cv_group=twice)
    assert_allclose(result.coefficients, expected.coefficients)
    assert_allclose(result.rmsecv, expected.rmsecv)


def test_several_targets_and_a_saved_model(tmp_path):
    rows, target = draw_problem()
    table = pd.DataFrame(rows, columns=list("abcdefgh")).assign(y=target, z=rows[:, 0] * 1000)
    both = pcakit.regress(table, ["y", "z"], 3)
    alone = pcakit.regress(table.drop(columns="z"), "y", 3)
    assert_allclose(both.coefficients["y"], alone.coefficients)
    assert_allclose(both.rmsecv["y"], alone.rmsecv)
    both.model.save(tmp_path / "model.npz")
    loaded = pcakit.load(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(loaded.predict(table.iloc[:9, ::-1]), both.predict(table[:9]))
    assert alone.predict(rows[:1]).shape == (1,) and alone.predict(table[:4]).name == "y"


@pytest.mark.parametrize("kind", ["sparse", "batches", "dask", "polars"])
@pytest.mark.parametrize("shape", [(120, 8), (30, 60)])
def test_every_kind_of_data(kind, shape):
    rows, target = draw_problem(*shape)
    data = {
        "sparse": lambda: sparse.csr_array(rows),
        "batches": lambda: iter(np.array_split(rows, 4)),
        "dask": lambda: pytest.importorskip("dask.array").from_array(rows, chunks=(20, -1)),
        "polars": lambda: pytest.importorskip("polars").DataFrame(rows),
    }[kind]
    result, expected = pcakit.regress(data(), target, 3), pcakit.regress(rows, target, 3)
    assert_allclose(result.rmsecv, expected.rmsecv, 1e-8)
    assert_allclose(np.asarray(result.predict(data())), expected.predictions["fitted"], 1e-8)


def test_new_rows_outside_the_model_are_flagged():
    rows, target = draw_problem(345, 200)
    result = pcakit.regress(rows[:45], target[:45], 3)
    new = rows[45:].copy()
    flags = result.screen(new)
    assert 0.005 < (flags["q"] > flags["q_limit"]).mean() < 0.15 and flags["outside"].sum() <= 3
    new[7, ::2] += 10
    with pytest.warns(PcakitWarning, match="extrapolates for 1 row .*: 7"):
        result.predict(new[:10])


def test_more_components_are_tried_while_they_help():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((400, 50))
    assert pcakit.regress(rows, rows.sum(axis=1)).n_components == 50


def test_rows_without_a_target_and_a_series_in_another_order():
    rows, target = draw_problem()
    table = pd.DataFrame(rows, [f"s{row}" for row in range(120)], list("abcdefgh"))
    known = pd.Series(target, table.index, name="y").mask(table.index == "s3")
    with pytest.warns(PcakitWarning, match="1 row with no value to predict: s3"):
        result = pcakit.regress(table, known[::-1], 2)
    expected = pcakit.regress(np.delete(rows, 3, axis=0), np.delete(target, 3), 2)
    assert_allclose(result.coefficients, expected.coefficients)


def test_one_variable_a_constant_and_three_rows():
    result = pcakit.regress(np.array([[1.0, 7], [2, 7], [4, 7]]), [3, 5, 9])
    assert_allclose([*result.coefficients, result.intercept], [2, 0, 1], atol=1e-12)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("nothing", {}, "nothing"),
        ("kind", {}, "holds 'u' in row"),
        ([1.0, 2.0], {}, "2 values and the data has 20 rows"),
        (np.ones(20), {}, "same in every row"),
        ("a", {"cv": 1}, "2 or more, or loo"),
        ("a", {"n_components": 9}, "impossible"),
        ("a", {"cv_group": np.zeros(20)}, "one group"),
    ],
)
def test_bad_input_is_named(target, options, message):
    table = pd.DataFrame(generate_signal(20, 3), columns=list("abc")).assign(kind=["u", "v"] * 10)
    with pytest.raises(PcakitError, match=message):
        pcakit.regress(table, target, **options)


@pytest.mark.filterwarnings("ignore::pcakit.PcakitWarning")
def test_a_missing_code_in_an_array_of_targets_stops_the_fit():
    rows, target = draw_problem()
    target = 50 + target / target.std()
    target[4] = -999
    with pytest.raises(PcakitError, match="999") as error:
        pcakit.regress(rows, target, 2)
    assert len(pcakit.regress(rows, target, 2, **error.value.remedies[0]).predictions) == 119
