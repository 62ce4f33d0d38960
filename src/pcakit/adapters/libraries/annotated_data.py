"""AnnData: dense, sparse, backed or Dask. `obs` is the metadata."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pcakit.adapters.adapter import Adapter
from pcakit.adapters.columns import SELECTION_OPTIONS, select_columns
from pcakit.adapters.labelled_matrix import MATRIX_OPTIONS, attach_labels, open_matrix
from pcakit.adapters.registry import get_adapter
from pcakit.adapters.request import ReadRequest
from pcakit.adapters.storage.stored_array import convert_to_stored_array, is_stored
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_names
from pcakit.schema.table import Table
from pcakit.sources.source import UNLABELLED, RowSource

_OPTIONS = ("layer", "id", *SELECTION_OPTIONS, *MATRIX_OPTIONS)


@dataclass(frozen=True)
class Annotations:
    """The labels of an AnnData's matrix."""

    obs: pd.DataFrame
    var_names: pd.Index


class AnnDataAdapter(Adapter):
    def open(self, data: Any, request: ReadRequest) -> RowSource:
        if hasattr(data, "to_adata"):  # adata.raw
            data = data.to_adata()
        if is_stored(data):  # a backed sparse matrix on its own
            stored = convert_to_stored_array(data)
            return get_adapter(stored).open(stored, request)
        layer = request.options.layer
        layers = [name for name in data.layers if name is not None]
        matrix = (data.layers[layer] if layer in layers else None) if layer else get_x(data)
        if matrix is None:
            raise build_layer_error(layer, layers)
        # The annotations of a lazily read AnnData are not yet a frame.
        obs = data.obs if isinstance(data.obs, pd.DataFrame) else data.obs.to_memory()
        return open_annotated_matrix(matrix, Annotations(obs, data.var_names), request)


def get_x(data: Any) -> Any:
    """The main matrix. That of a backed AnnData stays on disk, and is always streamed."""
    matrix = data.X
    if data.isbacked and is_stored(matrix):
        return replace(convert_to_stored_array(matrix), is_backed=True)
    return matrix


def open_annotated_matrix(matrix: Any, annotations: Annotations, request: ReadRequest) -> RowSource:
    from anndata.utils import make_index_unique

    request.check_options("an AnnData", _OPTIONS)
    obs, layer = annotations.obs, request.options.layer
    metadata = {str(name): column.reset_index(drop=True) for name, column in obs.items()}
    names = make_index_unique(annotations.var_names.astype(str)).tolist()
    indices = select_columns(names, request, list(metadata))
    id_names = tuple(name for name in request.id_names if name in obs or not request.is_new)
    samples = _build_sample_names(obs, id_names)
    labels = Table(
        UNLABELLED.values,
        variables=tuple(names if indices is None else (names[i] for i in indices.tolist())),
        samples=samples,
        sample_heading=samples.name,
        metadata=metadata,
        notes=(Note(f"Analysed the layer {layer} of the AnnData."),) if layer else (),
        index=obs.index,
        is_indexed_by_samples=bool(id_names),
    )
    return attach_labels(open_matrix(matrix, request), labels, indices, request)


def build_layer_error(layer: str | None, layers: list[str]) -> PcakitError:
    return PcakitError(
        f"The AnnData has no layer {layer!r}." if layer else "The AnnData has no matrix X.",
        remedies=[
            *(Remedy(layer=name) for name in layers),
            *([Remedy("to analyse X", layer=None)] if layer else []),
        ],
    )


def _build_sample_names(obs: pd.DataFrame, id_names: tuple[str, ...]) -> pd.Index:
    if absent := [name for name in id_names if name not in obs.columns]:
        raise PcakitError(f"obs has no column {format_names(absent)}.", hint="Check {id}.")
    if not id_names:
        return obs.index
    texts = [obs[name].astype(str) for name in id_names]
    return pd.Index(texts[0].str.cat(texts[1:], " ") if texts[1:] else texts[0])
