"""The tour: its sentences against the runs, and its links in a real browser."""

import re

import numpy as np
from playwright.sync_api import expect

import recunc_core as recunc
from pages.common.tour import STEPS
from recunc_core.jobs import worker
from recunc_core.jobs.queue import list_jobs
from recunc_core.present.numbers import amount, percent
from tests.dashboard.browser import Server, click, see, settle
from tests.dashboard.test_pages import FAILURE, words
from tests.planted import planted
from tests.shops import shop_log

DOES_NOT_HOLD = "This does not hold"


def test_the_first_step_queues_what_all_need_and_each_quotes_its_run(visit, cache):
    orders = recunc.load(shop_log(6), name="orders")
    (cache / "jobs").mkdir()  # so that no demo is queued

    def step(number, **link):
        app = visit(STEPS[number].page, dataset="orders", tour=str(number), **link)
        assert FAILURE not in words(app)
        assert "not followed" not in words(app)
        return app

    assert "once its training has finished" in step(1).text[0].value
    assert [job.request.then for job in list_jobs(orders.store)] == ["nothing", "scorer", "nothing"]
    worker.main()
    result, forecast = recunc.run(orders), recunc.run(orders, horizon="7d", repeats=True).metrics()
    assert (result.metrics()["cached"], forecast["cached"]) == (True, True)

    users = result.users().dropna(subset="hits").sort_values("uncertainty", kind="stable")
    for number, user in ((1, users.iloc[0]), (2, users.iloc[-1])):
        app = step(number)
        assert app.text_input("user").value == user["user"]
        expected = f"expected {amount(user['expected_hits'])} hits among its 10"
        assert f"{expected}, and it had {user['hits']:.0f}." in app.text[0].value
    assert len(re.findall("^(Yes|No): p", words(step(3)), re.M)) == 5
    low = result.lists().dropna(subset="hit").query("badge == 'Low'")
    said = step(4).text[0].value
    assert f"chances of {percent(low['chance'].mean())}," in said
    assert f"were hits {percent(low['hit'].mean())}," in said
    assert f"everything, {percent(result.metrics()['precision'])} were" in step(5).text[0].value
    window = forecast["forecast"]
    said = step(6, horizon="7d", repeats="true").text[0].value
    assert f"about {amount(window['said'])} of" in said
    assert f"{window['low']:,} to {window['high']:,}" in said


def test_on_noise_the_tour_says_that_its_claims_do_not_hold(visit):
    noise = planted()[["user", "item"]]
    noise["item"] = np.random.default_rng(0).integers(120, size=len(noise))
    recunc.run(recunc.load(noise, name="planted"))
    assert "once its training has finished" in words(visit("profile", tour="3"))
    worker.main()
    for number in range(1, 6):
        assert DOES_NOT_HOLD in words(visit(STEPS[number].page, tour=str(number))), number
    assert "cannot carry a forecast" in words(visit("forecast", tour="6"))
    assert "Our surest" not in words(visit("runs", tour="1"))


def test_next_back_and_a_reload_follow_the_path(page, dataset):
    recunc.run(dataset)
    banner = page.locator(".st-key-tour")
    with Server() as server:
        page.goto(f"{server.url}/?dataset=planted")
        click(page, "Take the tour", "link")
        for number, step in list(STEPS.items())[:3]:
            see(page, f"Step {number} of 6: {step.title}")
            settle(page)
            click(page, "Next", "link")
        see(page, "Without seeing the answers")
        click(page, "Back", "link")
        page.reload()
        see(page, "whom the model never saw")
        click(page, "End the tour", "link")
        expect(banner).to_have_count(0)
