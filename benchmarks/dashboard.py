"""What a visitor waits for in a browser: the first verdict, the tour, and each page."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest.mock import patch

from playwright.sync_api import Locator, Page, expect, sync_playwright
from streamlit.testing.v1 import AppTest

from app import GROUPS, PAGES, SHOP
from benchmarks.harness import Row, compared, empty_cache, real_dataset, timed
from pages.common.display import page_path
from pages.common.tour import QUESTIONS
from recunc_core.jobs.queue import list_jobs
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.request import RunRequest
from recunc_core.progress import silent
from recunc_core.storage.entries import PROJECT_ROOT, Store
from tests.dashboard.browser import CHROMIUM, CHROMIUM_FLAGS, Server, choose, settle
from tests.waiting import wait_for

USER_VIEWS = {"What if": "Untick any", "History": "hidden ones come first", "All users": "6,040"}
"""Some tabs of the Users page, each with words that end it."""
# A locator looks again only every half second, which is too coarse to time by.
IS_DRAWN = """([selector, text]) => document.querySelector(selector)?.textContent.includes(text)
    && document.querySelector("[data-test-script-state=notRunning]")
    && !document.querySelector("[data-testid=stSkeleton]")"""
ANSWER = ".st-key-tour:has([class*=st-key-answer], [class*=st-key-doubt])"


@contextmanager
def browser_tab() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        yield page


def seconds_after(control: Locator, selector: str, text: str) -> float:
    """Return the time from a click until the page is drawn, with that text in that element."""
    settle(control.page)
    control.hover()
    started = time.perf_counter()
    control.click(force=True)
    control.page.wait_for_function(IS_DRAWN, arg=[selector, text], polling=20)
    return time.perf_counter() - started


def tour_waits(page: Page, dataset: str) -> Row:
    waits = {}
    for number in QUESTIONS:
        link = page.get_by_role("link", name="Next" if number > 1 else "Take the tour")
        waits[number] = seconds_after(link, ANSWER, f"Step {number} of")
    longest = max(waits, key=waits.__getitem__)
    work = f"longest wait of the tour on {dataset}"
    return {"work": work, "seconds": waits[longest], "step": longest, "all": sum(waits.values())}


def empty_install() -> Iterator[Row]:
    """With nothing compiled either. The visit starts as soon as the server answers."""
    with (
        empty_cache() as folder,
        patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path(folder, "compiled"))),
        browser_tab() as page,
    ):
        launched = time.perf_counter()
        with Server() as server:
            visited = time.perf_counter()
            page.goto(server.url)
            page.wait_for_function("document.querySelector('.st-key-answer-0')", polling=50)
            shown = time.perf_counter()
            since_command = {"since the command": shown - launched}
            yield {"work": "first verdict", "seconds": shown - visited} | since_command
            yield tour_waits(page, "sample")
            page.goto(server.url)
            choose(page, "Dataset", "shop")
            yield tour_waits(page, "shop")
            wait_for(lambda: not any(job.is_active for job in list_jobs(Store.default())))


def finished_run(name: str) -> Iterator[Row]:
    """Each page's first view on a new server, and its later ones, after the dashboard's jobs."""
    with empty_cache(), browser_tab() as page:
        dataset = real_dataset(name)
        for then in ("nothing", "scorer"):
            work = RunWork(spec=RunRequest.of().plan(dataset), then=then)
            work.perform(dataset, Compute(), silent)
        groups = [pages for heading, pages in GROUPS.items() if heading != SHOP]
        titles = [title for pages in groups for title, _ in pages.values()]

        def each_page() -> dict[str, float]:
            times = {}
            for title in titles:
                link = page.locator(".st-key-menu").get_by_role("link", name=title)
                times[title] = seconds_after(link, "h1", title)
                for view, ending in USER_VIEWS.items() if title == "Users" else ():
                    tab = page.get_by_role("tab", name=view)
                    times[f"Users, {view}"] = seconds_after(tab, "[data-testid=stMain]", ending)
                    if view == "What if":
                        tick = page.locator(".st-key-ticks label").first
                        times["a changed history"] = seconds_after(tick, "body", "1 removed")
            return times

        server = Server()
        for rounds in (1, 3):  # the first server only lets the browser load its scripts
            with server:
                page.goto(f"{server.url}/runs?dataset={dataset.name}")
                first, *later = (each_page() for _ in range(rounds))
    for view, seconds in first.items():
        typical = median(times[view] for times in later)
        yield compared(f"{view} on {name}", typical, "its first view", seconds)


def page_times(dataset: str, **link: str) -> Iterator[Row]:
    """The server's time for each page, beside that of its first view. It needs no browser."""
    app = AppTest.from_file(PROJECT_ROOT / "tests" / "dashboard" / "entry.py", default_timeout=120)
    for page in PAGES:
        app.switch_page(str(page_path(page))).query_params.update(dataset=dataset, **link)
        first, *later = (timed(app.run)[0] for _ in range(4))
        if app.exception:
            raise RuntimeError(app.exception[0].message)
        yield compared(f"{page} on {dataset}", median(later), "its first view", first)


def measure() -> Iterator[Row]:
    yield from empty_install()
    yield from finished_run("ml-1m")
