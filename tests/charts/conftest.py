"""Analyses that several test modules draw."""

from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import pcakit

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def wine():
    return pcakit.analyze(Path(pcakit.__file__).with_name("data") / "wine.csv", 5, group="cultivar")
