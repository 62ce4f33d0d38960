"""Single-cell data against scanpy, fields against xeofs, and one embedding at a time."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import scanpy
import xarray as xr
from xeofs.single import EOF

import pcakit
from benchmarks.data import Workload, compute_eigenvalue_error, generate_log_counts, generate_matrix
from benchmarks.harness import Case
from pcakit.scanpy import pca

DIRECTORY = tempfile.TemporaryDirectory()
COMPONENT_COUNT = 50
MODE_COUNT = 10


@dataclass
class LabelledWorkload:
    """`reference` is the analysed matrix, from which the true eigenvalues are computed."""

    data: Any
    reference: Workload


def compute_error(eigenvalues: Any, workload: LabelledWorkload) -> float:
    return compute_eigenvalue_error(eigenvalues, workload.reference)


def build_cells(cell_count: int, is_dense: bool = False) -> LabelledWorkload:
    counts = generate_log_counts(cell_count, 2_000, 200 * cell_count)
    adata = anndata.AnnData(counts.toarray() if is_dense else counts)
    return LabelledWorkload(adata, Workload(counts, COMPONENT_COUNT))


def build_backed_cells(cell_count: int) -> LabelledWorkload:
    workload, path = build_cells(cell_count), Path(DIRECTORY.name, f"{cell_count}.h5ad")
    workload.data.write_h5ad(path)
    return LabelledWorkload(anndata.read_h5ad(path, backed="r"), workload.reference)


def run_pca(function: Any, workload: LabelledWorkload, **keywords: Any) -> np.ndarray:
    function(workload.data, COMPONENT_COUNT, **keywords)
    return workload.data.uns["pca"]["variance"]


def build_cell_case(name: str, build: Any) -> Case:
    other_solver = partial(run_pca, scanpy.pp.pca, svd_solver="covariance_eigh")
    return Case(
        f"scanpy, 100,000 cells × 2,000 genes, {name}, k = {COMPONENT_COUNT}",
        5,
        build,
        partial(run_pca, pca),
        {"scanpy.pp.pca": partial(run_pca, scanpy.pp.pca)},
        compute_error,
        floors={"with covariance_eigh": other_solver},
    )


def build_backed_case(cell_count: int) -> Case:
    """scanpy's only route for a backed file is approximate, so this case shows the memory."""
    name = f"backed file, {cell_count:,} cells × 2,000 genes"
    return Case(
        name, 1, partial(build_backed_cells, cell_count), partial(run_pca, pca), {}, compute_error
    )


def build_field(time_count: int, latitude_count: int, dtype: type) -> LabelledWorkload:
    """A global grid, of which about a third is land."""
    shape = (latitude_count, 2 * latitude_count)
    latitudes, longitudes = np.linspace(-89, 89, shape[0]), np.arange(shape[1]) * 360 / shape[1]
    values = generate_matrix(time_count, shape[0] * shape[1], "steep", dtype).reshape(-1, *shape)
    is_land = np.outer(np.cos(latitudes / 25), np.sin(longitudes / 20)) > 0.25
    values[:, is_land] = np.nan
    coordinates = {"time": np.arange(time_count), "lat": latitudes, "lon": longitudes}
    weighted = values * np.sqrt(np.cos(np.deg2rad(latitudes)))[:, None]
    reference = Workload(weighted[:, ~is_land], MODE_COUNT)
    return LabelledWorkload(xr.DataArray(values, coordinates, name="sst"), reference)


def run_pcakit_eof(workload: LabelledWorkload) -> np.ndarray:
    field = workload.data
    area = np.cos(np.deg2rad(field["lat"]))
    model = pcakit.fit(field, MODE_COUNT, scale="center", variable_weight=area)
    _ = model.patterns, model.transform(field).compute()
    return model.eigenvalues


def run_xeofs(workload: LabelledWorkload) -> np.ndarray:
    model = EOF(MODE_COUNT, use_coslat=True).fit(workload.data, "time")
    _ = model.components(), model.scores().compute()
    return model.explained_variance().to_numpy()


def build_field_case(
    time_count: int, latitude_count: int, dtype: type, is_lazy: bool = False
) -> Case:
    def build() -> LabelledWorkload:
        workload = build_field(time_count, latitude_count, dtype)
        workload.data = workload.data.chunk(time=50) if is_lazy else workload.data
        return workload

    return Case(
        f"{'Dask ' * is_lazy}field, {time_count:,} × {latitude_count} × {2 * latitude_count} "
        f"{np.dtype(dtype)}, k = {MODE_COUNT}, with patterns and scores",
        3,
        build,
        run_pcakit_eof,
        {"xeofs": run_xeofs},
        compute_error,
        peer_error=np.inf,  # its default solver is randomised, and counts however rough it is
    )


def build_embedding_models() -> tuple[Any, ...]:
    from sklearn.decomposition import PCA

    rows = generate_matrix(5_000, 768, dtype=np.float32)
    return pcakit.fit(rows, 64, scale="center"), PCA(64).fit(rows), rows[:1_000]


CASES = [
    build_cell_case("sparse", partial(build_cells, 100_000)),
    build_cell_case("dense", partial(build_cells, 100_000, is_dense=True)),
    build_backed_case(50_000),
    build_backed_case(200_000),
    build_field_case(500, 180, np.float32),
    build_field_case(5_000, 45, np.float64),
    build_field_case(500, 90, np.float32, is_lazy=True),
    Case(
        "1,000 vectors one at a time, 768 to 64",
        2,
        build_embedding_models,
        lambda models: [models[0].transform(row) for row in models[2]],
        {"scikit-learn": lambda models: [models[1].transform(row[None]) for row in models[2]]},
    ),
]
