"""Chances, ranges, guarantees and alarms, where the truth is known."""

import numpy as np
import pandas as pd
import pytest

from recunc_core import RecuncError
from recunc_core.evaluation.statistics import Interval
from recunc_core.shop.forecast.calibration import trend
from recunc_core.shop.forecast.intervals import FromInterval, PredictionInterval, Residual
from recunc_core.shop.forecast.record import ratio_over_windows
from recunc_core.shop.mailing.outcomes import FALSE_ALARMS, Outcome
from recunc_core.uncertainty.guarantees import ABSTAIN
from tests.shops import START, WEEK, shop_log, true_chances

pytestmark = pytest.mark.slow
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
    assert (fifths["chance"] / fifths["truth"]).between(0.8, 1.3).all()
    assert rows["chance"].corr(rows["truth"]) > 0.65
    assert POOR not in result.verdict()


def test_after_a_sudden_drop_the_record_is_called_poor_and_the_chances_follow(forecast):
    log = shop_log(16, 800, 40, lambda week: 1 if week < 11 else 0.35)
    assert "something has changed" in forecast(data=log, until=START + 12 * WEEK).verdict()
    last = forecast(data=log).metrics()["windows"][-1]
    assert last["said"] == pytest.approx(last["happened"], rel=0.3)


def test_ranges_and_guarantees_hold_on_logs_that_the_intervals_model_did_not_make(forecast):
    """The level wanders, with a sale or a slump now and then, and the whole pipeline is judged."""
    held, kept = [], []
    for seed in range(4):
        random = np.random.default_rng(seed)
        levels = np.exp(random.normal(0, 0.07, 32).cumsum())
        levels *= random.choice([1, 0.75, 1.3], 32, p=[0.8, 0.1, 0.1])
        result = forecast(data=shop_log(32, 250, 24, levels.__getitem__, seed), windows=20)
        held += [w["low"] <= w["happened"] <= w["high"] for w in result.metrics()["windows"]]
        wanted = 1.2 * result.metrics()["precision"]
        kept += list(result.lists(precision=wanted).groupby("from")["hit"].mean() >= wanted)
    assert 0.9 <= np.mean(held) <= 0.975
    assert len(kept) > 50
    assert np.mean(kept) >= 0.9


def test_thin_first_windows_do_not_widen_the_range(forecast):
    def width(level):
        window = forecast(data=shop_log(12, 1000, 24, level)).metrics()["forecast"]
        return (window["high"] - window["low"]) / window["said"]

    assert width(lambda week: 0.03 if week < 5 else 1) < 1.6 * width(lambda week: 1)


@pytest.mark.parametrize("windows", [3, 4, 8])
def test_the_interval_against_a_baseline_covers_19_times_in_20(windows):
    random, covered = np.random.default_rng(0), []
    for _ in range(1000):
        levels = 300 * np.exp(random.normal(0, 0.3, windows))
        ours = random.poisson(1.2 * levels * random.gamma(100, 0.01, windows))
        ratio = ratio_over_windows(ours, random.poisson(levels))
        covered.append(ratio.low <= 1.2 <= ratio.high)
    assert 0.925 <= np.mean(covered) <= 0.975
    assert ratio_over_windows(np.array([3, 9]), np.array([2, 4])) == Interval(value=2)


def all_different(chances):
    return np.arange(chances.size).reshape(chances.shape)


def residual(chances, hits):
    """Of lists that share no item."""
    return Residual.of(chances, hits, np.arange(chances.size).reshape(chances.shape))


def test_lists_that_rest_on_few_items_get_a_wider_range_and_keep_their_guarantees():
    """Each item's demand is off by itself, and the likeliest pairs are all of two items."""
    random, users = np.random.default_rng(0), np.arange(1000)[:, None]
    items = np.hstack([users % 2, 2 + (users + 25 * np.arange(4)) % 100])
    chances = np.broadcast_to([0.2, 0.1, 0.1, 0.1, 0.1], items.shape)
    kept = {"by items": [], "blind": []}
    for _ in range(200):
        demand = random.lognormal(-0.08, 0.4, (9, 102))
        *past, hits = random.random((9, *items.shape)) < chances * demand[:, items]
        record = [Residual.of(chances, each, items) for each in past]
        interval = PredictionInterval.of(record, 0.03)
        for name, known in (("by items", items), ("blind", all_different(chances))):
            _, guaranteed = FromInterval(interval).curve(chances, known, "items")
            kept[name].append(hits[:, 0].mean() >= guaranteed[0])
    assert np.mean(kept["blind"]) < 0.82 < 0.87 < np.mean(kept["by items"])
    few, many = (interval.on(items[:, part], chances[:, part]) for part in (0, slice(1, 3)))
    assert (few.concentration, many.concentration) == pytest.approx((1 / 2, 1 / 100))
    assert few.bounds(200, 1000)[0] < many.bounds(200, 1000)[0] - 20


