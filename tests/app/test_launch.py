"""The address that a launched browser receives, which other local users can read."""

import asyncio

import httpx
from starlette.responses import PlainTextResponse

from pcakit.app.security import AccessMiddleware


def test_the_launch_token_redirects_once():
    app = AccessMiddleware(PlainTextResponse("page"), "secret", "launch")
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), follow_redirects=True)

    def send_request(path, host="127.0.0.1"):
        return asyncio.run(client.get(f"http://127.0.0.1{path}", headers={"Host": host}))

    assert send_request("/?token=launch", host="example.org").status_code == 403
    response = send_request("/?token=launch")
    assert (response.text, response.url.params["token"]) == ("page", "secret")
    for path in ("/?token=launch", "/?token=", "/"):
        assert send_request(path).status_code == 403
