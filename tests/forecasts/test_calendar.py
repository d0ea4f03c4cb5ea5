"""The level's calendar, on logs whose weekdays, seasons and closures are known."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.data.times import DAY, HOUR, Window, days_of, spelled_days
from recunc_core.report.html import command_for
from recunc_core.shop.forecast.calendar import Calendar, VisitLog, a_year_before
from tests.shops import START, WEEK, shop_log, week
from tests.shortcuts import call

pytestmark = pytest.mark.usefixtures("shared_pools")
FIRST = (START - pd.Timestamp(0)).days
OPEN_ON_WEEKDAYS = np.array([1.2, 1.2, 1.2, 1.2, 1.2, 1, 0])


def outlook(rates, today, horizon=7 * DAY, closed=None, seed=0):
    """`rates` are the visits to expect on each day."""
    random = np.random.default_rng(seed)
    days = np.repeat(FIRST + np.arange(len(rates)), random.poisson(rates))
    times = days * DAY + random.integers(9 * HOUR, 17 * HOUR, len(days))
    arrivals = np.array([FIRST * DAY])
    now = (FIRST + today) * DAY
    visits = VisitLog(np.zeros(len(times), int), times, arrivals, horizon)
    return Calendar.of(visits, now, closed).outlook(Window(now, now + horizon))


def test_a_day_gets_its_weekdays_share_and_a_night_none():
    rates = 100 * np.tile(OPEN_ON_WEEKDAYS, 12)
    monday, sunday = (outlook(rates, day, DAY) for day in (70, 76))
    assert monday.visits == pytest.approx(120, rel=0.1)
    assert (sunday.visits < 3, sunday.closed) == (True, [])
    assert outlook(rates, 70, 6 * HOUR).visits < 1
    assert outlook(rates, 70).weekdays == pytest.approx(1)


def test_weekdays_that_differ_by_chance_get_little_weight():
    factors = [outlook(np.full(40, 5.0), 35, DAY, seed=seed).weekdays for seed in range(30)]
    assert np.std(factors) < 0.1 < 1 / np.sqrt(5 * 5)


def test_last_year_counts_as_far_as_it_has_come_true():
    seasons = np.repeat(np.exp(np.random.default_rng(1).normal(0, 0.2, 156)), 7)
    yearly, unrelated = np.tile(seasons[:364], 3), seasons
    errors = {}
    for name, rates in (("yearly", 200 * yearly), ("unrelated", 200 * unrelated)):
        found = {day: outlook(rates, day) for day in range(735, 875, 7)}
        missed = [np.log(each.visits / (7 * rates[day])) for day, each in found.items()]
        errors[name] = np.std(missed), np.std(np.log([each.last_year for each in found.values()]))
    assert errors["yearly"][0] < 0.09 < errors["yearly"][1]
    assert errors["unrelated"][1] < 0.06


def test_a_steady_rise_is_followed_and_a_wobble_is_not():
    rising = 200 * 1.05 ** (np.arange(126) / 7)
    assert outlook(rising, 119).visits == pytest.approx(rising[119:].sum(), rel=0.04)
    assert outlook(rising, 119).trend > 1.05
    wobble = 200 * np.repeat([0.8, 1.2] * 9, 7)
    assert outlook(wobble, 126).trend < 0.95


def test_a_closure_does_not_lower_the_level_after_it_and_is_expected_a_year_on():
    rates = np.full(800, 50.0)
    rates[200:214] = rates[564:578] = 0
    assert outlook(rates, 214).visits == pytest.approx(350, rel=0.12)
    again = outlook(rates, 200 + 366)
    assert (again.open_share, again.least_open) == (pytest.approx(0.11, abs=0.03), 0)
    assert outlook(rates, 200 + 366, closed=()).open_share == 1


def test_closures_that_did_not_come_again_are_believed_less():
    rates = np.full(800, 50.0)
    rates[40:54] = rates[200:214] = 0
    assert outlook(rates, 200 + 366).open_share > 0.6


def test_named_days_lose_as_much_as_those_named_before_did():
    rates, named = np.full(140, 50.0), tuple(FIRST + np.arange(133, 140))
    assert outlook(rates, 133, closed=named).open_share == pytest.approx(0.02)
    rates[60:74] = 25
    earlier = tuple(FIRST + np.arange(60, 74))
    assert 0.3 < outlook(rates, 133, closed=earlier + named).open_share < 0.5


def test_easter_is_compared_with_easter():
    days = np.array(["2011-04-22", "2011-04-01", "2011-06-03"], "datetime64[D]").astype(int)
    found = a_year_before(days).astype("datetime64[D]").astype(str)
    assert found.tolist() == ["2010-04-02", "2010-04-23", "2010-06-04"]


@pytest.fixture(scope="module")
def closes_every_year():
    return shop_log(61, 250, 16, lambda number: number % 52 != 7)


@pytest.mark.slow
def test_a_shop_that_closed_last_year_gets_a_low_forecast_its_reason_and_no_guarantee(
    forecast, closes_every_year
):
    result = forecast(data=closes_every_year, until=week(59), windows=2)
    coming, ordinary = result.metrics()["forecast"], result.metrics()["windows"][-1]["happened"]
    assert coming["said"] < ordinary / 3
    assert (coming["low"], coming["high"] > ordinary) == (0, True)
    assert result.users()["chance"].mean() < 0.1
    assert "closed at this time last year" in result.verdict()
    with pytest.raises(RecuncError, match="cannot be guaranteed"):
        result.lists(final=True, precision=0.001)

    after = forecast(data=closes_every_year, windows=2).metrics()["forecast"]
    assert after["said"] == pytest.approx(ordinary, rel=0.3)
    assert after["high"] < 2.2 * after["low"]


def test_named_days_lower_the_forecast_fit_nothing_and_leave_the_past_alone(forecast, monkeypatch):
    usual = forecast().metrics()
    monkeypatch.setattr("recunc_core.shop.forecast.models.BuyAgain.fit", None)
    days = f"{week(8)}..{(START + 8 * WEEK + pd.Timedelta(days=3)).date()}"
    result = forecast(closed=days)
    closed = result.metrics()
    assert closed["forecast"]["said"] / usual["forecast"]["said"] == pytest.approx(3 / 7, abs=0.08)
    assert closed["windows"] == usual["windows"]
    assert "You named 26 Feb 2024 to 29 Feb 2024 as closed" in result.verdict()
    assert f"--closed {days}" in command_for(result.run.spec, result.dataset, "hits")


def test_the_command_line_takes_closed_days(log, tmp_path, capsys):
    log.to_csv(path := tmp_path / "log.csv", index=False)
    options = "--data", path, "--model", "buy-again", "--horizon", "7d", "--repeats", "--json"
    _, out, _ = call(capsys, "run", *options, "--closed", week(8), "--closed", "2024-02-28")
    assert json.loads(out)["forecast"]["calendar"]["closed"] == [week(8), "2024-02-28"]


def test_closed_days_are_read_and_spelled_and_bad_ones_refused(log):
    days = days_of([date(2024, 1, 5), "2024-01-01..2024-01-02, 2024-01-03"], "closed")
    assert spelled_days(days) == "2024-01-01..2024-01-03,2024-01-05"
    assert (days_of("None", "closed"), days_of(" ", "closed")) == ((), None)
    for text in ("Christmas", "2024-02-01..2024-01-01", "2024-01-01..", "2020-01-01..2024-01-01"):
        with pytest.raises(RecuncError, match="closed cannot be"):
            recunc.run(log, horizon="7d", closed=text)
    with pytest.raises(RecuncError, match="applies to a forecast"):
        recunc.run(log, closed="2024-01-01")


def test_skill_is_what_the_windows_give_and_its_lack_is_said(forecast):
    result = forecast()
    figures = result.metrics()
    windows = pd.DataFrame(figures["windows"])
    repeated = (windows["happened"] / windows["shown"]).shift() * windows["shown"]
    ours, theirs = ((x - windows["happened"])[1:].abs().sum() for x in (windows["said"], repeated))
    assert figures["skill"] == pytest.approx(1 - ours / theirs)
    assert ("no skill" in result.verdict()) == (ours >= theirs)
    assert forecast(windows=1).metrics()["skill"] is None

    dropped = forecast(data=shop_log(10, level=lambda number: 1.5 if number < 6 else 0.5))
    assert (dropped.metrics()["skill"] < 0, "no skill" in dropped.verdict()) == (True, True)
