"""Planted answers for the models that read times, and lists under stock and consent."""

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from tests.planted import pairs
from tests.shops import START, WEEK, hits_in, shop_log, week

pytestmark = pytest.mark.usefixtures("shared_pools", "shared_runs")
DAY = pd.Timedelta(days=1)


def with_rows(log, rows, **columns):
    return pd.concat([log, pd.DataFrame(rows, columns=["user", "item", "time"]).assign(**columns)])


@pytest.mark.parametrize("model", ["buy-again", "blend"])
def test_a_weekly_repurchase_comes_first_with_a_high_chance(forecast, log, model):
    weekly = [
        (f"c{u}", f"milk{u % 7}", START + w * WEEK + DAY) for u in range(40) for w in range(8)
    ]
    first = forecast(model, with_rows(log, weekly)).recommend("c3").iloc[0]
    assert (first["item"], first["repeat"]) == ("milk3", True)
    assert first["reason"] == "bought 8 times, last 6 days ago"
    assert first["chance"] > 0.7


@pytest.mark.parametrize(
    "model", ["trending", "recent-knn", pytest.param("blend", marks=pytest.mark.slow)]
)
def test_an_item_that_suddenly_rises_is_listed(forecast, log, model):
    """One item is in fashion for two weeks at a time."""
    random = np.random.default_rng(0)
    fads = [
        (f"c{user}", f"fad{(number + 1) // 2}", START + number * WEEK + 3 * DAY)
        for number in range(8)
        for user in random.choice(300, 70, replace=False)
    ]
    final = forecast(model, with_rows(log, fads), repeats=False).lists(final=True)
    offered = final["item"].value_counts()
    assert offered["fad4"] > 150
    assert offered["fad4"] > 3 * offered.get("fad1", 0)
    assert set(final.loc[final["item"] == "fad4", "reason"]) == {"rising this week"}


@pytest.mark.parametrize("weeks_between", [4, 2, 1])
def test_steady_best_sellers_are_selling_well_and_not_rising(forecast, log, weeks_between):
    """Four staples tie at 70 buyers every week, however soon their buyers return."""
    staples = [
        (f"c{user}", f"staple{item}", START + number * WEEK + 3 * DAY)
        for number in range(8)
        for item in range(4)
        for user in range((number % weeks_between + item) % 4, 280, 4)
    ]
    final = forecast("trending", with_rows(log, staples)).lists(final=True)
    is_staple = final["item"].str.startswith("staple")
    assert is_staple.mean() > 0.25
    assert set(final.loc[is_staple & ~final["repeat"], "reason"]) == {"selling well this week"}


@pytest.mark.slow
def test_views_are_history_that_foretells_purchases_and_never_hits(forecast):
    bought = shop_log(9).drop_duplicates(["user", "item"])
    looked = bought.sample(frac=0.7, random_state=0).assign(time=lambda rows: rows["time"] - WEEK)
    idle = shop_log(9, seed=3).sample(frac=0.1, random_state=0)
    log = pd.concat([bought.assign(step="purchase"), pd.concat([looked, idle]).assign(step="view")])
    log = log[log["time"].between(week(0), week(8), "left")]
    blind = forecast("blend", log.query("step == 'purchase'"), repeats=False)
    seeing = forecast("blend", log, repeats=False, event_column="step", target="purchase")
    assert seeing.metrics()["precision"] > 1.5 * blind.metrics()["precision"]
    assert seeing.lists()["hit"].sum() == hits_in(seeing.lists(), bought)
    final = seeing.lists(final=True)
    assert not pairs(final) & pairs(log.query("step == 'purchase'"))
    by_reason = final.groupby(final["reason"] == "looked at this week")["chance"].mean()
    assert by_reason[True] > 5 * by_reason[False]


@pytest.mark.parametrize(
    ("column", "usual", "undone"), [("quantity", 1, -1), ("event", "order", "Refund")]
)
def test_a_returned_order_is_no_purchase(forecast, log, column, usual, undone):
    plain = forecast().lists()
    misses = plain[~plain["hit"]].head(300)
    returns = [(row.user, row.item, pd.Timestamp(row.until) - DAY) for row in misses.itertuples()]
    returned = forecast(data=with_rows(log.assign(**{column: usual}), returns, **{column: undone}))
    pd.testing.assert_frame_equal(returned.lists(), plain)


def test_blend_is_the_default_and_beats_the_simple_rules_that_stand_beside_it(log):
    figures = recunc.run(log, horizon="7d", repeats=True).metrics()
    assert (figures["model"], set(figures["baselines"])) == (
        "blend",
        {"popular", "trending", "buy-again"},
    )
    assert figures["precision"] > max(figures["baselines"].values())


@pytest.mark.slow
def test_lists_are_refilled_from_the_stock_and_their_chances_are_for_those_lists(
    forecast, tmp_path
):
    log, told = shop_log(10, 600), []
    (tmp_path / "stock.csv").write_text(
        "SKU;In stock\n" + "".join(f"p{n};{int(n >= 16)}\n" for n in range(82))
    )
    result = forecast(data=log, until=week(9))
    final = result.lists(final=True, only_items=tmp_path / "stock.csv", progress=told.append)
    assert set(final["user"].value_counts()) == {10}
    assert final["item"].str[1:].astype(int).min() == 16
    assert final["chance"].sum() == pytest.approx(hits_in(final, log), rel=0.2)
    assert final["chance"].sum() < 0.7 * result.lists(final=True)["chance"].sum()
    assert [p.stage for p in told if p.is_warning] == [
        "Stock, by 'In stock': 64 allowed, 16 refused, 2 allowed but unknown in the data (such as "
        "'p80'), and 0 left out because the file does not list them."
    ]


def test_only_the_named_users_get_lists_and_a_stranger_gets_a_marked_one(forecast):
    result = forecast()
    with pytest.warns(UserWarning, match="2 allowed, 0 refused, 1 allowed but unknown"):
        final = result.lists(final=True, only_users=["c3", "c2", "new"])
    assert final.groupby("user")["basis"].first().to_dict() == {
        "c3": "forecast",
        "c2": "forecast",
        "new": "fallback",
    }
    stranger = final.query("user == 'new'")
    assert (len(stranger), stranger["chance"].isna().all()) == (10, True)
    assert (
        final.query("user == 'c3'")["chance"].tolist() == result.recommend("c3")["chance"].tolist()
    )
    with pytest.warns(UserWarning, match="unknown"):
        assert set(result.lists(final=True, only_users=["new"])["basis"]) == {"fallback"}
    everybody = result.lists(final=True, precision=0.1)
    with pytest.raises(
        recunc.RecuncError, match="cannot be guaranteed"
    ):  # two users are mostly luck
        result.lists(final=True, precision=0.1, only_users=everybody["user"].unique()[:2])


def test_an_items_audience_is_its_column_of_the_lists(forecast):
    result = forecast()
    own, audience = result.lists(final=True).query("item == 'p1'"), result.audience("p1")
    assert (
        audience["user"].tolist()
        == own.sort_values("chance", ascending=False, kind="stable")["user"].tolist()
    )
    item = result.items().set_index("item").loc["p1"]
    assert (item["lists"], item["expected"]) == (len(own), pytest.approx(own["chance"].sum()))
    assert item["happened"] == result.lists().query("item == 'p1'")["hit"].sum()
