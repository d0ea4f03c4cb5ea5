"""Each window's record: what was expected, its range from the windows before, and what happened."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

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

COMPARABLE = 0.5
"""A residual counts if its forecast followed windows with at least this share of today's hits."""


@dataclass(frozen=True, eq=False)
class Demand:
    """What the log alone says of each window: its visits, its buyers and their spending.

    Windows go by their numbers. `earlier` are those that one learns from.
    """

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

    def visit_counts(self, number: int, earlier: Sequence[int]) -> Array:
        """Return the visits of the earlier windows, and then those expected in this one."""
        calendar = self.calendar(number)
        past = (calendar.visits_in(self.schedule.windows[n]) for n in earlier)
        return np.array([*past, self.outlook(number).visits])

    def habits(self, number: int) -> Habits:
        return Habits(self._visits, self._now(number))

    def chances_of_buying(self, number: int, earlier: Sequence[int]) -> Array:
        """Return the chance of each user who was known at the window's start."""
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


@dataclass(frozen=True)
class Recorder:
    """Makes each window's record. It is given them in order, and keeps their residuals."""

    demand: Demand
    _recent_hits: dict[int, float] = field(default_factory=dict)
    _hit_residuals: dict[int, Residual] = field(default_factory=dict)
    _revenue_residuals: dict[int, Residual] = field(default_factory=dict)

    def record(self, number: int, fold: Selected, earlier: Sequence[int]) -> WindowRecord:
        lists, baseline_hits, pool = fold
        assert lists.chances is not None
        assert lists.repeats is not None
        assert pool.calibration is not None
        self._recent_hits[number] = pool.calibration.recent_hits
        outlook = self.demand.outlook(number)
        comparable = self._comparable(number, earlier)

        def interval(
            residuals: dict[int, Residual], expected: Array, typical: float = 1
        ) -> PredictionInterval:
            record = [residuals[n] for n in comparable if n in residuals]
            found = PredictionInterval.of(record, outlook.spread, typical)
            return found.on(lists.items, expected).model_copy(update=outlook.range_factors)

        hits = Count.of(lists.listed, lists.chances, lists.hits)
        if lists.hits is not None and np.any(lists.test_counts):
            self._hit_residuals[number] = Residual.of(lists.chances, lists.hits, lists.items)
        revenue = None
        if lists.spend is not None:
            expected = lists.chances * lists.spend
            predicted = np.nansum(expected, dtype=float)
            observed = None
            if lists.hits is not None:
                spent = np.where(lists.hits, self.demand.spent(number, pool.index, lists.items), 0)
                observed = spent.sum()
                if number in self._hit_residuals:
                    self._revenue_residuals[number] = Residual.of(expected, spent, lists.items)
            own = interval(self._revenue_residuals, expected, predicted / hits.predicted or 1)
            revenue = Revenue(predicted=predicted, observed=observed, interval=own)
        return WindowRecord(
            **dict(hits),
            **self.demand.schedule.windows[number]._asdict(),
            recipients=lists.listed[:, 0].sum(),
            interval=interval(self._hit_residuals, lists.chances),
            repeats=Count.of(lists.repeats, lists.chances, lists.hits),
            baselines={name: h.sum() for name, h in baseline_hits.items() if name != PLAIN},
            outlook=outlook,
            revenue=revenue,
            share=pool.share,
        )

    def _comparable(self, number: int, earlier: Sequence[int]) -> list[int]:
        """Leave out the windows that were closed or thin, or were expected to be closed."""
        demand = self.demand
        calendar = demand.calendar(number)
        return [
            n
            for n in earlier
            if n in self._hit_residuals
            and self._recent_hits[n] >= COMPARABLE * self._recent_hits[number]
            and demand.outlook(n).open_share >= THIN
            and calendar.visits_in(demand.schedule.windows[n]) >= THIN * demand.outlook(n).visits
        ]
