"""What was done in a PCA: the report's summary, and the methods paragraph."""

from pcakit.analyses.pca.result import PcaResult
from pcakit.analyses.wording import (
    SCALING_DESCRIPTIONS,
    describe_preparation,
    format_confidence,
    format_share,
    select_form,
)
from pcakit.diagnostics.retention import RULE_NAMES
from pcakit.fitting.retention.rules import get_requested_rule
from pcakit.options import Options
from pcakit.runtime.notes import format_count, format_names
from pcakit.runtime.version import __version__


def get_variance_term(options: Options) -> str:
    term = "variance" if options.scale.is_centered else "sum of squares"
    return f"robust {term}" if options.robust else term


def build_summary(result: PcaResult) -> str:
    options, names = result.options, result.original_variables.names
    text = (
        f"Analysed {'a matrix of ' * bool(options.matrix_sample_count)}"
        f"{format_count(result.sample_count, 'sample')} × "
        f"{format_count(len(names), 'variable')}: {format_names(names, 6)}. "
        f"{_describe_scaling(result)}."
    )
    if options.robust:
        text += (
            f" The fit is robust (ROBPCA): it assumes that {options.coverage:.0%} of the "
            "samples are good, and its variances are those of the bulk."
        )
    return text


def build_methods(result: PcaResult) -> str:
    sentences = [*_describe_fit(result), *_describe_diagnostics(result)]
    return " ".join([*sentences, f"To repeat: {result.command}"])


def _describe_fit(result: PcaResult) -> list[str]:
    model, options, count = result.fitted.model, result.options, result.n_components
    method = "Principal component analysis"
    if options.robust:
        method = "Robust principal component analysis (ROBPCA)"
    sentences = [
        f"{method} of {format_count(result.sample_count, 'sample')} and "
        f"{format_count(len(result.original_variables), 'variable')} was done with "
        f"pcakit {__version__}{', from their matrix' * bool(options.matrix_sample_count)}.",
        *describe_preparation(result.decisions),
    ]
    if options.sample_weight or "sample_weight" in result.array_arguments:
        column = f" in {options.sample_weight}" if options.sample_weight else ""
        if options.weight_kind == "frequency":
            sentences.append(f"Each row counted as many times as its weight{column}.")
        else:
            sentences.append(
                f"Rows had survey weights{column}; tests and limits used Kish's effective sample "
                f"size, {model.effective_sample_count:,.0f}."
            )
    divisor = (
        ""
        if options.robust or not result.original_variables.numeric_count
        else ", with the divisor n − 1"
    )
    return [
        *sentences,
        f"{_describe_scaling(result)}{divisor}.",
        f"{format_count(count, 'component')} {select_form(count, 'was', 'were')} kept "
        f"{_describe_rule(result)}, holding {format_share(model.explained.sum())} of the "
        f"{get_variance_term(options)}.",
    ]


def _describe_scaling(result: PcaResult) -> str:
    variables, description = result.original_variables, SCALING_DESCRIPTIONS[result.options.scale]
    if not variables.categorical:
        return f"Each variable was {description}"
    if not variables.numeric_count:
        return "Every variable is categorical (multiple correspondence analysis)"
    return (
        f"Each of the {variables.numeric_count:,} numeric variables was "
        f"{description.partition(' (')[0]} (factor analysis of mixed data)"
    )


def _describe_rule(result: PcaResult) -> str:
    options, model = result.options, result.fitted.model
    rule = get_requested_rule(options)
    if isinstance(rule, int):
        return "as asked" if rule == model.n_components else "(all that there are)"
    if rule == "variance" or isinstance(rule, float):
        share = rule if isinstance(rule, float) else options.variance
        if model.explained.sum() < share - 1e-9:
            return "(all that were computed)"
        return f"as the fewest that reach {100 * share:g}%"
    if rule == "auto":
        test = f"parallel analysis, repeated without the earlier components; seed {options.seed}"
        signal_count = result.retention_results.signal_count
        if signal_count < model.n_components:
            return f"as the minimum, with {signal_count or 'none'} above noise ({test})"
        return f"as those above noise ({test})"
    count = result.retention_results.counts[rule]
    if count is None:
        return f"(all that were computed, as {RULE_NAMES[rule]} was undecided)"
    if count == 0:
        return f"although {RULE_NAMES[rule]} found none"
    return f"by {RULE_NAMES[rule]}" + f" (seed {options.seed})" * (rule in ("parallel", "cv"))


def _describe_diagnostics(result: PcaResult) -> list[str]:
    model, options, sentences = result.fitted.model, result.options, []
    if result.has_rows:
        has_residual = model.n_components < model.rank or not model.complete
        sentences.append(
            f"Samples were screened by Hotelling's T²{' and the squared residual Q' * has_residual}"
            f": extreme ones exceed a {format_confidence(options.alpha)} limit, and outliers lie "
            "beyond a fence set from the distribution of the cross-validated distances."
        )
    if result.has_rows and len(result.associations):
        sentences.append("Associations with other columns are r² or η², with Holm's correction.")
    if tests := result.group_test_results:
        pairs = ", overall and in pairs with Holm's correction" * (len(tests.table) > 2)
        sentences.append(
            f"The {result.group_phrase} were compared by PERMANOVA on Euclidean distances "
            f"({tests.permutation_count:,} permutations, seed {options.seed}){pairs}."
        )
    if options.rotate:
        sentences.append(
            f"Components were rotated by {options.rotate} with Kaiser normalisation, from several "
            f"starts (seed {options.seed})."
        )
    if result.bootstrap:
        draws = result.bootstrap.draws
        sentences.append(f"Intervals come from {draws:,} bootstrap draws (seed {options.seed}).")
    if result.clusters:
        from pcakit.diagnostics.clusters import METHOD_NAMES

        method, count = METHOD_NAMES[result.clusters.method], result.clusters.n_clusters
        sentences.append(
            f"The scores were split by {method} into {format_count(count, 'cluster')}."
        )
    return sentences
