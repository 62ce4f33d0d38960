"""What the page and the workbook hold, and what they must not."""

import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from known import generate_signal

import pcakit
from pcakit.reports.page import ASSETS, render_page
from pcakit.reports.workbook import write_workbook


def read_payload(page):
    return json.loads(page.split('id="page-data">')[1].split("</script>")[0])


def test_no_path_excluded_text_or_unused_text_is_embedded(tmp_path):
    table = pd.DataFrame(generate_signal(40, 4), columns=list("abcd"))
    table.insert(0, "email", [f"secret{n}@example.org" for n in range(40)])
    table.insert(1, "name", [f"s{n}" for n in range(40)])
    table["owner"] = ["secret one", "secret two"] * 20
    table["site"] = np.repeat(["north", "south"], 20)
    table["remark"] = [f"secret remark {n // 2 if n < 2 else n}" for n in range(40)]
    path = tmp_path / "secret_directory" / "data.csv"
    path.parent.mkdir()
    table.to_csv(path, index=False)
    analysis = pcakit.analyze(path, exclude=["email", "owner"])
    report = analysis.build_report()
    page = render_page(report, plotly_url="plotly.js")
    write_workbook(analysis, report, tmp_path / "results.xlsx")
    with zipfile.ZipFile(tmp_path / "results.xlsx") as archive:
        workbook = b"".join(map(archive.read, archive.namelist())).decode()
    for content in (page, workbook):
        assert "north" in content and "data.csv" in content
        assert not re.findall(".{0,30}secret.{0,30}", content)
    assert "data" not in read_payload(page)["samples"]


@pytest.mark.parametrize(
    ("row_count", "plotly_url", "has_every_sample"),
    [(60_000, None, True), (90_000, None, False), (90_000, "plotly.js", True)],
)
def test_a_page_has_every_sample_if_its_size_allows(row_count, plotly_url, has_every_sample):
    table = pd.DataFrame(
        generate_signal(row_count, 5, rank=3), [f"id{n}" for n in range(row_count)]
    )
    page = render_page(pcakit.analyze(table, 3).build_report(), plotly_url)
    samples = read_payload(page)["samples"]
    assert samples["count"] == row_count and len(page.encode()) < 9e6
    assert len(samples["names"]) in ([row_count] if has_every_sample else range(100, 6000))


@pytest.mark.parametrize("row_count", [5000, 20_000])
def test_long_names_and_many_colourings_stay_under_10_mb(row_count):
    rng = np.random.default_rng(0)
    names = [f"{row} {'&样' * 200} {row}" for row in range(row_count)]
    table = pd.DataFrame(generate_signal(row_count, 12), names)
    for column in "abcdefg":
        table[column] = [f"{column}{'<' * 50}{level}" for level in rng.integers(0, 60, row_count)]
    assert len(render_page(pcakit.analyze(table, 8).build_report()).encode()) < 10e6


def test_the_scripts_share_no_top_level_name():
    """They are concatenated into one module."""
    declaration = re.compile(r"^(?:export )?(?:const|function|class) (\w+)", re.MULTILINE)
    names = [
        name
        for path in ASSETS.glob("scripts/*.js")
        for name in declaration.findall(path.read_text("utf-8"))
    ]
    assert len(set(names)) == len(names) > 50
