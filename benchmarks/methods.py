"""Regression, kernel and robust PCA, clustering and retention rules, against scikit-learn and R."""

import subprocess
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA, KernelPCA
from sklearn.linear_model import LinearRegression
from sklearn.metrics import silhouette_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler

import pcakit
import pcakit.sklearn
from benchmarks import process
from benchmarks.data import generate_log_counts
from benchmarks.harness import Case, SelfTimed
from benchmarks.r_peers import has_r_package

MAX_COMPONENTS, FOLDS, KERNEL_COMPONENTS = 30, 10, 10
PLS = """
suppressMessages(library(pls))
files <- commandArgs(TRUE)
rows <- matrix(readBin(files[1], "double", file.size(files[1]) / 8), as.integer(files[2]))
fold <- rows[, 1]; y <- rows[, 2]; X <- rows[, -(1:2)]
seconds <- system.time(fit <- pcr(y ~ X, ncomp = as.integer(files[3]), scale = TRUE,
    validation = "CV", segments = split(seq_along(y), fold)))[["elapsed"]]
cat(sprintf("%.17g", c(seconds, sqrt(fit$validation$PRESS / length(y)))))
"""
RRCOV = """
suppressMessages(library(rrcov))
arguments <- commandArgs(TRUE)
x <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), as.integer(arguments[2]))
set.seed(0)
seconds <- system.time(fit <- PcaHubert(x, k = as.integer(arguments[3])))[["elapsed"]]
cat(seconds, as.integer(!fit@flag))
"""
KERNEL_SCRIPT = """
import sys, pandas
from sklearn.decomposition import KernelPCA
rows = pandas.read_csv(sys.argv[1], index_col=0).drop(columns="y")
KernelPCA(5, kernel="rbf", eigen_solver="arpack").fit((rows - rows.mean()) / rows.std())
"""
REGRESSION_SCRIPT = """
import sys, pandas
from sklearn import decomposition, linear_model, model_selection, pipeline, preprocessing
rows = pandas.read_csv(sys.argv[1], index_col=0)
steps = preprocessing.StandardScaler(), decomposition.PCA(), linear_model.LinearRegression()
grid = {"pca__n_components": range(1, 31)}
model_selection.GridSearchCV(pipeline.make_pipeline(*steps), grid, cv=10).fit(rows, rows.pop("y"))
"""


SPARSE_SCRIPT = """
import sys, scipy.sparse
from sklearn.decomposition import PCA
PCA(30, svd_solver="arpack").fit(scipy.sparse.load_npz(sys.argv[1]))
"""


def draw_factor_rows(n, p, rank):
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((n, rank))
    rows = factors * 0.85 ** np.arange(rank) @ rng.standard_normal((rank, p))
    return rows + 0.5 * rng.standard_normal((n, p)), factors


@cache
def get_regression_data():
    """Every contender gets the same folds, of equal size."""
    rows, factors = draw_factor_rows(5000, 200, 15)
    target = factors.sum(axis=1) + np.random.default_rng(1).standard_normal(len(rows))
    return rows, target, np.arange(len(rows)) % FOLDS


def run_regression(data):
    rows, target, folds = data
    return pcakit.regress(
        rows, target, cv=FOLDS, cv_group=folds, max_components=MAX_COMPONENTS
    ).rmsecv


def run_grid_search(data):
    rows, target, folds = data
    steps = make_pipeline(StandardScaler(), PCA(), LinearRegression())
    grid = {"pca__n_components": range(1, MAX_COMPONENTS + 1)}
    search = GridSearchCV(steps, grid, cv=PredefinedSplit(folds), scoring="neg_mean_squared_error")
    return np.sqrt(-search.fit(rows, target).cv_results_["mean_test_score"])


def run_pls(data):
    rows, target, folds = data
    return run_r(PLS, np.column_stack([folds, target, rows]), MAX_COMPONENTS)


def run_r(source, matrix, count):
    """R times its own call, so that starting R and reading the file do not count."""
    with tempfile.TemporaryDirectory() as directory:
        script, table = Path(directory, "peer.R"), Path(directory, "rows.bin")
        script.write_text(source)
        matrix.T.tofile(table)
        command = ["Rscript", script, table, str(len(matrix)), str(count)]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, *answer = map(float, printed.split())
    return SelfTimed(seconds, answer)


