"""The manual's examples run, its links resolve, and its reference lists every option."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import pytest
from options.generate_reference import REFERENCE_PATH, build_reference

import pcakit
from pcakit.cli import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.stem
)
def test_examples_run(page, tmp_path, monkeypatch):
    if "import anndata" in page.read_text():
        pytest.importorskip("anndata", reason="anndata needs h5py, which may have no build")
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(pcakit.__file__).with_name("data") / "wine.csv", tmp_path)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in re.findall(r"^pcakit (.*)", code, re.MULTILINE) if language == "sh" else ():
            assert run(shlex.split(line, comments=True)) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    targets = re.findall(r"\]\(([^)#]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"`(?:pcakit\.)?(\w+)", REFERENCE_PATH.read_text(encoding="utf-8")))
    assert set(pcakit.__all__) - listed == set()


def test_the_option_tables_are_current():
    """If this fails, run tests/options/generate_reference.py."""
    assert REFERENCE_PATH.read_text(encoding="utf-8") == build_reference()
