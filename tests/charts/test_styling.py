"""The styling keywords and the user's rcParams."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from known import generate_signal
from matplotlib import pyplot
from matplotlib.colors import to_hex

import pcakit


@pytest.fixture(scope="module")
def analysis():
    table = pd.DataFrame(generate_signal(48, 5, rank=3), [f"s{n}" for n in range(48)])
    levels = ["low", "medium", "high"]
    table["dose"] = pd.Categorical(levels[::-1] * 16, levels, ordered=True)
    table["sex"] = np.repeat(["f", "m"], 24)
    return pcakit.analyze(table, 3, group="dose")


def get_colors(ax):
    return [to_hex(points.get_facecolor()[0]) for points in ax.collections]


def get_legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def get_labels(ax):
    return {text.get_text() for text in ax.texts} - {""}


def test_groups_follow_an_ordered_categorical(analysis):
    assert get_legend(analysis.plot.scores()) == ["low", "medium", "high"]


@pytest.mark.parametrize(
    ("palette", "expected"),
    [
        ({"high": "red", "low": (0, 0, 0)}, ["#000000", "#e69f00", "#ff0000"]),
        (["k", "#123", "tab:blue"], ["#000000", "#112233", "#1f77b4"]),
        ("Set1", ["#e41a1c", "#377eb8", "#4daf4a"]),
    ],
)
def test_a_palette_colours_points_and_outlines(analysis, palette, expected):
    ax = analysis.plot.scores(palette=palette)
    assert get_colors(ax) == [to_hex(patch.get_edgecolor()) for patch in ax.patches] == expected
    assert get_colors(analysis.plot.pairs(palette=palette).axes[-1]) == expected
    traces = analysis.plot.scores_3d(palette=palette, plotly=True).data
    assert [trace.marker.color for trace in traces] == expected


def test_a_colormap_colours_numbers(analysis):
    (points,) = analysis.plot.scores(color=np.arange(48.0), palette="gray").collections
    assert [to_hex(points.to_rgba(value)) for value in (0, 47)] == ["#000000", "#ffffff"]


def test_labels_choose_the_named_samples(analysis):
    assert get_labels(analysis.plot.scores(labels=["s3", "s7"])) == {"s3", "s7"}
    assert get_labels(analysis.plot.scores(labels=True)) == set(analysis.scores.index)
    assert get_labels(analysis.plot.outliers(labels=False)) == set()
    assert len(get_labels(analysis.plot.scores(labels=4))) == 4


def test_ellipses_can_be_removed_and_added(analysis):
    assert len(analysis.plot.scores(ellipses=False).patches) == 0
    assert len(analysis.plot.biplot(ellipses=True).patches) == 3
    assert len(analysis.plot.scores(color=False, ellipses=True).patches) == 1


def test_a_second_grouping_sets_the_symbol(analysis):
    ax = analysis.plot.scores(marker_by="sex")
    assert get_legend(ax) == ["low", "medium", "high", "sex: f", "sex: m"]
    by_symbol = {}
    for points in ax.collections:
        by_symbol.setdefault(len(points.get_paths()[0]), []).extend(points.get_offsets()[:, 0])
    for drawn, expected in zip(
        by_symbol.values(), analysis.scores["PC1"].to_numpy().reshape(2, 24), strict=True
    ):
        assert sorted(drawn) == pytest.approx(sorted(expected))


def test_marker_size_is_a_diameter_or_follows_a_column(analysis):
    (points,) = analysis.plot.scores(color=False, marker_size=9).collections
    assert points.get_sizes().tolist() == [81]
    (points,) = analysis.plot.scores(color=False, marker_size=np.arange(48)).collections
    assert points.get_sizes() == pytest.approx(np.linspace(3**2, 14**2, 48))


def test_rcparams_set_the_font_the_sizes_and_the_colour_cycle(analysis):
    settings = {
        "font.family": "DejaVu Serif",
        "font.size": 14,
        "axes.labelsize": 17,
        "axes.prop_cycle": matplotlib.cycler(color=["r", "g", "b"]),
    }
    with matplotlib.rc_context(settings):
        ax = analysis.plot.scores()
        chosen = analysis.plot.scores(palette={"low": "#0072b2"})
    ax.figure.canvas.draw()
    texts = [ax.xaxis.label, ax.get_yticklabels()[-1], ax.get_legend().get_texts()[0]]
    assert [text.get_fontsize() for text in texts] == [17, 14, 14]
    assert {text.get_fontname() for text in (*texts, *ax.texts)} == {"DejaVu Serif"}
    assert get_colors(ax) == ["#ff0000", "#008000", "#0000ff"]
    assert get_colors(chosen)[0] == "#0072b2"
    content, page = ax.figure.get_tightbbox(), ax.figure.bbox_inches
    assert page.contains(*content.p0) and page.contains(*content.p1)
    with pyplot.rc_context({"figure.figsize": (3.5, 3)}):
        assert analysis.plot.scores(caption=False).figure.get_size_inches().tolist() == [3.5, 3]


@pytest.mark.parametrize(
    ("chart", "keywords", "message"),
    [
        ("scores", {"palette": ["red"]}, "each of the 3 groups"),
        ("scores", {"palette": {"Low": "red"}}, "low, medium and high"),
        ("scores", {"palette": {"low": "reddish"}}, "not a colour"),
        ("scores", {"palette": "unknown"}, "colormap"),
        ("scores", {"palette": "Set1", "color": False}, "no effect"),
        ("scores", {"labels": ["s99"]}, "not the name of a sample"),
        ("scores", {"marker_by": np.arange(48)}, "48 levels"),
        ("scores", {"marker_size": -1}, "positive"),
        ("scores", {"pallete": "Set1"}, "does not take pallete="),
        ("scores_3d", {"ellipses": True}, "no effect"),
        ("scree", {"palette": "Set1"}, "does not take palette="),
    ],
)
def test_invalid_styling_is_refused(analysis, chart, keywords, message):
    with pytest.raises(pcakit.PcakitError, match=message):
        getattr(analysis.plot, chart)(**keywords)
