"""Choices that go stale, or that the data cannot carry: each goes quietly or says why."""

import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core.jobs.queue import list_jobs
from recunc_core.storage.inventory import clear_rebuildable
from recunc_core.storage.runs import list_records
from tests.dashboard.test_pages import FAILURE, labelled, listed, press, words, work_off
from tests.shops import START, shop_log
from tests.shortcuts import store

NOTICE = "not followed"


@pytest.fixture
def result(dataset):
    return recunc.run(dataset, "popular", "score")


def test_a_chosen_run_that_no_longer_applies_goes_quietly(visit, dataset, result):
    chosen = recunc.run(dataset, "itemknn", "score").metrics()["run_id"]
    recunc.run(dataset, "popular", "score", k=3)
    recunc.run(dataset, "itemknn", "score", k=3)
    method = {"model": "popular", "estimator": "score"}
    app = visit("users", **method, user_view="Two methods", compare=chosen, place="9")
    said = words(app.number_input("k").set_value(3).run())
    assert (NOTICE in said, [len(each) for each in listed(app)]) == (False, [3, 3, 3])
    assert NOTICE not in words(app.run())
    clear_rebuildable(store())
    recunc.run(dataset, "popular", "score")
    for page, key in (("runs", "run"), ("correlations", "shown_run")):
        assert NOTICE not in words(visit(page, **method, **{key: chosen}))


def test_a_log_of_customers_who_only_rebuy_is_offered_a_forecast(visit, result):
    rows = [
        (f"c{user}", f"p{(user + item) % 20}", START + pd.Timedelta(days=7 * week + user % 7))
        for user in range(60)
        for item in range(3)
        for week in range(8)
    ]
    recunc.load(pd.DataFrame(rows, columns=["user", "item", "time"]), name="rebuys")
    app = visit("forecast", dataset="rebuys")
    press(app, "7 days")
    assert app.toggle("repeats").value
    assert labelled(app.button, "Train")
    said = words(app.toggle("repeats").set_value(False).run())
    assert "This would work: “Horizon: 7d” with “Offer what they had before”" in said


def test_repeats_are_not_advised_where_they_would_not_help(visit, result):
    recunc.load(shop_log(3, users=12), name="brief")
    said = words(visit("forecast", dataset="brief"))
    assert "Use a longer or busier log." in said


def test_any_horizon_can_be_typed_and_one_that_does_not_fit_stays_and_says_why(visit, result):
    recunc.load(shop_log(8), name="orders")
    app = visit("forecast", dataset="orders", horizon="90 days")
    assert app.selectbox("horizon").proto.accept_new_options
    assert "too short for a horizon of 90d" in words(app)
    assert "This would work: “Horizon: 7d”" in words(app)
    app.selectbox("horizon").select("7d").run()
    assert FAILURE not in words(app)
    said = words(app.text_input("until").set_value("2024-01-25").run())
    assert (app.selectbox("horizon").value, "too short for a horizon of 7d" in said) == ("7d", True)
    assert NOTICE not in said
    said = words(app.selectbox("dataset").select("planted").run())
    assert (app.selectbox("horizon").value, FAILURE in said, NOTICE in said) == ("", False, False)


def test_overview_gives_one_verdict_and_names_no_rule_that_is_switched_off(visit, result):
    recunc.run(recunc.load(shop_log(5), name="orders"), "itemknn", horizon="7d")
    app = visit("overview", dataset="orders", model="itemknn", horizon="7d")
    assert list_records(store())[-1].forecast.doubt
    assert "can be trusted" not in words(app)
    assert "Buy again" not in words(app)


def test_a_profile_says_when_its_item_is_all_but_unknown(visit, frame):
    lone = pd.DataFrame({"user": ["u1"], "item": "obscure", "rating": 3, "timestamp": 1.6e9})
    recunc.run(recunc.load(pd.concat([frame, lone]), name="planted")).scorer()
    assert "to tell us your taste: obscure" in words(visit("profile", picks="obscure"))


def test_papers_takes_a_number_of_seeds_and_explains_only_the_columns_it_shows(visit, frame):
    recunc.run(recunc.load(frame[["user", "item"]], name="planted"), "popular", "score")
    app = visit("papers", paper="bernardis", paper_models="itemknn", published_on="lastfm")
    assert "None of the 10 runs" in words(app)
    press(app.number_input("seeds").set_value(1).run(), "Run this paper's grid")
    assert list_jobs(store())[0].request.grid.seeds == 1
    assert "2 of 2 runs are finished" in words(work_off(app))
    has_column = any("variance" in column for column in app.dataframe[2].value)
    assert (has_column, "Variance is" in words(app)) == (False, False)


def test_the_caches_rows_can_be_told_apart_and_deleted(visit, dataset, result):
    recunc.run(dataset, "mf", "ensemble", params={"members": 3, "epochs": 1})
    recunc.run(dataset, "popular", "score", k=5)
    app = visit("runs", runs_view="Cache")
    rows = app.dataframe[0].value
    assert not rows.duplicated(["Kind", "Dataset", "What"]).any()
    assert (rows["Kind"].tolist().count("Run"), rows["Entries"].max()) == (3, 3)
    box = labelled(app.selectbox, "Row")
    box.select_index(int(rows["Entries"].argmax())).run()
    press(app, "Delete for good")
    assert [entry.about()["model"] for entry in store().entries("models")] == ["popular"]


def test_the_reports_options_refuse_an_unknown_user_and_forget_a_deleted_run(visit, result):
    method = {"model": "popular", "estimator": "score", "report_runs": "gone"}
    app = visit("overview", **method, report_users="u7", report_title="Q3")
    assert NOTICE not in words(app)
    assert labelled(app.get("download_button"), "Download report")
    app = visit("overview", **method, report_users="nobody")
    assert "'nobody' is unknown" in words(app)
    assert "Download report" not in [button.label for button in app.get("download_button")]
