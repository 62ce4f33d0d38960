"""An app on a port of its own, a client for it, and its page in a browser."""

import socket
import threading

import httpx
import pytest
import uvicorn

from pcakit.app.routes import create_app
from pcakit.app.session import Session

TOKEN = "test-token"


@pytest.fixture
def session(tmp_path):
    (tmp_path / "uploads").mkdir()
    return Session(tmp_path / "uploads")


@pytest.fixture
def origin(session):
    server = uvicorn.Server(uvicorn.Config(create_app(session, TOKEN), log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture
def client(origin):
    with httpx.Client(base_url=f"{origin}/{TOKEN}/", trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
def page(browser, origin):
    """The start page. A script error, or a request to another origin, fails the test."""
    problems = []
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.on("pageerror", problems.append)
    page.on("request", lambda request: origin in request.url or problems.append(request.url))
    page.goto(f"{origin}/?token={TOKEN}")
    page.wait_for_selector("#start")  # the scripts show it once they listen for events
    yield page
    page.close()
    assert problems == []
