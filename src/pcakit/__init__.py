"""Principal component analysis that is fast, exact and explained.

`fit` gives a model and nothing else; `analyze` gives the whole analysis.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pcakit.runtime.errors import PcakitError, PcakitWarning
from pcakit.runtime.version import __version__

if TYPE_CHECKING:
    from pcakit.analyses.analyze import analyze
    from pcakit.analyses.explanation.explain import explain
    from pcakit.analyses.monitoring.monitor import monitor
    from pcakit.analyses.pca.analysis import Analysis
    from pcakit.analyses.regression.regress import regress
    from pcakit.diagnostics.adequacy import adequacy
    from pcakit.diagnostics.comparison import compare_models
    from pcakit.diagnostics.rotation import rotate
    from pcakit.fitting.fit import fit
    from pcakit.fitting.from_matrix import from_matrix
    from pcakit.fitting.kernel.fit import fit_kernel
    from pcakit.models.loading import load
    from pcakit.models.pca import Model
    from pcakit.runtime.progress import report_progress

# Each name is imported on first use, so that a fit never waits for pandas or Matplotlib.
_MODULES = {
    "Analysis": "analyses.pca.analysis",
    "Model": "models.pca",
    "adequacy": "diagnostics.adequacy",
    "analyze": "analyses.analyze",
    "compare_models": "diagnostics.comparison",
    "explain": "analyses.explanation.explain",
    "fit": "fitting.fit",
    "fit_kernel": "fitting.kernel.fit",
    "from_matrix": "fitting.from_matrix",
    "load": "models.loading",
    "monitor": "analyses.monitoring.monitor",
    "regress": "analyses.regression.regress",
    "report_progress": "runtime.progress",
    "rotate": "diagnostics.rotation",
}

__all__ = [
    "Analysis",
    "Model",
    "PcakitError",
    "PcakitWarning",
    "__version__",
    "adequacy",
    "analyze",
    "compare_models",
    "explain",
    "fit",
    "fit_kernel",
    "from_matrix",
    "load",
    "monitor",
    "regress",
    "report_progress",
    "rotate",
]


def __getattr__(name: str) -> Any:
    if name in ("scanpy", "sklearn"):
        return import_module(f"pcakit.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'pcakit' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"pcakit.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
