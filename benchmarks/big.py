"""Batched, on-disk and Dask data."""

import atexit
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.decomposition import IncrementalPCA

import pcakit
from benchmarks.data import Workload, compute_eigenvalue_error, generate_matrix
from benchmarks.harness import Case
from benchmarks.peers import fit_pcakit
from benchmarks.process import build_pcakit_command, build_script_command, peak_memory, run_process

DIRECTORY = tempfile.TemporaryDirectory()
BATCH_ROWS = 10_000
READ_ONLY = """
import sys, pyarrow.parquet
file = pyarrow.parquet.ParquetFile(sys.argv[1])
for group in range(file.num_row_groups):
    file.read_row_group(group)
"""
READ_WITH_POLARS = """
import sys, polars
for batch in polars.scan_parquet(sys.argv[1]).collect_batches():
    pass
"""
READ_AND_MULTIPLY = """
import sys, concurrent.futures, polars, threadpoolctl, numpy
threadpoolctl.threadpool_limits(1)
def multiply(frame):
    rows = frame.to_numpy()
    return rows.T @ rows
table = polars.scan_parquet(sys.argv[1])
with concurrent.futures.ThreadPoolExecutor(polars.thread_pool_size()) as pool:
    for first in range(0, table.select(polars.len()).collect().item(), 125_000):
        sum(pool.map(multiply, table.slice(first, 125_000).collect().iter_slices(12_500)))
"""


def iter_batches(workload: Workload) -> Any:
    return (
        workload.rows[start : start + BATCH_ROWS]
        for start in range(0, len(workload.rows), BATCH_ROWS)
    )


def fit_in_batches(estimator: Any, workload: Workload) -> np.ndarray:
    for batch in iter_batches(workload):
        estimator.partial_fit(batch)
    return estimator.explained_variance_


def build_batch_case(front: str, function: Any) -> Case:
    return Case(
        f"2,000,000 × 100 in batches of {BATCH_ROWS:,}, k = 10, {front}",
        15,
        lambda: Workload(generate_matrix(2_000_000, 100), 10),
        function,
        {"IncrementalPCA": lambda workload: fit_in_batches(IncrementalPCA(10), workload)},
        compute_eigenvalue_error,
        peer_error=np.inf,
    )


def build_fit_command(path: Path) -> list[str]:
    return build_pcakit_command("fit", path, "-k", 10, "-o", Path(DIRECTORY.name, "model.npz"))


def write_parquet_file() -> Path:
    """5 GB of values. The peak memory of a fit is printed for it, and for a tenth of its rows."""
    part = pl.from_numpy(
        generate_matrix(625_000, 100), [f"x{column}" for column in range(100)]
    ).lazy()
    path = Path(DIRECTORY.name, "table.parquet")
    for copies in (1, 10):
        pl.concat([part] * copies).sink_parquet(path, row_group_size=125_000)
        print(
            f"Peak memory at {copies / 2:g} GB: {peak_memory(build_fit_command(path)) / 1e6:.0f} MB"
        )
    os.sync()  # or whoever is timed first would share the cores with the writing of the file
    return path


def scatter_to_workers() -> Workload:
    import dask.array as da
    from distributed import Client, wait

    client = Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    )
    atexit.register(client.shutdown)
    workload = Workload(generate_matrix(4_000_000, 100), 10)
    truth, parts = workload.truth, client.scatter(np.split(workload.rows, 40))
    rows = da.concatenate(
        [da.from_delayed(part, (100_000, 100), float) for part in parts]
    ).persist()
    wait(rows)
    workload.rows, workload.truth, workload.client = rows, truth, client
    return workload


def fit_dask_ml(workload: Workload) -> np.ndarray:
    from dask_ml.decomposition import PCA

    return PCA(10, svd_solver="full").fit(workload.rows).explained_variance_


CASES = [
    build_batch_case(
        "fit", lambda workload: pcakit.fit(iter_batches(workload), 10, scale="center").eigenvalues
    ),
    build_batch_case(
        "partial_fit", lambda workload: fit_in_batches(pcakit.sklearn.PCA(10), workload)
    ),
    Case(
        "pcakit fit on 5 GB of Parquet",
        0.77,
        write_parquet_file,
        lambda path: run_process(build_fit_command(path)),
        {
            "only reading it, with PyArrow": lambda path: run_process(
                build_script_command(READ_ONLY, path)
            ),
            "only reading it, with Polars": lambda path: run_process(
                build_script_command(READ_WITH_POLARS, path)
            ),
        },
        floors={
            "reading and a bare X.T @ X": lambda path: run_process(
                build_script_command(READ_AND_MULTIPLY, path)
            )
        },
        traced=False,
    ),
    Case(
        "Dask array of 4,000,000 × 100 on two workers, k = 10",
        5,
        scatter_to_workers,
        fit_pcakit,
        {"dask-ml, exact": fit_dask_ml},
        compute_eigenvalue_error,
        traced=False,
    ),
]
