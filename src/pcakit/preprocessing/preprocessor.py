"""The steps from the given columns to the analysed columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from pcakit.adapters.adapter import RowFunction
from pcakit.adapters.opening import move_to_device
from pcakit.adapters.results import map_scores
from pcakit.preprocessing.batches import BatchCentering
from pcakit.preprocessing.categories import CategoryEncoding
from pcakit.preprocessing.input_schema import InputSchema
from pcakit.preprocessing.steps import LogarithmDomainError, Smoothing, Step
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.sources.source import MemorySource, RowSource, get_default_variable_names


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Fitted once. The same steps then transform training rows, new rows and folds."""

    schema: InputSchema
    steps: tuple[Step, ...] = ()

    def find[T: Step](self, step_class: type[T]) -> T | None:
        """The first step of this class."""
        return next((step for step in self.steps if isinstance(step, step_class)), None)

    @property
    def is_learned(self) -> bool:
        """Whether a step depends on the training rows, so that each fold must fit it again."""
        return any(step.is_learned for step in self.steps)

    @property
    def constrains_columns(self) -> bool:
        """Whether the steps can make columns dependent, as indicators that sum to 1 are."""
        from pcakit.preprocessing.normalization import RowNormalization

        return bool(self.indicator_names or self.find(RowNormalization) or self.find(Smoothing))

    def describe(self) -> list[str]:
        """A sentence for each step, in order."""
        return [step.describe() for step in self.steps]

    def open(
        self, data: Any, keywords: Mapping[str, Any], keep_out: Sequence[str] = ()
    ) -> RowSource:
        """New rows as the analysed columns; missing values stay NaN.

        `keywords` are options of `transform`, and `keep_out` names columns to read as metadata.
        """
        encoding, centering = self.find(CategoryEncoding), self.find(BatchCentering)
        categorical = encoding.variables if encoding else ()
        if centering:
            keep_out = list(dict.fromkeys([*keep_out, centering.column]))
            if centering.requires_text:
                categorical = (*categorical, centering.column)
        if categorical:
            keywords = {**keywords, "categorical": categorical}
        source, options = self.schema.open(data, keywords, keep_out)
        source = source.map_chunks(self.schema.create_guard(source, options).check)
        if not self.is_identity:
            source = source.map_chunks(self.apply)
        return move_to_device(source, options) if options.device else source

    def open_for_scoring(
        self, data: Any, keywords: Mapping[str, Any], score: RowFunction
    ) -> tuple[RowSource, RowFunction]:
        """`open`, and the function to call on each chunk in place of `score`. Rows that no step
        changes are checked while they are scored, which saves a pass over them."""
        if not self.is_identity or keywords.get("device"):
            return self.open(data, keywords), score
        source, options = self.schema.open(data, keywords, ())
        return source, partial(self.schema.create_guard(source, options).check_and_score, score)

    def apply(self, chunk: MemorySource) -> MemorySource:
        """Rows with the given columns, as the analysed columns."""
        chunk = self.schema.select_columns(chunk)
        try:
            for step in self.steps:
                chunk = step.apply(chunk)
        except LogarithmDomainError as error:
            raise PcakitError(f"{error.cause} The model takes logarithms of it.") from None
        return chunk

    def invert(self, values: Array) -> Array:
        """Analysed columns in the given units, as far as the steps can be undone."""
        for step, columns in zip(self.steps[::-1], self._traced_columns[:0:-1], strict=True):
            if not step.is_invertible:
                break
            values = step.invert(values, columns)
        return values

    @cached_property
    def _traced_columns(self) -> list[Array]:
        """Each analysed column's index in the given table, then in the input of each step."""
        kept = self.schema.kept
        mappings = [np.arange(self.schema.n_columns) if kept is None else kept]
        for step in self.steps:
            mappings.append(step.trace_columns(len(mappings[-1])))
        traced = [mappings.pop()]
        while mappings:
            traced.insert(0, np.append(mappings.pop(), -1)[traced[0]])
        return traced

    @property
    def source_columns(self) -> Array:
        """Each analysed column's index among the given columns; −1 for a level of a category."""
        return self._traced_columns[0]

    @property
    def indicator_names(self) -> tuple[str, ...]:
        encoding = self.find(CategoryEncoding)
        return encoding.indicator_names if encoding else ()

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The names of the analysed columns. Unnamed columns are V1, V2, … by given position."""
        names, columns = self.schema.names, self.source_columns
        numeric = columns[columns >= 0].tolist()
        given = (f"V{i + 1}" for i in numeric) if names is None else (names[i] for i in numeric)
        return (*given, *self.indicator_names)

    @property
    def restored_names(self) -> tuple[str, ...] | None:
        """The names of the columns of `restore_columns`; None if the input had none."""
        if self.schema.names is None:
            return None
        return (*self.schema.names, *self.indicator_names)

    def map_reconstructions(
        self,
        scores: Any,
        component_names: list[str],
        reconstruct: Callable[[MemorySource, Array], Any],
    ) -> Any:
        """Rows in the given units, columns and labels, in the container of `scores`.

        `reconstruct` maps a chunk of scores and their components' indices to analysed columns.
        """

        def restore_chunk(chunk: MemorySource, components: Array) -> Any:
            values = reconstruct(chunk, components)
            if self.is_identity:
                return values
            block = chunk.block
            return block.from_host(self.restore_columns(self.invert(block.to_host(values))))

        names = self.restored_names or get_default_variable_names(self.schema.n_columns)
        return map_scores(scores, component_names, restore_chunk, names, self.schema.column_labels)

    def restore_columns(self, values: Array) -> Array:
        """Analysed columns at their given positions, then any indicators. The rest are NaN."""
        given_count, columns = self.schema.n_columns, self.source_columns
        numeric = columns[columns >= 0]
        if len(numeric) == given_count:
            return values
        restored = np.full((len(values), given_count + len(columns) - len(numeric)), np.nan)
        restored[:, numeric] = values[:, : len(numeric)]
        restored[:, given_count:] = values[:, len(numeric) :]
        return restored

    @property
    def is_identity(self) -> bool:
        return not self.steps and self.schema.kept is None
