"""What a log can carry: its workable horizons, and the sample that stands for a large one."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.history import BacktestRules, History
from recunc_core.data.ids import is_in
from recunc_core.data.times import DAY, HOUR, SHORTEST_LOG, TRAINING_WINDOWS, Window, iso, spelled
from recunc_core.errors import TooLittleDataError, option
from recunc_core.pipeline.planning import plan_split
from recunc_core.pipeline.request import FitRequest
from recunc_core.shop.forecast.storage import open_log
from recunc_core.storage.datasets import Dataset

USUAL_HORIZONS = tuple(
    hours * HOUR
    for hours in (1, 6, 12, *(24 * d for d in (1, 3, 7, 14, 28, 56, 91, 182, 365, 730)))
)
LATELY, FEWEST_RETURNS = 4, 40
"""In so many last windows together, so many known users must have taken something."""
ENOUGH_HITS = 40
REPEATS_FOUND = 0.2  # roughly the share of repeat purchases that a list of ten holds


class Horizons:
    def __init__(self, log: Events, rules: BacktestRules) -> None:
        assert log.times is not None
        self.repeats, self.first = rules.rolling.repeats, int(log.times.min())
        self.end = rules.rolling.end(int(log.times.max()))
        self.log, self.targets = log, rules.hits_among(log)
        stock = log.item_ids if rules.stock is None else rules.stock
        self.in_stock = is_in(log.item_ids, stock)

    @cached_property
    def _arrivals(self) -> Array:
        """For each target event, when its user was first seen."""
        firsts = pd.Series(self.log.times).groupby(self.log.users).min()
        return firsts.reindex(range(self.log.shape[0])).to_numpy()[self.targets.users]

    def fits(self, horizon: int) -> bool:
        return 0 < SHORTEST_LOG * horizon <= self.end - self.first // DAY * DAY

    def activity(self, horizon: int) -> tuple[int, float]:
        """In the last windows: returning users, and roughly the hits that a simple model gets."""
        return list(self._running_activity(horizon))[-1]

    def _running_activity(self, horizon: int) -> Iterator[tuple[int, float]]:
        """One window more each time, so that a busy log is judged from its last alone."""
        events, times = self.targets, self.targets.times
        assert times is not None
        returns, hits = 0, 0.0
        for start in self.end - horizon * np.arange(1, LATELY + 1):
            before = (times >= start - horizon) & (times < start)
            sales = np.bincount(events.items[before], minlength=events.shape[1])
            best = np.flatnonzero(self.in_stock)[np.argsort(-sales[self.in_stock])[:10]]
            inside = (times >= start) & (times < start + horizon) & (self._arrivals < start)
            new = inside & events.starts_pair
            again = inside[1:] & ~events.starts_pair[1:] & (times[:-1] < start) & self.repeats
            returns += len(pd.unique(np.append(events.users[new], events.users[1:][again])))
            hits += np.isin(events.items[new], best).sum()
            hits += REPEATS_FOUND * self.in_stock[events.items[1:][again]].sum()
            yield returns, hits

    def is_workable(self, horizon: int, found_share: float = 1) -> bool:
        """`found_share` is how much of a simple model's hits the lists in question get."""
        return self.fits(horizon) and any(
            returns >= FEWEST_RETURNS and found_share * hits >= ENOUGH_HITS
            for returns, hits in self._running_activity(horizon)
        )

    def offers(self) -> dict[str, bool]:
        """The usual horizons that work, each with whether it needs repeats to be switched on."""
        as_it_is = {horizon: self.is_workable(horizon) for horizon in USUAL_HORIZONS}
        return {
            spelled(horizon): not works
            for horizon, works in as_it_is.items()
            if works or self._with_repeats.is_workable(horizon)
        }

    @cached_property
    def _with_repeats(self) -> "Horizons":
        other = copy(self)
        other.repeats = True
        return other

    def require(self, horizon: int) -> None:
        if horizon <= 0:
            cause = "A horizon must be an hour or more"
        elif not self.fits(horizon):
            cause = (
                f"The log is too short for a horizon of {spelled(horizon)}: it covers "
                f"{(self.end - self.first) / DAY:,.1f} days, and a backtest needs {SHORTEST_LOG} "
                "horizons"
            )
        elif (returns := self.activity(horizon)[0]) < FEWEST_RETURNS:
            cause = (
                f"The log is too quiet for a horizon of {spelled(horizon)}, so there would be too "
                f"few hits: in the {LATELY} windows before {iso(self.end)}, a known user took "
                f"{'an' if self.repeats else 'a new'} item {returns} times, where "
                f"{FEWEST_RETURNS} are needed"
            )
        else:
            return
        raise TooLittleDataError(f"{cause}. {self.advice(horizon or 7 * DAY)}")

    def advice(self, failed: int, hits: int | None = None) -> str:
        """`hits` are what the lists got under the horizon that failed, where they were made."""
        share = 1.0 if hits is None else min((hits + 0.5) / (self.activity(failed)[1] + 0.5), 1)
        nearest = sorted(USUAL_HORIZONS, key=lambda horizon: abs(np.log(horizon / abs(failed))))
        for horizon in nearest:
            if (horizon > failed or hits is None) and self.is_workable(horizon, share):
                return f"This would work: {option('horizon', spelled(horizon))}."
        for horizon in [] if self.repeats else nearest:
            if self._with_repeats.is_workable(horizon, share):
                both = f"{option('horizon', spelled(horizon))} with {option('repeats', True)}"
                return f"This would work: {both}."
        stock = "" if self.in_stock.all() else f", or put more in {option('only_items')}"
        return f"No other horizon looks workable. Use a longer or busier log{stock}."


