"""The estimators under scikit-learn's checks and scikit-learn's tests of its classes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.utils import estimator_checks

from pcakit.sklearn import PCA, PCR, IncrementalPCA, KernelPCA, TruncatedSVD

ESTIMATORS = [PCA(), PCA(2, whiten=True, scale="standard"), IncrementalPCA(), TruncatedSVD()]
ESTIMATORS += [PCR(), PCR(1), KernelPCA(), KernelPCA(2, kernel="rbf")]


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator_class", [PCA, IncrementalPCA, TruncatedSVD])
@pytest.mark.parametrize(
    "check_name",
    [
        "dataframe_column_names_consistency",
        "transformer_get_feature_names_out",
        "transformer_get_feature_names_out_pandas",
        "get_feature_names_out_error",
        "param_validation",
        "set_output_transform",
        "set_output_transform_pandas",
        "set_output_transform_polars",
        "global_output_transform_pandas",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_names_and_set_output(estimator_class, check_name):
    getattr(estimator_checks, f"check_{check_name}")(estimator_class.__name__, estimator_class())


def test_scikit_learn_suites(tmp_path):
    """Deselected: the tests of which solver "auto" names, which is private."""
    modules = ["test_pca", "test_incremental_pca", "test_truncated_svd"]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "swap_estimators"]
    command += ["-p", "no:cacheprovider", "--pyargs"]
    command += [f"sklearn.decomposition.tests.{module}" for module in modules]
    command += ["-k", "not test_pca_svd_solver_auto and not auto-3-n_components"]
    search_path = [str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(search_path)}
    result = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:]
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) > 280
