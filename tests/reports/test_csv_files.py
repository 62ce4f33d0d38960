"""Small tables are written by the csv module and large ones by Polars, with the same cells."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from pcakit.reports.output import csv_files


@pytest.mark.parametrize("max_cells", [0, 1000], ids=["polars", "csv"])
def test_each_column_type_is_written_exactly(monkeypatch, max_cells):
    monkeypatch.setattr(csv_files, "MAX_CELLS_WITHOUT_POLARS", max_cells)
    columns = {
        "=f8": [1 / 3, np.nan, -np.inf],
        "f4": np.array([0.1, np.nan, 2], np.float32),
        "integer": pd.array([2**60 + 1, None, -1], "Int64"),
        "flag": pd.array([True, None, False], "boolean"),
        "text": ['a,"b"\r\n', None, "-1e3"],
        "category": pd.Categorical(["@x", None, "样"]),
        "date": pd.to_datetime(["2024-01-02", None, "2024-01-03"]),
    }
    file = io.BytesIO()
    csv_files.write_frame(file, pd.DataFrame(columns, ["-a", "b", "\tc"]), index_name="sample")
    assert list(csv.reader(io.StringIO(file.getvalue().decode(), newline=""))) == [
        ["sample", "'=f8", *list(columns)[1:]],
        ["'-a", repr(1 / 3), "0.1", str(2**60 + 1), "true", 'a,"b"\r\n', "'@x", "2024-01-02"],
        ["b", *[""] * 7],
        ["'\tc", "-inf", "2.0", "-1", "false", "-1e3", "样", "2024-01-03"],
    ]
