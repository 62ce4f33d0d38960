"""The user's labels of a matrix's columns: what it takes to rebuild their container."""

import datetime
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from pcakit.runtime.arrays import Array


class Coordinate(NamedTuple):
    """A coordinate of a field, in the form that xarray's constructors accept."""

    dimensions: tuple[str, ...]
    values: Array
    attributes: dict[str, str]


@dataclass(frozen=True, eq=False)
class AxisLabels:
    """The column axis of a frame, or the dimensions of a field that were flattened into columns.

    Attributes
    ----------
    library : str
        The package of the input's container, such as "pandas" or "xarray".
    dimensions : tuple
        The names of a frame's column levels, or of a field's dimensions.
    labels : mapping
        A frame's column labels by variable name, where they are not plain strings. For a field,
        the names of the levels of each stacked dimension.
    shape : tuple of int
        The shape of one sample of a field. Empty for a frame.
    coordinates : mapping
        The coordinates of a field that lie along `dimensions`.
    cell_indices : ndarray or None
        The flat index in `shape` of each column, if some cells were left out.
    sample_dimensions : tuple of str
        The dimensions of a field that held the samples.
    """

    library: str
    dimensions: tuple[Any, ...] = ()
    labels: Mapping[str, Any] = field(default_factory=dict)
    shape: tuple[int, ...] = ()
    coordinates: Mapping[str, Coordinate] = field(default_factory=dict)
    cell_indices: Array | None = None
    sample_dimensions: tuple[str, ...] = ()

    @property
    def is_field(self) -> bool:
        return bool(self.shape)

    @property
    def cell_count(self) -> int:
        return math.prod(self.shape)

    def get_coordinate(self, dimension: str) -> Array:
        """The coordinate values along `dimension`, or 0, 1, 2, … if it has none."""
        if dimension in self.coordinates:
            return self.coordinates[dimension].values
        return np.arange(self.shape[self.dimensions.index(dimension)])

    def build_cell_names(self) -> tuple[str, ...]:
        """A variable name for each cell of a field, left out or not: "lat=10.5, lon=20"."""
        axes = []
        for dimension in self.dimensions:
            texts = self.get_coordinate(dimension).astype(str).tolist()
            if len(set(texts)) < len(texts):
                texts = [f"{text} ({index})" for index, text in enumerate(texts)]
            prefix = f"{dimension}=" if len(self.dimensions) > 1 else ""
            axes.append([prefix + text for text in texts])
        return tuple(map(", ".join, product(*axes)))

    def unflatten(self, matrix: Array) -> Array:
        """Rows × columns as rows × `shape`, with NaN in the cells that were left out."""
        if self.cell_indices is not None:
            expanded = np.full((len(matrix), self.cell_count), np.nan, matrix.dtype)
            expanded[:, self.cell_indices] = matrix
            matrix = expanded
        return matrix.reshape(len(matrix), *self.shape)

    def to_arrays(self) -> dict[str, Array]:
        """The stored form, which needs no pickle: a JSON header and numeric or text arrays."""
        import json

        header = {
            "library": self.library,
            "dimensions": list(map(_encode_label, self.dimensions)),
            "labels": {name: _encode_label(label) for name, label in self.labels.items()},
            "shape": self.shape,
            "coordinates": [
                {"name": name, "dimensions": dimensions, "attributes": attributes}
                for name, (dimensions, _, attributes) in self.coordinates.items()
            ],
            "sample_dimensions": self.sample_dimensions,
        }
        arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        for index, (_, values, _) in enumerate(self.coordinates.values()):
            arrays[f"coordinate_{index}"] = values.astype(str) if values.dtype.hasobject else values
        if self.cell_indices is not None:
            arrays["cell_indices"] = self.cell_indices
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The inverse of `to_arrays`."""
        import json

        header = json.loads(arrays["header"].tobytes())
        coordinates = {
            entry["name"]: Coordinate(
                tuple(entry["dimensions"]), arrays[f"coordinate_{index}"], entry["attributes"]
            )
            for index, entry in enumerate(header["coordinates"])
        }
        return cls(
            header["library"],
            tuple(map(_decode_label, header["dimensions"])),
            {name: _decode_label(label) for name, label in header["labels"].items()},
            tuple(header["shape"]),
            coordinates,
            arrays.get("cell_indices"),
            tuple(header["sample_dimensions"]),
        )


def format_column_label(label: object) -> str:
    """The variable name of a frame's column label. The levels of a tuple are joined."""
    if isinstance(label, tuple):
        return " ".join(str(level) for level in label if level != "")
    return str(label)


def _encode_label(label: Any) -> Any:
    if isinstance(label, tuple):
        return list(map(_encode_label, label))
    if isinstance(label, datetime.date):
        kind = "datetime" if isinstance(label, datetime.datetime) else "date"
        return {kind: label.isoformat()}
    if isinstance(label, np.number | np.bool):
        return label.item()
    return label if isinstance(label, str | int | float | None) else str(label)


def _decode_label(label: Any) -> Any:
    match label:
        case list():
            return tuple(map(_decode_label, label))
        case {"datetime": text}:
            return datetime.datetime.fromisoformat(text)
        case {"date": text}:
            return datetime.date.fromisoformat(text)
    return label
