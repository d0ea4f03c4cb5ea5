"""The tour: each banner against the facts, and the whole way in a real browser."""

import re
import shutil

import numpy as np
from playwright.sync_api import expect

import recunc_core as recunc
from pages.common.tour import NO_ANSWER, QUESTIONS, STEPS
from recunc_core.jobs.queue import list_jobs
from recunc_core.present.numbers import amount
from tests.dashboard.browser import Server, choose, click, see, wait_for_jobs
from tests.dashboard.test_pages import press, words, work_off
from tests.planted import planted
from tests.shortcuts import store
from tests.users import facts
from tests.users.test_sentences import SENTENCE_END


def at_step(visit, number, **link):
    page, choices = STEPS[QUESTIONS[number]]
    return visit(page, tour=str(number), **choices | link)


def banner(app):
    return app.text[0].value


def test_every_sentence_of_every_banner_is_true_on_the_sample(visit):
    result = recunc.run("sample")
    users = result.users().set_index("user")
    user = users["certainty"].idxmin()
    pairs = facts.split_facts(result)
    claims = facts.run_claims(result) | facts.failure_claims(result)
    claims |= facts.list_claims(pairs[pairs["user"] == user], users.loc[user])
    for number in QUESTIONS:
        claims |= facts.user_claims(result, user, "liking" if number == 5 else "model")
        app = at_step(visit, number, dataset="sample")
        for sentence in re.split(SENTENCE_END, banner(app)):
            assert facts.holds(sentence, claims), sentence

    app = at_step(visit, 4, dataset="sample")
    press(app, "Remove what it needs")
    before = result.recommend(user)
    after = result.what_if(user, remove=app.query_params["remove"])
    assert f"the list has {(~after['item'].isin(before['item'])).sum()} new item" in banner(app)
    hits = [amount(rows["chance"].sum()) for rows in (before, after)]
    assert banner(app).endswith("go from {} to {}.".format(*hits))


def test_the_banner_follows_the_model_the_dataset_and_a_cancelled_job(visit, dataset):
    results = {model: recunc.run(dataset, model) for model in ("itemknn", "ease")}
    app = at_step(visit, 3)
    app.selectbox("model").select("ease").run()
    assert banner(app) == results["ease"].explain(app.text_input("user").value).attrs["summary"]
    assert banner(app.selectbox("dataset").select("sample").run()) == NO_ANSWER

    app = at_step(visit, 1, model="puresvd")
    press(app, "Cancel")
    assert [job.state for job in list_jobs(store())] == ["cancelled"]
    assert banner(app.run()) == NO_ANSWER
    press(app, "Train")
    assert banner(work_off(app)).startswith(recunc.run(dataset, "puresvd").verdict()[:60])
    press(app, "Put it to the other tests")
    assert re.search(r"It (holds|does not hold) when the latest", banner(work_off(app)))


def test_on_noise_the_tour_claims_nothing(visit):
    noise = planted()[["user", "item"]]
    noise["item"] = np.random.default_rng(0).integers(120, size=len(noise))
    recunc.run(recunc.load(noise, name="planted"))
    expected = {1: "Do not trust", 2: "No failed group", 5: "No ratings", 6: "No threshold meets"}
    for number, part in expected.items():
        assert part in banner(at_step(visit, number))
    assert NO_ANSWER in words(visit("runs", tour="1"))


def test_the_whole_tour_from_an_empty_cache_on_the_sample_and_then_on_the_shop(page, cache):
    shutil.rmtree(cache)
    answer = page.locator(".st-key-tour [data-testid=stText]")
    endings = {
        "sample": ["can be trusted", "niche", "less sure", "leaves", "rate about", "the surest"],
        "shop": ["were hits", "group", "less sure", "leaves", "No ratings", "Showing"],
    }
    with Server() as server:
        page.goto(server.url)
        for name, parts in endings.items():
            choose(page, "Dataset", name)
            wait_for_jobs(page)
            click(page, "Take the tour", "link")
            for number, part in enumerate(parts, 1):
                see(page, f"Step {number} of 6")
                expect(answer).to_contain_text(part)
                wait_for_jobs(page)
                if number == 4:
                    said = answer.inner_text()
                    page.reload()
                    expect(answer).to_have_text(said)
                click(page, *(("Next", "link") if number < 6 else ("End the tour",)))
            expect(page.locator(".st-key-tour")).to_have_count(0)
            shop_link = page.locator(".st-key-menu").get_by_role("link", name="Forecast")
            expect(shop_link).to_have_count(int(name == "shop"))
            page.locator(".st-key-menu").get_by_role("link", name="Overview").click()
