"""Image files are rendered by another process, so that Matplotlib's slow import and its drawing
overlap the analysis and the other outputs. It is a subprocess, since multiprocessing would import
the user's `__main__` again.

This module imports nothing slow: the command uses it before it loads NumPy.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING

from pcakit.runtime.errors import PcakitError

if TYPE_CHECKING:
    from pcakit.charts.chart import Drawing

SERVER_MODULE = "pcakit.charts.renderers.image_server"


class ImageClient:
    """A process that renders one batch of drawings."""

    def __init__(self) -> None:
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            "MPLBACKEND": "agg",
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONUNBUFFERED": "",  # an unbuffered write that is interrupted loses its remainder
        }
        self._process = subprocess.Popen(
            # With -P, a file in the working directory cannot shadow a library.
            [sys.executable, "-P", "-m", SERVER_MODULE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C reaches only this process, which then calls `close`
        )
        self._sender: threading.Thread | None = None

    def render_images(self, requests: Sequence[tuple["Drawing", str]]) -> Iterator[bytes]:
        """Start to render each drawing as "png", "svg" or "pdf". The iterator waits for each."""
        from pcakit.charts.chart import map_charts

        # Only a page uses the positions, which can be gigabytes.
        batch = [
            (map_charts(drawing, lambda chart: replace(chart, sample_positions=None)), file_format)
            for drawing, file_format in requests
        ]
        # A write blocks until the server has loaded Matplotlib.
        self._sender = threading.Thread(target=self._send_bytes, args=[pickle.dumps(batch)])
        self._sender.start()
        return (self._receive_image() for _ in batch)

    def close(self) -> None:
        self._process.kill()
        if self._sender:
            self._sender.join()
        with suppress(OSError), self._process:  # closes the pipes, and waits
            pass

    def _send_bytes(self, data: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError):  # the server has ended, which `_receive_image` reports
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def _receive_image(self) -> bytes:
        assert self._process.stdout
        try:
            response = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError) as error:
            if not isinstance(error, EOFError):  # it may be blocked on the rest of its output
                self._process.kill()
            status = self._process.wait()
            raise PcakitError(
                f"The process that draws figures ended with status {status}."
            ) from None
        if isinstance(response, Exception):
            raise response
        return response


_active_client: ContextVar[ImageClient | None] = ContextVar("image_client", default=None)


@contextmanager
def open_image_client() -> Iterator[ImageClient]:
    """A client whose processes end with the block. Enter this early, so that Matplotlib loads in
    the meantime: a nested block gets the same client."""
    if client := _active_client.get():
        yield client
        return
    client = ImageClient()
    token = _active_client.set(client)
    try:
        yield client
    finally:
        _active_client.reset(token)
        client.close()
