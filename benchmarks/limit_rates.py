"""How often good new rows of real tables exceed each outlier limit, and how many faults are caught.

python -m benchmarks.limit_rates [--robust] [CSV ...]

With no files, it uses the tables that scikit-learn and statsmodels bundle. Each table is split at
random into thirds. Two thirds are analysed with every default, and the other is screened: as it
is, and with a tenth of each row's cells moved by 10 standard deviations.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pcakit

MIN_ROWS, MAX_ROWS, MIN_COLUMNS = 30, 1500, 4
MIN_SCREENED_ROWS = 400  # a small table is split again until this many rows were screened
SKLEARN_TABLES = ("breast_cancer", "diabetes", "digits", "wine")
STATSMODELS_TABLES = (
    "anes96", "ccard", "danish_data", "elnino", "fair", "macrodata", "modechoice", "randhie",
    "scotland", "star98", "statecrime",
)  # fmt: skip


def load_bundled_tables():
    import statsmodels.datasets
    from sklearn import datasets

    for name in SKLEARN_TABLES:
        yield name, getattr(datasets, f"load_{name}")(as_frame=True).data
    for name in STATSMODELS_TABLES:
        yield name, getattr(statsmodels.datasets, name).load_pandas().data


def measure_rates(rows, **options):
    """The shares of good rows past each limit and flagged, and the share of faults caught."""
    rng, results = np.random.default_rng(0), []
    rows = rng.permutation(rows)[:MAX_ROWS]
    n, p = rows.shape
    for _ in range(-(-MIN_SCREENED_ROWS // n)):
        folds = rng.permutation(n) % 3
        for fold in range(3):
            training, new = rows[folds != fold], rows[folds == fold]
            model = pcakit.analyze(training, **options).model
            is_moved = rng.random(new.shape).argsort(axis=1) < max(round(p / 10), 1)
            shifts = 10 * training.std(axis=0, ddof=1) * rng.choice([-1, 1], new.shape)
            good, bad = model.screen(new), model.screen(new + is_moved * shifts)
            exceeded = [good[name] > good[f"{name}_limit"] for name in ("t2", "q")]
            results.append(np.column_stack([*exceeded, good["outlier"], bad["outlier"]]))
    return np.vstack(results).mean(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="CSV files; the first column is a name")
    parser.add_argument("--robust", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pcakit.PcakitWarning)
    files = [(path.stem, pd.read_csv(path, index_col=0)) for path in arguments.files]
    rates = []
    print("| Table | Shape | T² | Q | Outlier | Caught |\n" + "|---" * 6 + "|")
    for name, table in files or load_bundled_tables():
        table = table.select_dtypes("number")
        rows = table.loc[:, table.isna().mean() < 0.3].dropna().to_numpy(float)
        if len(rows) >= MIN_ROWS and rows.shape[1] >= MIN_COLUMNS:
            rates.append(measure_rates(rows, robust=arguments.robust))
            cells = " | ".join(f"{rate:.1%}" for rate in rates[-1])
            print(f"| {name} | {len(rows):,} × {rows.shape[1]:,} | {cells} |", flush=True)
    rates = np.array(rates)
    print(f"{len(rates)} tables")
    for label, values in [("mean", rates.mean(0)), ("min", rates.min(0)), ("max", rates.max(0))]:
        print(label, *(f"{value:.1%}" for value in values))
    print("within 1.5–9%:", *((rates[:, :2] >= 0.015) & (rates[:, :2] <= 0.09)).sum(axis=0))


if __name__ == "__main__":
    main()
