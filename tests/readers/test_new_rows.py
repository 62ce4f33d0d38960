"""The cells of a new row mean what they meant in training, whatever stands beside them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pcakit
from pcakit.runtime.errors import PcakitError

TRAINING = "name,a,b,mass\np,4,-1,1065 mg\nq,<LOD,0,980 mg\nr,6,3,1200 mg\ns,9,8,1010 mg\n"


@pytest.fixture
def read_new(read_file):
    def read_after(training, new, **options):
        table = read_file(training, **options)
        keywords = {"variables": table.variables, "conventions": table.conventions}
        return read_file(new, **keywords, **options)

    return read_after


def test_a_cell_below_the_limit_takes_the_training_value(read_new):
    for neighbour in ("", "u,0.01,0.01,5 mg\n"):
        table = read_new(TRAINING, f"name,a,b,mass\nt,<LOD,<LOD,1000\n{neighbour}")
        assert_array_equal(table.values[0], [2, 1.5, 1000])
    assert_array_equal(table.below_limit_masks["b"], [True, False])


def test_a_saved_model_replays_the_limit_and_the_unit(tmp_path):
    (tmp_path / "t.csv").write_text(TRAINING)
    pcakit.fit(tmp_path / "t.csv", 2).save(tmp_path / "m.npz")
    model = pcakit.load(tmp_path / "m.npz")
    frame = pd.DataFrame({"a": ["<LOD"], "b": [1], "mass": ["1065 mg"]})
    assert_allclose(model.transform(frame), model.transform(np.array([[2, 1, 1065]])))
    with pytest.raises(PcakitError, match="fitted in mg"):
        model.transform(frame.assign(mass="1.065 g"))


@pytest.mark.parametrize(
    ("training", "new"),
    [
        (TRAINING, "name,a,b,mass\nt,1,2,1.065 g\n"),
        (TRAINING, "name,a,b,mass\n,,,g\nt,1,2,1.065\n"),
        (TRAINING, "name,a,b,mass\nt,12%,2,1065\n"),
        ("a,b\nmg/L,mm\n1,2\n3,5\n", "a,b\nµg/L,mm\n1,2\n"),
    ],
)
def test_another_unit_is_refused(read_new, training, new):
    with pytest.raises(PcakitError, match="model"):
        read_new(training, new)


def test_notations_hold_for_a_single_row(read_new):
    training = "a,volume,answer\n1,593.6M,low\n2,1.12B,high\n4,750.5M,3\n"
    table = read_new(training, "a,volume,answer\n3,2.5M,3\n", ordinal_levels="low,3,high")
    assert_array_equal(table.values, [[3, 2.5e6, 2]])


def test_files_in_different_units_are_refused(read_file, tmp_path):
    (tmp_path / "1.csv").write_text("a,b\nmg,mm\n1,2\n3,5\n")
    (tmp_path / "2.csv").write_text("a,b\ng,mm\n1,2\n3,5\n")
    with pytest.raises(PcakitError, match="Convert"):
        read_file(None, "*.csv")


def test_uncertainty_columns_are_not_new_samples(read_new):
    content = "File,p,,q,,r\nMg,900,0.1,700,0.2,800\nAl,500,0.3,650,0.1,400\n"
    assert list(read_new(content, content, transpose=True).samples) == ["p", "q", "r"]


def test_a_streamed_fit_stores_the_limit(tmp_path):
    values = np.random.default_rng(0).uniform(1, 9, (30_000, 2))
    values[-1, 0] = 0.5
    pd.DataFrame(values, columns=["a", "b"]).to_csv(tmp_path / "t.csv", index=False)
    model = pcakit.fit(tmp_path / "t.csv", 1, memory="1MB")
    scores = model.transform(pd.DataFrame({"a": ["<LOD", "7"], "b": [2, 3]}))
    assert_allclose(scores, model.transform(np.array([[0.25, 2], [7, 3]])))


def test_a_model_of_an_array_takes_no_limit_from_new_rows():
    model = pcakit.fit(np.random.default_rng(0).normal(size=(20, 2)), 1)
    with pytest.raises(PcakitError, match="no positive value"):
        model.transform(pd.DataFrame({"a": ["<LOD", "7"], "b": [2, 3]}))
