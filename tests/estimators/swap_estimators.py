"""A pytest plugin that runs scikit-learn's own tests on pcakit's estimators."""

import sklearn.decomposition

import pcakit.sklearn

for name in ("PCA", "IncrementalPCA", "TruncatedSVD"):
    setattr(sklearn.decomposition, name, getattr(pcakit.sklearn, name))
