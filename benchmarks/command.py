"""`pcakit analyze` with its full report, as a whole process; and a refit in `pcakit app`."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import pcakit
from benchmarks.harness import Case, SelfTimed
from benchmarks.process import build_pcakit_command, build_script_command, run_process

DIRECTORY = tempfile.TemporaryDirectory()
WINE_PATH = Path(pcakit.__file__).with_name("data") / "wine.csv"
FIT_SCRIPT = """
import sys, pandas
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
table = pandas.read_csv(sys.argv[1]).select_dtypes("number")
print(PCA(5).fit(StandardScaler().fit_transform(table)).explained_variance_)
"""
# Resolves to the seconds from a change of the scaling until the new sample map is drawn.
REFIT_SCRIPT = """async (scale) => {
    const frame = document.querySelector("iframe"), oldId = frame.dataset.resultId;
    const control = Object.assign(document.getElementById("option-scale"), { value: scale });
    const start = performance.now();
    control.dispatchEvent(new Event("change"));
    while (frame.dataset.resultId === oldId || !frame.contentDocument.querySelector(".map .point"))
        await new Promise((resolve) => setTimeout(resolve, 5));
    return (performance.now() - start) / 1000;
}"""


def write_table(row_count: int, column_count: int) -> Path:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(row_count, 4)) @ rng.normal(size=(4, column_count))
    values += rng.normal(size=values.shape)
    table = pl.from_numpy(values).with_columns(
        name=pl.Series([f"s{row}" for row in range(row_count)]),
        site=pl.Series(rng.choice(list("abc"), row_count)),
    )
    path = Path(DIRECTORY.name, "table.csv")
    table.write_csv(path, float_precision=4)
    return path


def run_analyze(path: Path, *flags: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        run_process(build_pcakit_command("analyze", path, "-o", Path(directory, "out"), *flags))


def time_app_refit(path: Path) -> SelfTimed:
    """The median over four changes, none of which the app has cached."""
    from playwright.sync_api import sync_playwright

    command = build_pcakit_command("app", path, "--no-browser")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page()
                page.goto(server.stdout.readline().strip())
                page.frame_locator("iframe").locator("body[data-drawn]").wait_for()
                scales = ("center", "pareto", "range", "none")
                seconds = [page.evaluate(REFIT_SCRIPT, scale) for scale in scales]
        finally:
            server.terminate()
    return SelfTimed(float(np.median(seconds)), None)


def define_report_case(name: str, make: Callable[[], Path]) -> Case:
    return Case(
        f"pcakit analyze with its report, {name}",
        1,
        make,
        run_analyze,
        {
            "pandas + scikit-learn script": lambda path: run_process(
                build_script_command(FIT_SCRIPT, path)
            )
        },
        floors={"the same with --no-report": lambda path: run_analyze(path, "--no-report")},
        traced=False,
    )


CASES = [
    define_report_case("wine", lambda: WINE_PATH),
    define_report_case("2,000 × 50", lambda: write_table(2000, 50)),
    define_report_case("200 × 20,000", lambda: write_table(200, 20_000)),
    define_report_case("100,000 × 30", lambda: write_table(100_000, 30)),
    Case(
        "pcakit app, from a change to the new sample map, 200 × 50",
        1,
        lambda: write_table(200, 50),
        time_app_refit,
        {"a limit of one second": lambda path: SelfTimed(1.0, None)},
        traced=False,
    ),
]
