"""The verdicts on a PCA's fitted and supplementary rows, and the variables behind them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pcakit.analyses.pca.tables.components import PcaTables, compute_shares
from pcakit.analyses.pca.tables.reasons import COLUMNS, Contributions, group_contributions
from pcakit.analyses.scores.result import ALL_ROWS
from pcakit.diagnostics.monitoring.calibration import calibrate_alarms, choose_segment_rows
from pcakit.diagnostics.monitoring.contributions import build_contribution_table
from pcakit.diagnostics.screening import (
    Screening,
    compute_contributions,
    compute_excesses,
    find_sample_index,
)
from pcakit.fitting.excerpts import read_rows
from pcakit.fitting.limits.calibration import Calibration
from pcakit.fitting.pca import PcaFit
from pcakit.fitting.retention.missing import get_incomplete_stream, get_missing_mask
from pcakit.fitting.rows import get_prepared_rows
from pcakit.models.pca import Model, get_component_names
from pcakit.models.screening import Distances, measure_complete_rows, screen_chunk, to_nullable
from pcakit.options import Options
from pcakit.runtime.arrays import Array
from pcakit.runtime.errors import PcakitError
from pcakit.sources.source import MemorySource

MAX_EXPLAINED_CELLS = 1 << 23  # of the flagged rows that get reasons
MIN_EXPLAINED_ROWS = 5


class OutlierTables(PcaTables):
    """`supplementary_rows` are as they were read, before any preprocessing."""

    def __init__(
        self,
        fitted: PcaFit,
        options: Options,
        data: Any = None,
        array_arguments: Sequence[str] = (),
        group: str | None = None,
        supplementary_rows: MemorySource | None = None,
    ) -> None:
        super().__init__(fitted, options, data, array_arguments, group)
        self.supplementary_rows = supplementary_rows

    @cached_property
    def calibration(self) -> Calibration:
        prepared = self.fitted.prepared
        return Calibration(
            self.fitted.model,
            prepared.source if self.has_rows else None,
            self.options,
            get_missing_mask(prepared),
            get_incomplete_stream(prepared),
            self._measure_complete_rows,
        )

    def _measure_complete_rows(self) -> Distances:
        """From the pass that scores the rows."""
        if self.stream_record:
            return self.stream_record.distances
        rows, scores = get_prepared_rows(self.fitted.prepared), self._get_kept_scores(ALL_ROWS)
        return measure_complete_rows(self.fitted.model, rows, scores, self.samples.q)

    @cached_property
    def screening_model(self) -> Model:
        """The model with the limits and alarm limits for new rows."""
        model = replace(self.fitted.model, limits=self.calibration.new_row_limits)
        if not self.has_rows:
            return model
        prepared = self.fitted.prepared
        if self.stream_record:
            segments = self.stream_record.segments.values
        else:
            segments = read_rows(prepared.source, choose_segment_rows(prepared.source))
        return replace(model, alarm_limits=calibrate_alarms(model, prepared, segments))

    @cached_property
    def screening(self) -> Screening:
        return Screening(self.calibration, self.samples)

    @cached_property
    def outliers(self) -> pd.DataFrame:
        """Each sample's T² and Q, their limits, and its verdict."""
        return self.screening.build_table(ALL_ROWS)

    @cached_property
    def outlier_reasons(self) -> pd.DataFrame:
        """The variables that count most against each flagged sample, worst sample first."""
        max_count = max(MAX_EXPLAINED_CELLS // len(self.fitted.model.weights), MIN_EXPLAINED_ROWS)
        rows = self.screening.flagged.worst[:max_count]
        if not len(rows):
            return pd.DataFrame(columns=COLUMNS)
        contributions = self.compute_contributions(rows)
        return contributions.build_reasons(self.samples.names[rows], self.is_q_worse(rows))

    def is_q_worse(self, rows: Array) -> Array:
        """Whether Q is a larger multiple of its limit than T² is, for these row positions."""
        t2_excess, q_excess = compute_excesses(self.screening.compute_columns(rows))
        return q_excess > t2_excess

    def compute_contributions(self, rows: Array) -> Contributions:
        """Split the T² and Q of the rows at these distinct positions among the variables."""
        parts = self.screening.compute_contributions(rows)
        statuses = self.unmeasured_cells.find_reasons(rows)
        return group_contributions(
            self.fitted.model, self.original_variables, parts, statuses, self.samples.extremes
        )

    def contributions(self, sample: Any) -> pd.DataFrame:
        """Split a sample's T² and Q among the variables.

        Parameters
        ----------
        sample : label
            The sample's name.

        Returns
        -------
        DataFrame
            For each variable: its part of `t2` and of `q`, its `value`, and the value that the
            kept components rebuild, `expected`. A supplementary row has the reconstruction-based
            `contribution`, `deviation` and `expected` of `monitor`, largest first.
        """
        if (row := self._find_supplementary_row(sample)) is None:
            return self.contributions_at(self.find_sample(sample))
        model = self.screening_model
        parts = compute_contributions(model, row)
        distances = pd.DataFrame(
            {name: parts[name][0] for name in ("t2", "q")}, self._variable_index
        )
        table = distances.join(build_contribution_table(model, row[0]), how="right")
        return self.original_variables.collapse_contributions(table)

    def _find_supplementary_row(self, sample: Any) -> Array | None:
        """The prepared values, as one row, of the supplementary row with this name or label."""
        if (rows := self.prepared_supplementary_rows) is None:
            return None
        for labels in (rows.build_name_index(), rows.build_index()):
            if sample in labels or str(sample) in labels:
                return rows.block.take_rows(
                    np.array([find_sample_index(labels, sample)])
                ).to_numpy()
        return None

    def find_sample(self, sample: Any) -> int:
        """Return the position of the sample with this name, or this label in `scores`."""
        names = self.samples.names[:]
        return find_sample_index(names if sample in names else self.samples.index, sample)

    def contributions_at(self, position: int) -> pd.DataFrame:
        """Return `contributions` for the sample at `position`, which counts from 0."""
        row_count = self.samples.count
        if not isinstance(position, int | np.integer) or not -row_count <= position < row_count:
            raise PcakitError(f"There is no row at {position!r}. Use 0 to {row_count - 1:,}.")
        return self.compute_contributions(np.array([position % row_count])).build_sample_table()

    @cached_property
    def prepared_supplementary_rows(self) -> MemorySource | None:
        rows = self.supplementary_rows
        return None if rows is None else self.fitted.model.preprocessor.apply(rows)

    @cached_property
    def _supplementary_tables(self) -> dict[str, pd.DataFrame]:
        if (rows := self.prepared_supplementary_rows) is None:
            return {}
        model, index = self.screening_model, rows.build_index()
        scores, verdicts = screen_chunk(model, rows)
        cos2 = compute_shares(scores**2, np.sum(scores**2, axis=1) + verdicts["q"])
        cos2[np.isnan(scores)] = np.nan
        names = get_component_names(model.n_components)
        return {
            "supplementary_scores": pd.DataFrame(scores * model.score_factors, index, names),
            "supplementary_cos2": pd.DataFrame(cos2, index, names),
            "supplementary_outliers": pd.DataFrame(to_nullable(verdicts), index),
        }

    @property
    def supplementary_names(self) -> pd.Index:
        """The supplementary rows' labels in charts, sentences and files."""
        if self.supplementary_rows is None:
            return pd.Index([])
        names = self.supplementary_rows.build_name_index()
        index = self.supplementary_rows.build_index()
        return index if index.nlevels > 1 else names.rename(names.name or "sample")

    @property
    def supplementary_scores(self) -> pd.DataFrame | None:
        """The scores of the supplementary rows."""
        return self._supplementary_tables.get("supplementary_scores")

    @property
    def supplementary_cos2(self) -> pd.DataFrame | None:
        """`sample_cos2` for the supplementary rows."""
        return self._supplementary_tables.get("supplementary_cos2")

    @property
    def supplementary_outliers(self) -> pd.DataFrame | None:
        """`outliers` for the supplementary rows, against the limits for new rows."""
        return self._supplementary_tables.get("supplementary_outliers")
