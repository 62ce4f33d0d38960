"""Stream the rows of a file through a model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from pcakit.reports.output.csv_files import to_series
from pcakit.reports.output.score_files import ScoreChunk, get_score_format, print_scores
from pcakit.reports.output.single_files import check_file_replaceable
from pcakit.runtime.atomic import open_atomically
from pcakit.runtime.notes import Note, format_count


class Scorer:
    """Scores new rows once, and counts them and their flags as it goes."""

    def __init__(self, model: Any, data: Any, keywords: dict[str, Any]) -> None:
        self.model, self.source = model, model.preprocessor.open(data, keywords)
        self.row_count = 0
        self.flag_counts = Counter[str]()
        self.chunk_notes: dict[Note, None] = {}  # such as unseen levels, which any chunk may have

    @property
    def notes(self) -> list[Note]:
        return list(dict.fromkeys([*self.source.labels.notes, *self.chunk_notes]))

    @property
    def summary(self) -> str:
        flags = "".join(f"; {count:,} {name}" for name, count in self.flag_counts.items())
        return f"Scored {format_count(self.row_count, 'row')}{flags}."

    def print_csv(self) -> None:
        print_scores(self._iter_chunks(keep_precision=False))

    def write_file(self, path: Path, input_paths: Sequence[str], overwrite: bool = False) -> None:
        score_format = get_score_format(path)
        chunks = self._iter_chunks(keep_precision=not score_format.is_text)
        first = next(chunks)
        check_file_replaceable(
            path,
            input_paths,
            overwrite,
            "a table of scores as pcakit writes it",
            lambda path: score_format.holds_only_scores(path, len(first.labels)),
        )
        with open_atomically(path) as file:
            score_format.write(file, chain([first], chunks))

    def _iter_chunks(self, keep_precision: bool) -> Iterator[ScoreChunk]:
        """With `keep_precision`, single-precision rows give single-precision scores."""
        for chunk in self.source.iter_chunks():
            columns = self.model.compute_output_columns(chunk)
            outputs = {name: to_series(values) for name, values in columns.items()}
            is_single = keep_precision and chunk.block.is_single
            for name, values in outputs.items():
                if values.dtype == pl.Boolean:
                    self.flag_counts[name] += int(values.sum())
                elif is_single and values.dtype.is_float():
                    outputs[name] = values.cast(pl.Float32)
            self.row_count += chunk.n_rows
            self.chunk_notes |= {n: None for n in chunk.labels.notes if n.kind == "prepared"}
            yield ScoreChunk(_get_label_columns(chunk), outputs)


def _get_label_columns(chunk: Any) -> dict[str, pl.Series]:
    labels = chunk.labels
    if labels.id_columns:
        return {name: to_series(labels.metadata[name]) for name in labels.id_columns}
    samples = chunk.get_sample_names() if labels.samples is None else labels.samples
    return {labels.sample_heading or "sample": to_series(samples)}
