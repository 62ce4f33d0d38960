"""The rows and columns that are left out of a fit for their missing values."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pcakit.fitting.imputation.missing import MissingCounts, count_missing, count_missing_cells
from pcakit.fitting.steps.categories import find_missing_answers
from pcakit.options import Options
from pcakit.preprocessing.input_schema import check_no_infinities, describe_cells
from pcakit.preprocessing.steps import find_empty_rows
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.sources.batches import BatchSource
from pcakit.sources.source import MemorySource, RowSource

MAX_MISSING_SHARE = 0.5  # of a column that is analysed
MAX_LISTED_NAMES = 50


@dataclass
class Omissions:
    kept_columns: Array | None = None  # indices of the numeric columns; None for all
    row_indices: Array | None = None  # of the rows that remain, if in memory; None for all
    has_missing: bool = False  # whether missing numbers remain
    notes: list[Note] = field(default_factory=list)
    # A count and the first names, by the chunk's first row so that a second pass adds nothing.
    dropped_rows: dict[int, tuple[int, list[object]]] = field(default_factory=dict)

    def drop_rows(self, chunk: MemorySource, is_dropped: Array) -> MemorySource:
        if not is_dropped.any():
            return chunk
        rows = np.flatnonzero(is_dropped)
        names = chunk.get_sample_names(rows[:MAX_LISTED_NAMES]).tolist()
        self.dropped_rows[chunk.first_row] = len(rows), names
        return chunk.take_rows(np.flatnonzero(~is_dropped))

    def build_notes(self) -> list[Note]:
        if not self.dropped_rows:
            return self.notes
        count = sum(count for count, _ in self.dropped_rows.values())
        names = [name for _, names in self.dropped_rows.values() for name in names]
        summary = f"Left out {format_count(count, 'row')} with missing values"
        statement = f"{summary}: {format_names(names, MAX_LISTED_NAMES, count)}."
        return [*self.notes, Note(statement, "prepared", redacted=f"{summary}.")]


def omit_incomplete(source: RowSource, options: Options) -> tuple[RowSource, Omissions]:
    """Leave out columns that are mostly missing, then empty rows or, if asked, incomplete rows."""
    if isinstance(source, MemorySource) and source.block.is_numpy:
        return _omit_in_memory(source, options)
    omissions = Omissions()
    if isinstance(source, MemorySource):
        is_incomplete = _find_incomplete_rows(source)
        if not is_incomplete.any():
            return source, omissions
    if options.missing == "error":
        _check_complete(source)
        return source, omissions
    if options.missing == "drop":
        if not isinstance(source, MemorySource | BatchSource):  # other processes drop the rows
            omissions.notes.append(Note("Rows with missing values were left out.", "prepared"))
        if isinstance(source, MemorySource):
            omissions.row_indices = np.flatnonzero(~is_incomplete)
        return source.map_chunks(partial(_drop_rows, omissions, False)), omissions
    if not source.repeatable:
        raise _build_missing_error("a missing (NaN) or infinite value", can_impute=False)
    if source.n_columns:
        counts, row_count = count_missing(source)
        shares = _compute_missing_shares(counts, row_count, bool(source.labels.categorical))
        source = _omit_columns(source, shares, omissions)
        omissions.has_missing = bool(counts[shares <= MAX_MISSING_SHARE].any())
        if isinstance(source, MemorySource):
            omissions.row_indices = np.flatnonzero(~find_empty_rows(source.block))
    return source.map_chunks(partial(_drop_rows, omissions, True)), omissions


def _omit_in_memory(source: MemorySource, options: Options) -> tuple[RowSource, Omissions]:
    omissions, numbers = Omissions(), count_missing_cells(source.block.values)
    is_answer_missing = find_missing_answers(source)
    if numbers.has_infinity:
        check_no_infinities(source)
    if not (numbers.by_column.any() or is_answer_missing.any()):
        return source, omissions
    if options.missing == "error":
        _check_complete(source)
    row_counts, is_empty = _count_by_row(source, numbers, is_answer_missing)
    counts = np.concatenate([numbers.by_column, is_answer_missing.sum(axis=0)]) - is_empty.sum()
    shares = _compute_missing_shares(counts, len(is_empty) - is_empty.sum(), False)
    remaining = _omit_columns(source, shares, omissions)
    assert isinstance(remaining, MemorySource)
    if omissions.notes:
        numbers = count_missing_cells(remaining.block.values)
        row_counts, is_empty = _count_by_row(remaining, numbers, find_missing_answers(remaining))
    is_dropped = row_counts > 0 if options.missing == "drop" else is_empty
    if is_dropped.any():
        omissions.row_indices = np.flatnonzero(~is_dropped)
        if len(omissions.row_indices) < 2 <= len(is_dropped):
            raise PcakitError(
                f"Only {format_count(len(omissions.row_indices), 'row')} of {len(is_dropped):,} "
                "would be left without missing values, and PCA needs at least 2.",
                remedies=[Remedy(missing="impute")] if np.count_nonzero(~is_empty) > 1 else [],
            )
    omissions.has_missing = bool(numbers.by_row.any(where=~is_dropped))
    return omissions.drop_rows(remaining, is_dropped), omissions


def _count_by_row(
    source: MemorySource, numbers: MissingCounts, is_answer_missing: Array
) -> tuple[Array, Array]:
    """Each row's count of missing numbers and answers, and whether it has nothing else."""
    counts = numbers.by_row + is_answer_missing.sum(axis=1)
    return counts, counts == source.n_columns + is_answer_missing.shape[1]


