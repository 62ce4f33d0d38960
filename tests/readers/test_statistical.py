"""SPSS, Stata and SAS files."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pcakit.runtime.errors import PcakitError

pyreadstat = pytest.importorskip("pyreadstat")

FRAME = pd.DataFrame({"arm": [1, 2, 2, 1], "height": [170.5, 99, 181, 165], "pain": [1, 4, 7, 3]})
LABELS = ["Study arm", "Height in cm", None]


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_become_groups(read_file, tmp_path, suffix):
    value_labels = {"arm": {1: "control", 2: "drug"}, "pain": {1: "none", 7: "worst"}}
    write = getattr(pyreadstat, f"write_{suffix}")
    write(FRAME, tmp_path / "t", column_labels=LABELS, variable_value_labels=value_labels)
    table = read_file(None, "t")
    assert table.variables == ("height", "pain")
    assert list(table.metadata["arm"]) == ["control", "drug", "drug", "control"]
    assert table.variable_labels == {"arm": "Study arm", "height": "Height in cm"}
    assert_array_equal(read_file(None, "t", numeric="arm").values, FRAME)
    with pytest.raises(PcakitError, match="damaged"):
        read_file((tmp_path / "t").read_bytes()[:200], f"t.{suffix}")


def test_declared_missing_codes_are_missing(read_file, tmp_path):
    pyreadstat.write_sav(FRAME, tmp_path / "t", missing_ranges={"height": [99]})
    assert_array_equal(read_file(None, "t").values[:, 1], [170.5, np.nan, 181, 165])


def test_items_of_one_rating_scale_are_variables(read_file, tmp_path):
    frame = pd.DataFrame({"q1": [1, 2, 3], "q2": [3, 3, 1], "q3": [2, 1, 2]})
    scale = {name: {1: "never", 2: "at times", 3: "often"} for name in frame}
    pyreadstat.write_sav(frame, tmp_path / "t", variable_value_labels=scale)
    assert_array_equal(read_file(None, "t").values, frame)


def test_a_sas_transport_file_is_read(read_file, tmp_path):
    pyreadstat.write_xport(FRAME.assign(name=list("pqrs")), tmp_path / "t")
    table = read_file(None, "t")
    assert_array_equal(table.values, FRAME)
    assert list(table.samples) == list("pqrs")
