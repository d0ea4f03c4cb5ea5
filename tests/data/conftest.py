from dataclasses import replace

import pytest

from recunc_core.data.reading.catalogue import CATALOGUE
from recunc_core.data.reading.options import ReadOptions
from tests.shortcuts import read_interactions


@pytest.fixture(autouse=True)
def no_real_addresses(monkeypatch):
    """Should a test start a download by mistake, it gets a message and not the network."""
    for name, entry in CATALOGUE.items():
        monkeypatch.setitem(CATALOGUE, name, replace(entry, downloads=()))


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def read(write):
    def read(content, name="log.csv", **options):
        return read_interactions(write(content, name), ReadOptions(**options))

    return read
