"""Kernel components from the kernel matrix, from explicit features, or from landmarks."""

from dataclasses import dataclass, replace

import numpy as np

from pcakit.backends.dense import DenseBlock
from pcakit.fitting.kernel.matrix import KernelMatrix
from pcakit.models.kernel import Expansion
from pcakit.models.kernel_function import Kernel
from pcakit.options import Options
from pcakit.options.scaling import ScalingMethod
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.memory import check_memory, get_memory_budget
from pcakit.runtime.notes import Note
from pcakit.runtime.threads import split_range
from pcakit.solvers.refine import compute_eigenpairs
from pcakit.solvers.solution import Convergence, SolverRequest
from pcakit.solvers.solve import solve
from pcakit.sources.batches import BatchSource
from pcakit.sources.source import MemorySource, RowSource

MAX_EXACT_ROWS = 200_000  # past this, each pass over the matrix takes minutes
FEATURE_CELLS = 1 << 22


@dataclass(frozen=True)
class Components:
    """The computed components. Eigenvalues and their total are variances: divided by n − 1."""

    eigenvalues: Array
    total: float
    expansion: Expansion
    scores: Array
    convergence: Convergence
    notes: tuple[Note, ...] = ()


def decompose_matrix(
    kernel: Kernel, rows: Array, weights: Array, count: int | None, options: Options
) -> Components:
    if len(rows) > MAX_EXACT_ROWS:
        raise PcakitError(
            f"Exact kernel PCA compares every pair of the {len(rows):,} rows many times, which "
            "would take hours.",
            remedies=[Remedy("to approximate it", landmarks=1000)],
        )
    matrix = KernelMatrix(kernel, rows, weights, get_memory_budget(options.memory))
    spectrum = matrix.compute_spectrum(count, options.tol)
    values = spectrum.values[:count]
    vectors = spectrum.vectors[:count].T
    vectors = vectors - np.outer(matrix.unit, matrix.unit @ vectors)
    dual = vectors * matrix.roots[:, None] / np.sqrt(values)
    basis = None if kernel.name == "precomputed" else np.array(rows)
    expansion = Expansion(basis, dual, spectrum.means @ dual)
    if weights.all():
        scores = spectrum.images[:count].T / np.sqrt(values) / matrix.roots[:, None]
    else:
        scores = expansion.compute_scores(kernel, rows)
    notes: tuple[Note, ...] = ()
    if spectrum.indefinite:
        text = (
            "This kernel is not positive definite. Directions of negative variance are left out, "
            f"so the shares are {'of the positive part' if spectrum.complete else 'rough'}."
        )
        notes = (Note(text, "caution"),)
    divisor = weights.sum() - 1
    return _fix_signs(
        Components(
            values / divisor,
            spectrum.total / divisor,
            expansion,
            scores,
            spectrum.convergence,
            notes,
        ),
        weights,
    )


def decompose_features(
    kernel: Kernel, rows: Array, weights: Array, count: int | None, options: Options
) -> Components:
    """The cosine kernel is ordinary PCA of rows of unit length."""
    features = MemorySource(DenseBlock(kernel.prepare_left(rows), weights))
    if not np.ptp(features.block.values, axis=0).max() > 1e-14:
        raise PcakitError(
            f"Every row points the same way in its {rows.shape[1]:,} feature(s), so the cosine "
            "kernel finds them all alike.",
            hint="Centre the data, or choose another {kernel}.",
        )
    values, axes, scaling, convergence = _solve_linear_pca(features, count, options)
    expansion = Expansion(axes.T.copy(), np.eye(len(values)), scaling.mean @ axes)
    scores = scaling.apply(features.block.values) @ axes
    total = float(scaling.variances.sum())
    return _fix_signs(Components(values, total, expansion, scores, convergence), weights)


def decompose_landmarks(
    kernel: Kernel, rows: Array, weights: Array, count: int | None, options: Options
) -> Components:
    """Nyström's method: exact PCA of the rows' projections onto the span of some of them."""
    rng = np.random.default_rng(options.seed)
    size = min(options.landmarks or 0, int(np.count_nonzero(weights)))
    job, hint = f"Kernel PCA from {size:,} landmarks", "Lower {landmarks}"
    check_memory(8 * 8 * size**2, get_memory_budget(options.memory), job, hint)
    basis = rows[np.sort(rng.choice(len(rows), size, False, weights / weights.sum()))]
    values, vectors = compute_eigenpairs(kernel(basis, basis))
    usable = values > 1e-10 * abs(values[0])
    whitening = vectors[usable].T / np.sqrt(values[usable])
    features = BatchSource(
        lambda: (
            MemorySource(DenseBlock(kernel.multiply(rows[span], basis, whitening), weights[span]))
            for span in split_range(len(rows), FEATURE_CELLS // size)
        ),
        repeatable=False,  # each pass would compute the kernel again
        estimated_rows=len(rows),
    )
    values, axes, scaling, convergence = _solve_linear_pca(features, count, options)
    expansion = Expansion(basis, whitening @ axes, scaling.mean @ axes)
    # What the landmarks cannot express still counts in the total.
    squares = sum(
        weights[span] @ kernel(rows[span], rows[span]).diagonal()
        for span in split_range(len(rows), 64)
    )
    captured = float(scaling.variances.sum())
    centered_squares = squares - scaling.n_samples * scaling.mean @ scaling.mean
    total = max(float(centered_squares / scaling.divisor), captured)
    text = (
        f"Approximate: the kernel was rebuilt from {size:,} of the {len(rows):,} rows (Nyström "
        f"landmarks), which express {captured / total:.1%} of its variance. "
        "The eigenvalues are underestimates."
    )
    scores, notes = expansion.compute_scores(kernel, rows), (Note(text, "caution"),)
    return _fix_signs(Components(values, total, expansion, scores, convergence, notes), weights)


def _solve_linear_pca(
    source: RowSource, count: int | None, options: Options
) -> tuple[Array, Array, Scaling, Convergence]:
    count = count and min(count, source.n_columns)
    solution = solve(
        source, SolverRequest(ScalingMethod.CENTER, count, tol=options.tol, memory=options.memory)
    )
    assert solution.convergence is not None
    values = solution.values[:count]
    return values, solution.get_weights(len(values)), solution.scaling, solution.convergence


def _fix_signs(components: Components, weights: Array) -> Components:
    """Each component's largest score in absolute value is positive; among ties, the first."""
    scores, expansion = components.scores, components.expansion
    size = np.abs(scores) * (weights > 0)[:, None]
    first = np.argmax(size >= size.max(axis=0) * (1 - 1e-7), axis=0)
    signs = np.where(scores[first, np.arange(len(first))] < 0, -1.0, 1.0)
    expansion = replace(expansion, dual=expansion.dual * signs, offset=expansion.offset * signs)
    return replace(components, expansion=expansion, scores=scores * signs)
