"""Per-sample arrays and labels that grow a chunk at a time, and spill to temporary files."""

import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from pcakit.runtime.arrays import Array
from pcakit.runtime.atomic import translate_write_errors
from pcakit.runtime.memory import get_memory_budget
from pcakit.runtime.threads import split_range

MAX_RESIDENT_BYTES = 128 << 20
MAX_RESIDENT_LABELS = 100_000
LABELS_PER_PAGE = 1 << 14


class ArrayStore:
    """Several float64 arrays, in memory while they are small and then mapped from files."""

    def __init__(self, memory: int | None) -> None:
        self._free_bytes = min(MAX_RESIDENT_BYTES, get_memory_budget(memory) // 8)
        self._pending: list[Sequence[Array]] = []
        self._files: list[IO[bytes]] = []
        self._shapes: list[tuple[int, ...]] = []

    def append(self, *arrays: Array) -> None:
        self._pending.append(arrays)
        self._shapes = [(-1, *array.shape[1:]) for array in arrays]
        self._free_bytes -= sum(array.nbytes for array in arrays)
        if self._free_bytes < 0:
            with translate_write_errors(tempfile.gettempdir()):
                self._files = self._files or [tempfile.TemporaryFile() for _ in arrays]  # noqa: SIM115
                while self._pending:
                    for file, array in zip(self._files, self._pending.pop(0), strict=True):
                        file.write(np.ascontiguousarray(array).data)
                        file.flush()

    def join(self) -> list[Array]:
        if not self._files:
            return [np.concatenate(parts) for parts in zip(*self._pending, strict=True)]
        mapped = []
        for file, shape in zip(self._files, self._shapes, strict=True):
            with file:
                mapped.append(np.asarray(np.memmap(file, np.float64, "r")).reshape(shape))
        return mapped


class PageStore:
    """Consecutive pages of rows. Those past `max_resident_rows` are pickled to a temporary file.

    The file is anonymous, so nothing but this object writes what it unpickles.
    """

    def __init__(self, max_resident_rows: int) -> None:
        self.page_starts = [0]  # the row at which each page starts, and the row count
        self._max_resident_rows = max_resident_rows
        self._pages: list[Any] = []  # each page, or its offset in the file
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    @property
    def row_count(self) -> int:
        return self.page_starts[-1]

    def append_page(self, page: Any, can_spill: bool = True) -> None:
        self.page_starts.append(self.row_count + len(page))
        if not can_spill or self.row_count <= self._max_resident_rows:
            self._pages.append(page)
            return
        with translate_write_errors(tempfile.gettempdir()):
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._pages.append(self._file.seek(0, os.SEEK_END))
            pickle.dump(page, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()

    def read_page(self, number: int) -> Any:
        page = self._pages[number]
        if self._file is None or not isinstance(page, int):
            return page
        with self._lock:
            self._file.seek(page)
            return pickle.load(self._file)


class StoredIndex(PageStore):
    """Labels that are indexed like a pandas index, and read a page at a time."""

    def __init__(self) -> None:
        super().__init__(MAX_RESIDENT_LABELS)

    def append(self, labels: pd.Index) -> None:
        self.dtype, self.name, self.nlevels = labels.dtype, labels.name, labels.nlevels
        for rows in split_range(len(labels), LABELS_PER_PAGE):
            page = labels[rows].remove_unused_levels() if labels.nlevels > 1 else labels[rows]
            self.append_page(page, can_spill=labels.dtype.kind == "O")

    def finish(self) -> "pd.Index | StoredIndex":
        """Return an ordinary index if the labels are numbers, times or few."""
        return self if self._file else self._pages[0].append(self._pages[1:])

    def __len__(self) -> int:
        return self.row_count

    def __getitem__(self, rows: int | slice | Array) -> Any:
        if isinstance(rows, int | np.integer):
            return self[np.array([rows])][0]
        indices = np.arange(*rows.indices(self.row_count)) if isinstance(rows, slice) else rows
        order = np.argsort(indices, kind="stable")
        ordered, starts = np.asarray(indices)[order], self.page_starts
        bounds = np.searchsorted(ordered, starts)
        parts = [
            self.read_page(page)[ordered[bounds[page] : bounds[page + 1]] - starts[page]]
            for page in np.flatnonzero(np.diff(bounds)).tolist() or [0]
        ]
        return parts[0].append(parts[1:])[np.argsort(order, kind="stable")]