def gaps_in(log: Events, end: int, windows: list[Window]) -> list[str]:
    """Warnings about a last day or window that looks cut off, and about empty windows."""
    assert log.times is not None
    times = np.sort(log.times[log.times >= min(windows[0].start, end - 57 * DAY)])

    def count(start: int, stop: int) -> int:
        return int(np.searchsorted(times, stop) - np.searchsorted(times, start))

    counts, day = [count(*window) for window in windows], end - DAY
    remedy = f"If it is, end the log before it with {option('until', iso(day))}."
    found = [
        f"The window from {iso(window.start)} has no event at all, so nothing is learnt from it."
        for window, events in zip(windows, counts, strict=True)
        if not events
    ]
    if len(counts) > 1 and 0 < counts[-1] < (usual := np.median(counts[:-1])) / 2:
        found.append(
            f"The last window, from {iso(windows[-1].start)}, looks cut off: it has "
            f"{counts[-1]:,} events against a usual {usual:,.0f}."
        )
    same_weekdays = [
        times[(times >= d) & (times < d + DAY)] - d for d in day - 7 * DAY * np.arange(9)
    ]
    last_day, *earlier = same_weekdays
    usual = np.median(list(map(len, earlier)))
    if len(last_day) and usual >= FEWEST_RETURNS and _ends_early(last_day, earlier, usual):
        clock = pd.Timestamp(times[-1], unit="us").strftime("%H:%M")
        found.append(
            f"The last day, {iso(day)}, looks cut off: it ends at {clock}, with {len(last_day):,} "
            f"events against a usual {usual:,.0f}. {remedy}"
        )
    return found


def _ends_early(last_day: Array, earlier: list[Array], usual: float) -> bool:
    """From the clock times of one weekday. A quiet day is spread over the usual hours."""
    clocks = np.concatenate(earlier)
    if clocks.min() == clocks.max():  # dates alone cannot tell a quiet day from a part of one
        return bool(len(last_day) < usual / 3)
    share_by_then = np.mean(clocks <= last_day[-1])
    is_earliest = all(day[-1] > last_day[-1] for day in earlier if len(day))
    is_chance = share_by_then ** len(np.unique(last_day)) > 0.05
    return bool(share_by_then < 2 / 3 and is_earliest and not is_chance)


SMALLEST, DOUBLINGS = 15_000, 3
FEWEST_BUYERS = 1_500
"""A sample is doubled until about so many of it buy in a horizon."""


def lots_of(user_ids: "pd.Index[str]") -> Array:
    """From the id alone, so that much the same users are drawn in every window and every week."""
    return pd.util.hash_array(
        user_ids.to_numpy(object), hash_key="backtest samples", categorize=False
    )


def sample_size(history: History) -> int | None:
    """None where a sample would be half of the recipients or more."""
    size, recipients = SMALLEST, np.count_nonzero(history.recipients)
    if recipients <= 2 * size:
        return None
    since = history.start - TRAINING_WINDOWS * history.horizon
    lately = history.rules.hits_among(history.known.between(since, history.start))
    assert lately.times is not None
    came = np.zeros((lately.shape[0], TRAINING_WINDOWS), bool)
    came[lately.users, (lately.times - since) // history.horizon] = True
    share = came.sum() / max(came.any(axis=0).sum(), 1) / recipients
    while size * share < FEWEST_BUYERS and size < SMALLEST << DOUBLINGS:
        size *= 2
    return size if recipients > 2 * size else None


def horizons_of(
    dataset: Dataset, target: tuple[str, ...], repeats: bool, until: str | None
) -> Horizons:
    rolling = FitRequest.of(horizon="1d", repeats=repeats, until=until).rolling
    return Horizons(*open_log(dataset, plan_split(dataset, target=target, rolling=rolling)))
