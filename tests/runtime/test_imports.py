"""A first small fit waits only for the modules that it runs."""

import subprocess
import sys

DEFERRED_MODULES = {
    "pcakit.fitting.matrix",
    "pcakit.fitting.steps.pipeline",
    "pcakit.models.screening",
    "pcakit.readers.cells",
    "pcakit.readers.headings",
    "threadpoolctl",
}


def test_a_small_fit_defers_the_readers_and_the_steps():
    program = "import sys, numpy, pcakit; pcakit.fit(numpy.eye(20, 4), 2); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not DEFERRED_MODULES & set(loaded)
