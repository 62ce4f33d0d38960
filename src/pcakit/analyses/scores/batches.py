"""Batch effects: when to offer `center_by`, and when it would remove the groups' differences."""

import re
from typing import Any

from pcakit.analyses.scores.findings import select_notable_associations
from pcakit.analyses.scores.result import ScoreResult
from pcakit.diagnostics.groups import compute_confounding
from pcakit.readers.headings import normalize_heading
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note

MIN_BATCH_EFFECT = 0.5  # η² with a leading component
LEADING_COMPONENTS = ("PC1", "PC2", "PC3")
# Shares of a difference between groups that centring by batch would remove.
NOTABLE_CONFOUNDING, MAX_OFFERED_CONFOUNDING, MAX_ACCEPTED_CONFOUNDING = 0.25, 0.5, 0.8
BATCH_HEADING = re.compile(r"\b(batch|plate|run|lot|lab|instrument|operator)\b")


def check_not_confounded(result: ScoreResult[Any]) -> None:
    """Refuse a `center_by` that leaves next to nothing of a difference between the groups."""
    batch = result.options.center_by
    if batch and (share := _measure_confounding(result, batch)) > MAX_ACCEPTED_CONFOUNDING:
        raise PcakitError(
            f"{batch} and {result.group} are confounded: centring by {batch} would remove "
            f"{share:.0%} of a difference between the groups. Only batches that hold several "
            "groups can tell the two effects apart.",
            remedies=[Remedy(center_by=None)],
        )


def find_batch_cautions(result: ScoreResult[Any]) -> list[Note]:
    """Caution where a column other than the group dominates a leading component.

    With no group, only a column whose heading names a batch is taken for a nuisance.
    """
    if batch := result.options.center_by:
        if (share := _measure_confounding(result, batch)) <= NOTABLE_CONFOUNDING:
            return []
        statement = (
            f"The {result.group_phrase} are unevenly spread over {batch}, so centring removed "
            f"up to {share:.0%} of their differences."
        )
        return [Note(statement, "caution", remedies=[Remedy(center_by=None)])]

    table = result.associations
    is_candidate = (table["kind"] == "category") & (table["effect"] > MIN_BATCH_EFFECT)
    is_candidate &= table["component"].isin(LEADING_COMPONENTS[: result.n_components])
    for row in select_notable_associations(table[is_candidate]).itertuples():
        is_named_batch = BATCH_HEADING.search(normalize_heading(str(row.column)))
        if row.column == result.group or not (result.group or is_named_batch):
            continue
        statement = f"{row.column} explains {row.effect:.0%} of {row.component}"
        if _measure_confounding(result, row.column) > MAX_OFFERED_CONFOUNDING:
            if not is_named_batch:
                continue  # a finer or coarser division of the groups, and no nuisance
            statement += (
                f", and is confounded with {result.group}: their effects cannot be told apart, and "
                "centring each batch would remove both."
            )
            return [Note(statement, "caution")]
        remedy = Remedy("if that is a batch effect", center_by=row.column)
        is_complete = result.get_column(row.column).notna().all()
        return [Note(f"{statement}.", "caution", remedies=[remedy] * bool(is_complete))]
    return []


def _measure_confounding(result: ScoreResult[Any], batch: str) -> float:
    if not (result.has_rows and result.group and result.has_discrete_groups):
        return 0.0
    groups, weights = result.get_column(result.group), result.samples.weights
    return compute_confounding(result.get_column(batch), groups, weights)
