"""The order within a list, and causes on data where the true one is known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import recunc_core as recunc
from recunc_core.evaluation.summary import within_lists
from tests.planted import planted
from tests.shops import START, WEEK, shop_log
from tests.shortcuts import as_json, call


def main_causes(result, users):
    """Each item's largest."""
    rows = pd.concat(result.explain(user).assign(user=user) for user in users)
    return rows.query("cause != 'starting point'").drop_duplicates(["user", "item"])


def tastes(lengths, items=200):
    random, rows = np.random.default_rng(0), []
    for user, length in enumerate(lengths):
        weights = np.where(np.arange(items) % 4 == user % 4, 60.0, 1)
        chosen = random.choice(items, length, False, weights / weights.sum())
        rows += [(f"u{user}", f"i{item}") for item in chosen]
    return pd.DataFrame(rows, columns=["user", "item"])


@pytest.mark.parametrize(
    "options", [{}, {"horizon": "7d", "repeats": True, "model": "buy-again", "k": 15}]
)
def test_an_items_effects_add_up_to_the_log_odds_of_its_chance(options):
    result = recunc.run(shop_log(7), **options)
    for user in ("c0", "c2", "c3"):
        rows, chances = result.explain(user), result.recommend(user)["chance"]
        assert rows.groupby("rank")["effect"].sum().tolist() == pytest.approx(
            logit(chances).tolist(), abs=1e-5
        )
        # Were a cause missing, the starting point would have to make up for it item by item.
        assert rows.query("cause == 'starting point' and rank <= 10")["effect"].std() < 1e-4
        assert rows.attrs["summary"].startswith("This list is")


def test_activity_is_the_main_cause_where_histories_differ_and_only_there():
    short = [f"u{user}" for user in range(0, 200, 5)]
    result = recunc.run(tastes([5, 40, 40, 40, 40] * 160))
    assert (main_causes(result, short)["cause"] == "activity").mean() > 0.9
    assert "mainly because they are a light user (3 items)" in result.explain("u0").attrs["summary"]
    alike = main_causes(recunc.run(tastes([39, 40, 41] * 267)), short)
    assert alike["cause"].isin(["activity", "history"]).mean() < 0.05


def test_other_models_disagreeing_is_the_main_cause_for_stray_items_of_outside_lists():
    """The lists have only ranks. Some places are taken by an item of another taste."""
    data, random = recunc.load(tastes([30] * 600)), np.random.default_rng(1)
    good = recunc.run(data, "ease", "score").lists()[["user", "item", "rank"]]
    is_stray = random.random(len(good)) < 0.2
    strays = "i" + ((good["item"].str[1:].astype(int) + 1) % 200).astype(str)
    mixed = good.assign(item=good["item"].where(~is_stray, strays))
    users = [f"u{user}" for user in range(40)]
    result = recunc.run(data, lists=mixed)
    assert result.metrics()["list_auc"] > result.metrics()["order_auc"] + 0.05
    causes = main_causes(result, users).merge(mixed[is_stray][["user", "item"]])
    assert ((causes["cause"] == "agreement") & (causes["effect"] < 0)).mean() > 0.9
    assert (
        main_causes(recunc.run(data, lists=good), users)["phrase"].str.contains("disagree").mean()
        < 0.1
    )


@pytest.mark.slow
def test_a_habit_is_the_main_cause_of_a_regular_purchase_and_of_nothing_without_repeats():
    regular = [
        (f"c{user}", f"milk{user % 7}", START + (week + 0.4) * WEEK)
        for user in range(120)
        for week in range(user % 3, 18, 3)
    ]
    log = pd.concat(
        [shop_log(18, items=40), pd.DataFrame(regular, columns=["user", "item", "time"])]
    )
    result = recunc.run(log, "buy-again", horizon="7d", repeats=True, windows=1)
    due = [f"c{user}" for user in range(0, 120, 3)]
    milk = main_causes(result, due).loc[lambda rows: rows["item"].str.startswith("milk")]
    assert (len(milk), (milk["phrase"] == "bought every 3 weeks, and due").mean() > 0.8) == (
        40,
        True,
    )
    early = result.explain("c2").query("item == 'milk2' and cause == 'habit'").iloc[0]
    assert (early["phrase"], early["effect"] < milk["effect"].mean()) == (
        "bought 6 times, last 4 days ago",
        True,
    )
    assert "habit" not in set(
        recunc.run(log, "trending", horizon="7d", windows=1).explain("c3")["cause"]
    )


def test_the_command_line_explains_and_an_estimator_without_chances_says_what_to_use(
    dataset, capsys
):
    result, asked = (
        recunc.run(dataset),
        ("recommend", "--data", "planted", "--user", "u7", "--explain"),
    )
    assert as_json(capsys, *asked) == result.explain("u7").to_dict("records")
    assert call(capsys, *asked)[1].startswith(result.explain("u7").attrs["summary"])
    status, _, message = call(capsys, *asked, "--estimator", "score")
    assert (status, "Use --estimator calibrated" in message) == (2, True)


def test_the_within_list_auc_counts_pairs_from_one_list_only():
    random = np.random.default_rng(0)
    uncertainty, hits = random.integers(4, size=(50, 6)).astype(float), random.random((50, 6)) < 0.3
    uncertainty[::3, 4:], hits[::3, 4:] = np.nan, False
    wins = [
        (np.sign(row[miss] - row[hit]) + 1) / 2
        for row, found in zip(uncertainty, hits, strict=True)
        for hit, miss in product(np.flatnonzero(found), np.flatnonzero(~found & (row >= 0)))
    ]
    assert within_lists(
        hits, hits.sum(axis=1), uncertainty, None
    ).by_estimator.auc == pytest.approx(np.mean(wins))


def test_the_stated_gain_of_ordering_by_chance_is_what_such_lists_get():
    data = recunc.load(planted(users=600))
    result = recunc.run(data, "popular")
    figures, lists = result.metrics(ap="none"), result.lists(order="chance")
    assert (lists.groupby("user")["chance"].diff().fillna(0) <= 0).all()
    precisions = lists["hit"] * lists.groupby("user")["hit"].cumsum() / lists["rank"]
    assert precisions.sum() / 600 == pytest.approx(figures["map_by_chance"])
    assert figures["map_by_chance"] > 1.2 * figures["map"][-1]
    by_user = recunc.run(data, "popular", "user-support").metrics()
    assert (by_user["list_auc"], by_user["order_auc"]) == (0.5, figures["order_auc"])
