"""figures/, and the processes that render it."""

import base64
import os
import re
import select
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import openpyxl
import psutil
import pytest
import scipy.sparse
from known import generate_signal
from matplotlib.figure import Figure
from PIL import Image

import pcakit
from pcakit.charts.renderers.image_client import open_image_client
from pcakit.charts.renderers.matplotlib_figure import draw_figure
from pcakit.charts.renderers.matplotlib_file import render_image
from pcakit.reports.page import render_page
from pcakit.reports.workbook import write_workbook

FIGURES = {
    "scree",
    "scores",
    "scores_3d",
    "score_pairs",
    "loadings",
    "loadings_heatmap",
    "correlation_circle",
    "biplot",
    "outliers",
    "contributions",
}


GROUP_COLORS = {(0, 114, 178), (230, 159, 0), (0, 158, 115)}


def test_png_files_are_written_and_the_main_ones_embedded(wine_directory):
    paths = {path.stem: path for path in wine_directory.glob("figures/*.png")}
    assert set(paths) >= FIGURES | {"metadata"}
    for name in ("scores", "scores_3d", "score_pairs", "biplot"):
        with Image.open(paths[name]) as image:
            assert image.width > 1000 and image.info["dpi"] == pytest.approx((200, 200), abs=0.01)
            assert {color for _, color in image.getcolors(1 << 20)} > GROUP_COLORS
    page = (wine_directory / "report.html").read_text("utf-8")
    assert base64.b64encode(paths["scores"].read_bytes()).decode() in page


def test_vector_files_keep_text_as_text(markup_directory, markup_names, wine):
    texts = set(ElementTree.parse(markup_directory / "figures/biplot.svg").getroot().itertext())
    assert texts > set(markup_names)
    assert {path.suffix for path in markup_directory.glob("figures/*")} == {".svg"}
    pdf = render_image(wine.plot.charts.build_scree(), "pdf")
    assert pdf.startswith(b"%PDF") and b"/FontFile2" in pdf


EDGE_CASES = {
    "one variable": lambda: pcakit.analyze(generate_signal(30, 1)),
    "two rows": lambda: pcakit.analyze(generate_signal(2, 5)),
    "three rows": lambda: pcakit.analyze(generate_signal(3, 4), 1, group=["a", "a", None]),
    "constant, uncentred, weighted": lambda: pcakit.analyze(
        np.c_[generate_signal(40, 1), np.ones(40)], 2, scale="none", sample_weight=np.arange(40) % 3
    ),
    "sparse": lambda: pcakit.analyze(scipy.sparse.random(80, 2, 0.3, "csr", rng=0), 2),
    "streamed": lambda: pcakit.analyze([generate_signal(3000, 2, seed=seed) for seed in range(2)]),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_cases_get_every_output(case, tmp_path):
    analysis = EDGE_CASES[case]()
    report = analysis.build_report()
    page = render_page(report, "plotly.js")
    write_workbook(analysis, report, tmp_path / "results.xlsx")
    assert set(re.findall(r'<figure id="(\w+)"', page)) > {"scree", "scores", "outliers"}
    for figure in report.figures:
        if figure.as_file:
            drawing = figure.build()
            drawn = draw_figure(drawing, Figure())
            titles = [ax.get_title("left") for ax in drawn.axes] + [
                t.get_text() for t in drawn.texts
            ]
            assert drawing.title in titles
            assert all(np.isfinite(ax.viewLim.bounds).all() for ax in drawn.axes)


def test_requested_results_appear_in_every_output(wine, tmp_path):
    options = {"rotate": "promax", "stability": True, "clusters": 3, "supplementary": "W00*"}
    analysis = pcakit.analyze(wine.input_paths[0], 3, group="cultivar", **options)
    analysis.save(tmp_path / "out", figures="svg")
    page = (tmp_path / "out/report.html").read_text("utf-8").split("</main>")[0]
    for text in ("After promax rotation", "bootstrap interval", "Clusters", "Supplementary rows"):
        assert text in page
    texts = {"rotated_loadings": "RC3", "loadings": "bootstrap", "clusters": "cluster"}
    for name, text in (texts | {"scores": "(supplementary)"}).items():
        assert text in (tmp_path / f"out/figures/{name}.svg").read_text("utf-8")
    sheets = {"rotated_loadings", "bootstrap_eigenvalues", "clusters", "supplementary_scores"}
    assert sheets < set(openpyxl.load_workbook(tmp_path / "out/results.xlsx").sheetnames)


def test_an_unguarded_script_runs_once_and_loads_no_plotting_library(tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys, pcakit\n"
        "pcakit.analyze([[1, 3], [2, 5], [3, 3], [4, 5], [6, 4]]).save('out')\n"
        "print(sorted({'matplotlib', 'plotly'} & set(sys.modules)))\n"
    )
    process = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert (process.stdout.strip(), process.stderr) == (b"[]", b"")
    assert (tmp_path / "out/figures/scree.png").is_file()


def test_the_server_ends_with_an_interrupted_block(wine):
    with pytest.raises(KeyboardInterrupt), open_image_client() as client:
        charts = [wine.plot.charts.build_pairs((0, 1, 2)) for _ in range(20)]
        client.render_images([(chart, "png") for chart in charts])  # more than a pipe holds
        server = psutil.Process(client._process.pid)
        raise KeyboardInterrupt
    assert not server.is_running()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("image_count", [0, 1])
def test_the_server_and_its_workers_end_silently_when_the_client_is_killed(image_count):
    script = f"""
import os, signal, pcakit
from pcakit.charts.renderers.image_client import open_image_client
with open_image_client() as client:
    if {image_count}:
        chart = pcakit.analyze([[1, 3], [2, 5], [3, 3], [4, 5]]).plot.charts.build_scree()
        next(client.render_images([(chart, "png")] * 20))
    os.kill(os.getpid(), signal.SIGKILL)
"""
    # This returns only when every process that inherited the pipes has ended.
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (process.returncode, process.stderr) == (-9, b"")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_images_arrive_whole_from_a_server_that_is_suspended_while_it_writes(wine, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    chart = wine.plot.charts.build_pairs((0, 1, 2))
    expected = render_image(chart, "png")  # more than a pipe holds
    with open_image_client() as client:
        server, images = psutil.Process(client._process.pid), client.render_images([(chart, "png")])
        while count_unread_bytes(client._process.stdout) < 4096:
            assert server.status() != psutil.STATUS_ZOMBIE
        server.suspend()
        os.waitpid(server.pid, os.WUNTRACED)
        server.resume()
        assert next(images) == expected


def count_unread_bytes(pipe):
    import fcntl
    import termios

    select.select([pipe], [], [])
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def test_stray_output_of_the_server_is_reported(wine, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('? a banner', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    with open_image_client() as client, pytest.raises(pcakit.PcakitError, match="draws figures"):
        next(client.render_images([(wine.plot.charts.build_scree(), "png")] * 9))


def test_an_error_in_a_worker_reaches_the_caller(wine):
    with open_image_client() as client, pytest.raises(KeyError, match="unknown"):
        next(client.render_images([(wine.plot.charts.build_scree(), "unknown")]))


def test_a_killed_server_is_reported(wine):
    with open_image_client() as client, pytest.raises(pcakit.PcakitError, match="draws figures"):
        client._process.kill()
        next(client.render_images([(wine.plot.charts.build_scree(), "png")]))
