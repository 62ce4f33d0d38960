"""The entry to a PCA fit, classical or robust."""

from dataclasses import replace
from typing import Any, Unpack

from pcakit.adapters.opening import open_source
from pcakit.fitting.pca import PcaFit, check_component_count, fit_classical
from pcakit.fitting.scores import apply_score_options
from pcakit.models.pca import Model
from pcakit.options import FIT, EntryPoint, Options
from pcakit.options.keywords import FitKeywords
from pcakit.sources.source import RowSource


def fit(
    data: Any,
    n_components: int | float | str | None = None,
    *,
    scale: str | None = None,
    sample_weight: Any = None,
    missing: str = "impute",
    **options: Unpack[FitKeywords],
) -> Model:
    """Fit a PCA and return its model.

    Parameters
    ----------
    data : array, frame, path, sparse matrix, tensor, Dask collection or iterable of row batches
        A row for each sample. A path is a file, a directory or a glob.
    n_components : int, float or str, optional
        A count, a fraction of the variance, "auto" or a retention rule's name. Default: all.
    scale : {"standard", "center", "none", "pareto", "range"}, optional
        Default: "standard", or "center" with `counts`.
    sample_weight : array, Series or str, optional
        Each row's weight, or the column that holds it. `weight_kind` says what weights mean.
    missing : {"impute", "mean", "drop", "error"}
        What to do with missing values.
    **options
        The other options of docs/reference.md.

    Returns
    -------
    Model

    Warns
    -----
    PcakitWarning
        If values were imputed, or rows or columns were left out.
    """
    keywords = {"n_components": n_components, "scale": scale, "missing": missing, **options}
    parsed, weights = parse_options(FIT, keywords, sample_weight)
    fitted = fit_source(open_source(data, parsed, weights), parsed)
    fitted.prepared.warn()
    return fitted.model


def parse_options(
    entry_point: EntryPoint,
    keywords: dict[str, Any],
    sample_weight: Any,
    array_names: tuple[str, ...] = (),
) -> tuple[Options, Any]:
    """A column's name is an option; an array of weights travels with the data."""
    if isinstance(sample_weight, str):
        keywords, sample_weight = {**keywords, "sample_weight": sample_weight}, None
    if sample_weight is not None:
        array_names = (*array_names, "sample_weight")
    return Options.from_keywords(entry_point, keywords, array_names), sample_weight


def fit_source(source: RowSource, options: Options, *, for_analysis: bool = False) -> PcaFit:
    """With `for_analysis`, every eigenvalue is computed where that is affordable, kept or not."""
    column_count = None if source.labels.categorical else source.n_columns
    check_component_count(options.n_components, source.n_rows, column_count)
    if options.robust:
        from pcakit.fitting.robust.fit import fit_robust

        fitted = fit_robust(source, options)
    else:
        fitted = fit_classical(source, options, for_analysis)
    model = apply_score_options(fitted.model, fitted.prepared.source, options)
    return fitted if model is fitted.model else replace(fitted, model=model)
