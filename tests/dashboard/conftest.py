import sys
from pathlib import Path

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest


@pytest.fixture
def visit(no_worker, monkeypatch):
    """Open a page without a browser, on the planted data unless the link says otherwise."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # AppTest replaces it
    st.cache_resource.clear()

    def open_page(page, **link):
        app = AppTest.from_file(Path(__file__).with_name("entry.py"), default_timeout=60)
        app.query_params.update({"dataset": "planted"} | link)
        app.run()
        if page != "overview":
            app.switch_page(f"../../pages/{page}.py")
            app.query_params.update(link)
            app.run()
        assert not app.exception
        return app

    return open_page
