"""The dashboard: navigation, and the sidebar that every page shares."""

import sys
from pathlib import Path

import streamlit as st

ROOT = Path(__file__).resolve().parent
if str(ROOT) not in sys.path:
    sys.path.insert(0, str(ROOT))

from pages.widgets.display import explaining_errors  # noqa: E402
from pages.widgets.jobs import watch_queue  # noqa: E402
from pages.widgets.links import show_link_problems  # noqa: E402
from pages.widgets.selection import draw_selectors  # noqa: E402

PAGES = {
    "overview": ("Overview", "dashboard"),
    "users": ("Users", "person"),
    "decide": ("Decide", "rule"),
    "profile": ("Try a profile", "playlist_add"),
    "accuracy": ("Accuracy", "target"),
    "uncertainty": ("Uncertainty", "trending_down"),
    "correlations": ("Correlations", "scatter_plot"),
    "papers": ("Papers", "menu_book"),
    "data": ("Data", "database"),
    "runs": ("Runs", "manufacturing"),
}


def main() -> None:
    # A Material icon here would be fetched from Google.
    st.set_page_config(
        page_icon=str(ROOT / "pages" / "icon.svg"), layout="wide", initial_sidebar_state=250
    )
    st.logo(str(ROOT / "pages" / "logo.svg"), size="large")
    pages = [
        st.Page(ROOT / "pages" / f"{name}.py", title=title, icon=f":material/{icon}:")
        for name, (title, icon) in PAGES.items()
    ]
    page = st.navigation(pages, expanded=True)
    with explaining_errors():
        with st.sidebar:
            draw_selectors()
            watch_queue()
        show_link_problems()
        page.run()


app = st.App(main)
