"""The page "Who is failed"."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import recunc_core as recunc
from tests.dashboard.browser import Server, cells, click, see, settle
from tests.dashboard.test_pages import press, words
from tests.planted import planted


def test_attributes_are_searched_and_outlast_their_box_until_removed(visit, dataset):
    result = recunc.run(dataset)
    users = result.users()
    plans = users[["user"]].assign(plan=users["hits"].eq(0).map({True: "<b>0", False: "paid"}))
    app = visit("failures")
    app.file_uploader[0].upload("people.csv", b"user,plan\nnobody,1\n").run()
    assert "No user of this data has a value" in words(app)
    app.file_uploader[0].clear().upload("people.csv", plans.to_csv(index=False).encode()).run()
    app.file_uploader[0].clear().run()
    assert "Users with plan <b>0" in words(app)
    assert "\\u003cb" not in app.get("plotly_chart")[-1].proto.spec
    press(app, "Show them")
    assert set(app.dataframe[0].value["User"]) == set(users["user"][users["hits"] == 0])
    press(app, "Remove the attributes")
    assert ("plan <b>0" in words(app), "asks for" in words(app)) == (False, False)


@pytest.mark.parametrize(
    ("link", "said"),
    [
        ({"area": "50_50", "colour": "uncertainty"}, "20 users got"),
        ({"area": "200_200_210_200_205_210"}, "no user in this area"),
        ({"area": "nan_1"}, "The link asks for the area"),
        ({"finding": "gone"}, "The link asks for the finding"),
    ],
)
def test_a_link_selects_users_or_says_why_not(visit, dataset, link, said):
    recunc.run(dataset)
    assert said in words(visit("failures", **link))


def test_the_items_page_has_those_that_are_never_recommended(visit, dataset):
    items = recunc.run(dataset, "popular").items()
    app = visit("items", model="popular", item_sort="never")
    shown = app.dataframe[-1].value
    assert set(shown["Id"]) == set(items["item"][items["lists"] == 0]) != set()
    assert shown["Taken"].is_monotonic_decreasing


def test_from_a_finding_to_one_of_its_users_and_back(page):
    # A fifth of the users take items at random, which no model can foresee.
    log = planted(800)
    lost = planted(200, seed=1).assign(user=lambda rows: "x" + rows["user"])
    lost["item"] = "rare" + (pd.util.hash_pandas_object(lost) % 900).astype(str)
    first = recunc.run(recunc.load(pd.concat([log, lost]), name="mixed")).failures().iloc[0]

    with Server() as server:
        page.goto(f"{server.url}/failures?dataset=mixed")
        see(page, first["description"])
        click(page, "Show them")
        assert cells(page)[0] == first["members"][0]
        click(page, "Open on the Users page", "link")
        expect(page.locator('input[aria-label="User id"]')).to_have_value(first["members"][0])
        page.go_back()
        see(page, "Show everybody")
        page.reload()
        see(page, "Show everybody")
        settle(page)
        assert cells(page)[0] == first["members"][0]

        page.locator(".js-plotly-plot .point").last.click(force=True)
        see(page, "Not confirmed")
        see(page, "20 users got")
        click(page, "Lasso", "radio")
        box = page.locator(".js-plotly-plot").first.bounding_box()
        page.mouse.move(box["x"] + 20, box["y"] + 20)
        page.mouse.down()
        for x, y in ((0.95, 0.04), (0.95, 0.6), (0.04, 0.6)):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
        page.mouse.up()
        expect(page.get_by_text(re.compile(r"^\d{3} users got .* by eye"))).to_be_visible()
        page.go_back()
        see(page, "20 users got")
