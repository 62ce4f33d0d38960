"""Turns a table with samples in columns into one with a row for each sample."""

import re

from pcakit.readers import headings
from pcakit.readers.cells import quote_cell
from pcakit.readers.columns.profile import TableProfile
from pcakit.readers.columns.sampling import is_evenly_spaced
from pcakit.readers.columns.types import ColumnType
from pcakit.readers.raw_table import RawTable
from pcakit.readers.request import ReadRequest, extend_option
from pcakit.readers.reshaping.gather import build_sample_table, gather_cells
from pcakit.readers.reshaping.sample_columns import (
    build_quantity_error,
    find_unlike_columns,
    group_by_quantity,
    remove_properties,
)
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_names

_OTHER_AXIS = re.compile(r"(?:lambda|λ|nm|cm 1|ppm|m z|mz|energy|frequency)(?: .*)?")


def transpose_table(table: RawTable, request: ReadRequest) -> tuple[RawTable, ReadRequest]:
    """The new table, and the request with the option items that are left for its columns."""
    profile = TableProfile(table, request)
    finder, options = profile.finder, request.options
    excluded = finder.select_columns(options.exclude) | {*profile.find_columns(ColumnType.DROPPED)}
    id_columns = finder.find_named_columns(options.id) or _find_variable_names(profile, excluded)
    chosen, notes = finder.select_columns(options.columns), list[Note]()
    if not chosen:
        samples, notes = _choose_samples(profile, request, id_columns, excluded)
        chosen = set(samples)
    columns = sorted((chosen | finder.select_columns(options.numeric)) - excluded - {*id_columns})
    if not columns:
        raise PcakitError(
            f"No column of {table.title} holds the numbers of a sample.",
            hint="Name the samples with {columns}, or remove {transpose}.",
        )

    gathered = gather_cells(profile, options.decimal, columns, id_columns)
    names = [" ".join(parts) for parts in zip(*gathered.labels.values(), strict=True)]
    names = ["", *map(headings.normalize_whitespace, names or [""] * len(gathered.numbers))]
    sample_names = [profile.get_names(columns)]
    result = build_sample_table(profile, sample_names, names, gathered.numbers.T, gathered.cells.T)
    result.has_header = bool(id_columns)
    result.notes.append(Note("Transposed: each column of the table is a sample."))
    if id_columns:
        text = f"Variables are named by {format_names(profile.get_names(id_columns))}."
        result.notes.append(Note(text, hint="{id} names another column."))
        result.position_unit = headings.extract_axis_unit(profile.names[id_columns[0]])
    result.notes += _describe_columns(profile, {*columns, *id_columns}) + notes
    # An option selects among the file's columns if it can, and otherwise among its rows.
    remaining = {
        name: finder.get_unmatched_items(getattr(options, name))
        for name in ("id", "columns", "exclude", "numeric", "drop")
    }
    return result, request.with_options(decimal=gathered.decimal, **remaining)


def _describe_columns(profile: TableProfile, used: set[int]) -> list[Note]:
    """These names may be those of samples, so a model does not store them."""
    notes = []
    unused = [
        name
        for column, name in enumerate(profile.names)
        if column not in used
        and profile.types[column] is not ColumnType.DROPPED
        and (profile.table.names[column] or profile.types[column] is ColumnType.UNCERTAINTY)
    ]
    if unused:
        text = f"Left out before transposing: {format_names(unused)}."
        notes.append(Note(text, hint="{numeric} keeps such a column.", redacted=""))
    if repeated := [name for name in profile.repeated_names if profile.names.index(name) in used]:
        notes.append(Note(f"Repeated names were numbered: {format_names(repeated)}.", redacted=""))
    return notes


def _find_variable_names(profile: TableProfile, excluded: set[int]) -> list[int]:
    columns = profile.find_naming_columns(excluded)
    if 0 in excluded:
        return columns
    if profile.types[0] is ColumnType.MEASUREMENT:
        words = headings.normalize_heading(profile.names[0])
        if headings.SPECTRAL_AXIS.fullmatch(words) or _OTHER_AXIS.fullmatch(words):
            return columns or [0]
        if _is_axis(profile, has_alternative=bool(columns)):
            return [0]
    return columns or [0] * (profile.types[0] is ColumnType.TEXT)


def _is_axis(profile: TableProfile, *, has_alternative: bool) -> bool:
    """Whether the first column steps evenly, or is alone in rising or falling throughout."""
    numbers = profile.sampler.get_finite_numbers(0)
    if is_evenly_spaced(numbers, 10 if profile.table.has_header else 5):
        return True
    others = profile.find_columns(ColumnType.MEASUREMENT)[1:10]
    flags = [headings.is_monotonic(profile.sampler.get_finite_numbers(j).tolist()) for j in others]
    has_unit = bool(headings.extract_axis_unit(profile.names[0]))
    is_monotonic = len(numbers) >= 8 and headings.is_monotonic(numbers.tolist())
    return is_monotonic and not has_alternative and (has_unit or sum(flags) <= len(flags) / 2)


def _choose_samples(
    profile: TableProfile, request: ReadRequest, id_columns: list[int], excluded: set[int]
) -> tuple[list[int], list[Note]]:
    """The columns of numbers, except those that describe the variables."""
    candidates = [
        column
        for column in range(len(profile.names))
        if column not in id_columns
        and column not in excluded
        and _holds_numbers(profile, column)
        and not (id_columns and _repeats_axis(profile, column, id_columns[0], request))
    ]
    columns = remove_properties(profile, candidates)
    groups = group_by_quantity(profile, columns)
    if len(groups) > 1:
        raise build_quantity_error(profile, groups)
    if groups:
        first, last = groups[0][0], groups[0][-1]
        is_numbered = {j: any(map(str.isdigit, profile.names[j])) for j in columns}
        return [j for j in columns if first <= j <= last or is_numbered[j]], []
    if not (names := profile.get_names(find_unlike_columns(profile, columns))):
        return columns, []
    keywords = extend_option(request.options, "exclude", names)
    return columns, [
        Note(
            f"Analysed as samples, though unlike the others: {format_names(names)}.",
            "caution",
            remedies=[Remedy("if they describe the variables", **keywords)],
            redacted="",
        )
    ]


def _repeats_axis(profile: TableProfile, column: int, axis: int, request: ReadRequest) -> bool:
    """Spectrometers write the wavelengths again beside each sample."""
    if profile.types[axis] is not ColumnType.MEASUREMENT:
        return False
    if list(profile.sampler.get_cells(column)) == list(profile.sampler.get_cells(axis)):
        return True
    name = profile.names[column]
    is_named = headings.SPECTRAL_AXIS.fullmatch(headings.normalize_heading(name))
    if is_named and is_evenly_spaced(profile.sampler.get_finite_numbers(column), 3):
        raise PcakitError(
            f"In {profile.table.title}, {quote_cell(name)} differs from "
            f"{quote_cell(profile.names[axis])}, so the spectra may not share their points. "
            "Interpolate them to one axis.",
            remedies=[Remedy("to ignore it", **extend_option(request.options, "exclude", [name]))],
        )
    return False


def _holds_numbers(profile: TableProfile, column: int) -> bool:
    kind, sampler = profile.types[column], profile.sampler
    if kind is not ColumnType.TEXT or profile.table.storage[column] == "labels":
        return kind in (ColumnType.MEASUREMENT, ColumnType.UNDETECTED)
    # In a short table, rows that describe the samples can outnumber the variables.
    return column > 0 and any(
        sampler.parser.parse(c).is_value for c in sampler.get_cells(column)[-1:]
    )
