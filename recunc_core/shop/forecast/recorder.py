"""Each window's record: what was expected, its range from the windows before, and what happened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from recunc_core.arrays import NO_ITEM, Array, values_at
from recunc_core.data.events import Events
from recunc_core.data.ids import IdIndex
from recunc_core.data.times import RESIDUAL_WINDOWS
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
from recunc_core.shop.forecast.intervals import Residual
from recunc_core.shop.forecast.record import Count, Outlook, Revenue, WindowRecord
from recunc_core.shop.forecast.schedule import Schedule

COMPARABLE = 0.5
"""A residual counts if its forecast followed windows with at least this share of today's hits."""


@dataclass(frozen=True, eq=False)
class Demand:
    """What the log alone says of each window: its visits, its buyers and their spending."""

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

    def outlook(self, number: int) -> Outlook:
        if number not in self._outlooks:
            closed = self.schedule.rules.rolling.closed
            calendar = Calendar.of(self._visits, self.schedule.now(number), closed)
            self._outlooks[number] = calendar.outlook(self.schedule.windows[number])
        return self._outlooks[number]

    def visit_counts(self, number: int, earlier: Sequence[int]) -> Array:
        """Return the visits of the earlier windows, and then those expected in this one."""
        past = (self._visits.count(self.schedule.windows[n]) for n in earlier)
        return np.array([*past, self.outlook(number).visits])

    def is_ordinary(self, number: int) -> bool:
        """Return whether a window that has ended was expected to be open, and was about as busy."""
        outlook = self.outlook(number)
        visits = self._visits.count(self.schedule.windows[number])
        return outlook.open_share >= THIN and visits >= THIN * outlook.visits

    def habits(self, number: int) -> Habits:
        return Habits(self._visits, self.schedule.now(number))

    def chances_of_buying(self, number: int) -> Array:
        """Return the chance of each user who was known at the window's start."""
        earlier = self.schedule.earlier(number)
        for n in set(earlier) - self._buyer_samples.keys():
            window = self.schedule.windows[n]
            self._buyer_samples[n] = BuyerSample.of(self._visits, window, self.seed)
        earlier = [n for n in earlier if self._buyer_samples[n].came.any()] or earlier
        samples = [self._buyer_samples[n] for n in earlier]
        return chances_of_buying(self.habits(number), samples, self.visit_counts(number, earlier))

    def by_status(self, number: int, buyers: Buyers) -> dict[str, Count]:
        """Count the recipients and buyers of each status."""
        window = self.schedule.windows[number]
        has_list = ~np.isnan(buyers.chance)
        came = self._visits.came(window) if window.end <= self.schedule.end else None
        return {
            status: Count.of(has_list & (buyers.status == code), buyers.chance, came)
            for code, status in enumerate(STATUSES)
        }

    def usual_spend(self, number: int, index: IdIndex, items: Array) -> Array | None:
        if self.schedule.log.prices is None:
            return None
        now = self.schedule.now(number)
        return usual_spend(self._lines(-np.inf, now, index), now, items)

    def spent(self, number: int, index: IdIndex, items: Array) -> Array:
        return values_at(paid_by_pair(self._lines(*self.schedule.windows[number], index)), items)

    def spending_sample(self, number: int, judged: Pool, places: slice) -> SpendingSample:
        assert judged.candidates.hits is not None
        hits = judged.candidates.hits[:, places]
        items = np.where(hits, judged.candidates.items[:, places], NO_ITEM)
        usual = self.usual_spend(number, judged.index, items)
        if usual is None:
            return SpendingSample(np.zeros(0), np.zeros(0))
        spent = self.spent(number, judged.index, items)
        totals = np.where(hits, [usual, spent], 0).sum(axis=2, dtype=float)
        return SpendingSample(*totals[:, hits.any(axis=1)])

    def _lines(self, start: float, end: float, index: IdIndex) -> Events:
        bare = replace(self._purchases, ratings=None, kinds=None, orders=None)
        return bare.between(start, end).reindexed(index)


def window_records(demand: Demand, folds: Mapping[int, Selected]) -> dict[int, WindowRecord]:
    """Return each window's record, with ranges from the residuals of comparable earlier ones."""
    records = {}
    recent_hits: dict[int, float] = {}
    hit_residuals: dict[int, Residual] = {}
    revenue_residuals: dict[int, Residual] = {}
    for number, (lists, baseline_hits, pool) in sorted(folds.items()):
        if not lists.listed.any():
            continue
        assert lists.chances is not None
        assert lists.repeats is not None
        assert pool.calibration is not None
        recent_hits[number] = pool.calibration.recent_hits
        comparable = [
            n
            for n in demand.schedule.earlier(number, RESIDUAL_WINDOWS)
            if n in hit_residuals
            and recent_hits[n] >= COMPARABLE * recent_hits[number]
            and demand.is_ordinary(n)
        ]
        outlook = demand.outlook(number)
        hits = Count.of(lists.listed, lists.chances, lists.hits)
        interval = outlook.interval([hit_residuals[n] for n in comparable])
        if lists.hits is not None and np.any(lists.test_counts):
            hit_residuals[number] = Residual.of(lists.chances, lists.hits, lists.items)
        revenue = None
        if lists.spend is not None:
            expected = lists.chances * lists.spend
            predicted = np.nansum(expected, dtype=float)
            observed = None
            if lists.hits is not None:
                spent = np.where(lists.hits, demand.spent(number, pool.index, lists.items), 0)
                observed = spent.sum()
                if number in hit_residuals:
                    revenue_residuals[number] = Residual.of(expected, spent, lists.items)
            residuals = [revenue_residuals[n] for n in comparable if n in revenue_residuals]
            per_hit = predicted / hits.predicted or 1
            own = outlook.interval(residuals, per_hit).on(lists.items, expected)
            revenue = Revenue(predicted=predicted, observed=observed, interval=own)
        records[number] = WindowRecord(
            **dict(hits),
            **demand.schedule.windows[number]._asdict(),
            recipients=lists.listed[:, 0].sum(),
            interval=interval.on(lists.items, lists.chances),
            repeats=Count.of(lists.repeats, lists.chances, lists.hits),
            baselines={name: h.sum() for name, h in baseline_hits.items() if name != PLAIN},
            outlook=outlook,
            revenue=revenue,
            share=pool.share,
        )
    return records
