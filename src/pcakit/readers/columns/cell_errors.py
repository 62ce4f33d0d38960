"""The error for cells that are not numbers, with remedies that cover all of them at once."""

from collections import Counter

import numpy as np

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import MAGNITUDES, CellParser, format_cell, parse_quantity
from pcakit.readers.columns.view import BlockView
from pcakit.readers.raw_table import SplitCells
from pcakit.readers.request import extend_option
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_count

_MAX_REMEDY_WORDS = 20


def build_cell_error(
    view: BlockView, split: SplitCells, indices: Array, problem: str, options: ReadingOptions
) -> PcakitError:
    """`indices` select the cells of `split` that have `problem`. The first is named."""
    counts = Counter(format_cell(split.cells[index]) for index in indices.tolist())
    row, position = int(split.rows[indices[0]]), int(split.columns[indices[0]])
    as_missing = extend_option(options, "na", counts)
    hint = ""
    if problem == "unclear":
        text = "is ambiguous."
        remedies = [
            Remedy("if it means not detected", **extend_option(options, "below_limit", counts)),
            Remedy("if it means not determined", **as_missing),
        ]
    elif problem == "ambiguous":
        text = "could have a thousands comma or a decimal comma; nothing in the table says which."
        remedies = [
            Remedy("for thousands", decimal="point"),
            Remedy("for decimals", decimal="comma"),
        ]
    elif problem == "misfit":
        text, remedies = "does not fit the table's decimal mark.", []
        hint = "Correct the cell, or see {decimal}."
    elif problem == "text" and (cells := _get_text_row(view, split, row, options)):
        text = "is not a number, like most of that row."
        remedies = _suggest_row_remedies(view, row, cells, options)
        hint = "If the row is not data, delete it."
    else:
        noun = {"infinite": "a finite number", "level": "one of the ordered answers"}
        text = f"is not {noun.get(problem, 'a number')}."
        if len(indices) > 1:
            text += f" The same holds for {format_count(len(indices) - 1, 'more cell')}."
        names = [view.get_name(j) for j in np.unique(split.columns[indices]).tolist()]
        remedies = [Remedy("to leave the column out", **extend_option(options, "exclude", names))]
        if len(counts) <= _MAX_REMEDY_WORDS:
            # A word that recurs is a marker; a single one may be any kind of answer.
            is_marker = problem != "text" or len(counts) < len(indices)
            remedies.insert(0 if is_marker else 1, Remedy("if it is missing", **as_missing))
        symbols = {parsed.symbol if (parsed := parse_quantity(word)) else "" for word in counts}
        if problem == "text" and "" not in symbols and not symbols & MAGNITUDES.keys():
            keywords = extend_option(options, "numeric", names)
            remedies.insert(0, Remedy("to read the number without its suffix", **keywords))
        hint = "Otherwise, correct the cell."
    cell = split.cells[indices[0]]
    return view.build_error(row, position, cell, text, hint=hint, remedies=remedies)


def _get_text_row(
    view: BlockView, split: SplitCells, row: int, options: ReadingOptions
) -> list[str]:
    """The text cells of a row, if they are most of it."""
    cells = (split.cells[index] for index in np.flatnonzero(split.rows == row)[:200])
    texts = list(map(format_cell, filter(CellParser(options).is_text, cells)))
    return texts if len(texts) > 1 and len(texts) >= min(len(view.columns), 200) / 2 else []


def _suggest_row_remedies(
    view: BlockView, row: int, cells: list[str], options: ReadingOptions
) -> list[Remedy]:
    remedies = []
    if len(set(cells)) <= _MAX_REMEDY_WORDS:
        remedies.append(Remedy("if its values are missing", **extend_option(options, "na", cells)))
    if view.table.is_reshaped or row >= 30:
        return remedies
    if not view.table.is_typed and row + 1 < view.block.height and row < 10:
        line = int(view.block.describe_row(row + 1).split()[-1].replace(",", ""))
        remedies.insert(0, Remedy("if the data starts below it", first_line=line))
    # Groups repeat, where a property of the variables is the same for all or different for each.
    has_groups = 1 < len(set(cells)) < len(cells)
    transposed = Remedy("if the samples are in columns and it describes them", transpose=True)
    remedies.insert(0 if has_groups else len(remedies), transposed)
    return remedies
