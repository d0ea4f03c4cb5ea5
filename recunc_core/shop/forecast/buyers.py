"""Who will buy in a window, and what they will spend on a hit."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from recunc_core.arrays import NO_ITEM, Array, Arrays, Matrix, values_at, with_values
from recunc_core.data.events import Events
from recunc_core.data.times import DAY, Window
from recunc_core.identity import random_for
from recunc_core.shop.forecast.calendar import VisitLog
from recunc_core.shop.forecast.calibration import (
    ENOUGH_LISTS,
    balanced_sample,
    clipped_rate,
    fit_over_windows,
    has_both_outcomes,
    next_rate,
    window_ages,
)

STATUSES = ("new", "not due", "due", "lapsing", "quiet", "never bought")
LAPSING, QUIET = 2, 4
"""After so many of the user's usual gaps without a visit; or of horizons, if those are longer."""
HALF_LIVES = (2, 8, 32)
"""In horizons."""
MOST_BUYERS, MOST_OTHERS = 2_000, 4_000
INVERSE_PENALTY = 0.3
NEVER = np.iinfo(np.int64).min
"""As a date, it is NaT."""
SPEND_HALF_LIFE = 120 * DAY
PRIOR_LINES = {"item": 0.3, "user": 2, "pair": 1}
"""Each factor is drawn towards 1, as by so many ordinary lines."""
SPEND_FADING = 0.7
LARGEST_ORDERS, MOST_TIMES_NEXT = 2, 2
"""So many of the largest orders count at most so many times the next, as they may be wholesale."""


class Buyers(NamedTuple):
    """A value for each user of the log."""

    chance: Array
    """NaN for those who get no list."""
    last: Array
    """The time of their last visit, or NEVER."""
    usual_gap: Array
    """The mean of the days between their visits; NaN without two."""
    status: Array
    """Positions in STATUSES."""


class Habits:
    """When each user had come before `now`. Lengths of time are in horizons."""

    def __init__(self, visits: VisitLog, now: int) -> None:
        self.now = now
        self.horizon = visits.horizon
        self.known = np.flatnonzero(visits.arrivals < now)
        self.users = visits.users[visits.times < now]
        self.times = visits.times[visits.times < now]
        self.counts = np.bincount(self.users, minlength=len(visits.arrivals))
        # For a user with no visit, their arrival stands for the first and the last.
        arrivals = visits.arrivals.clip(max=now)
        times = np.append(self.times, 0)
        ends = self.counts.cumsum()
        self.first = np.where(self.counts, times[ends - self.counts], arrivals)
        self.last = np.where(self.counts, times[ends - 1], arrivals)
        self.since = (now - self.last) / self.horizon
        returns = np.where(self.counts > 1, self.counts - 1, np.nan)
        self.gaps = (self.last - self.first) / self.horizon / returns

    def features(self, chosen: Array) -> Arrays:
        """Return what tells whether the chosen users will come."""
        age = (self.now - self.first) / self.horizon
        features = {
            "since": np.log(self.since + 0.1),
            "age": np.log1p(age),
            "visits": np.log1p(self.counts),
            "overdue": np.log1p(np.nan_to_num(self.since / self.gaps)),
        }
        for half_life in HALF_LIVES:
            weights = np.exp2((self.times - self.now) / self.horizon / half_life)
            # The first visit only starts the clock.
            first = np.exp2(-age / half_life)
            later = np.bincount(self.users, weights, len(age)) - first
            watched = half_life / np.log(2) * (1 - first)
            features[f"rate {half_life}"] = np.log((later.clip(0) + 0.3) / (watched + 2))
        return {name: values[chosen] for name, values in features.items()}

    def buyers(self, of_known: Array, least: Array) -> Buyers:
        """Describe every user, from the known ones' chances of buying.

        `least` is each user's highest chance of an item, or NaN if they have no list.
        """
        chances = least.copy()
        chances[self.known] = np.maximum(of_known, least[self.known])
        has_returned = self.counts > 1
        typical_gap = np.nanmedian(self.gaps) if has_returned.any() else 1
        gap = np.where(has_returned, self.gaps, typical_gap)
        conditions = {
            "never bought": self.counts == 0,
            "quiet": self.since > QUIET * gap.clip(1),
            "lapsing": self.since > LAPSING * gap.clip(1),
            "new": self.counts == 1,
            "due": self.since + 1 >= gap,
        }
        codes = [STATUSES.index(status) for status in conditions]
        status = np.select(list(conditions.values()), codes, STATUSES.index("not due"))
        return Buyers(
            chances.astype(np.float32),
            np.where(self.counts, self.last, NEVER),
            (self.gaps * self.horizon / DAY).astype(np.float32),
            status.astype(np.int8),
        )


