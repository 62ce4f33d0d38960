"""AnnData in `fit` and `analyze`, and `pcakit.scanpy.pca` against scanpy's own."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from known import align_signs, compute_expected_pca, generate_signal
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pcakit
from pcakit import PcakitError

anndata = pytest.importorskip("anndata", reason="anndata needs h5py, which may have no build")

from anndata.acc import A  # noqa: E402

from pcakit.scanpy import pca  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Consolidated")

ROWS = generate_signal(200, 20) * (np.random.default_rng(1).random((200, 20)) < 0.4)
EIGENVALUES, WEIGHTS, SCORES = compute_expected_pca(ROWS, "center")
IS_VARIABLE = np.arange(20) % 3 > 0


def build_adata(convert=sparse.csr_matrix):
    return anndata.AnnData(
        convert(ROWS),
        pd.DataFrame(
            {"type": pd.Categorical(np.resize(["B", "T"], 200)), "size": np.arange(200) % 3},
            [f"cell{row}" for row in range(200)],
        ),
        pd.DataFrame({"highly_variable": IS_VARIABLE}, [f"gene{column}" for column in range(20)]),
        obsm={"X_umap": ROWS[:, :5] + 1},
        layers={"double": convert(2 * ROWS)},
    )


def write_h5ad(directory, convert=sparse.csr_matrix):
    build_adata(convert).write_h5ad(directory / "cells.h5ad")
    return directory / "cells.h5ad"


def write_zarr(directory):
    build_adata().write_zarr(directory / "cells.zarr")
    return directory / "cells.zarr"


def convert_to_dask(rows):
    return da.from_array(rows, chunks=(70, -1)).map_blocks(sparse.csr_matrix)


OBJECTS = {
    "dense": lambda _: build_adata(np.array),
    "csr": lambda _: build_adata(),
    "csc": lambda _: build_adata(sparse.csc_matrix),
    "dask": lambda _: build_adata(convert_to_dask),
    "backed": lambda directory: anndata.read_h5ad(write_h5ad(directory), backed="r"),
    "backed dense": lambda directory: anndata.read_h5ad(write_h5ad(directory, np.array), "r"),
}
INPUTS = OBJECTS | {
    "view": lambda _: anndata.concat([build_adata()] * 2, index_unique=None)[:200],
    "lazy": lambda directory: anndata.experimental.read_lazy(write_zarr(directory)),
    "h5ad": write_h5ad,
    "h5ad by columns": lambda directory: write_h5ad(directory, sparse.csc_matrix),
    "zarr": write_zarr,
}


@pytest.mark.filterwarnings("ignore:Observation names")
@pytest.mark.parametrize("kind", INPUTS)
def test_names_metadata_and_layers(kind, tmp_path):
    data = INPUTS[kind](tmp_path)
    analysis = pcakit.analyze(data, 3, scale="center", group="type")
    assert_allclose(analysis.scores, SCORES[:, :3], atol=1e-8)
    assert analysis.scores.index[199] == "cell199"
    assert analysis.metadata["type"].tolist()[:2] == ["B", "T"]
    assert analysis.model.variables[19] == "gene19"
    model = pcakit.fit(data, 3, scale="center", layer="double")
    assert_allclose(model.eigenvalues, 4 * EIGENVALUES[:3])


def test_new_cells_are_matched_by_gene():
    adata = build_adata()
    model = pcakit.fit(adata, 3, scale="center")
    scores = model.transform(adata[::-1, ::-1])
    assert_allclose(scores.loc[adata.obs_names], SCORES[:, :3], atol=1e-8)
    with pytest.raises(PcakitError, match="lack variables of the model: gene0"):
        model.transform(adata[:, 1:])


def test_the_raw_matrix():
    adata = build_adata()
    adata.raw = adata
    assert_allclose(pcakit.fit(adata[:, :5].raw, scale="center").eigenvalues, EIGENVALUES)


def test_new_cells_are_read_from_the_layer_of_the_fit():
    model = pcakit.fit(build_adata(), 3, scale="center", layer="double")
    assert_allclose(model.transform(build_adata()), 2 * SCORES[:, :3], atol=1e-8)
    assert_allclose(model.transform(2 * ROWS), 2 * SCORES[:, :3], atol=1e-8)


def test_genes_and_weights_are_chosen_by_name():
    adata = build_adata()
    model = pcakit.fit(adata, scale="center", exclude="gene1*", sample_weight="size")
    rows = np.repeat(ROWS[:, [0, *range(2, 10)]], adata.obs["size"], axis=0)
    assert_allclose(model.eigenvalues, compute_expected_pca(rows, "center")[0])


@pytest.mark.parametrize("kind", ["csr", "zarr"])
def test_an_unknown_layer_offers_the_others(kind, tmp_path):
    with pytest.raises(PcakitError, match="no layer 'raw'") as error:
        pcakit.fit(INPUTS[kind](tmp_path), layer="raw")
    assert error.value.remedies == ({"layer": "double"}, {"layer": None})


@pytest.mark.parametrize("data", [ROWS, pd.DataFrame(ROWS)], ids=["array", "frame"])
def test_a_layer_of_other_data_is_refused(data):
    with pytest.raises(PcakitError, match="layer= cannot be applied"):
        pcakit.fit(data, layer="double")


def assert_same_entries(adata, expected):
    for attribute in ("obsm", "varm", "uns"):
        assert set(getattr(adata, attribute)) == set(getattr(expected, attribute))
    for actual, reference in ((adata.obsm, expected.obsm), (adata.varm, expected.varm)):
        for key, values in reference.items():
            assert actual[key].dtype == values.dtype
            assert_allclose(align_signs(actual[key], values), values, atol=1e-4)
    for key, entry in expected.uns.items():
        assert adata.uns[key].keys() == entry.keys()
        np.testing.assert_equal(adata.uns[key]["params"], entry["params"])
        for name in ("variance", "variance_ratio"):
            assert_allclose(adata.uns[key][name], entry[name], rtol=1e-6)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"n_comps": 4, "mask": None, "dtype": "float64"},
        {"n_comps": 4, "mask": ~IS_VARIABLE},
        {"n_comps": 4, "mask": A.var["highly_variable"], "use": A.layers["double"]},
        {"n_comps": 4, "mask_var": "highly_variable", "layer": "double", "key_added": "mine"},
        {"n_comps": 4, "zero_center": False, "svd_solver": "arpack", "random_state": 3},
        {"n_comps": 2, "use": A.obsm["X_umap"], "out": A.obsm["mine"]},
        {"n_comps": 4, "out": {"embedding": A.obsm["mine"]}},
    ],
    ids=lambda keywords: " ".join(keywords),
)
def test_the_entries_equal_those_of_scanpy(keywords):
    adata, expected = build_adata(), build_adata()
    pytest.importorskip("scanpy").pp.pca(expected, **keywords)
    assert pca(adata, **keywords) is None
    assert_same_entries(adata, expected)


@pytest.mark.parametrize("kind", OBJECTS)
def test_every_kind_of_matrix_is_masked(kind, tmp_path):
    adata = OBJECTS[kind](tmp_path)
    pca(adata, 3)
    values, weights, scores = compute_expected_pca(ROWS[:, IS_VARIABLE], "center")
    assert isinstance(adata.obsm["X_pca"], da.Array if kind == "dask" else np.ndarray)
    assert_allclose(adata.obsm["X_pca"], scores[:, :3], atol=1e-4)
    assert_allclose(adata.varm["PCs"][IS_VARIABLE], weights[:, :3], atol=1e-8)
    assert_allclose(adata.uns["pca"]["variance"], values[:3])


def test_results_can_be_returned_instead():
    adata = build_adata()
    assert "X_pca" in pca(adata, 3, copy=True).obsm
    assert pca(adata, 3, out=True).loadings.shape == (20, 3)
    assert "X_pca" not in adata.obsm
    scores, components, _, variance = pca(ROWS, 3, return_info=True)
    assert_allclose(scores, SCORES[:, :3], atol=1e-4)
    assert_allclose(components, WEIGHTS[:, :3].T, atol=1e-8)
    assert_allclose(variance, EIGENVALUES[:3])


def test_components_beyond_the_rank_are_zero():
    assert_array_equal(pca(np.tile(ROWS[:, :2], 4), 5)[:, 2:], np.zeros((200, 3)))


def test_scanpy_plots_the_result(tmp_path):
    scanpy = pytest.importorskip("scanpy")
    adata = build_adata()
    pca(adata, 5)
    axes = scanpy.pl.pca(adata, color="type", annotate_var_explained=True, show=False)
    assert f"{adata.uns['pca']['variance_ratio'][0]:.2%}" in axes.get_xlabel()
    adata.write_h5ad(tmp_path / "result.h5ad")


def test_a_backed_file_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr("pcakit.adapters.request.BATCH_BYTES", 1 << 20)
    matrix = sparse.random_array((2000, 400), density=0.5, rng=0, format="csr")
    anndata.AnnData(sparse.vstack([matrix] * 10)).write_h5ad(tmp_path / "cells.h5ad")
    adata = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    pca(matrix, 2)  # the imports
    tracemalloc.start()
    pca(adata, 2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < (tmp_path / "cells.h5ad").stat().st_size / 2
