"""Reads one or more inputs, whose columns are matched by name, into labelled tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.readers import blocks, headings
from pcakit.readers.columns.numbers import (
    NumberReader,
    Numbers,
    read_numbers_if_possible,
    split_columns,
)
from pcakit.readers.columns.plan import (
    ColumnPlan,
    build_plan,
    find_decimal_labels,
    require_variables,
)
from pcakit.readers.columns.plan_notes import describe_plan
from pcakit.readers.columns.profile import TableProfile
from pcakit.readers.columns.types import ColumnType, has_significant_spelling
from pcakit.readers.columns.undetected import LeastPositiveValues, fill_undetected
from pcakit.readers.columns.view import BlockView, check_blank_columns
from pcakit.readers.derived.columns import describe_derived_columns
from pcakit.readers.derived.rows import check_summary_rows
from pcakit.readers.formats.input_file import translate_os_errors
from pcakit.readers.join import MetadataJoin
from pcakit.readers.layout.footer import mentions_summary
from pcakit.readers.raw_table import SCAN_BYTES, RawTable, prefetch, to_list, to_object_array
from pcakit.readers.remedies import verify_remedies
from pcakit.readers.request import ReadRequest, extend_option
from pcakit.readers.reshaping.checks import check_sample_rows
from pcakit.readers.reshaping.pivot import pivot_table
from pcakit.readers.reshaping.transpose import transpose_table
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.schema.table import CellConventions, Table

type Opener = Callable[[ReadingOptions], RawTable]

_MAX_NOTE_COUNT = 20  # past which later files add none
_MAX_TRIAL_FILES, _TRIAL_BYTES, _TRIAL_TRANSPOSED_ROWS = 20, 16 << 20, 1000
# A larger table of stored numbers is passed on without a scan for its least positive values.
_MAX_SCANNED_CELLS = 1_000_000
_MAX_SPELLING_COUNT = 100_000


@dataclass
class _Pass:
    """The state of one pass over the rows."""

    numbers: NumberReader
    least_positive: LeastPositiveValues = field(default_factory=LeastPositiveValues)
    notes: list[Note] = field(default_factory=list)
    row_count: int = 0
    has_undetected: bool = False


def plan_table(
    opener: Opener, request: ReadRequest, join: MetadataJoin | None
) -> tuple[TableProfile, ColumnPlan, ReadRequest]:
    """Open and reshape a table, and assign roles. The request returned is for its columns."""
    options = request.options
    table = opener(options)
    if options.transpose:
        table, request = transpose_table(table, request)
    elif options.long or options.long_columns:
        table, request = pivot_table(table, request)
    if join:
        request = join.remove_joined_items(request, table)
    profile = TableProfile(table, request)
    return profile, build_plan(profile, request), request


class TableReader:
    """The `TableFiles` of files and frames. Each opener gives one table on demand."""

    def __init__(
        self,
        openers: Sequence[Opener],
        request: ReadRequest,
        paths: Sequence[str] = (),
        *,
        is_trial: bool = False,
    ) -> None:
        self.paths = paths
        self._openers, self._options, self._is_trial = openers, request.options, is_trial
        if request.conventions is not None:
            request = replace(request, notations=request.conventions.notations)
        self._request = request
        with self._verify_remedies():
            self._join = None if request.options.metadata is None else MetadataJoin(request)
            self._profile, self._plan, local = plan_table(openers[0], request, self._join)
            if request.variables is None:
                require_variables(self._profile, self._plan)
            cautions = check_sample_rows(self._profile, self._plan, local)
        table, plan = self._profile.table, self._plan
        self._plan_notes = describe_plan(self._profile, plan, replace(local, options=self._options))
        self._plan_notes += cautions
        self._has_names = request.variables is not None or (
            table.has_header and plan.vector_column is None
        )
        self._names = _get_variable_names(table, plan, request)
        self._notations = {
            name: plan.notations[column]
            for column, name in zip(plan.variables, self._names, strict=False)
            if plan.notations.get(column) in ("ordinal", "magnitude")
        }
        # Categories count, since they take memory too.
        self.n_variables = len(self._names) + len(plan.categorical)
        self.can_stream = table.can_stream
        self.estimated_rows = table.row_count
        if len(paths) > 1:
            sizes = [1 if path == "-" else Path(path).stat().st_size or 1 for path in paths]
            self.estimated_rows = round(max(table.row_count, 1) * sum(sizes) / sizes[0])
        is_sampled = len(openers) == 1 and table.is_fully_sampled
        if not (is_trial or is_sampled) and (names := find_decimal_labels(self._profile, plan)):
            self._request = replace(request, text_columns=self._find_text_columns(names))
            plan.read_as_text(self._request.text_columns)

    def split_files(self, conventions: CellConventions) -> list[Callable[[], Self]]:
        conventions = replace(conventions, notations={**conventions.notations, **self._notations})
        variables = self._names if self._has_names else None
        request = replace(self._request, variables=variables, conventions=conventions)
        return [
            partial(type(self), [opener], request, [path])
            for opener, path in zip(self._openers, self.paths, strict=True)
        ]

    def read(self) -> Table:
        state = self._start_pass()
        with self._verify_remedies():
            table = blocks.concatenate_tables(list(self._iter_parts(state, None)))
        table, notes = blocks.deduplicate_samples(table)
        state.notes += notes
        return self._add_labels(table, state, is_last=True)

    def batches(self, n_bytes: int) -> Iterator[Table]:
        state = self._start_pass()
        parts = self._iter_parts(state, n_bytes)
        chunks = (chunk for part in parts for chunk in blocks.split_rows(part, n_bytes))
        with self._verify_remedies():
            # One batch is held back, so that the notes of the last one cover every row.
            for chunk, following in pairwise(chain(chunks, [None])):
                assert chunk is not None
                yield self._add_labels(chunk, state, is_last=following is None)

    def _verify_remedies(self) -> AbstractContextManager[None]:
        return verify_remedies(self._options, None if self._is_trial else self._read_sample)

    def _read_sample(self, options: ReadingOptions) -> None:
        """Read the first rows of each input with other options."""
        openers = [_limit_rows(opener) for opener in self._openers[:_MAX_TRIAL_FILES]]
        reader = TableReader(openers, replace(self._request, options=options), is_trial=True)
        for _ in reader._iter_parts(reader._start_pass(), None):
            pass

    def _start_pass(self) -> _Pass:
        if self._join:
            self._join.start_pass()
        return _Pass(NumberReader(self._options, self._request.conventions))

    def _iter_tables(self) -> Iterator[tuple[RawTable, ColumnPlan]]:
        first = self._profile.table
        yield first, self._plan
        categorical = tuple(self._plan.metadata[column] for column in self._plan.categorical)
        request = replace(self._request, variables=self._names, notations=self._notations)
        request = request.with_options(categorical=categorical) if categorical else request
        known = {name.casefold() for name in self._plan.names}
        for opener in self._openers[1:]:
            profile, plan, _ = plan_table(opener, request, self._join)
            extra = [
                name
                for column, name in plan.metadata.items()
                if profile.types[column] is ColumnType.MEASUREMENT
                and column not in plan.excluded
                and name.casefold() not in known
            ]
            if extra and self._request.variables is None and not self._options.columns:
                raise PcakitError(
                    f"{profile.table.title} has columns of numbers that {first.title} lacks: "
                    f"{format_names(extra)}.",
                    hint="Name the variables with {columns}, or read that file separately.",
                )
            yield profile.table, plan

    def _iter_views(
        self, table: RawTable, plan: ColumnPlan, byte_count: int | None
    ) -> Iterator[BlockView]:
        raw_blocks = table.iter_blocks(plan.numeric_columns, plan.decimal, byte_count)
        if table.can_stream and not table.is_fully_sampled:
            raw_blocks = prefetch(raw_blocks)
        with translate_os_errors(table.title):
            for block in raw_blocks:
                yield BlockView(table, plan, block, plan.variables, self._names)

    def _iter_parts(self, state: _Pass, byte_count: int | None) -> Iterator[Table]:
        """Consecutive rows without column labels. The notes of a table follow its last rows."""
        for table, plan in self._iter_tables():
            keys = dict(zip(plan.variables, self._names, strict=False)) | plan.metadata
            units = {keys[j]: unit for j, unit in table.units.items() if j in keys}
            state.numbers.units.record_declared(units, table.title)
            start = len(state.notes)
            for index, view in enumerate(self._iter_views(table, plan, byte_count)):
                if view.block.height:
                    part = self._read_part(state, view, is_first_block=not index)
                    state.row_count += len(part.values)
                    yield part
            if plan is self._plan:
                state.notes[start:start] = table.notes + self._plan_notes
            elif len(state.notes) < _MAX_NOTE_COUNT:
                state.notes += (_prefix_note(n, table) for n in table.notes if n not in state.notes)
        if not state.row_count:
            raise PcakitError(f"There are no rows of data in {self._profile.table.title}.")
        if len(self._openers) > 1:
            count = format_count(len(self._openers), "file")
            state.notes.append(Note(f"Read {count} as one table."))
        if self._join:
            state.notes += self._join.build_notes()

    def _read_part(self, state: _Pass, view: BlockView, is_first_block: bool) -> Table:
        plan, block = view.plan, view.block
        if plan.vector_column is None:
            values, masks = self._read_numbers(state, view)
        else:
            values, masks = blocks.read_vectors(view, plan.vector_column)
        if self._options.matrix_sample_count:
            values = _complete_matrix(values)
        if plan.blank:
            check_blank_columns(view.select(plan.blank))
        columns: dict[int, Any] = {}
        for column in plan.strict_numbers:
            numbers = self._read_numbers(state, view.select([column]), is_metadata=True)
            columns |= split_columns([column], numbers.values)
        columns |= read_numbers_if_possible(view.select(plan.lenient_numbers), self._options)
        columns |= {j: blocks.read_categories(view, j, self._options) for j in plan.categorical}
        metadata = {
            name: columns[column] if column in columns else block.get_labels(column)
            for column, name in plan.metadata.items()
        }
        samples = blocks.read_sample_names(block, plan.id_columns)
        if plan is not self._plan:
            rows = range(state.row_count, state.row_count + len(values))
            samples, metadata = _align_labels(self._plan, plan, samples, metadata, rows)
        below = [masks[event] for event in ("below", "undetected") if event in masks]
        part = Table(
            values,
            samples=samples,
            metadata=metadata,
            below_limit_masks=blocks.split_masks(
                np.any(below, axis=0) if below else None, view.keys
            ),
            above_limit_masks=blocks.split_masks(masks.get("above"), view.keys),
        )
        if is_first_block:
            part = self._remove_summaries(state, view.table, part)
        if self._join:
            id_names = self._profile.get_names(self._plan.id_columns)
            joined = self._join.get_columns(part.samples, id_names, part.metadata)
            part = replace(part, metadata={**part.metadata, **joined})
        return part

    def _read_numbers(self, state: _Pass, view: BlockView, *, is_metadata: bool = False) -> Numbers:
        values, masks = numbers = state.numbers.read_numbers(view, is_metadata=is_metadata)
        conventions = None if is_metadata else self._request.conventions
        if "undetected" in masks:
            state.has_undetected = True
            substitutes = (
                self._substitutes if conventions is None else conventions.undetected_values
            )
            fill_undetected(view, values, masks["undetected"], substitutes, self._options)
        elif self._scans_values and not is_metadata:
            state.least_positive.update(self._names, values)
        return numbers

    @cached_property
    def _scans_values(self) -> bool:
        is_small = self.estimated_rows * self.n_variables <= _MAX_SCANNED_CELLS
        return self._request.conventions is None and (is_small or not self._profile.table.is_typed)

    @cached_property
    def _substitutes(self) -> Mapping[str, float]:
        """The value of <LOD in each numeric column. It takes a separate pass."""
        reader, minima = NumberReader(self._options, None), LeastPositiveValues()
        for table, plan in self._iter_tables():
            for view in self._iter_views(table, plan, SCAN_BYTES):
                for part in (view, *(view.select([column]) for column in plan.strict_numbers)):
                    minima.update(tuple(part.keys), reader.read_numbers(part).values)
        return minima.get_substitutes()

    def _find_text_columns(self, names: Sequence[str]) -> list[str]:
        """Those of `names` that hold labels such as 1.1 and 1.10. It takes a separate pass."""
        spellings: dict[str, set[Any]] = {name: set() for name in names}
        for table, plan in self._iter_tables():
            text_plan = deepcopy(plan)
            text_plan.read_as_text(names)
            columns = {name: j for j, name in plan.metadata.items() if name in spellings}
            for view in self._iter_views(table, text_plan, SCAN_BYTES):
                for name, column in columns.items():
                    if len(spellings[name]) < _MAX_SPELLING_COUNT:
                        spellings[name].update(to_list(view.block.get_labels(column)))
        return [name for name in names if has_significant_spelling(list(spellings[name]))]

    def _remove_summaries(self, state: _Pass, table: RawTable, part: Table) -> Table:
        """Remove subtotals from the first block of a table, and note other derived cells."""
        plan, options = self._plan, self._options
        if options.matrix_sample_count or plan.vector_column is not None or self._is_trial:
            return part
        texts = self._profile.find_columns(ColumnType.TEXT, ColumnType.NAME)[:1]
        names = [plan.metadata[j] for j in texts if j in plan.metadata and j not in plan.excluded]
        labels = [part.metadata[name] for name in names]
        labels += [] if part.samples is None else [part.samples]
        rows, notes = check_summary_rows(table, part.values, labels, keeps_all=options.footer == 0)
        state.notes += notes if len(state.notes) < _MAX_NOTE_COUNT or rows else []
        if rows:
            part = blocks.take_rows(part, np.delete(np.arange(len(part.values)), rows))
        if not state.row_count and self._may_have_derived_columns():
            state.notes += describe_derived_columns(part.values, self._names, options)
        return part

    def _may_have_derived_columns(self) -> bool:
        if self._request.variables is not None or not self._has_names:
            return False
        is_frame = self._profile.table.is_frame
        return not is_frame or mentions_summary(" ".join(self._names[:200]).replace("_", " "))

    @cached_property
    def _spectrum(self) -> tuple[Array | None, str, list[Note]]:
        positions, unit = headings.parse_positions(self._names)
        if positions is None:
            return None, "", []
        unit = unit or self._profile.table.position_unit
        strays = [self._names[column] for column in np.flatnonzero(np.isnan(positions))]
        if not strays or self._request.variables is not None:
            return positions, unit, []
        remedy = Remedy("to keep it as metadata", **extend_option(self._options, "exclude", strays))
        text = f"Analysed with the spectrum, though not part of it: {format_names(strays)}."
        return positions, unit, [Note(text, remedies=[remedy])]

    def _add_labels(self, part: Table, state: _Pass, *, is_last: bool) -> Table:
        table, plan, options = self._profile.table, self._plan, self._options
        positions, position_unit, spectrum_notes = self._spectrum
        units, conventions = state.numbers.units.get_units(), self._request.conventions
        if conventions is None and is_last:
            is_scanned = not state.has_undetected  # otherwise there has been a separate pass
            substitutes = (
                state.least_positive.get_substitutes() if is_scanned else self._substitutes
            )
            conventions = CellConventions(substitutes, units, self._notations)
        id_names = self._profile.get_names(plan.id_columns)
        is_unnamed = any(headings.UNNAMED.fullmatch(table.names[j]) for j in plan.id_columns)
        categorical = [plan.metadata[column] for column in plan.categorical]
        excluded = [plan.metadata[column] for column in plan.excluded]
        if self._join:
            categorical += self._join.select_names(options.categorical)
            excluded += self._join.select_names(options.exclude)
        return replace(
            part,
            variables=self._names if self._has_names else None,
            sample_heading=None if is_unnamed else " ".join(id_names) or None,
            units={**(conventions.units if conventions else {}), **units},
            positions=positions,
            position_unit=position_unit,
            notes=(*state.notes, *state.numbers.build_notes(), *spectrum_notes),
            variable_labels={
                plan.names[j]: label
                for j, label in table.variable_labels.items()
                if self._profile.types[j] is not ColumnType.DROPPED
            },
            conventions=conventions,
            id_columns=tuple(plan.metadata[j] for j in plan.id_columns)
            if len(id_names) > 1
            else (),
            categorical=tuple(categorical),
            excluded=tuple(excluded),
        )


def _get_variable_names(table: RawTable, plan: ColumnPlan, request: ReadRequest) -> tuple[str, ...]:
    if request.variables is not None:
        return tuple(request.variables)
    if table.has_header and plan.vector_column is None:
        return tuple(plan.names[column] for column in plan.variables)
    vector = plan.vector_column
    count = len(plan.variables) if vector is None else table.vector_lengths[vector]
    return tuple(f"V{number}" for number in range(1, count + 1))


def _limit_rows(opener: Opener) -> Opener:
    def open_first_rows(options: ReadingOptions) -> RawTable:
        table = opener(options)
        size = 8 * len(table.names) * _TRIAL_TRANSPOSED_ROWS if options.transpose else _TRIAL_BYTES
        return replace(
            table,
            iter_blocks=lambda numeric, decimal, _: islice(
                table.iter_blocks(numeric, decimal, size), 1
            ),
        )

    return open_first_rows


def _prefix_note(note: Note, table: RawTable) -> Note:
    """A note on a later file, under its name without the directory."""
    return Note(f"{Path(table.title).name}: {note.statement}", note.kind, redacted="")


def _complete_matrix(values: Array) -> Array:
    """Journals print a dash, or nothing, for the diagonal of a correlation matrix."""
    if values.shape[0] == values.shape[1] and np.isnan(values.diagonal()).all():
        return np.where(np.eye(len(values), dtype=bool), 1.0, values)
    return values


def _align_labels(
    first: ColumnPlan, plan: ColumnPlan, samples: Any, metadata: dict[str, Any], rows: range
) -> tuple[Any, dict[str, Any]]:
    """The labels of a later file under the names of the first, whatever their role in it."""
    by_name = {name.casefold(): column for name, column in metadata.items()}
    if len(plan.id_columns) == 1:
        by_name[plan.names[plan.id_columns[0]].casefold()] = samples
    blank = np.full(len(rows), None, object)
    metadata = {name: by_name.get(name.casefold(), blank) for name in first.metadata.values()}
    if not first.id_columns:
        return None, metadata
    if len(first.id_columns) == 1:
        samples = by_name.get(first.names[first.id_columns[0]].casefold(), samples)
    return to_object_array([str(row + 1) for row in rows]) if samples is None else samples, metadata
