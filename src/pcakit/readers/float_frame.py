"""A direct route for a pandas frame of floats whose headings match no rule.

No rule gives such columns another role, and planning them would cost more than a small fit.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.readers import headings
from pcakit.readers.columns.uncertainty import may_have_uncertainties
from pcakit.readers.columns.undetected import LeastPositiveValues
from pcakit.readers.layout.footer import mentions_summary
from pcakit.readers.reshaping.sample_columns import FEATURE_PROPERTY
from pcakit.schema.labels import format_column_label
from pcakit.schema.table import CellConventions, Table

_MAX_CELLS = 100_000  # past this, planning is a small part of a fit
_FLOAT_DTYPES = ({np.dtype(np.float64)}, {np.dtype(np.float32)})
_DEFAULT_OPTIONS = vars(ReadingOptions()).items()


def read_float_frame(frame: Any, options: ReadingOptions) -> Table | None:
    """The table that `TableReader` would give, or None if the frame needs its checks."""
    if not hasattr(type(frame), "iloc"):
        return None
    (row_count, column_count), index = frame.shape, frame.index
    is_tall = 0 < 2 * column_count <= row_count  # so it is no correlation matrix
    is_counted = getattr(index, "step", None) == 1 and index.start == 0 and index.name is None
    if not (is_tall and is_counted and row_count * column_count <= _MAX_CELLS):
        return None
    if any(getattr(options, name) is not default for name, default in _DEFAULT_OPTIONS):
        return None
    names = tuple(map(format_column_label, frame.columns.tolist()))
    if set(frame.dtypes.tolist()) not in _FLOAT_DTYPES or not _are_plain_headings(names):
        return None
    values = frame.to_numpy()
    # Of a frame's floats, only the first column can be a counter or an axis.
    if values[0, 0].is_integer() or headings.is_monotonic(values[:10, 0].tolist()):
        return None
    least_positive = LeastPositiveValues()
    least_positive.update(names, values)
    return Table(values, names, conventions=CellConventions(least_positive.get_substitutes()))


@lru_cache(maxsize=16)
def _are_plain_headings(names: tuple[str, ...]) -> bool:
    """Cached, since loops and cross-validation fit many frames with the same columns."""
    first = headings.normalize_heading(names[0])
    return not (
        len(set(names)) < len(names)
        or any(map(headings.UNNAMED.fullmatch, names))
        or any(map(headings.may_indicate_role, names))
        or FEATURE_PROPERTY.fullmatch(first)
        or headings.SPECTRAL_AXIS.fullmatch(first)
        or may_have_uncertainties(names)
        or mentions_summary(" ".join(names).replace("_", " "))
        or headings.parse_positions(names)[0] is not None
    )
