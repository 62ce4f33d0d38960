"""What is dropped, hidden or excluded does not reach the results."""

import pytest

import pcakit
from pcakit.options import Options
from pcakit.readers.files import describe_columns
from pcakit.runtime.errors import PcakitError

TABLE = "email,site,salary,a,b\nann@x,n,9,1,2\nbob@x,n,7x,5,3\ncy@x,s,8,2,8\ndi@x,s,6,4,4\n"


def test_a_dropped_column_leaves_no_trace(read):
    table = read(TABLE, drop="email,sal*")
    assert (table.variables, table.samples, list(table.metadata)) == (("a", "b"), None, ["site"])
    assert not any(word in repr(table) for word in ("email", "salary", "@"))
    with pytest.raises(PcakitError, match="dropped"):
        read(TABLE, drop="email", id="email")
    with pytest.raises(PcakitError, match="no column 'phone'"):
        read(TABLE, drop="phone")


def test_drop_reaches_rows_after_transposing_and_the_sample_sheet(read, tmp_path):
    (tmp_path / "m.csv").write_text("name,owner,diet\np,Ann,oat\nq,Bob,rye\n")
    content = "x,p,q,secret\nage,40,50,60\na,1,2,3\nb,5,3,1\n"
    table = read(content, transpose=True, drop="secret,age,owner", metadata=tmp_path / "m.csv")
    assert (table.variables, list(table.metadata)) == (("a", "b"), ["diet"])
    assert not any(word in repr(table) for word in ("secret", "'age'", "Ann", str(tmp_path)))


def test_an_excluded_column_never_names_the_samples(read):
    table = read(TABLE, exclude="email,salary")
    assert (table.samples, table.excluded) == (None, ("email", "salary"))


def test_a_model_stores_no_comment_and_no_sample_name(tmp_path):
    rows = ["# SECRET above", "name,a,b", "SECRET,1,2", "# SECRET within", "SECRET,5,3", "r,2,8"]
    (tmp_path / "t.csv").write_text("\n".join([*rows, "s,4,4", "Source: SECRET"]))
    (tmp_path / "m.csv").write_text("name,diet\nr,oat\nSECRET2,rye\n")
    model = pcakit.fit(tmp_path / "t.csv", 1, metadata=tmp_path / "m.csv")
    assert "SECRET" in " ".join(model.notes)
    model.save(tmp_path / "m.npz")
    notes = " ".join(pcakit.load(tmp_path / "m.npz").notes)
    assert "1 line above the table" in notes
    assert "SECRET" not in notes
    assert str(tmp_path) not in notes


def test_roles_are_described_even_if_a_cell_is_bad(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    roles = describe_columns(tmp_path / "t.csv", Options(drop=("b",)))
    assert [column.role for column in roles] == [
        "name",
        "metadata",
        "variable",
        "variable",
        "dropped",
    ]
    assert roles[1][2:] == ("not numbers", False, ("n", "n", "s", "s"))
    assert roles[4].examples == ()
