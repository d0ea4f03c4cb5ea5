import shutil
import sys
from pathlib import Path

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

import recunc_core as recunc
from pages.common.display import page_path


@pytest.fixture(scope="session")
def cache_with_sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECUNC_CACHE", str(folder))
        recunc.load("sample")
    return folder


@pytest.fixture(autouse=True)
def sample(cache, cache_with_sample):
    """Any first visit imports it, which takes longer than most of these tests."""
    shutil.copytree(cache_with_sample, cache, dirs_exist_ok=True)


@pytest.fixture
def visit(no_worker, monkeypatch):
    """Open a page without a browser, on the planted data unless the link says otherwise."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # AppTest replaces it
    # We have no components, and each AppTest would search every installed package for some.
    monkeypatch.setattr("streamlit.components.v2.manifest_scanner.scan_component_manifests", list)
    st.cache_resource.clear()

    def open_page(page, **link):
        app = AppTest.from_file(Path(__file__).with_name("entry.py"), default_timeout=60)
        app.switch_page(str(page_path(page)))
        app.query_params.update({"dataset": "planted"} | link)
        assert not app.run().exception
        return app

    return open_page
