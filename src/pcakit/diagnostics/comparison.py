"""Do two fits find the same components?"""

from typing import Any

import numpy as np
import pandas as pd

from pcakit.models.congruence import compute_congruences, resolve_pca_model
from pcakit.models.pca import get_component_names


def compare_models(a: Any, b: Any) -> pd.DataFrame:
    """Match each component of one fit with the most similar component of another.

    Variables are matched by name, and only those that both models have are compared.

    Parameters
    ----------
    a, b : Model, Analysis or path
        Fitted or saved models.

    Returns
    -------
    DataFrame
        A row for each component of `a`: its `match` in `b`, their `congruence` (the absolute
        value of Tucker's coefficient of the loadings), and their shares of the variance,
        `share_a` and `share_b`.
    """
    first, second = resolve_pca_model(a), resolve_pca_model(b)
    congruences = np.abs(compute_congruences(first, second))
    matches = congruences.argmax(axis=1)
    columns = {
        "match": np.array(get_component_names(second.n_components))[matches],
        "congruence": congruences.max(axis=1),
        "share_a": first.explained,
        "share_b": second.explained[matches],
    }
    index = pd.Index(get_component_names(first.n_components), name="component")
    return pd.DataFrame(columns, index)