class BuyerSample(NamedTuple):
    """Some of the users who were known at a window's start, and whether they came."""

    features: Arrays
    came: Array
    weights: Array

    @classmethod
    def of(cls, visits: VisitLog, window: Window, seed: int) -> Self:
        habits = Habits(visits, window.start)
        came = visits.came(window)[habits.known]
        chosen, weights = balanced_sample(
            came, MOST_BUYERS, MOST_OTHERS, random_for("buyers", seed)
        )
        return cls(habits.features(habits.known[chosen]), came[chosen], weights)


def chances_of_buying(habits: Habits, samples: Sequence[BuyerSample], visits: Array) -> Array:
    """Return each known user's chance of buying anything.

    `visits` has the shop's visits in each sample's window, and then those expected in this one.
    """
    came = np.concatenate([each.came for each in samples])
    weights = np.concatenate([each.weights for each in samples])
    buyers, users = np.array([(s.weights @ s.came, s.weights.sum()) for s in samples]).T
    # More visits bring ever fewer more buyers, so it is the hazard that follows them.
    hazards = -np.log1p(-buyers / (users + 1))
    rate = clipped_rate(-np.expm1(-next_rate(hazards * users, users, visits)))
    if not has_both_outcomes(came):
        return np.full(len(habits.known), rate, np.float32)
    now = habits.features(habits.known)
    past = {name: np.concatenate([each.features[name] for each in samples]) for name in now}
    ages = window_ages([each.came for each in samples])
    splines = fit_over_windows(past, came, weights, ages, inverse_penalty=INVERSE_PENALTY)
    step = 1 + len(habits.known) // ENOUGH_LISTS
    some = {name: values[::step] for name, values in now.items()}
    return splines.at_rate(some, None, rate).chances(now).astype(np.float32)


class SpendingSample(NamedTuple):
    """For each user with a hit in one window: `usual_spend` on their hits, and what they spent."""

    usual: Array
    spent: Array


def usual_spend(lines: Events, now: int, items: Array) -> Array | None:
    """Return what each user would spend on each of their `items`; None if nothing was paid for.

    It is a product of factors for the shop, the item, the user and the pair, from the `lines`.
    """
    assert lines.times is not None
    revenue = lines.revenue
    if revenue is None or not (revenue > 0).any():
        return None
    is_paid = revenue > 0
    paid = lines.where(is_paid)
    all_weights = np.exp2((lines.times - lines.times.max()) / SPEND_HALF_LIFE) + 1e-9  # never 0
    weights = all_weights[is_paid]
    sold = np.bincount(lines.items, all_weights, lines.shape[1])
    paid_for = np.bincount(paid.items, weights, lines.shape[1])
    paid_share = np.divide(paid_for, sold, out=np.ones(len(sold)), where=sold > 0)

    residuals = np.log(revenue[is_paid], dtype=float)
    days_ago = (now - lines.times[is_paid]) // DAY
    largest_of_days = pd.Series(residuals).groupby(days_ago).max().to_numpy()
    residuals = np.minimum(residuals, np.log(MOST_TIMES_NEXT) + _next_largest(largest_of_days))
    shop = np.average(residuals, weights=weights)
    residuals -= shop

    def take_out(name: str, codes: Array, count: int) -> Array:
        sums = np.bincount(codes, weights * residuals, count)
        logs = sums / (np.bincount(codes, weights, count) + PRIOR_LINES[name])
        residuals[:] -= logs[codes]
        return np.asarray(logs, np.float32)

    item = take_out("item", paid.items, paid.shape[1])
    user = take_out("user", paid.users, paid.shape[0])
    pair = with_values(paid.pairs(), take_out("pair", paid.starts_pair.cumsum() - 1, 0))
    by_item = (np.exp(shop + item) * paid_share).astype(np.float32)
    spend = by_item[items] * np.exp(user[:, None] + values_at(pair, items))
    return np.where(items == NO_ITEM, np.float32(np.nan), spend)


def paid_by_pair(lines: Events) -> Matrix:
    """Return what each user paid for each item. A line with no price counts as nothing."""
    assert lines.revenue is not None
    paid = np.nan_to_num(lines.revenue.astype(float))
    return Matrix((paid, (lines.users, lines.items)), shape=lines.shape)


def spending_level(samples: Sequence[SpendingSample]) -> float:
    """Return spent ÷ usual in the earlier windows, which are given oldest first."""
    ages = window_ages([each.usual for each in samples])
    if not len(ages):
        return 1
    usual, spent = map(np.concatenate, zip(*samples, strict=True))
    spent = np.minimum(spent, usual + MOST_TIMES_NEXT * max(_next_largest(spent - usual), 0))
    weights = SPEND_FADING**ages
    return float(weights @ spent / (weights @ usual)) if usual.any() else 1


def _next_largest(values: Array) -> float:
    """Return the largest value after the LARGEST_ORDERS."""
    return float(np.sort(values)[-LARGEST_ORDERS - 1 :][0])
