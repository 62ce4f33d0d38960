"""Which columns are variables, which name the samples, and which are metadata."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from pcakit.options.reading import ReadingOptions
from pcakit.readers.cells import format_cell, is_date, parse_quantity, quote_cell
from pcakit.readers.columns.profile import TableProfile
from pcakit.readers.columns.types import ColumnType, has_significant_spelling
from pcakit.readers.request import ReadRequest
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_count, format_names

_THOUSANDS_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DECIMAL = re.compile(r"\d+\.\d+")
_MAX_LABEL_SHARE = 0.6  # of distinct values in a column of groups
_UNREAD_TYPES = (ColumnType.DROPPED, ColumnType.NESTED)
_CARRIED_TYPES = (ColumnType.MEASUREMENT, ColumnType.UNCERTAINTY, ColumnType.AXIS)


@dataclass
class ColumnPlan:
    """The role of each column of one table, by index."""

    names: list[str]
    decimal: str | None = None
    variables: list[int] = field(default_factory=list)
    vector_column: int | None = None  # a column of lists, which stands in for `variables`
    id_columns: list[int] = field(default_factory=list)
    metadata: dict[int, str] = field(default_factory=dict)  # with the name to give each
    # Subsets of `metadata`:
    requested: list[int] = field(default_factory=list)  # that `keep_out` names
    categorical: list[int] = field(default_factory=list)
    excluded: list[int] = field(default_factory=list)
    strict_numbers: list[int] = field(default_factory=list)  # a cell that is no number stops
    lenient_numbers: list[int] = field(default_factory=list)  # numbers if every cell is one
    blank: list[int] = field(default_factory=list)  # without a name, and so far without a value
    notations: dict[int, str] = field(default_factory=dict)  # as in `TypeInference`

    @property
    def numeric_columns(self) -> list[int]:
        """The columns that a format may parse as plain numbers."""
        columns = self.variables + self.strict_numbers + self.lenient_numbers
        return [j for j in columns if j not in self.notations] if self.notations else columns

    def read_as_text(self, names: Collection[str]) -> None:
        """Keep the spelling of these metadata columns."""
        for columns in (self.strict_numbers, self.lenient_numbers):
            columns[:] = [j for j in columns if self.metadata[j] not in names]


def build_plan(profile: TableProfile, request: ReadRequest) -> ColumnPlan:
    options, finder = request.options, profile.finder
    is_training = request.variables is None
    plan = ColumnPlan(profile.names)
    finder.select_columns(options.drop, "drop" if is_training else "")
    excluded = finder.select_columns(options.exclude, "exclude" if is_training else "")
    requested = {_require_column(profile, name): name for name in request.keep_out}
    for name in finder.split_items(options.id) if is_training else ():
        finder.require_column(name, "id")
    plan.id_columns = finder.find_named_columns(options.id)
    is_every_text = options.categorical == ("all",)
    categorical = (
        set() if is_every_text else finder.select_columns(options.categorical, "categorical")
    )
    _check_dropped(profile, options, [*requested, *plan.id_columns])
    categorical -= {*excluded, *profile.find_columns(*_UNREAD_TYPES)} if categorical else set()

    plan.vector_column = _choose_vector_column(profile, request, excluded)
    if plan.vector_column is None and request.variables is not None:
        plan.variables = _match_variables(profile, request.variables)
    elif plan.vector_column is None:
        barred = {*requested, *plan.id_columns, *excluded, *categorical}
        plan.variables = _choose_variables(profile, options, barred)
    variables = set(plan.variables)
    if not plan.id_columns:
        barred = variables | excluded | categorical
        plan.id_columns = _choose_id_columns(profile, plan, barred, requested)
    if is_every_text:
        barred = {*variables, *requested, *plan.id_columns, *excluded}
        categorical = set(find_text_columns(profile)) - barred
    plan.categorical = sorted(categorical)

    _assign_metadata(plan, profile, variables, requested, excluded)
    plan.read_as_text(request.text_columns)
    _assign_notations(plan, profile, request)
    plan.decimal = options.decimal or profile.sampler.detect_decimal_mark(
        plan.variables + plan.strict_numbers + plan.lenient_numbers
    )
    if plan.decimal is None and profile.table.has_semicolons:
        _check_thousands_points(profile, plan.variables)
    return plan


def require_variables(profile: TableProfile, plan: ColumnPlan) -> None:
    if not (plan.variables or plan.categorical or plan.vector_column is not None):
        raise _build_no_variables_error(profile)


def find_text_columns(profile: TableProfile) -> list[int]:
    """The columns of text that could be categories: all but dates."""
    columns = profile.find_columns(ColumnType.TEXT)
    return [j for j in columns if not any(map(is_date, profile.sampler.get_cells(j)[:1]))]


def find_decimal_labels(profile: TableProfile, plan: ColumnPlan) -> list[str]:
    """The requested columns of repeated decimals, which other rows may show to be labels."""
    sampler, numeric = profile.sampler, {*plan.strict_numbers, *plan.lenient_numbers}
    return [
        plan.metadata[column]
        for column in plan.requested
        if column in numeric
        and profile.table.storage[column] == "cells"
        and sampler.compute_distinct_share(column) <= _MAX_LABEL_SHARE
        and any(_DECIMAL.fullmatch(str(cell)) for cell in sampler.get_cells(column))
    ]


def _require_column(profile: TableProfile, name: str) -> int:
    column = profile.finder.find_column(name)
    if column is not None:
        return column
    error = profile.finder.build_absent_error([name])
    if name in profile.sampler.get_cells(0) and not profile.table.is_reshaped:
        raise PcakitError(error.cause, remedies=[Remedy("if it is that row", transpose=True)])
    raise error


def _check_dropped(profile: TableProfile, options: ReadingOptions, needed: list[int]) -> None:
    if not options.drop:
        return
    named = (*options.columns, *options.numeric, *options.categorical)
    for column in needed + profile.finder.find_named_columns(named):
        if profile.types[column] is ColumnType.DROPPED:
            raise PcakitError(
                f"Column {quote_cell(profile.names[column])} is dropped, but also in use.",
                hint="Remove it from {drop}.",
            )


def _choose_vector_column(
    profile: TableProfile, request: ReadRequest, excluded: set[int]
) -> int | None:
    """A column of numeric lists is the matrix, unless other columns are asked for."""
    lengths, finder = profile.table.vector_lengths, profile.finder
    columns = [j for j in lengths if j not in excluded and profile.types[j] is ColumnType.NESTED]
    if columns and request.variables is not None:
        has_named = any(finder.find_column(name) is not None for name in request.variables[:5])
        columns = [j for j in columns if lengths[j] == len(request.variables) and not has_named]
    if columns and request.options.columns:
        selected = finder.select_columns(request.options.columns)
        columns = [column for column in columns if column in selected]
    if len(columns) > 1:
        names = profile.get_names(columns)
        raise PcakitError(
            f"{profile.table.title} has several columns of vectors: {format_names(names)}.",
            remedies=[Remedy("to analyse that one", columns=[name]) for name in names],
        )
    return columns[0] if columns else None


def _choose_variables(
    profile: TableProfile, options: ReadingOptions, barred: set[int]
) -> list[int]:
    finder = profile.finder
    chosen = set(profile.find_columns(ColumnType.MEASUREMENT)) - profile.table.annotation_columns
    if options.matrix_sample_count:  # under a blank diagonal, one column of a triangle is empty
        chosen.update(j for j in profile.find_columns(ColumnType.EMPTY) if profile.table.names[j])
    if options.columns:
        # A range or a pattern skips text and identifiers; a name does not.
        chosen &= finder.select_columns(options.columns, "columns")
        chosen.update(finder.find_named_columns(options.columns))
    if options.columns or options.numeric:
        chosen |= finder.select_columns(options.numeric, "numeric")
        chosen -= set(profile.find_columns(*_UNREAD_TYPES))
    return sorted(chosen - barred)


def _match_variables(profile: TableProfile, variables: Sequence[str]) -> list[int]:
    title = profile.table.title
    matches = [profile.finder.find_column(name) for name in variables]
    if variables and not profile.table.has_header:
        numeric = profile.find_columns(ColumnType.MEASUREMENT)
        for columns in (numeric, list(range(len(profile.types)))):
            if len(columns) == len(variables):
                return columns
        if None in matches:
            raise PcakitError(
                f"{title} has {format_count(len(numeric), 'column')} of numbers and no header, but "
                f"{len(variables):,} are needed: {format_names(variables)}. Add a header."
            )
    if None in matches:
        absent = [name for name, column in zip(variables, matches, strict=True) if column is None]
        raise profile.finder.build_absent_error(absent)
    if len(set(matches)) < len(matches):
        raise PcakitError(
            f"One column of {title} matches two variables that differ only in letter case. "
            f"It needs a column for each of {format_names(variables)}."
        )
    return [column for column in matches if column is not None]


def _choose_id_columns(
    profile: TableProfile, plan: ColumnPlan, barred: set[int], requested: Collection[int]
) -> list[int]:
    if plan.vector_column is not None:
        # The text beside an embedding is what was embedded, so an identifier is preferred.
        integers = [j for j, storage in enumerate(profile.table.storage) if storage == "integer"]
        for column in profile.find_columns(ColumnType.NAME) + integers:
            is_free = column not in barred and profile.types[column] is not ColumnType.DROPPED
            if is_free and profile.sampler.compute_distinct_share(column) == 1:
                return [column]
    columns = profile.find_naming_columns({*barred, *requested} if requested else barred)
    if not columns and requested:  # a column of text can both name the samples and group them
        numeric = {column for column in requested if not profile.sampler.has_text(column)}
        columns = profile.find_naming_columns(barred | numeric)
    return columns


def _assign_metadata(
    plan: ColumnPlan,
    profile: TableProfile,
    variables: set[int],
    requested: dict[int, str],
    excluded: set[int],
) -> None:
    sampler, table = profile.sampler, profile.table
    plan.requested = list(requested)
    for column, kind in enumerate(profile.types):
        if column not in requested and (
            column in variables
            or kind in _UNREAD_TYPES
            or ([column] == plan.id_columns and column not in plan.categorical)
        ):
            continue
        if kind is ColumnType.EMPTY and not table.names[column] and column not in requested:
            plan.blank.append(column)
            continue
        plan.metadata[column] = requested.get(column, plan.names[column])
        if column in plan.categorical or (column in plan.id_columns and column not in requested):
            continue
        if column in requested:
            _assign_requested(plan, profile, column)
        elif column in excluded:
            plan.excluded.append(column)
        if column not in requested and kind in _CARRIED_TYPES:
            is_text = table.storage[column] == "cells"
            if not (is_text and has_significant_spelling(sampler.get_cells(column)[:100])):
                plan.lenient_numbers.append(column)


def _assign_requested(plan: ColumnPlan, profile: TableProfile, column: int) -> None:
    """A target with one bad cell must stop the run, but the groups 0, 10 and 'control' must not."""
    sampler, kind = profile.sampler, profile.types[column]
    storage = profile.table.storage[column]
    if storage in ("labels", "nested") or kind is ColumnType.TEXT:
        return
    is_varied = sampler.compute_distinct_share(column) > _MAX_LABEL_SHARE
    if storage == "cells":
        may_be_label = kind is ColumnType.NAME or not is_varied
        is_label = may_be_label and has_significant_spelling(sampler.get_cells(column))
        if is_label or (kind is ColumnType.NAME and sampler.has_text(column)):
            return
    is_strict = is_varied or not sampler.has_text(column)
    (plan.strict_numbers if is_strict else plan.lenient_numbers).append(column)


def _assign_notations(plan: ColumnPlan, profile: TableProfile, request: ReadRequest) -> None:
    """The notation of earlier rows holds. A column that is asked for by name may have units."""
    options, storage = request.options, profile.table.storage
    named = set(profile.finder.find_named_columns((*options.numeric, *options.columns)))
    names = request.variables or profile.get_names(plan.variables)
    columns = dict(zip(plan.variables, names, strict=True))
    for column, name in (columns | {j: plan.metadata[j] for j in plan.strict_numbers}).items():
        if storage[column] in ("float", "integer") and name not in request.notations:
            continue
        notation = request.notations.get(name)
        if notation is None and (request.conventions is None or column not in columns):
            notation = profile.notations.get(column)
        is_text = profile.types[column] is not ColumnType.MEASUREMENT or column in profile.notations
        if notation is None and (column in named or is_text or request.conventions is not None):
            cells = profile.sampler.get_cells(column)
            if column not in profile.table.coded_columns and any(map(parse_quantity, cells)):
                notation = "quantity"
        if notation is not None:
            plan.notations[column] = notation
    is_training = request.variables is None
    if options.ordinal_levels and is_training and "ordinal" not in profile.notations.values():
        raise PcakitError(
            f"No column of {profile.table.title} is made of the answers "
            f"{format_names(options.ordinal_levels)}.",
            hint="Check their spelling in {ordinal_levels}.",
        )


def _check_thousands_points(profile: TableProfile, columns: Sequence[int]) -> None:
    """950 beside 1.234, in a file with semicolons, is as likely to be thousands as decimals."""
    for column in columns:
        cells = list(map(format_cell, profile.sampler.get_cells(column)))
        dotted = next(filter(_THOUSANDS_POINT.fullmatch, cells), None)
        if dotted and any(cell.isdecimal() and len(cell) == 3 for cell in cells):
            raise PcakitError(
                f"In column {quote_cell(profile.names[column])} of {profile.table.title}, the "
                f"point in {dotted} could mark decimals or thousands.",
                remedies=[
                    Remedy(f"if it is {dotted.replace('.', '')}", decimal="comma"),
                    Remedy("if it is a decimal", decimal="point"),
                ],
            )


def _build_no_variables_error(profile: TableProfile) -> PcakitError:
    title = profile.table.title
    if ColumnType.MEASUREMENT in profile.types:
        return PcakitError(
            f"No column of numbers in {title} is left to analyse.",
            hint="Check {columns} and {exclude}.",
        )
    examples = [
        f"{quote_cell(profile.names[column])} ({kind.value}: {quote_cell(cell, 20)})"
        for column, kind in enumerate(profile.types[:4])
        if kind is not ColumnType.DROPPED
        for cell in profile.sampler.get_cells(column)[:1]
    ]
    shares = [profile.sampler.compute_distinct_share(j) for j in find_text_columns(profile)]
    has_categories = sum(share <= 0.5 for share in shares) >= 2
    return PcakitError(
        f"There is no column of measurements in {title}; it starts with {format_names(examples)}.",
        remedies=[Remedy("to analyse its text", categorical=["all"])] if has_categories else [],
        hint="Ordered answers need {ordinal_levels}. If the table was misread, see {separator}, "
        "{header} and {numeric}.",
    )
