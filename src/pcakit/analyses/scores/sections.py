"""The report sections that need only the samples' scores and metadata."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pcakit.analyses.scores.charts import ScoreCharts
from pcakit.analyses.scores.result import ScoreResult
from pcakit.reports.content import Block, Figure, Hint, Section, Table, Text
from pcakit.runtime.arrays import Array

MAX_LISTED_COMPONENTS = 20
MAX_LISTED_VARIABLES = 25
MAX_LISTED_ROWS = 10
MAX_LISTED_MARKERS = 30
MAX_TIME_SERIES = 4
SHARE_FORMATS = dict.fromkeys(("proportion", "cumulative", "Benzécri", "Greenacre"), ".1%")


def describe_truncation(shown_count: int, total_count: int, table_name: str) -> str:
    """Return the sentence, with a leading space, that a caption needs if rows were omitted."""
    if shown_count >= total_count:
        return ""
    return f" Shown: {shown_count} of {total_count:,}; all are in {table_name}.csv."


def choose_number_format(magnitudes: Array) -> str:
    """Four decimals align in a column, and are used if they lose none of these magnitudes."""
    return ".4f" if magnitudes.min() >= 1e-3 and magnitudes.max() < 1e5 else ""


def build_sample_map_section(
    charts: ScoreCharts[Any], extra_blocks: Sequence[Block] = ()
) -> Section:
    count = len(charts.titles)
    build_flat = partial(charts.build_scores, (0, 1))
    views = charts.build_views if count > 1 else None
    blocks: list[Block] = [
        Figure("scores", build_flat, in_workbook=True, is_static=True, is_lead=True, views=views)
    ]
    if count > 1 and charts.times is not None:
        blocks += [
            Figure(f"scores_{index + 1}_over_time", partial(charts.build_scores, (index,)))
            for index in range(min(charts.kept_count, MAX_TIME_SERIES))
        ]
    if count > 2:
        paired = tuple(range(min(max(charts.kept_count, 3), 4)))
        blocks.append(Figure("scores_3d", partial(charts.build_scores, (0, 1, 2))))
        blocks.append(Figure("score_pairs", partial(charts.build_pairs, paired)))
    return Section("More views of the samples", [*blocks, *extra_blocks])


def build_metadata_sections(charts: ScoreCharts[Any]) -> list[Section]:
    """The sections on the metadata columns and, if requested, on the clusters."""
    sections = [_build_associations_section(charts)]
    if charts.result.clusters:
        sections.append(_build_clusters_section(charts))
    return sections


def build_imputation_sections(result: ScoreResult[Any]) -> list[Section]:
    """The counts by column of the cells that were not measured, if there are any."""
    counts = result.imputed_counts
    if counts.empty:
        return []
    counts = counts.assign(share=counts.sum(axis=1) / result.row_count)
    shown = counts.sort_values("share", ascending=False, kind="stable").head(MAX_LISTED_VARIABLES)
    caption = "These cells were imputed or substituted, and are not measurements."
    caption += describe_truncation(len(shown), len(counts), "imputed_counts")
    return [Section("Cells that were not measured", [Table(shown, caption, {"share": ".1%"})])]


def _build_associations_section(charts: ScoreCharts[Any]) -> Section:
    table = charts.result.associations
    if table.empty:
        hint = Hint(
            "Keep a column out of the analysis with {exclude}, or join a table with {metadata}, "
            "to see which components go with it.",
            "page",
        )
        text = Text("No other column varies among the samples.", "page")
        return Section("Metadata", [text, hint])
    best = table.sort_values("effect", ascending=False, kind="stable").drop_duplicates("column")
    best = best.set_index("column")[["kind", "component", "effect", "p_adjusted"]]
    shown = best.head(MAX_LISTED_ROWS).rename(columns={"p_adjusted": "corrected p"})
    caption = "The component that each column goes with most; the effect is r² or η²."
    caption += describe_truncation(len(shown), len(best), "associations")
    formats = {"effect": ".2f", "corrected p": ".2g"}
    blocks = Figure("metadata", charts.build_associations), Table(shown, caption, formats)
    return Section("Metadata", blocks)


def _build_clusters_section(charts: ScoreCharts[Any]) -> Section:
    clusters = charts.result.clusters
    markers = clusters.markers.groupby("cluster").head(3).head(MAX_LISTED_MARKERS)
    caption = "The variables that set each cluster apart."
    caption += describe_truncation(len(markers), len(clusters.markers), "cluster_markers")
    blocks: list[Block] = [
        Text(clusters.summary),
        Figure("clusters", charts.build_clusters),
        Table(markers.set_index("cluster"), caption),
    ]
    if clusters.crosstab is not None and max(clusters.crosstab.shape) <= MAX_LISTED_ROWS:
        blocks.append(Table(clusters.crosstab, "Samples by cluster and group."))
    return Section("Clusters", blocks)
