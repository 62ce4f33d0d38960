"""Detects a table in long form (sample, variable, value), and pivots it."""

import re
from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np

from pcakit.readers import headings
from pcakit.readers.cells import quote_cell
from pcakit.readers.columns.profile import TableProfile
from pcakit.readers.columns.sampling import are_integers
from pcakit.readers.columns.structure import are_years
from pcakit.readers.columns.types import ColumnType
from pcakit.readers.raw_table import RawTable, to_object_array
from pcakit.readers.request import ReadRequest
from pcakit.readers.reshaping.gather import GatheredCells, build_sample_table, gather_cells
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count, format_names, format_size

MAX_PIVOTED_CELLS = 100_000_000
_MAX_KEY_COUNT = 8
_MAX_NUMERIC_COUNT = 5  # the value, and codes, limits or an uncertainty
_MAX_UNCERTAINTY_RATIO = 0.2
_KEY_TYPES = (ColumnType.TEXT, ColumnType.NAME, ColumnType.GROUP, ColumnType.DATE)


def infer_long_columns(profile: TableProfile, numeric: Sequence[int]) -> list[int]:
    """The sample columns, the variable and the value, if labels identify each of one quantity.

    `numeric` are the columns of measurements. The result is empty if the table is not like that.
    """
    sampler = profile.sampler
    years = [
        j for j in numeric if are_years(x := sampler.get_finite_numbers(j)) and are_integers(x)
    ]
    values = [column for column in numeric if column not in years]
    if not 1 <= len(values) <= _MAX_NUMERIC_COUNT:
        return []
    keys: dict[int, Array] = {}
    for column in sorted(profile.find_columns(*_KEY_TYPES) + years)[:_MAX_KEY_COUNT]:
        levels, codes = _factorize(sampler.get_cells(column))
        max_count = len(codes) / 2 if profile.table.is_fully_sampled else len(codes)
        # A code beside its name adds nothing.
        is_new = not any(np.array_equal(codes, other) for other in keys.values())
        if is_new and 2 <= len(levels) <= max_count and "" not in levels:
            keys[column] = codes
    shares = {column: sampler.compute_distinct_share(column) for column in values}
    value = next(column for column in values if shares[column] >= 0.8 * max(shares.values()))
    numbers = sampler.get_numbers(value)
    for columns in (*combinations(keys, 2), *combinations(keys, 3)):
        rows = list(zip(*(keys[column].tolist() for column in columns), strict=False))
        has_text = any(profile.types[column] is ColumnType.TEXT for column in columns)
        if len(set(rows)) == len(numbers) and has_text:
            candidates = [
                j for j in columns if j not in years and profile.types[j] is not ColumnType.DATE
            ]
            ranks = {j: _rank_variable_key(profile, j, keys[j], numbers) for j in candidates}
            variable = max(ranks, key=ranks.__getitem__)
            is_clear = any(ranks[variable][:2])
            others = (sampler.get_numbers(column) for column in values if column != value)
            labels = [keys[column] for column in columns]
            if all(
                _is_code(other, labels) or (is_clear and _describes(other, numbers, keys[variable]))
                for other in others
            ):
                return [*(column for column in columns if column != variable), variable, value]
    return []


def _is_code(numbers: Array, keys: Sequence[Array]) -> bool:
    """Whether a column is constant, or has one integer for each level of a key."""
    codes = _factorize(np.nan_to_num(numbers).tolist())[1]
    return not codes.any() or (
        are_integers(numbers) and any(np.array_equal(codes, k) for k in keys)
    )


def _describes(numbers: Array, values: Array, variables: Array) -> bool:
    """Whether a column is a constant of each variable, or the uncertainty of each value."""
    if len(numbers) != len(values):
        return False
    pairs = set(zip(variables.tolist(), np.nan_to_num(numbers).tolist(), strict=True))
    is_small = (numbers >= 0) & (numbers < _MAX_UNCERTAINTY_RATIO * np.abs(values))
    return bool(len(pairs) == variables.max() + 1 or is_small.mean() > 0.8)


