"""In a real browser: files arrive while a job runs, and a failure says why."""

import recunc_core as recunc
from recunc_core.jobs.queue import Job, worker_lock
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.planning import plan_split
from recunc_core.storage.inventory import clear_rebuildable
from tests.dashboard.browser import Server, arrives, go_to, see
from tests.shortcuts import planned, store

LATE_REQUESTS = """const click = HTMLAnchorElement.prototype.click;
HTMLAnchorElement.prototype.click = function () { setTimeout(() => click.call(this), 3000) }"""
CONTRAST = """caption => {
    const rgb = colour => colour.match(/[\\d.]+/g).map(Number);
    const [ink, paper] = [
        rgb(getComputedStyle(caption).color),
        rgb(getComputedStyle(caption.closest(".stSidebar, .stApp")).backgroundColor),
    ];
    const share = getComputedStyle(caption).opacity * (ink[3] ?? 1);
    const light = colour => [0.2126, 0.7152, 0.0722].reduce(
        (sum, weight, n) => sum + weight * ((colour[n] / 255 + 0.055) / 1.055) ** 2.4, 0.05);
    const ratio = light(paper) / light(paper.map((value, n) => value + share * (ink[n] - value)));
    return Math.max(ratio, 1 / ratio);
}"""


def test_a_file_waits_for_a_slow_browser_while_a_job_is_watched(page, dataset):
    recunc.run(dataset, "popular", "score")
    request = RunWork(spec=planned(plan_split(dataset), "itemknn", "calibrated"))
    page.add_init_script(LATE_REQUESTS)
    with worker_lock(store()), Server() as server:  # so the job is running for as long as we like
        Job(store=store(), request=request, compute=Compute(), state="running").enqueue()
        page.goto(f"{server.url}/accuracy?dataset=planted")
        see(page, "This goes on in the background")
        assert all(arrives(page, "Download CSV", "Most popular") for _ in range(2))


def test_a_file_that_can_no_longer_be_made_says_why_and_captions_can_be_read(page, dataset):
    recunc.run(dataset, "popular", "score")
    with Server() as server:
        page.goto(f"{server.url}/data?dataset=planted&data_view=Your+recommender")
        button = page.get_by_role("button", name="train.csv")
        button.wait_for()
        for caption in page.get_by_test_id("stCaptionContainer").all():
            assert caption.evaluate(CONTRAST) >= 4.5
        clear_rebuildable(store())
        dataset.entry.delete()
        store().entries("splits")[0].delete()
        button.click()
        see(page, "Failed to generate file")
        recunc.load("sample")
        go_to(page, "Runs")
        see(page, "train.csv could not be made.")
