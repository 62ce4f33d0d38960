"""Select the columns of a matrix whose names are kept beside it, as a field's or an AnnData's."""

from collections.abc import Sequence

import numpy as np

from pcakit.adapters.request import ReadRequest
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_names
from pcakit.schema.labels import AxisLabels

SELECTION_OPTIONS = ("columns", "exclude", "drop")


def find_columns(names: Sequence[str], variables: Sequence[str]) -> Array | None:
    """The index in `names` of each of a model's `variables`; None if the two are the same."""
    if tuple(names) == tuple(variables):
        return None
    index_by_name = {name: index for index, name in enumerate(names)}
    if absent := [name for name in variables if name not in index_by_name]:
        raise PcakitError(f"The new rows lack variables of the model: {format_names(absent)}.")
    return np.array([index_by_name[name] for name in variables], np.intp)


def find_model_cells(labels: AxisLabels, variables: Sequence[str] | None) -> Array | None:
    """The flat indices of the cells that a model of a field reads; None for all of them."""
    cell_count = labels.cell_count if labels.cell_indices is None else len(labels.cell_indices)
    if variables is None or len(variables) == cell_count:
        return labels.cell_indices
    return find_columns(labels.build_cell_names(), variables)


def select_columns(
    names: Sequence[str], request: ReadRequest, metadata_names: Sequence[str] = ()
) -> Array | None:
    """The indices that the model or the `SELECTION_OPTIONS` choose; None for all."""
    if request.variables is not None:
        return find_columns(names, request.variables)
    options = request.options
    if not (options.columns or options.exclude or options.drop):
        return None
    selected = match_names(names, options.columns) if options.columns else set(names)
    selected -= match_names([*names, *metadata_names], (*options.exclude, *options.drop))
    if not selected:
        raise PcakitError("No variable is left to analyse.", hint="Check {columns} and {exclude}.")
    return np.flatnonzero([name in selected for name in names])


def match_names(
    names: Sequence[str], items: Sequence[str], *, is_required: bool = True
) -> set[str]:
    """The names that `items` select, as in a table: by name, comma list, range or pattern."""
    from pcakit.readers.selection import ColumnFinder

    finder = ColumnFinder(names, "the variables")
    if is_required and (unmatched := finder.get_unmatched_items(items)):
        raise finder.build_absent_error(unmatched)
    return {names[index] for index in finder.select_columns(items)}