def _rank_variable_key(
    profile: TableProfile, column: int, codes: Array, numbers: Array
) -> tuple[bool, bool, bool, int, int]:
    """Variables differ in size more than samples do; they tend to be fewer, and to alternate."""
    logs = np.log1p(np.abs(np.nan_to_num(numbers)))
    means = np.bincount(codes, logs) / np.bincount(codes)
    explains_size = bool(np.var(means[codes]) > 0.7 * np.var(logs))
    words = headings.normalize_heading(profile.names[column])
    is_named = bool(headings.LONG_VARIABLE.fullmatch(words))
    is_text = profile.types[column] is ColumnType.TEXT
    return is_named, explains_size, is_text, -codes.max(), int(np.count_nonzero(np.diff(codes)))


def pivot_table(table: RawTable, request: ReadRequest) -> tuple[RawTable, ReadRequest]:
    """The new table, and the request with the option items that are left for its columns."""
    profile, options = TableProfile(table, request), request.options
    *id_columns, variable, value = keys = _choose_long_columns(profile, request)
    skipped = {*keys, *profile.find_columns(ColumnType.DROPPED, ColumnType.NESTED)}
    others = [j for j, name in enumerate(table.names) if name and j not in skipped]
    gathered = gather_cells(profile, options.decimal, [value], [*id_columns, variable, *others])
    for column in keys[:-1]:
        if "" in gathered.labels[column]:
            raise PcakitError(
                f"Data row {gathered.labels[column].index('') + 1:,} of {table.title} has no "
                f"{quote_cell(profile.names[column])}. In long form every row needs one."
            )
    samples, rows = _factorize(list(zip(*(gathered.labels[j] for j in id_columns), strict=True)))
    variables, columns = _factorize(
        list(map(headings.normalize_whitespace, gathered.labels[variable]))
    )
    shape = len(samples), len(variables)
    if shape[0] * shape[1] > min(MAX_PIVOTED_CELLS, max(1_000_000, 200 * len(rows))):
        raise PcakitError(
            f"Pivoting {table.title} would give {shape[0]:,} samples × {shape[1]:,} variables "
            f"({format_size(16 * shape[0] * shape[1])}) from {format_count(len(rows), 'row')}, "
            "which is past the limit.",
            hint="Check the columns with {long_columns}.",
        )
    indices = np.ravel_multi_index((rows, columns), shape)
    for row in np.flatnonzero(np.bincount(indices)[indices] > 1)[:1]:
        raise PcakitError(
            f"In {table.title}, {format_names(profile.get_names(id_columns))} "
            f"{quote_cell(' '.join(samples[rows[row]]))} has more than one value of "
            f"{quote_cell(variables[columns[row]])}.",
            hint="Give {id} every column that tells the samples apart, average the replicates, or "
            "name other columns with {long_columns}.",
        )
    facts, units, varying = _classify_columns(profile, gathered, others, rows, columns)
    numbers = np.full((shape[0], shape[1] + len(facts)), np.nan)
    cells = np.column_stack([np.full(shape, None, object), *facts.values()])
    numbers[rows, columns], cells[rows, columns] = gathered.numbers[:, 0], gathered.cells[:, 0]
    names = [*profile.get_names(id_columns), *variables, *facts]
    result = build_sample_table(profile, list(zip(*samples, strict=True)), names, numbers, cells)
    result.units = {j: unit for j, unit in enumerate(units, len(id_columns)) if unit}
    result.annotation_columns = frozenset(range(len(names) - len(facts), len(names)))
    text = f"Pivoted from long form: {format_names(profile.get_names(keys))}."
    result.notes.append(Note(text, hint="{long_columns} names other columns."))
    if varying:
        result.notes.append(Note(f"Left out, as varying within a sample: {format_names(varying)}."))
    drop = profile.finder.get_unmatched_items(options.drop)
    return result, request.with_options(id=(), decimal=gathered.decimal, drop=drop)


