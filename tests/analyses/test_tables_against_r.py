"""The tables of an analysis against FactoMineR, psych, stats and rrcov."""

import numpy as np
import pytest
from known import align_signs, read_r_blocks, read_r_table
from numpy.testing import assert_allclose

import pcakit
from pcakit.diagnostics.adequacy import adequacy
from pcakit.diagnostics.rotation import rotate
from pcakit.fitting.limits.theory import build_new_row_quantiles, build_training_quantiles

WITH_ROWS = ["decathlon", "iris", "usarrests"]
FACTOMINER = [*WITH_ROWS, "amino_acids", "sacurine", "worldbank_2009", "worldbank_2022"]
SCREENED = [*WITH_ROWS, "bushfire", "gasoline", "hbk", "sacurine"]


def assert_close(actual, expected, tolerance=1e-8):
    assert_allclose(np.asarray(actual), np.asarray(expected), rtol=tolerance, atol=tolerance)


def analyze_reference(reference, name, variables, k, **options):
    return pcakit.analyze(reference / f"{name}.csv", k, columns=variables, **options)


def fit_reference(reference, name):
    if name == "harman74":
        return pcakit.from_matrix(reference / "harman74.csv", n_samples=145)
    return pcakit.fit(
        read_r_table(reference, name, read_r_blocks(reference, name)["prcomp"]["standard"])
    )


def sort_components(loadings):
    loadings = np.array(loadings)
    loadings = loadings[:, np.argsort(-np.sum(loadings**2, axis=0))]
    return loadings * np.sign(loadings.sum(axis=0))


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        *((name, "standard") for name in FACTOMINER),
        ("usarrests", "center"),
        ("usarrests", "row_weights"),
    ],
)
def test_cos2_and_contributions(reference, name, variant):
    block = read_r_blocks(reference, name)["factominer"][variant]
    analysis = pcakit.analyze(
        read_r_table(reference, name, block),
        len(block["var_cos2"][0]),
        scale="center" if variant == "center" else "standard",
        sample_weight=block.get("row_weights") and np.array(block["row_weights"]) * 50,
    )
    assert_close(analysis.variable_cos2, block["var_cos2"])
    assert_close(analysis.variable_contributions, block["var_contrib"])
    assert_close(analysis.sample_cos2, block["ind_cos2"])
    assert_close(analysis.sample_contributions, block["ind_contrib"])


@pytest.mark.parametrize("variant", ["standard", "supplementary_rows"])
def test_associations_and_supplementary_rows(reference, variant):
    block = read_r_blocks(reference, "decathlon")["factominer"][variant]
    supplementary = block.get("ind_sup_names", [])
    analysis = analyze_reference(
        reference, "decathlon", block["variables"], 5, supplementary=supplementary
    )
    n = len(block["samples"])
    factor = np.sqrt(n / (n - 1))  # FactoMineR divides by n
    signs = np.sign(np.sum(analysis.scores.to_numpy() * block["ind_coord"], axis=0))
    assert_close(analysis.scores * signs * factor, block["ind_coord"])
    actual = analysis.associations.set_index(["column", "component"])
    for column, expected in zip(block["quanti_sup_names"], block["quanti_sup_cor"], strict=True):
        assert_close(actual.loc[column, "correlation"][:5] * signs, expected)
        assert_close(actual.loc[column, "effect"][:5], np.square(expected))
    assert_close(actual.loc["Competition", "effect"][:5], block["quali_sup_eta2"][0])
    described = block["dimdesc"][0]["quanti"]
    p_value = described["values"][described["rows"].index("Points")][1]
    assert actual.loc[("Points", "PC1"), "p_value"] == pytest.approx(p_value, rel=1e-8, abs=0)
    categories = analysis.categories.set_index("category")
    for row, category in enumerate(block["quali_sup_names"]):
        assert_close(categories.loc[category, "v_test"][:5] * signs, block["quali_sup_v_test"][row])
        assert_close(
            categories.loc[category, "mean"][:5] * signs * factor, block["quali_sup_coord"][row]
        )
    if supplementary:
        assert list(analysis.supplementary_scores.index) == supplementary
        assert_close(analysis.supplementary_scores * signs * factor, block["ind_sup_coord"])
        assert_close(analysis.supplementary_cos2, block["ind_sup_cos2"])


def test_the_p_value_of_many_categories(reference):
    block = read_r_blocks(reference, "amino_acids")["factominer"]["standard"]
    actual = analyze_reference(reference, "amino_acids", block["variables"], 5).associations
    actual = actual[actual["column"] == "class"]
    expected = [item["quali"]["values"][0] for item in block["dimdesc"][:2]]
    assert_close(actual[["effect", "p_value"]][:2], expected)


