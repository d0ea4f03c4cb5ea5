"""Each window's record: what was expected, its range from the windows before, and what happened."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from recunc_core.calibration.calendar import THIN
from recunc_core.evaluation.forecast import Count, Revenue, WindowRecord
from recunc_core.evaluation.prediction_interval import PredictionInterval, Residual
from recunc_core.runs.protocols.base import Selected
from recunc_core.runs.protocols.trade import Trade
from recunc_core.store.pools import PLAIN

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
