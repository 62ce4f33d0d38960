"""The rows that `supplementary` selects, which are projected but do not shape the model."""

from collections.abc import Callable, Iterable
from fnmatch import translate
from functools import partial

import numpy as np
import pandas as pd

from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_count, format_names
from pcakit.sources.batches import concatenate_chunks, copy_chunk
from pcakit.sources.source import MemorySource, RowSource


def parse_selector_columns(selectors: Iterable[str]) -> list[str]:
    """Return the columns that selectors of the form COLUMN=VALUE name."""
    return [selector.split("=", 1)[0] for selector in selectors if "=" in selector]


def open_with_selectors(
    open_data: Callable[[list[str]], RowSource], selectors: tuple[str, ...]
) -> RowSource:
    """Open the data with the columns that the selectors name as metadata."""
    columns = parse_selector_columns(selectors)
    try:
        return open_data(columns)
    except PcakitError:
        if not columns:
            raise
    # What looks like COLUMN=VALUE may be a sample's name.
    names = _find_exact_names(open_data([]), selectors)
    return open_data(parse_selector_columns(set(selectors) - names))


def split_supplementary(
    source: RowSource, selectors: tuple[str, ...]
) -> tuple[RowSource, MemorySource]:
    """Return the rows that shape the model, and the supplementary ones."""
    if not source.repeatable:
        raise PcakitError(
            "Supplementary rows take another pass, and this iterable can be read only once. "
            "Leave them out of it, and pass them to analysis.model.transform."
        )
    names = _find_exact_names(source, selectors)
    patterns = [selector for selector in selectors if selector not in names]
    chunks, unmatched, row_count = [], patterns, 0
    for chunk in source.iter_chunks():
        unmatched = [pattern for pattern in unmatched if not _match_rows(pattern, chunk).any()]
        row_count += chunk.n_rows
        if len(rows := np.flatnonzero(_select_rows(names, patterns, chunk))):
            selected = chunk.take_rows(rows)
            chunks.append(copy_chunk(selected.with_values(selected.block.to_numpy())))
    if unmatched:
        examples = _format_examples(unmatched[0], next(source.iter_chunks()))
        raise PcakitError(
            f"The supplementary selector {unmatched[0]!r} matches no row; there are {examples}.",
            hint="Give {supplementary} a sample's name, a pattern such as 'QC*', or COLUMN=VALUE.",
        )
    supplementary_rows = concatenate_chunks(chunks)
    if (fitted_count := row_count - supplementary_rows.n_rows) < 2:
        raise PcakitError(
            f"Setting the supplementary rows aside leaves {format_count(fitted_count, 'row')} to "
            "fit, and PCA needs at least 2.",
            remedies=[Remedy(supplementary=None)],
        )
    fitted_rows = source.map_chunks(partial(_remove_rows, names, patterns))
    fitted_rows.n_rows = fitted_count  # a lazy source would keep the count of its input
    return fitted_rows, supplementary_rows


def _find_exact_names(source: RowSource, selectors: tuple[str, ...]) -> set[str]:
    """A selector that is a sample's name selects only that sample, even if it has a * or an =."""
    names = set[str]()
    for chunk in source.iter_chunks():
        texts = _format_sample_names(chunk)
        names.update(texts[texts.isin(selectors)])
    return names


def _format_sample_names(chunk: MemorySource) -> pd.Index:
    return pd.Index(chunk.get_sample_names(), dtype=object, tupleize_cols=False).map(str)


def _select_rows(names: set[str], patterns: list[str], chunk: MemorySource) -> Array:
    masks = [_match_rows(pattern, chunk) for pattern in patterns]
    return np.any([*masks, _format_sample_names(chunk).isin(names)] if names else masks, axis=0)


def _remove_rows(names: set[str], patterns: list[str], chunk: MemorySource) -> MemorySource:
    return chunk.take_rows(np.flatnonzero(~_select_rows(names, patterns, chunk)))


def _get_labels(selector: str, chunk: MemorySource) -> pd.Series:
    """The selector's column, whose name may differ in case; or else the sample names."""
    column, separator, _ = selector.partition("=")
    metadata = chunk.labels.metadata
    names = [name for name in metadata if name.casefold() == column.casefold()]
    if not (separator and names):
        return pd.Series(chunk.get_sample_names())
    return pd.Series(np.asarray(metadata[column if column in names else names[0]]))


def _format_examples(selector: str, chunk: MemorySource) -> str:
    labels = _get_labels(selector, chunk).dropna().unique()
    return format_names(labels, 5) if len(labels) else "only blanks"


def _match_rows(selector: str, chunk: MemorySource) -> Array:
    labels, pattern = _get_labels(selector, chunk), selector.split("=", 1)[-1]
    codes, distinct = pd.factorize(labels)
    texts = pd.Series([str(label) for label in distinct], dtype=object)
    is_match = (texts == pattern) | texts.str.match(translate(pattern.replace("[", "[[]")))
    if labels.dtype.kind in "iuf":
        is_match |= np.asarray(distinct) == pd.to_numeric(pattern, errors="coerce")
    return np.append(is_match.to_numpy(bool), False)[codes]
