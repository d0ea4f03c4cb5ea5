"""Each window's record: what was expected, its range from the windows before, and what happened."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recunc_core.arrays import NO_ITEM, Array, values_at
from recunc_core.data.events import Events
from recunc_core.data.ids import IdIndex
from recunc_core.pipeline.pools import PLAIN, Pool
from recunc_core.pipeline.protocols import Selected
from recunc_core.shop.forecast.buyers import (
    STATUSES,
    Buyers,
    BuyerSample,
    Habits,
    SpendingSample,
    chances_of_buying,
    paid_by_pair,
    usual_spend,
)
from recunc_core.shop.forecast.calendar import THIN, Calendar, VisitLog
from recunc_core.shop.forecast.intervals import PredictionInterval, Residual
from recunc_core.shop.forecast.record import Count, Outlook, Revenue, WindowRecord
from recunc_core.shop.forecast.schedule import Schedule


@dataclass(frozen=True, eq=False)
class Trade:
    """Windows go by their numbers. `earlier` are those that one learns from."""

    schedule: Schedule
    seed: int
    _outlooks: dict[int, Outlook] = field(default_factory=dict)
    _buyer_samples: dict[int, BuyerSample] = field(default_factory=dict)

    @cached_property
    def _purchases(self) -> Events:
        return self.schedule.rules.hits_among(self.schedule.log)

    @cached_property
    def _visits(self) -> VisitLog:
        return VisitLog.of(self.schedule.log, self._purchases, self.schedule.rules.rolling.horizon)

    def _now(self, number: int) -> int:
        return min(self.schedule.windows[number].start, self.schedule.end)

    def calendar(self, number: int) -> Calendar:
        return Calendar.of(self._visits, self._now(number), self.schedule.rules.rolling.closed)

    def outlook(self, number: int) -> Outlook:
        if number not in self._outlooks:
            self._outlooks[number] = self.calendar(number).outlook(self.schedule.windows[number])
        return self._outlooks[number]

    def traffic(self, number: int, earlier: Sequence[int]) -> Array:
        calendar, windows = self.calendar(number), self.schedule.windows
        past = (calendar.visits_in(windows[n]) for n in earlier)
        return np.array([*past, self.outlook(number).visits])

    def habits(self, number: int) -> Habits:
        return Habits(self._visits, self._now(number))

    def chances_of_buying(self, number: int, earlier: Sequence[int]) -> Array:
        """For each user who was known at its start."""
        for n in set(earlier) - self._buyer_samples.keys():
            window = self.schedule.windows[n]
            self._buyer_samples[n] = BuyerSample.of(self._visits, window, self.seed)
        earlier = [n for n in earlier if self._buyer_samples[n].came.any()] or earlier
        samples = [self._buyer_samples[n] for n in earlier]
        return chances_of_buying(self.habits(number), samples, self.traffic(number, earlier))

    def by_status(self, number: int, buyers: Buyers) -> dict[str, Count]:
        window, has_list = self.schedule.windows[number], ~np.isnan(buyers.chance)
        came = self._visits.came(window) if window.end <= self.schedule.end else None
        return {
            status: Count.of(has_list & (buyers.status == code), buyers.chance, came)
            for code, status in enumerate(STATUSES)
        }

    @property
    def has_prices(self) -> bool:
        return self.schedule.log.prices is not None

    def usual_spend(self, number: int, index: IdIndex, items: Array) -> Array | None:
        now = self._now(number)
        return usual_spend(self._lines(-np.inf, now, index), now, items)

    def spent(self, number: int, index: IdIndex, items: Array) -> Array:
        return values_at(paid_by_pair(self._lines(*self.schedule.windows[number], index)), items)

    def spending_sample(self, number: int, judged: Pool, places: slice) -> SpendingSample:
        assert judged.candidates.hits is not None
        hits = judged.candidates.hits[:, places]
        about = number, judged.index, np.where(hits, judged.candidates.items[:, places], NO_ITEM)
        if (usual := self.usual_spend(*about)) is None:
            return SpendingSample(np.zeros(0), np.zeros(0))
        return SpendingSample.of(usual, self.spent(*about), hits)

    def _lines(self, start: float, end: float, index: IdIndex) -> Events:
        bare = replace(self._purchases, ratings=None, kinds=None, orders=None)
        return bare.between(start, end).reindexed(index)


COMPARABLE = 0.5
"""A residual counts if its forecast followed windows with at least this share of today's hits."""


class Errors(NamedTuple):
    basis: float
    hits: Residual
    revenue: Residual | None


@dataclass(frozen=True)
class Recorder:
    """It is given the windows in order."""

    trade: Trade
    _errors: dict[int, Errors] = field(default_factory=dict)

    def record(self, number: int, fold: Selected, earlier: Sequence[int]) -> WindowRecord:
        lists, baseline_hits, pool = fold
        assert lists.chances is not None
        assert lists.repeats is not None
        assert pool.calibration is not None
        trade, basis = self.trade, pool.calibration.recent_hits
        outlook, past = trade.outlook(number), self._comparable(number, earlier, basis)
        hits = Count.of(lists.listed, lists.chances, lists.hits)
        interval = PredictionInterval.of([each.hits for each in past], outlook.spread)

        revenue = expected = spent = None
        if lists.spend is not None:
            expected = lists.chances * lists.spend
            spent = (
                None
                if lists.hits is None
                else trade.spent(number, pool.index, lists.items) * lists.hits
            )
            predicted = np.nansum(expected, dtype=float)
            residuals = [each.revenue for each in past if each.revenue]
            own = PredictionInterval.of(residuals, outlook.spread, predicted / hits.predicted or 1)
            revenue = Revenue(
                predicted=predicted,
                observed=None if spent is None else spent.sum(),
                interval=own.on(lists.items, expected).model_copy(update=outlook.stretch),
            )
        if lists.hits is not None and np.any(lists.test_counts):
            self._errors[number] = Errors(
                basis,
                Residual.of(lists.chances, lists.hits, lists.items),
                None
                if expected is None or spent is None
                else Residual.of(expected, spent, lists.items),
            )
        return WindowRecord(
            **vars(hits),
            **trade.schedule.windows[number]._asdict(),
            recipients=lists.listed[:, 0].sum(),
            interval=interval.on(lists.items, lists.chances).model_copy(update=outlook.stretch),
            repeats=Count.of(lists.repeats, lists.chances, lists.hits),
            baselines={name: h.sum() for name, h in baseline_hits.items() if name != PLAIN},
            outlook=outlook,
            revenue=revenue,
            share=pool.share,
        )

    def _comparable(self, number: int, earlier: Sequence[int], basis: float) -> list[Errors]:
        """Not those of windows that were closed or thin, or were expected to be closed."""
        trade, calendar = self.trade, self.trade.calendar(number)
        return [
            self._errors[n]
            for n in earlier
            if n in self._errors
            and self._errors[n].basis >= COMPARABLE * basis
            and trade.outlook(n).open_share >= THIN
            and calendar.visits_in(trade.schedule.windows[n]) >= THIN * trade.outlook(n).visits
        ]
