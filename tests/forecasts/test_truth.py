"""Chances, ranges, promises and alarms, where the truth is known."""

import numpy as np
import pandas as pd
import pytest

from recunc_core import RecuncError
from recunc_core.evaluation.prediction_interval import Margin, Miss
from recunc_core.evaluation.outcome import FALSE_ALARMS, Lift, Settlement
from recunc_core.uncertainty.cuts import Cuts
from recunc_core.uncertainty.promise import WITHHOLD
from tests.shops import START, WEEK, shop_log, true_chances

LEVELS = {
    "steady": lambda week: 1,
    "growing": lambda week: 0.7 * 1.04**week,
    "seasonal": lambda week: 1 + 0.25 * np.sin(week / 3),
}
POOR = "too poor to rely on"


@pytest.mark.parametrize("shape", LEVELS)
def test_chances_approach_the_truth(forecast, shape):
    level, (visits, baskets) = LEVELS[shape], true_chances(800, 40)
    result = forecast(data=shop_log(16, 800, 40, level))
    rows = result.lists()
    users, items = (rows[side].str[1:].astype(int) for side in ("user", "item"))
    weeks = (pd.to_datetime(rows["from"]) - START) // WEEK
    rows["truth"] = visits[users] * weeks.map(level) * baskets[users, items]
    fifths = rows.groupby(pd.qcut(rows["chance"], 5))[["chance", "truth"]].mean()
    assert (fifths["chance"] / fifths["truth"]).between(0.8, 1.25).all()
    assert rows["chance"].corr(rows["truth"]) > 0.65
    assert POOR not in result.verdict()


def test_after_a_sudden_drop_the_record_is_called_poor_and_the_chances_follow(forecast):
    log = shop_log(16, 800, 40, lambda week: 1 if week < 11 else 0.35)
    assert "something has changed" in forecast(data=log, until=START + 12 * WEEK).verdict()
    later = forecast(data=log)
    assert POOR in later.verdict()
    with pytest.warns(UserWarning, match="Do not rely on this promise.*kept only"):
        forecast(data=log, until=START + 12 * WEEK, windows=1).lists(final=True, precision=0.07)
    last = later.metrics()["windows"][-1]
    assert last["said"] == pytest.approx(last["happened"], rel=0.3)


def windows_of(random, count, spread, users=1500, level=1.0):
    """Users come or stay away, so their hits hang together; and whole windows are off."""
    visits = np.linspace(0.02, 0.4, users)[:, None]
    chances = visits * np.linspace(0.5, 0.1, 5)
    for _ in range(count):
        came = random.random((users, 1)) < visits * level * np.exp(random.normal(0, spread))
        yield chances, came & (random.random(chances.shape) < chances / visits)


@pytest.mark.parametrize("spread", [0.15, 0.25])
def test_ranges_promises_and_the_alarm_have_their_stated_rates(spread):
    random, held, kept, alarms, caught = np.random.default_rng(0), [], [], [], []
    for _ in range(400):
        *past, (chances, hits) = windows_of(random, 9, spread)
        record = [Miss.of(*window) for window in past]
        margin, said = Margin.of(record), chances.sum()
        low, high = margin.bounds(said, chances.size)
        held.append(low <= hits.sum() <= high)
        alarms.append(margin.surprise(said, hits.sum()) < FALSE_ALARMS)
        cuts = Cuts.of(chances, margin)
        if (cut := cuts.promising(0.08)) is not None:
            kept.append(hits[cuts.values >= cuts.thresholds[cut]].mean() >= 0.08)
        first, second = (Miss.of(*w) for w in windows_of(random, 2, spread, level=0.5))
        next_margin = Margin.of([*record[1:], first])
        surprises = (
            margin.surprise(said, first.happened),
            next_margin.surprise(0.75 * said, second.happened),
        )
        caught.append(min(surprises) < FALSE_ALARMS)
    assert 0.86 <= np.mean(held) <= 0.95
    assert 0.89 <= np.mean(kept) <= 0.98
    assert len(kept) > 350
    assert 0.02 <= np.mean(alarms) <= 0.075
    assert np.mean(caught) >= (0.9 if spread < 0.2 else 0.6)


@pytest.mark.parametrize("withhold", WITHHOLD)
def test_wanting_more_never_shows_more_and_the_refusal_names_the_highest(forecast, withhold):
    result = forecast()
    sizes = [
        len(result.lists(final=True, precision=p, withhold=withhold)) for p in (0.02, 0.05, 0.06)
    ]
    assert sizes == sorted(set(sizes), reverse=True)
    with pytest.raises(RecuncError, match="highest that can be") as refusal:
        result.lists(final=True, precision=0.9, withhold=withhold)
    highest = float(str(refusal.value).split()[-1].rstrip("%.")) / 100
    assert set(result.lists(final=True, precision=highest, withhold=withhold)["promised"]) == {
        highest
    }
    with pytest.raises(RecuncError):
        result.lists(final=True, precision=highest + 0.001, withhold=withhold)


def test_the_cut_that_pays_best_sends_what_is_worth_its_cost():
    chances = np.array([[0.5, 0.3, 0.05], [0.2, 0.09, np.nan], [0.04, 0.02, 0.01]])
    by_item, by_user = (Cuts.of(chances, Margin(), side) for side in WITHHOLD)
    assert by_item.thresholds[by_item.profits(10, 1).argmax()] == 0.2
    assert by_user.profits(10, 1).tolist() == pytest.approx([7.5, 9.4, 9.1])


@pytest.mark.parametrize("effect", [1.0, 1.4])
def test_the_lifts_interval_covers_a_planted_effect_and_a_zero_one(effect):
    random, covered, found = np.random.default_rng(1), [], []
    for _ in range(150):
        withheld = random.random(1500) < 0.2
        (chances, plain), (_, raised) = (
            next(windows_of(random, 1, 0, level=x)) for x in (1, effect)
        )
        hits = np.where(withheld[:, None], plain, raised)
        users = np.arange(1500).repeat(5)
        rows = pd.DataFrame(
            {
                "user": users,
                "chance": chances.ravel(),
                "hit": hits.ravel(),
                "withheld": withheld[users],
            }
        )
        lift = Lift.of(rows)
        covered.append(lift.low <= (effect - 1) * chances[~withheld].sum() <= lift.high)
        found.append(lift.low > 0)
    assert 0.84 <= np.mean(covered) <= 0.97
    assert np.mean(found) > 0.5 if effect > 1 else np.mean(found) < 0.12
    assert Lift.of(rows[:500]).extra_hits is None


def test_a_partial_window_never_breaks_a_promise_or_raises_the_alarm():
    rows = pd.DataFrame({"chance": [0.3] * 1000, "hit": [True] * 50 + [False] * 950})
    margin = Margin(windows=8)
    early, late = (Settlement.of(rows, margin, 0.2, partial=p) for p in (True, False))
    assert (early.verdict, early.kept, early.alarm) == ("partial", None, False)
    assert (late.verdict, late.kept, late.alarm) == ("below", False, True)
