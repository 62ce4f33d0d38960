"""A labelled table of numbers: what every file and frame is read into."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, Self

from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note
from pcakit.schema.labels import AxisLabels

type Role = Literal["name", "variable", "category", "metadata", "excluded", "dropped"]


class ColumnRole(NamedTuple):
    """How one column of the input is used, and why."""

    name: str
    role: Role
    reason: str
    is_numeric: bool  # whether `numeric=` could make it a variable
    examples: tuple[str, ...]  # its first cells


@dataclass(frozen=True)
class CellConventions:
    """What the training rows establish about the cells of each variable, keyed by its name.

    A model stores them, so that the value of a new cell does not depend on the rows beside it.
    """

    undetected_values: Mapping[str, float] = field(default_factory=dict)  # of a cell like <LOD
    units: Mapping[str, str] = field(default_factory=dict)
    notations: Mapping[str, str] = field(default_factory=dict)  # "ordinal", or "magnitude" (1.2M)


class UnknownLimitError(PcakitError):
    """A cell like <LOD is in a column that the conventions have no value for."""


@dataclass(frozen=True)
class Table:
    """`samples` and each metadata column are one-dimensional and of the input's own kind (a
    Polars series, a pandas index or series, or an array), so that a fit never pays to convert a
    million labels. Each supports `len`, indexing by an array of positions and `np.asarray`.
    """

    values: Array  # rows × variables, in either memory order; NaN is a missing value
    variables: tuple[str, ...] | None = None  # None: the input had no names
    samples: Any = None  # None: the rows have no names
    sample_heading: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    positions: Array | None = None  # of the variables along a spectrum, such as wavelengths
    position_unit: str = ""
    notes: tuple[Note, ...] = ()
    variable_labels: Mapping[str, str] = field(default_factory=dict)  # of SPSS, Stata and SAS
    conventions: CellConventions | None = None
    # Keys of `metadata`:
    id_columns: tuple[str, ...] = ()  # that name the samples together, if there are several
    categorical: tuple[str, ...] = ()  # to be analysed as categories; a missing level is null
    excluded: tuple[str, ...] = ()  # that `exclude=` selects
    # By variable, the rows whose value stands for a cell like <0.5 or >100; only where any does.
    below_limit_masks: Mapping[str, Array] = field(default_factory=dict)
    above_limit_masks: Mapping[str, Array] = field(default_factory=dict)
    # The adapters set the rest, to return results in the user's container.
    index: Any = None  # a frame's pandas index, which may differ from `samples`
    is_indexed_by_samples: bool = False  # whether results carry `samples` in place of `index`
    column_labels: AxisLabels | None = None
    batch_template: Any = None  # the first batch of an iterable, whose container results take


class TableFiles(Protocol):
    """One or more files whose layout is known and whose body has not been read."""

    @property
    def n_variables(self) -> int: ...

    @property
    def estimated_rows(self) -> int: ...

    @property
    def can_stream(self) -> bool:
        """False where the whole table is needed at once: a workbook, transposing, long form."""

    @property
    def paths(self) -> Sequence[str]: ...

    def split_files(self, conventions: CellConventions) -> list[Callable[[], Self]]:
        """For each file, a function that opens it alone, in any process, as part of this table."""

    def read(self) -> Table:
        """Every row at once."""

    def batches(self, n_bytes: int) -> Iterator[Table]:
        """The same rows in order, about `n_bytes` of values at a time; may be called again.

        Every batch has the same variables. The notes and conventions of the last batch cover all
        the rows.
        """
