"""How results name the variables, alone or as bands of a spectrum."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pcakit.analyses.ordering import are_ordered
from pcakit.charts.variables import Variables
from pcakit.runtime.arrays import Array
from pcakit.schema.table import Table

MIN_SPECTRUM_LENGTH, MIN_ORDERED_COUNT = 30, 6  # with fewer variables, each is named
MAX_DIP_LENGTH = 2
MIN_RELATIVE_MAGNITUDE = 0.6
MAX_SINGLE_VARIABLES, MAX_BANDS = 4, 3


def get_variables(names: Sequence[str], labels: Table) -> Variables:
    """Return the variables as charts and sentences show them."""
    is_ordered = labels.positions is None and not labels.categorical and are_ordered(names)
    return Variables(
        get_display_names(names, labels), labels.positions, labels.position_unit, is_ordered
    )


def get_display_names(names: Sequence[str], labels: Table) -> Sequence[str]:
    """Replace names by the labels of an SPSS, Stata or SAS file, where those tell them apart."""
    if not labels.variable_labels:
        return names
    texts = [labels.variable_labels.get(name) or name for name in names]
    counts = Counter(texts)
    return [
        text if counts[text] == 1 else f"{name}: {text}"
        for name, text in zip(names, texts, strict=True)
    ]


def has_bands(variables: Variables) -> bool:
    """Whether neighbouring variables are too many and too alike to be named one by one."""
    min_count = MIN_SPECTRUM_LENGTH if variables.positions is not None else MIN_ORDERED_COUNT
    return variables.is_curve and len(variables.names) >= min_count


def find_strongest_bands(values: Array, variables: Variables) -> list[Array]:
    """Return index arrays, strongest first: runs of neighbours along an axis, else singletons."""
    magnitudes = np.abs(values)
    signs = np.sign(values) * (magnitudes >= MIN_RELATIVE_MAGNITUDE * magnitudes.max())
    if not has_bands(variables):
        order = np.argsort(-magnitudes, kind="stable")[:MAX_SINGLE_VARIABLES]
        return list(order[signs[order] != 0, None])
    if variables.positions is not None:  # a dip of a point or two does not end a band
        for start, stop in pairwise(np.flatnonzero(signs)):
            if stop - start <= MAX_DIP_LENGTH + 1 and signs[start] == signs[stop]:
                signs[start:stop] = signs[start]
    is_boundary = np.diff(signs) != 0
    if variables.positions is not None:
        is_boundary |= np.isnan(np.diff(variables.positions))
    runs = np.split(np.arange(len(values)), np.flatnonzero(is_boundary) + 1)
    bands = [run for run in runs if signs[run[0]]]
    return sorted(bands, key=lambda band: -np.sum(values[band] ** 2))[:MAX_BANDS]


def format_band(band: Array, names: Sequence[str]) -> str:
    """'410 to 428', or the name of a single variable."""
    return names[band[0]] + f" to {names[band[-1]]}" * (len(band) > 1)
