"""Phrases that the findings and the methods paragraphs of several methods share."""

from collections.abc import Iterable

from pcakit.options.scaling import ScalingMethod
from pcakit.runtime.notes import Note

SCALING_DESCRIPTIONS = {
    ScalingMethod.STANDARD: (
        "centred and divided by its standard deviation (PCA of the correlation matrix)"
    ),
    ScalingMethod.CENTER: "centred but not scaled (PCA of the covariance matrix)",
    ScalingMethod.NONE: "neither centred nor scaled (PCA of the uncentred cross-products)",
    ScalingMethod.PARETO: (
        "centred and divided by the square root of its standard deviation (Pareto scaling)"
    ),
    ScalingMethod.RANGE: "centred and divided by its range",
}


def format_share(share: float) -> str:
    """Format a share of the variance. Rounding turns it into neither 0% nor 100%."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    return "over 99.9%" if 0.9995 <= share < 1 - 1e-12 else f"{share:.1%}"


def format_confidence(alpha: float) -> str:
    """'95%' for an `alpha` of 0.05."""
    return f"{100 * (1 - alpha):.6g}%"


def select_form(count: float, singular: str, plural: str) -> str:
    """Return the form of a verb or phrase that agrees with `count`."""
    return singular if count == 1 else plural


def describe_preparation(notes: Iterable[Note]) -> list[str]:
    """Return what reading and preprocessing did, without the advice."""
    return [note.statement for note in notes if note.kind in ("read", "prepared")]
