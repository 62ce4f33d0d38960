"""The command on CSV files, as whole processes."""

import tempfile
from pathlib import Path

import polars as pl

from benchmarks.data import generate_matrix
from benchmarks.harness import Case
from benchmarks.process import build_pcakit_command, build_script_command, run_process

DIRECTORY = tempfile.TemporaryDirectory()
PANDAS_SCRIPT = """
import sys, pandas
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
table = pandas.read_csv(sys.argv[1]).select_dtypes("number")
print(PCA(5).fit(StandardScaler().fit_transform(table)).explained_variance_)
"""
READ_ONLY = "import sys, numpy, polars; polars.read_csv(sys.argv[1])"
SCRIPT = {
    "pandas + scikit-learn script": lambda path: run_process(
        build_script_command(PANDAS_SCRIPT, path)
    )
}


def write_csv_file(n: int, p: int) -> Path:
    path = Path(DIRECTORY.name, "table.csv")
    pl.from_numpy(generate_matrix(n, p), [f"x{column}" for column in range(p)]).write_csv(
        path, float_precision=5
    )
    return path


def build_fit_case(n: int, p: int, target: float) -> Case:
    return Case(
        f"pcakit fit, {n:,} × {p:,}",
        target,
        lambda: write_csv_file(n, p),
        lambda path: run_process(
            build_pcakit_command("fit", path, "-k", 5, "-o", Path(DIRECTORY.name, "m.npz"))
        ),
        SCRIPT,
        floors={
            "only polars.read_csv": lambda path: run_process(build_script_command(READ_ONLY, path))
        },
        traced=False,
    )


def run_analyze(path: Path, *flags: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        run_process(build_pcakit_command("analyze", path, "-o", Path(directory, "out"), *flags))


def build_report_case(n: int, p: int) -> Case:
    return Case(
        f"pcakit analyze with its report, {n:,} × {p:,}",
        0.5,
        lambda: write_csv_file(n, p),
        run_analyze,
        {"the same with --no-report": lambda path: run_analyze(path, "--no-report")},
        traced=False,
    )


CASES = [
    build_fit_case(200, 15, 3),
    build_fit_case(1_000_000, 50, 2.5),
    build_fit_case(200, 20_000, 2),
    build_report_case(1_000_000, 20),
    build_report_case(200, 20_000),
]
