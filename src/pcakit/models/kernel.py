"""A fitted kernel PCA. It is immutable, and holds the rows that new ones are compared to."""

import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from pcakit.adapters.results import map_rows
from pcakit.models.kernel_function import Kernel
from pcakit.models.kernel_preimage import PreImage
from pcakit.models.pca import Model, get_component_names
from pcakit.models.validation import freeze_arrays, require_shapes
from pcakit.options.keywords import TransformKeywords
from pcakit.options.methods import KERNELS
from pcakit.preprocessing.input_schema import describe_cells
from pcakit.preprocessing.preprocessor import Preprocessor
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError, PcakitWarning
from pcakit.runtime.notes import Note, format_count
from pcakit.runtime.threads import split_range
from pcakit.serialization.archive import write_model
from pcakit.solvers.solution import Convergence
from pcakit.sources.source import MemorySource

DENSE_CELLS = 1 << 22  # of new rows, made dense and scaled at a time


@dataclass(frozen=True)
class Expansion:
    """scores = kernel(scaled rows, basis) @ dual − offset."""

    basis: Array | None  # None: the rows are a precomputed kernel's values already
    dual: Array
    offset: Array

    def compute_scores(self, kernel: Kernel, rows: Array) -> Array:
        if self.basis is None:
            return rows @ self.dual - self.offset
        return kernel.multiply(rows, self.basis, self.dual) - self.offset


