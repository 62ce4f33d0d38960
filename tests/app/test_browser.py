"""The app's main flows, in a real browser."""

import threading
import time
import zipfile

import pandas as pd
from playwright.sync_api import expect

import pcakit
from pcakit.app.routes import EXAMPLE_PATH
from pcakit.runtime.progress import track_progress

WINE = pd.read_csv(EXAMPLE_PATH)
expect.set_options(timeout=30_000)


def get_report(page):
    return page.frame_locator("#report iframe")


def expect_in_report(page, text):
    expect(get_report(page).locator("body[data-drawn]")).to_contain_text(text)


def open_example(page):
    page.get_by_role("button", name="Try the example").click()
    expect_in_report(page, "178 samples")


def drop_frame(page, frame, name="t.csv"):
    transfer = page.evaluate_handle(
        """([text, name]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], name));
            return transfer;
        }""",
        [frame.to_csv(index=False), name],
    )
    page.dispatch_event("body", "drop", {"dataTransfer": transfer})


def download_file(page, link_name):
    with page.expect_download() as download:
        page.get_by_role("link", name=link_name, exact=True).click()
    return download.value.path()


def test_a_stop_is_remedied_and_roles_survive_a_reload_and_an_undo(page):
    table = WINE.copy()
    table.loc[5, "ash"] = -999
    drop_frame(page, table)
    stop = page.get_by_role("alert").filter(has_text="Stopped")
    expect(stop).to_contain_text("ash")
    stop.get_by_role("button", name="Missing-value codes: -999").click()
    expect_in_report(page, "13 variables")
    expect(page.get_by_label("Role of wine")).to_have_value("name")

    page.get_by_label("Role of proline").select_option("set aside")
    expect_in_report(page, "12 variables")
    page.reload()
    expect(page.get_by_label("Role of proline")).to_have_value("set aside")
    page.get_by_role("button", name="Undo").click()
    expect_in_report(page, "13 variables")
    page.get_by_role("button", name="Undo").click()
    expect(stop).to_be_visible()


def test_a_sample_selected_on_the_map_is_set_aside(page):
    open_example(page)
    point = get_report(page).locator("figure.map .scatterlayer .point").first
    point.click(force=True)  # Plotly's transparent drag layer covers the points
    expect(page.locator("#selection")).to_contain_text("1 selected: W001")
    page.get_by_role("button", name="Set aside and refit").click()
    expect_in_report(page, "177 samples")
    page.get_by_role("button", name="Remove W001").click()
    expect_in_report(page, "178 samples")


def test_a_refit_keeps_the_scroll_position(page):
    open_example(page)
    report = get_report(page)
    report.get_by_role("link", name="Methods").click()
    expect(report.get_by_role("heading", name="Methods")).to_be_in_viewport()
    page.get_by_label("Scaling").select_option("range")
    expect_in_report(page, "--scale range")
    assert page.evaluate("scrollY") > 2000


def test_downloads_and_the_scores_of_a_new_file(page, tmp_path):
    open_example(page)
    page.get_by_label("Format of the figures").select_option("svg")
    assert "scree.svg" in zipfile.ZipFile(download_file(page, "Figures")).namelist()
    assert len(pd.read_excel(download_file(page, "Workbook"), None, engine="openpyxl")) > 1
    assert "PCA of wine.csv" in download_file(page, "Report").read_text()
    assert pcakit.load(download_file(page, "Model")).n_samples == 178

    new_rows = WINE[:10].copy()
    new_rows.loc[7, "magnesium"] = 400
    new_rows.to_csv(tmp_path / "new.csv", index=False)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Score a new file").click()
    chooser.value.set_files(tmp_path / "new.csv")
    expect(page.locator("#score-table td").first).to_have_text("W008")
    assert pd.read_csv(download_file(page, "Download the scores"))["outlier"][7]


def test_a_sheet_with_samples_in_columns(page, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
        WINE[:50].to_excel(writer, sheet_name="rows", index=False)
        WINE[:30].drop(columns="cultivar").set_index("wine").T.to_excel(
            writer, sheet_name="columns"
        )
    page.get_by_label("Table to analyse").set_input_files(tmp_path / "t.xlsx")
    page.get_by_label("Sheet", exact=True).select_option("columns")
    page.get_by_label("Samples are in columns").check()
    expect_in_report(page, "30 samples × 13 variables")


def test_a_control_is_not_reverted_by_the_state_after_an_earlier_change(page):
    open_example(page)
    paths = []
    page.on("request", lambda request: paths.append(request.url.split("/")[-1]))
    page.evaluate("""() => {
        for (const [name, value] of [['scale', 'range'], ['rotate', 'varimax']]) {
            const control = Object.assign(document.getElementById(`option-${name}`), {value});
            control.dispatchEvent(new Event('change'));
        }
    }""")
    expect_in_report(page, "varimax")
    assert paths[:3] == ["options", "options", "state"]


def test_long_work_shows_progress_and_can_be_cancelled(page, monkeypatch):
    has_stopped = threading.Event()

    def analyze_for_ever(*_, **__):
        try:
            with track_progress("Resampling", 1000) as advance:
                while True:
                    advance(1)
                    time.sleep(0.01)
        finally:
            has_stopped.set()

    open_example(page)
    monkeypatch.setattr(pcakit, "analyze", analyze_for_ever)
    page.get_by_label("Rotation").select_option("varimax")
    expect(page.locator("#progress")).to_contain_text("Resampling")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_label("Rotation")).to_have_value("")
    expect(page.get_by_role("link", name="Report", exact=True)).to_be_visible()
    assert has_stopped.wait(30)


def test_text_stays_text(page):
    markup = "<img src=x onerror=alert(1)>"
    table = WINE.rename(columns={"ash": markup}).replace({"W001": markup + "1"})
    table.loc[5, markup] = -999
    drop_frame(page, table, markup + ".csv")
    expect(page.get_by_role("alert").filter(has_text="Stopped")).to_contain_text(markup)
    page.get_by_role("button", name="Missing-value codes").click()
    expect_in_report(page, markup)
    expect(page.locator("#columns")).to_contain_text(markup + "1")
    assert page.locator("img").count() == get_report(page).locator("img[src=x]").count() == 0


def test_the_keyboard_in_a_dark_narrow_window(page):
    width = 360
    page.set_viewport_size({"width": width, "height": 700})
    page.emulate_media(color_scheme="dark")
    for _ in range(5):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect_in_report(page, "178 samples")
    control = page.get_by_label("Samples set aside")
    control.press_sequentially("W070\n")
    expect_in_report(page, "177 samples")
    expect(control).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Control+z")
    expect_in_report(page, "178 samples")

    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for body in (page.locator("body"), get_report(page).locator("body")):
        red = body.evaluate("body => getComputedStyle(body).backgroundColor.match(/\\d+/)[0]")
        assert int(red) < 60
