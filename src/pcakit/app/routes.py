"""The HTTP interface between the page and the session."""

import json
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
)
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from pcakit.app.controls import DECLARATIONS, describe_panels
from pcakit.app.security import AccessMiddleware
from pcakit.app.session import Session
from pcakit.app.state import describe_session
from pcakit.app.tasks import DOWNLOAD_NAMES, Fit
from pcakit.reports.page import find_plotly_script
from pcakit.runtime.atomic import translate_write_errors
from pcakit.runtime.errors import PcakitError
from pcakit.runtime.notes import format_size

ASSET_DIRECTORY = Path(__file__).with_name("assets")
EXAMPLE_PATH = Path(__file__).parents[1] / "data" / "wine.csv"
MAX_UPLOAD_BYTES = 10**9
MAX_ACTION_BYTES = 10**7
MAX_FILE_NAME_BYTES = 200
POLL_TIMEOUT_SECONDS = 0.5
# The report has inline scripts, and Plotly's WebGL traces compile functions. It may fetch nothing.
REPORT_POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-inline' 'unsafe-eval' data:; "
    "style-src 'unsafe-inline'; img-src data: blob:; frame-ancestors 'self'"
)

# What the page can ask of the session, with the arguments in the request's JSON.
ACTIONS: dict[str, Callable[..., None]] = {
    "example": lambda session: session.open_file(EXAMPLE_PATH, {"group": "cultivar"}),
    "options": Session.set_options,
    "scoring-options": Session.set_scoring_options,
    "role": Session.set_role,
    "set-aside": Session.set_rows_aside,
    "undo": lambda session: session.move_in_history(-1),
    "redo": lambda session: session.move_in_history(1),
    "cancel": Session.cancel_jobs,
}


def create_app(session: Session, token: str, launch_token: str = "") -> Starlette:
    routes = [
        Route("/setup", get_setup),
        Route("/state", get_state),
        Route("/actions/{action}", post_action, methods=["POST"]),
        Route("/files/{purpose}", put_file, methods=["PUT"]),
        Route("/frame", get_frame),
        Route("/report/{fit}", get_report),
        Route("/downloads/{fit}/{name}", get_download),
        Route("/scores", get_scores),
        Route("/plotly.js", get_plotly),
        Mount("/assets", StaticFiles(directory=ASSET_DIRECTORY)),
    ]
    app = Starlette(
        routes=[Route("/", get_page), Mount(f"/{token}", routes=routes)],
        middleware=[Middleware(AccessMiddleware, token, launch_token)],
        exception_handlers={PcakitError: _report_error, ClientDisconnect: _report_error},
    )
    app.state.session, app.state.token = session, token
    return app


def get_page(request: Request) -> Response:
    page = (ASSET_DIRECTORY / "index.html").read_text(encoding="utf-8")
    return HTMLResponse(page.replace("{token}", request.app.state.token))


def get_setup(request: Request) -> Response:
    limit = {"bytes": MAX_UPLOAD_BYTES, "message": _describe_upload_limit()}
    return JSONResponse({"panels": describe_panels(), "uploadLimit": limit})


def get_state(request: Request) -> Response:
    """Answers when the work ends, or else after a short wait with its progress."""
    session = request.app.state.session
    session.wait_until_idle(POLL_TIMEOUT_SECONDS)
    # Escaped to ASCII, because a name in a file need not be valid Unicode.
    return Response(json.dumps(describe_session(session)), media_type="application/json")


async def post_action(request: Request) -> Response:
    chunks = _iter_body(request, MAX_ACTION_BYTES, "The request is too large.")
    body = b"".join([chunk async for chunk in chunks])
    try:
        action, arguments = ACTIONS[request.path_params["action"]], json.loads(body or "{}")
        await run_in_threadpool(action, request.app.state.session, **arguments)
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError, UnicodeError) as error:
        raise HTTPException(400, "The request is not valid.") from error
    return Response(status_code=204)


async def put_file(request: Request) -> Response:
    """`purpose` is "data", "new-rows" or an option that names a file."""
    session, purpose = request.app.state.session, request.path_params["purpose"]
    openers = {"data": session.open_file, "new-rows": session.open_new_rows}
    if purpose not in openers and not (
        purpose in DECLARATIONS and DECLARATIONS[purpose].takes_path
    ):
        raise HTTPException(404)
    name = _sanitize_file_name(request.query_params.get("name", ""))
    directory = Path(tempfile.mkdtemp(dir=session.temporary_directory))
    try:
        with translate_write_errors(name), (directory / name).open("wb") as file:
            async for chunk in _iter_body(request, MAX_UPLOAD_BYTES, _describe_upload_limit()):
                file.write(chunk)
        openers.get(purpose, partial(session.attach_file, purpose))(directory / name)
    except BaseException:
        shutil.rmtree(directory, ignore_errors=True)
        raise
    return Response(status_code=204)


def get_report(request: Request) -> Response:
    return HTMLResponse(_get_fit(request).page)


def get_frame(request: Request) -> Response:
    """The document that each report is written into."""
    headers = {"Content-Security-Policy": REPORT_POLICY}
    return FileResponse(ASSET_DIRECTORY / "frame.html", headers=headers)


def get_download(request: Request) -> Response:
    fit, name = _get_fit(request), request.path_params["name"]
    if name not in DOWNLOAD_NAMES:
        raise HTTPException(404)
    figure_format = request.query_params.get("figures", "png")
    job = request.app.state.session.worker.submit(lambda: fit.write_download(name, figure_format))
    job.done.wait()
    if job.error:
        raise job.error
    return FileResponse(job.value, filename=f"{fit.data.path.stem}_{name}")


def get_scores(request: Request) -> Response:
    job = request.app.state.session.scoring
    if not (job and job.value):
        raise HTTPException(404, "No file has been scored.")
    return FileResponse(job.value.path, filename=job.value.path.name)


def get_plotly(request: Request) -> Response:
    return FileResponse(find_plotly_script())


def _get_fit(request: Request) -> Fit:
    return request.app.state.session.get_fit(request.path_params["fit"])


async def _iter_body(request: Request, max_bytes: int, refusal: str) -> AsyncIterator[bytes]:
    """A declared length is refused before any of the body is read."""
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise HTTPException(413, refusal, {"Connection": "close"})
    byte_count = 0
    async for chunk in request.stream():
        byte_count += len(chunk)
        if byte_count > max_bytes:
            raise HTTPException(413, refusal, {"Connection": "close"})
        yield chunk


def _describe_upload_limit() -> str:
    return (
        f"The file is larger than {format_size(MAX_UPLOAD_BYTES)}, the limit for an upload. "
        "Open it in place, with: pcakit app FILE"
    )


def _sanitize_file_name(name: str) -> str:
    """A name with no directory part, valid on every system. A long one keeps its end."""
    base_name = re.split(r"[/\\]", name)[-1]
    cleaned = re.sub(r'[\x00-\x1f<>:"|?*]', "_", base_name).strip(". ")
    return cleaned.encode()[-MAX_FILE_NAME_BYTES:].decode(errors="ignore") or "table"


def _report_error(request: Request, error: Any) -> Response:
    return PlainTextResponse(str(error), 400)
