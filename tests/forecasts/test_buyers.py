"""Who will buy and what that brings in, on logs whose truth is known."""

import shutil

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core.data.times import DAY
from recunc_core.shop.forecast.buyers import STATUSES, Habits
from recunc_core.shop.forecast.calendar import VisitLog
from recunc_core.shop.forecast.figures import buyers_table
from recunc_core.storage.runs import load_run_pool
from recunc_core.users.search import item_index
from tests.shops import START, WEEK, shop_log, true_chances, week
from tests.shortcuts import sent_file

pytestmark = pytest.mark.usefixtures("shared_pools", "shared_runs")


@pytest.fixture(scope="module")
def priced():
    """Item n costs n + 1, and every third user buys four of everything."""
    log = shop_log(14, 400, 40)
    users, items = (log[side].str[1:].astype(int) for side in ("user", "item"))
    return log.assign(price=items + 1.0, quantity=np.where(users % 3, 1, 4))


def test_statuses_and_gaps_follow_each_users_own_rhythm():
    days_ago = {
        "new": [3],
        "not due": [62, 32, 2],
        "due": [85, 55, 25],
        "lapsing": [50, 40, 30],
        "quiet": [70, 60, 50],
        "never bought": [],
    }
    users = np.repeat(np.arange(6), [len(each) for each in days_ago.values()])
    times = (100 - np.concatenate(list(days_ago.values())).astype(int)) * DAY
    habits = Habits(VisitLog(users, times, np.zeros(6, int), 7 * DAY), 100 * DAY)
    found = habits.buyers(*np.zeros((2, 6)))
    assert [STATUSES[code] for code in found.status] == list(days_ago)
    np.testing.assert_allclose(found.usual_gap, [np.nan, 30, 30, 10, 10, np.nan])


@pytest.mark.slow
def test_chances_of_buying_approach_the_truth_and_their_record_counts_the_log(forecast, priced):
    result = forecast(data=priced)
    users, (visits, baskets) = result.users(), true_chances(400, 40)
    truth = (visits * (1 - (1 - baskets).prod(axis=1)))[users["user"].str[1:].astype(int)]
    assert np.corrcoef(users["chance"], truth)[0, 1] > 0.6
    assert users["chance"].mean() == pytest.approx(truth.mean(), rel=0.12)
    last = priced.groupby("user")["time"].max().dt.floor("D")
    assert (users["last"].to_numpy() == last[users["user"]].to_numpy()).all()

    figures, bought = result.metrics(), 0
    for window in figures["windows"]:
        inside = priced[priced["time"].between(window["start"], window["end"], "left")]
        known = priced.loc[priced["time"] < window["start"], "user"]
        bought += inside.loc[inside["user"].isin(known), "user"].nunique()
    record = pd.DataFrame([each["record"] for each in figures["buyers"].values()]).sum()
    assert (record["happened"], record["said"]) == (bought, pytest.approx(bought, rel=0.1))
    assert figures["buyers"]["due"]["users"] == (users["status"] == "due").sum() > 50


def test_an_items_chance_is_coming_times_taking(forecast):
    result = forecast(until=week(5))
    rows, users = result.recommend("c3"), result.users().set_index("user")
    assert (rows["comes"] == users["chance"]["c3"]).all()
    np.testing.assert_allclose(rows["comes"] * rows["takes"], rows["chance"], 1e-5)
    likeliest = result.lists(final=True, out=sent_file()).groupby("user")["chance"].max()
    assert (likeliest <= users["chance"][likeliest.index]).all()


def test_buyers_and_revenue_are_the_same_in_a_log_that_is_cut_at_their_window(
    forecast, priced, cache
):
    whole = forecast(data=priced[priced["time"] < week(7)], windows=1).metrics()
    shutil.rmtree(cache / "windows")
    cut = forecast(data=priced[priced["time"] < week(6)], until=week(6), windows=1).metrics()
    revenue = whole["windows"][0]["revenue"] | {"actual": None}
    assert cut["forecast"]["revenue"] == pytest.approx(revenue)
    for status, then in cut["buyers"].items():
        record = whole["buyers"][status]["record"]
        assert (then["users"], then["expected"]) == (record["shown"], record["said"])


def test_only_those_with_a_list_have_a_row_and_without_prices_there_is_no_revenue(forecast):
    result = forecast(active="7d", until=week(5))
    table = buyers_table(result.run, result.index)
    assert list(table) == ["user", "chance", "last", "usual_gap", "status"]
    assert set(table["user"]) == set(result.lists(final=True, out=sent_file())["user"])
    assert "revenue" not in result.metrics()["forecast"]
    with pytest.raises(recunc.RecuncError, match="needs prices"):
        result.lists(final=True, out=sent_file(), max_users=5, rank_by="revenue")


