"""The tables of a principal component regression, each computed on first use."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pcakit.analyses.result import Result
from pcakit.diagnostics.samples import Samples, measure_samples
from pcakit.fitting.regression.fit import RegressionFit
from pcakit.models.pca import get_component_names
from pcakit.models.regression import RegressionModel
from pcakit.options import Options
from pcakit.runtime.arrays import Array


class RegressionResult(Result):
    """With one target, a table that has a column for each target is a Series."""

    subcommand = "regress"

    def __init__(
        self, fitted: RegressionFit, options: Options, data: Any, array_arguments: Sequence[str]
    ) -> None:
        assert fitted.validation is not None
        super().__init__(options, data, array_arguments)
        self.fitted, self.validation = fitted, fitted.validation
        self.n_components, self.targets = self.model.n_components, list(self.model.targets)
        self.predict, self.screen = self.model.predict, self.model.screen

    @property
    def model(self) -> RegressionModel:
        return self.fitted.model

    @property
    def row_count(self) -> int:
        return len(self.fitted.targets)

    @cached_property
    def samples(self) -> Samples:
        pca, source = self.model.pca, self.fitted.prepared.source
        return measure_samples(source, pca.scaling, pca.weights, pca.n_components)

    @cached_property
    def coefficients(self) -> Any:
        """The change in the target for one unit of each variable, after any preprocessing."""
        return self._label_targets(self.model.coefficients, self._variable_index)

    @cached_property
    def standardized_coefficients(self) -> Any:
        """The change for one standard deviation of each variable, so that they can be compared."""
        return self.coefficients.mul(self.model.pca.scaling.sd, axis=0)

    @property
    def intercept(self) -> Any:
        """A number, or a Series for several targets."""
        value = self.model.intercept
        return pd.Series(value, self.targets, name="intercept") if np.ndim(value) else float(value)

    @cached_property
    def rmsecv(self) -> Any:
        """The root mean squared error of rows that were left out, for 1, 2, … components."""
        errors = self.validation.errors
        return self._label_targets(errors, pd.RangeIndex(1, len(errors) + 1, name="components"))

    @cached_property
    def performance(self) -> pd.DataFrame:
        """For each target: the errors in the fit, in cross-validation, and with no predictors."""
        validation, observed = self.validation, self.fitted.targets
        mean = np.average(observed, axis=0, weights=validation.counts)
        target_sd = validation.compute_rmse(np.broadcast_to(mean, observed.shape))
        training_error = validation.compute_rmse(self.model.predictions(self.samples.scores))
        validation_error = validation.errors[self.n_components - 1]
        columns = {
            "rmse": training_error,
            "r2": 1 - (training_error / target_sd) ** 2,
            "rmsecv": validation_error,
            "q2": 1 - (validation_error / target_sd) ** 2,
            "rmsecv_of_mean": validation.compute_rmse(validation.baseline),
        }
        return pd.DataFrame(columns, pd.Index(self.targets, name="target"))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Each sample's observed, fitted and cross-validated values, and its fold."""
        return self.row_tables(slice(None))["predictions"].set_axis(self.samples.index)

    def describe_folds(self) -> str:
        """Return a phrase such as '10-fold cross-validation'."""
        folds = self.validation.folds
        if len(folds) == len(folds.order):
            return "leave-one-out cross-validation"
        text = f"{len(folds):,}-fold cross-validation"
        group = self.options.cv_group or ("group" if "cv_group" in self.array_arguments else "")
        return f"{text}, with each {group} kept in one fold" if group else text

    def tables(self) -> dict[str, pd.DataFrame]:
        intercept = pd.DataFrame(
            [np.atleast_1d(self.model.intercept)], ["(intercept)"], self.targets
        )
        coefficients = pd.concat([intercept, pd.DataFrame(self.coefficients)])
        names = get_component_names(self.n_components)
        return {
            "performance": self.performance,
            "rmsecv": pd.DataFrame(self.rmsecv),
            "coefficients": coefficients.rename_axis("variable"),
            "standardized_coefficients": pd.DataFrame(self.standardized_coefficients),
            "weights": pd.DataFrame(self.model.pca.weights, self._variable_index, names),
        }

    def row_tables(self, rows: slice) -> dict[str, pd.DataFrame]:
        scores, index = self.samples.scores[rows], self.samples.get_file_index(rows)
        values_by_kind = {
            "observed": self.fitted.targets[rows],
            "fitted": self.model.predictions(scores),
            "cross_validated": self.validation.predictions[rows, self.n_components - 1],
        }
        columns = {
            f"{target}_{kind}" if len(self.targets) > 1 else kind: values[:, target_index]
            for target_index, target in enumerate(self.targets)
            for kind, values in values_by_kind.items()
        }
        columns["fold"] = self.validation.folds.get_labels()[rows] + 1
        return {
            "predictions": pd.DataFrame(columns, index),
            "scores": pd.DataFrame(scores, index, get_component_names(self.n_components)),
        }

    @property
    def _variable_index(self) -> pd.Index:
        return pd.Index(self.model.variables, name="variable")

    def _label_targets(self, values: Array, index: pd.Index) -> Any:
        frame = pd.DataFrame(values.reshape(len(index), -1), index, self.targets)
        return frame if len(self.targets) > 1 else frame.iloc[:, 0]
