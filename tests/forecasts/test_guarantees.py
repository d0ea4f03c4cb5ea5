"""On a poor record, no guarantee is made, and a range that does not hold is not given."""

import numpy as np
import pytest

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.shop.forecast.figures import forecast_charts
from tests.shops import START, WEEK, shop_log
from tests.shortcuts import call

pytestmark = pytest.mark.usefixtures("shared_pools", "shared_runs")


@pytest.mark.parametrize("how", [{}, {"preview": True}, {"per_user": True}, {"wide": True}])
def test_a_forecast_with_a_poor_record_guarantees_nothing(forecast, how):
    result = forecast(windows=2)
    with pytest.raises(RecuncError, match=r"too poor to rely on: it is too short.*min_chance"):
        result.lists(final=True, precision=0.01, **how)
    assert recunc.track_record().empty
    assert "promised" not in result.lists(final=True, min_chance=0.1, **how)


def test_a_mailings_range_comes_with_the_doubt_on_its_record(forecast):
    assert "too poor to rely on" in forecast(windows=2).lists(final=True).attrs["summary"]
    assert "too poor to rely on" not in forecast().lists(final=True).attrs["summary"]


def test_no_range_is_given_after_a_window_far_outside_it(forecast):
    result = forecast(data=shop_log(10, level=lambda week: 0.3 if week == 9 else 1).assign(price=2))
    for text in (result.verdict(), result.lists(final=True).attrs["summary"]):
        assert "no range can be given" in text
        assert "most likely" not in text
    coming, record = result.metrics()["forecast"], result.run.record.forecast
    assert coming["low"] is coming["high"] is coming["revenue"]["low"] is None
    hits, revenue = forecast_charts(record, "Was it right?")
    for chart in (hits, revenue):
        *past, last = chart.figure.data[0].y
        assert np.isfinite(past).all()
        assert np.isnan(last)


def test_the_command_line_refuses_it_and_writes_nothing(log, tmp_path, capsys):
    recunc.load(log, name="orders")
    out = tmp_path / "lists.csv"
    forecast = "--data", "orders", "--model", "buy-again", "--horizon", "7d", "--repeats"
    export = "export", *forecast, "--final", "--precision", 0.01, "--out", out
    status, _, error = call(capsys, *export, "--windows", 2)
    assert (status, out.exists()) == (2, False)
    assert "--min-chance" in error
    assert call(capsys, *export)[0] == 0


def test_a_guarantee_that_was_often_broken_is_refused_though_the_forecast_is_sound(forecast):
    """A few customers stay away in two weeks, which the whole forecast hardly feels."""
    log, few = shop_log(14, 600, 24), [f"c{number}" for number in range(60)]
    weeks = (log["time"] - START) // WEEK
    result = forecast(data=log[~(log["user"].isin(few) & weeks.isin([8, 11]))])
    assert "too poor" not in result.verdict()
    assert "promised" in result.lists(final=True, precision=0.01)
    with pytest.raises(RecuncError, match=r"kept 6 of 8 times.*min_chance"):
        result.lists(final=True, precision=0.01, only_users=few)
