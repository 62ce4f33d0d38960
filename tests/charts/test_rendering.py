"""`analysis.plot`, as a Python user calls it."""

import html
from itertools import combinations

import matplotlib
import nbformat
import numpy as np
import pandas as pd
import pytest
from known import generate_signal
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.text import Text
from nbclient import NotebookClient

import pcakit


def get_points(ax):
    return np.vstack(
        [points.get_offsets() for points in ax.collections if isinstance(points, PathCollection)]
    )


def get_texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.fixture(scope="module")
def markup():
    """Names that TeX or Plotly would read as markup, and one that a legend would omit."""
    names = ["$_{x$", "<b>x</b>", "_under", "%{x}"]
    table = pd.DataFrame(generate_signal(20, 4, rank=3), [*names, *"abcdefghijklmnop"], names)
    return pcakit.analyze(table.assign(**{"$^$": names * 5}), 3, group="$^$")


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [
        ("scree", "Kept"),
        ("scores", "_under"),
        ("scores_3d", "$_{x$"),
        ("pairs", "_under"),
        ("biplot", "<b>x</b>"),
        ("correlation_circle", "$_{x$"),
        ("loadings", "$_{x$"),
        ("heatmap", "%{x}"),
        ("associations", "$^$"),
        ("outliers", "95% limit"),
        ("projection", "95% ellipse"),
    ],
)
def test_each_chart_shows_names_literally_within_its_figure(markup, name, expected_text):
    settings = dict(matplotlib.rcParams)
    drawn = getattr(markup.plot, name)()
    assert isinstance(drawn, Figure if name in ("pairs", "loadings") else Axes)
    figure = drawn.figure
    figure.canvas.draw()
    assert expected_text in get_texts(figure) and dict(matplotlib.rcParams) == settings
    if name != "scores_3d":  # its bounding box is mostly empty corners
        content, page = figure.get_tightbbox(), figure.bbox_inches
        assert page.contains(*content.p0) and page.contains(*content.p1)
    text = repr(getattr(markup.plot, name)(plotly=True).to_dict())
    assert "$" not in text and "<b>x" not in text and expected_text in html.unescape(text)


def test_both_libraries_draw_the_results_numbers(wine):
    distances = wine.outliers[["t2", "q"]].to_numpy()
    for name, expected in {"scores": wine.scores.to_numpy()[:, :2], "outliers": distances}.items():
        traces = getattr(wine.plot, name)(plotly=True).select_traces({"mode": "markers"})
        from_plotly = np.vstack([np.c_[trace.x, trace.y] for trace in traces if trace.hovertext])
        for points in (get_points(getattr(wine.plot, name)()), from_plotly):
            assert np.sort(np.asarray(points), axis=0) == pytest.approx(np.sort(expected, axis=0))
    bars = [path.vertices for bars in wine.plot.scree().collections for path in bars.get_paths()]
    assert [bar[:, 1].max() for bar in bars] == pytest.approx(
        100 * wine.variance["proportion"].to_numpy()
    )
    ax = wine.plot.heatmap()
    rows = [label.get_text() for label in ax.get_yticklabels()]
    assert np.asarray(ax.collections[0].get_array()) == pytest.approx(
        wine.loadings.loc[rows].to_numpy()
    )
    ax = wine.plot.loadings(2)
    rows = [label.get_text() for label in ax.get_yticklabels()]
    lengths = [path.vertices[1, 0] for bars in ax.collections for path in bars.get_paths()]
    assert lengths == pytest.approx(wine.loadings.loc[rows, "PC2"].to_numpy())
    assert np.sort(get_points(wine.plot.loadings(1, 2)), axis=0).data == pytest.approx(
        np.sort(wine.loadings.to_numpy()[:, :2], axis=0)
    )


