"""What the estimators with `partial_fit` share."""

from typing import Any

from pcakit.fitting.incremental import RowAccumulator
from pcakit.runtime.errors import NotFiniteError
from pcakit.sklearn.base import LinearProjection, build_nonfinite_error, get_float_type
from pcakit.sources.source import MemorySource

DEFERRED_ATTRIBUTES = (
    *("components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"),
    *("noise_variance_", "mean_", "var_", "scale_", "n_components_", "n_samples_", "_scaling"),
)


class StreamingProjection(LinearProjection):
    """Accumulates batches, and decomposes them when a fitted attribute is first read."""

    n_samples_seen_: int

    def __getattr__(self, name: str) -> Any:
        attributes = self.__dict__
        if name in DEFERRED_ATTRIBUTES and attributes.get("_is_stale"):
            if self.n_samples_seen_ < 2:
                raise AttributeError(f"{name} is not known until partial_fit has seen 2 rows")
            self._decompose_accumulated()
            self._is_stale = False
            if name in attributes:
                return attributes[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _decompose_accumulated(self) -> None:
        """Set the fitted attributes from `_accumulator`."""
        raise NotImplementedError

    def _add_batch(self, accumulator: RowAccumulator, rows: MemorySource) -> None:
        try:
            accumulator.add_rows(rows)
        except NotFiniteError:
            raise build_nonfinite_error(rows) from None
        for name in DEFERRED_ATTRIBUTES:
            self.__dict__.pop(name, None)
        self._accumulator, self._dtype, self._is_stale = accumulator, get_float_type(rows), True
        self.n_samples_seen_ = accumulator.row_count