def test_octane_sits_on_a_discarded_component(reference):
    analysis = pcakit.analyze(
        reference / "gasoline.csv", "variance", scale="center", exclude="octane"
    )
    best = analysis.associations.sort_values("effect").iloc[-1]
    assert analysis.model.n_components < 4
    assert (best["component"], best["effect"]) == ("PC4", pytest.approx(0.5, abs=0.02))
    assert any("octane" in text and "not kept" in text for text in analysis.findings)


@pytest.mark.parametrize("name", [*WITH_ROWS, "harman74"])
def test_adequacy(reference, name):
    blocks, actual = (
        read_r_blocks(reference, name)["adequacy"],
        adequacy(fit_reference(reference, name)),
    )
    assert_close(actual.kmo, blocks["kmo"]["overall"])
    assert_close(actual.variable_kmo, blocks["kmo"]["per_variable"])
    assert_close(actual.bartlett_statistic, blocks["bartlett"]["chisq"])
    assert actual.bartlett_df == blocks["bartlett"]["df"]
    assert actual.bartlett_p == pytest.approx(blocks["bartlett"]["p_value"], rel=1e-8, abs=0)


@pytest.mark.parametrize("scale", ["standard", "center", "none", "pareto", "range"])
def test_adequacy_does_not_depend_on_the_scaling(reference, scale):
    actual = pcakit.analyze(reference / "usarrests.csv", scale=scale).adequacy
    assert_close(actual.kmo, read_r_blocks(reference, "usarrests")["adequacy"]["kmo"]["overall"])


@pytest.mark.parametrize(
    ("name", "reason"), [("gasoline", "more samples"), ("worldbank_2009", "rank")]
)
def test_adequacy_says_why_it_cannot_be_had(reference, name, reason):
    actual = pcakit.analyze(reference / f"{name}.csv").adequacy
    assert np.isnan(actual.kmo)
    assert reason in actual.reason


@pytest.mark.parametrize("name", [*WITH_ROWS, "harman74"])
def test_rotated_loadings(reference, name):
    blocks, model = read_r_blocks(reference, name)["rotation"], fit_reference(reference, name)
    k = len(blocks["promax"]["rotmat"])
    for variant, normalize in (("varimax_converged", True), ("varimax_raw_converged", False)):
        actual = rotate(model, "varimax", k, normalize=normalize).loadings
        assert_close(actual, sort_components(blocks[variant]["loadings"]), 1e-6)
    # R's promax starts from a varimax that has stopped early.
    assert_close(
        sort_components(rotate(model, "promax", k).loadings),
        sort_components(blocks["promax"]["loadings"]),
        5e-3,
    )


@pytest.mark.parametrize("method", ["varimax", "promax"])
@pytest.mark.parametrize("name", WITH_ROWS)
def test_rotations_against_psych(reference, name, method):
    block = read_r_blocks(reference, name)["principal"][method]
    analysis = pcakit.analyze(read_r_table(reference, name, block), len(block["components"]))
    rotation = analysis.rotate(method)
    assert_close(analysis.communalities, block["communality"])
    assert_close(rotation.loadings, block["loadings"], 5e-3)
    assert_close(rotation.scores, block["scores"], 2e-2)
    assert_close(rotation.variance["variance"], block["ss_loadings"], 5e-3)
    assert_close(rotation.scores.cov(), rotation.component_correlations)
    if method == "promax":
        assert_close(rotation.component_correlations, block["phi"], 5e-3)
        assert_close(rotation.structure, block["structure"], 5e-3)


@pytest.mark.parametrize("name", SCREENED)
def test_distances_and_their_textbook_limits(reference, name):
    blocks = read_r_blocks(reference, name)
    ((scale, block),) = blocks["t2_q"].items()
    table = read_r_table(reference, name, block)
    analysis = pcakit.analyze(table, block["k"], scale=scale)
    actual, distances = analysis.outliers, blocks["distances"][scale]
    assert_close(align_signs(analysis.scores, distances["scores"]), distances["scores"])
    assert_close(actual["t2"], block["t2"])
    assert_close(actual["q"], block["q"])
    assert_close(np.sqrt(actual["q"]), distances["orthogonal_distance"])
    for build_quantiles, key in (
        (build_training_quantiles, "t2_limit_beta"),
        (build_new_row_quantiles, "t2_limit_new"),
    ):
        assert_close(build_quantiles(analysis.model, len(table))[0](0.05), block[key][0])
