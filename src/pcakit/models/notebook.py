"""A model's variance table, and its display in a notebook."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pcakit.reports import notebook
from pcakit.runtime.arrays import Array

MAX_DISPLAYED_COMPONENTS = 10


def build_variance_table(eigenvalues: Array, total_variance: float) -> pd.DataFrame:
    shares = eigenvalues / total_variance
    columns = {"eigenvalue": eigenvalues, "sd": np.sqrt(eigenvalues), "proportion": shares}
    index = pd.Index([f"PC{number + 1}" for number in range(len(shares))], name="component")
    return pd.DataFrame({**columns, "cumulative": np.cumsum(shares)}, index)


def render_model(
    summary: str, eigenvalues: Array, total_variance: float, notes: Sequence[str]
) -> str:
    variance = build_variance_table(eigenvalues[:MAX_DISPLAYED_COMPONENTS], total_variance)
    parts = [notebook.render_element("p", summary), notebook.render_table(variance)]
    return notebook.render_fragment([*parts, notebook.render_list(notes)] if notes else parts)
