"""Try a profile and Items."""

import re

import recunc_core as recunc
from tests.dashboard.browser import Server, click, see, settle, type_in
from tests.dashboard.test_pages import listed, press, words, work_off


def test_answers_change_the_list_and_can_be_undone(visit, dataset):
    recunc.run(dataset)
    app = visit("profile")
    assert "Chances for new histories" in words(app)
    work_off(app)
    lists = [listed(app)[0]]
    for reply in ("Yes", "Skip", "No"):
        press(app, reply)
        lists.append(listed(app)[0])
    replies, items = zip(*(text.split(":") for text in app.query_params["answers"]), strict=True)
    assert replies == ("yes", "skip", "no")
    assert len(set(items)) == 3
    assert "not followed" not in words(app.run())
    assert lists[0] != lists[1] == lists[2]
    for _ in replies:
        press(app, "Undo")
    assert listed(app)[0] == lists[0]


def test_picks_have_chances_from_the_first_and_a_bad_link_says_why(visit, dataset):
    recunc.run(dataset).scorer()
    app = visit("profile", picks="i4", popularity="niche", search="i4")
    assert len(listed(app, "chance")[0]) == 10
    assert next(button for button in app.button if button.label == "In the profile").disabled
    assert "And 5 more" in words(app)
    assert "both yes and no" in words(visit("profile", picks="i4", answers="no:i4"))
    assert "'i999' is unknown" in words(visit("profile", answers="yes:i999"))
    assert "An answer is yes:" in words(visit("profile", answers="i4"))


def test_items_ranks_users_for_a_new_item(visit, dataset):
    recunc.run(dataset, "itemknn", "calibrated")
    mixed = visit("items", item="i100", audience="200").dataframe[0].value
    assert 0 < mixed["Chance"].count() == mixed["Uncertainty"].count() < len(mixed)
    app = visit("items", new_item="Blue lamp", audience="7")
    assert app.dataframe[0].value["Rests on"].tolist() == ["activity"] * 7
    assert "no chance was checked" in words(app)
    assert "not followed" not in words(app)
    assert "Expected before" not in app.dataframe[1].value


def test_answers_survive_a_reload_and_back(page, dataset):
    recunc.run(dataset)  # or the first visit would queue the demonstration

    def shown():
        return page.locator(".list").inner_text()

    with Server() as server:
        page.goto(f"{server.url}/profile?dataset=planted")
        click(page, "Yes")
        after_one = shown()
        type_in(page, "Add an item", "i12")
        click(page, re.compile("^Add$"))
        click(page, "No")
        assert re.search(r"answers=yes%3Ai\d+&answers=no%3Ai\d+", page.url)
        after_all = shown()
        page.reload()
        see(page, "Your picks")
        settle(page)
        assert shown() == after_all != after_one
        for _ in range(3):
            page.go_back()
            settle(page)
        assert shown() == after_one


def test_a_real_users_questions_are_drawn_as_plain_text(visit, dataset):
    recunc.run(dataset)
    assert re.search(r"^1\. i\d+\n2\. i\d+\n3\. i\d+$", words(visit("users")), re.M)


def test_a_model_that_cannot_fold_in_names_one_that_can(visit, dataset):
    recunc.run(dataset, "popular")
    for page in ("profile", "users"):
        assert "Choose itemknn" in words(visit(page, model="popular"))
