"""A shop's weeks start at its own midnight."""

import pandas as pd
import pytest

import recunc_core as recunc
from tests.shops import hits_in, shop_log, week
from tests.shortcuts import sent_file

ZONE = "America/Los_Angeles"


def test_windows_and_checks_follow_the_shops_clock_across_daylight_saving(forecast):
    local = shop_log(12)  # the clocks go forward at the end of its tenth week
    local = local[local["time"] != "2024-03-10 02:00"]
    exported = local.assign(
        time=local["time"].dt.tz_localize(ZONE).dt.tz_convert("UTC").astype(str)
    )
    known = local["time"] < week(11)
    result = forecast(data=recunc.load(exported[known], name="orders", timezone=ZONE))
    figures = result.metrics()
    assert [window["start"] for window in figures["windows"]][-3:] == [week(8), week(9), week(10)]
    assert figures["windows"] == forecast(data=local[known]).metrics()["windows"]
    assert (figures["forecast"]["start"], figures["warnings"]) == (week(11), [])

    sent = result.lists(final=True, out=sent_file())
    for log in (recunc.load(exported, name="in UTC"), recunc.load(exported, extends="orders")):
        checked = recunc.check(sent, log)
        assert (checked["happened"], checked["partial"]) == (hits_in(sent, local), False)
        assert recunc.track_record()["happened"].tolist() == [checked["happened"]]


@pytest.mark.usefixtures("shared_pools", "shared_runs")
def test_undoing_an_extension_reopens_the_forecast_that_it_scored(forecast, log):
    forecast(data=recunc.load(log[log["time"] < week(7)], name="orders")).lists(
        final=True, out=sent_file()
    )
    recunc.load(log, extends="orders")
    assert pd.notna(recunc.track_record()["happened"].item())
    recunc.undo("orders")
    assert recunc.track_record()["verdict"].item() == "open"
