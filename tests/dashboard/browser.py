"""A real server, and the few things that the browser tests do over and over."""

import os
import shutil
import subprocess
import sys
import urllib.request
from contextlib import suppress

from playwright.sync_api import expect

from recunc_core.jobs.queue import list_jobs
from recunc_core.storage.entries import PROJECT_ROOT
from tests.shortcuts import store
from tests.waiting import free_port, wait_for

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
CHROMIUM_FLAGS += [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-gpu",  # where there is none, imitating one costs more than the pages do
]


class Server:
    def __init__(
        self, command=(sys.executable, "-m", "recunc_core.cli", "app"), folder=PROJECT_ROOT
    ):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command, self.folder = command, folder

    def __enter__(self):
        settings = {"STREAMLIT_SERVER_HEADLESS": "true", "STREAMLIT_SERVER_PORT": str(self.port)}
        port = ["--port", str(self.port)] if self.command[-1] == "app" else []
        self.process = subprocess.Popen(
            [*self.command, *port], cwd=self.folder, env=os.environ | settings
        )
        wait_for(self._answers)
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "the server ended"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(f"{self.url}/_stcore/health"):
            return True
        return False


def settle(page):
    page.wait_for_timeout(300)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)  # a widget's script is on its way
    expect(page.get_by_test_id("stException")).to_have_count(0)


def wait_for_jobs(page):
    """Wait until the queue is empty, and the page has been drawn with what it made."""
    wait_for(lambda: not any(job.is_active for job in list_jobs(store())))
    expect(page.get_by_text("to go")).to_have_count(0)
    settle(page)


def see(page, text):
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()


def go_to(page, title):
    page.locator(".st-key-menu").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, level=1)).to_be_visible()
    settle(page)


def click(page, name, role="button", within="[data-testid=stMain]"):
    """Click the only control of that name. Controls load in any order, so none is the first."""
    page.locator(within).get_by_role(role, name=name).filter(visible=True).click()
    settle(page)


def choose(page, label, option):
    page.get_by_test_id("stSelectbox").filter(has_text=label).first.get_by_role("combobox").click()
    page.get_by_role("option", name=option).first.click()
    settle(page)


def type_in(page, label, text):
    box = page.locator(f'input[aria-label="{label}"]').filter(visible=True)
    box.fill(text)
    box.press("Enter")
    settle(page)


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("button", name=name).last.click()
    return started.value.path()


def arrives(page, name, content):
    """Whether the button's file comes, with that text in it."""
    with page.expect_download() as started:
        page.get_by_role("button", name=name).last.click()
    return not started.value.failure() and content in started.value.path().read_text("utf-8")


def cells(page, table=0):
    """The text of a table's cells, which Streamlit keeps beside the canvas for screen readers."""
    grid = page.get_by_test_id("stDataFrame").nth(table)
    expect(grid.locator("td").first).to_be_attached()
    return grid.locator("td").all_text_contents()
