"""The rolling protocol: what it counts, what it may know, and what it refuses."""

import re
import threading

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.data.times import DAY, Rolling
from recunc_core.models.registry import MODELS
from recunc_core.pipeline import memory
from recunc_core.pipeline import run as pipeline
from recunc_core.pipeline.planning import ConfiguredModel
from recunc_core.pipeline.request import RunRequest
from recunc_core.shop.forecast.horizons import gaps_in
from recunc_core.shop.forecast.schedule import WindowTask
from recunc_core.storage.runs import load_run_pool
from recunc_core.uncertainty.splines import Splines
from tests.planted import pairs
from tests.shops import START, WEEK, hits_in, shop_log, week
from tests.shortcuts import store

TINY_NETWORK = {"dimensions": 8, "epochs": 1, "negatives": 1}
TINY = {
    "mf": {"dimensions": 8, "epochs": 3},
    "mlp": TINY_NETWORK,
    "bayesian-mlp": TINY_NETWORK,
    "als": {"factors": 4, "iterations": 3},
    "bpr": {"factors": 4, "iterations": 5},
    "puresvd": {"factors": 4},
    "blend": {"trees": 10, "lessons": 2},
}
BLIND = ["user", "rank", "item", "score", "uncertainty", "badge", "chance", "repeat"]


@pytest.mark.usefixtures("shared_pools")
def test_windows_lie_back_to_back_and_every_recipient_is_scored(forecast, log):
    result = forecast()
    figures, rows = result.metrics(), result.lists()
    windows = pd.DataFrame(figures["windows"])
    assert windows["start"].tolist() == [week(number) for number in range(4, 8)]
    assert (windows["end"].iloc[-1], figures["forecast"]["start"]) == (week(8), week(8))
    for window in windows.itertuples():
        own = rows[rows["from"] == window.start]
        assert set(own["user"]) == set(log.loc[log["time"] < window.start, "user"])
        assert (window.shown, window.happened) == (10 * window.recipients, hits_in(own, log))
        assert window.low < window.said == pytest.approx(own["chance"].sum(), 1e-4)
    assert figures["precision"] == pytest.approx(windows["happened"].sum() / windows["shown"].sum())
    assert figures["repeats"]["happened"] == hits_in(rows[rows["repeat"]], log)
    assert figures["new"]["shown"] == (~rows["repeat"]).sum() > 0


def test_without_repeats_nothing_owned_is_listed_and_active_narrows_the_recipients(forecast, log):
    final = forecast("itemknn", repeats=False, active="2w").lists(final=True)
    assert not pairs(final) & pairs(log)
    assert set(final["user"]) == set(log.loc[log["time"] >= week(6), "user"])
    assert set(final["basis"]) == {"forecast"}
    assert (set(final["from"]), set(final["until"])) == ({week(8)}, {week(9)})


def quick_or_slow(model):
    """The models that read no times all get the same folds as `itemknn`."""
    is_slow = model != "itemknn" and not MODELS[model].needs_horizon
    return pytest.param(model, marks=[pytest.mark.slow] if is_slow else [])


@pytest.mark.parametrize("model", [quick_or_slow(name) for name in MODELS if name != "external"])
def test_nothing_from_a_windows_start_on_reaches_its_lists_or_chances(model):
    """The later events are other purchases, by new users too, and new ratings of old pairs."""
    seed = list(MODELS).index(model)
    random = np.random.default_rng(seed)
    log = shop_log(6, users=300, items=40, seed=seed)
    log["rating"] = random.integers(1, 6, len(log))
    past, start = log[log["time"] < week(5)], START + 5 * WEEK
    others = shop_log(6, users=360, items=50, seed=seed + 100).query("time >= @start")
    rated_again = past.sample(150, random_state=seed).assign(time=start)
    changed = pd.concat(
        [past, others.assign(rating=5), rated_again.assign(rating=6 - rated_again["rating"])]
    )
    filters = {"min_rating": 2, "min_user_interactions": 2, "min_item_interactions": 4}

    def run(events, until):
        for entry in store().entries("windows"):  # or the second run would only find the first's
            entry.delete()
        options = {
            "horizon": "7d",
            "repeats": seed % 2 == 0,
            "until": until,
            "params": TINY.get(model),
        }
        return recunc.run(recunc.load(events, **filters), model, **options)

    cut, whole = run(past, week(5)), run(changed, week(6))
    lists = whole.lists().loc[lambda rows: rows["from"] == week(5)].reset_index(drop=True)
    pd.testing.assert_frame_equal(cut.lists(final=True)[BLIND], lists[BLIND], check_exact=True)
    assert cut.metrics()["forecast"] == whole.metrics()["windows"][-1] | {"happened": None}