@cache
def compute_exact_rmsecv():
    rows, target, folds = get_regression_data()
    squares = np.zeros(MAX_COMPONENTS)
    for fold in range(FOLDS):
        train, test = folds != fold, folds == fold
        scaled = StandardScaler().fit(rows[train]).transform(rows)
        left, sizes, axes = np.linalg.svd(scaled[train], full_matrices=False)
        slopes = (left.T @ target[train] / sizes)[:MAX_COMPONENTS]
        predicted = target[train].mean() + np.cumsum(
            scaled[test] @ axes[:MAX_COMPONENTS].T * slopes, axis=1
        )
        squares += np.sum((predicted - target[test, None]) ** 2, axis=0)
    return np.sqrt(squares / len(rows))


def compute_regression_error(answer, data):
    return float(np.abs(np.asarray(answer) / compute_exact_rmsecv() - 1).max())


@cache
def get_kernel_data():
    return StandardScaler().fit_transform(draw_factor_rows(10_000, 50, 15)[0])


def run_kernel_pca(rows):
    model = pcakit.fit_kernel(rows, KERNEL_COMPONENTS, gamma=1 / rows.shape[1], scale="center")
    return model.eigenvalues * (len(rows) - 1)


def build_kernel_peer(solver):
    options = {"kernel": "rbf", "eigen_solver": solver, "random_state": 0}
    return lambda rows: KernelPCA(KERNEL_COMPONENTS, **options).fit(rows).eigenvalues_


@cache
def compute_exact_eigenvalues():
    centred = KernelCenterer().fit_transform(rbf_kernel(get_kernel_data()))
    return eigsh(centred, KERNEL_COMPONENTS, which="LA", return_eigenvectors=False)[::-1]


def draw_regression_rows(n, p):
    rows, factors = draw_factor_rows(n, p, 15)
    return rows, factors.sum(axis=1) + np.random.default_rng(1).standard_normal(n)


def refit_left_out_rows(data, timed_count=5):
    """One exact decomposition for each row, which gives every count of components."""
    rows, start = data[0], time.perf_counter()
    solver = "covariance_eigh" if len(rows) > rows.shape[1] else "full"
    for row in range(timed_count):
        PCA(MAX_COMPONENTS, svd_solver=solver).fit(
            StandardScaler().fit_transform(np.delete(rows, row, 0))
        )
    return SelfTimed((time.perf_counter() - start) * len(rows) / timed_count, None)


