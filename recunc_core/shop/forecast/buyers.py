"""Who will buy in a window, and what they will spend on a hit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from recunc_core.arrays import NO_ITEM, Array, Arrays, Matrix, values_at, with_values
from recunc_core.data.events import Events
from recunc_core.data.times import DAY, Window
from recunc_core.identity import balanced_sample, random_for
from recunc_core.shop.forecast.calendar import VisitLog
from recunc_core.shop.forecast.calibration import (
    ENOUGH_LISTS,
    FADING,
    FEWEST_OUTCOMES,
    bounded,
    next_rate,
)
from recunc_core.uncertainty.splines import Splines

STATUSES = ("new", "not due", "due", "lapsing", "quiet", "never bought")
LAPSING, QUIET = 2, 4
"""After so many of the user's usual gaps without a visit; or of horizons, if those are longer."""
HALF_LIVES = (2, 8, 32)
"""In horizons."""
MOST_BUYERS, MOST_OTHERS = 2_000, 4_000
INVERSE_PENALTY = 0.3
NEVER = np.iinfo(np.int64).min
"""As a date, it is NaT."""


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


@dataclass(frozen=True, eq=False)
class Habits:
    """Those of every user at `now`. Lengths of time are in horizons."""

    visits: VisitLog
    now: int

    @cached_property
    def known(self) -> Array:
        return np.flatnonzero(self.visits.arrivals < self.now)

    @cached_property
    def _past(self) -> tuple[Array, Array]:
        before = self.visits.times < self.now
        return self.visits.users[before], self.visits.times[before]

    @cached_property
    def _counts(self) -> Array:
        return np.bincount(self._past[0], minlength=len(self.visits.arrivals))

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        """The times of each user's first and last visit; of their arrival, if they had none."""
        times, ends = np.append(self._past[1], 0), self._counts.cumsum()
        first, last = (
            np.where(self._counts, times[places], self.visits.arrivals.clip(max=self.now))
            for places in (ends - self._counts, ends - 1)
        )
        return first, last

    @cached_property
    def _since(self) -> Array:
        return np.asarray((self.now - self._ends[1]) / self.visits.horizon)

    @cached_property
    def _gaps(self) -> Array:
        first, last = self._ends
        gaps = np.where(self._counts > 1, self._counts - 1, np.nan)
        return np.asarray((last - first) / self.visits.horizon / gaps)

    def features(self, chosen: Array) -> Arrays:
        horizon, counts = self.visits.horizon, self._counts[chosen]
        is_chosen = np.zeros(len(self._counts), bool)
        is_chosen[chosen] = True
        users, times = (each[is_chosen[self._past[0]]] for each in self._past)
        age, since = (self.now - self._ends[0][chosen]) / horizon, self._since[chosen]
        features = {
            "since": np.log(since + 0.1),
            "age": np.log1p(age),
            "visits": np.log1p(counts),
            "overdue": np.log1p(np.nan_to_num(since / self._gaps[chosen])),
        }
        for half_life in HALF_LIVES:
            weights = np.exp2((times - self.now) / horizon / half_life)
            faded = np.bincount(users, weights, len(is_chosen))[chosen]
            # The first visit only starts the clock.
            later = faded - np.exp2(-age / half_life) * (counts > 0)
            watched = half_life / np.log(2) * (1 - np.exp2(-age / half_life))
            features[f"rate {half_life}"] = np.log((later.clip(0) + 0.3) / (watched + 2))
        return features

    def described(self, of_known: Array, least: Array) -> Buyers:
        """From the known users' chances, and each user's highest chance of an item, or NaN.

        Whoever has had one visit is judged by the gap of a typical returning user.
        """
        chances = least.copy()
        chances[self.known] = np.maximum(of_known, least[self.known])
        gaps, counts, since = self._gaps, self._counts, self._since
        typical = np.nanmedian(gaps) if (counts > 1).any() else 1
        gap = np.where(counts > 1, gaps, typical)
        rules = {
            "never bought": counts == 0,
            "quiet": since > QUIET * gap.clip(1),
            "lapsing": since > LAPSING * gap.clip(1),
            "new": counts == 1,
            "due": since + 1 >= gap,
        }
        status = np.select(
            [*rules.values()], [*map(STATUSES.index, rules)], STATUSES.index("not due")
        )
        return Buyers(
            chances.astype(np.float32),
            np.where(counts, self._ends[1], NEVER),
            (gaps * self.visits.horizon / DAY).astype(np.float32),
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


def chances_of_buying(habits: Habits, samples: Sequence[BuyerSample], traffic: Array) -> Array:
    """`samples` and `traffic` are as a window's chances have them. For each known user."""
    came, weights = (np.concatenate([each[part] for each in samples]) for part in (1, 2))
    buyers, users = np.array([(s.weights @ s.came, s.weights.sum()) for s in samples]).T
    # More visits bring ever fewer more buyers, so it is the hazard that follows them.
    hazards = -np.log1p(-buyers / (users + 1))
    rate = -np.expm1(-next_rate(hazards * users, users, traffic))
    rate = bounded(rate)
    if min(came.sum(), (~came).sum()) >= FEWEST_OUTCOMES:
        now = habits.features(habits.known)
        ages = np.arange(len(samples))[::-1].repeat([len(each.came) for each in samples])
        past = {name: np.concatenate([each.features[name] for each in samples]) for name in now}
        weights = weights * FADING**ages
        fitted = Splines.fit(
            past | {"window": ages}, came, weights, inverse_penalty=INVERSE_PENALTY
        )
        splines = Splines({name: fitted.curves[name] for name in now}, fitted.intercept)
        step = 1 + len(habits.known) // ENOUGH_LISTS
        some = {name: values[::step] for name, values in now.items()}
        return splines.at_rate(some, None, rate).chances(now).astype(np.float32)
    return np.full(len(habits.known), rate, np.float32)


HALF_LIFE = 120 * DAY
PRIOR_LINES = {"item": 0.3, "user": 2, "pair": 1}
"""Each factor is drawn towards 1, as by so many ordinary lines."""
SPEND_FADING = 0.7
FREAKS, FREAK_SIZE = 2, 2
"""So many of the largest orders count for at most so many times the next."""


class SpendingSample(NamedTuple):
    """For each user with a hit in one window: `usual_spend` on their hits, and what they spent."""

    usual: Array
    spent: Array

    @classmethod
    def of(cls, usual: Array, spent: Array, hits: Array) -> Self:
        rows = hits.any(axis=1)
        return cls(
            *(np.where(hits, each, 0)[rows].sum(axis=1, dtype=float) for each in (usual, spent))
        )


def usual_spend(lines: Events, now: int, items: Array) -> Array | None:
    """For each user's `items`, from the lines before `now`. None if nothing was paid for."""
    assert lines.times is not None
    revenue = lines.revenue
    if revenue is None or not (is_paid := revenue > 0).any():
        return None
    weights = np.exp2((lines.times - lines.times.max()) / HALF_LIFE) + 1e-9  # never quite 0
    sold, paid_for = (
        np.bincount(lines.items, w, lines.shape[1]) for w in (weights, weights * is_paid)
    )
    paid, weights = lines.where(is_paid), weights[is_paid]
    assert paid.times is not None
    left = np.log(revenue[is_paid], dtype=float)
    days_ago = (now - paid.times) // DAY
    largest = np.full(days_ago.max() + 1, -np.inf)
    np.maximum.at(largest, days_ago, left)
    left = np.minimum(left, np.log(FREAK_SIZE) + _without_freaks(largest[largest > -np.inf]))
    left -= (shop := np.average(left, weights=weights))

    def factor(name: str, codes: Array, count: int) -> Array:
        sums, known = (np.bincount(codes, w, count) for w in (weights * left, weights))
        logs = sums / (known + PRIOR_LINES[name])
        left[:] -= logs[codes]
        return np.asarray(logs, np.float32)

    item, user = (
        factor("item", paid.items, paid.shape[1]),
        factor("user", paid.users, paid.shape[0]),
    )
    pair = with_values(paid.pairs(), factor("pair", paid.starts_pair.cumsum() - 1, 0))
    paid_share = np.divide(paid_for, sold, out=np.ones(len(sold)), where=sold > 0)
    by_item = (np.exp(shop + item) * paid_share).astype(np.float32)
    spend = by_item[items] * np.exp(user[:, None] + values_at(pair, items))
    return np.where(items == NO_ITEM, np.float32(np.nan), spend)


def paid_by_pair(lines: Events) -> Matrix:
    """A line with no price counts as nothing."""
    assert lines.revenue is not None
    paid = np.nan_to_num(lines.revenue.astype(float))
    return Matrix((paid, (lines.users, lines.items)), shape=lines.shape)


def spending_level(samples: Sequence[SpendingSample]) -> float:
    """Spent ÷ usual in the earlier windows, which are given oldest first."""
    ages = np.arange(len(samples))[::-1].repeat([len(each.usual) for each in samples])
    if not len(ages):
        return 1
    usual, spent = map(np.concatenate, zip(*samples, strict=True))
    spent = np.minimum(spent, usual + FREAK_SIZE * max(_without_freaks(spent - usual), 0))
    weights = SPEND_FADING**ages
    return float(weights @ spent / (weights @ usual)) if usual.any() else 1


def _without_freaks(values: Array) -> float:
    """The largest of the others."""
    return float(np.sort(values)[-FREAKS - 1 :][0])
