"""report.html in a real browser, driven by a reader's gestures."""

import io
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from known import generate_signal
from PIL import Image

import pcakit
from pcakit.reports.page import render_page

MAP, VIEW_3D = "#scores", "#scores_3d"
SAMPLE_CHARTS = ["scores", "scores_3d", "score_pairs", "biplot", "outliers"]
LIGHT_TEXT, DARK_TEXT = "#222222", "#e6e9ec"
PHONE = {"width": 390, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def wine_page(open_page, wine_directory):
    with open_page(wine_directory / "report.html") as page:
        yield page


@pytest.fixture
def page(wine_page):
    """The wine report, with its first view restored after each test."""
    yield wine_page
    wine_page.keyboard.press("Escape")
    for name, value in {"x": "0", "y": "1", "color": "0", "drag": "zoom"}.items():
        wine_page.select_option(f"{MAP} select[name={name}]", value)
    wait_until_drawn(wine_page)
    while (hidden := wine_page.locator(f"{MAP} .traces[style*='opacity: 0.5']")).count():
        hidden.first.locator(".legendtoggle").click()
        wait_until_drawn(wine_page)
    for figure in (VIEW_3D, MAP):
        click_button(wine_page, figure, "Reset")


def wait_until_drawn(page):
    """A gesture clears the attribute before its last event returns, so this is never early."""
    page.wait_for_selector("body[data-drawn]")


def select_options(page, **labels):
    for name, label in labels.items():
        page.select_option(f"{MAP} select[name={name}]", label=label)
    wait_until_drawn(page)


def click_button(page, figure, text):
    page.locator(f"{figure} .toolbar").get_by_role("button", name=text).click()
    wait_until_drawn(page)


def toggle_group(page, figure, index):
    page.locator(f"{figure} .legendtoggle").nth(index).click()
    wait_until_drawn(page)


def read_chart(page, figure, expression):
    return page.locator(f"{figure} .chart").evaluate(f"chart => {expression}")


def get_ranges(page):
    return read_chart(page, MAP, "['xaxis', 'yaxis'].map(name => chart._fullLayout[name].range)")


def get_labels(page, figure=MAP):
    return set(page.locator(f"{figure} .annotation-text").all_text_contents()) - {""}


def locate_point(page, figure, x, y):
    """The viewport position of a point in data coordinates, scrolled into view."""
    return read_chart(
        page,
        figure,
        f"""{{
        chart.scrollIntoView();
        const {{xaxis, yaxis}} = chart._fullLayout, box = chart.getBoundingClientRect();
        return [box.x + xaxis._offset + xaxis.l2p({x}), box.y + yaxis._offset + yaxis.l2p({y})];
        }}""",
    )


def drag_through(page, points):
    page.mouse.move(*points[0])
    page.mouse.down()
    for point in points[1:]:
        page.mouse.move(*point, steps=2)
    page.mouse.up()


def read_tooltip(page, figure, x, y, expected_text):
    """Plotly throttles hovering, so the tooltip of an earlier position may show first."""
    page.mouse.move(*locate_point(page, figure, x, y))
    tooltip = page.locator(f"{figure} .hovertext").filter(has_text=expected_text)
    return tooltip.text_content().replace("−", "-")


def wait_for_font_color(page, color):
    page.wait_for_function(f"document.querySelector('{MAP} .chart').layout.font.color == '{color}'")
    wait_until_drawn(page)


def read_details(page):
    names, values = (page.locator(f"#details {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return page.locator("#details h3").first.inner_text(), dict(zip(names, values, strict=True))


def test_the_first_screen_has_the_map_beside_the_findings(page, wine):
    findings, chart = (page.locator(s).bounding_box() for s in ("#findings", f"{MAP} .chart"))
    assert findings["x"] + findings["width"] < chart["x"]
    assert chart["y"] + chart["height"] < 900 and chart["x"] + chart["width"] > 1300
    assert page.locator("#findings li").all_inner_texts() == wine.findings
    assert page.text_content("pre") == wine.command
    page.evaluate("document.querySelector('#methods').hidden = true")
    assert "--" not in page.inner_text("main")
    page.evaluate("document.querySelector('#methods').hidden = false")
    assert "--n-components" in " ".join(page.locator(".advice").all_text_contents())


def test_chosen_axes_show_those_scores_with_named_tooltips(page, wine):
    select_options(page, x="PC3 (11.1%)", y="PC1 (36.2%)")
    assert page.text_content(f"{MAP} .xtitle") == "PC3 (11.1%)"
    traces = "chart.data.filter(trace => trace.meta).map(trace => [[...trace.x], [...trace.y]])"
    drawn = np.hstack(read_chart(page, MAP, traces)).T
    assert drawn == pytest.approx(wine.scores[["PC3", "PC1"]].to_numpy(), abs=1e-5)
    x, y = wine.scores.loc["W060", ["PC3", "PC1"]]
    tooltip = read_tooltip(page, MAP, x, y, "W060")
    assert all(text in tooltip for text in (f"PC3: {x:.4g}", f"PC1: {y:.4g}", "cultivar: "))
    select_options(page, y="PC3 (11.1%)", color="nothing")
    assert page.text_content(f"{MAP} .xtitle") == "PC1 (36.2%)"
    assert page.locator(f"{MAP} .legendtext").count() == 0


def test_a_biplot_arrow_has_a_tooltip_with_its_loadings(page, wine):
    arrow = read_chart(page, "#biplot", "chart.layout.annotations.find(arrow => arrow.axref)")
    tooltip = read_tooltip(page, "#biplot", arrow["x"], arrow["y"], "Loading")
    name = tooltip.partition("Loading")[0]
    assert f"Loading on PC2: {wine.loadings.loc[name, 'PC2']:.3g}" in tooltip


@pytest.mark.parametrize("gesture", ["button", "double-click"])
def test_zooming_names_more_points_and_reset_keeps_the_chosen_axes(page, wine, gesture):
    select_options(page, y="PC3 (11.1%)")
    full_ranges, default_labels = get_ranges(page), get_labels(page)
    drag_through(page, [locate_point(page, MAP, -0.8, 0.8), locate_point(page, MAP, 0.8, -0.8)])
    wait_until_drawn(page)
    (left, right), (bottom, top) = get_ranges(page)
    in_view = wine.scores.query(f"{left} < PC1 < {right} and {bottom} < PC3 < {top}").index
    assert right - left < 3 and get_labels(page) == set(in_view) != set()
    assert not default_labels & set(in_view)
    if gesture == "button":
        click_button(page, MAP, "Reset")
    else:
        page.mouse.dblclick(*locate_point(page, MAP, 0, 0))
        wait_until_drawn(page)
    assert np.allclose(get_ranges(page), full_ranges) and get_labels(page) == default_labels
    assert page.locator("#details").is_hidden()


def test_a_search_marks_the_sample_in_every_chart_and_describes_it(page, wine):
    worst = wine.outlier_reasons.iloc[0]
    name = worst["sample"]
    page.fill("#search", name.lower())
    wait_until_drawn(page)
    heading, details = read_details(page)
    assert (heading, details["cultivar"]) == (name, str(wine.groups[name]))
    expected = [*wine.scores.loc[name, ["PC1", "PC2"]], *wine.outliers.loc[name, ["t2", "q"]]]
    shown = [float(details[key]) for key in ("PC1", "PC2", "T²", "Q")]
    assert shown == pytest.approx(expected, rel=1e-3)
    assert worst["variable"] in details["reasons"] and "proline" not in details
    marker = "chart.data.filter(t => t.name === 'selection').map(t => [t.x[0], t.y[0]])"
    for figure in SAMPLE_CHARTS:
        assert read_chart(page, f"#{figure}", marker) and name in get_labels(page, f"#{figure}")
    assert read_chart(page, "#outliers", marker)[0] == pytest.approx(expected[2:], rel=1e-5)
    page.fill("#search", "absent")
    assert page.inner_text("#matches") == "No sample matches."


def test_a_click_a_box_and_a_lasso_select(page, wine):
    page.mouse.click(*locate_point(page, MAP, *wine.scores.loc["W100", ["PC1", "PC2"]]))
    assert read_details(page)[0] == "W100"
    corners = [(1, 0.5), (4.5, 0.5), (4.5, 3), (1, 3)]
    expected = wine.scores.query("1 < PC1 < 4.5 and 0.5 < PC2 < 3").index
    margin = wine.scores.query("0.95 < PC1 < 4.55 and 0.45 < PC2 < 3.05").index
    for mode, path in {"select": corners[::2], "lasso": corners}.items():
        page.keyboard.press("Escape")
        select_options(page, drag=f"Drag to {mode}")
        drag_through(page, [locate_point(page, MAP, *corner) for corner in path])
        selected = set(page.inner_text("#details p").split(", "))
        assert len(set(expected) - selected) <= 1 and selected <= set(margin)
        wait_until_drawn(page)


@pytest.mark.parametrize("mode", ["select", "lasso"])
def test_a_drag_selects_on_release_and_so_cannot_undo_a_later_gesture(page, mode):
    select_options(page, drag=f"Drag to {mode}")
    page.evaluate("""addEventListener('pointerup', () => {
        window.headingOnRelease = document.querySelector('#details:not([hidden]) h3')?.textContent;
        dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape'}));
    }, {once: true})""")
    drag_through(page, [locate_point(page, MAP, *point) for point in [(1, 0), (4, 0), (4, 3)]])
    wait_until_drawn(page)
    assert page.evaluate("headingOnRelease").endswith("samples selected")
    assert page.locator("#details").is_hidden() and page.locator(".outline").count() == 0


def test_a_hidden_group_loses_its_outline_and_names_in_every_view(page, wine):
    members = set(wine.groups.index[wine.groups == wine.groups.iloc[0]])
    assert get_labels(page) & members
    toggle_group(page, MAP, 0)
    select_options(page, y="PC3 (11.1%)")
    page.locator(f"{VIEW_3D} .chart").press("ArrowLeft")
    wait_until_drawn(page)
    assert page.locator(f"{MAP} .scatterlayer .js-fill").count() == 2
    for figure in (MAP, VIEW_3D):
        assert page.locator(f"{figure} .scatterlayer .point").count() == 178 - len(members)
        assert not get_labels(page, figure) & members
    toggle_group(page, VIEW_3D, 0)
    assert page.locator(f"{MAP} .scatterlayer .point").count() == 178


def test_the_3d_view_rotates_paints_by_depth_and_resets(page, wine):
    read_points = "(({x, hovertext}) => ({x, hovertext}))(chart.data.at(-1))"
    first = read_chart(page, VIEW_3D, read_points)
    azimuth, elevation = -0.96, 0.38
    direction = np.cos(azimuth), np.sin(azimuth), np.tan(elevation)
    assert first["hovertext"] == list((wine.scores @ direction).sort_values().index)
    start = locate_point(page, VIEW_3D, -0.5, 0.5)
    drag_through(page, [start, np.add(start, [80.0, 20.0]).tolist()])
    wait_until_drawn(page)
    assert read_chart(page, VIEW_3D, read_points) != first
    click_button(page, VIEW_3D, "Reset")
    assert read_chart(page, VIEW_3D, read_points) == first


def test_the_current_view_is_saved_as_svg_and_png(page):
    select_options(page, y="PC3 (11.1%)")
    paths = {}
    for file_format in ("SVG", "PNG"):
        with page.expect_download() as download:
            click_button(page, MAP, file_format)
        assert download.value.suggested_filename == f"scores.{file_format.lower()}"
        paths[file_format] = download.value.path()
    texts = set(ElementTree.parse(paths["SVG"]).getroot().itertext())
    assert texts > {"PC3 (11.1%)", "cultivar", *get_labels(page)}
    with Image.open(paths["PNG"]) as image:
        assert image.width == 3 * read_chart(page, MAP, "chart._fullLayout.width")


def test_a_label_without_a_leader_line_is_nearest_to_its_point(page):
    script = """{
        const getBox = element => element.getBoundingClientRect();
        const points = [...chart.querySelectorAll('.scatterlayer .point')].map(getBox);
        const {xaxis, yaxis} = chart._fullLayout, origin = getBox(chart);
        return chart.layout.annotations.flatMap((label, index) => {
            if (label.arrowcolor !== 'rgba(0,0,0,0)') return [];
            const box = getBox(chart.querySelector(`.annotation[data-index="${index}"] .bg`));
            const measure = (x, y) => Math.hypot(
                Math.max(box.left - x, x - box.right, 0), Math.max(box.top - y, y - box.bottom, 0));
            const distance = measure(origin.x + xaxis._offset + xaxis.l2p(label.x),
                origin.y + yaxis._offset + yaxis.l2p(label.y));
            return [points.filter(
                p => measure(p.x + p.width / 2, p.y + p.height / 2) < distance - 2).length];
        })}"""
    nearer_counts = [n for figure in (MAP, "#outliers") for n in read_chart(page, figure, script)]
    assert nearer_counts and not any(nearer_counts)


def test_dark_mode_recolours_the_charts_and_printing_does_not(page):
    text_color = "getComputedStyle(chart.querySelector('.xtitle')).fill"
    page.emulate_media(color_scheme="dark")
    wait_for_font_color(page, DARK_TEXT)
    assert read_chart(page, MAP, text_color) == "rgb(230, 233, 236)"
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 28)"
    page.evaluate("""addEventListener('beforeprint', () => {
        window.printed = [...document.querySelectorAll('.chart')].map(
            ({layout}) => [layout.font.color, layout.width]);
    })""")
    page.pdf(format="A4")
    colors, widths = zip(*page.evaluate("printed"), strict=True)
    assert set(colors) == {LIGHT_TEXT} and max(widths) <= (210 - 2 * 12) / 25.4 * 96
    page.emulate_media(color_scheme="light")
    wait_for_font_color(page, LIGHT_TEXT)


def test_the_browsers_automatic_dark_mode_recolours_the_charts(page):
    session = page.context.new_cdp_session(page)
    session.send("Emulation.setAutoDarkModeOverride", {"enabled": True})
    wait_for_font_color(page, DARK_TEXT)
    with Image.open(io.BytesIO(page.locator(f"{MAP} .xtitle").screenshot())) as image:
        darkest, brightest = image.convert("L").getextrema()
    session.send("Emulation.setAutoDarkModeOverride")
    wait_for_font_color(page, LIGHT_TEXT)
    assert darkest < 50 and brightest > 180


def test_without_javascript_the_main_charts_and_loadings_show(open_page, wine_directory, wine):
    with open_page(wine_directory / "report.html", java_script_enabled=False) as page:
        for name in ("scores", "scree", "loadings_heatmap", "outliers"):
            assert page.locator(f"#{name} img").bounding_box()["height"] > 200
        assert f"flavanoids\t{wine.loadings.loc['flavanoids', 'PC1']:.4f}" in page.inner_text(
            "main"
        )
        assert page.locator("select:visible, input:visible, figcaption:visible").count() == 0


def test_on_a_phone_a_tap_selects_and_markup_stays_text(open_page, markup, markup_names):
    with open_page(markup, **PHONE) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert set(page.locator("#loadings_1 .ytick text").all_text_contents()) == set(markup_names)
        assert set(page.locator(f"{MAP} .legendtext").all_text_contents()) > set(markup_names[:5])
        assert get_labels(page) > set(markup_names)
        assert "</script><b>, =1+1, $_{x$, 样品 1" in page.inner_text("#read")
        boxes = [label.bounding_box() for label in page.locator(f"{MAP} .annotation-text").all()]
        assert len(boxes) == 20
        for a, b in combinations(boxes, 2):
            assert any(
                a[start] + a[size] <= b[start] or b[start] + b[size] <= a[start]
                for start, size in (("x", "width"), ("y", "height"))
            )
        ranges = get_ranges(page)
        for name in (markup_names[0], markup_names[0], "s3"):
            page.touchscreen.tap(*locate_point(page, MAP, *markup.scores.loc[name].iloc[:2]))
            wait_until_drawn(page)
            assert read_details(page)[0] == name and get_ranges(page) == ranges
        page.locator("#details button").tap()
        # The second tap follows the mouse events that the browser derives from the first.
        for index in (0, 1):
            wait_until_drawn(page)
            page.locator(f"{MAP} .legendtoggle").nth(index).tap()
        wait_until_drawn(page)
        assert page.locator(f"{MAP} .traces[style*='opacity: 0.5']").count() == 2


def test_long_names_and_many_components_fit_a_phone(open_page):
    names = [
        f"concentration of metabolite number {n} in the morning urine sample" for n in range(24)
    ]
    table = pd.DataFrame(generate_signal(40, 24), columns=names)
    with open_page(pcakit.analyze(table, 10, include_data=True), **PHONE) as page:
        ticks = page.locator("#loadings_heatmap .ytick text")
        assert len(set(ticks.all_text_contents())) == 24
        parts = [*ticks.all(), *page.locator("#loadings_heatmap .colorbar text").all()]
        boxes = [part.bounding_box() for part in parts]
        assert len(boxes) > 24 and all(0 <= b["x"] < b["x"] + b["width"] <= 390 for b in boxes)
        overflowing = (
            "tables => tables.filter(table => table.scrollWidth > table.clientWidth).length"
        )
        hint_count = page.locator(".scroll-hint:visible").count()
        assert hint_count == page.locator(".table").evaluate_all(overflowing) > 0
        page.fill("#search", "17")
        assert float(read_details(page)[1][names[5]]) == pytest.approx(table.iloc[17, 5])


def test_dates_numeric_colours_and_included_text_in_another_time_zone(open_page):
    table = pd.DataFrame(
        generate_signal(40, 3), pd.date_range("2024-01-01", periods=40), list("abc")
    )
    table["shift"] = ["day", "night", "night", "day"] * 10
    table["depth"] = np.append(np.nan, np.linspace(0.5, 19.5, 39) ** 2)
    table.iloc[9, 0] = np.nan
    analysis = pcakit.analyze(table, 3, exclude="depth", categorical="shift", include_data=True)
    series = "#scores_1_over_time"
    with open_page(analysis, timezone_id="Asia/Tokyo") as page:
        date = "Date.UTC(2024, 0, 10)"
        page.mouse.click(*locate_point(page, series, date, analysis.scores["PC1"].iloc[9]))
        heading, details = read_details(page)
        assert (heading, details["a"], details["shift"]) == ("2024-01-10", "missing", "night")
        wait_until_drawn(page)
        click_button(page, series, "Zoom in")
        assert "2024-01-10" in get_labels(page, series) and len(get_labels(page, series)) > 5
        select_options(page, color="depth")
        assert "depth: 1" in read_tooltip(page, MAP, *analysis.scores.iloc[2, :2], "2024-01-03")


def test_a_density_map_hides_groups_transposes_and_finds_any_sample(open_page, dense):
    read_grid = "chart.data.find(trace => trace.z).z.map(row => [...row])"
    with open_page(dense) as page:
        grid = np.array(read_chart(page, MAP, read_grid))
        toggle_group(page, MAP, 0)
        x, y = dense.scores.to_numpy().T[:2]
        spans = [(y.min(), y.max()), (x.min(), x.max())]
        minor_counts = np.histogram2d(y[:3000], x[:3000], grid.shape, spans)[0]
        minor_grid = np.array(read_chart(page, MAP, read_grid))
        assert (
            np.array_equal(minor_grid > 0, minor_counts > 0)
            and (grid > 0).sum() > (minor_grid > 0).sum()
        )
        page.select_option(f"{MAP} select[name=x]", index=1)
        page.fill("#search", "1234")
        wait_until_drawn(page)
        assert np.array_equal(read_chart(page, MAP, read_grid), minor_grid.T)
        marker = read_chart(page, MAP, "[chart.data.at(-1).x[0], chart.data.at(-1).y[0]]")
        assert marker == pytest.approx([y[1234], x[1234]], rel=1e-5)

        # Key repeats that arrive faster than the view is drawn must not queue redraws.
        read_chart(
            page, VIEW_3D, "{ window.drawCount = 0; chart.on('plotly_react', () => drawCount++) }"
        )
        repeat = "chart.dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowLeft'}))"
        read_chart(page, VIEW_3D, f"{{ for (let i = 0; i < 10; i++) {repeat} }}")
        wait_until_drawn(page)
        assert page.evaluate("drawCount") == 1


def test_an_embedding_page_sends_and_receives_the_selection(browser, wine):
    documents = {
        "": "<iframe src='/report' width=1300 height=900></iframe>"
        "<script>addEventListener('message', ({data}) => window.selection = data)</script>",
        "report": render_page(wine.build_report()),
    }
    page = browser.new_page(viewport={"width": 1400, "height": 950})

    def serve_document(route):  # every request is answered here; none reaches a network
        route.fulfill(
            content_type="text/html", body=documents.get(route.request.url.split("/")[-1], "")
        )

    page.route("**/*", serve_document)
    page.goto("http://localhost/")
    frame = page.locator("iframe").element_handle().content_frame()
    wait_until_drawn(frame)
    page.evaluate("frames[0].postMessage({type: 'pcakit:select', rows: [4]}, '/')")
    assert frame.inner_text("#details h3") == "W005"
    wait_until_drawn(frame)
    x, y = locate_point(frame, MAP, *wine.scores.loc["W100", ["PC1", "PC2"]])
    box = page.locator("iframe").bounding_box()
    page.mouse.click(box["x"] + 2 + x, box["y"] + 2 + y)
    page.wait_for_function("window.selection")
    expected = {"type": "pcakit:selection", "rows": [4, 99], "names": ["W005", "W100"]}
    assert page.evaluate("selection") == expected
    page.close()
