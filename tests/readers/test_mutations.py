"""Tables saved in any mixture of ways read correctly; damaged ones never crash."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pcakit.runtime.errors import PcakitError

repeated = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


@st.composite
def generate_tables(draw):
    """The values, and rows of cells that hold them."""
    shape = draw(st.integers(3, 8)), draw(st.integers(2, 5))
    values = np.random.default_rng(draw(st.integers(0, 99))).integers(-5000, 90000, shape) / 100
    rows = [[f"v{j}" for j in range(shape[1])], *([f"{v:.2f}" for v in row] for row in values)]
    if draw(st.booleans()):
        rows = [
            [f"s{i}" if i else draw(st.sampled_from(["", "name"])), *row]
            for i, row in enumerate(rows)
        ]
    return values, rows


@st.composite
def save_table(draw, rows):
    separator = draw(st.sampled_from(",;\t|"))
    if separator != "," and draw(st.booleans()):
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    shape = draw(st.sampled_from(["{}", '"{}"', " {} "]))
    end = draw(st.sampled_from(["", separator]))
    lines = [separator.join(map(shape.format, row)) + end for row in rows]
    above = draw(st.sampled_from([[], ["Survey 2021"], ["# by hand", ""]]))
    below = draw(st.sampled_from([[], [""], ["", "Source: our own"]]))
    text = draw(st.sampled_from(["\n", "\r\n", "\r"])).join(above + lines + below)
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


@repeated
@given(data=st.data())
def test_any_way_of_saving_reads_correctly(read, data):
    values, rows = data.draw(generate_tables())
    assert_array_equal(read(data.draw(save_table(rows))).values, values)


@repeated
@given(data=st.data())
def test_a_spoiled_cell_is_missing_or_stops(read, data):
    values, rows = data.draw(generate_tables())
    row = data.draw(st.integers(0, len(values) - 1))
    column = -data.draw(st.integers(1, values.shape[1]))
    rows[row + 1][column] = cell = data.draw(st.sampled_from(["", "NA", "1.2x", "oops", "n.d."]))
    values[row, column] = np.nan
    try:
        assert_array_equal(read(data.draw(save_table(rows))).values, values)
    except PcakitError:
        assert cell not in ("", "NA")
    else:
        assert cell in ("", "NA")


@repeated
@given(data=st.data())
def test_a_damaged_file_gives_a_table_or_a_message(read, data):
    content = bytearray(data.draw(save_table(data.draw(generate_tables())[1])))
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content)))
        insertion = data.draw(
            st.sampled_from([b"", b'"', b"\n", b",", b";", b" ", b"#", b"e9", b"\xe9"])
        )
        content[at : at + data.draw(st.sampled_from([0, 1, 9, 999]))] = insertion
    options = data.draw(st.sampled_from([{}, {}, {"transpose": True}, {"long": True}]))
    try:
        table = read(bytes(content), **options)
    except PcakitError:
        return
    assert table.values.size
    assert not np.isinf(table.values).any()