@pytest.mark.slow
def test_revenue_comes_true_and_any_pair_of_the_pool_has_its_worth(forecast, priced):
    result = forecast(data=priced)
    revenue = pd.DataFrame([window["revenue"] for window in result.metrics()["windows"]])
    paid = result.lists()[["user", "item", "from", "until"]].merge(priced)
    paid = paid[(paid["time"] >= paid["from"]) & (paid["time"] < paid["until"])]
    assert revenue["actual"].sum() == pytest.approx((paid["price"] * paid["quantity"]).sum())
    assert revenue["expected"].sum() == pytest.approx(revenue["actual"].sum(), rel=0.1)
    assert revenue["actual"].between(revenue["low"], revenue["high"]).sum() >= 6

    pool = load_run_pool(result.dataset.store, result.run.spec)
    rows, places = np.nonzero(pool.listed)
    items, index = pool.items[rows, places], result.index
    worth = pool.spend[rows, places]
    quantities = np.where(index.user_ids[rows].str[1:].astype(int) % 3, 1, 4)
    truth = (index.item_ids[items].str[1:].astype(int) + 1) * quantities
    assert np.median(np.abs(np.log(worth / truth))) < 0.2
    coming = result.metrics()["forecast"]["revenue"]["expected"]
    assert result.users()["expected_revenue"].sum() == pytest.approx(coming, rel=1e-4)


def test_a_mailing_is_chosen_by_revenue_and_its_record_keeps_what_came_in(forecast, priced):
    priced = priced[priced["time"] < week(8)].assign(user=lambda log: log["user"] + "@example.com")
    earlier = recunc.load(priced[priced["time"] < week(7)], name="orders")
    result = forecast(data=earlier, windows=1)
    everybody = result.lists(
        final=True, out=sent_file(), per_user=True, only_users=[*priced["user"], "stranger"]
    )
    assert list(everybody) == [
        *("user", "chance", "last", "usual_gap", "status", "expected_hits", "expected_revenue")
    ]
    assert everybody.set_index("user").loc["stranger"].isna().all()
    assert recunc.track_record().empty

    sent = result.lists(final=True, out=sent_file(), max_users=50, rank_by="revenue")
    best = everybody.nlargest(50, "expected_revenue")
    assert set(sent["user"]) == set(best["user"])
    assert set(sent["user"]) != set(everybody.nlargest(50, "expected_hits")["user"])
    assert sent["chance"].sum() == pytest.approx(best["expected_hits"].sum(), rel=1e-4)

    recunc.load(priced, extends="orders")
    paid = sent[["user", "item"]].merge(priced[priced["time"] >= week(7)])
    actual = (paid["price"] * paid["quantity"]).sum()
    found = recunc.check(sent, "orders")["revenue"]
    assert found["expected"] == pytest.approx(best["expected_revenue"].sum(), rel=1e-4)
    assert found["low"] < found["actual"] == actual < found["high"]
    for user in paid["user"].unique()[:2]:
        recunc.forget(user, "orders")
    assert recunc.track_record()["actual_revenue"].tolist() == [actual]


@pytest.mark.slow
def test_one_wholesale_order_is_counted_and_does_not_wreck_the_next_forecast(forecast, priced):
    last_week = priced[priced["time"] >= START + 13 * WEEK]
    order = last_week.index[last_week["user"] == last_week["user"].mode()[0]]
    wholesale = priced.copy()
    wholesale.loc[order, "quantity"] = 5000
    usual, struck = (forecast(data=log).metrics() for log in (priced, wholesale))
    assert (
        struck["windows"][-1]["revenue"]["actual"] > 10 * usual["windows"][-1]["revenue"]["actual"]
    )
    before, after = usual["forecast"]["revenue"], struck["forecast"]["revenue"]
    assert after["expected"] == pytest.approx(before["expected"], rel=0.05)
    assert after["high"] - after["low"] < 2.5 * (before["high"] - before["low"])


def test_free_items_bring_nothing_and_prices_may_begin_late(forecast, priced):
    late = priced["price"].where(priced["time"] >= week(4)) * (priced["item"] != "p0")
    result = forecast(data=priced.assign(price=late), until=week(8))
    assert ["revenue" in window for window in result.metrics()["windows"]] == [
        False,
        *[True] * 3,
    ]
    lists = result.run.lists
    assert lists.spend[lists.items == item_index(result.index, "p0")].max() == 0