@pytest.mark.parametrize("model", [pytest.param("blend", marks=pytest.mark.slow), "itemknn"])
@pytest.mark.parametrize("lacking", [range(0, 60, 10), range(40)], ids=["selected", "refitted"])
def test_nor_does_it_with_kinds_of_event_active_users_and_a_stock(model, lacking):
    """Later, quiet users return, viewed items are bought, and new items in stock appear."""
    random = np.random.default_rng(0)
    log = shop_log(7, users=400, items=60)
    log["kind"] = random.choice(["purchase", "view"], len(log), p=[0.7, 0.3])
    past, start = log[log["time"] < week(6)], START + 6 * WEEK
    others = shop_log(7, users=450, items=75, seed=9).query("time >= @start")
    bought = past.query("kind == 'view'").assign(time=start)
    changed = pd.concat([past, *(rows.assign(kind="purchase") for rows in (others, bought))])
    stock = [f"p{item}" for item in range(75) if item not in lacking]

    def run(events, until):
        for entry in store().entries("windows"):
            entry.delete()
        options = {"horizon": "7d", "repeats": model == "blend", "active": "2w", "until": until}
        options |= {"event_column": "kind", "only_items": stock, "params": TINY.get(model)}
        return recunc.run(events, model, progress=lambda progress: None, **options)

    cut, whole = run(past, week(6)), run(changed, week(7))
    lists = whole.lists().loc[lambda rows: rows["from"] == week(6)].reset_index(drop=True)
    assert lists["user"].nunique() < 0.8 * past["user"].nunique()
    assert set(lists["item"]) <= set(stock)
    pd.testing.assert_frame_equal(cut.lists(final=True)[BLIND], lists[BLIND], check_exact=True)
    assert cut.metrics()["forecast"] == whole.metrics()["windows"][-1] | {"happened": None}


@pytest.mark.slow
def test_how_far_a_window_looks_back_does_not_depend_on_the_request(forecast):
    long = shop_log(22, users=60, items=20)
    few, many = (forecast("trending", long, windows=n).metrics() for n in (1, 4))
    assert (few["forecast"], few["windows"]) == (many["forecast"], many["windows"][-1:])


@pytest.mark.slow
def test_every_estimator_joins_and_gets_chances(forecast):
    log = shop_log(5, users=120, items=30)
    dataset = recunc.load(log.assign(rating=np.arange(len(log)) % 5 + 1))
    split = RunRequest.of(horizon="7d", repeats=True).split(dataset)
    methods = [
        ("als", each) for each in ConfiguredModel.of(dataset, "als", {}).estimators_for(split)
    ]
    for model, estimator in [*methods, ("mlp", "mc-dropout"), ("bayesian-mlp", "posterior")]:
        params = TINY[model] | ({"members": 2} if estimator == "ensemble" else {})
        lists = forecast(model, dataset, estimator=estimator, params=params).lists(final=True)
        assert lists["chance"].between(0, 1, "neither").all()
        assert np.allclose(lists["uncertainty"], 1 - lists["chance"]) == (estimator == "calibrated")


@pytest.fixture
def fitted(monkeypatch):
    starts, run = [], WindowTask.run
    monkeypatch.setattr(WindowTask, "run", lambda task: starts.append(task.number) or run(task))
    return starts


@pytest.mark.parametrize(
    "change", [{"k": 4}, {"k": 25}, {"only_items": [f"p{n}" for n in range(80) if n % 10]}]
)
@pytest.mark.usefixtures("shared_pools")
def test_another_k_or_stock_is_selected_from_the_pools_with_the_same_chances(
    forecast, fitted, monkeypatch, change
):
    whole = forecast("recent-knn").lists()
    fitted.clear()
    monkeypatch.setattr(Splines, "fit", None)
    lists = forecast("recent-knn", **change).lists()
    assert not fitted
    assert set(lists.groupby(["from", "user"]).size()) == {change.get("k", 10)}
    both = lists.merge(whole, on=["from", "user", "item"])
    assert len(both) > 0.3 * len(lists)
    assert (both["chance_x"] == both["chance_y"]).all()
    ratios = [rows["chance"].sum() / rows["hit"].sum() for rows in (lists, whole)]
    assert ratios[0] == pytest.approx(ratios[1], rel=0.1)


