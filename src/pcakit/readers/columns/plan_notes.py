"""Explains a `ColumnPlan`: as notes and cautions, and as a role for each column."""

from collections import defaultdict
from collections.abc import Iterator

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import fold_text, format_cell, parse_quantity
from pcakit.readers.columns.plan import ColumnPlan, find_text_columns
from pcakit.readers.columns.profile import TableProfile
from pcakit.readers.columns.types import ColumnType, counts_rows
from pcakit.readers.request import ReadRequest, extend_option
from pcakit.runtime.advice import Remedy
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.schema.table import ColumnRole, Role

_MAX_REMEDY_NAMES = 12
_EXAMPLE_COUNT = 5
_NOT_NUMERIC = (ColumnType.EMPTY, ColumnType.UNDETECTED, ColumnType.NESTED, ColumnType.DROPPED)


def describe_plan(profile: TableProfile, plan: ColumnPlan, request: ReadRequest) -> list[Note]:
    return [*_iter_decisions(profile, plan, request), *_iter_cautions(profile, plan, request)]


def list_column_roles(profile: TableProfile, plan: ColumnPlan) -> list[ColumnRole]:
    variables, roles = {*plan.variables, plan.vector_column}, []
    for column, (name, kind) in enumerate(zip(profile.names, profile.types, strict=True)):
        role: Role
        if column in variables:
            role = "variable"
            reason = (
                kind.value if kind in (ColumnType.MEASUREMENT, ColumnType.NESTED) else "as asked"
            )
        elif column in plan.categorical:
            role, reason = "category", "as asked"
        elif column in plan.id_columns:
            role, reason = "name", "distinguishes the samples"
        elif kind is ColumnType.DROPPED:
            role, reason = "dropped", "hidden" if column in profile.hidden_columns else "as asked"
        elif column in plan.excluded:
            role, reason = "excluded", "as asked"
        elif column in plan.blank:
            continue
        else:
            is_requested = column in plan.requested or kind is ColumnType.MEASUREMENT
            role, reason = "metadata", "as asked" if is_requested else kind.value
        cells = [] if role == "dropped" else profile.sampler.get_cells(column)[:_EXAMPLE_COUNT]
        is_numeric = role == "variable" or _can_be_numeric(profile, column)
        roles.append(ColumnRole(name, role, reason, is_numeric, tuple(map(format_cell, cells))))
    return roles


def _can_be_numeric(profile: TableProfile, column: int) -> bool:
    if profile.types[column] in _NOT_NUMERIC or column in profile.table.index_columns:
        return False
    if column in profile.table.coded_columns or profile.table.storage[column] in (
        "float",
        "integer",
    ):
        return True
    parser, cells = profile.sampler.parser, dict.fromkeys(profile.sampler.get_cells(column))
    symbols = set()
    for cell in filter(parser.is_text, cells):
        if (parsed := parse_quantity(cell)) is None:
            return False
        symbols.add(parsed.symbol)
    return len(symbols) <= 1


def _iter_decisions(
    profile: TableProfile, plan: ColumnPlan, request: ReadRequest
) -> Iterator[Note]:
    table, types, get_names = profile.table, profile.types, profile.get_names
    if repeated := [name for name in profile.repeated_names if _is_read(profile, name)]:
        yield Note(f"Repeated column names were numbered: {format_names(repeated)}.")
    if plan.id_columns and not (
        table.index_has_priority and plan.id_columns[0] in table.index_columns
    ):
        names = [plan.names[j] if table.names[j] else "an unnamed column" for j in plan.id_columns]
        hint = "" if request.options.id else "{id} names another column."
        yield Note(f"Samples are named by {format_names(names)}.", hint=hint)
    if plan.vector_column is not None:
        length = table.vector_lengths[plan.vector_column]
        yield Note(f"The variables are the {length:,} items of {plan.names[plan.vector_column]}.")
    if nested := [j for j in profile.find_columns(ColumnType.NESTED) if j != plan.vector_column]:
        yield Note(f"Left out, as lists or records: {format_names(get_names(nested))}.")
    yield from describe_hidden_columns(profile)

    used = {*plan.requested, *plan.categorical, *plan.id_columns}
    aside = [column for column in plan.metadata if column not in used]
    inferred = [
        j for j in aside if types[j] is not ColumnType.MEASUREMENT and j not in plan.excluded
    ]
    if inferred:
        by_type: dict[ColumnType, list[str]] = defaultdict(list)
        for column in inferred:
            by_type[types[column]].append(plan.names[column])
        listed = "; ".join(f"{format_names(by_type[key], 12)} ({key.value})" for key in by_type)
        remedies = _suggest_roles(profile, inferred, request) if request.variables is None else []
        yield Note(f"Set aside as metadata: {listed}.", remedies=remedies)
    if kept := get_names(sorted(set(aside) - set(inferred))):
        is_new = request.variables is not None
        reason = "not among the model's variables" if is_new else "not analysed"
        yield Note(f"Kept as metadata, {reason}: {format_names(kept)}.")
    if table.has_header and (
        unnamed := [plan.names[j] for j in plan.variables if not table.names[j]]
    ):
        yield Note(f"Analysed without a name in the header: {format_names(unnamed)}.")
    if ordinal := [j for j, notation in plan.notations.items() if notation == "ordinal"]:
        levels = (f"{level} = {i}" for i, level in enumerate(request.options.ordinal_levels, 1))
        yield Note(f"Read {format_names(get_names(ordinal))} as {', '.join(levels)}.")
    if plan.decimal == ",":
        yield Note("The decimal mark is a comma.", hint="{decimal} changes this.")


