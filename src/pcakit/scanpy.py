"""`pcakit.scanpy.pca`, in place of `scanpy.pp.pca`."""

import sys
from collections.abc import Mapping
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from pcakit.adapters.libraries.annotated_data import get_x
from pcakit.adapters.registry import get_library_name
from pcakit.adapters.storage.stored_array import convert_to_stored_array, is_stored
from pcakit.fitting.fit import fit
from pcakit.models.pca import Model
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError, import_extra

__all__ = ["PcaResult", "pca"]

DEFAULT_COMPONENT_COUNT = 50


class _Default(Enum):
    HIGHLY_VARIABLE = "highly_variable"


class PcaResult(NamedTuple):
    """What `pca` returns with `out=True`."""

    embedding: Any
    loadings: Array


class _Decomposition(NamedTuple):
    """In the order of the tuple that `return_info=True` gives."""

    embedding: Any
    components: Array
    variance_ratio: Array
    variance: Array


class _Keys(NamedTuple):
    uns: str
    obsm: str
    varm: str | None


def pca(
    data: Any,
    n_comps: int | None = None,
    *,
    use: Any = None,
    zero_center: bool = True,
    svd_solver: str | None = None,
    chunked: bool = False,
    chunk_size: int | None = None,
    rng: Any = None,
    return_info: bool = False,
    mask: Any = _Default.HIGHLY_VARIABLE,
    dtype: Any = "float32",
    out: Any = False,
    key_added: str | None = None,
    copy: bool = False,
    layer: str | None = None,
    obsm: str | None = None,
    mask_var: Any = None,
    random_state: Any = None,
) -> Any:
    """Compute a PCA with the arguments and the results of `scanpy.pp.pca`.

    Parameters
    ----------
    data : AnnData or matrix of shape (n_obs, n_vars)
        Dense, sparse, backed or Dask.
    n_comps : int, optional
        By default 50, or one less than the smaller dimension.
    use : accessor or str, optional
        A layer or an `obsm` matrix to analyse in place of `X`.
    zero_center : bool
        False gives a truncated SVD.
    svd_solver, chunked, chunk_size
        Accepted so that existing calls run. The solver and the batches are chosen automatically,
        and the result is exact. As in scanpy, `chunked` always centres.
    rng, random_state : int or Generator, optional
        Seeds the iterative solver.
    return_info : bool
        For a matrix, also return the components, the variance ratios and the variances.
    mask : boolean array, accessor or None
        The variables to use. By default `var["highly_variable"]`, if there is such a column.
    dtype : dtype
        Of the embedding.
    out : bool, accessor or mapping
        Where to write the embedding and the loadings. True returns them instead.
    key_added, layer, obsm, mask_var : optional
        The earlier spellings of `out`, `use` and `mask`, which take plain names.
    copy : bool
        Write to a copy of the AnnData, and return it.

    Returns
    -------
    None, AnnData, PcaResult, array or tuple
        By default, an AnnData gains `obsm["X_pca"]`, `varm["PCs"]` and `uns["pca"]`.
    """
    seed = _choose_seed(rng, random_state)
    if mask_var is not None:
        if not (mask is None or isinstance(mask, _Default)):
            raise TypeError("Pass either `mask` or `mask_var`, not both.")
        mask = mask_var
    is_centered = zero_center or chunked
    if not hasattr(data, "obsm"):
        if out is not False or use is not None or layer or obsm:
            raise TypeError("`out`, `use`, `layer` and `obsm` are only valid for an AnnData.")
        selection = None if isinstance(mask, _Default) else _validate_mask(mask, data.shape[1])
        result = _decompose(_select_columns(data, selection), n_comps, is_centered, seed, dtype)
        return tuple(result) if return_info else result.embedding

    if copy and out is True:
        raise PcakitError("`copy=True` cannot be used with `out=True`.")
    origin = _resolve_origin(use, layer, obsm)
    is_embedding = "obsm" in origin
    keys = None if out is True else _resolve_keys(out, key_added, is_embedding)
    stored_mask, selection = _resolve_mask(data, mask, is_embedding)
    matrix = _select_columns(_get_matrix(data, origin), selection)
    result = _decompose(matrix, n_comps, is_centered, seed, dtype)
    loadings = result.components.T
    if selection is not None:
        loadings = np.zeros((len(selection), len(result.components)))
        loadings[selection] = result.components.T
    if keys is None:
        return PcaResult(result.embedding, loadings)
    data = data.copy() if copy else data
    data.obsm[keys.obsm] = result.embedding
    if keys.varm:
        data.varm[keys.varm] = loadings
    data.uns[keys.uns] = {
        "params": {"zero_center": zero_center, "mask_var": stored_mask, **origin},
        "variance": result.variance,
        "variance_ratio": result.variance_ratio,
        **({"components": loadings} if is_embedding else {}),
    }
    return data if copy else None


def _decompose(
    matrix: Any, count: int | None, is_centered: bool, seed: int, dtype: Any
) -> _Decomposition:
    if count is None:
        settings = getattr(sys.modules.get("scanpy"), "settings", None)
        count = min(getattr(settings, "N_PCS", DEFAULT_COMPONENT_COUNT), min(matrix.shape) - 1)
    scale = "center" if is_centered else "none"
    model = fit(matrix, count, scale=scale, missing="error", seed=seed)
    embedding = model.transform(matrix).astype(dtype, copy=False)
    variance, ratio = _get_variances(model, is_centered)
    # Below the rank, the remaining components are zero: callers rely on there being `count`.
    padding = (0, count - model.n_components)
    precision = np.float32 if getattr(matrix, "dtype", None) == np.float32 else np.float64
    return _Decomposition(
        np.pad(embedding, ((0, 0), padding)) if padding[1] else embedding,
        np.pad(model.weights.T, (padding, (0, 0))).astype(precision),
        np.pad(ratio, padding).astype(precision),
        np.pad(variance, padding).astype(precision),
    )


