"""What a backtest forecasts from the log alone, whatever the lists: visits, buyers and spending."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from recunc_core.arrays import NO_ITEM, Array, values_at
from recunc_core.calibration import spending
from recunc_core.calibration.buyers import STATUSES, Buyers, BuyerSample, Habits, chances_of_buying
from recunc_core.calibration.calendar import Calendar
from recunc_core.calibration.spending import SpendingSample
from recunc_core.data.events import Events
from recunc_core.data.ids import IdIndex
from recunc_core.data.visits import VisitLog
from recunc_core.evaluation.forecast import Count, Outlook
from recunc_core.runs.protocols.schedule import Schedule
from recunc_core.store.pools import Pool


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
        return spending.usual_spend(self._lines(-np.inf, now, index), now, items)

    def spent(self, number: int, index: IdIndex, items: Array) -> Array:
        return values_at(
            spending.paid_by_pair(self._lines(*self.schedule.windows[number], index)), items
        )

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
