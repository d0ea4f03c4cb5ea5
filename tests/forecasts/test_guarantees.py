"""A guarantee is not made on a poor record."""

import pytest

import recunc_core as recunc
from recunc_core import RecuncError, api
from tests.shops import START, WEEK, shop_log
from tests.shortcuts import call


@pytest.mark.parametrize("how", [{}, {"preview": True}, {"per_user": True}, {"wide": True}])
def test_a_forecast_with_a_poor_record_promises_nothing(forecast, how):
    result = forecast(windows=2)
    with pytest.raises(RecuncError, match=r"too poor to rely on: it is too short.*min_chance"):
        result.lists(final=True, precision=0.01, **how)
    assert recunc.track_record().empty
    assert api.explore(result).shown_to(0, api.Cut(0.01)) is None
    assert "promised" not in result.lists(final=True, min_chance=0.1, **how)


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