def _classify_columns(
    profile: TableProfile, gathered: GatheredCells, others: list[int], rows: Array, columns: Array
) -> tuple[dict[str, Array], list[str], list[str]]:
    """The columns that describe the samples, the unit of each variable, and the other names."""
    facts, units, varying = {}, [], []
    for column in others:
        name = profile.names[column]
        is_unit = headings.normalize_heading(name) in (
            "unit",
            "units",
            "einheit",
            "unite",
            "unidad",
        )
        labels = _get_group_labels(columns if is_unit else rows, gathered.labels[column])
        if is_unit and labels is None:
            raise PcakitError(
                f"In {profile.table.title}, one variable comes in several units (column "
                f"{quote_cell(name)}). Convert its values to one unit."
            )
        if labels is None:
            varying.append(name)
        elif is_unit:
            units = labels.tolist()
        else:
            facts[name] = labels
    return facts, units, varying


def _choose_long_columns(profile: TableProfile, request: ReadRequest) -> list[int]:
    """The sample columns, then the variable and the value."""
    options, finder = request.options, profile.finder
    id_columns = [finder.require_column(name, "id") for name in finder.split_items(options.id)]
    if options.long_columns:
        keys = [finder.require_column(name, "long_columns") for name in options.long_columns]
    else:
        numeric = profile.find_columns(ColumnType.MEASUREMENT)
        keys = _find_by_heading(profile, id_columns) or infer_long_columns(profile, numeric)
    if len(id_columns) > 1 or (id_columns and not options.long_columns):
        keys = [*id_columns, *keys[-2:]]
    if len(set(keys)) < max(3, len(keys)) or ColumnType.DROPPED in (profile.types[j] for j in keys):
        raise PcakitError(
            f"The sample, variable and value of {profile.table.title} are not clear. Its columns "
            f"are {format_names(profile.names, 12)}.",
            hint="Name three different ones with {long_columns}.",
        )
    return keys


def _find_by_heading(profile: TableProfile, id_columns: Collection[int]) -> list[int]:
    unused = (ColumnType.EMPTY, ColumnType.INDEX, ColumnType.DROPPED)
    columns = [j for j, kind in enumerate(profile.types) if kind not in unused]
    columns = [column for column in columns if column not in id_columns]

    def pop_column(pattern: re.Pattern[str]) -> int | None:
        matches = [
            j for j in columns if pattern.fullmatch(headings.normalize_heading(profile.names[j]))
        ]
        return columns.pop(columns.index(matches[0])) if matches else None

    value, variable = pop_column(headings.LONG_VALUE), pop_column(headings.LONG_VARIABLE)
    sample = min(id_columns) if id_columns else pop_column(headings.SAMPLE_NAME)
    keys = [pop_column(headings.IDENTIFIER) if sample is None else sample, variable, value]
    # Columns whose headings say nothing are taken in order, if there are no others.
    if None in keys and keys.count(None) != len(columns):
        return []
    return [columns.pop(0) if column is None else column for column in keys]


def _factorize[Label](labels: Sequence[Label]) -> tuple[list[Label], Array]:
    """The distinct labels in order of appearance, and the index of each label among them."""
    indices = {label: index for index, label in enumerate(dict.fromkeys(labels))}
    return list(indices), np.fromiter(map(indices.__getitem__, labels), np.intp, len(labels))


def _get_group_labels(groups: Array, texts: list[str]) -> Array | None:
    """The one label of each group, apart from blanks; None if a group has two."""
    labels = to_object_array(texts)
    is_filled = labels != ""
    constant = np.full(groups.max() + 1, "", object)
    constant[groups[is_filled]] = labels[is_filled]
    return constant if (constant[groups[is_filled]] == labels[is_filled]).all() else None