def test_a_pool_has_new_items_with_chances_even_where_repeats_could_fill_it(forecast, log):
    regular = pd.DataFrame({"user": "c0", "item": [f"p{n}" for n in range(50)], "time": START})
    result = forecast(data=pd.concat([log, regular]), until=week(5))
    pool = load_run_pool(store(), result.run.spec)
    assert pool.repeats[0, :30].all()
    assert ((~pool.repeats & (pool.chances > 0)).sum(axis=1)[pool.listed[:, 0]] >= 10).all()


@pytest.mark.usefixtures("shared_pools")
def test_a_stock_is_a_what_if_beside_the_record_and_never_narrows_the_range(forecast):
    whole, stock = forecast(), [f"p{n}" for n in range(8, 80)]
    result = forecast(only_items=stock)
    figures = result.metrics()
    assert (figures["what_if"], figures["unrestricted"]) == (True, whole.metrics()["windows"])
    record = re.search(r"windows, (.*? of them\.)", whole.verdict())[1]
    assert f"with every item, {record} As a what-if" in result.verdict()
    assert result.lists()["what_if"].all()
    assert "what_if" not in whole.lists()
    ours, theirs = (each.run.record.forecast.upcoming.interval for each in (result, whole))
    assert (ours.spread >= theirs.spread, ours.top_ratio <= theirs.top_ratio) == (True, True)


@pytest.mark.slow
def test_a_stock_with_too_few_hits_is_refused_and_named(forecast):
    log = shop_log(60, users=120, items=30)
    rare = [(f"c{n}", "slow", START + 9 * n * WEEK) for n in range(7)]
    log = pd.concat([log, pd.DataFrame(rare, columns=["user", "item", "time"])])
    with pytest.raises(RecuncError, match=r"too few hits to learn.*only_items"):
        forecast("trending", log, only_items=["slow"], windows=1)


def test_a_killed_backtest_resumes_and_a_grown_log_costs_only_its_new_window(forecast, log, fitted):
    def interrupt(progress):
        if progress.stage.startswith("Making lists") and progress.fraction > 0.4:
            raise KeyboardInterrupt

    dataset = recunc.load(log[log["time"] < week(7)], name="orders")
    with pytest.raises(KeyboardInterrupt):
        forecast(data=dataset, progress=interrupt)
    assert len(store().entries("windows")) == 3
    fitted.clear()
    forecast(data=dataset)
    assert len(fitted) == 4

    fitted.clear()
    grown = recunc.load(log[log["time"] >= START + 6.5 * WEEK], extends="orders")
    assert (grown.name, grown.log.events, len(store().entries("datasets"))) == (
        "orders",
        len(log),
        1,
    )
    assert forecast(data="orders").metrics()["forecast"]["start"] == week(8)
    assert len(fitted) == 1
    assert recunc.load(log, extends="orders") == grown


def test_extending_keeps_the_shorter_log_for_the_runs_that_need_it(log):
    older = recunc.load(log[log["time"] < week(7)], name="orders")
    recunc.run(older, estimator="score")
    recunc.load(log, extends=older)
    assert recunc.run("orders to 2024-02-18", estimator="score").metrics()["cached"]
    with pytest.raises(RecuncError, match="shares no user"):
        recunc.load(log.assign(user="x" + log["user"]), extends="orders")


