"""Stops at a table whose rows are not samples: it is transposed, long, or a correlation matrix."""

import numpy as np

from pcakit.readers import headings
from pcakit.readers.cells import format_cell
from pcakit.readers.columns.plan import ColumnPlan
from pcakit.readers.columns.profile import TableProfile
from pcakit.readers.columns.types import ColumnType
from pcakit.readers.request import ReadRequest
from pcakit.readers.reshaping.orientation import check_orientation
from pcakit.readers.reshaping.pivot import infer_long_columns
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_names

_MATRIX_PROBE_SIZE = 40
_MAX_LONG_VARIABLES = 5


def check_sample_rows(profile: TableProfile, plan: ColumnPlan, request: ReadRequest) -> list[Note]:
    """Raise where the evidence is clear, and return cautions where it is not."""
    options = request.options
    if profile.table.is_reshaped or options.matrix_sample_count or not plan.variables:
        return []
    notes = []
    if request.variables is None and not options.numeric:
        if not options.id:
            _check_matrix(profile, plan)
        if not (options.columns or options.categorical or plan.requested):
            notes = _check_long_form(profile, plan)
    return notes + check_orientation(profile, plan, request)


def _check_matrix(profile: TableProfile, plan: ColumnPlan) -> None:
    table = profile.table
    # Under a blank or dashed diagonal, one column of a triangle is empty.
    columns = sorted(
        plan.variables + [j for j in plan.metadata if profile.types[j] is ColumnType.EMPTY]
    )
    tolerance = 0 if table.is_fully_sampled else len(columns) / 2  # the row count is estimated
    if len(columns) < 3 or abs(table.row_count - len(columns)) > tolerance:
        return
    numbers = [profile.sampler.get_numbers(column) for column in columns[:_MATRIX_PROBE_SIZE]]
    size = min(len(numbers), *(len(x) if table.is_fully_sampled else len(x) // 3 for x in numbers))
    if size < 3:
        return
    values = np.column_stack([column[:size] for column in numbers[:size]])
    mirrored = np.where(np.isnan(values), values.T, values)
    diagonal = np.nan_to_num(values.diagonal(), nan=1)
    np.fill_diagonal(mirrored, diagonal)
    bound = 1.001 * np.sqrt(np.abs(np.outer(diagonal, diagonal)))
    is_symmetric = np.allclose(mirrored, mirrored.T, rtol=1e-3, atol=0)
    if not is_symmetric or (diagonal <= 0).any() or (np.abs(mirrored) > bound).any():
        return
    labels = [
        format_cell(c) for j in plan.id_columns[:1] for c in profile.sampler.get_cells(j)[:size]
    ]
    has_fractions = bool((mirrored % 1).any())  # unlike the symmetric tables of typed examples
    is_correlation = has_fractions and np.allclose(diagonal, 1)
    is_unlabelled_covariance = has_fractions and size > 3 and not (labels or table.is_frame)
    if is_correlation or is_unlabelled_covariance or labels == profile.get_names(columns[:size]):
        raise PcakitError(
            f"{table.title} is a {'correlation' if is_correlation else 'covariance'} matrix, not a "
            "table of samples.",
            hint="Give {matrix_sample_count} the number of samples that it was computed from. If "
            "its rows are samples after all, name their column with {id}.",
        )


def _check_long_form(profile: TableProfile, plan: ColumnPlan) -> list[Note]:
    texts = profile.find_columns(
        ColumnType.TEXT, ColumnType.NAME, ColumnType.GROUP, ColumnType.DATE
    )
    if not texts or len(plan.variables) > _MAX_LONG_VARIABLES:
        return []
    if keys := infer_long_columns(profile, plan.variables):
        *samples, variable, value = profile.get_names(keys)
        composite = {"id": samples} if len(samples) > 1 else {}
        raise PcakitError(
            f"{profile.table.title} is in long form: each row holds one {value} for a "
            f"{format_names([*samples, variable])}.",
            remedies=[
                Remedy("to pivot it", long_columns=[samples[0], variable, value], **composite),
                Remedy("if each row is a sample", columns=profile.get_names(plan.variables)),
            ],
        )
    words = {j: headings.normalize_heading(plan.names[j]) for j in texts + plan.variables}
    has_key = any(
        headings.LONG_VARIABLE.fullmatch(words[j])
        and profile.sampler.compute_distinct_share(j) <= 0.5
        for j in texts
    )
    has_value = any(headings.LONG_VALUE.fullmatch(words[column]) for column in plan.variables)
    if len(texts) >= 2 and (len(plan.variables) == 1 or (has_key and has_value)):
        text = "Each row was read as a sample, but the table resembles one in long form."
        return [
            Note(text, "caution", hint="If a row is one sample, variable and value, use {long}.")
        ]
    return []
