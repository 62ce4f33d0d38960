"""Analyses, output directories and the browser that several test modules use."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known import generate_signal

import pcakit
from pcakit.reports.page import render_page


@pytest.fixture(scope="session")
def wine():
    return pcakit.analyze(Path(pcakit.__file__).with_name("data") / "wine.csv", 3, group="cultivar")


@pytest.fixture(scope="session")
def wine_directory(wine, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wine") / "out"
    wine.save(directory)
    return directory


@pytest.fixture(scope="session")
def markup_names():
    return ["</script><b>", "=1+1", "$_{x$", "样品 1", "_under", "<r>x</r>", "[red]&amp;"]


@pytest.fixture(scope="session")
def markup(markup_names):
    """Variables, samples and groups whose names look like markup. Some groups are missing."""
    samples = [*markup_names, "bell\x07\x1b[2J", "long " * 200, *(f"s{n}" for n in range(11))]
    table = pd.DataFrame(generate_signal(20, 7, rank=3), samples, markup_names)
    table["$kind_%{x}$"] = [*markup_names[:5], None] * 3 + markup_names[:2]
    return pcakit.analyze(table, 3, group="$kind_%{x}$")


@pytest.fixture(scope="session")
def markup_directory(markup, tmp_path_factory):
    directory = tmp_path_factory.mktemp("markup") / "out"
    markup.save(directory, figures="svg")
    return directory


@pytest.fixture(scope="session")
def dense():
    """12,000 rows in two overlapping groups: too many for points, few enough to search."""
    values = np.random.default_rng(0).standard_normal((12_000, 4)) * [4, 2, 1, 0.5]
    values[:3000, 0] += 8
    groups = pd.Series(np.where(np.arange(12_000) < 3000, "minor", "major"), name="kind")
    return pcakit.analyze(values, 3, scale="center", group=groups)


@pytest.fixture(scope="module")
def open_page(browser, tmp_path_factory):
    """Opens an HTML file or a result's page, drawn. The page must log and fetch nothing."""

    @contextmanager
    def open_drawn_page(source, width=1400, **options):
        path = source
        if not isinstance(source, Path):
            path = tmp_path_factory.mktemp("page") / "report.html"
            path.write_text(render_page(source.build_report()), "utf-8")
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        problems, allowed = [], (path.as_uri(), "data:", "blob:")
        page.set_default_timeout(30_000)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", lambda sent: sent.url.startswith(allowed) or problems.append(sent.url))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            page.wait_for_selector("body[data-drawn]")
        yield page
        page.close()
        assert not problems

    return open_drawn_page