def draw_contaminated_rows(n, p):
    """The first tenth of the rows are outliers."""
    rows = draw_factor_rows(n, p, 3)[0]
    rows[: n // 10] += 6 * np.random.default_rng(1).standard_normal(p)
    return rows


def flag_outliers(rows):
    return pcakit.fit(rows, 3, scale="center", robust=True).screen(rows)["outlier"]


def search_cluster_counts(rows):
    scores = PCA(4).fit_transform(StandardScaler().fit_transform(rows))

    def compute_silhouette(count):
        labels = KMeans(count, random_state=0).fit_predict(scores)
        return silhouette_score(scores, labels, sample_size=3000, random_state=0)

    return max(range(2, 11), key=compute_silhouette)


@cache
def get_temporary_directory():
    return tempfile.TemporaryDirectory()


def write_table():
    rows, target = draw_regression_rows(4000, 50)
    path = Path(get_temporary_directory().name, "table.csv")
    pd.DataFrame(rows).add_prefix("x").assign(y=target).to_csv(path)
    return path


def write_sparse_matrix():
    path = Path(get_temporary_directory().name, "counts.npz")
    sparse.save_npz(path, generate_log_counts(40_000, 5000, 10_000_000), compressed=False)
    return path


def build_command_case(name, write_input, arguments, script):
    def run_command(path):
        output = path.with_name(f"{path.stem}_{arguments[0]}")
        process.run_process(process.build_pcakit_command(*arguments, path, "-o", output))

    def run_script(path):
        process.run_process(process.build_script_command(script, path))

    return Case(
        f"Command, {name}", 1, write_input, run_command, {"script": run_script}, traced=False
    )


def cross_validate_counts(rows, max_count=20):
    """Cell-wise cross-validation by the same formula, with scikit-learn's fit of each fold."""
    errors = np.zeros(max_count)
    for training, test in KFold(7, shuffle=True, random_state=0).split(rows):
        steps = make_pipeline(StandardScaler(), PCA(max_count)).fit(rows[training])
        residuals, leverages = steps[0].transform(rows[test]), np.zeros(rows.shape[1])
        for index, axis in enumerate(steps[1].components_):
            residuals -= np.outer(residuals @ axis, axis)
            leverages += axis**2
            errors[index] += np.sum((residuals / (1 - leverages)) ** 2)
    return int(errors.argmin()) + 1


def build_regression_case(name, target, peer):
    title = f"Regression, 5,000 × 200, k = 1…{MAX_COMPONENTS}, {FOLDS} folds, against {name}"
    return Case(
        title, target, get_regression_data, run_regression, {name: peer}, compute_regression_error
    )


CASES = [
    build_regression_case("GridSearchCV", 50, run_grid_search),
    *([build_regression_case("pls::pcr", 3, run_pls)] if has_r_package("pls") else []),
    Case(
        f"Kernel PCA, 10,000 × 50, rbf, k = {KERNEL_COMPONENTS}",
        3,
        get_kernel_data,
        run_kernel_pca,
        # The dense solver is left out: it takes many times longer than either of these.
        {
            f"scikit-learn {solver}": build_kernel_peer(solver)
            for solver in ("arpack", "randomized")
        },
        lambda answer, _: float(np.abs(answer / compute_exact_eigenvalues() - 1).max()),
        peer_error=1e-6,
    ),
    *(
        Case(
            f"Leave-one-out regression, {n:,} × 500, k = 1…{MAX_COMPONENTS}",
            2,
            partial(draw_regression_rows, n, 500),
            lambda data: pcakit.regress(*data, cv="loo", max_components=MAX_COMPONENTS).rmsecv,
            {"refits, projected from 5 rows": refit_left_out_rows},
        )
        for n in (100, 300, 1000)
    ),
    Case(
        "PCR estimator, 20,000 × 200, k = 10",
        2,
        partial(draw_regression_rows, 20_000, 200),
        lambda data: pcakit.sklearn.PCR(10).fit(*data),
        {
            "pipeline": lambda data: make_pipeline(
                StandardScaler(), PCA(10), LinearRegression()
            ).fit(*data)
        },
    ),
    *(
        Case(
            f"KernelPCA estimator, {n:,} × 20, rbf, k = 5",
            2,
            lambda n=n: draw_factor_rows(n, 20, 8)[0] / 2,
            lambda rows: pcakit.sklearn.KernelPCA(5, kernel="rbf").fit_transform(rows),
            {"scikit-learn": lambda rows: KernelPCA(5, kernel="rbf").fit_transform(rows)},
        )
        for n in (300, 4000)
    ),
    *(
        Case(
            f"Robust PCA, {n:,} × {p:,}, k = 3",
            2,
            partial(draw_contaminated_rows, n, p),
            flag_outliers,
            {"R rrcov": partial(run_r, RRCOV, count=3)} if has_r_package("rrcov") else {},
            lambda flags, rows: 1 - np.mean(np.asarray(flags)[: len(rows) // 10]),
        )
        for n, p in [(200, 8), (2000, 50), (100, 5000), (20_000, 30)]
    ),
    Case(
        "Clustering, 2 to 10 clusters of 50,000 × 20",
        2,
        lambda: make_blobs(50_000, 20, centers=5, random_state=0)[0],
        lambda rows: pcakit.analyze(rows, 4).cluster().n_clusters,
        {"scikit-learn": search_cluster_counts},
        lambda count, _: abs(count - 5),
    ),
    Case(
        "Automatic count, 20,000 × 1,000",
        2,
        lambda: draw_factor_rows(20_000, 1000, 6)[0],
        lambda rows: pcakit.fit(rows, "auto").n_components,
        {},
        lambda count, _: abs(count - 6),
        floors={"every eigenvalue, by scikit-learn": lambda rows: PCA().fit(rows)},
    ),
    Case(
        "Count by cross-validation, 20,000 × 300",
        2,
        lambda: draw_factor_rows(20_000, 300, 6)[0],
        lambda rows: pcakit.fit(rows, "cv").n_components,
        {"a loop over scikit-learn": cross_validate_counts},
        lambda count, _: abs(count - 6),
    ),
    build_command_case(
        "kernel fit of 4,000 × 50",
        write_table,
        ("fit", "--kernel=rbf", "-k5", "--exclude=y"),
        KERNEL_SCRIPT,
    ),
    build_command_case(
        "regress of 4,000 × 50", write_table, ("regress", "--target=y"), REGRESSION_SCRIPT
    ),
    build_command_case(
        "fit of sparse 40,000 × 5,000, k = 30",
        write_sparse_matrix,
        ("fit", "--scale=center", "-k30"),
        SPARSE_SCRIPT,
    ),
]
