"""Only the page that was opened from the printed address may talk to the server."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that an SSH tunnel works. Any other name may be a rebound DNS name.
LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
DEFAULT_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'self'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AccessMiddleware:
    """Checks the Host, the Origin and the token.

    The token is the query of the printed address, and the first path segment of every other. It is
    not a cookie, which the browser would also send to every other port of this machine.

    A launched browser gets `launch_token` instead, which redirects to the token only once, because
    other users of the machine can read a browser's command line.
    """

    def __init__(self, app: ASGIApp, token: str, launch_token: str = "") -> None:
        self.app, self.token, self.launch_token = app, token, launch_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in DEFAULT_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request, handler = HTTPConnection(scope), self.app
        if self.launch_token and self._is_allowed(request, self.launch_token):
            handler, self.launch_token = RedirectResponse(f"/?token={self.token}"), ""
        elif not self._is_allowed(request, self.token):
            handler = PlainTextResponse("Open the address that `pcakit app` printed.", 403)
        await handler(scope, receive, send_with_headers)

    def _is_allowed(self, request: HTTPConnection, expected_token: str) -> bool:
        host = request.headers.get("host", "")
        origin = request.headers.get("origin", f"http://{host}")
        path = request.scope["path"].removeprefix("/")
        token = path.partition("/")[0] or request.query_params.get("token", "")
        return (
            bool(LOCAL_HOST.fullmatch(host))
            and origin == f"http://{host}"
            and secrets.compare_digest(token.encode(), expected_token.encode())
        )
