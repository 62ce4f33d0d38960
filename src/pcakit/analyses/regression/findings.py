"""What a regression shows, what to doubt in it, and how it was done."""

import numpy as np

from pcakit.analyses.regression.result import RegressionResult
from pcakit.analyses.variables import find_strongest_bands, format_band, get_variables, has_bands
from pcakit.analyses.wording import SCALING_DESCRIPTIONS, describe_preparation, format_share
from pcakit.fitting.regression.fit import compute_relative_errors
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.runtime.version import __version__

EQUIVALENT_ERROR_RATIO = 1.05  # an error within this factor of the minimum is as good in practice
MIN_UNBIASED_ROWS = 100  # with fewer, the minimum of many errors is noticeably optimistic
MIN_USEFUL_Q2 = 0.05
MAX_DESCRIBED_TARGETS = 3
MAX_NAMED_EFFECTS = 3


def build_findings(result: RegressionResult) -> list[str]:
    sentences = [_describe_component_count(result)]
    for target, row in result.performance.head(MAX_DESCRIBED_TARGETS).iterrows():
        sentences.append(
            f"For samples left out, {target} is predicted with an error of {row['rmsecv']:.3g} "
            f"(Q² = {row['q2']:.3f}), against {row['rmsecv_of_mean']:.3g} with no predictors."
        )
    is_predictive = result.performance["q2"].iloc[0] > 0
    if len(result.targets) == 1 and len(result.model.variables) > 1 and is_predictive:
        effects = rank_effects(result, result.standardized_coefficients.to_numpy())
        listed = [f"{name} ({effect:+.3g})" for name, effect in effects]
        sentences.append(f"Per standard deviation, the largest effects are {format_names(listed)}.")
    return sentences


def rank_effects(result: RegressionResult, effects: Array) -> list[tuple[str, float]]:
    """Name the largest effects. Neighbours in a spectrum merge into a band, with its peak."""
    variables = get_variables(result.model.variables, result.fitted.prepared.source.labels)
    if has_bands(variables):
        bands = find_strongest_bands(effects, variables)
    else:
        bands = list(np.argsort(-np.abs(effects), kind="stable")[:MAX_NAMED_EFFECTS, None])
    peaks = [(format_band(band, variables.names), max(effects[band], key=abs)) for band in bands]
    return sorted(peaks, key=lambda peak: -abs(peak[1]))


def _describe_component_count(result: RegressionResult) -> str:
    count, pca = result.n_components, result.model.pca
    errors = np.sqrt(compute_relative_errors(result.validation))
    is_equivalent = errors <= EQUIVALENT_ERROR_RATIO * errors.min()
    text = (
        f"The model uses {format_count(count, 'component')}, with "
        f"{format_share(pca.explained.sum())} of the variance of "
        f"{format_count(len(pca.weights), 'variable')}"
    )
    if result.fitted.chosen:
        text += f": the least cross-validated error of the {len(errors):,} tried"
        if (sufficient_count := int(is_equivalent.argmax()) + 1) < count:
            text += (
                f", though {format_count(sufficient_count, 'component')} would come within 5% of it"
            )
    elif not is_equivalent[count - 1]:
        text += f"; {int(errors.argmin()) + 1:,} would predict better"
    return text + "."


def find_cautions(result: RegressionResult) -> list[Note]:
    notes, count, performance = [], result.n_components, result.performance
    is_searched = result.fitted.chosen
    if unpredictable := list(performance.index[performance["q2"] <= MIN_USEFUL_Q2]):
        statement = (
            f"The components predict {format_names(unpredictable)} hardly better than its mean "
            "does. Do not use these predictions."
        )
        notes.append(Note(statement, "caution"))
    elif is_searched and len(result.rmsecv) > 1 and result.row_count < MIN_UNBIASED_ROWS:
        statement = (
            "The same folds chose the number of components and measured the error, so with this "
            "few samples the error is a little optimistic. Confirm it on new samples."
        )
        notes.append(Note(statement, "caution"))
    if is_searched and count == result.options.max_components and count < result.model.pca.rank:
        statement = f"The error was still falling at the limit of {count:,} components."
        notes.append(Note(statement, "caution", remedies=[Remedy(max_components=None)]))
    if not result.options.scale.is_centered:
        notes.append(Note("The data is not centred, so the model has no intercept.", "prepared"))
    return notes


def build_methods(result: RegressionResult) -> str:
    model, options = result.model, result.options
    is_shuffled = len(result.validation.folds) < result.row_count and options.cv != "loo"
    purpose = (
        "The number of components was chosen" if result.fitted.chosen else "Errors were measured"
    )
    sentences = [
        f"Principal component regression of {format_names(result.targets)} on "
        f"{format_count(len(model.variables), 'variable')} in "
        f"{format_count(result.row_count, 'sample')} was done with pcakit {__version__}, "
        f"using {format_count(model.n_components, 'component')}.",
        *describe_preparation(model.notes),
        f"Each variable was {SCALING_DESCRIPTIONS[options.scale]}.",
        f"{purpose} by {result.describe_folds()}{f' (seed {options.seed})' * is_shuffled}; every "
        "step that learns from the data was redone in each fold.",
        f"To repeat: {result.command}",
    ]
    return " ".join(sentences)
