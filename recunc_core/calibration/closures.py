"""The days on which a shop is open, and how its visits fall on weekdays. Days count from 1970."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from recunc_core.arrays import Array
from recunc_core.data.windows import DAY, HOUR

YEAR = 364
"""In days: whole weeks, so that weekdays match."""
PROFILE_WEEKS = 13
NEARLY_EMPTY, FEWEST_MISSING = 0.25, 12
"""A closure is a run of days with at most this share of their visits, and so many missing."""
RECURS, PRIOR_DAYS = 0.85, 5
"""Last year's closed days are taken to lose this share of their visits, as so many days' record."""
NAMED_LOSS = 0.98


@dataclass(frozen=True)
class OpeningDays:
    times: Array
    """Of all the visits before `now`, in order."""
    first: int
    """The log's first day."""
    now: int
    named: tuple[int, ...] | None = None
    """The days on which the user says that the shop is closed."""

    @cached_property
    def counts(self) -> Array:
        """For each whole day from the first."""
        return np.diff(self.times.searchsorted(np.arange(self.first, self.now // DAY + 1) * DAY))

    @cached_property
    def usual(self) -> Array:
        """For each of those, the mean of its weekday in the weeks around it."""
        days = len(self.counts)
        weeks = np.pad([self.counts, np.ones(days)], [(0, 0), (0, -days % 7)]).reshape(2, -1, 7)
        sums, known = uniform_filter1d(weeks, PROFILE_WEEKS, axis=1, mode="constant")
        return np.asarray(sums.ravel()[:days].clip(0) / known.ravel()[:days])

    @cached_property
    def closed(self) -> Array:
        """Marks those of closures. A weekday on which the shop never opens is not one."""
        is_empty = self.counts <= NEARLY_EMPTY * self.usual + 1e-6
        runs = np.cumsum(~is_empty)
        return np.asarray(
            is_empty & (np.bincount(runs, self.usual * is_empty) >= FEWEST_MISSING)[runs]
        )

    @cached_property
    def weekdays(self) -> Array:
        """Each weekday's visits ÷ an average day's, as far as the weeks agree. 0 is a Thursday."""
        days = np.flatnonzero(~self.closed)[-7 * PROFILE_WEEKS :]
        weekday, counts = (self.first + days) % 7, self.counts[days]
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
        """Days since the first, with the part of a day measured by its visits."""
        part = np.interp(times % DAY / HOUR, range(25), self._by_hour)
        return np.asarray(times // DAY - self.first + part)

    def were_closed(self, days: Array) -> Array:
        places = days - self.first
        is_known = (places >= 0) & (places < len(self.closed))
        return np.asarray(np.append(self.closed, False)[np.where(is_known, places, -1)])

    def closed_last_year(self, days: Array) -> Array:
        """Some holidays keep their weekday and some their date, so each counts half."""
        by_weekday = a_year_before(days)
        dates = pd.to_datetime(days, unit="D") - pd.DateOffset(years=1)
        by_date = by_weekday + dates.to_numpy("datetime64[D]").astype(int) - (days - YEAR)
        return np.asarray(self.were_closed(by_weekday) / 2 + self.were_closed(by_date) / 2)

    @cached_property
    def recurring_loss(self) -> float:
        """How far last year's closures have come again."""
        return self._loss(self.closed_last_year(self._days) == 1, RECURS)

    @cached_property
    def named_loss(self) -> float:
        """A web shop may take orders while it is closed."""
        return self._loss(np.isin(self._days, self.named or ()), NAMED_LOSS)

    @property
    def _days(self) -> Array:
        return self.first + np.arange(len(self.counts))

    def _loss(self, marked: Array, prior: float) -> float:
        weights = self.weekdays[self._days[marked] % 7]
        lost = (1 - self.counts[marked] / self.usual[marked].clip(1e-9)).clip(0)
        return float((weights @ lost + PRIOR_DAYS * prior) / (weights.sum() + PRIOR_DAYS))


def a_year_before(days: Array) -> Array:
    """The same weekday. Easter moves, so its week changes places with the one that it falls in."""
    before = days - YEAR
    for year in np.unique(days.astype("datetime64[D]").astype("datetime64[Y]")):
        then, now = _easter(year - 1), _easter(year)
        shift = then - (now - YEAR)
        before += shift * (abs(days - now + 1) <= 3) - shift * (abs(days - YEAR - then + 1) <= 3)
    return before


def _easter(year: np.datetime64) -> int:
    return int((pd.Timestamp(year) + pd.offsets.Easter()).timestamp() // 86_400)
