"""The page "Who is failed"."""

import pytest

import recunc_core as recunc
from tests.dashboard.test_pages import press, words


def test_attributes_are_searched_and_outlast_a_reload_until_removed(visit, dataset):
    result = recunc.run(dataset)
    users = result.users()
    plans = users[["user"]].assign(plan=users["hits"].eq(0).map({True: "<b>0", False: "paid"}))
    app = visit("failures")
    press(app.file_uploader[0].upload("people.csv", b"user,plan\nnobody,1\n").run(), "Use these")
    assert "No user of this data has a value" in words(app)
    app.file_uploader[0].clear().upload("people.csv", plans.to_csv(index=False).encode()).run()
    press(app, "Use these")
    app = visit("failures", attributes=app.query_params["attributes"])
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
        ({"attributes": "gone"}, "Upload them again"),
    ],
)
def test_a_link_selects_users_or_says_why_not(visit, dataset, link, said):
    recunc.run(dataset)
    assert said in words(visit("failures", **link))


def test_the_items_page_has_those_that_are_never_recommended(visit, dataset):
    items = recunc.run(dataset, "popular").items()
    app = visit("items", model="popular", item_sort="never")
    shown = app.dataframe[-1].value
    assert set(shown["Item"]) == set(items["item"][items["lists"] == 0]) != set()
    assert shown["Taken"].is_monotonic_decreasing
