"""The sections of a PCA's report that interpret the components by their variables."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from pcakit.analyses.pca.charts import PcaCharts
from pcakit.analyses.pca.findings import list_component_clauses
from pcakit.analyses.scores.charts import MAX_DESCRIBED_COMPONENTS
from pcakit.analyses.scores.sections import (
    MAX_LISTED_COMPONENTS,
    MAX_LISTED_VARIABLES,
    SHARE_FORMATS,
    choose_number_format,
)
from pcakit.charts.variables import Variables
from pcakit.diagnostics.reliability import ALPHA_LABELS, SMALL_LOADING
from pcakit.diagnostics.rotation import Rotation
from pcakit.models.pca import get_component_names
from pcakit.reports.content import Block, Figure, Heading, Medium, Section, Table, Text
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import format_names

MAX_PRINTED_ITEMS = 150
LOADINGS_INTRODUCTION = (
    "A loading is a variable's weight times the component's standard deviation. Variables "
    "with the same sign rise together along it; which sign is positive is a convention."
)


def build_variable_sections(charts: PcaCharts) -> list[Section]:
    result = charts.result
    if charts.has_maps:
        sections = [_build_pattern_section(charts)]
    elif result.original_variables.categorical:
        sections = [_build_category_section(charts)]
    else:
        sections = [_build_loadings_section(charts)]
    if result.rotation:
        sections.append(_build_rotation_section(charts, result.rotation))
    if result.rotation or not (charts.has_maps or charts.variables.is_curve):
        sections += _build_summary_sections(charts)
    return sections


def _build_pattern_section(charts: PcaCharts) -> Section:
    described = tuple(range(min(charts.kept_count, MAX_DESCRIBED_COMPONENTS)))
    introduction = (
        "Each map is a component's weights. Cells of one colour rise and fall together, and "
        "against those of the other; which sign is positive is a convention."
    )
    patterns = Figure("patterns", partial(charts.build_patterns, described), is_static=True)
    return Section("What each component means", [Text(introduction, "page"), patterns])


def _build_category_section(charts: PcaCharts) -> Section:
    result, described = (
        charts.result,
        tuple(range(min(charts.kept_count, MAX_DESCRIBED_COMPONENTS))),
    )
    blocks: list[Block] = []
    if len(charts.titles) > 1:
        blocks.append(Figure("levels", partial(charts.build_levels, (0, 1)), is_static=True))
    effects, names = result.variable_associations.to_numpy(), get_component_names(charts.kept_count)
    caption = "r² of a number, or η² of a category, with each component."
    blocks += [
        Figure("variable_associations", charts.build_variable_associations, is_static=True),
        _build_loadings_table(
            charts.original_variables, effects, names, "variable_associations", caption
        ),
    ]
    for index in described:
        clauses, _ = list_component_clauses(result, result.fitted.model.weights[:, index])
        blocks += [
            Heading(charts.titles[index]),
            Text(f"It {', and '.join(clauses)}.", "page"),
            Figure(f"loadings_{index + 1}", partial(charts.build_loadings, index), as_file=False),
        ]
    blocks.append(Figure("loadings", partial(charts.build_loadings_grid, described), on_page=False))
    return Section("What each component means", blocks)


def _build_summary_sections(charts: PcaCharts) -> list[Section]:
    """The table for a paper, where it is short enough to print."""
    result = charts.result
    is_long = len(charts.variables.names) > MAX_PRINTED_ITEMS
    if (
        is_long
        or charts.kept_count > MAX_LISTED_COMPONENTS
        or result.original_variables.categorical
    ):
        return []
    table = result.format_loadings()
    table = table.rename(
        index=dict(zip(result.fitted.model.variables, charts.variables.names, strict=True))
    )
    caption = f"Loadings under {SMALL_LOADING} are blank."
    if result.rotation and result.rotation.is_oblique:
        caption += " They are pattern coefficients."
    if ALPHA_LABELS[0] in table.index:
        caption += (
            " α is that of the variables that load most on the component, reversed where the "
            "loading is negative; the raw α needs them to share a scale."
        )
    where: Medium = "everywhere" if result.rotation else "page"
    return [
        Section("Loadings for a paper", [Table(table, caption, where=where, is_formatted=True)])
    ]


def _build_loadings_section(charts: PcaCharts) -> Section:
    described = tuple(range(min(charts.kept_count, MAX_DESCRIBED_COMPONENTS)))
    loadings = charts.get_loadings(described)
    blocks: list[Block] = [Text(LOADINGS_INTRODUCTION, "page")]
    for index in described:
        blocks += [
            Heading(charts.titles[index]),
            Text(_describe_high_scores(charts.variables, loadings[:, index]), "page"),
            Figure(f"loadings_{index + 1}", partial(charts.build_loadings, index), as_file=False),
        ]
    names, caption = get_component_names(charts.kept_count), "Loadings: weights × √eigenvalue."
    blocks += [
        Heading("Together"),
        Figure("loadings", partial(charts.build_loadings_grid, described), on_page=False),
        Figure("loadings_heatmap", charts.build_heatmap, is_static=True),
        _build_loadings_table(charts.variables, loadings, names, "loadings", caption),
    ]
    if len(charts.titles) > 1:
        blocks.append(
            Figure("correlation_circle", partial(charts.build_correlation_circle, (0, 1)))
        )
        if charts.result.has_rows:
            blocks.append(Figure("biplot", partial(charts.build_biplot, (0, 1))))
    return Section("What each component means", blocks)


def _describe_high_scores(variables: Variables, loadings: Array) -> str:
    strongest = variables.select_largest(np.abs(loadings), 6)
    strongest = strongest[np.abs(loadings[strongest]) >= 0.5 * np.abs(loadings).max()]
    clauses = [
        f"{level} {format_names(variables.get_names(indices, 60))}"
        for level, sign in (("high", 1), ("low", -1))
        if len(indices := strongest[sign * loadings[strongest] > 0])
    ]
    return f"High scores go most with {', and with '.join(clauses)}."


def _build_loadings_table(
    variables: Variables, loadings: Array, names: Sequence[str], table_name: str, caption: str
) -> Table:
    """Wide data shows each component's strongest."""
    shown = loadings[:, :MAX_DESCRIBED_COMPONENTS]
    rows = np.arange(len(shown))
    if len(rows) > MAX_LISTED_VARIABLES:
        per_component = MAX_LISTED_VARIABLES // shown.shape[1]
        strongest = [variables.select_largest(column, per_component) for column in np.abs(shown).T]
        rows = pd.unique(np.concatenate(strongest))
        caption += f" Shown: the strongest {len(rows)} of {len(shown):,} variables."
    if len(names) > MAX_DESCRIBED_COMPONENTS:
        caption += f" The first {MAX_DESCRIBED_COMPONENTS} of {len(names):,} components are shown."
    if len(rows) < len(shown) or len(names) > MAX_DESCRIBED_COMPONENTS:
        caption += f" All are in {table_name}.csv."
    index = pd.Index([variables.names[row] for row in rows.tolist()], name="variable")
    frame = pd.DataFrame(shown[rows], index, names[:MAX_DESCRIBED_COMPONENTS])
    number_format = choose_number_format(np.abs(shown).max(axis=0))
    return Table(frame, caption, default_format=number_format)


def _build_rotation_section(charts: PcaCharts, rotation: Rotation) -> Section:
    loadings, names = rotation.loadings.to_numpy(), list(rotation.loadings.columns)
    blocks: list[Block] = [
        Table(rotation.variance.head(MAX_LISTED_COMPONENTS), formats=SHARE_FORMATS),
        _build_loadings_table(
            charts.variables, loadings, names, "rotated_loadings", "Rotated loadings."
        ),
        Figure("rotated_loadings", partial(charts.build_rotated_loadings, rotation)),
    ]
    if rotation.is_oblique:
        shown = slice(MAX_DESCRIBED_COMPONENTS)
        correlations = rotation.component_correlations.iloc[shown, shown]
        blocks.append(Table(correlations, "Correlations of the rotated components.", {}, ".2f"))
    if charts.result.has_rows:
        blocks.append(Figure("rotated_scores", partial(charts.build_rotated_scores, rotation)))
    return Section(f"After {rotation.method} rotation", blocks)
