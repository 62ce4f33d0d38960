"""What the numbers of a PCA say, in a few plain sentences."""

import numpy as np
import pandas as pd

from pcakit.analyses.pca.methods import get_variance_term
from pcakit.analyses.pca.result import PcaResult
from pcakit.analyses.pca.values import format_reasons, format_sample_names
from pcakit.analyses.scores.findings import (
    SIGNIFICANCE_LEVEL,
    describe_metadata,
    select_notable_associations,
)
from pcakit.analyses.variables import find_strongest_bands, format_band, get_variables
from pcakit.analyses.wording import format_confidence, format_share, select_form
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import format_count, format_names

MAX_FINDINGS = 5
MAX_NAMED_OUTLIERS = 3
MAX_CONTRASTS = 2  # categorical variables that the finding on a component names
MIN_CONCENTRATED_SHARE = 0.25  # of a component, in the variables that its finding names


def build_findings(result: PcaResult) -> list[str]:
    leading, trailing = [_describe_retention(result)], []
    if result.has_rows:
        is_tested = result.group_tests is not None
        leading = [_describe_group_tests(result), *leading] if is_tested else leading
        trailing = [*describe_metadata(result, is_tested), _describe_outliers(result)]
    count = min(2, result.n_components, MAX_FINDINGS - len(leading) - len(trailing))
    described = range(count if len(result.fitted.model.weights) > 1 else 0)
    return [*leading, *(_describe_component(result, index) for index in described), *trailing]


def _describe_group_tests(result: PcaResult) -> str:
    assert result.group_tests is not None
    overall, pairs = result.group_tests.iloc[0], result.group_tests.iloc[1:]
    is_significant = overall["p"] < SIGNIFICANCE_LEVEL
    text = (
        f"The {result.group_phrase} {'differ' if is_significant else 'do not clearly differ'}"
        f" (PERMANOVA: R² = {overall['r2']:.2g}, p = {overall['p']:.2g})"
    )
    if is_significant and len(pairs) > 1:
        count = int((pairs["p_adjusted"] < SIGNIFICANCE_LEVEL).sum())
        text += f", in {'all' if count == len(pairs) else f'{count:,} of'} {len(pairs):,} pairs"
    table = result.associations
    for row in select_notable_associations(table[table["column"] == result.group]).itertuples():
        text += f"; {row.component} separates them best (η² = {row.effect:.2f})"
        text += ", though it was not kept" * (int(row.component[2:]) > result.n_components)
    return text + "."


def _describe_retention(result: PcaResult) -> str:
    model, count = result.fitted.model, result.n_components
    text = (
        f"{format_count(count, 'component')} {select_form(count, 'keeps', 'keep')} "
        f"{format_share(model.explained.sum())} of the {get_variance_term(result.options)} of "
        f"{format_count(len(result.original_variables), 'variable')} in "
        f"{format_count(result.sample_count, 'sample')}"
    )
    if "corrected_benzecri" in result.variance:
        corrected = result.variance["corrected_benzecri"].iloc[:count].sum()
        text += f" ({format_share(corrected)} with Benzécri's correction)"
    signal_count = result.retention_results.signal_count
    if signal_count == count or model.rank == 1:
        return text + "."
    verb = select_form(signal_count or 1, "is", "are")
    only = "only " * (0 < signal_count < count)
    return f"{text}; {only}{signal_count or 'none'} {verb} above noise."


def _describe_component(result: PcaResult, component: int) -> str:
    model = result.fitted.model
    weights, grid = model.weights[:, component], model.preprocessor.schema.column_labels
    name = f"PC{component + 1} ({format_share(model.explained[component])})"
    if grid is not None and len(grid.shape) > 1:
        highest, lowest = (model.variables[cell] for cell in (weights.argmax(), weights.argmin()))
        return f"The pattern of {name} is highest at ({highest}) and lowest at ({lowest})."
    clauses, share = list_component_clauses(result, weights)
    text = f"{name} {', and '.join(clauses)}"
    if share < MIN_CONCENTRATED_SHARE:
        text += f", though it is spread over many variables and these give only {share:.1%} of it"
    return text + "."


