"""Files read by the workers of a Dask cluster, one file to a task."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from pcakit.backends.block import Block
from pcakit.runtime.advice import Remedy
from pcakit.runtime.errors import PcakitError, import_extra
from pcakit.schema.table import CellConventions, UnknownLimitError
from pcakit.sources.source import ChunkMapper, MemorySource, Merge, RowCountCheck, RowSource

CONNECT_TIMEOUT_SECONDS = 10


class ClusterFiles(RowSource):
    """`files` is the same rows read in this process, for the passes that the client makes.

    `split` gives a function for each file that opens it on a worker, under given conventions.
    """

    def __init__(
        self,
        files: RowSource,
        split: Callable[[CellConventions], Sequence[Callable[[], RowSource]]],
        address: str,
    ) -> None:
        self.files, self.split, self.address = files, split, address
        self.mappers: tuple[ChunkMapper, ...] = ()
        self._set_local(files)

    def _set_local(self, local: RowSource) -> None:
        """`local` is `files` after the mappers."""
        self.local, self.n_columns, self.first_block = local, local.n_columns, local.first_block
        self.n_rows, self.estimated_rows = local.n_rows, local.estimated_rows
        self.labels = replace(local.labels, conventions=self.files.labels.conventions)

    def iter_chunks(self) -> Iterator[MemorySource]:
        return self.local.iter_chunks()

    def map_chunks(self, mapper: ChunkMapper) -> "ClusterFiles":
        mapped = copy(self)
        mapped.mappers, mapped.passes = (*self.mappers, mapper), 0
        mapped._set_local(self.local.map_chunks(mapper))
        return mapped

    def map_numbered_chunks(
        self, mapper: ChunkMapper, check_row_count: RowCountCheck | None = None
    ) -> RowSource:
        raise PcakitError(
            "The workers of a cluster read each file separately, so weights and groups must be "
            "columns of the files.",
            remedies=[Remedy("to read the files in this process", scheduler=None)],
        )

    def fold[Result](
        self, function: Callable[[Block], Result], merge: Merge[Result], threaded: bool = True
    ) -> Result:
        self.passes += 1
        try:
            return self._fold_on_workers(function, merge)
        except UnknownLimitError:
            # The value of <LOD depends on every file, so the client reads them once to find it.
            deque(self.files.iter_chunks(), maxlen=0)
            self._set_local(self.local)
            return self._fold_on_workers(function, merge)

    def _fold_on_workers[Result](
        self, function: Callable[[Block], Result], merge: Merge[Result]
    ) -> Result:
        distributed = import_extra("distributed", "dask")
        from dask.delayed import delayed

        from pcakit.sources.dask_source import merge_in_tree

        labels = self.files.labels
        openers = self.split(labels.conventions or CellConventions(units=labels.units))
        job = delayed((self.mappers, function, merge), traverse=False)
        try:
            client = distributed.Client(
                self.address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise PcakitError(
                f"Cannot reach a Dask scheduler at {self.address}: {error}.",
                hint="Check the address in {scheduler}.",
            ) from error
        with client:
            tasks = [delayed(_fold_file)(job, opener) for opener in openers]
            return merge_in_tree(tasks, merge, client)


def _fold_file(job: tuple[Any, ...], open_file: Callable[[], RowSource]) -> Any:
    mappers, function, merge = job
    source = open_file()
    for mapper in mappers:
        source = source.map_chunks(mapper)
    return source.fold(function, merge)
