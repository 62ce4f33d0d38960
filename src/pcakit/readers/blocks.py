"""Converts the blocks of one table into labelled rows, and joins and splits such rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import CellKind, CellParser, format_label
from pcakit.readers.columns.numbers import Numbers
from pcakit.readers.columns.view import BlockView
from pcakit.readers.headings import deduplicate_names
from pcakit.readers.raw_table import (
    RawBlock,
    VectorBlock,
    VectorLengthError,
    concatenate_labels,
    to_list,
    to_object_array,
)
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_names
from pcakit.schema.table import Table

_MAX_DEDUPLICATED_NAMES = 100_000  # past this the check would cost more than a fit


def read_vectors(view: BlockView, column: int) -> Numbers:
    length = view.table.vector_lengths[column]
    try:
        return Numbers(cast(VectorBlock, view.block).get_vectors(column, length), {})
    except VectorLengthError as error:
        row, actual = error.args
        raise PcakitError(
            f"In {view.table.title}, {view.select([column]).describe_cell(row, 0)}: the vector has "
            f"{actual:,} items, and the others have {length:,}."
        ) from None


def read_categories(view: BlockView, column: int, options: ReadingOptions) -> Any:
    """A column of labels in which the words for a missing value are null."""
    labels = view.block.get_labels(column)
    if view.table.is_typed and not options.na:
        return labels
    parse = CellParser(options).parse
    levels = set(labels.tolist()) if isinstance(labels, np.ndarray) else to_list(labels.unique())
    # 'None' is a common answer.
    missing = [
        level
        for level in levels
        if level not in (None, "None") and parse(format_label(level)).kind is CellKind.MISSING
    ]
    if not missing:
        return labels
    if hasattr(labels, "is_in"):
        return labels.clone().scatter(labels.is_in(missing).arg_true(), None)
    return to_object_array([None if label in missing else label for label in to_list(labels)])


def read_sample_names(block: RawBlock, columns: Sequence[int]) -> Any:
    if len(columns) <= 1:
        return block.get_labels(columns[0]) if columns else None
    parts = (map(format_label, to_list(block.get_labels(column))) for column in columns)
    return to_object_array(list(map(" ".join, zip(*parts, strict=True))))


def split_masks(mask: Array | None, keys: Sequence[str]) -> dict[str, Array]:
    """The columns of `mask` that have any true item, by name."""
    if mask is None:
        return {}
    return {keys[j]: mask[:, j] for j in np.flatnonzero(mask.any(axis=0)).tolist()}


def take_rows(table: Table, rows: Array | slice) -> Table:
    def take(columns: Mapping[str, Any]) -> dict[str, Any]:
        return {name: column[rows] for name, column in columns.items()}

    return Table(
        table.values[rows],
        samples=None if table.samples is None else table.samples[rows],
        metadata=take(table.metadata),
        below_limit_masks=take(table.below_limit_masks),
        above_limit_masks=take(table.above_limit_masks),
    )


def split_rows(table: Table, byte_count: int) -> Iterator[Table]:
    row_count = len(table.values)
    step = max(1, byte_count // (8 * max(table.values.shape[1], len(table.metadata), 1)))
    if row_count <= 1.5 * step:
        yield table
    else:
        yield from (take_rows(table, slice(row, row + step)) for row in range(0, row_count, step))


def concatenate_tables(parts: Sequence[Table]) -> Table:
    first = parts[0]
    if len(parts) == 1:
        return first

    def join_masks(get_masks: Callable[[Table], Mapping[str, Array]]) -> dict[str, Array]:
        return {
            name: np.concatenate(
                [get_masks(p).get(name, np.zeros(len(p.values), bool)) for p in parts]
            )
            for name in dict.fromkeys(name for part in parts for name in get_masks(part))
        }

    return Table(
        np.concatenate([part.values for part in parts]),
        samples=None if first.samples is None else concatenate_labels([p.samples for p in parts]),
        metadata={
            name: concatenate_labels([part.metadata[name] for part in parts])
            for name in first.metadata
        },
        below_limit_masks=join_masks(lambda part: part.below_limit_masks),
        above_limit_masks=join_masks(lambda part: part.above_limit_masks),
    )


def deduplicate_samples(table: Table) -> tuple[Table, list[Note]]:
    """The table with blank and repeated sample names numbered."""
    samples = table.samples
    is_unique = getattr(samples, "is_unique", None) is True  # of a pandas index
    if samples is None or len(samples) > _MAX_DEDUPLICATED_NAMES or is_unique:
        return table, []
    given = [name if isinstance(name, str) else format_label(name) for name in to_list(samples)]
    names, repeated = deduplicate_names([name or f"row {i + 1}" for i, name in enumerate(given)])
    text = "Repeated sample names were numbered"
    notes = [Note(f"{text}: {format_names(repeated)}.", redacted=f"{text}.")] if repeated else []
    return (table if names == given else replace(table, samples=to_object_array(names))), notes
