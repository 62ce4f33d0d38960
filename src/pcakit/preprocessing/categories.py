"""Categories as indicator columns, which follow the numeric columns."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcakit.backends.block import Block
from pcakit.backends.dense import DenseBlock
from pcakit.preprocessing.levels import (
    MISSING_CODE,
    factorize_levels,
    find_unknown_levels,
    recode_levels,
)
from pcakit.preprocessing.steps import Step
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitWarning
from pcakit.runtime.notes import Note, format_count, format_names
from pcakit.sources.source import MemorySource

# Past this many levels, a missing answer in a sparse row stays all zeros. That differs from the
# shares only along a direction in which complete rows do not vary.
MAX_IMPUTED_LEVELS = 100


@dataclass(frozen=True, eq=False)
class CategoryEncoding(Step):
    """A missing answer is NaN in each of its dense indicators, to be imputed like any value. In
    sparse indicators it takes the levels' shares."""

    kind = "category_encoding"
    keeps_sparsity = True
    is_learned = True

    variables: tuple[str, ...]  # metadata columns
    levels: tuple[tuple[str, ...], ...]  # of each variable
    ignored_levels: tuple[tuple[str, ...], ...]  # seen in training, and treated as missing
    shares: Array  # of each level among its variable's answers
    is_sparse: bool

    @property
    def indicator_names(self) -> tuple[str, ...]:
        pairs = zip(self.variables, self.levels, strict=True)
        return tuple(f"{name}={level}" for name, levels in pairs for level in levels)

    @property
    def level_counts(self) -> Array:
        return np.array([len(levels) for levels in self.levels], np.int32)

    def _transform(self, chunk: MemorySource) -> MemorySource:
        codes = np.empty((len(self.variables), chunk.n_rows), np.int32)
        notes = []
        for index, (name, known) in enumerate(zip(self.variables, self.levels, strict=True)):
            given, levels = factorize_levels(chunk.labels.metadata[name])
            codes[index] = recode_levels(given, levels, known)
            if unseen := find_unknown_levels(given, levels, (*known, *self.ignored_levels[index])):
                listed = format_names([repr(level) for level in unseen])
                statement = f"Treated as missing, as the model has not seen it: {listed} in {name}."
                notes.append(Note(statement, "prepared", redacted=""))
                warnings.warn(statement, PcakitWarning, stacklevel=2)
        encode = self._encode_sparse if self.is_sparse else self._encode_dense
        block = encode(chunk.block, codes).with_weights(chunk.block.weights)
        variables = (*chunk.variables, *self.indicator_names)
        notes = [*chunk.labels.notes, *notes]
        return chunk.with_block(block, variables=variables, positions=None, notes=tuple(notes))

    def _encode_dense(self, numbers: Block, codes: Array) -> Block:
        values = np.zeros((numbers.n_rows, numbers.n_columns + len(self.shares)))
        start = numbers.n_columns
        values[:, :start] = numbers.to_numpy()
        rows = np.arange(numbers.n_rows)
        for column, level_count in zip(codes, self.level_counts, strict=True):
            indicators = values[:, start : start + level_count]
            indicators[rows, column] = 1
            indicators[column == MISSING_CODE] = np.nan
            start += level_count
        return DenseBlock(values)

    def _encode_sparse(self, numbers: Block, codes: Array) -> Block:
        from scipy import sparse

        from pcakit.backends.sparse import create_sparse_block

        level_counts, row_count = self.level_counts, numbers.n_rows
        is_missing = (codes == MISSING_CODE).T
        codes += (np.cumsum(level_counts) - level_counts).astype(np.int32)[:, None]
        has_missing = is_missing.any()
        indices = codes.T[~is_missing] if has_missing else codes.T.ravel()
        starts = np.zeros(row_count + 1, np.int32 if codes.size < 2**31 else np.int64)
        np.cumsum(len(codes) - np.count_nonzero(is_missing, axis=1), out=starts[1:])
        ones = np.ones(len(indices), np.int8)
        matrix = sparse.csr_array((ones, indices, starts), (row_count, len(self.shares)))
        if has_missing:
            is_empty = is_missing.all(axis=1) & np.isnan(numbers.to_numpy()).all(axis=1)
            answers = sparse.csr_array(np.column_stack([is_missing, is_empty]))
            matrix = matrix + answers @ self._build_substitutes()
        if numbers.n_columns:
            matrix = sparse.hstack([sparse.csr_array(numbers.to_numpy()), matrix], format="csr")
        return create_sparse_block(matrix)

    def _build_substitutes(self) -> Any:
        """A sparse row of shares for each variable, then a row of NaN for an empty sample."""
        from scipy import sparse

        level_counts, columns = self.level_counts, np.arange(len(self.shares))
        is_imputed = np.repeat(level_counts <= MAX_IMPUTED_LEVELS, level_counts)
        rows = np.repeat(np.arange(len(level_counts)), level_counts)
        shares = sparse.csr_array((self.shares * is_imputed, (rows, columns)))
        shares.eliminate_zeros()
        return sparse.vstack([shares, np.full((1, len(columns)), np.nan)], format="csr")

    def trace_columns(self, column_count: int) -> Array:
        is_aligned = len(self.variables) == len(self.levels) == len(self.ignored_levels)
        if not (
            is_aligned and all(self.levels) and self.shares.shape == (self.level_counts.sum(),)
        ):
            raise ValueError("the levels do not fit the categorical variables")
        return np.append(np.arange(column_count), np.full(len(self.shares), -1))

    def describe(self) -> str:
        return (
            f"{format_count(len(self.variables), 'categorical variable')} became "
            f"{format_count(len(self.shares), 'indicator')}, each centred and divided by the "
            "square root of its level's share, as in multiple correspondence analysis and FAMD."
        )
