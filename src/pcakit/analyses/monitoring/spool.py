"""A table with a row for each sample, which moves to a temporary file once it is large."""

import pandas as pd

from pcakit.diagnostics.samples_storage import PageStore

MAX_RESIDENT_ROWS = 1 << 18


class FrameSpool(PageStore):
    """Consecutive frames, appended once and read any number of times."""

    def __init__(self) -> None:
        super().__init__(MAX_RESIDENT_ROWS)

    def read(self, rows: slice) -> pd.DataFrame:
        start, stop, _ = rows.indices(self.row_count)
        spans = enumerate(zip(self.page_starts, self.page_starts[1:], strict=False))
        frames = [
            self.read_page(number).iloc[max(start - first, 0) : stop - first]
            for number, (first, end) in spans
            if first <= stop and start <= end
        ]
        return pd.concat(frames) if len(frames) > 1 else frames[0]
