"""Findings about the samples' metadata."""

from typing import Any

import pandas as pd

from pcakit.analyses.scores.result import ScoreResult

SIGNIFICANCE_LEVEL = 0.05
MIN_NOTABLE_EFFECT = 0.1


def select_notable_associations(table: pd.DataFrame) -> pd.DataFrame:
    """Return each column's strongest significant association, strongest first."""
    is_notable = (table["p_adjusted"] < SIGNIFICANCE_LEVEL) & (
        table["effect"] >= MIN_NOTABLE_EFFECT
    )
    ordered = table[is_notable].sort_values("effect", ascending=False, kind="stable")
    return ordered.drop_duplicates("column")


def describe_metadata(result: ScoreResult[Any], is_group_described: bool = False) -> list[str]:
    """Return the findings on the associations and the clusters."""
    table = result.associations
    if is_group_described:
        table = table[table["column"] != result.group]
    sentences = [_describe_associations(result, table)]
    sentences += [result.clusters.summary] if result.clusters else []
    return [sentence for sentence in sentences if sentence]


def _describe_associations(result: ScoreResult[Any], table: pd.DataFrame) -> str:
    notable, group = select_notable_associations(table), result.group
    if notable.empty:
        if group in set(table["column"]):
            return f"None of the leading components is clearly associated with {group}."
        return ""
    notable = notable.sort_values("column", key=lambda names: names != group, kind="stable")
    clauses = [
        f"{row.column} is most associated with {row.component} "
        f"({'r²' if row.kind == 'number' else 'η²'} = {row.effect:.2f}"
        f"{', a component that was not kept' * (int(row.component[2:]) > result.n_components)})"
        for row in notable.head(2).itertuples()
    ]
    return f"The column {', and '.join(clauses)}."
