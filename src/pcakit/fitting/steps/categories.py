"""Fit the encoding of categories: count the levels, and judge which are rare."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pcakit.fitting.rows import require_repeatable
from pcakit.options import Options
from pcakit.preprocessing.categories import CategoryEncoding
from pcakit.preprocessing.levels import MISSING_CODE, factorize_levels, sort_levels
from pcakit.runtime.advice import Remedy
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.sources.source import MemorySource, RowSource

MAX_DENSE_LEVELS = 500
MAX_DENSE_CELLS = 1 << 23
# A rare level has under this share of the rows, and under a fifth of its variable's average share.
RARE_SHARE, RARE_RATIO = 0.02, 0.2


@dataclass
class LevelCounts:
    """Of one variable, by level."""

    rows: Counter[str]  # with a weight above zero
    weights: Counter[str]
    missing_count: int = 0


def compress_categories(chunk: MemorySource) -> MemorySource:
    """The categorical columns as codes, so that their texts are hashed only once."""
    import pandas as pd

    metadata = dict(chunk.labels.metadata)
    for name in chunk.labels.categorical:
        codes, levels = factorize_levels(metadata[name])
        metadata[name] = pd.Series(
            pd.Categorical.from_codes(codes, levels, validate=False), name=name
        )
    return chunk.with_block(chunk.block, metadata=metadata)


def find_missing_answers(chunk: MemorySource) -> Array:
    """A mask of rows × categorical variables."""
    metadata, names = chunk.labels.metadata, chunk.labels.categorical
    masks = [factorize_levels(metadata[name])[0] == MISSING_CODE for name in names]
    return np.array(masks, bool).reshape(len(names), chunk.n_rows).T


def fit_category_encoding(
    source: RowSource, options: Options
) -> tuple[CategoryEncoding, list[Note], int]:
    """The step, its notes, and the number of answers that it treats as missing."""
    require_repeatable(source, "Finding the levels of categories")
    if not options.scale.is_centered:
        raise PcakitError(
            "Categories are always centred, so they cannot be analysed without centring.",
            remedies=[Remedy(scale="standard")],
        )
    counts, row_count = _count_levels(source)
    levels, ignored, shares, missing_count = {}, {}, [], 0
    for name, tally in counts.items():
        kept = sort_levels(level for level, n in tally.rows.items() if n >= options.min_level_count)
        if kept:
            levels[name], ignored[name] = kept, sort_levels(tally.rows.keys() - set(kept))
            weights = np.array([tally.weights[level] for level in kept], np.float64)
            shares.append(weights / weights.sum())
            missing_count += tally.missing_count + sum(
                tally.rows[level] or 1 for level in ignored[name]
            )
    if not levels:
        raise PcakitError(
            f"No level of {format_names(list(counts))} has "
            f"{format_count(options.min_level_count, 'row')}.",
            hint="Lower {min_level_count}, or leave out {categorical}.",
        )
    level_count = sum(map(len, shares))
    is_sparse = level_count > MAX_DENSE_LEVELS or row_count * level_count > MAX_DENSE_CELLS
    step = CategoryEncoding(
        tuple(levels),
        tuple(levels.values()),
        tuple(ignored.values()),
        np.concatenate(shares),
        is_sparse,
    )
    return step, _build_notes(step, counts, missing_count, options), missing_count


def _count_levels(source: RowSource) -> tuple[dict[str, LevelCounts], int]:
    counts = {name: LevelCounts(Counter(), Counter()) for name in source.labels.categorical}
    row_count = 0
    for chunk in source.iter_chunks():
        row_count += chunk.n_rows
        weights = chunk.block.weights
        for name, tally in counts.items():
            codes, levels = factorize_levels(chunk.labels.metadata[name])
            codes, size = codes.astype(np.intp) + 1, len(levels) + 1
            present: Array = np.bincount(codes, minlength=size)
            rows = totals = present
            if weights is not None:
                rows, totals = (
                    np.bincount(codes, weights > 0, size),
                    np.bincount(codes, weights, size),
                )
            tally.missing_count += int(present[0])
            for index in np.flatnonzero(present[1:]).tolist():
                tally.rows[levels[index]] += int(rows[index + 1])
                tally.weights[levels[index]] += totals[index + 1]
    return counts, row_count


def _build_notes(
    step: CategoryEncoding, counts: dict[str, LevelCounts], missing_count: int, options: Options
) -> list[Note]:
    notes = []
    if omitted := [name for name in counts if name not in step.variables]:
        statement = f"Left out, as none of their levels has enough rows: {format_names(omitted)}."
        notes.append(Note(statement, "prepared"))
    if options.min_level_count > 1:
        statement = (
            f"Levels with fewer than {options.min_level_count:,} rows were treated as missing."
        )
        notes.append(Note(statement, "prepared"))
    if missing_count and step.is_sparse:
        statement = (
            f"{format_count(missing_count, 'missing answer')} took the average of their variable."
        )
        notes.append(Note(statement, "prepared"))
    rare: dict[str, int] = {}
    for name, levels in zip(step.variables, step.levels, strict=True):
        rows = counts[name].rows
        threshold = sum(rows[level] for level in levels) * min(RARE_SHARE, RARE_RATIO / len(levels))
        rare |= {f"{name}={level}": rows[level] for level in levels if rows[level] < threshold}
    if rare:
        listed = [
            f"{level} ({format_count(rare[level], 'row')})"
            for level in sorted(rare, key=rare.__getitem__)[:5]
        ]
        keywords = {} if options.missing in ("impute", "mean") else {"missing": "impute"}
        remedy = Remedy(
            "to treat them as missing", min_level_count=max(rare.values()) + 1, **keywords
        )
        statement = (
            "Rare levels weigh as much as common ones, so their few rows can make a component of "
            f"their own: {format_names(listed, 5, len(rare))}."
        )
        notes.append(Note(statement, "caution", remedies=[remedy]))
    return notes
