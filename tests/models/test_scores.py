"""The signs, units and classes of scores, and the other ways to apply a model."""

import numpy as np
import pandas as pd
import pytest
from known import CROSS, compute_expected_pca, generate_signal
from numpy.testing import assert_allclose, assert_array_equal

import pcakit
from pcakit import PcakitError

ROWS = generate_signal(100, 5)
TABLE = pd.DataFrame(ROWS, columns=list("abcde"))


def reload_model(model, directory):
    model.save(directory / "model.npz")
    return pcakit.load(directory / "model.npz")


def test_whitened_scores_have_unit_variance_and_invert(tmp_path):
    model = reload_model(pcakit.fit(ROWS, whiten=True), tmp_path)
    scores = model.transform(ROWS)
    assert_allclose(np.cov(scores.T), np.eye(5), atol=1e-12)
    assert_allclose(model.transform(ROWS[3]), scores[3])
    assert_allclose(model.inverse_transform(scores), ROWS)


@pytest.mark.parametrize("variable", list("abcde"))
def test_orient_by_makes_the_variable_load_positively(variable):
    model, plain = pcakit.fit(TABLE, 2, orient_by=variable), pcakit.fit(TABLE, 2)
    assert model.transform(TABLE)["PC1"].corr(TABLE[variable]) > 0
    assert_array_equal(model.weights[:, 1], plain.weights[:, 1])


def test_align_to_matches_components_and_variables_whatever_their_order(tmp_path):
    axes = np.array([[0.6, 0.8], [0.8, -0.6]])
    target = pcakit.fit(
        pd.DataFrame(CROSS @ axes, columns=["a", "b"]), scale="center", orient_by="a"
    )
    target = reload_model(target.with_weights(-target.weights), tmp_path)
    swapped = pd.DataFrame(CROSS[:, ::-1] @ axes, columns=["a", "b"])[["b", "a"]]
    for reference in (target, tmp_path / "model.npz"):
        model = pcakit.fit(swapped, scale="center", align_to=reference)
        assert_allclose(model.weights, target.weights[::-1, ::-1])


def test_quantile_groups_are_equal_and_frozen(tmp_path):
    model = reload_model(pcakit.fit(TABLE, 2, n_quantiles=5, orient_by="a"), tmp_path)
    groups = model.assign_quantiles(TABLE)
    assert_array_equal(groups, pd.qcut(model.transform(TABLE)["PC1"], 5, labels=False) + 1)
    pd.testing.assert_series_equal(model.assign_quantiles(TABLE[groups == 4]), groups[groups == 4])
    with pytest.raises(PcakitError, match="n_quantiles"):
        pcakit.fit(TABLE).assign_quantiles(TABLE)


def test_quantile_groups_have_equal_weight():
    weights = np.random.default_rng(0).uniform(0.1, 3, 100)
    groups = pcakit.fit(ROWS, 1, n_quantiles=4, sample_weight=weights).assign_quantiles(ROWS)
    assert_allclose(np.bincount(groups, weights)[1:], weights.sum() / 4, atol=weights.max())


def test_equal_rows_share_a_quantile_group():
    model = pcakit.fit(CROSS, n_quantiles=5, scale="center")
    assert_array_equal(model.assign_quantiles(CROSS).reshape(25, 4).std(axis=0), 0)
    assert any("groups are empty" in note for note in model.notes)


def test_rotated_scores_of_new_rows_survive_saving(tmp_path):
    analysis = pcakit.analyze(TABLE, 3, rotate="promax", whiten=True)
    scores = reload_model(analysis.model, tmp_path).transform_rotated(TABLE[:7])
    assert list(scores) == ["RC1", "RC2", "RC3"]
    assert_allclose(scores, analysis.rotation.scores[:7])
    with pytest.raises(PcakitError, match="no rotation"):
        pcakit.fit(TABLE).transform_rotated(TABLE)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("origin", [0, 1e4, -1e4])
def test_one_vector_gives_one_vector(dtype, origin):
    rows = (ROWS + origin).astype(dtype)
    scores = pcakit.fit(rows, 3).transform(rows[7])
    assert scores.dtype == (np.float32 if dtype is np.float32 else np.float64)
    assert_allclose(scores, compute_expected_pca(rows, "standard")[2][7, :3], atol=1e-5)


def test_patterns_have_the_labels_of_the_input():
    table = TABLE.set_axis([2001, 2002, 2003, 2004, 2005], axis=1)
    patterns = pcakit.fit(table, 2).patterns
    assert (list(patterns.index), list(patterns)) == (["PC1", "PC2"], list(table))
    assert_allclose(patterns, compute_expected_pca(ROWS, "standard")[1].T[:2])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"whiten": True, "scale": "none"},
        {"counts": True, "max_variables": 4},
        {"normalize": "snv", "log": 2},
    ],
)
def test_the_torch_module_equals_transform_and_is_differentiable(options):
    torch = pytest.importorskip("torch")
    rows = np.exp(ROWS / 20)
    model = pcakit.fit(rows, 2, **options)
    module, tensor = model.to_torch(), torch.tensor(rows).reshape(20, 5, 5)
    assert_allclose(module(tensor).reshape(100, 2), model.transform(rows), atol=1e-10)
    assert module(tensor.float()).dtype == torch.float32
    assert torch.autograd.gradcheck(module, tensor[0, :2].clone().requires_grad_())