def _compute_missing_shares(counts: Array, row_count: int, has_categories: bool) -> Array:
    """Of each column, among the rows that have any value."""
    if not row_count:
        raise PcakitError("Every value is missing (NaN).", hint="Check the columns, and {na}.")
    shares = counts / row_count
    if (shares > MAX_MISSING_SHARE).all() and not has_categories:
        raise PcakitError("Every column is mostly missing (NaN), so too little is known for a PCA.")
    return shares


def _omit_columns(source: RowSource, shares: Array, omissions: Omissions) -> RowSource:
    """`shares` cover the numeric columns, and may go on to the categorical ones."""
    indices = np.flatnonzero(shares > MAX_MISSING_SHARE)
    if not len(indices):
        return source
    names = (*source.variables, *source.labels.categorical)
    listed = [f"{names[i]} ({shares[i]:.0%} missing)" for i in indices[:MAX_LISTED_NAMES]]
    statement = (
        f"Left out as mostly missing: {format_names(listed, MAX_LISTED_NAMES, len(indices))}."
    )
    omissions.notes.append(Note(statement, "prepared"))
    if indices[0] < source.n_columns:
        omissions.kept_columns = np.flatnonzero(shares[: source.n_columns] <= MAX_MISSING_SHARE)
    omitted = {names[index] for index in indices[indices >= source.n_columns]}
    categorical = tuple(name for name in source.labels.categorical if name not in omitted)
    return source.map_chunks(partial(_select_columns, omissions.kept_columns, categorical))


def _select_columns(
    columns: Array | None, categorical: tuple[str, ...], chunk: MemorySource
) -> MemorySource:
    chunk = chunk if columns is None else chunk.take_columns(columns)
    return chunk.with_block(chunk.block, categorical=categorical)


def _find_incomplete_rows(chunk: MemorySource) -> Array:
    is_incomplete = find_missing_answers(chunk).any(axis=1)
    return is_incomplete | chunk.block.find_nonfinite_rows() if chunk.n_columns else is_incomplete


def _drop_rows(omissions: Omissions, only_empty: bool, chunk: MemorySource) -> MemorySource:
    is_dropped = _find_incomplete_rows(chunk)
    if chunk.n_columns and is_dropped.any():
        check_no_infinities(chunk)
    if only_empty and is_dropped.any():
        is_dropped = find_missing_answers(chunk).all(axis=1) & find_empty_rows(chunk.block)
    return omissions.drop_rows(chunk, is_dropped)


def _check_complete(source: RowSource) -> None:
    """Raise at the first missing value."""
    if not source.repeatable:
        raise _build_missing_error("a missing (NaN) or infinite value", can_impute=False)
    for chunk in source.iter_chunks():
        if chunk.n_columns:
            check_no_infinities(chunk)
            if cell := next(describe_cells(chunk, np.isnan), None):
                raise _build_missing_error(f"a missing value (NaN) at {cell}")
        for row, column in np.argwhere(find_missing_answers(chunk))[:1]:
            name = chunk.get_sample_names(np.array([row]))[0]
            raise _build_missing_error(
                f"a missing value at row {name}, column {chunk.labels.categorical[column]}"
            )


def _build_missing_error(description: str, can_impute: bool = True) -> PcakitError:
    remedies = [Remedy("to leave out the incomplete rows", missing="drop")]
    if can_impute:
        return PcakitError(
            f"The data has {description}.",
            remedies=[Remedy("to estimate such values", missing="impute"), *remedies],
        )
    return PcakitError(f"The data has {description}, and can be read only once.", remedies=remedies)
