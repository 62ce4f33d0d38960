"""The direct route for frames of floats gives what the full reader gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal

from pcakit.options.reading import ReadingOptions
from pcakit.readers import frames
from pcakit.readers.float_frame import read_float_frame

VALUES = np.random.default_rng(0).normal(5, 3, (60, 24))


@pytest.mark.parametrize("prefix", ["", "x", "V", "feature_", "variable ", "sd", "nm"])
@pytest.mark.parametrize("first", [0, 1])
def test_it_equals_the_full_reader(prefix, first, monkeypatch):
    frame = pd.DataFrame(VALUES, columns=range(first, first + 24)).add_prefix(prefix)
    frame.iloc[:, 3] = frame.iloc[5, 7] = np.nan
    actual = read_float_frame(frame, ReadingOptions())
    monkeypatch.setattr(frames, "read_float_frame", lambda *_: None)
    assert_equal(vars(actual), vars(frames.read_frame(frame, ReadingOptions())))


def test_it_equals_the_full_reader_on_words(monkeypatch):
    frame = pd.DataFrame(VALUES[:, :4], columns=["glucose", "dose", "Se", "body mass"])
    actual = read_float_frame(frame.drop(columns="Se").astype("float32"), ReadingOptions())
    assert read_float_frame(frame.assign(glucose=np.arange(60) / 3 + 0.5), ReadingOptions()) is None
    assert read_float_frame(frame, ReadingOptions()) is None
    monkeypatch.setattr(frames, "read_float_frame", lambda *_: None)
    expected = frames.read_frame(frame.drop(columns="Se").astype("float32"), ReadingOptions())
    assert_equal(vars(actual), vars(expected))


def test_other_frames_and_options_take_the_full_reader():
    frame = pd.DataFrame(VALUES)
    assert read_float_frame(frame, ReadingOptions(exclude=("0",))) is None
    for other in (
        frame.round(),
        frame[1:],
        frame[:24],
        frame.add_prefix("total "),
        frame.astype(str),
    ):
        assert read_float_frame(other, ReadingOptions()) is None
