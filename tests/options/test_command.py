"""The command that repeats a run holds no absolute path and no name of a dropped column."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pcakit
from pcakit.cli import run
from pcakit.options import ANALYZE, Options
from pcakit.options.command import format_command


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def test_paths_are_relative_or_only_names(tmp_path):
    keywords = {"metadata": tmp_path / "private/sheet.csv", "na": [-999], "n_components": 2}
    paths = [tmp_path / "project/data/a b.csv", "../private/b.csv", "-c.csv"]
    assert format_command("analyze", paths, Options.from_keywords(ANALYZE, keywords)) == (
        "pcakit analyze 'data/a b.csv' b.csv ./-c.csv "
        "--n-components 2 --metadata sheet.csv --na=-999"
    )


def test_an_array_inside_a_file_keeps_its_name(tmp_path):
    (tmp_path / "counts.h5").touch()
    command = format_command("analyze", f"{tmp_path}/counts.h5:group/x", Options())
    assert command == "pcakit analyze counts.h5:group/x"


@pytest.mark.parametrize(
    "drop",
    [
        ["SECRET a", "secret b?", "secret: c, d [kg]"],
        ["secret a, secret b?", "*kg]"],
        ["secret a:"],
    ],
)
def test_the_command_drops_the_same_columns_without_naming_them(drop):
    names = ["x", "y", "z", "secret a", "secret b?", "secret: c, d [kg]"]
    values = np.random.default_rng(0).normal(size=(20, 6))
    pd.DataFrame(values, columns=names).to_csv("t.csv", index=False)
    analysis = pcakit.analyze("t.csv", drop=drop)
    assert "secret" not in (analysis.command + analysis.methods).lower()
    assert run([*shlex.split(analysis.command)[1:], "--no-report"]) == 0
    assert list(pcakit.load(Path("t_pca/model.npz")).variables) == ["x", "y", "z"]


def test_arrays_need_a_python_call(tmp_path):
    options = Options.from_keywords(ANALYZE, {"variable_weight": np.ones(3), "scale": "center"})
    assert format_command("analyze", [tmp_path / "a.csv"], options, arrays=("group",)) == (
        "pcakit.analyze('a.csv', scale='center', variable_weight=variable_weight, group=group)"
    )
