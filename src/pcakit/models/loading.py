"""Bind the records of the model file to the classes that hold them in memory."""

import os
from typing import Any

from pcakit.models.kernel import Expansion, KernelModel
from pcakit.models.kernel_function import Kernel
from pcakit.models.limits import AlarmLimits, Limits
from pcakit.models.pca import Model
from pcakit.models.regression import RegressionModel
from pcakit.models.rotation import StoredRotation
from pcakit.options.scaling import create_scaling_rule
from pcakit.preprocessing.batches import BatchCentering
from pcakit.preprocessing.categories import CategoryEncoding
from pcakit.preprocessing.imputer import Imputer
from pcakit.preprocessing.input_schema import InputSchema
from pcakit.preprocessing.normalization import RowNormalization
from pcakit.preprocessing.preprocessor import Preprocessor
from pcakit.preprocessing.steps import ColumnSelection, Logarithm, Smoothing
from pcakit.reductions.scaling import Scaling
from pcakit.runtime.arrays import Array
from pcakit.schema.labels import AxisLabels
from pcakit.schema.sample_size import SampleSize
from pcakit.schema.table import CellConventions
from pcakit.serialization.archive import read_model
from pcakit.serialization.codec import Constructors
from pcakit.solvers.solution import Convergence


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, with this release or an earlier one.

    Parameters
    ----------
    path : str or path-like
        The .npz file.

    Returns
    -------
    Model, KernelModel or RegressionModel

    Raises
    ------
    PcakitError
        If the file is missing or damaged, or has a newer format.
    """
    return read_model(path, CONSTRUCTORS)


def _create_scaling(
    method: str, indicator_count: int, variable_weights: Array | None, **statistics: Any
) -> Scaling:
    return Scaling(create_scaling_rule(method, indicator_count, variable_weights), **statistics)


CONSTRUCTORS: Constructors = {
    "pca": Model,
    "regression": RegressionModel,
    "kernel": KernelModel,
    "kernel_function": Kernel,
    "expansion": Expansion,
    "scaling": _create_scaling,
    "convergence": Convergence,
    "imputer": Imputer,
    "limits": Limits,
    "alarm_limits": AlarmLimits,
    "sample_size": SampleSize,
    "rotation": StoredRotation,
    "preprocessor": Preprocessor,
    "input": InputSchema,
    "conventions": CellConventions,
    "column_labels": AxisLabels.from_arrays,
    "logarithm": Logarithm,
    "row_normalization": RowNormalization,
    "smoothing": Smoothing,
    "batch_centering": BatchCentering,
    "column_selection": ColumnSelection,
    "category_encoding": CategoryEncoding,
}
