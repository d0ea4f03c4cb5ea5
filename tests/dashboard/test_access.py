"""Whom the dashboard answers, and what they may name on the server."""

import http.client
import sys

import pytest

import recunc_core as recunc
from recunc_core.shop.forecast.storage import stored_ids
from tests.dashboard.browser import Server
from tests.shortcuts import call, store

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
REQUESTS = [
    ("GET", "/", {}, 200),
    ("GET", "/media/none.csv", {}, 404),
    ("PUT", "/_stcore/upload_file/session/file", {}, 403),
    ("GET", "/_stcore/stream", UPGRADE, 101),
]
SERVED = [status for *_, status in REQUESTS]
REFUSED = [400] * len(REQUESTS)
STREAMLIT = (sys.executable, "-m", "streamlit", "run", "app.py")


def statuses(server, host):
    found = []
    for method, path, headers, _ in REQUESTS:
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
        connection.request(method, path, headers=headers | {"Host": f"{host}:{server.port}"})
        found.append(connection.getresponse().status)
        connection.close()
    return found


@pytest.mark.slow
def test_only_local_host_names_are_answered(tmp_path):
    with Server(folder=tmp_path) as server:
        for host in ("localhost", "127.0.0.1", "[::1]"):
            assert statuses(server, host) == SERVED
        for host in ("other.example", "localhost.other.example"):
            assert statuses(server, host) == REFUSED


@pytest.mark.slow
def test_the_owner_can_add_a_host_name(monkeypatch):
    monkeypatch.setenv("RECUNC_HOSTS", "one.example, two.example")
    with Server(STREAMLIT) as server:
        assert statuses(server, "two.example") == statuses(server, "localhost") == SERVED
        assert statuses(server, "other.example") == REFUSED


@pytest.mark.slow
def test_a_name_that_is_given_to_streamlit_counts_too():
    with Server([*STREAMLIT, "--server.allowedHosts=one.example"]) as server:
        assert statuses(server, "one.example") == SERVED
        assert statuses(server, "other.example") == REFUSED


@pytest.mark.parametrize(
    ("config", "variables", "allowed"),
    [
        ({}, {}, True),
        ({"server.address": "::1", "server.allowedHosts": ["LocalHost", "::1"]}, {}, True),
        ({"server.address": "0.0.0.0"}, {}, False),
        ({"server.address": "::"}, {}, False),
        ({"server.address": None}, {}, False),
        ({"server.allowedHosts": ["*"]}, {}, False),
        ({}, {"RECUNC_HOSTS": "one.example"}, False),
        ({}, {"RECUNC_PATHS": "of"}, False),
        ({"server.address": "0.0.0.0"}, {"RECUNC_PATHS": "on"}, True),
    ],
)
def test_only_a_local_dashboard_takes_paths(visit, monkeypatch, config, variables, allowed):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    options = {"server.address": "127.0.0.1", "server.allowedHosts": []} | config
    monkeypatch.setattr("streamlit.get_option", options.get)
    app = visit("data", dataset="sample", data_view="Import")
    boxes = [box for box in app.text_input if "path" in box.label or "URL" in box.label]
    assert (len(boxes), len(app.file_uploader)) == (2 if allowed else 0, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="the command does not exec there")
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--address", "0.0.0.0"], (None, None)),
        (["--no-paths"], ("off", None)),
        (["--paths", "--allow-host", "a", "--allow-host", "b"], ("on", "a,b")),
    ],
)
def test_the_command_passes_on_only_what_the_owner_chose(capsys, monkeypatch, flags, expected):
    passed = {}
    monkeypatch.setattr("os.execve", lambda program, command, variables: passed.update(variables))
    call(capsys, "app", *flags)
    assert "RECUNC_CACHE" in passed
    assert (passed.get("RECUNC_PATHS"), passed.get("RECUNC_HOSTS")) == expected


def test_an_id_from_a_link_cannot_be_a_path():
    with pytest.raises(recunc.RecuncError, match="is not the id of anything"):
        stored_ids(store(), "../../elsewhere")
