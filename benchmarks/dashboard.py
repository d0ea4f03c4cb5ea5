"""What a visitor waits for: the first chart in a browser, and the server's time for each page."""

import os
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from unittest.mock import patch

from playwright.sync_api import sync_playwright
from streamlit.testing.v1 import AppTest

import recunc_core as recunc
from app import PAGES
from benchmarks.harness import Row, compared, empty_cache, real_dataset, timed
from pages.common.display import page_path
from recunc_core.jobs.queue import list_jobs
from recunc_core.storage.entries import PROJECT_ROOT, Store
from tests.dashboard.browser import CHROMIUM, CHROMIUM_FLAGS, Server
from tests.waiting import wait_for

USER_VIEWS = ("History", "Why", "Two methods", "All users")
# A locator looks again only every half second, which is too coarse to time by.
IS_DRAWN = """text => document.body.textContent.includes(text)
    && document.querySelector("[data-test-script-state=notRunning]")"""


def first_chart() -> Row:
    """With nothing compiled either, as after a fresh install."""
    with (
        empty_cache() as folder,
        patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path(folder, "compiled"))),
        Server() as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)

        def visit() -> None:
            page = browser.new_page()
            page.goto(server.url)
            # A chart of results: those of the data come sooner.
            page.get_by_text("Uncertainty badge", exact=True).wait_for(timeout=120_000)
            page.close()

        first, _ = timed(visit)
        wait_for(lambda: not any(job.is_active for job in list_jobs(Store.default())))
        later, _ = timed(visit)
    return compared("first chart in a new tab, cached", later, "the first visit", first)


def page_times(dataset: str, **link: str) -> Iterator[Row]:
    """Server time to switch page or user, beside that of the first view of the same page."""
    app = AppTest.from_file(PROJECT_ROOT / "tests" / "dashboard" / "entry.py", default_timeout=120)
    app.query_params.update(dataset=dataset, **link)
    app.run()

    def row(work: str, times: list[float]) -> Row:
        if app.exception:
            raise RuntimeError(app.exception[0].message)
        return compared(f"{work} on {dataset}", median(times[1:]), "its first view", times[0])

    for page in PAGES:
        yield row(page, [timed(app.switch_page(str(page_path(page))).run)[0] for _ in range(4)])
    app.switch_page(str(page_path("users"))).run()
    for view in USER_VIEWS:
        times = []
        for _ in range(4):
            app.session_state["user_view"] = view
            times.append(timed(next(b for b in app.button if b.label == "Random").click().run)[0])
        yield row(f"another user, {view}", times)


def history_changes(name: str) -> Row:
    """Time in a browser from unticking a history item to the page with the changed list."""
    with empty_cache():
        dataset = real_dataset(name)
        recunc.run(dataset)
        with Server() as server, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
            page = browser.new_page()

            def visit() -> None:
                page.goto(f"{server.url}/users?dataset={dataset.name}")
                page.get_by_text("What should we ask this user?").wait_for(timeout=120_000)

            def untick(place: int) -> None:
                page.locator(".st-key-ticks label").nth(place).click()
                page.wait_for_function(IS_DRAWN, arg=f"Removed: {place + 1}.", polling=20)

            first, _ = timed(visit)
            times = [timed(untick, place)[0] for place in range(7)]
    return compared(f"a changed history on {name}", median(times), "the first view", first)


def measure() -> Iterator[Row]:
    yield first_chart()
    yield history_changes("ml-1m")
