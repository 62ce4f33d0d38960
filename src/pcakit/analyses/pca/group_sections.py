"""The sections of a PCA's report on groups of samples: the given ones, and the quantiles."""

import numpy as np
import pandas as pd

from pcakit.analyses.pca.charts import PcaCharts
from pcakit.analyses.pca.result import PcaResult
from pcakit.analyses.pca.tables.quantiles import SUMMARY_ROWS
from pcakit.analyses.scores.sections import MAX_LISTED_VARIABLES, describe_truncation
from pcakit.charts.text import format_axis_title, format_number
from pcakit.diagnostics.groups import MAX_PAIRED_GROUPS
from pcakit.reports.content import Section, Table

MAX_LISTED_PAIRS = 15
MAX_LISTED_QUANTILES = 10


def build_group_sections(charts: PcaCharts) -> list[Section]:
    sections = [_build_group_test_section(charts.result), _build_quantile_section(charts)]
    return [section for section in sections if section]


def _build_group_test_section(result: PcaResult) -> Section | None:
    if (tests := result.group_test_results) is None:
        return None
    overall, pairs = tests.table[:1], tests.table[1:] if tests.group_count > 2 else tests.table[:0]
    shown = pd.concat([overall, pairs.nlargest(MAX_LISTED_PAIRS, "r2")])
    shown = shown.rename(columns={"r2": "R²", "f": "F", "p_adjusted": "corrected p"})
    caption = (
        f"PERMANOVA on all the analysed variables, with {tests.permutation_count:,} permutations. "
        "R² is the share of their variance that lies between the groups. Groups of unequal size "
        "can also give a small p by differing in spread."
    )
    caption += describe_truncation(len(shown) - 1, len(pairs), "group_tests")
    if tests.group_count > MAX_PAIRED_GROUPS:
        caption += f" With over {MAX_PAIRED_GROUPS} groups, pairs are not tested."
    formats = {"R²": ".3f", "p": ".2g", "corrected p": ".2g"}
    return Section(f"Do the {result.group_phrase} differ", [Table(shown, caption, formats)])


def _build_quantile_section(charts: PcaCharts) -> Section | None:
    result = charts.result
    if (profiles := result.quantile_profiles) is None:
        return None
    weights, summary_count = result.fitted.model.weights[:, 0], len(SUMMARY_ROWS)
    strongest = charts.variables.select_largest(np.abs(weights), MAX_LISTED_VARIABLES)
    strongest = strongest[np.argsort(-weights[strongest], kind="stable")]
    groups = np.unique(np.linspace(0, profiles.shape[1] - 1, MAX_LISTED_QUANTILES).round())
    shown = profiles.iloc[np.r_[:summary_count, summary_count + strongest], groups.astype(int)]

    is_share = np.append([False, True, False], strongest >= result.original_variables.numeric_count)
    texts = np.where(is_share[:, None], shown.map("{:z.0%}".format), shown.map(format_number))
    names = [
        format_axis_title(charts.variables.names[index], result.units.get(name, ""))
        for index, name in zip(strongest, shown.index[summary_count:], strict=True)
    ]
    index = pd.Index([*SUMMARY_ROWS, *names], name="variable")
    caption = (
        "Groups of equal weight, from the lowest scores on PC1 to the highest: each one's mean of "
        "a number, or share of a level. The model keeps the cut points for new samples."
    )
    caption += " All are in quantile_profiles.csv." * (shown.shape != profiles.shape)
    table = pd.DataFrame(texts, index, shown.columns).where(shown.notna().to_numpy())
    return Section("Quantile groups along PC1", [Table(table, caption, is_formatted=True)])
