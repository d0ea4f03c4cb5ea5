"""Buttons whose file is made when they are pressed."""

import logging
from collections.abc import Callable
from itertools import cycle
from pathlib import PurePath
from typing import Any

import streamlit as st
from streamlit import runtime

from pages.widgets.problems import warnings_to_show
from recunc_core.errors import RecuncError

HELD_FILES = 4
_slots = cycle(range(HELD_FILES))
# A file is held from the thread that makes it, outside any script, which Streamlit warns of.
logging.getLogger("streamlit.runtime.scriptrunner_utils.script_run_context").addFilter(
    lambda record: record.threadName is None or not record.threadName.startswith("asyncio")
)


def file_button(label: str, name: str, content: Callable[[], bytes], **more: Any) -> None:
    """`name` ends in .csv or .html."""
    kind, failures = f"text/{PurePath(name).suffix[1:]}", warnings_to_show()

    def make() -> bytes:
        try:
            data = content()
        except RecuncError as error:  # the button itself can only say that it failed
            failures.append(f"{name} could not be made. {error.message}")
            raise
        # Streamlit discards a file that nothing holds once any two scripts have ended, and a
        # watched job ends two a second: sooner than a busy browser asks for the file.
        slot = f"download {next(_slots)}"
        runtime.get_instance().media_file_mgr.add(data, kind, slot, name, True)
        return data

    more = {"icon": ":material/download:"} | more
    st.download_button(label, make, name, kind, on_click="ignore", **more)