def describe_hidden_columns(profile: TableProfile) -> list[Note]:
    """Their names are withheld with their values, since the user cannot see them either."""
    if not profile.hidden_columns:
        return []
    count = format_count(len(profile.hidden_columns), "hidden column")
    return [Note(f"Left out {count}.", hint="Name such a column in {numeric} to analyse it.")]


def _is_read(profile: TableProfile, name: str) -> bool:
    return profile.types[profile.names.index(name)] is not ColumnType.DROPPED


def _suggest_roles(profile: TableProfile, columns: list[int], request: ReadRequest) -> list[Remedy]:
    options, remedies = request.options, []
    text = set(find_text_columns(profile)).intersection(columns[:_MAX_REMEDY_NAMES])
    categories = [j for j in sorted(text) if profile.sampler.compute_distinct_share(j) <= 0.5]
    if categories and options.categorical != ("all",):
        names = profile.get_names(categories)
        is_short = len(columns) <= _MAX_REMEDY_NAMES or options.categorical
        keywords = extend_option(options, "categorical", names if is_short else ["all"])
        remedies.append(Remedy("to analyse the categories", **keywords))
    is_listable = len(columns) <= _MAX_REMEDY_NAMES
    if is_listable and (numeric := [j for j in columns if _can_be_numeric(profile, j)]):
        keywords = extend_option(options, "numeric", profile.get_names(numeric))
        remedies.append(Remedy("to analyse the numbers", **keywords))
    return remedies


def _iter_cautions(profile: TableProfile, plan: ColumnPlan, request: ReadRequest) -> Iterator[Note]:
    options = request.options
    if (second := _find_second_id_column(profile, plan)) is not None:
        yield Note(
            f"{plan.names[second]} names other samples, so there may be two tables side by side. "
            "Each line was read as one sample.",
            "caution",
            hint="Put one table below the other, or use {columns}.",
        )
    if request.variables is not None or options.columns or options.numeric:
        return
    if plan.variables[:1] == [0] and counts_rows(profile.sampler, 0):
        yield Note(
            f"{plan.names[0]} counts the rows, and is analysed as a variable.",
            "caution",
            remedies=[Remedy("if it only numbers the samples", id=[plan.names[0]])],
        )
    if codes := profile.get_names([j for j in profile.crossed_codes if j in plan.variables]):
        yield Note(
            "Analysed, though balanced and crossed like the factors of a design: "
            f"{format_names(codes)}.",
            "caution",
            remedies=[
                Remedy("if they are not measurements", **extend_option(options, "exclude", codes))
            ],
        )
    yield from _iter_worded_items(profile, plan, options)


def _find_second_id_column(profile: TableProfile, plan: ColumnPlan) -> int | None:
    """Headed like the column that names the samples, but with other names and variables after."""
    names, get_cells = profile.table.names, profile.sampler.get_cells
    if not plan.id_columns or not plan.variables or not names[first := plan.id_columns[0]]:
        return None
    for column in plan.metadata:
        if plan.variables[0] < column < plan.variables[-1] and names[column] == names[first]:
            return column if get_cells(column) != get_cells(first) else None
    return None


def _iter_worded_items(
    profile: TableProfile, plan: ColumnPlan, options: ReadingOptions
) -> Iterator[Note]:
    """Text columns that share three or more answers are items of a rating scale."""
    unused = set(plan.metadata) - {*plan.requested, *plan.categorical, *plan.excluded}
    columns = [j for j in profile.find_columns(ColumnType.TEXT) if j in unused]
    if len(columns) < 2:
        return
    users: dict[str, list[int]] = defaultdict(list)
    for column in columns:
        answers = {fold_text(format_cell(c)) for c in set(profile.sampler.get_cells(column))} - {""}
        for answer in answers if len(answers) <= 9 else ():
            users[answer].append(column)
    shared = [answer for answer, items in users.items() if len(items) >= 2]
    if len(shared) >= 3:
        items = sorted({column for answer in shared for column in users[answer]})
        levels = sorted(answer for answer in users if set(users[answer]) <= set(items))
        text = (
            f"{format_names(profile.get_names(items))} share worded answers, and are not analysed"
        )
        categories = extend_option(options, "categorical", profile.get_names(items))
        yield Note(
            f"{text}: {format_names(levels, 9)}.",
            "caution",
            remedies=[Remedy("to analyse them as categories", **categories)],
            hint="If the answers are ordered, give them to {ordinal_levels}, lowest first.",
            redacted=f"{text}.",
        )