@dataclass(frozen=True, eq=False, repr=False)
class KernelModel:
    kernel: Kernel
    n_components: int
    spectrum: Array  # every eigenvalue that was computed, kept or not
    total_variance: float
    n_samples: float
    preprocessor: Preprocessor
    convergence: Convergence
    linear: Model | None = None  # ordinary PCA, which scales new rows and imputes them
    expansion: Expansion | None = None  # None for the linear kernel: `linear` is the whole model
    example_rows: Array | None = None  # scaled; pre-images are learned from these
    example_scores: Array | None = None
    approximate: bool = False  # whether it comes from landmarks
    notes: tuple[Note, ...] = ()

    def __post_init__(self) -> None:
        freeze_arrays(self, self.expansion)

    @property
    def eigenvalues(self) -> Array:
        """The variance of each kept component's scores: the centred kernel matrix's / (n − 1)."""
        return self.spectrum[: self.n_components]

    @property
    def explained(self) -> Array:
        """Each kept component's share of the total variance in the kernel's feature space."""
        return self.eigenvalues / self.total_variance

    @property
    def rank(self) -> int:
        """The number of components with variance, among those that were computed."""
        return len(self.spectrum)

    @property
    def gamma(self) -> float | None:
        return self.kernel.gamma

    @property
    def variables(self) -> list[str]:
        return list(self.preprocessor.variables)

    @property
    def holds_training_rows(self) -> bool:
        """Whether a saved model reveals them: all but linear and precomputed kernels do."""
        return self.linear is not None and self.expansion is not None

    def transform(self, data: Any, **options: Unpack[TransformKeywords]) -> Any:
        """The scores of new rows, taken as by `Model.transform`, in the kind of `data`.

        For a precomputed kernel, each row holds a new sample's kernel with the training samples.
        """
        source = self.preprocessor.open(data, options)
        return map_rows(data, source, self.compute_scores, get_component_names(self.n_components))

    def compute_output_columns(self, chunk: MemorySource) -> dict[str, Array]:
        """What `pcakit transform` writes for prepared rows."""
        scores = chunk.block.to_host(self.compute_scores(chunk))
        return dict(zip(get_component_names(self.n_components), scores.T, strict=True))

    def compute_scores(self, chunk: MemorySource) -> Any:
        """The scores of prepared rows, which may have missing values."""
        if self.expansion is None:
            assert self.linear is not None
            return self.linear.compute_scores(chunk)
        empty = np.empty(0, np.intp)
        if self.linear:
            chunk, empty = self.linear.impute_rows(chunk)
        else:
            check_kernel_values(chunk)
        scores = np.empty((chunk.n_rows, self.n_components))
        for span in split_range(chunk.n_rows, DENSE_CELLS // chunk.n_columns):
            rows = chunk.block.take_rows(span).to_numpy()
            scaled = self.linear.scaling.apply(rows) if self.linear else rows
            scores[span] = self.expansion.compute_scores(self.kernel, scaled)
        scores[empty] = np.nan
        return chunk.block.from_host(scores)

    def inverse_transform(self, scores: Any) -> Any:
        """Rows in original units that would have about these scores; exact for a linear kernel."""
        if self.linear is None:
            raise PcakitError(
                "A precomputed kernel has no variables to go back to. Fit on the rows themselves."
            )
        if self.expansion is None:
            return self.linear.inverse_transform(scores)
        names = get_component_names(self.n_components)
        return self.preprocessor.map_reconstructions(scores, names, self._reconstruct_chunk)

    def _reconstruct_chunk(self, scores: MemorySource, components: Array) -> Any:
        assert self.linear is not None
        if len(components) != self.n_components:
            raise PcakitError(
                f"A pre-image needs the scores of all {self.n_components:,} components, "
                f"and these have {len(components):,}. Pass what transform gave."
            )
        rows = self._pre_image.predict_rows(scores.block.to_numpy()[:, np.argsort(components)])
        return scores.block.from_host(self.linear.scaling.invert(rows))

    @cached_property
    def _pre_image(self) -> PreImage:
        assert self.example_scores is not None and self.example_rows is not None
        return PreImage.fit_tuned(self.example_scores, self.example_rows)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to an .npz file, whole or not at all. `pcakit.load` reads it."""
        if self.kernel.function is not None:
            raise PcakitError(
                "A model with a kernel function cannot be saved, as a model file holds no code. "
                'Use a named kernel, or fit the function\'s matrix with kernel="precomputed".'
            )
        write_model(self, "kernel", path, overwrite)
        if self.holds_training_rows:
            warnings.warn(
                "A kernel model holds its training rows. Share the file only with those who may "
                "see the data.",
                PcakitWarning,
                stacklevel=2,
            )

    def validate(self) -> None:
        """Raise ValueError unless the parts agree, as they may not in a damaged file."""
        k, expansion = self.n_components, self.expansion
        self.preprocessor.schema.validate()
        p = len(self.preprocessor.source_columns)
        require_shapes(spectrum=(self.spectrum, (max(self.rank, k, 1),)))
        if self.linear:
            self.linear.validate()
        is_precomputed = self.kernel.name == "precomputed"
        if expansion is not None:
            basis_count = len(expansion.dual)
            example_count = 0 if self.example_rows is None else len(self.example_rows)
            require_shapes(
                dual=(expansion.dual, (p if is_precomputed else basis_count, k)),
                offset=(expansion.offset, (k,)),
                basis=(expansion.basis, (basis_count, p)),
                example_rows=(self.example_rows, (example_count, p)),
                example_scores=(self.example_scores, (example_count, k)),
            )
        is_linear = self.kernel.name == "linear"
        has_parts = (expansion is None) == is_linear and (self.linear is None) == is_precomputed
        if not (has_parts and self.kernel.name in KERNELS and self.total_variance > 0):
            raise ValueError("its parts do not agree")

    def __repr__(self) -> str:
        return (
            f"<pcakit.KernelModel: {format_count(self.n_components, 'component')} from "
            f"{format_count(self.n_samples, 'sample')}, {'approximate ' * self.approximate}"
            f"{self.kernel}, {self.explained.sum():.1%} of the variance>"
        )


def check_kernel_values(chunk: MemorySource) -> None:
    if cell := next(describe_cells(chunk, lambda values: ~np.isfinite(values)), None):
        raise PcakitError(
            f"The precomputed kernel has a NaN or an infinity at {cell}. Give every value."
        )
