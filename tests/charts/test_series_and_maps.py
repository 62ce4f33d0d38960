"""Series, curves, level maps and fields, in both renderers."""

import numpy as np
import pandas as pd
import pytest
from known import generate_signal
from matplotlib.dates import date2num

import pcakit
from pcakit.charts.chart import Bands, Labels, Line, Points
from pcakit.charts.display import display_drawing
from pcakit.charts.heat_maps import build_field_maps
from pcakit.charts.series import build_series_chart, stack_charts
from pcakit.charts.text import format_axis_title
from pcakit.charts.variable_maps import build_level_map
from pcakit.charts.variables import Variables, build_signed_chart


def test_a_series_has_its_dates_limit_and_episode():
    times = pd.date_range("2024-03-01", periods=6, freq="12h", tz="Europe/Paris")
    values = np.array([1, 2, 9, 8, np.nan, 1])
    options = {"limits": {"95% limit": 5}, "episodes": [(times[2], times[3])]}
    chart = build_series_chart(times, values, title="T²", y_title="T²", **options)
    ax, days = display_drawing(chart), date2num(times.tz_localize(None))
    series, limit = ax.lines
    assert series.get_xydata() == pytest.approx(np.c_[days, values], nan_ok=True)
    assert list(limit.get_ydata()) == [5, 5]
    band, exceeding = ax.collections
    assert np.unique(band.get_paths()[0].vertices[:, 0]) == pytest.approx(days[2:4], abs=0.01)
    assert exceeding.get_offsets()[:, 1].tolist() == [9, 8]
    figure = display_drawing(stack_charts("Both", [chart, chart]), plotly=True)
    line = next(figure.select_traces({"mode": "lines+markers"}))
    assert line.x[:2] == ("2024-03-01", "2024-03-01 12:00")
    assert (figure.layout.xaxis.type, figure.layout.xaxis2.matches) == ("date", "x")


def test_a_long_series_keeps_its_peak_and_merges_close_episodes():
    values = np.random.default_rng(0).random(200_000)
    values[123_457] = 7
    episodes = [(start, start + 1) for start in range(0, 100_000, 10)] + [(150_000, 150_000)]
    chart = build_series_chart(range(200_000), values, title="", y_title="Q", episodes=episodes)
    (line,), (bands,) = chart.get_marks(Line), chart.get_marks(Bands)
    assert len(line.x) <= 4000 and line.x[line.y.argmax()] == 123_457
    assert len(bands.starts) == 2 and bands.starts[1] < 150_000 < bands.ends[1]


def test_scores_are_drawn_against_a_date_index():
    dates = pd.date_range("2020-01-01", periods=40, freq="MS")
    analysis = pcakit.analyze(pd.DataFrame(generate_signal(40, 4), dates), 2)
    ax = analysis.plot.scores("time", 2)
    (points,) = ax.collections
    assert {text.get_text() for text in ax.texts} < {"", *dates.strftime("%Y-%m-%d")}
    expected = np.c_[date2num(dates), analysis.scores["PC2"]]
    assert np.asarray(points.get_offsets()) == pytest.approx(expected)


def test_ordered_variables_are_a_curve_in_column_order():
    names, values = ["3M", "1Y", "5Y", "10Y"], np.array([0.2, 0.9, -0.5, 0.1])
    chart = build_signed_chart(Variables(names, is_ordered=True), values, "Loadings")
    ax = display_drawing(chart)
    assert [label.get_text() for label in ax.get_xticklabels()] == names
    assert ax.lines[-1].get_ydata() == pytest.approx(values)
    assert display_drawing(chart, plotly=True).layout.xaxis.ticktext == tuple(names)


def test_a_level_map_qualifies_only_ambiguous_levels():
    coordinates = np.array([[1.0, 0], [-1, 0], [0, 2], [0, -2], [3, 3]])
    variables, levels = ["sugar", "sugar", "milk", "milk", "tea"], ["yes", "no"] * 2 + ["green"]
    chart = build_level_map(coordinates, variables, levels, ["PC1", "PC2"])
    (labels,) = chart.get_marks(Labels)
    positions = dict(zip(labels.texts, zip(labels.x, labels.y, strict=True), strict=True))
    assert (positions["green"], positions["milk: no"]) == ((3, 3), (0, -2))
    assert [(p.name, len(p.x)) for p in chart.get_marks(Points)] == [
        ("milk", 2),
        ("sugar", 2),
        ("tea", 1),
    ]


def test_a_field_is_drawn_at_its_coordinates():
    latitudes, longitudes = (
        pd.Index([60.0, 30, 0], name="lat"),
        pd.Index([0, 10, 20, 30], name="lon"),
    )
    patterns = np.arange(24.0).reshape(2, 3, 4)
    patterns[:, 0, 0] = np.nan
    grid = build_field_maps(patterns, ["PC1", "PC2"], longitudes, latitudes)
    ax = display_drawing(grid).axes[1]
    drawn = ax.collections[0].get_array().filled(np.nan)
    assert drawn == pytest.approx(patterns[1, ::-1], nan_ok=True)
    assert (ax.get_ylabel(), ax.get_ylim()) == ("lat", (-15, 75))
    trace = display_drawing(grid, plotly=True).data[1]
    assert trace.y.tolist() == [0, 30, 60] and trace.z == pytest.approx(drawn, nan_ok=True)


def test_a_unit_follows_the_name_once():
    assert format_axis_title("mass", "g") == format_axis_title("mass (g)", "g") == "mass (g)"
