"""The app's server: who may reach it, what it reads, and what it leaves behind."""

import http.client
import io
import os
import shlex
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pcakit
from pcakit.app.controls import describe_panels
from pcakit.app.routes import EXAMPLE_PATH, MAX_UPLOAD_BYTES
from pcakit.cli import run
from pcakit.options import ANALYZE

WINE = pd.read_csv(EXAMPLE_PATH)


def wait_for_state(client):
    while (state := client.get("state").json())["isBusy"]:
        pass
    return state


def upload_frame(client, frame, purpose="data", name="t.csv"):
    content = frame.to_csv(index=False)
    client.put(f"files/{purpose}", params={"name": name}, content=content).raise_for_status()
    return wait_for_state(client)


def send_action(client, action, **arguments):
    client.post(f"actions/{action}", json=arguments).raise_for_status()
    return wait_for_state(client)


def test_every_option_but_the_scheduler_has_one_control():
    names = [control["name"] for panel in describe_panels() for control in panel["controls"]]
    assert sorted([*names, "scheduler"]) == sorted(ANALYZE.declarations)


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/", {}),
        ("/?token=wrong", {}),
        ("/wrong/state", {}),
        ("/é/assets/app.js", {}),
        ("/test-token/state", {"Host": "localhost.example.com"}),
        ("/test-token/state", {"Origin": "http://example.com"}),
        ("/test-token/state", {"Origin": "http://127.0.0.1:1"}),
        ("/test-token/state", {"Origin": "null"}),
    ],
)
def test_a_request_needs_the_token_and_a_local_host_and_origin(client, origin, path, headers):
    assert client.get("state", headers={"Origin": origin}).status_code == 200
    assert client.get(origin + path, headers=headers).status_code == 403


def test_the_browser_cannot_name_a_path(client, session, tmp_path):
    state = upload_frame(client, WINE, name="../../outside.csv")
    assert state["fileName"] == "outside.csv"
    assert [path.parents[1] for path in tmp_path.rglob("*.csv")] == [session.temporary_directory]
    for name in ("metadata", "align_to", "scheduler", "data"):
        response = client.post("actions/options", json={"changes": {name: str(EXAMPLE_PATH)}})
        assert response.status_code == 400
    assert client.get(f"downloads/{state['result']['id']}/scores.csv").status_code == 404
    assert wait_for_state(client) == state


@pytest.mark.parametrize("body", ["{", "[]", '{"changes": 1}', '{"other": {}}'])
def test_a_malformed_action_is_refused(client, body):
    upload_frame(client, WINE)
    assert client.post("actions/options", content=body).status_code == 400


def test_an_oversized_upload_is_refused_before_its_body(client, session, monkeypatch):
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=5)
    headers = {"Content-Length": MAX_UPLOAD_BYTES + 1}
    connection.request("PUT", client.base_url.path + "files/data?name=t.csv", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()
    monkeypatch.setattr("pcakit.app.routes.MAX_UPLOAD_BYTES", 10)
    assert client.put("files/data", content=iter([b"no declared length"])).status_code == 413
    assert list(session.temporary_directory.iterdir()) == []


def test_the_command_and_the_code_give_the_same_numbers(client, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    table, sheet = WINE.drop(columns="cultivar"), WINE[["wine", "cultivar"]]
    table.to_csv("my table.csv", index=False)
    sheet.to_csv("sheet.csv", index=False)
    upload_frame(client, table, name="my table.csv")
    upload_frame(client, sheet, "metadata", "sheet.csv")
    send_action(client, "role", column="proline", role="set aside")
    changes = {"group": "cultivar", "log": "2", "n_components": "3", "supplementary": ["W070"]}
    result = send_action(client, "options", changes=changes)["result"]

    archive = zipfile.ZipFile(io.BytesIO(client.get(f"downloads/{result['id']}/all.zip").content))
    eigenvalues = pcakit.load(archive.extract("model.npz")).eigenvalues
    rows = np.log2(WINE[WINE["wine"] != "W070"].select_dtypes("number").drop(columns="proline"))
    assert_allclose(eigenvalues, np.linalg.eigvalsh(rows.corr())[::-1][:3])
    names = {}
    exec(result["python"].replace("analysis.save", "print"), names)
    assert_allclose(names["analysis"].model.eigenvalues, eigenvalues)
    assert run([*shlex.split(result["command"])[1:], "--no-report"]) == 0
    assert Path("my table_pca/scores.csv").read_bytes() == archive.read("scores.csv")
    assert str(tmp_path).encode() not in archive.read("report.html")


def test_a_text_column_that_is_made_a_variable_is_analysed_as_categories(client):
    upload_frame(client, WINE)
    state = send_action(client, "role", column="cultivar", role="variable")
    assert state["result"]["command"] == "pcakit analyze t.csv --categorical cultivar"


def test_a_new_file_has_remedies_of_its_own(client):
    upload_frame(client, WINE)
    new_rows = WINE[:20].copy()
    new_rows.loc[3, "ash"] = -999
    (stop,) = upload_frame(client, new_rows, "new-rows")["scoring"]["notices"]
    state = send_action(client, "scoring-options", changes=stop["remedies"][0]["keywords"])
    assert state["keywords"] == {}
    assert len(pd.read_csv(io.BytesIO(client.get("scores").content))) == 20


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGHUP"])
def test_the_command_prints_its_address_and_deletes_its_files(tmp_path, signal_name):
    command = [sys.executable, "-m", "pcakit", "app", str(EXAMPLE_PATH), "--no-browser"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        try:
            url = httpx.URL(process.stdout.readline().strip())
            assert url.host == "127.0.0.1"
            base_url = url.join(f"/{url.params['token']}/")
            with httpx.Client(base_url=base_url, trust_env=False, timeout=60) as client:
                assert wait_for_state(client)["result"]["command"] == "pcakit analyze wine.csv"
                upload_frame(client, WINE)
            assert len(list(tmp_path.rglob("t.csv"))) == 1
        finally:
            process.send_signal(getattr(signal, signal_name))
        try:
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 0
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_hangup_during_a_finalizer_stops_the_server():
    script = """
import signal, uvicorn
from pcakit.cli import main

class Hangup:
    def __del__(self):  # Python discards an exception that is raised here
        signal.raise_signal(signal.SIGHUP)

def run_main_loop(server, main_loop=uvicorn.Server.main_loop):
    Hangup()
    return main_loop(server)

uvicorn.Server.main_loop = run_main_loop
signal.signal(signal.SIGHUP, signal.SIG_DFL)
main()
"""
    command = [sys.executable, "-c", script, "app", "--no-browser"]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert process.returncode == 0
    assert "Traceback" not in process.stderr
