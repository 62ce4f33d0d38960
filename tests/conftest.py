"""Fixtures shared by every test."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"


def get_shared_directory(name):
    """A directory of test data outside the project: required in CI, optional elsewhere."""
    directory = SHARED_DIRECTORY / name
    if not directory.is_dir():
        message = f"The test data is not at ../shared/{name}"
        if os.environ.get("CI"):
            pytest.fail(message)
        pytest.skip(message)
    return directory


@pytest.fixture(scope="session")
def reference():
    """Real tables with R's answers."""
    return get_shared_directory("reference")


@pytest.fixture(scope="session")
def real():
    """Real tables for judging the defaults."""
    return get_shared_directory("real")


@pytest.fixture(scope="session")
def cases():
    """Small tables in the layouts of published files."""
    return get_shared_directory("cases")


@pytest.fixture
def cuda():
    """The name of a CUDA device: a card where there is one, else an emulation."""
    if pytest.importorskip("torch").cuda.is_available():
        yield "cuda"
        return
    from emulated_cuda import emulate_cuda

    with emulate_cuda():
        yield "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    pytest.importorskip("torch")
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture(scope="module")
def browser():
    """Module-scoped, because Playwright holds the thread's event loop while it is open."""
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
