import gc
import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright

import recunc_core as recunc
from recunc_core.data.splits import holdout
from recunc_core.pipeline.planning import plan_split
from tests.dashboard.browser import CHROMIUM, CHROMIUM_FLAGS
from tests.planted import planted
from tests.shortcuts import link_entries, read_interactions
from tests.waiting import kill_workers

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    report_multiple_bugs=False,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")
gc.set_threshold(50_000)  # with so many libraries loaded, collecting takes a twentieth of the time


def pytest_itemcollected(item):
    if "page" in item.fixturenames:
        item.add_marker("slow")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    monkeypatch.setenv("RECUNC_CACHE", str(folder))
    yield folder
    if (folder / "jobs").exists():
        kill_workers(folder)


@pytest.fixture(scope="module")
def module_pools(tmp_path_factory):
    return tmp_path_factory.mktemp("pools")


@pytest.fixture
def shared_pools(cache, module_pools):
    """Let a module's tests reuse each other's pools, which are keyed by all that made them."""
    link_entries(module_pools, cache / "windows")
    yield
    link_entries(cache / "windows", module_pools)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("RECUNC_DATA", ""))
    if not (folder / "lastfm").is_dir():
        pytest.skip("RECUNC_DATA does not name a folder of real datasets")
    return folder


@pytest.fixture(scope="session")
def frame():
    return planted()


@pytest.fixture
def dataset(frame):
    return recunc.load(frame, name="planted")


@pytest.fixture
def split_spec(dataset):
    return plan_split(dataset)


@pytest.fixture(scope="session")
def split(frame):
    return holdout(read_interactions(frame), seed=0)


@pytest.fixture
def no_worker(monkeypatch):
    """Jobs are queued, and nothing takes them."""
    monkeypatch.setattr("recunc_core.jobs.queue.start_worker", lambda store: None)


@pytest.fixture
def page():
    """A Chromium tab. The test fails if a page asks any other host for anything."""
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    expect.set_options(timeout=120_000)
    asked = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        context = browser.new_context(
            viewport={"width": 1440, "height": 1600}, reduced_motion="reduce"
        )
        context.set_default_timeout(120_000)
        # Intercepting requests would switch off the browser's cache, so they are only watched.
        context.on("request", lambda request: asked.append(request.url))
        yield context.new_page()
        browser.close()
    assert [url for url in asked if re.match(r"https?://(?!127\.0\.0\.1[:/])", url)] == []
