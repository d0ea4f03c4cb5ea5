"""Leaving a page early.

After `st.stop`, Streamlit keeps the fragments of the run before. One that polls then draws at a
place which no longer exists, and the browser's tab goes blank. A run that returns forgets them.
"""

from typing import NoReturn


class PageEnded(Exception):  # noqa: N818
    """Caught by the app, so that the run returns."""


def end_page() -> NoReturn:
    raise PageEnded
