"""The entry point of monitoring."""

import os
from functools import partial
from typing import Any, Unpack

from pcakit.adapters.alignment import attach_metadata
from pcakit.adapters.results import restore_table
from pcakit.analyses.monitoring.analysis import Monitoring
from pcakit.models.loading import load
from pcakit.models.pca import Model
from pcakit.options import MONITOR, Options
from pcakit.options.keywords import TransformKeywords
from pcakit.runtime.errors import PcakitError


def monitor(
    model: Any, data: Any, *, group: Any = None, **options: Unpack[TransformKeywords]
) -> Monitoring:
    """Find when a series of new rows left the behaviour of a model, and which variable did.

    Parameters
    ----------
    model : Model, Analysis or path
        The model of `analyze`, fitted to healthy rows in time order.
    data : array, frame, path or any other input of `fit`
        The new rows in time order. They are read once, in chunks.
    group : str or array-like, optional
        The column that names each row's batch, or a batch for each row.
    **options
        How to read a file, where it differs from the fit's.

    Returns
    -------
    Monitoring
        With `rows`, `alarms`, `contributions(sample)`, `plot` and `save`.
    """
    model_path = os.fspath(model) if isinstance(model, str | os.PathLike) else None
    pca = _get_pca_model(getattr(model, "model", model) if model_path is None else load(model_path))
    is_column = group is None or isinstance(group, str)
    array_arguments = [] if is_column else ["group"]
    keywords = {**options, "group": group if is_column else None}
    validated = Options.from_keywords(MONITOR, keywords, array_arguments)
    column = validated.group
    source = pca.preprocessor.open(data, dict(options), [column] if column else [])
    restore = partial(restore_table, data=data, source=source)
    if not is_column:
        name = getattr(group, "name", None)
        column = name if name and isinstance(name, str) else "group"
        source = attach_metadata(source, group, "group", column)
    result = Monitoring(pca, source, validated, data, array_arguments, column, restore)
    result.model_path = model_path
    return result


def _get_pca_model(model: Any) -> Model:
    pca = getattr(model, "pca", model)
    if isinstance(pca, Model) and pca.limits is not None:
        return pca
    cause = f"monitor needs a linear model with limits, not a {type(model).__name__}."
    if isinstance(pca, Model):
        cause = "This model has no limits to monitor against, as fit does not compute them."
    raise PcakitError(
        cause, hint="Use the model of analyze: analysis.model, or the model.npz that it saves."
    )
