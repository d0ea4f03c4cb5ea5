"""The effect of mailing, and the rules that select a mailing's lists, on known answers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from recunc_core.shop.mailing.effect import Difference, Effect, detectable_rise
from recunc_core.shop.mailing.pool import capped, category_codes, places_under
from recunc_core.shop.mailing.spec import MailingSpec


def customers(random, rise=0.0, count=1500):
    """A few buy a hundred times what most do, and their past shows it."""
    rates, control = random.lognormal(0, 1.2, count), random.random(count) < 0.15
    usual, extra = random.poisson(rates), random.poisson(rise * rates) * ~control
    table = pd.DataFrame({"user": range(count), "control": control, "purchases": usual + extra})
    return table.assign(bought=random.poisson(10 * rates)), extra.sum()


def test_the_interval_is_at_the_level_that_the_check_names():
    table, _ = customers(np.random.default_rng(0))
    effect, control = Effect.of(table, adjusted=False), table["control"].to_numpy()
    error = Difference.of(table["purchases"].to_numpy(), control).error * effect.mailed
    margin = effect.purchases.high - effect.purchases.estimate
    assert 2 * stats.t.cdf(margin / error, effect.controls - 1) - 1 == pytest.approx(0.99)


@pytest.mark.slow
@pytest.mark.parametrize("rise", [0, 0.3])
def test_the_interval_covers_the_truth_and_adjusting_narrows_it(rise):
    random, covered, ratios = np.random.default_rng(0), [], []
    for _ in range(100):
        table, truth = customers(random, rise)
        found, plain = (Effect.of(table, adjusted=each).purchases for each in (True, False))
        covered.append(found.low <= truth <= found.high)
        ratios.append((found.high - found.low) / (plain.high - plain.low))
    assert np.mean(covered) >= 0.96  # a 99% interval misses over 4 of 100 once in 300
    assert np.mean(ratios) < 0.6
    assert Effect.of(table[:100]).purchases is None


def test_the_rise_that_is_called_detectable_is_mostly_detected():
    random = np.random.default_rng(0)
    rise = np.mean([detectable_rise(customers(random)[0]) for _ in range(10)])
    found = [Effect.of(customers(random, rise)[0]).purchases.is_clear for _ in range(100)]
    assert 0.6 < np.mean(found) < 0.95


def test_without_adjustment_it_is_the_difference_in_means():
    values, control = np.array([1.0, 3, 5, 7, 0, 2]), np.arange(6) >= 4
    assert Difference.of(values, control) == pytest.approx((3, np.sqrt(6.8 * (1 / 4 + 1 / 2))))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**16), st.integers(0, 3), st.integers(0, 3))
def test_lists_keep_the_rules_and_pass_over_nothing_that_would_fit(seed, new_items, per_category):
    random, k = np.random.default_rng(seed), 4
    allowed, is_new = random.random((2, 8, 9)) < 0.6
    categories = random.integers(-1, 4, (8, 9, 2))
    rules = MailingSpec(new_items=new_items, per_category=per_category)

    def fits(row, places):
        counts = [sum(kind in categories[row, p] for p in places) for kind in range(4)]
        return len(places) <= k and (not per_category or max(counts) <= per_category)

    for row, places in enumerate(places_under(rules, k, allowed, is_new, categories)):
        places = [place for place in places if place >= 0]
        assert places == sorted(places)
        assert allowed[row, places].all()
        assert fits(row, places)
        if places or not new_items:
            assert is_new[row, places].sum() >= new_items
            others = set(np.flatnonzero(allowed[row])) - set(places)
            assert not any(fits(row, [*places, other]) for other in others)


def test_the_control_group_is_drawn_among_those_within_the_cap():
    control = np.array([0, 1, 0, 1, 0, 1], bool)
    kept = capped(np.arange(6) > 0, control, np.array([9, 5, 4, 3, 2, 1]), 2)
    assert np.flatnonzero(kept).tolist() == [1, 2, 3, 4]


def test_an_item_may_have_several_categories_or_none():
    codes = category_codes(pd.Index(["Drama|War", "", "war "], dtype="str"))
    assert codes.tolist() == [[0, 1], [-1, -1], [1, -1]]
