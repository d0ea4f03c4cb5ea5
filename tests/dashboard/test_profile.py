"""Try a profile and Items."""

import recunc_core as recunc
from tests.dashboard.test_pages import listed, press, words, work_off
from tests.shops import shop_log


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
    app = visit("profile", answers="no:i40", popularity="niche", search="i40")
    assert "Not seen: take back" in [button.label for button in app.button]
    assert "And 5 more" in words(app.text_input("search").set_value("i4").run())
    press(app, "Add")
    assert app.query_params["answers"] == ["no:i40", "pick:i4"]
    assert len(listed(app, "chance")[0]) == 10
    assert "'i999' is unknown" in words(visit("profile", answers="yes:i999"))
    assert "An answer is yes:" in words(visit("profile", answers="i4"))


def test_items_offers_an_item_only_to_those_who_lack_it(visit, dataset, frame):
    result = recunc.run(dataset)
    item = result.items()["item"][0]
    app = visit("items", item=item)
    shown = app.dataframe[0].value["User"].tolist()
    holders = set(frame["user"][frame["item"] == item])
    ranked = result.audience(item, 200)["user"].tolist()
    assert shown == [user for user in ranked if user not in holders][:10]
    assert f"Left out: {ranked.index(shown[-1]) - 9} users" in words(app)
    app = visit("items", new_item="Blue lamp", audience="7")
    assert app.dataframe[0].value["Rests on"].tolist() == ["activity"] * 7
    assert "is only ranked" in words(app)


def test_under_a_horizon_an_items_figures_name_their_period(visit):
    result = recunc.run(recunc.load(shop_log(6), name="orders"), "trending", horizon="7d")
    shown = visit("items", dataset="orders", model="trending", horizon="7d").dataframe[-1].value
    columns = {"Next: expected": "expected", "Past: expected": "said", "Past: actual": "happened"}
    assert shown.columns[3:].tolist() == list(columns)
    assert shown.iloc[0, 3:].tolist() == result.items()[list(columns.values())].iloc[0].tolist()


def test_a_model_that_cannot_fold_in_names_one_that_can(visit, dataset):
    recunc.run(dataset, "popular")
    for page in ("profile", "users"):
        assert "Choose itemknn" in words(visit(page, model="popular", user_view="What if"))
