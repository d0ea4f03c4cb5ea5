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


def test_a_choice_that_no_longer_applies_goes_quietly_and_leaves_the_address(
    visit, dataset, result
):
    chosen = recunc.run(dataset, "itemknn", "score").metrics()["run_id"]
    method = {"model": "popular", "estimator": "score"}
    app = visit("users", **method, place="9", compare=chosen)
    press(app.number_input("k").set_value(3).run(), "Train")  # the page ends before its choices
    assert (NOTICE in words(work_off(app)), len(listed(app)[0])) == (False, 3)
    app.number_input("k").set_value(10).run().segmented_control("place").set_value(9).run()
    assert "place" in app.query_params
    assert "place" not in app.number_input("k").set_value(3).run().query_params
    clear_rebuildable(store())
    recunc.run(dataset, "popular", "score")
    assert NOTICE not in words(visit("runs", **method, run=chosen))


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


def test_papers_takes_a_number_of_seeds_and_explains_only_the_columns_it_shows(visit, frame):
    recunc.run(recunc.load(frame[["user", "item"]], name="planted"), "popular", "score")
    app = visit("papers", paper="bernardis", paper_models="itemknn", published_on="lastfm")
    assert "finished on planted: 0 of 10." in words(app)
    press(app.number_input("seeds").set_value(1).run(), "Run this paper's grid")
    assert list_jobs(store())[0].request.grid.seeds == 1
    assert "finished on planted: 2 of 2." in words(work_off(app))
    has_column = any("variance" in column for column in app.dataframe[2].value)
    assert (has_column, "Variance is" in words(app)) == (False, False)


def test_the_cache_is_listed_and_its_runs_can_be_cleared(visit, dataset, result):
    app = visit("runs", runs_view="Cache")
    assert result.spec.run_id in set(app.dataframe[0].value["Id"])
    press(app, "Clear")
    assert set(app.dataframe[0].value["Kind"]) == {"datasets", "splits"}
