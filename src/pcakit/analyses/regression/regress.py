"""The entry point of a principal component regression."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from pcakit.adapters.alignment import align_rows
from pcakit.adapters.opening import open_source
from pcakit.analyses.regression.analysis import Regression
from pcakit.fitting.fit import parse_options
from pcakit.fitting.regression.fit import fit_regression
from pcakit.fitting.rows import gather_rows
from pcakit.options import REGRESS
from pcakit.options.keywords import RegressKeywords
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.sources.source import MemorySource


def regress(
    data: Any,
    target: Any,
    n_components: int | float | str | None = None,
    cv: int | str = 10,
    *,
    scale: str | None = None,
    cv_group: Any = None,
    sample_weight: Any = None,
    **options: Unpack[RegressKeywords],
) -> Regression:
    """Predict `target` from the principal components of `data`.

    Parameters
    ----------
    data : array, frame, path or any other input of `fit`
        A row for each sample.
    target : str, list of str, array, Series or frame
        The column or columns to predict, or their values. A Series or frame is matched to the
        rows by label.
    n_components : int, float or str, optional
        As for `fit`. Default: the count with the least cross-validated error.
    cv : int or "loo"
        The number of folds.
    scale : {"standard", "center", "none", "pareto", "range"}, optional
        Default: "standard", or "center" with `counts`.
    cv_group : str, array or Series, optional
        A column, or a label for each row. Rows with equal labels share a fold.
    sample_weight : array, Series or str, optional
        Each row's weight, or the column that holds it.
    **options
        The other options of docs/reference.md.

    Returns
    -------
    Regression
    """
    if target is None or (isinstance(target, list | tuple) and not target):
        raise PcakitError("There is nothing to predict.", hint="Name a column with {target}.")
    arrays = {} if _is_column_names(target) else {"target": target}
    if not (cv_group is None or isinstance(cv_group, str | int)):
        arrays["cv_group"] = cv_group
    keywords = {"n_components": n_components, "cv": cv, "scale": scale, **options}
    keywords |= {"target": target, "cv_group": cv_group} | dict.fromkeys(arrays)
    parsed, weights = parse_options(REGRESS, keywords, sample_weight, tuple(arrays))

    column_names = {"target": parsed.target, "cv_group": tuple(filter(None, [parsed.cv_group]))}
    keep_out = [*column_names["target"], *column_names["cv_group"]]
    source = open_source(data, parsed, weights, keep_out=keep_out, whole=True)
    rows = gather_rows(source, parsed, "A regression", sparse=True)

    def get_frame(keyword: str) -> pd.DataFrame:
        if keyword in arrays:
            return _align_frame(arrays[keyword], rows, keyword)
        metadata = rows.labels.metadata
        return pd.DataFrame({name: np.asarray(metadata[name]) for name in column_names[keyword]})

    targets = get_frame("target")
    values = np.column_stack([_parse_target(column, rows) for _, column in targets.items()])
    fold_groups = None if cv_group is None else _encode_groups(get_frame("cv_group"))
    fitted = fit_regression(rows, values, tuple(targets.columns), parsed, fold_groups)
    fitted.prepared.warn()
    return Regression(fitted, parsed, data, [*arrays, *["sample_weight"] * (weights is not None)])


def _is_column_names(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, str) for item in value) and len(set(value)) == len(value)
    return isinstance(value, str | int)


def _align_frame(values: Any, rows: MemorySource, keyword: str) -> pd.DataFrame:
    """Values given beside the data, in row order and under their own names or `keyword`."""
    aligned = align_rows(values, rows, keyword)
    if isinstance(aligned, pd.DataFrame):
        return aligned.rename(columns=str)
    if aligned.ndim > 2 or not aligned.size:
        raise PcakitError(f"{keyword} has shape {aligned.shape}. Give a value for each row.")
    frame = pd.DataFrame(aligned)
    is_named = hasattr(values, "to_frame") and values.name not in (None, "")
    if frame.shape[1] == 1:
        return frame.set_axis([str(values.name) if is_named else keyword], axis=1)
    return frame.rename(columns=lambda index: f"{keyword}{index + 1}")


def _parse_target(column: pd.Series, rows: MemorySource) -> Array:
    cells = pd.Series(np.asarray(column))
    numbers = pd.to_numeric(cells, errors="coerce")
    invalid = np.flatnonzero(cells.notna() & (numbers.isna() | (cells.dtype.kind in "mMc")))
    if len(invalid):
        raise PcakitError(
            f"The target {column.name} holds {str(cells[invalid[0]])[:40]!r} in row "
            f"{rows.get_sample_names(invalid[:1])[0]}, and a regression predicts numbers.",
            hint="Correct the cell; or, to compare classes, use analyze with {group}.",
        )
    return numbers.to_numpy(np.float64, na_value=np.nan)


def _encode_groups(labels: pd.DataFrame) -> Array:
    """Number the distinct rows of `labels`. A row with a missing label is a group by itself."""
    codes = labels.groupby(list(labels), sort=False).ngroup().to_numpy(np.float64)
    return np.where(np.isnan(codes), len(codes) + np.arange(len(codes)), codes).astype(np.intp)
