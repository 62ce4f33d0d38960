"""Model.to_sklearn gives an equal pipeline that needs no pcakit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from known import CROSS, SCALES, generate_signal
from numpy.testing import assert_allclose
from scipy import sparse

import pcakit
from pcakit import PcakitError

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore::pcakit.PcakitWarning")

POSITIVE = np.exp(generate_signal(60, 9) / 30)
FRAME = pd.DataFrame(POSITIVE, columns=[f"sensor_{letter}" for letter in "abcdefghi"])


def export_pipeline(model):
    payload = pickle.dumps(model.to_sklearn())
    assert b"pcakit" not in payload
    return pickle.loads(payload)


@pytest.mark.parametrize(
    "options",
    [
        *({"scale": scale} for scale in SCALES),
        *({"normalize": method} for method in ("sum", "total", "hellinger", "snv", "clr")),
        {"whiten": True},
        {"log": 2, "log_offset": 0.5},
        {"log_columns": ["sensor_c", "sensor_h"]},
        {"smooth": 5, "derivative": 1},
        {"max_variables": 4},
        {"variable_weight": np.arange(9.0)},
        {"robust": True},
    ],
    ids=str,
)
def test_scores_are_equal(options):
    model = pcakit.fit(FRAME[:50], 3, **options)
    expected = model.transform(FRAME[50:])
    reordered = FRAME[50:].iloc[:, ::-1].assign(operator="Ann")
    for new_rows in (POSITIVE[50:], reordered):
        assert_allclose(export_pipeline(model).transform(new_rows), expected, atol=1e-10)


def test_sparse_counts():
    counts = sparse.csr_array(np.random.default_rng(0).poisson(POSITIVE))
    model = pcakit.fit(counts, 2, counts=True, max_variables=6)
    assert_allclose(export_pipeline(model).transform(counts), model.transform(counts), atol=1e-10)


@pytest.mark.parametrize("columns", [[], ["sensor_a", "sensor_b"]])
def test_categories(columns):
    table = FRAME[columns].assign(site=list("xyz") * 20, shift=[10, 9] * 30)
    options = {"log": 10} if columns else {}
    model = pcakit.fit(table, 2, categorical=["site", "shift"], **options)
    assert_allclose(export_pipeline(model).transform(table), model.transform(table), atol=1e-10)


def test_far_rows_and_a_constant_column_round_trip():
    rows = np.column_stack([CROSS + 1e9, np.full(100, 0.1)])
    pipeline = export_pipeline(pcakit.fit(rows, scale="center"))
    assert_allclose(pipeline.transform(rows), CROSS, atol=1e-12)
    assert_allclose(pipeline.inverse_transform(CROSS), rows, rtol=1e-14)


def test_missing_values_take_the_means_or_are_refused():
    rows = POSITIVE.copy()
    rows[3, 4] = np.nan
    rows[5:, 1] = np.nan
    model = pcakit.fit(rows, 2, missing="mean")
    assert_allclose(export_pipeline(model).transform(rows), model.transform(rows), atol=1e-10)
    with pytest.raises(ValueError, match="NaN"):
        export_pipeline(pcakit.fit(rows, 2)).transform(rows)


def test_a_step_with_no_equivalent_is_refused():
    with pytest.raises(PcakitError, match=r"no equivalent.*PQN"):
        pcakit.fit(POSITIVE, normalize="pqn").to_sklearn()
    with pytest.raises(ValueError, match="Negative"):
        export_pipeline(pcakit.fit(POSITIVE, normalize="sum")).transform(-POSITIVE)
