"""Row labels stay with their rows when chunks are joined, sliced and filtered."""

import numpy as np
import pandas as pd
import pytest
from known import compute_expected_pca, generate_signal
from numpy.testing import assert_array_equal

import pcakit
from pcakit import PcakitError
from pcakit.backends.dense import DenseBlock
from pcakit.schema.table import Table
from pcakit.sources.batches import BatchSource, coalesce_chunks
from pcakit.sources.source import MemorySource


def build_chunk(numbers, dtype=np.float64, **labels):
    """Every value and label of a row is derived from its number."""
    numbers = np.array(numbers)
    values = np.column_stack([numbers, -numbers]).astype(dtype)
    table = Table(
        values,
        samples=np.char.add("s", numbers.astype(str)),
        metadata={"double": 2 * numbers},
        index=pd.Index(10 * numbers),
        **labels,
    )
    return MemorySource(DenseBlock(values, numbers + 0.5), table)


def assert_has_rows(chunk, numbers):
    numbers = np.array(numbers)
    assert_array_equal(chunk.block.values[:, 0], numbers)
    assert_array_equal(chunk.block.weights, numbers + 0.5)
    assert chunk.get_sample_names().tolist() == [f"s{number}" for number in numbers]
    assert_array_equal(chunk.labels.metadata["double"], 2 * numbers)
    assert_array_equal(chunk.build_index(), 10 * numbers)


def test_small_batches_are_joined_with_their_labels():
    censored = build_chunk([2, 3], below_limit_masks={"V1": np.array([False, True])})
    (chunk,) = coalesce_chunks([build_chunk([0, 1]), censored, build_chunk([4])])
    assert_has_rows(chunk, range(5))
    assert_has_rows(chunk.slice_rows(slice(1, 3)), [1, 2])
    taken = chunk.take_rows(np.array([3, 0]))
    assert_has_rows(taken, [3, 0])
    assert taken.labels.below_limit_masks["V1"].tolist() == [True, False]


def test_batches_of_another_type_are_not_cast():
    first, second = coalesce_chunks([build_chunk([0, 1], np.int8), build_chunk([2.5, 300])])
    assert_has_rows(first, [0, 1])
    assert (second.first_row, second.block.values[:, 0].tolist()) == (2, [2.5, 300])


def test_a_stream_that_changes_between_passes_is_refused():
    passes = iter([[build_chunk([0, 1])], [build_chunk([0, 1, 2])]])
    source = BatchSource(lambda: next(passes))
    list(source.iter_chunks())
    with pytest.raises(PcakitError, match="2 rows on one pass and 3 on the next"):
        list(source.iter_chunks())


@pytest.mark.parametrize(("memory", "is_loaded"), [(None, True), ("10MB", False)])
def test_a_wide_dask_array_is_loaded_only_if_it_fits_easily(memory, is_loaded):
    rows = generate_signal(60, 3000, rank=3)
    weights = np.arange(60) % 3
    lazy = pytest.importorskip("dask.array").from_array(rows, (25, 1000))
    model = pcakit.fit(lazy, 2, sample_weight=weights, memory=memory)
    expected = compute_expected_pca(np.repeat(rows, weights, axis=0), "standard")[0]
    assert model.eigenvalues == pytest.approx(expected[:2], rel=1e-5)
    assert (model.convergence.passes == 1) == is_loaded