@pytest.mark.parametrize("error", [0.75, 1.3])
def test_a_range_covers_the_worst_window_of_its_record(error):
    """Visits were steady, and so were seven windows. Their average would hide the eighth."""
    chances = np.full((4000, 1), 0.25)
    hits = [1000 * ratio for ratio in (1.1, 0.9, 1.1, 0.9, 1.1, 0.9, 1, error)]
    record = [residual(chances, np.arange(4000)[:, None] < count) for count in hits]
    interval = PredictionInterval.of(record, 0.03).on(np.arange(4000), chances)
    assert round(hits[-1]) in interval.bounds(1000, 4000)


def test_a_week_that_failed_does_not_widen_the_range_for_months(forecast):
    def width(level):
        window = forecast(data=shop_log(14, 600, 24, level), windows=1).metrics()["forecast"]
        return (window["high"] - window["low"]) / window["said"]

    assert width(lambda week: 0.15 if week == 10 else 1) < 2 * width(lambda week: 1)


def test_a_guarantee_allows_for_the_likeliest_pairs_shortfall_and_takes_no_credit():
    chances = np.repeat([[0.5, 0.25, 0.25, 0.25, 0.25]], 1000, axis=0)

    def interval(top_hits):
        hits = np.arange(1000)[:, None] < [top_hits, 250, 250, 250, 250]
        return PredictionInterval.of([residual(chances, hits)] * 4)

    assert interval(300).top_ratio == pytest.approx((1200 + 20) / (2000 + 20))
    assert interval(700).top_ratio == 1
    unscaled = interval(300).model_copy(update={"top_ratio": 1})
    scaled, plain = (
        FromInterval(each).curve(chances, all_different(chances), "items")[1]
        for each in (interval(300), unscaled)
    )
    assert scaled == pytest.approx(0.604 * plain, 1e-3)


def test_the_trend_follows_a_straight_line_and_not_a_wobble():
    line, ages = 0.1 * np.arange(8), np.arange(8)[::-1]
    assert trend(ages, line) == pytest.approx(0.8 * 0.1) == -trend(ages, -line)
    assert abs(trend(ages, np.array([0, 0.5] * 4))) < 0.001
    assert trend(ages, np.zeros(8)) == trend(ages[:2], line[:2]) == 0


def windows_of(random, count, spread, users=1500, level=1.0):
    """Users come or stay away, so their hits hang together; and whole windows are off."""
    visits = np.linspace(0.02, 0.4, users)[:, None]
    chances = visits * np.linspace(0.5, 0.1, 5)
    for _ in range(count):
        came = random.random((users, 1)) < visits * level * np.exp(random.normal(0, spread))
        yield chances, came & (random.random(chances.shape) < chances / visits)


@pytest.mark.parametrize("spread", [0.15, 0.25])
def test_ranges_guarantees_and_the_alarm_have_their_stated_rates(spread):
    random, held, kept, alarms, caught = np.random.default_rng(0), [], [], [], []
    for _ in range(400):
        *past, (chances, hits) = windows_of(random, 9, spread)
        record = [residual(*window) for window in past]
        interval, predicted = PredictionInterval.of(record, spread), chances.sum()
        low, high = interval.bounds(predicted, chances.size)
        held.append(low <= hits.sum() <= high)
        alarms.append(interval.surprise(predicted, hits.sum()) < FALSE_ALARMS)
        least, guaranteed = FromInterval(interval).curve(chances, all_different(chances), "items")
        if (guaranteed >= 0.08).any():
            kept.append(hits[chances >= least[guaranteed >= 0.08].min()].mean() >= 0.08)
        first, second = (residual(*w) for w in windows_of(random, 2, spread, level=0.5))
        next_interval = PredictionInterval.of([*record[1:], first], spread)
        surprises = (
            interval.surprise(predicted, first.observed),
            next_interval.surprise(0.75 * predicted, second.observed),
        )
        caught.append(min(surprises) < FALSE_ALARMS)
    assert 0.9 <= np.mean(held) <= 0.96
    assert 0.89 <= np.mean(kept) <= 0.98
    assert len(kept) > 350
    assert 0.02 <= np.mean(alarms) <= 0.075
    assert np.mean(caught) >= (0.9 if spread < 0.2 else 0.6)


@pytest.mark.parametrize("withhold", ABSTAIN)
def test_wanting_more_never_shows_more_and_the_refusal_names_the_highest(forecast, withhold):
    result = forecast()
    sizes = [
        len(result.lists(final=True, precision=p, withhold=withhold)) for p in (0.02, 0.06, 0.08)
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


def test_a_partial_window_never_breaks_a_guarantee_or_raises_the_alarm():
    rows = pd.DataFrame({"chance": [0.3] * 1000, "hit": [True] * 50 + [False] * 950})
    interval = PredictionInterval(windows=8)
    early, late = (Outcome.of(rows, interval, 0.2, partial=p) for p in (True, False))
    assert (early.verdict, early.kept, early.alarm) == ("partial", None, False)
    assert (late.verdict, late.kept, late.alarm) == ("below", False, True)
