"""The dashboard: navigation, and the sidebar that every page shares."""

import sys
from contextlib import suppress
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from streamlit.delta_generator import DeltaGenerator

ROOT = Path(__file__).resolve().parent
if str(ROOT) not in sys.path:
    sys.path.insert(0, str(ROOT))

from pages.common import address
from pages.common.display import page_path
from pages.common.messages import PageEnded, explaining_errors, say
from pages.common.results import watch_queue
from pages.common.selection import current
from pages.common.sidebar import draw_selectors
from pages.common.tour import draw_banner
from pages.common.uploads import allowed_hosts

GROUPS = {
    "Who gets what?": {
        "overview": ("Overview", "dashboard"),
        "users": ("Users", "person"),
        "items": ("Items", "sell"),
        "failures": ("Who is failed", "person_alert"),
        "profile": ("Try a profile", "playlist_add"),
    },
    "What will happen next?": {
        "forecast": ("Forecast", "event_upcoming"),
        "campaign": ("Campaign", "event_repeat"),
        "record": ("Track record", "fact_check"),
    },
    "What do the papers' plots say?": {
        "accuracy": ("Accuracy", "target"),
        "uncertainty": ("Uncertainty", "trending_down"),
        "correlations": ("Correlations", "scatter_plot"),
        "decide": ("Decide", "rule"),
        "papers": ("Papers", "menu_book"),
    },
    "What is stored?": {"data": ("Data", "database"), "runs": ("Runs", "manufacturing")},
}
"""The menu: under each question, its pages with their titles and icons."""
PAGES = {name: look for group in GROUPS.values() for name, look in group.items()}


def main() -> None:
    # A Material icon here would be fetched from Google.
    st.set_page_config(
        page_icon=str(ROOT / "pages" / "icon.svg"), layout="wide", initial_sidebar_state=320
    )
    st.logo(str(ROOT / "pages" / "logo.svg"), size="large")
    st.html(ROOT / "pages" / "style.css")
    pages = {
        name: st.Page(page_path(name), title=title, icon=f":material/{icon}:")
        for name, (title, icon) in PAGES.items()
    }
    page = st.navigation(list(pages.values()), position="hidden")
    address.read()
    menu = st.sidebar.container(key="menu", gap=None)
    with explaining_errors():
        try:
            with st.sidebar:
                draw_selectors()
        finally:
            address.write()
            draw_menu(menu, pages)
        st.set_page_config(page_title=say(page.title))
        draw_banner(current(), page.url_path or next(iter(PAGES)))
        with st.sidebar:
            watch_queue()
        with suppress(PageEnded):
            page.run()


def draw_menu(menu: DeltaGenerator, pages: dict[str, st.Page]) -> None:
    """Draw links that keep the address's parameters, which Streamlit's own menu drops."""
    for question, group in GROUPS.items():
        menu.caption(question)
        row = menu.container(horizontal=True, gap=None)
        for name in group:
            row.page_link(pages[name], label=say(pages[name].title), query_params=address.view())


# Streamlit's server.allowedHosts guards the WebSocket, but not pages, downloads or uploads.
app = st.App(main, middleware=[Middleware(TrustedHostMiddleware, sorted(allowed_hosts()))])
