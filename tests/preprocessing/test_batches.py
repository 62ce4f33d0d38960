"""Centring by batch, and weights of variables."""

import numpy as np
import pandas as pd
import pytest
from known import align_signs, compute_expected_pca, generate_signal, scale_rows
from numpy.testing import assert_allclose

import pcakit
from pcakit import PcakitError

NUMBERS = pd.DataFrame(generate_signal(30, 4), columns=list("abcd"))
BATCHES = pd.Series(np.arange(30) % 3 + 1, name="run")
TABLE = NUMBERS.add(BATCHES * 100, axis=0).assign(run=BATCHES)


def test_each_batch_is_centred_and_new_rows_use_the_training_means(tmp_path):
    pcakit.fit(TABLE, 2, center_by="run").save(tmp_path / "model.npz")
    model = pcakit.load(tmp_path / "model.npz")
    values, _, scores = compute_expected_pca(
        NUMBERS - NUMBERS.groupby(BATCHES).transform("mean"), "standard"
    )
    assert_allclose(model.eigenvalues, values[:2])
    assert_allclose(model.transform(TABLE[4:5].astype(float)), scores[4:5, :2])
    with pytest.raises(PcakitError, match="no means for run 7"):
        model.transform(TABLE.assign(run=7))


@pytest.mark.parametrize("is_file", [False, True])
def test_a_single_new_row_of_batch_1_10_is_not_read_as_batch_1_1(is_file, tmp_path):
    table = TABLE.assign(run=BATCHES.map({1: "1.1", 2: "1.10", 3: "1.2"}))
    model = pcakit.fit(table, 2, center_by="run")
    table[1:2].to_csv(tmp_path / "row.csv", index=False)
    _, _, scores = compute_expected_pca(
        NUMBERS - NUMBERS.groupby(BATCHES).transform("mean"), "standard"
    )
    row = tmp_path / "row.csv" if is_file else table[1:2]
    assert_allclose(model.transform(row), scores[1:2, :2])


def test_a_column_that_only_tells_the_batch_becomes_constant():
    model = pcakit.fit(TABLE.assign(e=BATCHES * 0.1), center_by="run")
    assert_allclose(model.total_variance, 4)


def test_weights_count_in_the_batch_means():
    weights = np.arange(30) % 4 + 1
    weighted = pcakit.fit(TABLE, center_by="run", sample_weight=weights)
    repeated = pcakit.fit(TABLE.loc[TABLE.index.repeat(weights)], center_by="run")
    assert_allclose(weighted.eigenvalues, repeated.eigenvalues)


@pytest.mark.parametrize("scale", ["standard", "center", "none"])
@pytest.mark.parametrize(
    "given",
    [
        [4, 1, 0.25, 1],
        {"a": 4, "c": 0.25},
        ["a=4", "c=0.25"],
        pd.Series([1, 0.25, 1, 4], list("dcba")),
    ],
)
def test_a_variable_weight_multiplies_the_scaled_variance(scale, given):
    model = pcakit.fit(NUMBERS, scale=scale, variable_weight=given)
    values, _, scores = compute_expected_pca(scale_rows(NUMBERS, scale) * [2, 1, 0.5, 1], "none")
    assert_allclose(model.eigenvalues, values)
    assert_allclose(model.total_variance, values.sum())
    assert_allclose(align_signs(model.transform(NUMBERS), scores), scores, atol=1e-9)
    assert_allclose(model.inverse_transform(model.transform(NUMBERS)), NUMBERS)


def test_a_variable_of_weight_zero_is_left_out():
    assert pcakit.fit(NUMBERS, variable_weight=[1, -4e-8, 1, 0]).variables == ["a", "c"]
    with pytest.raises(PcakitError, match="0 or more"):
        pcakit.fit(NUMBERS, variable_weight=[1, -1, 1, 1])
