"""The sections of a PCA's report, and those on the component count and on the samples."""

from functools import partial

import numpy as np
import pandas as pd

from pcakit.analyses.pca.charts import PcaCharts
from pcakit.analyses.pca.group_sections import build_group_sections
from pcakit.analyses.pca.result import PcaResult
from pcakit.analyses.pca.values import format_reasons
from pcakit.analyses.pca.variable_sections import build_variable_sections
from pcakit.analyses.scores.sections import (
    MAX_LISTED_COMPONENTS,
    MAX_LISTED_ROWS,
    SHARE_FORMATS,
    build_imputation_sections,
    build_metadata_sections,
    build_sample_map_section,
    choose_number_format,
    describe_truncation,
)
from pcakit.analyses.wording import format_confidence, select_form
from pcakit.charts.text import format_number
from pcakit.diagnostics.adequacy import Adequacy
from pcakit.reports.content import Block, Figure, Hint, Medium, Section, Table, Text
from pcakit.runtime.notes import format_count

MIN_LISTED_COMPONENTS = 15
CORRECTION_NAMES = {"corrected_benzecri": "Benzécri", "corrected_greenacre": "Greenacre"}
MAX_LISTED_OUTLIERS = 100  # on the page


def build_sections(charts: PcaCharts) -> list[Section]:
    result = charts.result
    retention, variable_sections = _build_retention_section(charts), build_variable_sections(charts)
    if not result.has_rows:
        return [retention, *variable_sections]
    return [
        retention,
        *build_group_sections(charts),
        build_sample_map_section(charts, _build_supplementary_blocks(result)),
        *variable_sections,
        *build_metadata_sections(charts),
        _build_outlier_section(charts),
        *build_imputation_sections(result),
    ]


def _build_retention_section(charts: PcaCharts) -> Section:
    blocks: list[Block] = [
        Figure(
            "scree",
            charts.build_scree,
            in_workbook=True,
            is_static=True,
            is_lead=not charts.result.has_rows,
        ),
        _build_variance_table(charts.result),
        _build_rule_table(charts),
        Hint("Choose with {n_components}: a count, a share, or a rule's name."),
        _describe_adequacy(charts.result.adequacy),
    ]
    return Section("How many components", blocks)


def _build_variance_table(result: PcaResult) -> Table:
    kept_count = result.n_components
    shown_count = min(max(kept_count + 2, MIN_LISTED_COMPONENTS), MAX_LISTED_COMPONENTS)
    variance = result.variance.head(shown_count)
    variance = variance.assign(kept=np.where(np.arange(len(variance)) < kept_count, "yes", ""))
    caption = f"Kept {format_count(kept_count, 'component')}."
    if len(variance) < len(result.variance):
        caption += f" The first {len(variance)} of {len(result.variance):,} computed are shown."
    if "corrected_benzecri" in variance:
        variance = variance.rename(columns=CORRECTION_NAMES)
        caption += " Raw shares of categorical data understate the fit, so corrected ones follow."
    if result.bootstrap:
        interval = result.bootstrap.eigenvalues.reindex(variance.index)
        variance.insert(1, "low", interval["low"])
        variance.insert(2, "high", interval["high"])
        caption += " Low and high bound the eigenvalue's 95% bootstrap interval."
    number_format = choose_number_format(variance["eigenvalue"].to_numpy())
    return Table(variance, caption, SHARE_FORMATS, number_format)


def _build_rule_table(charts: PcaCharts) -> Table:
    result = charts.result
    counts, evaluated = result.retention["components"], result.retention_results.counts
    verdicts = [
        f"{count:,}" if pd.notna(count) else "undecided" if rule in evaluated else "skipped"
        for rule, count in counts.items()
    ]
    cumulative = np.append(np.nan, result.variance["cumulative"])
    shares = cumulative[np.minimum(counts.fillna(0).to_numpy(int), len(cumulative) - 1)]
    labels = pd.Index([charts.rule_labels[rule] for rule in counts.index], name="rule")
    frame = pd.DataFrame({"keeps": verdicts, "holding": shares}, labels)
    return Table(frame, formats={"holding": ".1%"})


