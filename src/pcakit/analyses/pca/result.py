"""The numerical results of a PCA: its tables, diagnostics and notes, each computed on first use."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pcakit.analyses.pca.tables.outliers import OutlierTables
from pcakit.analyses.scores.batches import find_batch_cautions
from pcakit.diagnostics.adequacy import Adequacy, assess_fit
from pcakit.diagnostics.associations import factorize_labels
from pcakit.diagnostics.cautions import find_cautions
from pcakit.diagnostics.groups import MAX_GROUPS, GroupTests, compute_group_tests
from pcakit.diagnostics.reliability import SMALL_LOADING, summarize_loadings
from pcakit.diagnostics.retention import RetentionResults, evaluate_rules
from pcakit.diagnostics.rotation import Rotation, rotate
from pcakit.models.pca import Model
from pcakit.preprocessing.levels import format_level
from pcakit.runtime.arrays import Array
from pcakit.runtime.notes import Note, format_count, format_names

if TYPE_CHECKING:
    from pcakit.diagnostics.stability import Stability

MAX_ITEMS = 1000  # a longer table is no questionnaire
VARIABLE_TABLES = ("weights", "loadings", "correlations", "variable_cos2", "variable_contributions")


class PcaResult(OutlierTables):
    @cached_property
    def model(self) -> Model:
        """The model of the kept components, with the limits that new rows are screened against."""
        rotation = self.rotation.to_stored() if self.rotation else None
        return replace(self.screening_model, rotation=rotation, notes=tuple(self.decisions))

    @cached_property
    def retention_results(self) -> RetentionResults:
        return evaluate_rules(self.fitted, self.options)

    @cached_property
    def retention(self) -> pd.DataFrame:
        """How many components each rule keeps; NA where it was skipped or is undecided."""
        return self.retention_results.build_table()

    @property
    def noise_line(self) -> Array | None:
        """Parallel analysis's threshold for each row of `variance`."""
        return self.retention_results.noise_line

    @cached_property
    def group_test_results(self) -> GroupTests | None:
        if not (self.has_rows and self.group and self.has_discrete_groups):
            return None
        column, weights = self.get_column(self.group), self.samples.weights
        column = column if weights is None else column.where(weights > 0)
        codes, labels = factorize_labels(column, sort=True)
        if not 2 <= len(labels) <= min(MAX_GROUPS, int(np.count_nonzero(codes >= 0)) - 1):
            return None
        return compute_group_tests(
            self.fitted.prepared.source,
            self.fitted.model.scaling,
            codes,
            [format_level(label) for label in labels],
            weights,
            is_frequency=self.options.weight_kind == "frequency",
            seed=self.options.seed,
        )

    @property
    def group_tests(self) -> pd.DataFrame | None:
        """PERMANOVA of `group` on the analysed data: the row "overall", then each pair."""
        return self.group_test_results.table if self.group_test_results else None

    def format_loadings(self, threshold: float = SMALL_LOADING, decimals: int = 2) -> pd.DataFrame:
        """Format the loadings for a paper; with `rotate`, the rotated ones.

        Parameters
        ----------
        threshold : float
            Smaller loadings are blank, and their variables do not count towards α.
        decimals : int

        Returns
        -------
        DataFrame of str
            The variables, sorted by their main component, with their communalities; then each
            component's Cronbach's α.
        """
        table = self.summarize_loadings(threshold)
        return table.map(lambda value: "" if np.isnan(value) else f"{value:z.{decimals}f}")

    def summarize_loadings(self, threshold: float = SMALL_LOADING) -> pd.DataFrame:
        """Return the numbers of `format_loadings`, with NaN for a blank."""
        model = self.fitted.model
        loadings = self.rotation.loadings if self.rotation else self.loadings
        deviations = np.sqrt(model.scaling.variances)
        standardized = loadings.div(np.where(deviations > 0, deviations, np.inf), axis=0)
        has_items = model.complete and len(model.weights) <= MAX_ITEMS
        has_items &= not (self.options.robust or self.original_variables.categorical)
        full_model = self.fitted.with_components(model.rank) if has_items else None
        return summarize_loadings(standardized, self.communalities, threshold, full_model)

    @cached_property
    def adequacy(self) -> Adequacy:
        """The Kaiser–Meyer–Olkin measure and Bartlett's test."""
        if self.original_variables.categorical:
            return Adequacy(reason="KMO and Bartlett's test do not apply to categories.")
        return assess_fit(self.fitted, self.options)

    def rotate(self, method: str = "varimax", *, normalize: bool = True) -> Rotation:
        """Rotate the kept components.

        Parameters
        ----------
        method : {"varimax", "promax", "oblimin"}
        normalize : bool
            Whether to apply Kaiser's normalisation.

        Returns
        -------
        Rotation
        """
        rotation = rotate(self.fitted.model, method, normalize=normalize, seed=self.options.seed)
        return replace(
            rotation,
            get_unrotated_scores=lambda rows: self._label_samples(
                self._get_kept_scores(rows), rows
            ),
        )

    def stability(
        self, draws: int = 200, level: float = 0.95, seed: int | None = None
    ) -> "Stability":
        """Compute bootstrap intervals for the kept eigenvalues and loadings.

        Parameters
        ----------
        draws : int
            The number of bootstrap samples.
        level : float
            The coverage of the intervals.
        seed : int, optional
            By default, that of the analysis.

        Returns
        -------
        Stability
        """
        from pcakit.diagnostics.stability import compute_stability

        return compute_stability(self.fitted, self.options, draws, level, seed)

    @cached_property
    def rotation(self) -> Rotation | None:
        """The result of the option `rotate`."""
        return self.rotate(self.options.rotate) if self.options.rotate else None

    @cached_property
    def bootstrap(self) -> "Stability | None":
        """The result of the option `stability`."""
        return self.stability() if self.options.stability else None

    @cached_property
    def decisions(self) -> list[Note]:
        """The notes of the fit itself, which need no further computation."""
        notes, rows = list(self.fitted.model.notes), self.supplementary_rows
        if rows is not None:
            action = f"Projected {format_count(rows.n_rows, 'supplementary row')} that did not "
            action += "shape the model"
            statement = f"{action}: {format_names(rows.get_sample_names().tolist())}."
            notes.append(Note(statement, "prepared", redacted=f"{action}."))
        return notes

    @cached_property
    def notes(self) -> list[Note]:
        retention = self.retention_results
        screening = self.screening if self.has_rows else None
        associations = self.associations if self.has_rows else None
        sample = self.stream_record.sample if self.stream_record else None
        cautions = find_cautions(
            self.fitted, self.options, retention.signal_count, screening, associations, sample
        )
        diagnostics = [*retention.notes, *cautions]
        if self.supplementary_rows and self.prepared_supplementary_rows:
            read_count = len(self.supplementary_rows.labels.notes)
            diagnostics += self.prepared_supplementary_rows.labels.notes[read_count:]
        diagnostics += find_batch_cautions(self) if self.has_rows else []
        diagnostics += self.clusters.notes if self.clusters else []
        return [*self.decisions, *sorted(diagnostics, key=lambda note: note.kind == "skipped")]

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {name: getattr(self, name) for name in ("variance", *VARIABLE_TABLES, "retention")}
        tables["communalities"] = self.communalities.to_frame()
        tables["adequacy"] = self.adequacy.build_table()
        tables["loadings_summary"] = self.summarize_loadings()
        if self.level_scores is not None:
            tables["variable_associations"] = self.variable_associations
            tables["level_scores"] = self.level_scores
        if self.has_rows:
            tables |= self._build_sample_tables()
            tables["outlier_reasons"] = self.outlier_reasons.set_index("sample")
            tables["group_tests"] = self.group_tests
            tables["quantile_profiles"] = self.quantile_profiles
        for name, table in self._supplementary_tables.items():
            tables[name] = table.set_axis(self.supplementary_names)
        for requested in (self.rotation, self.bootstrap):
            tables |= requested.tables() if requested else {}
        return {name: table for name, table in tables.items() if table is not None and len(table)}

    def _build_row_tables(self, rows: slice) -> dict[str, pd.DataFrame]:
        tables = super()._build_row_tables(rows)
        tables["outliers"] = self.screening.build_table(rows)
        tables["sample_cos2"] = self._compute_sample_cos2(rows)
        tables["sample_contributions"] = self._compute_sample_contributions(rows)
        if self.options.n_quantiles:
            tables["quantiles"] = self._get_quantiles(rows).to_frame()
        if self.rotation:
            tables["rotated_scores"] = self.rotation.get_scores(rows)
        return tables
