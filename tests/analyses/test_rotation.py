"""Rotations from several starts, their use on new rows, and the table for a paper."""

import json

import numpy as np
import pandas as pd
import pytest
from known import generate_signal
from numpy.testing import assert_allclose

import pcakit
from pcakit.cli import run


@pytest.fixture(scope="module")
def items(real):
    return pd.read_csv(real / "bfi.csv", index_col=0).iloc[:, :25].dropna()


def compute_varimax_criterion(loadings):
    squares = np.asarray(loadings) ** 2
    return (squares / squares.sum(axis=1, keepdims=True)).var(axis=0).sum()


def test_oblimin_matches_gparotation(real, items):
    expected = json.loads((real / "answers.json").read_text())["bfi"]
    rotation = pcakit.analyze(items, 5, rotate="oblimin").rotation
    products = rotation.loadings.to_numpy().T @ expected["loadings"]
    order = np.abs(products).argmax(axis=0)
    signs = np.sign(products[order, range(5)])
    assert_allclose(rotation.loadings.iloc[:, order] * signs, expected["loadings"], atol=1e-5)
    correlations = rotation.component_correlations.iloc[order, order] * np.outer(signs, signs)
    assert_allclose(correlations, expected["component_correlations"], atol=1e-5)
    assert_allclose(rotation.scores.cov(), rotation.component_correlations, atol=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_varimax_escapes_a_local_optimum(cases, seed):
    model = pcakit.fit(cases / "varimax_local_optimum.csv", 6)
    loadings = pcakit.rotate(model, seed=seed).loadings
    assert compute_varimax_criterion(loadings) == pytest.approx(0.37444, abs=1e-5)


def test_varimax_leaves_a_start_that_is_a_minimum():
    rows = generate_signal(300, 8, 3)[:, :2]
    loadings = pcakit.analyze(rows, 2).rotate().loadings.abs().to_numpy()
    angle = np.arcsin(abs(np.corrcoef(rows.T)[0, 1])) / 2
    assert_allclose(np.sort(loadings), [[np.sin(angle), np.cos(angle)]] * 2)


@pytest.mark.parametrize(("method", "correlation"), [("varimax", 0), ("oblimin", 0.4)])
@pytest.mark.parametrize("variable_count", [12, 120])  # direct sums, and fourth moments
def test_a_perfect_simple_structure_is_recovered(method, correlation, variable_count):
    pattern = np.eye(4)[np.arange(variable_count) % 4] * np.linspace(2, 1, variable_count)[:, None]
    covariance = pattern @ (np.eye(4) * (1 - correlation) + correlation) @ pattern.T
    model = pcakit.from_matrix(covariance, 4, n_samples=100)
    assert_allclose(pcakit.rotate(model, method).loadings, pattern, atol=1e-7)


@pytest.mark.parametrize("whiten", [False, True])
def test_a_saved_model_gives_new_rows_their_rotated_scores(tmp_path, items, whiten):
    analysis = pcakit.analyze(items[:300], 5, rotate="promax", whiten=whiten)
    analysis.model.save(model_path := tmp_path / "model.npz")
    expected = analysis.rotation.scores[:20]
    assert_allclose(analysis.rotation.scores.std(), 1)
    assert_allclose(pcakit.load(model_path).transform_rotated(items[:20]), expected)
    items[:20].to_csv(input_path := tmp_path / "new.csv")
    assert run(["transform", str(model_path), str(input_path), "-o", str(tmp_path / "o.csv")]) == 0
    assert_allclose(pd.read_csv(tmp_path / "o.csv")[expected.columns], expected)


def compute_alpha(answers):
    count = answers.shape[1]
    return count / (count - 1) * (1 - answers.var().sum() / answers.sum(axis=1).var())


def test_the_table_for_a_paper_sorts_the_items_into_their_scales(items):
    analysis = pcakit.analyze(items, 5, rotate="oblimin")
    table, loadings = analysis.format_loadings(decimals=4), analysis.rotation.loadings
    is_small = loadings.loc[table.index[:25]].abs() < 0.3
    assert (table.iloc[:25, :5] == "").equals(is_small)
    assert_allclose(
        table["communality"][items.columns].astype(float), analysis.communalities, 0, 1e-4
    )
    for index, component in enumerate(loadings):
        scale = table.index[5 * index : 5 * index + 5]
        assert len({item[0] for item in scale}) == 1
        assert loadings.loc[scale, component].abs().is_monotonic_decreasing
        keyed = items[scale] * np.sign(loadings.loc[scale, component])
        expected = compute_alpha(keyed), compute_alpha(keyed / keyed.std())
        assert_allclose(table[component][25:].astype(float), expected, atol=1e-4)
    assert "loadings_summary" in analysis.tables()
    assert "Loadings for a paper" in [section.title for section in analysis.build_sections()]