def _describe_adequacy(adequacy: Adequacy) -> Text:
    if adequacy.reason:
        return Text(adequacy.reason, "page")
    p_value = "< 0.001" if adequacy.bartlett_p < 0.001 else f"= {adequacy.bartlett_p:.3f}"
    return Text(
        f"Sampling adequacy: KMO = {adequacy.kmo:.2f}; Bartlett's test of no correlation gives "
        f"χ² = {format_number(adequacy.bartlett_statistic)}, p {p_value}."
    )


def _build_supplementary_blocks(result: PcaResult) -> list[Block]:
    scores, verdicts = result.supplementary_scores, result.supplementary_outliers
    if scores is None or verdicts is None:
        return []
    shown = scores.set_axis(result.supplementary_names).iloc[:MAX_LISTED_ROWS, :4]
    shown = shown.assign(outlier=verdicts["outlier"].array[:MAX_LISTED_ROWS])
    caption = "Supplementary rows: projected, with no part in the fit."
    caption += describe_truncation(len(shown), len(scores), "supplementary_scores")
    number_format = choose_number_format(result.variance["sd"].to_numpy()[:4])
    return [Table(shown, caption, default_format=number_format)]


def _build_outlier_section(charts: PcaCharts) -> Section:
    result = charts.result
    screening, index, flagged = result.screening, result.samples.names, result.screening.flagged
    outlier_count = flagged.n_outliers
    confidence = format_confidence(result.options.alpha)
    overview = (
        f"Of {format_count(len(index), 'sample')}, {flagged.n_extreme:,} "
        f"{select_form(flagged.n_extreme, 'exceeds', 'exceed')} a {confidence} limit and "
        f"{f'{outlier_count:,}' if outlier_count else 'none'} "
        f"{select_form(outlier_count or 1, 'is an outlier', 'are outliers')}"
        ", beyond a stricter limit."
    )
    blocks: list[Block] = [
        Text(overview),
        Figure("outliers", charts.build_outliers, is_static=True),
    ]
    worst = flagged.worst[:MAX_LISTED_OUTLIERS]
    terminal_count = min(max(flagged.n_outliers, 3), MAX_LISTED_ROWS)
    if not len(worst):
        return Section("Outliers", blocks)

    columns = screening.compute_columns(worst)
    statistics = {"T²": "t2", "Q": "q"} if screening.limits.q_limit else {"T²": "t2"}
    names = pd.Index(index[worst].to_flat_index(), name="sample", tupleize_cols=False)
    table = pd.DataFrame({symbol: columns[key] for symbol, key in statistics.items()}, names)
    table["flag"] = np.where(columns["outlier"], "outlier", "extreme")
    limits = ", ".join(
        f"{symbol} {format_number(getattr(screening.limits, f'{key}_limit'))}"
        for symbol, key in statistics.items()
    )
    caption = f"The furthest samples. {confidence} limits: {limits}."
    listings: dict[Medium, pd.DataFrame] = {"terminal": table.head(terminal_count), "page": table}
    for medium, shown in listings.items():
        truncation = describe_truncation(len(shown), flagged.n_extreme, "outliers")
        blocks.append(Table(shown, caption + truncation, where=medium))

    reasons = result.outlier_reasons
    reasons = reasons[reasons["sample"].isin(names[:MAX_LISTED_ROWS])].set_index("sample")
    reasons = format_reasons(result, reasons)
    reasons_caption = "The variables most responsible, with their share of the sample's T² or Q."
    if len(names) > terminal_count:
        reasons_caption += " Those of further samples are in outlier_reasons.csv."
    main_reasons = reasons.groupby(level=0, sort=False).head(1).head(terminal_count)
    blocks += [
        Table(main_reasons, reasons_caption, {"share": ".1%"}, where="terminal"),
        Table(reasons.head(3 * MAX_LISTED_ROWS), reasons_caption, {"share": ".1%"}, where="page"),
        Figure("contributions", partial(charts.build_contributions, int(worst[0]))),
    ]
    return Section("Outliers", blocks)
