"""`pcakit transform` writes the format that its output names, and replaces only its own files."""

import io
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_allclose

import pcakit
from pcakit.cli import run

READERS = {
    "csv": pd.read_csv,
    "csv.gz": pd.read_csv,
    "tsv": partial(pd.read_csv, sep="\t"),
    "parquet": pd.read_parquet,
    "feather": pd.read_feather,
    "xlsx": partial(pd.read_excel, engine="openpyxl"),
}


@pytest.fixture(autouse=True)
def model(table):
    pcakit.analyze("t.csv", 2).model.save("m.npz")


def run_transform(output, *flags, data="t.csv"):
    return run(["transform", "m.npz", data, "-o", output, *flags])


@pytest.mark.parametrize("extension", READERS)
def test_each_format_holds_the_scores_and_can_be_rewritten(extension, table):
    name = f"scores.{extension}"
    assert run_transform(name) == run_transform(name) == 0
    scores = READERS[extension](name)
    assert list(scores["name"]) == list(table.index)
    assert_allclose(
        scores[["PC1", "PC2"]], compute_expected_pca(table.to_numpy(), "standard")[2][:, :2]
    )
    assert scores["outlier"].dtype == bool
    assert sorted(path.name for path in Path().iterdir()) == ["m.npz", name, "t.csv"]


@pytest.mark.parametrize("extension", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("position", [2, 9])
def test_a_file_with_added_columns_is_kept(extension, position, capsys, read_files):
    name = f"mine.{extension}"
    assert run_transform(name) == 0
    scores = READERS[extension](name)
    scores.insert(position, "comment", "checked")
    if extension == "xlsx":
        scores.to_excel(name, sheet_name="scores", index=False)
    else:
        getattr(scores, f"to_{extension}")(name, index=False)
    before = read_files()
    assert run_transform(name) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert read_files() == before


def test_an_array_holds_only_scores_and_replaces_only_scores(table):
    assert run_transform("scores.npy") == run_transform("scores.npy") == 0
    assert_allclose(
        np.load("scores.npy"), compute_expected_pca(table.to_numpy(), "standard")[2][:, :2]
    )
    np.save("mine.npy", np.ones((40, 2)))
    assert run_transform("mine.npy") == 2
    assert np.load("mine.npy").all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_stream_keeps_its_precision_and_its_id_column(dtype, monkeypatch):
    monkeypatch.setattr("pcakit.sources.batches.SMALL_BATCH_CELLS", 1000)
    rows = generate_signal(9000, 6).astype(dtype)
    frame = pd.DataFrame(rows, columns=list("abcdef")).assign(id=np.arange(9000) * 7 + 10**17)
    frame.to_parquet("big.parquet", row_group_size=1000)
    pcakit.analyze("big.parquet", 2).model.save("m.npz")
    for name in ("s.parquet", "s.npy"):
        assert run_transform(name, "--memory", "300kB", data="big.parquet") == 0
    scores = pd.read_parquet("s.parquet")
    assert scores["id"].equals(frame["id"])
    for values in (scores[["PC1", "PC2"]].to_numpy(), np.load("s.npy")):
        assert values.dtype == dtype
        assert_allclose(
            values, compute_expected_pca(rows.astype(float), "standard")[2][:, :2], atol=1e-4
        )


def test_names_stay_text_in_a_workbook(table):
    names = ["=1+1", "{=A1}", "http://example.com"]
    table[:3].set_axis(names).to_csv("new.csv", index_label="name")
    assert run_transform("scores.xlsx", data="new.csv") == 0
    cells = openpyxl.load_workbook("scores.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in names]


def test_standard_output_may_be_a_text_stream():
    with redirect_stdout(io.StringIO()) as output:
        assert run(["transform", "m.npz", "t.csv"]) == 0
    assert output.getvalue().startswith("name,PC1,PC2,")


def test_control_codes_reach_a_file_but_not_a_terminal(table, capsys):
    table.rename(index={"s0": "é\x1b[2J\x9b0m"}).to_csv("new.csv")
    assert run(["transform", "m.npz", "new.csv"]) == 0
    assert "é\\x1b[2J\\x9b0m," in capsys.readouterr().out
    assert run_transform("scores.csv", data="new.csv") == 0
    assert pd.read_csv("scores.csv")["name"][0] == "é\x1b[2J\x9b0m"


def test_a_composite_id_is_written_as_its_columns():
    frame = pd.DataFrame(generate_signal(20, 3, rank=2), columns=["mass", "length", "width"])
    frame.assign(country=["Peru", "Mali"] * 10, year=np.repeat(range(2000, 2010), 2)).to_csv(
        "panel.csv", index=False
    )
    pcakit.fit("panel.csv", 2, id=["country", "year"]).save("panel.npz")
    for _ in range(2):  # the second run replaces the first one's scores
        assert run(["transform", "panel.npz", "panel.csv", "-o", "s.csv"]) == 0
    assert list(pd.read_csv("s.csv")) == ["country", "year", "PC1", "PC2"]
