"""Start the app on this machine, and clear its files away when it ends."""

import contextlib
import gc
import secrets
import socket
import tempfile
import threading
import webbrowser
from pathlib import Path

import uvicorn

from pcakit.app.history import Input
from pcakit.app.routes import EXAMPLE_PATH, create_app
from pcakit.app.session import Session
from pcakit.app.tasks import Fit
from pcakit.runtime.errors import PcakitError

HOST = "127.0.0.1"
SHUTDOWN_TIMEOUT_SECONDS = 1


def serve_app(path: Path | None, port: int, opens_browser: bool) -> None:
    """Print the address, and serve until interrupted. A `port` of 0 takes any free one."""
    if path and not (path := path.expanduser().absolute()).exists():
        raise PcakitError(f"{path} does not exist.")
    gc.enable()  # the command switches it off, which suits only short runs
    with (
        _listen(port) as listener,
        tempfile.TemporaryDirectory(prefix="pcakit-", ignore_cleanup_errors=True) as name,
        # No input lies below an empty directory, so commands and reports give only files' names.
        contextlib.chdir(tempfile.mkdtemp(dir=name)),
    ):
        session, token = Session(Path(name)), secrets.token_urlsafe(24)
        launch_token = secrets.token_urlsafe(24) if opens_browser else ""
        if path:
            session.open_file(path)
        else:  # load the libraries while the user chooses a file
            session.worker.submit(lambda: Fit(Input(EXAMPLE_PATH), Path(name)))
        config = uvicorn.Config(
            create_app(session, token, launch_token),
            lifespan="off",
            ws="none",
            log_level="warning",
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        )
        address = f"http://{HOST}:{listener.getsockname()[1]}/?token="
        try:
            print(address + token, flush=True)
            if opens_browser:
                _open_browser(address + launch_token)
            uvicorn.Server(config).run([listener])
        except KeyboardInterrupt:
            for job in session.list_pending_jobs():
                job.cancel()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise PcakitError(f"Cannot listen on port {port}: {error}. Leave out --port.") from error


def _open_browser(address: str) -> None:
    # A browser that runs in the terminal would block the server.
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
