"""A large log's past windows rest on a sample of its users, and its forecast is for everybody."""

import numpy as np
import pandas as pd
import pytest

from recunc_core.shop.forecast import backtest
from recunc_core.shop.forecast import horizons as sampling
from recunc_core.shop.forecast.schedule import WindowTask
from recunc_core.storage.runs import load_run_pool
from tests.shops import hits_in, shop_log, week
from tests.shortcuts import store

pytestmark = pytest.mark.slow
USERS, SAMPLE = 1200, 300


@pytest.fixture(scope="module")
def log():
    return shop_log(8, USERS)


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(sampling, "SMALLEST", SAMPLE)
    monkeypatch.setattr(sampling, "FEWEST_BUYERS", 1)
    monkeypatch.setattr(backtest, "PART_USERS", 400)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "blend", "params": {"trees": 20, "lessons": 2}},
        {"model": "itemknn", "repeats": False},
        {"only_items": [f"p{n}" for n in range(80) if n % 10]},
        {"only_items": [f"p{n}" for n in range(0, 80, 5)]},
    ],
)
def test_the_forecast_is_for_everybody_and_comes_true(forecast, log, options):
    result = forecast(until=week(7), **options)
    figures, final, past = result.metrics(), result.lists(final=True), result.lists()
    everybody = log.loc[log["time"] < week(7), "user"].nunique()
    assert final["user"].nunique() == figures["forecast"]["recipients"] == everybody
    assert load_run_pool(store(), result.run.spec).listed[:, 0].sum() == everybody
    assert figures["forecast"]["low"] <= hits_in(final, log) <= figures["forecast"]["high"]
    assert final["chance"].sum() == pytest.approx(hits_in(final, log), rel=0.25)
    assert set(final["item"]) <= set(options.get("only_items", final["item"]))

    assert {window["recipients"] for window in figures["windows"]} == {SAMPLE}
    assert past["user"].nunique() < 1.2 * SAMPLE
    assert past["hit"].sum() == hits_in(past, log) == sum(w["happened"] for w in figures["windows"])
    by_user = result.users().set_index("user")["hits"].dropna()
    assert by_user.to_dict() == past.groupby("user")["hit"].sum().to_dict()
    assert "a random sample" in result.verdict()


@pytest.mark.parametrize("estimator", ["calibrated", "rating-variance", "ensemble"])
def test_a_sample_changes_nobodys_items(forecast, log, monkeypatch, tmp_path, estimator):
    rated = log.assign(rating=np.arange(len(log)) % 5 + 1)
    params = {"iterations": 2, "factors": 8} | ({"members": 2} if estimator == "ensemble" else {})
    options = {"estimator": estimator, "params": params, "until": week(5)}
    sampled = forecast("als", rated, **options).lists(final=True)
    monkeypatch.setattr(sampling, "SMALLEST", USERS)
    monkeypatch.setenv("RECUNC_CACHE", str(tmp_path / "whole"))
    whole = forecast("als", rated, **options).lists(final=True)
    same = ["user", "item", "score", "repeat"] + ["uncertainty"] * (estimator != "calibrated")
    pd.testing.assert_frame_equal(sampled[same], whole[same], atol=1e-5)
    assert np.corrcoef(sampled["chance"], whole["chance"])[0, 1] > 0.8


def test_the_range_keeps_the_samples_noise(forecast):
    record = forecast().run.record.forecast
    interval, last = record.upcoming.interval, record.windows[-1]
    assert interval.spread**2 > (1 - last.share) * interval.dispersion / (1.5 * last.predicted)
    wider = record.upcoming.learnt_from(0.25)
    extra = wider.interval.spread**2 - interval.spread**2
    assert extra == pytest.approx(3 * interval.dispersion / record.upcoming.predicted, rel=0.01)


def test_a_sample_grows_where_few_buy(forecast, monkeypatch):
    monkeypatch.setattr(sampling, "SMALLEST", 100)
    monkeypatch.setattr(sampling, "FEWEST_BUYERS", 101)
    assert {w["recipients"] for w in forecast().metrics()["windows"]} <= {200, 400}


def test_the_next_week_makes_one_more_window(forecast, monkeypatch):
    forecast(until=week(7))
    made, run = [], WindowTask.run
    monkeypatch.setattr(WindowTask, "run", lambda task: made.append(task.number) or run(task))
    forecast(until=week(8))
    assert len(made) == 1
