"""The track record follows the log, and knows when a window is complete."""

import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core.shop.mailing.outcomes import Lift
from recunc_core.shop.mailing.results import lift_sentence
from tests.shops import hits_in, shop_log, week
from tests.shortcuts import sent_file

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("shared_pools", "shared_runs"),
]


def record():
    return tuple(recunc.track_record().iloc[-1][["verdict", "happened", "alarm"]])


def send(log, forecast):
    recunc.load(log[log["time"] < week(7)], name="orders")
    return forecast(data="orders", windows=1).lists(final=True, out=sent_file())


def test_late_orders_and_cancellations_change_a_closed_forecast(forecast):
    log = shop_log(9).assign(status="paid")
    log["order"] = log.groupby(["user", "time"]).ngroup()
    sent, told = send(log, forecast), []
    is_late = log["time"].between(week(7), week(8), "left") & (log["order"] % 2 == 0)
    recunc.load(log[~is_late], extends="orders")
    assert record()[1] == hits_in(sent, log[~is_late])
    recunc.load(log[is_late], extends="orders", progress=told.append)
    assert record() == ("as forecast", hits_in(sent, log), False)
    assert any(f"and {hits_in(sent, log)} happened" in each.stage for each in told)
    is_cancelled = is_late & (log["order"] % 4 == 0)
    recunc.load(log.assign(status=log["status"].mask(is_cancelled, "cancelled")), extends="orders")
    assert record()[1] == hits_in(sent, log[~is_cancelled]) < hits_in(sent, log)


def test_a_stray_later_row_closes_nothing(forecast, log):
    sent = send(log, forecast)
    stray = log.iloc[:1].assign(time=pd.Timestamp(week(8)) + pd.Timedelta(days=1))
    recunc.load(stray, extends="orders", keep="dates")
    assert record()[0] == "open"
    recunc.load(log[log["time"] < "2024-02-22"], extends="orders")
    assert record()[::2] == ("partial", False)
    recunc.load(log, extends="orders")
    assert record() == ("as forecast", hits_in(sent, log), False)


def test_a_last_day_that_is_cut_off_is_partial_until_the_user_says_otherwise(forecast):
    log = shop_log(8, users=600)
    sent = send(log, forecast)
    recunc.load(log[log["time"] < "2024-02-25 06:00"], extends="orders")
    assert record()[::2] == ("partial", False)
    assert not recunc.check(sent, "orders", until=week(8))["partial"]
    assert record()[0] != "partial"


def test_a_shop_that_closes_at_weekends_is_complete_on_monday(forecast, log):
    log = log[log["time"].dt.day_of_week < 5]
    recunc.load(log[log["time"] < week(7)], name="orders")
    sent = forecast(data="orders", windows=1, until=week(7)).lists(final=True, out=sent_file())
    assert recunc.check(sent, log[log["time"] < "2024-02-23"])["partial"]
    recunc.load(log, extends="orders")
    assert record() == ("as forecast", hits_in(sent, log), False)


def test_a_range_that_was_withheld_is_neither_shown_nor_judged(forecast):
    log = shop_log(11, level=lambda week: 0.3 if week == 9 else 1).assign(price=2)
    recunc.load(log[log["time"] < week(10)], name="orders")
    rows = forecast(data="orders").lists(final=True, out=sent_file(), campaign="weekly")
    assert "no range can be given" in rows.attrs["summary"]
    (waiting,) = recunc.check(campaign="weekly")["mailings"]
    recunc.load(log, extends="orders")
    checked = recunc.check(rows, "orders")
    for found in (waiting, checked):
        assert found["low"] is found["high"] is found["revenue"]["low"] is None
        assert "(no range was given)" in found["summary"]
    assert checked["verdict"] == "no range"
    assert "was expected. That is not" in checked["summary"]
    assert record()[:2] == ("no range", hits_in(rows, log))
    assert recunc.track_record()[["low", "high"]].isna().all(axis=None)


@pytest.mark.parametrize("low", [-5, 5])
@pytest.mark.parametrize(("counts", "level"), [("purchases", "99%"), ("hits", "90%")])
def test_a_lifts_interval_names_its_level(low, counts, level):
    """Records of cache format 2 count hits, and their intervals were at 90%."""
    lift = Lift(controls=50, extra_hits=10, low=low, high=25, counts=counts)
    assert lift_sentence(lift).endswith(f"That is a {level} interval.")
