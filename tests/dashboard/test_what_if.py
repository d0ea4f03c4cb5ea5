"""Changing a user's history, liking, and the truth of the Overview's sentences."""

import re

from playwright.sync_api import expect

import recunc_core as recunc
from tests.dashboard.browser import Server, click, see, settle, type_in
from tests.dashboard.test_pages import listed, press, words, work_off
from tests.planted import planted
from tests.users.facts import holds, run_claims
from tests.users.test_sentences import SENTENCE_END


def test_the_page_shows_the_list_of_the_linked_change_and_drops_it_for_another_user(visit, dataset):
    result = recunc.run(dataset)
    had = result.why("u4", "i0")["item"][0]
    app = visit("users", user="u4", add="i1", remove=had)
    _, before, after = listed(app)
    assert before == result.recommend("u4")["title"].tolist()
    assert after == result.what_if("u4", "i1", had)["title"].tolist()
    assert listed(app, "tag")[2].count("Entered") == len(set(after) - set(before))
    press(app, "Most certain")
    assert len(listed(app)) == 1
    assert "not among their training items" in words(visit("users", user="u4", remove="i1"))


def test_a_change_survives_a_reload_a_link_and_back_and_can_be_reset(page, dataset):
    first = recunc.run(dataset).recommend("u6")["title"][0]

    def lists(tab=page):
        settle(tab)
        return tab.locator(".list").all_inner_texts()

    with Server() as server:
        page.goto(f"{server.url}/users?dataset=planted&user=u6")
        click(page, re.compile(r"Remove the \d+ needed"))
        expect(page.locator(".list .left-out .title").first).to_have_text(first)
        after_removing = lists()
        type_in(page, "Add or remove an item", "i119")
        click(page, re.compile("^Add$"))
        page.locator(".st-key-ticks label").first.click()
        see(page, "Added: 1.")
        after_all = lists()
        assert after_all != after_removing

        page.reload()
        see(page, "With the change")
        assert lists() == after_all
        other = page.context.new_page()
        other.goto(page.url)
        see(other, "With the change")
        assert lists(other) == after_all
        for _ in range(3):
            page.go_back()
            settle(page)
        assert lists() == after_removing
        click(page, "Reset")
        assert len(lists()) == 1
        assert "remove=" not in page.url


def test_liking_stands_beside_the_chance_and_follows_the_link(visit, dataset):
    result = recunc.run(dataset, liked=2)
    app = visit("users", user="u4", liked="2", order="liking")
    assert listed(app)[0] == result.recommend("u4", "liking")["title"].tolist()
    assert "rate it 2 or more" in words(app)
    rows = recunc.run(dataset).lists().query("badge == 'Low' and liking < 0.5")
    tags = listed(visit("users", user=rows["user"].iloc[0]), "tag")[0]
    assert tags.count("Likely to take, unlikely to like") == sum(
        rows["user"] == rows["user"].iloc[0]
    )


def test_every_finding_of_the_overview_is_true(visit):
    claims = run_claims(recunc.run(recunc.load(planted(users=400), name="planted")))
    app = visit("overview")
    sentences = re.split(SENTENCE_END, " ".join(each.value for each in app.info))
    assert len(sentences) == 4
    assert all(holds(sentence, claims) for sentence in sentences)
    press(app, "Put it to the other tests")
    assert re.search(r"It (holds|does not hold) when the latest", words(work_off(app)))
