"""A large file is judged by its ends, so what lies between must still be checked."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from pcakit.options import Options
from pcakit.readers.files import open_files
from pcakit.readers.formats import columnar, text
from pcakit.runtime.errors import PcakitError

N, MIDDLE = 3000, 1500
VALUES = np.random.default_rng(0).integers(2, 900, (N, 3)).astype(float)
ROWS = [f"s{i},{a:g},{b:g},{c:g}" for i, (a, b, c) in enumerate(VALUES)]


@pytest.fixture(autouse=True)
def use_small_chunks(monkeypatch):
    for name, value in (("MAX_SMALL_FILE_BYTES", 0), ("_END_BYTES", 1000), ("_CHUNK_BYTES", 9000)):
        monkeypatch.setattr(text, name, value)
    monkeypatch.setattr(columnar, "_MAPPED_BYTES", 12_000)


def build_text(row, header="name,a,b,c"):
    return "\n".join([header, *ROWS[:MIDDLE], row, *ROWS[MIDDLE + 1 :]]) + "\n"


@pytest.mark.parametrize(
    ("row", "values"),
    [
        ("x,1.5,2,3", [1.5, 2, 3]),
        ("x,NA,,", [np.nan] * 3),
        ("x, 1 ,<4,BDL", [1, 2, 1]),
        ('"x, y",1,2,', [1, 2, np.nan]),
        ('"x\ny",1,2,3', [1, 2, 3]),
        ('5" pipe,1,2,3', [1, 2, 3]),
        ("\n,,,\nx,1,2,3", [1, 2, 3]),
        ("# pause\nx,1,2,3", [1, 2, 3]),
        ("  # pause,,,\nx,1,2,3", [1, 2, 3]),
        ("// pause,,,\nx,1,2,3", [1, 2, 3]),
        ("name,a,b,c\nx,1,2,3", [1, 2, 3]),
        ("x,1,2,3,,", [1, 2, 3]),
    ],
)
def test_a_surprise_in_the_middle_is_read(read_file, row, values):
    expected = VALUES.copy()
    expected[MIDDLE] = values
    table = read_file("Title\n" + build_text(row) + "Total,1,2,3\nSource: us\n")
    assert_array_equal(table.values, expected)
    assert (len(table.samples), table.samples[N - 1]) == (N, f"s{N - 1}")


@pytest.mark.parametrize(
    "row", ["x,1,2x,3", "x,1,inf,3", "x,1,-9999,3", "x,1,2", '"x, y",1,2', "x,1,2,3,4", '"x,1,2,3']
)
def test_a_fault_in_the_middle_is_located(read_file, row):
    with pytest.raises(PcakitError, match="line 1,502"):
        read_file(build_text(row))


def test_the_last_row_is_read_exactly(read_file):
    assert read_file(build_text(ROWS[0]) + "z,1,2.5,3").values[-1, 1] == 2.5
    with pytest.raises(PcakitError, match="line 3,002"):
        read_file(build_text(ROWS[0]) + "z,1")


def test_one_windows_letter_in_the_middle(read_file):
    assert read_file(build_text("Müller,1,2,3").encode("cp1252")).samples[MIDDLE] == "Müller"


def test_thousands_points_in_the_middle(read_file):
    content = build_text("x,1.234,2,3").replace(",", ";") + "z;1,5;2;3\n"
    assert read_file(content).values[MIDDLE, 0] == 1234


def test_columns_that_are_blank_at_both_ends(read_file):
    content = build_text("x,1,2,3@").replace("\n", ",,,\n").replace("@,,,", ",7,leaked,")
    table = read_file(content.replace("c,,,", "c,rare,remark,never"))
    assert (table.variables, list(table.metadata)) == (("a", "b", "c", "rare"), ["remark", "never"])


def test_a_repeated_header_of_numbers_is_not_a_sample(read_file):
    rows = [f"0.{i + 1},0.{i % 7}5,0.{i % 3}1" for i in range(N)]
    header = ["900,902,904"]
    assert len(read_file("\n".join(header + rows[:MIDDLE] + header + rows[MIDDLE:])).values) == N


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.feather", "t.npy"])
def test_batches_hold_the_same_rows(tmp_path, name):
    path, frame = tmp_path / name, pl.DataFrame(VALUES)
    {
        "t.csv": frame.write_csv,
        "t.parquet": lambda path: frame.write_parquet(path, row_group_size=700),
        "t.feather": frame.write_ipc,
        "t.npy": lambda path: np.save(path, VALUES),
    }[name](path)
    files = open_files(path, Options())
    assert files.can_stream
    assert files.estimated_rows == pytest.approx(N, rel=0.1)
    for _ in range(2):
        batches = [batch.values for batch in files.batches(4800)]
        assert max(map(len, batches)) <= 300
        assert_array_equal(np.concatenate(batches), VALUES)


def test_the_last_batch_has_every_note(tmp_path):
    (tmp_path / "t.csv").write_text(build_text("x,<1,2,<3") + "Total,1,2,3\n")
    *_, last = open_files(tmp_path / "t.csv", Options()).batches(4800)
    assert "2 cells" in " ".join(last.notes)
    assert "'Total'" in " ".join(last.notes)


@pytest.mark.parametrize("file_count", [1, 3])
@pytest.mark.parametrize(("middle", "convert"), [("1.10", str), ("1.15", float)])
def test_groups_that_only_other_rows_show_to_be_labels(tmp_path, file_count, middle, convert):
    sites = np.repeat(["1.1", middle, "1.2"], N // 3).tolist()
    rows = [f"{row},{site}" for row, site in zip(ROWS, sites, strict=True)]
    for index, part in enumerate(np.split(np.array(rows), file_count)):
        (tmp_path / f"{index}.csv").write_text("\n".join(["name,a,b,c,site", *part]) + "\n")
    table = open_files(tmp_path, Options(), keep_out=["site"]).read()
    assert list(table.metadata["site"]) == list(map(convert, sites))
    assert_array_equal(table.values, VALUES)
