"""scikit-learn estimators on pcakit's engine."""

from pcakit.sklearn.incremental_pca import IncrementalPCA
from pcakit.sklearn.kernel_pca import KernelPCA
from pcakit.sklearn.pca import PCA
from pcakit.sklearn.pcr import PCR
from pcakit.sklearn.truncated_svd import TruncatedSVD

__all__ = ["PCA", "PCR", "IncrementalPCA", "KernelPCA", "TruncatedSVD"]
