"""The signs, units and quantile groups of a fitted model's scores."""

from dataclasses import replace
from typing import Any

import numpy as np

from pcakit.fitting.rows import get_sample_weights, require_repeatable
from pcakit.models.pca import Model
from pcakit.options import Options
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_names
from pcakit.sources.source import RowSource

TIE_TOLERANCE = 1e-7  # in standard deviations: equal rows may differ by the rounding of a product
MIN_ORIENTING_WEIGHT = 1e-8


def apply_score_options(model: Model, source: RowSource, options: Options) -> Model:
    """`model` with `align_to`, `orient_by`, `whiten` and `n_quantiles` applied, in that order."""
    if options.align_to is not None:
        signs = _compute_alignment_signs(model, options.align_to)
        note = "Each component has the sign of its best match in another model."
        model = _add_note(model, note, weights=model.weights * signs)
    if options.orient_by is not None:
        signs = np.ones(model.n_components)
        signs[0] = _compute_orientation_sign(model, options.orient_by)
        note = f"PC1 has the sign with which {options.orient_by} loads positively."
        model = _add_note(model, note, weights=model.weights * signs)
    if options.whiten:
        model = _add_note(model, "The scores were scaled to unit variance.", whiten=True)
    if options.n_quantiles:
        model = _fit_quantiles(model, source, options.n_quantiles)
    return model


def _add_note(model: Model, note: str, **changes: Any) -> Model:
    note = note if isinstance(note, Note) else Note(note, "prepared")
    return replace(model, notes=(*model.notes, note), **changes)


def _compute_alignment_signs(model: Model, target: Any) -> Array:
    """The best match has the largest absolute congruence over the variables that both have."""
    from pcakit.models.congruence import compute_congruences, resolve_pca_model

    try:
        congruences = compute_congruences(model, resolve_pca_model(target))
    except PcakitError as error:
        raise PcakitError(error.cause, remedies=[Remedy(align_to=None)]) from None
    best = congruences[np.arange(len(congruences)), np.abs(congruences).argmax(axis=1)]
    return np.where(best < 0, -1.0, 1.0)


def _compute_orientation_sign(model: Model, variable: str) -> float:
    variables = model.variables
    if variable not in variables:
        levels = [name for name in variables if name.startswith(f"{variable}=")]
        if levels:
            raise PcakitError(
                f"{variable} is categorical, so one of its levels must orient PC1.",
                remedies=[Remedy(orient_by=level) for level in levels[:5]],
            )
        raise PcakitError(
            f"PC1 cannot be oriented by {variable!r}: the variables are {format_names(variables)}."
        )
    weight = model.weights[variables.index(variable), 0]
    if abs(weight) < MIN_ORIENTING_WEIGHT:
        strongest = variables[int(np.abs(model.weights[:, 0]).argmax())]
        raise PcakitError(
            f"{variable} has no weight in PC1, so it cannot set the sign.",
            remedies=[Remedy(orient_by=strongest)],
        )
    return float(np.sign(weight))


def _fit_quantiles(model: Model, source: RowSource, group_count: int) -> Model:
    """Each cut lies midway between the two distinct scores that divide the weight most evenly."""
    require_repeatable(source, "Finding quantile groups")
    parts = [
        (
            chunk.block.to_host(model.project_rows(chunk, model.weights[:, :1]))[:, 0],
            get_sample_weights(chunk),
        )
        for chunk in source.iter_chunks()
    ]
    scores, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.flatnonzero(weights)[np.argsort(scores[weights > 0])]
    if group_count > len(order):
        raise PcakitError(
            f"{len(order):,} rows cannot be divided into {group_count:,} quantile groups.",
            remedies=[Remedy(n_quantiles=min(len(order), 5))],
        )
    scores, cumulative = scores[order].astype(np.float64), np.cumsum(weights[order])
    boundaries = np.flatnonzero(np.diff(scores) > TIE_TOLERANCE * np.sqrt(model.eigenvalues[0]))
    shares = cumulative[boundaries] / cumulative[-1]
    targets = np.arange(1, group_count) / group_count
    nearest = boundaries[np.searchsorted((shares[1:] + shares[:-1]) / 2, targets - 1e-12)]
    model = replace(model, quantile_cuts=(scores[nearest] + scores[nearest + 1]) / 2)
    model = _add_note(
        model, f"The samples were divided into {group_count:,} groups of equal weight along PC1."
    )
    if empty_count := len(nearest) - len(set(nearest.tolist())):
        statement = (
            f"Many samples share a score on PC1, so {empty_count:,} of the {group_count:,} "
            "quantile groups are empty."
        )
        model = _add_note(model, Note(statement, "caution", hint="Lower {n_quantiles}."))
    return model
