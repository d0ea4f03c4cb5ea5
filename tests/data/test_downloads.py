"""Downloads, from a server on loopback."""

import hashlib
import io
import socket
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from recunc_core.data.reading.catalogue import CATALOGUE
from recunc_core.errors import RecuncError
from recunc_core.storage.datasets import list_datasets
from recunc_core.storage.importing import open_dataset
from recunc_core.storage.inventory import inventory
from tests.data.views import pairs
from tests.shortcuts import store


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content)  # undated, so the checksum is fixed
    return buffer.getvalue()


ARCHIVE = zipped("ml-1m/ratings.dat", "1::10::5::1\n2::20::3::2\n")
CHECKSUM = f"sha256:{hashlib.sha256(ARCHIVE).hexdigest()}"
FILES = {
    "ml-1m.zip": ARCHIVE,
    "pinterest-20.train.rating": b"1\t10\t1\t5\n",
    "pinterest-20.test.rating": b"2\t20\t1\t0\n",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, manner, name = self.path.split("/")
        self.send_response(404 if manner == "gone" else 200)
        self.send_header("Content-Length", str(len(FILES[name])))
        self.end_headers()
        self.wfile.write(FILES[name][:-3] if manner == "cut" else FILES[name])

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def point(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def point(name, folder, checksum=None):
        files = [file for file in FILES if file.startswith(name)]
        downloads = tuple(f"{folder}/{file}" for file in files)
        monkeypatch.setitem(
            CATALOGUE, name, replace(CATALOGUE[name], downloads=downloads, checksum=checksum)
        )

    return point


def test_a_download_reports_progress_and_happens_once(server, point):
    point("ml-1m", f"{server}/whole", CHECKSUM)
    seen = []
    dataset = open_dataset(store(), "ml-1m", progress=seen.append)
    assert (dataset.name, pairs(dataset.load())) == ("ml-1m", [("1", "10"), ("2", "20")])
    assert ("Downloading MovieLens 1M", 1) in [progress[:2] for progress in seen]
    point("ml-1m", f"{server}/gone", CHECKSUM)
    assert open_dataset(store(), "ml-1m") == dataset


@pytest.mark.parametrize(
    ("name", "manner", "checksum", "cause"),
    [
        ("ml-1m", "cut", CHECKSUM, "connection was cut"),
        ("pinterest", "cut", None, "connection was cut"),
        ("ml-1m", "whole", "sha256:" + "0" * 64, "published checksum"),
        ("ml-1m", "gone", CHECKSUM, "status 404"),
    ],
)
def test_a_failed_download_keeps_nothing(server, point, cache, name, manner, checksum, cause):
    point(name, f"{server}/{manner}", checksum)
    with pytest.raises(RecuncError, match=cause):
        open_dataset(store(), name)
    assert list_datasets(store()) == list((cache / "downloads" / name).iterdir()) == []
    point(name, f"{server}/whole")
    assert open_dataset(store(), name).interactions == 2


def test_without_a_network_the_message_gives_the_address_and_a_way_out(point):
    with socket.socket() as closed:  # bound but not listening, so it refuses connections
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        point("ml-1m", address)
        with pytest.raises(RecuncError, match=rf"{address}/ml-1m\.zip.*be reached.*layout='ml-1m'"):
            open_dataset(store(), "ml-1m")


@pytest.mark.parametrize("name", ["netflix", "tv-audience", "xing"])
def test_a_dataset_without_a_download_asks_for_a_copy(name):
    with pytest.raises(RecuncError, match=f"layout='{name}'") as error:
        open_dataset(store(), name)
    assert CATALOGUE[name].address in str(error.value)


def test_a_mirror_stands_in_and_its_download_is_listed(server, point, monkeypatch):
    point("ml-1m", f"{server}/gone", CHECKSUM)
    monkeypatch.setenv("RECUNC_MIRROR", f"{server}/whole/")
    assert open_dataset(store(), "ml-1m").interactions == 2
    assert inventory(store()).query("kind == 'downloads'")["bytes"].tolist() == [len(ARCHIVE)]


def test_a_failure_of_the_secure_connection_is_not_called_an_outage(server, point):
    point("ml-1m", f"{server.replace('http', 'https')}/whole", CHECKSUM)
    with pytest.raises(RecuncError, match="certificate"):
        open_dataset(store(), "ml-1m")


def test_a_bad_download_without_a_checksum_is_fetched_again(server, point, monkeypatch):
    point("pinterest", f"{server}/whole")
    with monkeypatch.context() as broken:
        broken.setitem(FILES, "pinterest-20.test.rating", b"<html>Sign in</html>")
        with pytest.raises(RecuncError):
            open_dataset(store(), "pinterest")
    assert open_dataset(store(), "pinterest").interactions == 2
