"""What a caller asks of an adapter: which columns to read, and what results to label."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from pcakit.options import Options
from pcakit.options.reading import ReadingOptions
from pcakit.runtime.advice import Remedy, format_reference
from pcakit.runtime.errors import OptionError
from pcakit.runtime.memory import get_memory_budget
from pcakit.schema.labels import AxisLabels
from pcakit.schema.table import CellConventions

BATCH_BYTES = 32 << 20
STREAM_ABOVE_BYTES = 100 << 20  # past this, streaming a tall file is no slower than loading it
MAX_STREAMED_COLUMNS = 4096  # wider data takes several passes, so it is loaded if it fits
LOADING_COPIES = 3  # the reader's table, the matrix, and working memory
# A model replays these on new rows, which may be plain numbers that they do not concern.
TEXT_OPTIONS = frozenset({"id", "below_limit", "zero", "ordinal_levels"})


@dataclass(frozen=True)
class ReadRequest:
    """The arguments of `open_source`, which documents them."""

    options: Options
    keep_out: tuple[str, ...] = ()
    variables: Sequence[str] | None = None
    conventions: CellConventions | None = None
    column_labels: AxisLabels | None = None
    is_new: bool = False
    whole: bool = False
    is_scores: bool = False  # every column is a component, whatever its name and values

    @property
    def reader_keywords(self) -> dict[str, Any]:
        """What the readers of frames and of table files take."""
        return {name: getattr(self, name) for name in ("keep_out", "variables", "conventions")}

    @property
    def field_labels(self) -> AxisLabels | None:
        """The grid of the model, if it was fitted to a field."""
        return self.column_labels if self.column_labels and self.column_labels.is_field else None

    @property
    def id_names(self) -> tuple[str, ...]:
        names: Any = self.options.id
        return (names,) if isinstance(names, str) else tuple(names or ())

    @property
    def memory_budget(self) -> int:
        return get_memory_budget(self.options.memory)

    @property
    def batch_bytes(self) -> int:
        return min(BATCH_BYTES, self.memory_budget // 8)

    def should_load(self, row_count: int, column_count: int, density: float = 1) -> bool:
        """Whether data on disk is read whole rather than streamed."""
        size = 8 * row_count * column_count * density
        is_wide = column_count > min(row_count, MAX_STREAMED_COLUMNS)
        is_preferred = self.whole or is_wide or size <= STREAM_ABOVE_BYTES
        return is_preferred and LOADING_COPIES * size <= self.memory_budget

    def find_unsupported_options(self, supported: Collection[str]) -> list[str]:
        """The reading options that are set, and that data with no text does not support."""
        ignored = TEXT_OPTIONS if self.is_new else ()
        changed = self.options.get_changed(ReadingOptions)
        return [name for name in changed if name not in supported and name not in ignored]

    def check_options(self, kind: str, supported: Collection[str]) -> None:
        """Refuse the reading options that are not `supported` for this `kind` of data."""
        if names := self.find_unsupported_options(supported):
            raise build_unsupported_option_error(names[0], kind)


@dataclass(frozen=True)
class ResultColumns:
    """The columns of a result that has a row for each sample.

    `shape` is that of one row: () for a single prediction, or the grid of a rebuilt field.
    `labels` turn `names` back into the user's own.
    """

    names: Sequence[str]
    shape: tuple[int, ...]
    labels: AxisLabels | None = None


def build_unsupported_option_error(name: str, kind: str) -> OptionError:
    return OptionError(
        lambda syntax: f"{format_reference(name, '', syntax)} cannot be applied to {kind}.",
        remedies=[Remedy(**{name: None})],
    )
