import numpy as np
import pandas as pd
import pytest
from known import CROSS, FIVE_POINTS, SCALES, compute_expected_pca, generate_signal, scale_rows
from numpy.testing import assert_allclose

import pcakit


def test_the_five_points():
    text = str(pcakit.explain(FIVE_POINTS, scale="center"))
    for fact in (
        "trace 4.7",
        "determinant 3.45",
        "3.7896 and 0.9104",
        "slope 0.1792",
        "PC1 = (0.9843, 0.1764)",
        "turned 10.16° about (3.2, 4.0)",
        "80.6%",
        "19.4% is lost",
    ):
        assert fact in text


@pytest.mark.parametrize("scale", SCALES)
def test_every_table_is_right(scale):
    rows = generate_signal(9, 3)
    tables = [step.table for step in pcakit.explain(rows, scale=scale).steps]
    _, means, table, matrix, values, vectors, weights, scores, shares, projection = tables
    eigenvalues, axes, expected = compute_expected_pca(rows, scale)
    assert_allclose(means, [rows.mean(axis=0), rows.std(axis=0, ddof=1)])
    assert_allclose(table, scale_rows(rows, scale))
    assert_allclose(matrix, table.T @ table / 8)
    assert_allclose(values["eigenvalue"], eigenvalues)
    assert_allclose(vectors, axes / axes[0])
    assert_allclose(weights, axes)
    assert_allclose(scores, expected)
    assert_allclose(shares["proportion"], eigenvalues / eigenvalues.sum())
    assert_allclose(projection.iloc[:, -1].sum() / 8, eigenvalues[1:].sum())


@pytest.mark.parametrize(
    ("rows", "fact"),
    [
        (FIVE_POINTS[:, :1], "nothing is lost"),
        (FIVE_POINTS[:2], "determinant 0."),
        (CROSS, "eigenvalues are equal"),
        (np.c_[np.ones(5), FIVE_POINTS[:, 0]], "turned 90.00°"),
        (FIVE_POINTS, "turned 45.00°"),
    ],
)
def test_special_cases_are_named(rows, fact):
    assert fact in str(pcakit.explain(rows))


def test_names_stay_text():
    explanation = pcakit.explain(pd.DataFrame(FIVE_POINTS, columns=["<i>x", "y\x1b[2J"]))
    assert "<i>" not in explanation._repr_html_()
    assert "\x1b" not in str(explanation)


def test_a_large_table_is_refused():
    with pytest.raises(pcakit.PcakitError, match="columns="):
        pcakit.explain(generate_signal(10, 600))