def _get_variances(model: Model, is_centered: bool) -> tuple[Array, Array]:
    """A truncated SVD reports the variance of its scores about their mean, with divisor n."""
    if is_centered:
        return model.eigenvalues, model.explained
    correction = (model.n_samples - 1) / model.n_samples
    variance = correction * model.eigenvalues - (model.mean @ model.weights) ** 2
    return variance, variance / (correction * np.sum(model.scaling.sd**2))


def _choose_seed(rng: Any, random_state: Any) -> int:
    if rng is not None and random_state is not None:
        raise TypeError("Specify at most one of `rng` and `random_state`.")
    given = random_state if rng is None else rng
    if given is None or isinstance(given, int | np.integer):
        return int(given or 0)
    return int(np.random.default_rng(given).integers(2**32))


def _resolve_accessor(reference: Any, is_vector: bool = False) -> Any:
    accessors = import_extra("anndata.acc", "anndata")
    return (
        accessors.A.resolve(reference, vec=is_vector) if isinstance(reference, str) else reference
    )


def _get_key(reference: Any, attribute: str) -> str:
    """The key of an accessor that must point into `obsm` or `varm`."""
    accessor = _resolve_accessor(reference)
    is_matrix = isinstance(accessor, import_extra("anndata.acc", "anndata").MultiAcc)
    if not is_matrix or f"{accessor.dim}m" != attribute:
        raise TypeError(f"Expected an accessor into `.{attribute}`, not {reference!r}.")
    return accessor.k


def _resolve_origin(use: Any, layer: str | None, obsm: str | None) -> dict[str, str]:
    """The matrix to analyse, as `uns` records it: {} for X."""
    origin = {name: key for name, key in (("layer", layer), ("obsm", obsm)) if key is not None}
    if len(origin) + (use is not None) > 1:
        raise TypeError("Only one of `use`, `layer` and `obsm` can be specified.")
    if use is None:
        return origin
    accessor = _resolve_accessor(use)
    if isinstance(accessor, import_extra("anndata.acc", "anndata").LayerAcc):
        return {} if accessor.k is None else {"layer": accessor.k}
    return {"obsm": _get_key(accessor, "obsm")}


def _get_matrix(data: Any, origin: Mapping[str, str]) -> Any:
    if "obsm" in origin:
        matrix = data.obsm[origin["obsm"]]
        return matrix.to_numpy() if get_library_name(matrix) == "pandas" else matrix
    matrix = data.layers[origin["layer"]] if origin else get_x(data)
    if matrix is None:
        raise PcakitError("The AnnData has no matrix X. Name a layer with `use`.")
    return matrix


def _resolve_keys(out: Any, key_added: str | None, is_embedding: bool) -> _Keys:
    if key_added is not None and out is not False:
        raise TypeError("Pass either `out` or `key_added`, not both.")
    preset = getattr(getattr(sys.modules.get("scanpy"), "settings", None), "preset", None)
    preset_key = getattr(getattr(preset, "pca", None), "key_added", None)
    default = _Keys(*[preset_key] * 3) if preset_key else _Keys("pca", "X_pca", "PCs")
    if isinstance(out, Mapping):
        if not {"embedding"} <= set(out) <= set(PcaResult._fields):
            raise TypeError("`out` must have the key 'embedding', and may have 'loadings'.")
        key = _get_key(out["embedding"], "obsm")
        loadings_key = _get_key(out["loadings"], "varm") if "loadings" in out else None
        return _Keys(default.uns if key == default.obsm else key, key, loadings_key)
    name = key_added if out is False else _get_key(out, "obsm")
    keys = default if name is None else _Keys(name, name, name)
    return keys._replace(varm=None) if is_embedding else keys


def _resolve_mask(data: Any, mask: Any, is_embedding: bool) -> tuple[Any, Array | None]:
    """The mask as `uns` records it, and as a boolean array."""
    if isinstance(mask, _Default):
        mask = mask.value if mask.value in data.var and not is_embedding else None
    if mask is None:
        return None, None
    if is_embedding:
        raise PcakitError("Argument `mask` is incompatible with `.obsm` arrays.")
    if isinstance(mask, str) and mask in data.var:
        return mask, _validate_mask(data.var[mask], data.n_vars)
    if isinstance(mask, str) or hasattr(mask, "acc"):
        try:
            reference = _resolve_accessor(mask, is_vector=True)
            selection = _validate_mask(data[reference], data.n_vars)
        except (KeyError, ValueError) as error:
            raise PcakitError(f"Did not find a boolean mask {mask!r} in `adata.var`.") from error
        is_column = isinstance(reference.acc, import_extra("anndata.acc", "anndata").MetaAcc)
        return reference.idx if is_column else selection, selection
    if get_library_name(mask) == "pandas":
        from pcakit.adapters.alignment import align_rows

        mask = align_rows(mask, data.var_names, "mask")
    selection = _validate_mask(mask, data.n_vars)
    return selection, selection


def _validate_mask(mask: Any, variable_count: int) -> Array | None:
    if mask is None:
        return None
    selection = np.asarray(mask)
    if selection.dtype != bool or selection.shape != (variable_count,):
        raise PcakitError(f"The mask must be boolean, with {variable_count:,} values.")
    return selection


def _select_columns(matrix: Any, selection: Array | None) -> Any:
    """A matrix on disk stays there."""
    if selection is None or selection.all():
        return matrix
    indices = np.flatnonzero(selection)
    if is_stored(matrix):
        return convert_to_stored_array(matrix).take_columns(indices)
    return matrix[:, indices]
