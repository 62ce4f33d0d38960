"""Fits whose answers are known by hand or from R, and what a model does."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from known import (
    CROSS,
    FIVE_POINTS,
    SCALES,
    align_signs,
    generate_planted,
    generate_signal,
    read_r_blocks,
    read_r_table,
    scale_rows,
)
from numpy.testing import assert_allclose, assert_array_equal

import pcakit
from pcakit import PcakitError

R_TABLES = ["usarrests", "iris", "longley", "airquality", "decathlon", "gasoline", "sacurine"]
R_TABLES += ["metabolite_complete", "hbk", "bushfire", "amino_acids"]
R_TABLES += ["worldbank_2009", "worldbank_2022"]


def test_five_points():
    model = pcakit.fit(FIVE_POINTS, scale="center")
    assert_allclose(model.loadings @ model.loadings.T, [[3.7, 0.5], [0.5, 1]])
    assert_allclose(model.eigenvalues, [3.7896, 0.9104], atol=5e-5)
    assert_allclose(model.weights[:, 0], [0.9843, 0.1764], atol=5e-5)
    assert round(model.explained[0], 3) == 0.806


@pytest.mark.parametrize("scale", SCALES)
def test_identities(scale):
    rows = generate_signal(80, 7)
    model, table = pcakit.fit(rows, scale=scale), scale_rows(rows, scale)
    matrix, scores = table.T @ table / 79, model.transform(rows)
    assert_allclose(matrix @ model.weights, model.weights * model.eigenvalues, atol=1e-9)
    assert_allclose(model.weights.T @ model.weights, np.eye(7), atol=1e-12)
    assert_allclose(model.eigenvalues.sum(), np.trace(matrix))
    assert_allclose(scores.T @ scores / 79, np.diag(model.eigenvalues), atol=1e-9)
    assert_allclose(model.correlations, np.corrcoef(rows.T, scores.T)[:7, 7:], atol=1e-9)
    assert_allclose(model.inverse_transform(scores), rows)
    lost = (rows - model.inverse_transform(scores[:, :2])) / model.scaling.scale
    assert_allclose((lost**2).sum() / 79, model.eigenvalues[2:].sum())
    if scale == "standard":
        assert_allclose(model.loadings, model.correlations)


@pytest.mark.parametrize("solver", ["auto", "covariance", "gram"])
@pytest.mark.parametrize("name", R_TABLES)
def test_against_r(reference, name, solver):
    blocks = read_r_blocks(reference, name)
    for scale, block in {**blocks["prcomp"], **blocks.get("pareto", {})}.items():
        table = read_r_table(reference, name, block)
        model = pcakit.fit(table.to_numpy(), scale=scale, solver=solver)
        values = np.array(block["eigenvalues"])
        promised = np.count_nonzero(values > 1e-12 * values[0])
        assert_allclose(model.eigenvalues[:promised], values[:promised], rtol=1e-8)
        weights, scores = (np.array(block[part])[:, :promised] for part in ("weights", "scores"))
        k = weights.shape[1]
        assert_allclose(align_signs(model.weights[:, :k], weights), weights, atol=1e-8)
        actual = align_signs(model.transform(table.to_numpy())[:, :k], scores)
        assert_allclose(actual, scores, atol=1e-9 * np.abs(scores).max())


def test_published_matrix_against_r(reference):
    block = read_r_blocks(reference, "harman74")["eigen"]["correlation"]
    model = pcakit.from_matrix(reference / "harman74.csv", n_samples=145)
    assert_allclose(model.eigenvalues, block["eigenvalues"])
    assert_allclose(align_signs(model.weights, block["weights"]), block["weights"], atol=1e-10)
    assert (model.variables, model.n_samples) == (block["variables"], 145)


def test_matrix_with_one_triangle_and_bad_matrices():
    model = pcakit.from_matrix([[3.7, np.nan], [0.5, 1]], n_samples=5, mean=[3.2, 4])
    expected = pcakit.fit(FIVE_POINTS, scale="center").transform(FIVE_POINTS)
    assert_allclose(model.transform(FIVE_POINTS), expected)
    for matrix, cause in [
        ([[1, 0.5], [0.4, 1]], "not symmetric"),
        ([[1, 2], [2, 1]], "not positive"),
        (FIVE_POINTS, "square"),
    ]:
        with pytest.raises(PcakitError, match=cause):
            pcakit.from_matrix(matrix, n_samples=10)


@pytest.mark.parametrize(
    ("requested", "kept"), [(0.5, 1), (0.8, 2), ("90%", 3), ("kaiser", 2), (4, 4)]
)
def test_how_many(requested, kept):
    rows = generate_planted(50, 5, [5, 3, 1, 0.6, 0.4])[0]
    assert pcakit.fit(rows, requested, scale="center").weights.shape == (5, kept)


def test_a_fraction_of_a_large_matrix_needs_only_its_leading_part():
    spectrum = np.r_[np.geomspace(50, 5, 30), np.full(20, 0.01)]
    model = pcakit.fit(generate_planted(2500, 2500, spectrum)[0], 0.95, scale="center")
    assert model.n_components == np.argmax(np.cumsum(spectrum) >= 0.95 * spectrum.sum()) + 1
    assert model.convergence.solver == "krylov"


def test_columns_are_matched_by_name():
    table = pd.DataFrame(generate_signal(9, 3), columns=list("abc"), index=list("rstuvwxyz"))
    model = pcakit.fit(table, 1)
    scores = model.transform(table)
    assert scores.shape == (9, 1)
    pd.testing.assert_frame_equal(model.transform(table[["c", "a", "b"]].assign(d=1.5)), scores)
    assert_allclose(model.transform(table.to_numpy()), scores)
    assert model.inverse_transform(scores).axes[0].equals(table.index)
    with pytest.raises(PcakitError, match="b"):
        model.transform(table[["a", "c"]])
    with pytest.raises(PcakitError, match="3 variables"):
        model.transform(np.ones((2, 4)))


def test_results_keep_a_frames_own_index():
    table = pd.DataFrame(generate_signal(6, 3), columns=list("abc"))
    model = pcakit.fit(table)
    for index in (pd.Index(list("uuvvww")), pd.MultiIndex.from_product([[1, 2], list("xyz")])):
        pd.testing.assert_index_equal(model.transform(table.set_axis(index)).index, index)


def test_labelled_weights_follow_their_rows():
    table, counts = pd.DataFrame(generate_signal(9, 3), columns=list("abc")), pd.Series(range(9))
    model = pcakit.fit(table, sample_weight=counts[::-1])
    assert_allclose(model.mean, np.average(table, axis=0, weights=counts))


def test_rows_are_rebuilt_from_the_components_that_are_named():
    model = pcakit.fit(pd.DataFrame(CROSS, columns=["a", "b"]), scale="center")
    assert_allclose(model.inverse_transform(pd.DataFrame({"PC2": [3.0]})), [[0, 3]], atol=1e-12)


def test_a_model_is_immutable_and_holds_no_rows():
    model = pcakit.fit(generate_signal(20_000, 5))
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.weights = None
    with pytest.raises(ValueError, match="read-only"):
        model.eigenvalues[0] = 0
    assert len(pickle.dumps(model)) < 5000
    assert_array_equal(pickle.loads(pickle.dumps(model)).weights, model.weights)


@pytest.mark.parametrize(
    ("data", "keywords", "cause"),
    [
        ([], {}, "empty"),
        (np.empty((0, 3)), {}, "0 rows"),
        (np.empty((3, 0)), {}, "empty"),
        ([[1, 2]], {}, "1 row"),
        ([1, 2, 3], {}, "Reshape"),
        ([[1, 2], [3]], {}, "differ in length"),
        (np.full((9, 2), 0.1), {}, "constant"),
        (np.full((9000, 20), 0.1), {}, "constant"),
        ([[1, 2], [3, np.inf], [0, 1]], {}, "infinite value at row 2.*V2"),
        ([[1, 2], [3, np.nan], [0, 1]], {"missing": "error"}, "missing value.*row 2.*V2"),
        ([[1, 2], [3, "x"]], {}, "Row 2, column 2.*'x'"),
        (CROSS + 1j, {}, "Complex"),
        (CROSS * 1e200, {}, "too large"),
        (CROSS * 1e-200, {}, "too small"),
        (CROSS, {"n_components": 3}, "at most 2"),
        (CROSS, {"n_components": 0}, "1 or more"),
        (CROSS, {"n_components": 1.5}, "fraction"),
        (CROSS, {"scale": "auto"}, "standard"),
        (CROSS, {"colour": True}, "no option 'colour'"),
        (CROSS, {"sample_weight": np.full(100, 0.01), "weight_kind": "frequency"}, "sum to 1"),
        (CROSS, {"sample_weight": np.zeros(100)}, "sum to 0"),
        (CROSS, {"sample_weight": -np.ones(100)}, "zero or more"),
        (None, {}, "NoneType"),
        ("no such file.csv", {}, "no such file.csv"),
    ],
)
def test_bad_input_names_its_cause(data, keywords, cause):
    with pytest.raises(PcakitError, match=cause):
        pcakit.fit(data, **keywords)


def test_a_fit_loads_little_beside_numpy():
    program = (
        "import sys, numpy, pcakit; pcakit.fit(numpy.random.rand(9000, 40), 2); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"scipy", "pandas", "polars", "sklearn", "matplotlib", "rich"} & set(loaded)


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.int32, np.float32])
def test_a_missing_code_is_found_while_many_rows_are_scored(form, offset):
    rows = form(np.random.default_rng(0).integers(0, 90, (30_000, 20)) + float(offset))
    model = pcakit.fit(rows, 2)
    expected = model.transform(rows)
    rows[-2, 7] = -1234  # low, but no code
    assert_allclose(model.transform(rows)[:-2], expected[:-2], atol=1e-4)
    rows[-2, 7] = -999
    with pytest.raises(PcakitError, match=r"-999 at row 29999 .*V8"):
        model.transform(rows)