def test_tuning_sees_nothing_from_the_reported_windows(log):
    changed = pd.concat([log[log["time"] < week(4)], shop_log(8, seed=5).query("time >= @week(4)")])
    trials = [
        recunc.tune(events, "recent-knn", horizon="7d", trials=3).trials
        for events in (log, changed)
    ]
    pd.testing.assert_frame_equal(*trials)
    assert trials[0]["value"].nunique() == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": "0d"}, "an hour or more. This would work: horizon='7d'"),
        ({"horizon": "10y"}, "too short for a horizon of 3650d.*This would work: horizon='7d'"),
        ({"horizon": "1h"}, "too quiet.*too few hits.*This would work: horizon='(12h|1d)'"),
        ({"horizon": "soon"}, "hours, days or weeks"),
        ({"until": "2023-01-01"}, "no event before"),
        ({"until": "2030-01-01"}, "log ends on 2024-02-25"),
        ({"until": "1/2/2024"}, "2024-01-31"),
        ({"windows": 0}, "windows cannot be 0"),
        ({"protocol": "holdout"}, "go together"),
        ({"horizon": None}, "repeats applies to a forecast"),
        ({"horizon": None, "repeats": False}, "learns from times"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(forecast, fitted, options, message):
    with pytest.raises(RecuncError, match=message):
        forecast(**options)
    assert not fitted


@pytest.mark.slow
def test_the_horizon_that_a_refusal_names_works_on_the_sample():
    with pytest.raises(RecuncError, match="too quiet") as refusal:
        recunc.run("sample", "itemknn", horizon="7d")
    (advice,) = refusal.value.options
    assert recunc.run("sample", "trending", horizon=advice.value, windows=1).metrics()["windows"]


def test_a_backtest_stands_though_nobody_is_active_at_its_end(forecast, log):
    result = forecast(data=log[log["time"] < "2024-02-24"], active="1d", until=week(8))
    assert (result.metrics()["forecast"], len(result.metrics()["windows"])) == (None, 4)
    assert result.users()["expected_hits"].sum() == pytest.approx(
        result.metrics()["windows"][-1]["said"]
    )


def test_data_without_times_says_what_to_do(forecast, log):
    with pytest.raises(RecuncError, match="needs the time of each event"):
        forecast(data=log[["user", "item"]])


def test_a_cut_off_day_and_a_closed_week_are_named(forecast):
    log = shop_log(8, users=900, level=lambda week: week != 5)
    first, second = forecast("trending", log[log["time"] < "2024-02-25 05:00"]).metrics()[
        "warnings"
    ]
    assert first.startswith(f"The window from {week(5)} has no event")
    assert "The last day, 2024-02-25, looks cut off" in second
    assert "until='2024-02-25'" in second


def test_a_quiet_last_day_and_one_that_always_closes_early_are_not_cut_off():
    def warnings(rows):
        events = recunc.load(rows).events()
        windows = Rolling(horizon=7 * DAY).windows_of(events.times.min(), events.times.max())
        return gaps_in(events, windows[-1].start, windows[:-1])

    log = shop_log(8, users=900)
    is_sunday = log["time"].dt.day_of_week == 6
    assert warnings(log[(log["time"] < "2024-02-25") | log["user"].str.endswith("7")]) == []
    assert warnings(log[~is_sunday | (log["time"].dt.hour < 12)]) == []
    assert "looks cut off" in warnings(log[log["time"] < "2024-02-25 12:00"])[0]


@pytest.mark.usefixtures("shared_pools")
def test_the_papers_figures_of_very_many_lists_rest_on_a_sample_and_the_record_on_all(
    forecast, monkeypatch
):
    monkeypatch.setattr(pipeline, "MOST_LISTS", 400)
    result = forecast()
    figures = result.metrics()
    judged, made = re.search(r"a random (\d+) of the ([\d,]+) lists", str(figures)).groups()
    assert int(judged) == pytest.approx(400, rel=0.25)
    assert made == f"{sum(window['recipients'] for window in figures['windows']):,}"
    assert sum(window["happened"] for window in figures["windows"]) == result.lists()["hit"].sum()


def test_windows_take_turns_where_one_for_each_core_would_not_fit(forecast, log, monkeypatch):
    monkeypatch.setattr(memory, "core_count", lambda: 8)
    spec = forecast(until=week(5)).run.spec
    monkeypatch.setattr(memory, "EVENT_IN_WINDOW", memory.GB // len(log))
    monkeypatch.setenv("RECUNC_MEMORY_GB", "3")
    assert memory.memory_needed(recunc.load(log), spec) < 3 * memory.GB
    threads = []

    def watched(task, run=WindowTask.run):
        threads.append(threading.current_thread())
        return run(task)

    monkeypatch.setattr(WindowTask, "run", watched)
    forecast("trending", until=week(5))
    assert set(threads) == {threading.current_thread()}
    monkeypatch.setenv("RECUNC_MEMORY_GB", "1")
    with pytest.raises(RecuncError, match="would need about"):
        forecast("popular")
