"""The contract of a block of numbers in memory. Callers use it and never ask for the class."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from pcakit.backends.algebra import HOST, Algebra
from pcakit.backends.costs import Costs
from pcakit.runtime.arrays import EPSILON, Array
from pcakit.runtime.memory import get_memory_budget

RESOLUTIONS = {2: 2.0**-10, 4: 2.0**-23}  # by the bytes in a float
SCAN_CELLS = 1 << 18
TILE_CELLS = 1 << 16  # half a megabyte, which stays in a core's cache
LOW_VALUE = -999  # the highest of the usual codes for a missing value

type CellTest = Callable[[Array], Array]


def is_single_precision(resolution: float) -> bool:
    """Whether values of this `Block.resolution` are floats of at most 32 bits."""
    return resolution > EPSILON


@dataclass(frozen=True, slots=True)
class SumsRequest:
    with_scatter: bool
    with_span: bool
    dtype: type  # of the products; float32 stands for the backend's reduced precision
    max_offset: float  # a column whose mean is more standard deviations from 0 must be shifted
    tile_cells: int = TILE_CELLS
    is_compiled: bool = False  # whether the job repays loading the compiled kernels


@dataclass(slots=True)
class Sums:
    """Weighted sums of the rows minus `shift`. All but `scatter` are on the host."""

    shift: Array
    sums: Array
    squares: Array
    scatter: Any = None
    span: tuple[Array, Array] | None = None  # each column's minimum and maximum, minus `shift`
    minima: Array | None = None  # as given; exact wherever at most LOW_VALUE, None if none is
    rounding: float = 0.0  # the measured relative error of reduced-precision products


class Standardization(Protocol):
    """Z = (X − center − center_remainder) · factor."""

    @property
    def center(self) -> Array: ...
    @property
    def center_remainder(self) -> Array: ...
    @property
    def factor(self) -> Array: ...
    @property
    def spread(self) -> Array: ...  # of each column about the centre
    @property
    def n_samples(self) -> float: ...


class ScaledMatrix(ABC):
    """The products with Z of one block, which is never formed. W holds the row weights.

    Vectors are rows. They are taken from any algebra, and returned in the block's.
    """

    @abstractmethod
    def project(self, weights: Array, out: Any) -> None:
        """Write Z @ weights to the native `out`. Raises if a score is not finite."""

    @abstractmethod
    def apply_scatter(self, vectors: Any) -> Any:
        """vectors @ ZᵀWZ."""

    @abstractmethod
    def project_scatter(self, vectors: Any) -> Any:
        """vectors @ ZᵀWZ @ vectorsᵀ, from the scores, so that it is exact where they are tiny."""

    @abstractmethod
    def compute_gram(self) -> tuple[Any, float]:
        """ZZᵀ, and the measured relative error of its products in reduced precision."""

    @abstractmethod
    def combine_rows(self, coefficients: Any, is_graded: bool) -> Any:
        """coefficients @ Z. `is_graded` is for coefficients along which Z is tiny."""


class Block(ABC):
    """Rows × columns of numbers, with optional row weights on the host.

    A "native" array belongs to the block's `namespace` and device: see `from_host` and `to_host`.
    The solvers' float64 matrices belong to its `algebra`. Every other array is NumPy's.
    """

    __slots__ = ("values", "weights")
    on_host: ClassVar[bool] = True  # False: the library that holds the values has its own threads
    is_sparse: ClassVar[bool] = False  # True: zeros are implicit, and filling them costs memory

    def __init__(self, values: Any, weights: Array | None = None) -> None:
        self.values = values
        self.weights = weights

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def n_columns(self) -> int:
        return self.values.shape[1]

    @property
    def stored_count(self) -> int:
        """The number of values that a pass reads."""
        return self.n_rows * self.n_columns

    @property
    def is_numpy(self) -> bool:
        """Whether `values` is a NumPy array, so that `to_numpy` allocates at most one copy."""
        return self.on_host and not self.is_sparse

    @property
    def resolution(self) -> float:
        """The relative rounding of the values as given; 0 for integers."""
        dtype = self.values.dtype
        return RESOLUTIONS.get(dtype.itemsize, EPSILON) if dtype.kind == "f" else 0.0

    @property
    def is_single(self) -> bool:
        return is_single_precision(self.resolution)

    @property
    def namespace(self) -> ModuleType:
        """The module whose functions apply to native arrays: NumPy or PyTorch."""
        return np

    @property
    def algebra(self) -> Algebra:
        return HOST

    @property
    @abstractmethod
    def costs(self) -> Costs: ...

    @property
    def itemsize(self) -> int:
        return self.values.dtype.itemsize

    @property
    def memory_budget(self) -> int:
        """The bytes that a job may use by default, in the memory that holds the values."""
        return get_memory_budget(None)

    @abstractmethod
    def compute_sums(self, request: SumsRequest) -> Sums:
        """One pass. Raises for values that are not finite, or too large or small to square."""

    @abstractmethod
    def standardize(
        self, scaling: Standardization, dtype: type, is_compiled: bool = False
    ) -> ScaledMatrix:
        """Z, with products in `dtype`; float32 stands for the backend's reduced precision."""

    def prepare_search(self, scaling: Standardization, is_compiled: bool) -> ScaledMatrix:
        """Z for many reduced-precision products, which may repay a compact copy."""
        return self.standardize(scaling, np.float32, is_compiled)

    def from_host(self, matrix: Array) -> Any:
        return matrix

    def to_host(self, matrix: Any) -> Array:
        return matrix

    def allocate(self, shape: tuple[int, ...], dtype: type) -> Any:
        """An uninitialised native array."""
        return np.empty(shape, dtype)

    def with_weights(self, weights: Array | None) -> Self:
        return type(self)(self.values, weights)

    @abstractmethod
    def wrap(self, matrix: Any) -> "Block":
        """A native dense matrix with the same rows as a block, with this block's weights."""

    def take_rows(self, indices: slice | Array) -> Self:
        weights = None if self.weights is None else self.weights[indices]
        return type(self)(self.values[indices], weights)

    def take_columns(self, indices: slice | Array) -> Self:
        return type(self)(self.values[:, indices], self.weights)

    def transpose(self) -> Self:
        return type(self)(self.values.T)

    def to_dense(self) -> "Block":
        """The same values on the same device, with no implicit zeros."""
        return self

    def to_column_major(self) -> "Block":
        """The same values, stored so that `take_columns` is fast."""
        return self

    def map_stored(self, function: Callable[[Any], Any]) -> "Block":
        """`function` of the native array of stored values. For a sparse block it must keep 0."""
        return self.wrap(function(self.values))

    def scale_rows(self, factors: Any) -> "Block":
        """Each row times its native factor."""
        return self.wrap(self.values * factors[:, None])

    @abstractmethod
    def replace_missing(self, replacements: Array) -> Self:
        """A copy whose NaN cells, in row order, hold `replacements`."""

    @abstractmethod
    def to_numpy(self) -> Array:
        """The values as a float64 array, which may be the input itself."""

    def to_float(self) -> Any:
        """A dense block's values as a native array of the device's most precise float, which may
        be the input itself."""
        return self.to_numpy()

    def find_cells(self, test: CellTest) -> Iterator[tuple[int, int]]:
        """The row and column of each value that passes `test`, in row order. 0 must not pass."""
        start = 0
        for tile in self.iter_tiles(None, np.float64, self.get_tile_row_count(SCAN_CELLS, 1)):
            rows, columns = tile._match_cells(test)
            yield from zip((start + rows).tolist(), columns.tolist(), strict=True)
            start += tile.n_rows

    def _match_cells(self, test: CellTest) -> tuple[Array, ...]:
        return np.nonzero(test(self.to_numpy()))

    def find_nonfinite_rows(self) -> Array:
        """A mask of the rows that hold a NaN or an infinity."""
        zeros = np.zeros(self.n_columns)
        tiles = self.iter_tiles(None, np.float64, self.get_tile_row_count(SCAN_CELLS, 1))
        with np.errstate(invalid="ignore"):  # 0 × NaN and 0 × inf are NaN
            products = [tile.to_host(tile.multiply(tile.from_host(zeros))) for tile in tiles]
        return np.isnan(np.concatenate([np.empty(0), *products]))

    def select_sample_rows(self, count: int) -> Array:
        """The indices of `count` rows, evenly spaced by weight."""
        quantiles = (np.arange(count) + 0.5) / count
        if self.weights is None:
            return (quantiles * self.n_rows).astype(np.intp)
        cumulative = np.cumsum(self.weights)
        return np.searchsorted(cumulative, quantiles * cumulative[-1])

    def choose_shift(self, center: Array, is_far: Array, dtype: type) -> Array | None:
        """What `iter_tiles` can subtract exactly to bring the far columns near the origin."""
        if not is_far.any():
            return None
        if not self.resolution:
            return np.rint(center)
        return center.astype(dtype).astype(np.float64) if self.is_single else center

    @abstractmethod
    def get_tile_row_count(self, cell_count: int, min_rows: int) -> int:
        """The rows in a tile of about `cell_count` values."""

    @abstractmethod
    def iter_tiles(self, shift: Array | None, dtype: type, n_rows: int) -> Iterator["Block"]:
        """The rows minus `shift`, as `dtype`. Each tile is valid until the next is taken."""

    def multiply(self, matrix: Any, out: Any = None) -> Any:
        """values @ matrix, native."""
        if out is None:
            return self.values @ matrix
        out[...] = self.values @ matrix
        return out

    @abstractmethod
    def multiply_transposed(self, matrix: Any) -> Any:
        """valuesᵀ @ matrix, native."""

    def square(self) -> "Block":
        return type(self)(self.values * self.values, self.weights)

    def sum_columns(self, weights: Any) -> Array:
        """Σ weight · value of each column, for native `weights`."""
        return self.to_host(self.multiply_transposed(weights))

    def sum_squares(self, weights: Any) -> Array:
        """Σ weight · value² of each column, for native `weights`."""
        return self.to_host(self.square().multiply_transposed(weights))

    @abstractmethod
    def compute_cross_products(self) -> Any:
        """Σ weight · row rowᵀ, native."""

    @abstractmethod
    def compute_extremes(self) -> tuple[Array, Array]:
        """The minimum and the maximum of each column."""

    def compute_minima(self) -> Array:
        return self.compute_extremes()[0]

    def compute_minimum(self) -> float:
        return float(self.values.min())
