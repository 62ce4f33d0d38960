"""A fitted PCA. It is immutable and holds no rows."""

import math
import os
import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from pcakit.adapters.results import map_rows, map_table, restore_patterns
from pcakit.models.validation import freeze_arrays, require_shapes
from pcakit.options.keywords import TransformKeywords
from pcakit.preprocessing.imputer import Imputer, build_imputer
from pcakit.preprocessing.input_schema import check_no_infinities
from pcakit.preprocessing.preprocessor import Preprocessor
from pcakit.preprocessing.steps import find_empty_rows
from pcakit.reductions.products import compute_row_distances, compute_scores, reconstruct_rows
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import NotFiniteError, PcakitError, PcakitWarning, import_extra
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.schema.sample_size import SampleSize
from pcakit.solvers.solution import Convergence
from pcakit.sources.source import MemorySource

if TYPE_CHECKING:  # a plain fit needs none of these, and each takes a millisecond to import
    from pcakit.models.limits import AlarmLimits, Limits
    from pcakit.models.rotation import StoredRotation
    from pcakit.models.vector_projection import VectorProjection


def get_component_names(count: int) -> list[str]:
    return [f"PC{number}" for number in range(1, count + 1)]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted PCA of p variables, with k components kept.

    Attributes
    ----------
    weights : ndarray of shape (p, k)
        The unit eigenvectors.
    spectrum : ndarray
        Every eigenvalue that was computed, kept or not.
    complete : bool
        Whether all other eigenvalues are zero.
    convergence : Convergence
        The solver, the reason for it, its passes and its residual.
    notes : tuple of Note
        Each decision of the fit, as a sentence.
    whiten : bool
        Whether `transform` scales the scores to unit variance.
    quantile_cuts : ndarray or None
        The unwhitened scores on PC1 that separate the quantile groups.
    """

    weights: Array
    spectrum: Array
    complete: bool
    scaling: Scaling
    preprocessor: Preprocessor
    convergence: Convergence
    notes: tuple[Note, ...] = ()
    imputer: Imputer | None = None  # what imputed the training rows, if any was incomplete
    limits: "Limits | None" = None  # for new rows; `analyze` sets them
    sample_size: SampleSize | None = None  # None: each row, or unit of weight, counts once
    whiten: bool = False
    rotation: "StoredRotation | None" = None
    quantile_cuts: Array | None = None
    alarm_limits: "AlarmLimits | None" = None  # for `monitor`; `analyze` sets them

    def __post_init__(self) -> None:
        freeze_arrays(self, self.scaling, self.imputer, self.rotation, *self.preprocessor.steps)

    @property
    def n_components(self) -> int:
        return self.weights.shape[1]

    @property
    def eigenvalues(self) -> Array:
        """The variance of each kept component's scores, largest first."""
        return self.spectrum[: self.n_components]

    @cached_property
    def total_variance(self) -> float:
        return float(self.scaling.variances.sum())

    @property
    def explained(self) -> Array:
        """Each kept component's share of the total variance."""
        return self.eigenvalues / self.total_variance

    @property
    def loadings(self) -> Array:
        """Weights × √eigenvalue, p × k."""
        return self.weights * np.sqrt(self.eigenvalues)

    @property
    def correlations(self) -> Array:
        """Of each variable with each component, p × k; 0 for a constant."""
        scaling, variances = self.scaling, self.eigenvalues
        covariances = self.weights * variances
        if not scaling.method.is_centered:  # the scores are not centred
            column_means = scaling.mean / scaling.scale
            score_means = column_means @ self.weights
            correction = scaling.n_samples / scaling.divisor
            covariances = covariances - correction * np.outer(column_means, score_means)
            variances = np.maximum(variances - correction * score_means**2, 0)
        norms = np.outer(scaling.sd / scaling.scale, np.sqrt(variances))
        return np.divide(covariances, norms, out=np.zeros_like(norms), where=norms > 0).clip(-1, 1)

    @property
    def patterns(self) -> Any:
        """The weights in the input's shape and labels, component first; NaN where left out."""
        preprocessor = self.preprocessor
        return restore_patterns(
            preprocessor.restore_columns(self.weights.T.copy()),
            get_component_names(self.n_components),
            preprocessor.restored_names,
            preprocessor.schema.column_labels,
        )

    @property
    def rank(self) -> int:
        """The numerical rank; unless `complete`, the part of it that was computed."""
        return len(self.spectrum)

    @property
    def variables(self) -> list[str]:
        """The names of the analysed columns. A level of a category is "column=level"."""
        return list(self.preprocessor.variables)

    @property
    def n_samples(self) -> float:
        """The number of rows, or the sum of their weights."""
        count = self.scaling.n_samples
        return round(count) if math.isclose(count, round(count), rel_tol=1e-12) else count

    @property
    def row_count(self) -> float:
        """The number of training rows with a weight above zero."""
        return self.sample_size.row_count if self.sample_size else self.n_samples

    @property
    def effective_sample_count(self) -> float:
        """The sample size of tests and limits: Kish's for survey weights, else `n_samples`."""
        return self.sample_size.effective_count if self.sample_size else self.n_samples

    @property
    def mean(self) -> Array:
        return self.scaling.mean

    @property
    def score_factors(self) -> Array:
        """What `transform` multiplies each component's projection by: 1 unless `whiten`."""
        return self.eigenvalues**-0.5 if self.whiten else np.ones(self.n_components)

    @cached_property
    def score_weights(self) -> Array:
        """The scaled rows times this are the scores of `transform`, p × k."""
        return self.weights * self.score_factors if self.whiten else self.weights

    def truncated(self, count: int) -> "Model":
        """The model of the first `count` components."""
        return self.with_weights(self.weights[:, :count].copy(order="F"))

    def with_weights(self, weights: Array) -> "Model":
        """The model of more or fewer components, without what depends on their number."""
        return replace(self, weights=weights, limits=None, alarm_limits=None, rotation=None)

    def transform(self, data: Any, **options: Unpack[TransformKeywords]) -> Any:
        """Compute the scores of new rows.

        Parameters
        ----------
        data : array, frame, path or any other input of `fit`
            Columns are matched by name where both sides have names. One vector is one row.
        **options
            How to read a file, where it differs from the fit's.

        Returns
        -------
        frame or array of shape (n_rows, k)
            A frame or a file gives a pandas frame; NumPy or sparse input, a NumPy array; any
            other array, its own kind.
        """
        is_vector = type(data) is np.ndarray and data.ndim == 1 and not options
        if is_vector and (scores := self._project_vector(data)) is not None:
            return scores
        source, score = self.preprocessor.open_for_scoring(data, options, self.compute_scores)
        names = get_component_names(self.n_components)
        return map_rows(data, source, score, names, polars_as_pandas=True)

    @cached_property
    def _vector_projections(self) -> "dict[np.dtype, VectorProjection | None]":
        return {}

    def _project_vector(self, vector: Array) -> Array | None:
        """None where the general route is needed."""
        projections, dtype = self._vector_projections, vector.dtype
        if dtype not in projections:
            from pcakit.models.vector_projection import VectorProjection

            is_plain = self.preprocessor.is_identity and not self.preprocessor.schema.reading
            projection = VectorProjection.from_scaling(self.scaling, self.score_weights, dtype)
            projections[dtype] = projection if is_plain else None
        projection = projections[dtype]
        return (
            projection.project(vector) if projection and len(vector) == len(self.weights) else None
        )

    def transform_rotated(self, data: Any, **options: Unpack[TransformKeywords]) -> Any:
        """Compute the scores RC1, RC2, … of new rows, by the rotation stored in the model.

        The parameters are those of `transform`, and the result is of the kind of `data`.
        """
        if self.rotation is None:
            raise PcakitError(
                "This model holds no rotation.", hint="Use the model of analyze with {rotate}."
            )
        matrix = self.rotation.score_weights
        weights = self.weights[:, : len(matrix)] @ matrix
        project = partial(self.project_rows, weights=weights)
        source = self.preprocessor.open(data, options)
        return map_rows(data, source, project, self.rotation.component_names)

    def assign_quantiles(self, data: Any, **options: Unpack[TransformKeywords]) -> Any:
        """Class new rows along PC1, by the cut points that were frozen at the fit.

        The parameters are those of `transform`.

        Returns
        -------
        Series or array of shape (n_rows,)
            The group of each row, from 1 to `n_quantiles`; NaN for a row with no scores.
        """
        if self.quantile_cuts is None:
            raise PcakitError("This model has no quantile groups.", hint="Fit with {n_quantiles}.")

        def classify_chunk(chunk: MemorySource) -> Any:
            scores = chunk.block.to_host(self.project_rows(chunk, self.weights[:, :1]))
            return chunk.block.from_host(self.classify_scores(scores))

        source = self.preprocessor.open(data, options)
        return map_rows(data, source, classify_chunk, ["quantile"], squeeze=True)

    def classify_scores(self, scores: Array) -> Array:
        """The quantile groups of unwhitened scores on PC1: integers, unless a score is NaN."""
        assert self.quantile_cuts is not None
        groups, is_missing = np.searchsorted(self.quantile_cuts, scores) + 1, np.isnan(scores)
        return np.where(is_missing, np.nan, groups) if is_missing.any() else groups

    def screen(self, data: Any, **options: Unpack[TransformKeywords]) -> Any:
        """Measure new rows against the limits that were frozen at the fit.

        The parameters are those of `transform`.

        Returns
        -------
        frame
            `t2`, `t2_limit`, `q`, `q_limit`, `extreme` and `outlier` for each row. It is a Polars
            frame for Polars input, and otherwise a pandas frame.
        """
        from pcakit.models.screening import screen_chunk, to_nullable

        source = self.preprocessor.open(data, options)
        return map_table(data, source, lambda chunk: to_nullable(screen_chunk(self, chunk)[1]))

    def compute_output_columns(self, chunk: MemorySource) -> dict[str, Any]:
        """What `pcakit transform` writes for prepared rows."""
        from pcakit.models.screening import screen_chunk, to_nullable

        verdicts: dict[str, Array] = {}
        if self.limits is None:
            scores = chunk.block.to_host(self.project_rows(chunk, self.weights))
        else:
            scores, verdicts = screen_chunk(self, chunk)
        scaled = scores * self.score_factors.astype(scores.dtype) if self.whiten else scores
        columns = dict(zip(get_component_names(self.n_components), scaled.T, strict=True))
        if self.rotation:
            matrix = self.rotation.score_weights
            rotated = scores[:, : len(matrix)] @ matrix
            columns |= dict(zip(self.rotation.component_names, rotated.T, strict=True))
        if self.quantile_cuts is not None:
            columns["quantile"] = self.classify_scores(scores[:, 0])
        return columns | to_nullable(verdicts)

    def compute_distances(self, chunk: MemorySource) -> tuple[Array, Array, Array]:
        """The unwhitened scores, T² and Q of prepared rows, which may have missing values."""
        try:
            scores, _, q = compute_row_distances(chunk, self.scaling, self.weights)
        except NotFiniteError:
            imputed, empty_rows = self.impute_rows(chunk)
            scores, _, q = compute_row_distances(imputed, self.scaling, self.weights)
            scores[empty_rows] = q[empty_rows] = np.nan
        return scores, scores**2 @ (1 / self.eigenvalues), q

    def compute_scores(self, chunk: MemorySource) -> Any:
        """The scores that `transform` gives prepared rows, which may have missing values."""
        return self.project_rows(chunk, self.score_weights)

    def project_rows(self, chunk: MemorySource, weights: Array) -> Any:
        """Prepared rows, imputed and scaled, times `weights`, as an array of their own kind."""
        dtype = np.float32 if chunk.block.is_single else np.float64
        try:
            return compute_scores(chunk, self.scaling, weights, dtype)
        except NotFiniteError:
            imputed, empty_rows = self.impute_rows(chunk)
        scores = compute_scores(imputed, self.scaling, weights, dtype)
        scores[empty_rows] = np.nan
        return scores

    def impute_rows(self, chunk: MemorySource) -> tuple[MemorySource, Array]:
        """Prepared rows with their missing values imputed, and the indices of those that have no
        value in any column that varied in training."""
        check_no_infinities(chunk)
        empty_rows = np.flatnonzero(find_empty_rows(chunk.block, self.scaling.factor > 0))
        if len(empty_rows):
            names = format_names(
                chunk.get_sample_names(empty_rows[:8]).tolist(), total=len(empty_rows)
            )
            warnings.warn(
                f"No scores for rows with no values: {names}.", PcakitWarning, stacklevel=2
            )
        imputer = self.imputer or build_imputer(self.weights, self.eigenvalues, self.scaling)
        return imputer.apply(chunk), empty_rows

    def inverse_transform(self, scores: Any) -> Any:
        """Reconstruct rows from their scores, in the units, columns and labels of the input.

        A logarithm is undone. Row normalisation and smoothing cannot be.

        Parameters
        ----------
        scores : frame or array of shape (n_rows, at most k)
            Columns named PC1, PC2, … may be any of the components; others are the first.

        Returns
        -------
        frame or array of shape (n_rows, given columns)
            A column that the fit left out is NaN. The levels of categories come last.
        """
        names = get_component_names(self.n_components)
        return self.preprocessor.map_reconstructions(scores, names, self._reconstruct_chunk)

    def _reconstruct_chunk(self, scores: MemorySource, components: Array) -> Any:
        weights = self.weights[:, components] / self.score_factors[components]
        return reconstruct_rows(scores, self.scaling, weights, np.float64)

    def to_torch(self) -> Any:
        """Build a `torch.nn.Module` that equals `transform` and is differentiable in its input.

        It takes tensors of shape (..., p) with the given columns in order, and imputes nothing.
        Smoothing, batches and categories are refused.
        """
        import_extra("torch", "torch")
        from pcakit.models.torch_module import Projection

        return Projection(self.preprocessor, self.scaling, self.score_weights)

    def to_sklearn(self) -> Any:
        """Build an equal, fitted transformer that runs without pcakit.

        Returns
        -------
        sklearn.pipeline.Pipeline
            Of scikit-learn's classes only. It refuses NaN, unless the model imputes means.

        Raises
        ------
        PcakitError
            If a preprocessing step has no equivalent: median or PQN normalisation, `center_by`.
        """
        from pcakit.models.to_sklearn import convert_to_sklearn

        return convert_to_sklearn(self)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to an .npz file, whole or not at all. `pcakit.load` reads it."""
        from pcakit.serialization.archive import write_model

        write_model(self, "pca", path, overwrite)

    def validate(self) -> None:
        """Raise ValueError unless the parts agree, as they may not in a damaged file."""
        p, k = self.weights.shape
        scaling, imputer = self.scaling, self.imputer
        self.preprocessor.schema.validate()
        if self.alarm_limits:
            self.alarm_limits.validate(p, k)
        require_shapes(
            weights=(self.weights, (len(self.preprocessor.source_columns), k)),
            spectrum=(self.spectrum, (max(self.rank, k, 1),)),
            variable_weights=(scaling.method.variable_weights, (p,)),
            **{
                name: (getattr(scaling, name), (p,))
                for name in ("mean", "remainder", "sd", "scale")
            },
        )
        if imputer:
            require_shapes(
                imputer_weights=(imputer.weights, (p, imputer.rank)),
                shrinkage=(imputer.shrinkage, (imputer.rank,)),
                imputer_mean=(imputer.mean, (p,)),
                imputer_scale=(imputer.scale, (p,)),
            )
        if self.rotation:
            count = min(len(self.rotation.score_weights), k)
            require_shapes(rotation=(self.rotation.score_weights, (count, count)))
        if self.quantile_cuts is not None:
            require_shapes(quantile_cuts=(self.quantile_cuts, (self.quantile_cuts.size,)))
        if not (scaling.n_samples > 1 and scaling.scale.min() > 0 and self.spectrum.min() > 0):
            raise ValueError("its sample count, scales and eigenvalues must be positive")

    def _repr_html_(self) -> str:
        from pcakit.models.notebook import render_model

        return render_model(repr(self)[1:-1], self.eigenvalues, self.total_variance, self.notes)

    def __repr__(self) -> str:
        is_survey = self.sample_size is not None and self.sample_size.weight_kind == "survey"
        return (
            f"<pcakit.Model: {format_count(self.n_components, 'component')} of "
            f"{format_count(len(self.weights), 'variable')} from "
            f"{format_count(self.row_count if is_survey else self.n_samples, 'sample')}, "
            f"scale {self.scaling.method}, {self.explained.sum():.1%} of the variance>"
        )
