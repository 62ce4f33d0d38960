"""Kernel PCA (Schölkopf, Smola and Müller, 1998): PCA in the feature space of a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from pcakit.adapters.opening import open_source
from pcakit.backends.dense import DenseBlock
from pcakit.fitting.fit import fit_source, parse_options
from pcakit.fitting.kernel.routes import (
    Components,
    decompose_features,
    decompose_landmarks,
    decompose_matrix,
)
from pcakit.fitting.preparation import Prepared, prepare_and_run
from pcakit.fitting.rows import (
    gather_rows,
    get_prepared_rows,
    get_sample_weights,
    sample_weighted_rows,
)
from pcakit.models.kernel import Expansion, KernelModel, check_kernel_values
from pcakit.models.kernel_function import (
    GAMMA_SAMPLE_SIZE,
    Kernel,
    estimate_gamma,
    wrap_kernel_function,
)
from pcakit.models.kernel_preimage import MAX_CENTERS
from pcakit.models.pca import Model
from pcakit.options import KERNEL, Options
from pcakit.options.keywords import KernelKeywords
from pcakit.options.preprocessing import PreparationOptions
from pcakit.options.scaling import ScalingMethod
from pcakit.preprocessing.input_schema import InputSchema
from pcakit.preprocessing.preprocessor import Preprocessor
from pcakit.reductions.moments import compute_moments
from pcakit.reductions.scaling import Scaling, build_scaling
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count
from pcakit.runtime.threads import split_range
from pcakit.solvers.solution import SolverRequest, count_for_fraction
from pcakit.solvers.solve import solve
from pcakit.sources.source import MemorySource, RowSource

IMPUTATION_COMPONENTS, IMPUTATION_ROWS = 5, 300  # of the linear PCA that imputes new rows
INITIAL_COUNT = 16  # components tried first for a fraction
ANALYZED_COUNT = 10  # components that an analysis computes, and at most keeps by default


@dataclass(frozen=True)
class KernelFit:
    """A model, with what its analysis needs and a model does not hold."""

    model: KernelModel
    prepared: Prepared
    scores: Array | None  # of the training rows, on every computed component


def fit_kernel(
    data: Any,
    n_components: int | float | str | None = None,
    kernel: str | Callable[[Array, Array], Any] = "rbf",
    gamma: float | None = None,
    scale: str | None = None,
    *,
    sample_weight: Any = None,
    **options: Unpack[KernelKeywords],
) -> KernelModel:
    """Fit a kernel PCA and return its model.

    Parameters
    ----------
    data : array-like, frame or path
        As in `fit`. For kernel="precomputed", the n × n kernel matrix.
    n_components : int or float, optional
        A count, or a fraction of the variance. By default, all.
    kernel : str or callable
        "rbf", "polynomial", "linear", "cosine", "sigmoid", "precomputed", or a function of two
        rows or of two tables.
    gamma : float, optional
        The kernel's inverse width. By default it is estimated from the scaled rows.
    scale : {"standard", "center", "none", "pareto", "range"}, default "standard"
        The kernel is applied to the rows after this scaling.
    sample_weight : array-like or str, optional
        Each row's weight, or the name of the column that holds it.
    **options
        See docs/reference.md.

    Returns
    -------
    KernelModel
    """
    keywords = {"n_components": n_components, "kernel": kernel, "gamma": gamma, "scale": scale}
    parsed, weights = parse_options(KERNEL, {**keywords, **options}, sample_weight)
    fitted = fit_kernel_source(open_source(data, parsed, weights, whole=True), parsed)
    fitted.prepared.warn()
    return fitted.model


def fit_kernel_source(
    source: RowSource, options: Options, *, for_analysis: bool = False
) -> KernelFit:
    """With `for_analysis`, a few extra components are computed, and None means a few."""
    if options.kernel in ("linear", "rbf", None) and not options.scale.is_centered:
        # Centring does not change these kernels, and avoids cancellation.
        options = replace(options, scale=ScalingMethod.CENTER)
    if options.kernel == "linear":
        return _fit_linear(source, options, for_analysis)
    requested = options.variance if options.n_components == "variance" else options.n_components
    if requested == "auto" and for_analysis:
        requested = None
    if isinstance(requested, str):
        raise PcakitError(
            f"The {requested} rule is for linear PCA. Give kernel PCA a count or a fraction.",
            remedies=[Remedy(n_components=options.variance)],
        )
    source = gather_rows(source, options, "Kernel PCA")
    prepared, linear, rows = _scale_rows(source, options)
    weights = get_sample_weights(get_prepared_rows(prepared))
    if weights.sum() <= 1:
        raise PcakitError("Kernel PCA needs at least 2 rows, or weights that sum to more than 1.")
    rng = np.random.default_rng(options.seed)
    kernel = _build_kernel(options, rows[sample_weighted_rows(weights, GAMMA_SAMPLE_SIZE, rng)])
    if kernel.is_explicit:
        route = decompose_features
    else:
        route = (
            decompose_landmarks if (options.landmarks or np.inf) < len(rows) else decompose_matrix
        )
    components, count = _compute_components(
        lambda k: route(kernel, rows, weights, k, options), requested, for_analysis, options
    )
    expansion = components.expansion
    examples = np.unique(sample_weighted_rows(weights, MAX_CENTERS, rng))
    model = KernelModel(
        kernel,
        count,
        components.eigenvalues,
        components.total,
        float(weights.sum()),
        prepared.preprocessor,
        components.convergence,
        linear,
        Expansion(
            expansion.basis, expansion.dual[:, :count].copy(), expansion.offset[:count].copy()
        ),
        rows[examples] if linear else None,
        components.scores[examples, :count] if linear else None,
        route is decompose_landmarks,
        (*prepared.notes, *components.notes, *_build_notes(kernel, components, requested, options)),
    )
    return KernelFit(model, prepared, components.scores)


def _fit_linear(source: RowSource, options: Options, for_analysis: bool) -> KernelFit:
    """Ordinary PCA, so it has every solver and the same signs, and forms no n × n matrix."""
    requested = options.n_components or ("variance" if for_analysis else None)
    fitted = fit_source(source, replace(options, n_components=requested), for_analysis=for_analysis)
    pca = fitted.model
    model = KernelModel(
        Kernel("linear"),
        pca.n_components,
        pca.spectrum,
        pca.total_variance,
        float(pca.n_samples),
        pca.preprocessor,
        pca.convergence,
        pca,
        notes=pca.notes,
    )
    if not for_analysis:
        return KernelFit(model, fitted.prepared, None)
    leading = fitted.with_components(min(max(pca.n_components, ANALYZED_COUNT), pca.rank))
    scores = [leading.compute_distances(chunk)[0] for chunk in fitted.prepared.source.iter_chunks()]
    return KernelFit(model, fitted.prepared, np.concatenate(scores))


def _scale_rows(source: MemorySource, options: Options) -> tuple[Prepared, Model | None, Array]:
    """The rows as the kernel sees them, and the ordinary PCA that brings new rows to that form."""
    if options.kernel == "precomputed":
        _check_kernel_matrix(source, options)
        preprocessor = Preprocessor(InputSchema(source.n_columns, source.labels.variables))
        return Prepared(source, preprocessor), None, source.block.to_numpy()

    def compute_scaling(rows: Prepared) -> Scaling:
        moments = compute_moments(rows.source, "columns", extremes=rows.scale.uses_range)
        return build_scaling(moments, rows.scale)

    # The count of kernel components says nothing of how many linear ones should impute.
    imputation_options = replace(options, n_components=None, device=None)
    prepared, scaling = prepare_and_run(source, imputation_options, compute_scaling)
    rows = scaling.apply(get_prepared_rows(prepared).block.to_numpy())
    # A few rows are enough to impute by, and on wide data cost far less than all would.
    weights = get_sample_weights(get_prepared_rows(prepared))
    rng = np.random.default_rng(options.seed)
    sample = MemorySource(DenseBlock(rows[sample_weighted_rows(weights, IMPUTATION_ROWS, rng)]))
    solution = solve(
        sample,
        SolverRequest(ScalingMethod.NONE, min(IMPUTATION_COMPONENTS, *sample.block.values.shape)),
    )
    values = solution.values[:IMPUTATION_COMPONENTS]
    assert solution.convergence is not None
    parts = (scaling, prepared.preprocessor, solution.convergence, (), prepared.imputer)
    return prepared, Model(solution.get_weights(len(values)), values, False, *parts), rows


def _check_kernel_matrix(source: MemorySource, options: Options) -> None:
    if source.n_rows != source.n_columns:
        raise PcakitError(
            f"A precomputed kernel is square, not {source.n_rows:,} × {source.n_columns:,}. "
            "Give each sample's kernel with every sample."
        )
    if preprocessing := options.get_changed(PreparationOptions):
        raise PcakitError(
            "A precomputed kernel is used as it is, with no preprocessing.",
            remedies=[Remedy(**dict.fromkeys(preprocessing))],
        )
    check_kernel_values(source)
    values = source.block.to_numpy()
    allowed = 1e-5 * max(values.max(), -values.min())
    for span in split_range(len(values), 256):
        is_asymmetric = np.abs(values[span] - values[:, span].T) > allowed
        if is_asymmetric.any():
            row, column = np.argwhere(is_asymmetric)[0]
            cell = source.describe_cell(span.start + row, column)
            raise PcakitError(
                f"A precomputed kernel is symmetric, and {cell} differs from its transpose. "
                "Put the rows and the columns in the same order."
            )


def _build_kernel(options: Options, sample: Array) -> Kernel:
    name = options.kernel or "rbf"
    if callable(name):
        return wrap_kernel_function(name, sample)
    if name in ("cosine", "precomputed"):
        return Kernel(name)
    gamma = estimate_gamma(name, sample) if options.gamma is None else options.gamma
    return Kernel(name, gamma, options.degree, options.coef0)


def _compute_components(
    leading: Callable[[int | None], Components],
    requested: int | float | None,
    for_analysis: bool,
    options: Options,
) -> tuple[Components, int]:
    """The components computed, and how many of them to keep."""
    if isinstance(requested, float):
        count = INITIAL_COUNT
        while True:
            components = leading(count)
            kept_count = count_for_fraction(components.eigenvalues, components.total, requested)
            if kept_count <= len(components.eigenvalues) or len(components.eigenvalues) < count:
                return components, min(kept_count, len(components.eigenvalues))
            # No later component is larger than the last, which bounds how few can be enough.
            min_missing_count = (
                requested * components.total - components.eigenvalues.sum()
            ) / components.eigenvalues[-1]
            count = max(3 * count, int(count + 1.3 * min_missing_count))
    components = leading(max(requested or 0, ANALYZED_COUNT) if for_analysis else requested)
    if for_analysis and requested is None:
        requested = count_for_fraction(components.eigenvalues, components.total, options.variance)
    return components, min(requested or len(components.eigenvalues), len(components.eigenvalues))


def _build_notes(
    kernel: Kernel, components: Components, requested: int | float | None, options: Options
) -> list[Note]:
    notes, rank = [], len(components.eigenvalues)
    if options.gamma is None and kernel.gamma:
        text = f"The kernel's gamma, {kernel.gamma:.4g}, was taken from the data."
        notes.append(Note(text, "prepared", hint="Set it with {gamma}."))
    if isinstance(requested, int) and requested > rank:
        available = format_count(rank, "component")
        text = f"The kernel matrix has {available} with variance, not {requested:,}."
        notes.append(Note(text, "caution"))
    return notes
