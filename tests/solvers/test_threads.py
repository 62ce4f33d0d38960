"""Thread limits are respected and left as found, also when fits run side by side."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from known import generate_signal
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import pcakit
from pcakit.runtime.threads import get_thread_count, map_in_threads, raise_if_cancelled


def get_thread_limits():
    return [library["num_threads"] for library in threadpool_info()]


def test_a_limit_of_one_starts_no_thread(monkeypatch):
    rows = generate_signal(30_000, 40)
    with threadpool_limits(1):
        monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread started"))
        pcakit.fit(rows, 3).transform(rows)
        assert set(get_thread_limits()) == {1}


@pytest.mark.parametrize("solver", ["covariance", "krylov"])
def test_fits_side_by_side(solver):
    rows, before = generate_signal(20_000, 60), get_thread_limits()
    alone = pcakit.fit(rows, 3, solver=solver)
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: pcakit.fit(rows, 3, solver=solver), range(12)))
    for model in models:
        assert_array_equal(model.weights, alone.weights)
    assert get_thread_limits() == before


def test_limits_are_restored_after_an_error():
    rows, before = generate_signal(20_000, 60), get_thread_limits()
    rows[-1, 0] = np.inf
    with pytest.raises(pcakit.PcakitError):
        pcakit.fit(rows)
    assert get_thread_limits() == before


def test_an_interrupt_stops_the_other_threads():
    if get_thread_count() < 2:
        pytest.skip("needs two cores")

    def work(item):
        while item:
            raise_if_cancelled()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        map_in_threads(work, [0, 1])
