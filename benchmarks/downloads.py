"""A hundred downloads in a browser, while a job trains and other processes keep every core busy."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack

from playwright.sync_api import sync_playwright

import recunc_core as recunc
from benchmarks.harness import Row, empty_cache
from recunc_core.jobs.queue import list_jobs, submit
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.planning import plan_run, plan_split
from tests.dashboard.browser import CHROMIUM, CHROMIUM_FLAGS, Server, arrives
from tests.waiting import kill_workers

DOWNLOADS = 100
ENDLESS = {"epochs": 1000, "patience": 1000, "negatives": 100}


def measure() -> Iterator[Row]:
    with empty_cache() as cache, ExitStack() as stack:
        recunc.run(dataset := recunc.load("sample"), "popular", "score")
        spec = plan_run(dataset, plan_split(dataset), "mf", "score", ENDLESS)
        submit(dataset.store, RunWork(spec=spec))
        stack.callback(kill_workers, cache)
        server, playwright = stack.enter_context(Server()), stack.enter_context(sync_playwright())
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS).new_page()
        page.set_default_timeout(120_000)
        link = "&".join(f"mf.{name}={value}" for name, value in ENDLESS.items())
        page.goto(f"{server.url}/compare?view=Accuracy&model=mf&estimator=score&{link}")
        page.get_by_text("This goes on in the background").wait_for()
        for _ in range(os.cpu_count() or 1):
            stack.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
        whole = sum(arrives(page, "Download CSV", "Most popular") for _ in range(DOWNLOADS))
        (job,) = list_jobs(dataset.store)
    yield {"work": f"{DOWNLOADS} downloads", "arrived whole": whole, "the job is still": job.state}
