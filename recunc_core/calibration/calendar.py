"""How many visits a window will have, from the days before it.

The forecast is the recent level of an open day, times the window's open days, times a correction
for the trend and for last year. The correction's weights are learnt by replaying this log.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from recunc_core.arrays import Array
from recunc_core.calibration.closures import YEAR, OpeningDays, a_year_before
from recunc_core.data.visits import VisitLog
from recunc_core.data.windows import DAY, Window
from recunc_core.evaluation.forecast import Outlook
from recunc_core.evaluation.prediction_interval import PRIOR_SPREAD, without_freaks

WEEK = 7 * DAY
QUICK, RECENT, SLOW = 0.35, 1, 4
"""Half-lives of three levels, in horizons; in weeks, under a shorter horizon."""
STEPS, LOOK_BACK = 7, 12
"""A level is taken in so many steps a horizon, over so many horizons."""
REPLAYS = 52
PRIOR_WEIGHTS = np.array([0, 0.3, 0.55])
"""Of the trend's two signs and of last year's, if visits vary by much more than chance."""
PENALTIES = np.array([5, 5, 10])
"""One over the prior variance of each weight."""
LARGEST_CHANGE = 1
"""On a log scale. One freak week must not set a weight."""
ERROR_FADING = 0.9
THIN = 0.5
"""A window with less than this share of its visits says nothing of the usual error."""
LEAST_OPEN = 1e-3


@dataclass(frozen=True, eq=False)
class Calendar:
    """What is known at `days.now`."""

    days: OpeningDays
    horizon: int

    @classmethod
    def of(cls, visits: VisitLog, now: int, closed: tuple[int, ...] | None) -> Self:
        times, first = visits.sorted_times, int(min(visits.arrivals.min(), now) // DAY)
        return cls(
            OpeningDays(times[: times.searchsorted(now)], first, now, closed), visits.horizon
        )

    def visits_in(self, window: Window) -> float:
        return float(self._visits(np.array(window))[0] + 0.5)

    def outlook(self, window: Window) -> Outlook:
        days, (dates, weights) = self.days, self._days_of(window)
        named = np.isin(dates, days.named or ())
        # Whoever names a window's closed days knows better than last year does.
        is_named = bool(named.any()) or days.named == ()
        closed = named if is_named else days.closed_last_year(dates)
        loss = days.named_loss if is_named else days.recurring_loss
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
        """Its days, and how many average days each one is worth."""
        dates = np.arange(window.start // DAY, (window.end - 1) // DAY + 1)
        edges = (np.append(dates, dates[-1] + 1) * DAY).clip(*window)
        parts = np.diff(self.days.in_days(edges))
        return dates, (parts * self.days.weekdays[dates % 7]).clip(LEAST_OPEN)

    def _level_and_changes(self, window: Window) -> tuple[float, float, float, float]:
        """An open day's recent visits; on a log scale, the trend, last year and the usual error."""
        now, horizon = self.days.now, self.horizon
        step = max(min(horizon, WEEK), horizon // 4)
        past = now - horizon - step * np.arange(REPLAYS)
        past = past[past >= self.days.first * DAY + horizon]
        origins = np.append(past, now)
        quick, recent, slow = (
            self._level(origins, half_life) for half_life in (QUICK, RECENT, SLOW)
        )
        last_year = self._last_year(origins, np.append(past, window.start))
        signs = np.column_stack([np.log(quick / recent), np.log(recent / slow), last_year])
        signs = signs.clip(-LARGEST_CHANGE, LARGEST_CHANGE)

        edges = np.column_stack([past, past + horizon])
        open_days = np.diff(self._open_days(edges))[:, 0]
        expected = open_days * recent[:-1] + 0.5
        actual = self._visits(edges)[:, 0] + 0.5
        changes = np.log(actual / expected).clip(-LARGEST_CHANGE, LARGEST_CHANGE)
        # Replays that overlap share their evidence, and a closed one has none.
        shares = open_days * DAY / horizon * step / horizon
        beyond_chance = 1 - shares @ (1 / expected) / max(shares @ changes**2, 1e-9)
        prior = PRIOR_WEIGHTS * max(beyond_chance, 0)
        errors = changes - signs[:-1] @ prior
        noise = (shares @ errors**2 + 0.01) / (shares.sum() + 1)
        weighted = signs[:-1].T * shares
        weights = prior + np.linalg.solve(
            weighted @ signs[:-1] + noise * np.diag(PENALTIES), weighted @ errors
        )
        effects = signs[-1] * weights.clip([-1, -1, 0], 1)
        is_thin = (actual < THIN * expected) | (slow[:-1] < THIN * recent[-1])
        lately = shares * ~is_thin * ERROR_FADING ** (np.arange(len(past)) * step / self._unit)
        squares = without_freaks((changes - signs[:-1] @ weights) ** 2, 1 / expected) - 1 / expected
        variance = (max(lately @ squares, 0) + PRIOR_SPREAD**2) / (lately.sum() + 1)
        return recent[-1], effects[:2].sum(), effects[2], np.sqrt(variance)

    def _last_year(self, origins: Array, starts: Array) -> Array:
        """How the level changed from each origin to its window a year before; 0 if not known."""
        first = self.days.first * DAY
        then = origins - YEAR * DAY
        middles = (starts + self.horizon // 2) // DAY
        starts = starts + DAY * (a_year_before(middles) - middles)
        edges = np.column_stack([starts, starts + self.horizon])
        open_days = np.diff(self._open_days(edges))[:, 0]
        before = self._level(then, RECENT)
        change = np.log((self._visits(edges)[:, 0] + 0.5) / (open_days * before + 0.5))
        is_known = (then >= first + self._unit // 2) & (edges[:, 1] <= origins)
        return np.asarray(change * is_known * (open_days * DAY / self.horizon).clip(0, 1))

    def _level(self, origins: Array, half_life: float) -> Array:
        """The visits of an open day before each origin, the latest counting most."""
        ages = np.arange(STEPS * LOOK_BACK, -1, -1)
        edges = origins[:, None] - self._unit * ages // STEPS
        open_days, weights = np.diff(self._open_days(edges)), 0.5 ** (ages[1:] / STEPS / half_life)
        counts = self._visits(edges) * (open_days > 0)
        # After a long closure little weight is left, and the plain mean takes over.
        plain = (counts.sum(axis=1) + 0.5) / open_days.sum(axis=1).clip(1)
        return np.asarray((counts @ weights + 0.5) / (open_days @ weights + 0.5 / plain))

    @property
    def _unit(self) -> int:
        return max(self.horizon, WEEK)

    def _visits(self, edges: Array) -> Array:
        return np.diff(self.days.times.searchsorted(edges))

    def _open_days(self, times: Array) -> Array:
        """Since the log began, counted in average days."""
        return np.asarray(np.interp(self.days.in_days(times), *self._running_total))

    @cached_property
    def _running_total(self) -> tuple[Array, Array]:
        dates = self.days.first + np.arange(len(self.days.counts) + 1)
        weights = self.days.weekdays[dates % 7] * ~self.days.were_closed(dates)
        return np.arange(len(dates) + 1), np.append(0, weights.cumsum())
