"""Parquet and Feather: parts, partitions, pandas' metadata and columns of lists."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from pcakit.options import Options
from pcakit.readers.files import open_files
from pcakit.readers.frames import read_frame
from pcakit.runtime.errors import PcakitError

VALUES = np.random.default_rng(0).normal(size=(12, 3))
FRAME = pd.DataFrame(VALUES, columns=["a", "b", "c"])
VECTORS = np.random.default_rng(1).normal(size=(2500, 8)).astype(np.float32)


def test_parts_are_read_in_natural_order(tmp_path):
    for number in range(12):
        FRAME[number : number + 1].to_parquet(tmp_path / f"part.{number}.parquet", index=False)
    assert_array_equal(open_files(tmp_path, Options()).read().values, VALUES)


@pytest.mark.parametrize("pattern", ["", "*/*/*.parquet"])
def test_hive_partitions_are_metadata(tmp_path, pattern):
    directory = tmp_path / "run=7"
    frame = FRAME.assign(year=np.repeat([9, 10], 6), site=np.repeat(["a b", "c"] * 2, 3))
    frame.to_parquet(directory, partition_cols=["year", "site"], index=False)
    table = open_files(directory / pattern, Options(), keep_out=["site"]).read()
    assert_array_equal(table.values, VALUES)
    assert {name: list(column) for name, column in table.metadata.items()} == {
        "year": list(frame.year.astype(str)),
        "site": list(frame.site),
    }
    values = open_files(directory / pattern, Options(numeric=("year",))).read().values
    assert_array_equal(values[:, 3], frame.year)


@pytest.mark.parametrize("file_format", ["parquet", "feather"])
def test_pandas_metadata_is_honoured(read_file, tmp_path, file_format):
    def read_saved(frame):
        getattr(frame, f"to_{file_format}")(tmp_path / "t")
        return read_file(None, "t")

    frame = FRAME.assign(u=np.repeat([30, 50], 6), v=[7, 9, 20, 21, 33, 40] * 2)
    table = read_saved(frame.assign(dose=pd.Categorical([10, 50] * 6)).set_index(["u", "v"]))
    assert_array_equal(table.values, VALUES)
    assert (table.samples[1], table.id_columns) == ("30 9", ("u", "v"))
    assert list(table.metadata["dose"]) == [10, 50] * 6
    table = read_saved(FRAME.set_axis(pd.RangeIndex(100, 124, 2, name="depth")))
    assert (table.sample_heading, list(table.samples[:2])) == ("depth", [100, 102])


@pytest.mark.parametrize("dtype", [pl.List(pl.Float32), pl.Array(pl.Float32, 8)])
@pytest.mark.parametrize("has_id", [True, False])
def test_a_column_of_lists_is_the_matrix(tmp_path, dtype, has_id):
    frame = pl.DataFrame({"embedding": pl.Series(VECTORS).cast(dtype)})
    if has_id:
        ids = np.arange(len(VECTORS)) * 7
        frame = frame.with_columns(text=pl.Series(ids).cast(pl.String) + "t", doc=ids, score=0.5)
    frame.write_parquet(tmp_path / "t.parquet", row_group_size=600)
    files = open_files(tmp_path / "t.parquet", Options())
    batches = list(files.batches(64_000))
    assert len(batches) > 1
    assert_array_equal(np.concatenate([batch.values for batch in batches]), VECTORS)
    for table in (files.read(), *(read_frame(f, Options()) for f in (frame, frame.to_pandas()))):
        assert_array_equal(table.values, VECTORS, strict=True)
        assert (table.variables, table.sample_heading) == (None, "doc" if has_id else None)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_irregular_lists(make):
    rows = [[1.0, 2.0], None, [3.0, 5.0], [4.0, 4.0], [0.0, 1.0]]
    values = read_frame(make({"v": rows}), Options()).values
    assert_array_equal(values[:3], [[1, 2], [np.nan, np.nan], [3, 5]])
    with pytest.raises(PcakitError, match=r"row 6.*3 items"):
        read_frame(make({"v": [*rows, [1.0, 2.0, 3.0]]}), Options())
    with pytest.raises(PcakitError, match="several columns of vectors") as raised:
        read_frame(make({"v": rows, "w": rows}), Options())
    assert raised.value.remedies == ({"columns": ["v"]}, {"columns": ["w"]})
    table = read_frame(make({"tags": [["x"], ["y", "z"]], "a": [1, 2], "b": [4, 3]}), Options())
    assert (table.variables, table.samples, table.metadata) == (("a", "b"), None, {})


@pytest.mark.skipif(sys.platform == "win32", reason="There is no fork.")
def test_a_forked_child_reads_what_its_parent_has_read(tmp_path):
    frame = pl.DataFrame(np.tile(VALUES, (700, 1)))
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    code = """
import os, signal, sys
from pcakit.options import Options
from pcakit.readers.files import open_files
def read_all():
    return [open_files(path, Options()).read().values.tolist() for path in sys.argv[1:]]
expected = read_all()
if not os.fork():
    signal.alarm(60)
    os._exit(read_all() != expected)
sys.exit(os.wait()[1] != 0)
"""
    paths = [tmp_path / "t.csv", tmp_path / "t.parquet"]
    subprocess.run([sys.executable, "-W", "ignore", "-c", code, *paths], check=True)
