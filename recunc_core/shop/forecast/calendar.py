"""How many visits a window will have, from weekdays, trend, last year and closures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from recunc_core.arrays import Array, order_of
from recunc_core.data.events import Events
from recunc_core.data.times import DAY, HOUR, Window
from recunc_core.shop.forecast.intervals import PRIOR_SPREAD, winsorised
from recunc_core.shop.forecast.record import Outlook

YEAR = 364
"""In days: whole weeks, so that weekdays match."""
PROFILE_WEEKS = 13
NEARLY_EMPTY, FEWEST_MISSING = 0.25, 12
"""A closure is a run of days with at most this share of their visits, and so many missing."""
RECURRING_LOSS, PRIOR_DAYS = 0.85, 5
"""Last year's closed days are taken to lose this share of their visits, as so many days' record."""
NAMED_LOSS = 0.98
WEEK = 7 * DAY
QUICK, RECENT, SLOW = 0.35, 1, 4
"""Half-lives of three levels, in horizons; in weeks, under a shorter horizon."""
STEPS, LOOK_BACK = 7, 12
"""A level is taken in so many steps a horizon, over so many horizons."""
REPLAYS = 52
PRIOR_WEIGHTS = np.array([0, 0.3, 0.55])
"""Of the quick trend, the slow trend and last year, if visits vary by much more than chance."""
PENALTIES = np.array([5, 5, 10])
"""One over the prior variance of each weight."""
LARGEST_CHANGE = 1
"""On a log scale. One extreme week must not set a weight."""
ERROR_FADING = 0.9
THIN = 0.5
"""A window with less than this share of its visits says nothing of the usual error."""
LEAST_OPEN = 1e-3


@dataclass(frozen=True)
class OpeningDays:
    """Which days the shop was open before `now`, and how busy each weekday and hour is."""

    times: Array
    """Of all the visits before `now`, in order."""
    first: int
    """The log's first day."""
    now: int
    named: tuple[int, ...] | None = None
    """The days on which the user says that the shop is closed."""

    @cached_property
    def counts(self) -> Array:
        """The visits of each whole day from the first."""
        return np.diff(self.times.searchsorted(np.arange(self.first, self.now // DAY + 1) * DAY))

    @cached_property
    def usual(self) -> Array:
        """For each of those days, the mean visits of its weekday in the weeks around it."""

        def smoothed(values: Array) -> Array:
            weeks = np.pad(values.astype(float), (0, -len(values) % 7)).reshape(-1, 7)
            means = uniform_filter1d(weeks, PROFILE_WEEKS, axis=0, mode="constant")
            return np.asarray(means.ravel()[: len(values)])

        return np.asarray(smoothed(self.counts).clip(0) / smoothed(np.ones(len(self.counts))))

    @cached_property
    def closed(self) -> Array:
        """Marks the days of closures. A weekday on which the shop never opens is not one."""
        is_empty = self.counts <= NEARLY_EMPTY * self.usual + 1e-6
        runs = np.cumsum(~is_empty)
        missing = np.bincount(runs, np.where(is_empty, self.usual, 0))
        return np.asarray(is_empty & (missing[runs] >= FEWEST_MISSING))

    @cached_property
    def weekdays(self) -> Array:
        """Each weekday's visits ÷ an average day's, as far as the weeks agree. 0 is a Thursday."""
        days = np.flatnonzero(~self.closed)[-7 * PROFILE_WEEKS :]
        weekday = (self.first + days) % 7
        counts = self.counts[days]
        seen = np.bincount(weekday, minlength=7)
        if seen.min() < 2 or not counts.any():
            return np.ones(7)
        means = np.bincount(weekday, counts) / seen
        noise = np.square(counts - means[weekday]).sum() / (len(days) - 7) / seen.mean()
        trust = max(1 - noise / max(means.var(ddof=1), 1e-9), 0)
        return np.asarray(1 + trust * (means / means.mean() - 1))

    @cached_property
    def _by_hour(self) -> Array:
        """The share of a day's visits that come before each hour."""
        recent = self.times[self.times.searchsorted(self.now - 7 * PROFILE_WEEKS * DAY) :]
        counts = np.bincount(recent % DAY // HOUR, minlength=24) + 1
        return np.append(0, counts.cumsum() / counts.sum())

    def in_days(self, times: Array) -> Array:
        """Return the days since the first, with a part of a day measured by its visits."""
        part = np.interp(times % DAY / HOUR, range(25), self._by_hour)
        return np.asarray(times // DAY - self.first + part)

    def were_closed(self, days: Array) -> Array:
        return np.isin(days, self._days[self.closed])

    def closures(self, days: Array) -> tuple[Array, float, bool]:
        """Return how surely each day is closed, what share of visits such days lose, and if named.

        Whoever names closed days knows better than last year does. A web shop may still sell.
        """
        named = np.isin(days, self.named or ())
        if named.any() or self.named == ():
            return named, self._loss(np.isin(self._days, self.named or ()), NAMED_LOSS), True
        loss = self._loss(self._closed_last_year(self._days) == 1, RECURRING_LOSS)
        return self._closed_last_year(days), loss, False

    def _closed_last_year(self, days: Array) -> Array:
        """Return 0, ½ or 1 for each day: a holiday may keep its weekday or its date."""
        by_weekday = a_year_before(days)
        dates = pd.to_datetime(days, unit="D") - pd.DateOffset(years=1)
        by_date = by_weekday + dates.to_numpy("datetime64[D]").astype(int) - (days - YEAR)
        return np.asarray(self.were_closed(by_weekday) / 2 + self.were_closed(by_date) / 2)

    @property
    def _days(self) -> Array:
        return self.first + np.arange(len(self.counts))

    def _loss(self, marked: Array, prior: float) -> float:
        weights = self.weekdays[self._days[marked] % 7]
        lost = (1 - self.counts[marked] / self.usual[marked].clip(1e-9)).clip(0)
        return float((weights @ lost + PRIOR_DAYS * prior) / (weights.sum() + PRIOR_DAYS))


def a_year_before(days: Array) -> Array:
    """Return the same weekdays a year earlier.

    Easter moves, so its week changes places with the one that it falls in.
    """
    before = days - YEAR
    for year in np.unique(days.astype("datetime64[D]").astype("datetime64[Y]")):
        then, now = _easter(year - 1), _easter(year)
        shift = then - (now - YEAR)
        before[abs(days - now + 1) <= 3] += shift
        before[abs(days - YEAR - then + 1) <= 3] -= shift
    return before


@dataclass(frozen=True, eq=False)
class VisitLog:
    """Every visit, by user and time. It has its first event's time, so later ones leave it."""

    users: Array
    times: Array
    arrivals: Array
    """For each user, when they were first seen, with an event of any kind."""
    horizon: int

    @classmethod
    def of(cls, log: Events, targets: Events, horizon: int) -> Self:
        """Find the visits among the `targets`. A visit is a day, or a horizon if that is less."""
        assert targets.times is not None
        days = targets.times // min(DAY, horizon)
        days -= days.min(initial=0)
        order = order_of(targets.users * (days.max(initial=0) + 1) + days)
        is_new_user = np.diff(targets.users, prepend=-1) != 0
        is_first = is_new_user | (np.diff(days[order], prepend=-1) != 0)
        times = np.minimum.reduceat(targets.times[order], np.flatnonzero(is_first))
        return cls(targets.users[is_first], times, arrivals_in(log), horizon)

    @cached_property
    def sorted_times(self) -> Array:
        return np.sort(self.times)

    def count(self, window: Window) -> float:
        """Return the window's visits and a half, so that an empty one can be divided by."""
        return float(np.diff(self.sorted_times.searchsorted(window))[0] + 0.5)

    def came(self, window: Window) -> Array:
        """Mark the users who had a visit in the window."""
        inside = (self.times >= window.start) & (self.times < window.end)
        return np.bincount(self.users[inside], minlength=len(self.arrivals)) > 0


@dataclass(frozen=True, eq=False)
class Calendar:
    """Forecasts a window's visits from what is known at `days.now`."""

    days: OpeningDays
    horizon: int

    @classmethod
    def of(cls, visits: VisitLog, now: int, closed: tuple[int, ...] | None) -> Self:
        times = visits.sorted_times[: visits.sorted_times.searchsorted(now)]
        first = int(min(visits.arrivals.min(), now) // DAY)
        return cls(OpeningDays(times, first, now, closed), visits.horizon)

    def outlook(self, window: Window) -> Outlook:
        """Return the visits to expect in the window, as a level and factors on it."""
        dates, weights = self._days_of(window)
        closed, loss, is_named = self.days.closures(dates)
        open_share = float(np.average(1 - loss * closed, weights=weights))
        level, trend, last_year, spread = self._level_and_changes(window)
        return Outlook(
            usual=level * self.horizon / DAY,
            weekdays=weights.sum() * DAY / self.horizon,
            trend=np.exp(trend),
            last_year=np.exp(last_year),
            open_share=max(open_share, LEAST_OPEN),
            least_open=np.average(closed == 0, weights=weights),
            closed=dates[closed > 0].tolist(),
            is_named=is_named,
            spread=spread,
        )

    def _days_of(self, window: Window) -> tuple[Array, Array]:
        """Return the window's days, and how many average days each one is worth."""
        dates = np.arange(window.start // DAY, (window.end - 1) // DAY + 1)
        edges = (np.append(dates, dates[-1] + 1) * DAY).clip(*window)
        parts = np.diff(self.days.in_days(edges))
        return dates, (parts * self.days.weekdays[dates % 7]).clip(LEAST_OPEN)

    def _level_and_changes(self, window: Window) -> tuple[float, float, float, float]:
        """Return an open day's recent visits, and the trend, last year's change and usual error.

        The last three are on a log scale. They come from a regression on replayed forecasts, so
        a forecast lags a rise until the log has shown that trends last.
        """
        horizon = self.horizon
        step = max(min(horizon, WEEK), horizon // 4)
        past = self.days.now - horizon - step * np.arange(REPLAYS)
        past = past[past >= self.days.first * DAY + horizon]
        origins = np.append(past, self.days.now)
        quick, recent, slow = (self._level(origins, life) for life in (QUICK, RECENT, SLOW))
        last_year = self._last_year(origins, np.append(past, window.start))
        predictors = np.column_stack([np.log(quick / recent), np.log(recent / slow), last_year])
        predictors = predictors.clip(-LARGEST_CHANGE, LARGEST_CHANGE)
        replayed, coming = predictors[:-1], predictors[-1]

        visits, open_days = self._visits_and_open_days(past)
        expected = open_days * recent[:-1] + 0.5
        actual = visits + 0.5
        changes = np.log(actual / expected).clip(-LARGEST_CHANGE, LARGEST_CHANGE)
        # Replays that overlap share their evidence, and a closed one has none.
        evidence = open_days * DAY / horizon * step / horizon
        weights = _fit_weights(replayed, changes, evidence, 1 / expected)
        quick_trend, slow_trend, from_last_year = coming * weights.clip([-1, -1, 0], 1)

        is_thin = (actual < THIN * expected) | (slow[:-1] < THIN * recent[-1])
        fading = ERROR_FADING ** (np.arange(len(past)) * step / self._unit)
        lately = np.where(is_thin, 0, evidence * fading)
        squares = winsorised((changes - replayed @ weights) ** 2, 1 / expected) - 1 / expected
        variance = (max(lately @ squares, 0) + PRIOR_SPREAD**2) / (lately.sum() + 1)
        return recent[-1], quick_trend + slow_trend, from_last_year, np.sqrt(variance)

    def _last_year(self, origins: Array, starts: Array) -> Array:
        """Return how the level changed from each origin to its window, a year before; else 0."""
        then = origins - YEAR * DAY
        middles = (starts + self.horizon // 2) // DAY
        starts = starts + DAY * (a_year_before(middles) - middles)
        visits, open_days = self._visits_and_open_days(starts)
        change = np.log((visits + 0.5) / (open_days * self._level(then, RECENT) + 0.5))
        is_in_log = then >= self.days.first * DAY + self._unit // 2
        is_known = is_in_log & (starts + self.horizon <= origins)
        return np.where(is_known, change * (open_days * DAY / self.horizon).clip(0, 1), 0)

    def _visits_and_open_days(self, starts: Array) -> tuple[Array, Array]:
        edges = np.column_stack([starts, starts + self.horizon])
        return self._visits(edges).ravel(), self._open_days(edges).ravel()

    def _level(self, origins: Array, half_life: float) -> Array:
        """Return the visits of an open day before each origin, the latest counting most."""
        ages = np.arange(STEPS * LOOK_BACK, -1, -1)
        edges = origins[:, None] - self._unit * ages // STEPS
        weights = 0.5 ** (ages[1:] / STEPS / half_life)
        open_days = self._open_days(edges)
        counts = np.where(open_days > 0, self._visits(edges), 0)
        # After a long closure little weight is left, and the plain mean takes over.
        plain = (counts.sum(axis=1) + 0.5) / open_days.sum(axis=1).clip(1)
        return np.asarray((counts @ weights + 0.5) / (open_days @ weights + 0.5 / plain))

    @property
    def _unit(self) -> int:
        return max(self.horizon, WEEK)

    def _visits(self, edges: Array) -> Array:
        return np.diff(self.days.times.searchsorted(edges))

    def _open_days(self, edges: Array) -> Array:
        """Return the open days between the times, counted in average days."""
        dates = self.days.first + np.arange(len(self.days.counts) + 1)
        worth = np.where(self.days.were_closed(dates), 0, self.days.weekdays[dates % 7])
        so_far = np.append(0, worth.cumsum())
        at_edges: Array = np.interp(self.days.in_days(edges), np.arange(len(so_far)), so_far)
        return np.diff(at_edges)


def arrivals_in(log: Events) -> Array:
    """Return the time of each user's first event."""
    assert log.times is not None
    arrivals = np.full(log.shape[0], np.iinfo(np.int64).max)
    np.minimum.at(arrivals, log.users, log.times)
    return arrivals


def _easter(year: np.datetime64) -> int:
    return int((pd.Timestamp(year) + pd.offsets.Easter()).timestamp() // 86_400)


def _fit_weights(predictors: Array, changes: Array, evidence: Array, by_chance: Array) -> Array:
    """Regress the changes on the predictors, drawing the weights towards the prior ones."""
    beyond_chance = 1 - evidence @ by_chance / max(evidence @ changes**2, 1e-9)
    prior = PRIOR_WEIGHTS * max(beyond_chance, 0)
    errors = changes - predictors @ prior
    noise = (evidence @ errors**2 + 0.01) / (evidence.sum() + 1)
    weighted = predictors.T * evidence
    gram = weighted @ predictors + noise * np.diag(PENALTIES)
    return np.asarray(prior + np.linalg.solve(gram, weighted @ errors))