def list_component_clauses(result: PcaResult, weights: Array) -> tuple[list[str], float]:
    """Describe unit `weights` by their strongest variables; and give those variables' share."""
    variables = result.original_variables
    displayed = get_variables(variables.names, result.labels)
    names, numeric_count = displayed.names, variables.numeric_count
    contributions = variables.sum_levels(weights**2)
    signed = np.append(weights[:numeric_count], np.sqrt(contributions[numeric_count:]))
    bands = find_strongest_bands(signed, displayed)
    numbers = [band for band in bands if band[0] < numeric_count]
    categories = [band for band in bands if band[0] >= numeric_count][:MAX_CONTRASTS]

    clauses, contrasts = [], []
    for verb, sign in (("rises", 1), ("falls", -1)):
        listed = [format_band(band, names) for band in numbers if sign * weights[band[0]] > 0]
        clauses += [f"{verb} with {format_names(listed)}"] * bool(listed)
    for (index,) in categories:
        levels, columns = variables.get_levels(index)
        high, low = levels[weights[columns].argmax()], levels[weights[columns].argmin()]
        contrasts.append(f"{high} from {low} ({names[index]})")
    clauses += [f"separates {' and '.join(contrasts)}"] * bool(contrasts)
    return clauses, float(contributions[np.concatenate([*numbers, *categories])].sum())


def _describe_outliers(result: PcaResult) -> str:
    """The fitted rows and the supplementary rows, in one sentence."""
    flagged, supplementary = result.screening.flagged, _describe_supplementary_outliers(result)
    confidence = format_confidence(result.options.alpha)
    noun = "fitted sample" if supplementary else "sample"
    if count := flagged.n_outliers:
        names = format_sample_names(result.samples.names[flagged.worst[:MAX_NAMED_OUTLIERS]])
        reason = format_reasons(result, result.outlier_reasons[:1]).iloc[0]
        text = (
            f"{format_count(count, noun)} {select_form(count, 'is an outlier', 'are outliers')} "
            f"({format_names(names[:count], total=count)}); {names[0]} has {reason['variable']} = "
            f"{reason['value']} where {reason['expected is']} is {reason['expected']}"
        )
    elif flagged.n_extreme:
        chance = result.options.alpha * (1 if result.screening.limits.q_limit is None else 2)
        text = (
            f"No {noun} is an outlier; {flagged.n_extreme:,} of {result.row_count:,} "
            f"{select_form(flagged.n_extreme, 'exceeds', 'exceed')} a {confidence} limit, where "
            f"about {100 * chance:.2g}% of good samples would"
        )
    else:
        text = f"No {noun} is an outlier, and none exceeds a {confidence} limit"
    return f"{text}{_describe_unjudged(flagged.n_unjudged, noun)}{supplementary}."


def _describe_supplementary_outliers(result: PcaResult) -> str:
    if result.supplementary_outliers is None:
        return ""
    verdicts: pd.Series = result.supplementary_outliers["outlier"]
    outliers = result.supplementary_names[verdicts.fillna(False).to_numpy(bool)]
    text = ""
    if count := len(outliers):
        names = format_names(format_sample_names(outliers[:MAX_NAMED_OUTLIERS]), total=count)
        text = (
            f"; {count:,} of {format_count(len(verdicts), 'supplementary row')} "
            f"{select_form(count, 'is an outlier', 'are outliers')} ({names})"
        )
    return text + _describe_unjudged(int(verdicts.isna().sum()), "supplementary row")


def _describe_unjudged(count: int, noun: str) -> str:
    verb = select_form(count, "has", "have")
    return f"; {format_count(count, noun)} {verb} too few values for a verdict" if count else ""
