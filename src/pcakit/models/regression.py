"""A fitted principal component regression. It is immutable and holds no rows."""

import os
import warnings
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from pcakit.adapters.results import map_rows, map_table
from pcakit.models.pca import Model
from pcakit.models.screening import screen_chunk, to_nullable
from pcakit.models.validation import freeze_arrays, require_shapes
from pcakit.options.keywords import TransformKeywords
from pcakit.preprocessing.preprocessor import Preprocessor
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitWarning
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.serialization.archive import write_model
from pcakit.sources.source import MemorySource


@dataclass(frozen=True, eq=False, repr=False)
class RegressionModel:
    """p variables, k components and t targets."""

    pca: Model  # its limits say which new rows lie outside the model
    targets: tuple[str, ...]
    slopes: Array  # k × t
    level: Array  # t

    def __post_init__(self) -> None:
        freeze_arrays(self)

    @property
    def preprocessor(self) -> Preprocessor:
        return self.pca.preprocessor

    @property
    def n_components(self) -> int:
        return self.pca.n_components

    @property
    def n_samples(self) -> float:
        return self.pca.n_samples

    @property
    def variables(self) -> list[str]:
        return self.pca.variables

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.pca.notes

    @property
    def coefficients(self) -> Array:
        """In original units, after any preprocessing: p values, or p × t for several targets."""
        return self._squeeze_targets(
            self.pca.weights * self.pca.scaling.factor[:, None] @ self.slopes
        )

    @property
    def intercept(self) -> Any:
        return self._squeeze_targets(self.level) - self.pca.scaling.center @ self.coefficients

    def predict(self, data: Any, **options: Unpack[TransformKeywords]) -> Any:
        """Predict the targets of new rows. The parameters are those of `Model.transform`.

        Returns
        -------
        frame or array of shape (n_rows, t)
            Of the kind of `data`, and one-dimensional for one target.

        Warns
        -----
        PcakitWarning
            If rows lie outside the model. `screen` gives their distances.
        """
        source = self.preprocessor.open(data, options)
        outside: list[Any] = []

        def predict_chunk(chunk: MemorySource) -> Any:
            scores, flags = self._screen_chunk(chunk)
            if flags and flags["outside"].any():
                outside.extend(chunk.get_sample_names(np.flatnonzero(flags["outside"])).tolist())
            return chunk.block.from_host(self.predictions(scores))

        predictions = map_rows(data, source, predict_chunk, self.targets, squeeze=True)
        if outside:
            warnings.warn(
                f"The model extrapolates for {format_count(len(outside), 'row')} unlike the "
                f"training rows: {format_names(outside)}. screen() gives their distances.",
                PcakitWarning,
                stacklevel=2,
            )
        return predictions

    def screen(self, data: Any, **options: Unpack[TransformKeywords]) -> Any:
        """Predictions, with each row's T² and Q, their limits, and whether it is `outside`."""
        return map_table(data, self.preprocessor.open(data, options), self.compute_output_columns)

    def compute_output_columns(self, chunk: MemorySource) -> dict[str, Any]:
        """What `pcakit transform` writes for prepared rows."""
        scores, flags = self._screen_chunk(chunk)
        names = [f"{target}_predicted" for target in self.targets]
        return dict(zip(names, self.predictions(scores).T, strict=True)) | to_nullable(flags)

    def predictions(self, scores: Array) -> Array:
        return self.level + scores @ self.slopes

    def _screen_chunk(self, chunk: MemorySource) -> tuple[Array, dict[str, Array]]:
        if self.pca.limits is None:
            return self.pca.compute_distances(chunk)[0], {}
        scores, columns = screen_chunk(self.pca, chunk)
        distances = {name: columns[name] for name in ("t2", "t2_limit", "q", "q_limit")}
        return scores, {**distances, "outside": columns["outlier"]}

    def _squeeze_targets(self, values: Array) -> Any:
        return values if len(self.targets) > 1 else values.T[0]

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to an .npz file, whole or not at all. `pcakit.load` reads it."""
        write_model(self, "regression", path, overwrite)

    def validate(self) -> None:
        """Raise ValueError unless the parts agree, as they may not in a damaged file."""
        self.pca.validate()
        count = max(len(self.targets), 1)
        require_shapes(
            slopes=(self.slopes, (self.n_components, count)), level=(self.level, (count,))
        )

    def __repr__(self) -> str:
        return (
            f"<pcakit.RegressionModel: {format_names(self.targets)} from "
            f"{format_count(self.n_components, 'component')} of "
            f"{format_count(len(self.variables), 'variable')}>"
        )
