"""What the charts say, read from their descriptions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known import FIVE_POINTS, generate_signal, read_r_blocks
from matplotlib.path import Path as Polygon

import pcakit
from pcakit.charts.chart import Arrows, Bars, Cells, Density, Labels, Line, Points, Rule
from pcakit.charts.coloring import GroupColoring, NumericColoring, build_coloring
from pcakit.charts.outlines import compute_hull
from pcakit.charts.text import truncate_names


def get_labels(chart):
    return [text for labels in chart.get_marks(Labels) for text in labels.texts]


def test_scree_has_rs_shares_and_each_rules_cut(reference):
    values = np.array(read_r_blocks(reference, "usarrests")["prcomp"]["standard"]["eigenvalues"])
    chart = pcakit.analyze(reference / "usarrests.csv").plot.charts.build_scree()
    assert np.concatenate([bars.lengths for bars in chart.get_marks(Bars)]) == pytest.approx(
        25 * values
    )
    lines = {line.name: line for line in chart.get_marks(Line)}
    assert lines["Cumulative"].y == pytest.approx(25 * values.cumsum())
    assert 25 < lines["Noise"].y[0] < 45
    cuts = {name: rule.position for rule in chart.get_marks(Rule) for name in rule.name.split("\n")}
    assert (cuts["Kaiser: 1"], cuts["80% of variance: 2"]) == (1.5, 2.5)


def test_wide_data_is_cut_to_what_can_be_read():
    analysis = pcakit.analyze(generate_signal(40, 3000), 3)
    charts, first = analysis.plot.charts, analysis.loadings["PC1"]
    assert sum(len(bars.positions) for bars in charts.build_scree().get_marks(Bars)) == 20
    assert set(charts.build_loadings(0).y.names) == {
        *first.nlargest(10).index,
        *first.nsmallest(10).index,
    }
    assert len(charts.build_biplot((0, 1)).get_marks(Arrows)[0].x) == 10
    assert charts.build_heatmap().get_marks(Cells)[0].values.shape == (30, 3)


def test_a_spectrum_is_a_line_over_wavelength(reference):
    analysis = pcakit.analyze(reference / "gasoline.csv", 4, scale="center", exclude="octane")
    chart = analysis.plot.charts.build_loadings(0)
    (line,) = chart.get_marks(Line)
    assert chart.x.title == "Wavelength (nm)"
    assert line.x == pytest.approx(np.arange(900, 1701, 2))
    assert line.y == pytest.approx(analysis.loadings["PC1"].to_numpy())
    assert analysis.plot.charts.build_associations().get_marks(Cells)[0].texts[0][3] == "0.51*"


def test_amino_acids_in_three_dimensions(reference):
    analysis = pcakit.analyze(reference / "amino_acids.csv", group="class")
    map_3d = analysis.plot.charts.build_scores((0, 1, 2))
    assert "84.8%" in map_3d.caption
    assert sorted(get_labels(map_3d)) == sorted(analysis.scores.index)
    assert len(map_3d.legend_marks) == 7
    assert "convex hull" in analysis.plot.charts.build_scores((0, 1)).caption


def test_the_ten_most_extreme_of_many_are_get_labels(wine):
    scores = wine.scores[["PC1", "PC2"]]
    furthest = ((scores / scores.std()) ** 2).sum(axis=1).nlargest(10).index
    assert get_labels(wine.plot.charts.build_scores((0, 1))) == list(furthest)


def test_an_ellipse_holds_95_percent_of_a_normal_group():
    rows = np.random.default_rng(1).standard_normal((4000, 2)) @ [[3, 1], [0, 1]]
    rows[2000:] = rows[2000:, ::-1] + 20
    chart = pcakit.analyze(rows, 2, group=np.repeat(["a", "b"], 2000)).plot.charts.build_scores(
        (0, 1)
    )
    for points, line in zip(chart.get_marks(Points), chart.get_marks(Line), strict=True):
        inside = Polygon(np.c_[line.x, line.y]).contains_points(np.c_[points.x, points.y])
        assert inside.mean() == pytest.approx(0.95, abs=0.012)
    assert "95%" in chart.caption


def test_a_hull_leaves_out_an_inner_point():
    corners = compute_hull(np.array([0.0, 4, 1, 0]), np.array([0.0, 0, 1, 4]))
    assert set(zip(*corners, strict=True)) == {(0, 0), (4, 0), (0, 4)}


def test_a_group_keeps_its_colour(wine):
    charts = wine.plot.charts
    drawn = [
        charts.build_scores((0, 1)),
        charts.build_scores((1, 2, 3)),
        charts.build_biplot((0, 2)),
    ]
    drawn += charts.build_pairs((0, 1, 2)).charts
    styles = {
        tuple((key.name, key.color, key.symbol) for key in chart.legend_marks) for chart in drawn
    }
    assert [len(style) for style in styles] == [3]


def test_many_groups_and_missing_labels():
    labels = pd.Series([f"site {number}" for number in range(60)] * 2 + [None])
    groups = build_coloring(labels).groups
    assert [group.name for group in groups] == [*labels[:60], "(missing)"]
    assert len({(group.color, group.symbol) for group in groups}) == 61
    assert build_coloring(pd.Series(range(500)).astype(str)).groups[-1].name == "437 others"
    assert isinstance(build_coloring(pd.Series([1, 2, 3] * 5)), GroupColoring)
    assert isinstance(build_coloring(pd.Series([0.5, 1.7, np.nan, 9.1])), NumericColoring)
    dates = build_coloring(pd.Series(pd.date_range("2020-01-01", periods=9)))
    assert dates.color_bar.ticks[-1][1] == "2020-01-09"


def test_a_dense_map_is_a_grid_that_shows_a_small_cluster_and_the_extremes():
    values = np.random.default_rng(0).standard_normal((60_000, 4)) * [4, 2, 1, 0.5]
    values[:150] = values[:150] / 20 + [14, 8, 0, 0]
    values[-1] = [-5, -30, 0, 0]
    dense = pcakit.analyze(values, 2, scale="center")
    chart = dense.plot.charts.build_scores((0, 1))
    (density,) = chart.get_marks(Density)
    x, y = dense.scores.to_numpy().T
    counts = np.histogram2d(y, x, density.codes.shape, [density.y, density.x])[0]
    assert np.array_equal(density.codes > 0, counts > 0)
    assert density.codes.flat[counts.argmax()] == len(density.palette)
    furthest = np.argsort(-((x / x.std()) ** 2) - (y / y.std()) ** 2)[:100]
    assert get_labels(chart)[0] == "59999"
    assert len(set(map(int, chart.get_marks(Points)[0].hover)) & set(furthest)) >= 95
    map_3d = dense.plot.charts.build_scores((0, 1, 2)).get_marks(Points)[0]
    assert len(map_3d.x) < 5000
    assert any(int(name) < 150 for name in map_3d.hover)


def test_biplot_arrows_are_the_loadings_times_the_stated_factor(wine):
    chart = wine.plot.charts.build_biplot((0, 1))
    factor = float(chart.caption.split("multiplied by ")[1].split(". ")[0])
    (arrows,) = chart.get_marks(Arrows)
    loadings = wine.loadings.loc[get_labels(chart), ["PC1", "PC2"]].to_numpy()
    assert np.c_[arrows.x, arrows.y] == pytest.approx(factor * loadings)


def test_the_circle_shows_correlations_even_when_unscaled():
    rows = generate_signal(50, 5)
    analysis = pcakit.analyze(rows, 2, scale="center")
    chart = analysis.plot.charts.build_correlation_circle((0, 1))
    first = analysis.scores["PC1"]
    expected = [np.corrcoef(rows[:, int(name[1:]) - 1], first)[0, 1] for name in get_labels(chart)]
    assert chart.get_marks(Arrows)[0].x == pytest.approx(expected)


def test_a_planted_outlier_is_named_and_explained():
    rows = generate_signal(100, 8, rank=2)
    rows[7, 4] += 8 * rows[:, 4].std()
    charts = pcakit.analyze(rows, 2).plot.charts
    chart = charts.build_outliers()
    assert get_labels(chart)[0] == "7"
    assert "7" in next(key for key in chart.legend_marks if key.name == "Outlier").hover
    assert charts.build_contributions(7).y.names[0].startswith("V5: ")


@pytest.mark.parametrize("has_missing_values", [False, True])
def test_the_outlier_map_says_when_its_lines_do_not_apply_to_every_sample(has_missing_values):
    rows = generate_signal(100, 8, rank=2)
    if has_missing_values:
        rows[7, :3] = np.nan
    caption = pcakit.analyze(rows, 2).plot.charts.build_outliers().caption
    assert ("lower limits than the lines" in caption) == has_missing_values


def test_the_projection_of_the_five_points():
    chart = pcakit.analyze(FIVE_POINTS, scale="center").plot.charts.build_projection()
    assert "10.16° about (3.2, 4)" in chart.caption
    projections, points = chart.get_marks(Points)
    assert np.c_[points.x, points.y] == pytest.approx(FIVE_POINTS)
    assert (projections.y - 4) / (projections.x - 3.2) == pytest.approx(0.1792, abs=1e-4)
    assert (points.x - projections.x) / (projections.y - points.y) == pytest.approx(
        0.1792, abs=1e-4
    )


def test_a_variable_beside_a_spectrum_is_named_and_not_drawn(reference):
    analysis = pcakit.analyze(reference / "gasoline.csv")
    chart, loadings = analysis.plot.charts.build_loadings(0), analysis.loadings["PC1"]
    (line,) = chart.get_marks(Line)
    assert chart.x.limits == (900, 1700)
    assert line.y == pytest.approx(loadings.drop("octane").to_numpy())
    assert "not part of the spectrum: octane." in chart.caption


def test_a_hull_of_collinear_points_spans_them():
    x, y = compute_hull(np.arange(4.0), 2 * np.arange(4.0))
    assert (x.min(), x.max()) == (0, 3) and y == pytest.approx(2 * x)


def test_truncated_names_show_where_they_differ():
    names = [f"Mortality rate, adult, {sex} (per 1,000 adults)" for sex in ("male", "female")]
    male, female = truncate_names(names, 28)
    assert "female" in female and "male" in male and "female" not in male


@given(st.lists(st.text("ab ", max_size=25).map(lambda text: f"{'x' * 20}{text}{'y' * 20}")))
def test_distinct_names_stay_distinct(names):
    truncated = truncate_names(names, 18)
    assert len(set(truncated)) == len(set(names)) and all(len(text) <= 18 for text in truncated)


def test_clusters_colour_every_map_when_there_is_no_group():
    charts = pcakit.analyze(generate_signal(60, 5), 3, clusters=3).plot.charts
    maps = [
        charts.build_scores((0, 1)),
        charts.build_scores((0, 1, 2)),
        charts.build_biplot((0, 1)),
    ]
    for chart in maps + charts.build_pairs((0, 1, 2)).charts:
        assert len({points.color for points in chart.get_marks(Points)}) == 3


def test_supplementary_rows_have_their_group_and_are_on_the_outlier_map():
    table = pd.DataFrame(generate_signal(60, 6, rank=2), [f"s{n}" for n in range(60)])
    table["kind"] = ["control", "case"] * 27 + ["QC"] * 6
    table.iloc[59, 0] += 30 * table[0].std()
    analysis = pcakit.analyze(table, 2, group="kind", supplementary="kind=QC")
    names = [mark.name for mark in analysis.plot.charts.build_scores((0, 1)).legend_marks]
    assert names == ["case", "control", "QC (supplementary)"]
    chart = analysis.plot.charts.build_outliers()
    points, expected = chart.get_marks(Points)[-1], analysis.supplementary_outliers
    assert np.c_[points.x, points.y] == pytest.approx(
        expected.loc[points.hover, ["t2", "q"]].to_numpy()
    )
    assert "s59" in get_labels(chart) and chart.y.limits[1] > expected["q"].max()