def test_each_notebook_cell_shows_exactly_one_figure():
    cells = [
        "import pcakit, numpy\n"
        "analysis = pcakit.analyze(numpy.random.default_rng(0).normal(size=(12, 3)), 3)",
        "analysis.plot.scree()",
        "analysis.plot.scores()",
        "analysis.plot.pairs()",
        "figure = analysis.plot.loadings()",
        "figure",
        "analysis.plot.outliers();",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    NotebookClient(notebook, timeout=120).execute()
    counts = [sum("image/png" in out.get("data", {}) for out in c.outputs) for c in notebook.cells]
    assert counts == [0, 1, 1, 1, 1, 1, 1]


def test_drawing_on_the_users_axes(wine):
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4))
    assert wine.plot.scores("PC2", 3, ax=left) is left
    assert wine.plot.loadings(ax=right, caption=False) is right
    assert pyplot.get_fignums() == [figure.number]
    assert (left.get_xlabel(), left.get_ylabel()) == ("PC2 (19.2%)", "PC3 (11.1%)")
    drawn = np.vstack([points.get_offsets() for points in left.collections])
    assert np.asarray(drawn) == pytest.approx(wine.scores[["PC2", "PC3"]].to_numpy())


def test_names_are_not_tex_on_the_users_axes():
    table = pd.DataFrame(generate_signal(9, 2), ["$_{x$", *"abcdefgh"], ["$_{x$", "$^$"])
    plot = pcakit.analyze(table, 2).plot
    figure, axes = pyplot.subplots(1, 4)
    for draw, ax in zip((plot.loadings, plot.projection, plot.heatmap), axes, strict=False):
        draw(ax=ax)
    plot.contributions("$_{x$", ax=axes[3])
    figure.canvas.draw()
    assert {label.get_text() for label in axes[0].get_yticklabels()} == set(table.columns)


def test_score_maps_have_equal_scales(wine):
    figure = wine.plot.pairs()
    figure.canvas.draw()
    steps = [np.diff(ax.transData.transform([(0, 0), (1, 1)]), axis=0) for ax in figure.axes]
    assert np.ravel(steps) == pytest.approx(steps[0][0, 0], rel=1e-6)
    assert wine.plot.scores().get_aspect() == 1
    assert wine.plot.scores(plotly=True).layout.yaxis.scaleanchor == "x"


@pytest.mark.parametrize("name", ["scores", "scores_3d", "biplot", "outliers"])
def test_twenty_names_do_not_overlap(reference, name):
    analysis = pcakit.analyze(reference / "amino_acids.csv", group="class")
    ax = getattr(analysis.plot, name)()
    ax.figure.canvas.draw()
    labels = [text for text in ax.texts if text.get_text()]
    assert {label.get_text() for label in labels} >= set(analysis.scores.index)
    boxes = [label.get_window_extent() for label in labels]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_colouring_by_values_matches_them_by_name(wine):
    values = pd.Series(np.arange(178.0), wine.scores.index, name="order")
    (points,) = wine.plot.scores(color=values[::-1]).collections
    assert points.get_array().tolist() == values.tolist()
    assert wine.plot.scores(color=False).get_legend() is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda plot: plot.scores(1, 12), "Keep more with n_components"),
        (lambda plot: plot.scores(0, 1), "numbered from 1"),
        (lambda plot: plot.biplot(2, "PC2"), "twice"),
        (lambda plot: plot.scores(color="colour"), "one of cultivar"),
        (lambda plot: plot.scores(color=[1, 2]), "2 values"),
        (lambda plot: plot.scores_3d(ax=pyplot.gca()), 'projection="3d"'),
        (lambda plot: plot.loadings([1, 2], ax=pyplot.gca()), "grid"),
        (lambda plot: plot.contributions("W999"), "no sample"),
        (lambda plot: plot.pairs([1]), "two components"),
    ],
)
def test_a_chart_that_cannot_be_drawn_says_why(wine, call, message):
    with pytest.raises(pcakit.PcakitError, match=message):
        call(wine.plot)
