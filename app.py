"""The dashboard: navigation, and the sidebar that every page shares."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path
from threading import Thread

import streamlit as st
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

ROOT = Path(__file__).resolve().parent
if str(ROOT) not in sys.path:
    sys.path.insert(0, str(ROOT))

from pages.common import address, tour
from pages.common.display import page_path
from pages.common.messages import PageEnded, explaining_errors, say
from pages.common.results import watch_queue
from pages.common.sidebar import draw_selectors
from pages.common.uploads import allowed_hosts
from pages.shop.horizon import can_forecast
from recunc_core.errors import RecuncError
from recunc_core.jobs.plans import queue_demo
from recunc_core.storage.entries import Store

SHOP = "The shop"
GROUPS = {
    "The recommender and its users": {
        "overview": ("Overview", "dashboard"),
        "failures": ("Who is failed", "person_alert"),
        "users": ("Users", "person"),
        "items": ("Items", "sell"),
        "profile": ("Try a profile", "playlist_add"),
        "decide": ("Decide", "rule"),
    },
    "The papers": {"compare": ("Compare", "scatter_plot"), "papers": ("Reproduce", "menu_book")},
    SHOP: {
        "forecast": ("Forecast", "event_upcoming"),
        "campaign": ("Campaign", "event_repeat"),
        "record": ("Track record", "fact_check"),
    },
    "": {"data": ("Data", "database"), "runs": ("Runs", "manufacturing")},
}
"""The menu: under each heading, its pages with their titles and icons."""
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
        with st.sidebar:
            draw_selectors()
            watch_queue()
        address.share()
        for heading, group in GROUPS.items():
            if heading != SHOP or can_forecast():
                menu.caption(heading)
                row = menu.container(horizontal=True, gap=None)
                for name in group:  # Streamlit's own menu would drop the address's parameters
                    label = say(pages[name].title)
                    row.page_link(pages[name], label=label, query_params=address.shared())
        st.set_page_config(page_title=say(page.title))
        with tour.banner(), explaining_errors(), suppress(PageEnded):
            page.run()
    address.write()


@asynccontextmanager
async def head_start(_: st.App) -> AsyncIterator[None]:
    """Work for the first visitor while their browser is still loading the page."""
    with suppress(RecuncError):  # the sidebar meets the same error, and shows it
        if not queue_demo(Store.default()):
            Thread(target=import_module, args=["sklearn.cluster"], daemon=True).start()
    yield


# Streamlit's server.allowedHosts guards the WebSocket, but not pages, downloads or uploads.
hosts = Middleware(TrustedHostMiddleware, sorted(allowed_hosts()))
app = st.App(main, lifespan=head_start, middleware=[hosts])
