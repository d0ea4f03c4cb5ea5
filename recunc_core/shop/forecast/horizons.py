"""Which horizons a log is long and busy enough for, and warnings that its end is cut off."""

from collections.abc import Iterator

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
from recunc_core.shop.forecast.calendar import arrivals_in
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
SMALLEST, DOUBLINGS = 15_000, 3
FEWEST_BUYERS = 1_500
"""A sample is doubled until about so many of it buy in a horizon."""


class Horizons:
    """Judges horizons from the log alone, before any model is fitted."""

    def __init__(self, log: Events, rules: BacktestRules) -> None:
        assert log.times is not None
        self.repeats = rules.rolling.repeats
        self.first = int(log.times.min())
        self.end = rules.rolling.end(int(log.times.max()))
        self.targets = rules.hits_among(log)
        self.in_stock = is_in(log.item_ids, log.item_ids if rules.stock is None else rules.stock)
        self.arrivals = arrivals_in(log)[self.targets.users]

    def offers(self) -> dict[str, bool]:
        """Return the usual horizons that work, each with whether it needs repeats switched on."""
        offers = {}
        for horizon in USUAL_HORIZONS:
            if self._is_workable(horizon, self.repeats):
                offers[spelled(horizon)] = False
            elif self._is_workable(horizon, repeats=True):
                offers[spelled(horizon)] = True
        return offers

    def require(self, horizon: int) -> None:
        """Refuse a horizon that the log is too short or too quiet for, and name one that works."""
        if horizon <= 0:
            cause = "A horizon must be an hour or more"
        elif not self._fits(horizon):
            cause = (
                f"The log is too short for a horizon of {spelled(horizon)}: it covers "
                f"{(self.end - self.first) / DAY:,.1f} days, and a backtest needs {SHORTEST_LOG} "
                "horizons"
            )
        else:
            *_, (returns, _) = self._activity(horizon, self.repeats)
            if returns >= FEWEST_RETURNS:
                return
            cause = (
                f"The log is too quiet for a horizon of {spelled(horizon)}, so there would be too "
                f"few hits: in the {LATELY} windows before {iso(self.end)}, a known user took "
                f"{'an' if self.repeats else 'a new'} item {returns} times, where "
                f"{FEWEST_RETURNS} are needed"
            )
        raise TooLittleDataError(f"{cause}. {self._advice(abs(horizon) or 7 * DAY)}")

    def _advice(self, failed: int) -> str:
        """Name the nearest horizon that works, if possible without switching repeats on."""
        nearest = sorted(USUAL_HORIZONS, key=lambda horizon: abs(np.log(horizon / failed)))
        for repeats in (self.repeats, True):
            for horizon in nearest:
                if self._is_workable(horizon, repeats):
                    more = "" if repeats == self.repeats else f" with {option('repeats', True)}"
                    return f"This would work: {option('horizon', spelled(horizon))}{more}."
        stock = "" if self.in_stock.all() else f", or put more in {option('only_items')}"
        return f"No other horizon looks workable. Use a longer or busier log{stock}."

    def _fits(self, horizon: int) -> bool:
        return SHORTEST_LOG * horizon <= self.end - self.first // DAY * DAY

    def _is_workable(self, horizon: int, repeats: bool) -> bool:
        return self._fits(horizon) and any(
            returns >= FEWEST_RETURNS and hits >= ENOUGH_HITS
            for returns, hits in self._activity(horizon, repeats)
        )

    def _activity(self, horizon: int, repeats: bool) -> Iterator[tuple[int, float]]:
        """Yield the returning users, and roughly a simple model's hits, in ever more windows.

        So a busy log is judged from its last window alone.
        """
        events = self.targets
        times = events.times
        assert times is not None
        returns, hits = 0, 0.0
        for start in self.end - horizon * np.arange(1, LATELY + 1):
            before = (times >= start - horizon) & (times < start)
            sales = np.bincount(events.items[before], minlength=events.shape[1])
            best = np.flatnonzero(self.in_stock)[np.argsort(-sales[self.in_stock])[:10]]
            inside = (times >= start) & (times < start + horizon) & (self.arrivals < start)
            new = inside & events.starts_pair
            again = inside & ~events.starts_pair & np.roll(times < start, 1) & repeats
            returns += len(pd.unique(events.users[new | again]))
            hits += np.isin(events.items[new], best).sum()
            hits += REPEATS_FOUND * self.in_stock[events.items[again]].sum()
            yield returns, hits


def gaps_in(log: Events, end: int, windows: list[Window]) -> list[str]:
    """Return warnings about empty windows, and about a last window or day that looks cut off."""
    assert log.times is not None
    times = np.sort(log.times[log.times >= min(windows[0].start, end - 57 * DAY)])
    counts = np.diff(times.searchsorted(windows)).ravel()
    found = [
        f"The window from {iso(window.start)} has no event at all, so nothing is learnt from it."
        for window, events in zip(windows, counts, strict=True)
        if not events
    ]
    usual = np.median(counts[:-1]) if len(counts) > 1 else 0
    if 0 < counts[-1] < usual / 2:
        found.append(
            f"The last window, from {iso(windows[-1].start)}, looks cut off: it has "
            f"{counts[-1]:,} events against a usual {usual:,.0f}."
        )
    day = end - DAY
    last_day, *earlier = (
        times[(times >= start) & (times < start + DAY)] - start
        for start in day - 7 * DAY * np.arange(9)
    )
    usual = np.median(list(map(len, earlier)))
    if len(last_day) and usual >= FEWEST_RETURNS and _ends_early(last_day, earlier, usual):
        clock = pd.Timestamp(times[-1], unit="us").strftime("%H:%M")
        found.append(
            f"The last day, {iso(day)}, looks cut off: it ends at {clock}, with {len(last_day):,} "
            f"events against a usual {usual:,.0f}. If it is, end the log before it with "
            f"{option('until', iso(day))}."
        )
    return found


def sample_size(history: History) -> int | None:
    """Return how many recipients to sample; None where that would be half or more."""
    size = SMALLEST
    recipients = np.count_nonzero(history.recipients)
    if recipients <= 2 * size:
        return None
    since = history.start - TRAINING_WINDOWS * history.horizon
    lately = history.rules.hits_among(history.known.between(since, history.start))
    assert lately.times is not None
    came = np.zeros((lately.shape[0], TRAINING_WINDOWS), bool)
    came[lately.users, (lately.times - since) // history.horizon] = True
    share = came.sum() / max(came.any(axis=0).sum(), 1) / recipients
    while size * share < FEWEST_BUYERS and size < SMALLEST * 2**DOUBLINGS:
        size *= 2
    return size if recipients > 2 * size else None


def horizons_of(
    dataset: Dataset, target: tuple[str, ...], repeats: bool, until: str | None
) -> Horizons:
    """Return the judge of a dataset's horizons, under these options of a forecast."""
    rolling = FitRequest.of(horizon="1d", repeats=repeats, until=until).rolling
    return Horizons(*open_log(dataset, plan_split(dataset, target=target, rolling=rolling)))


def _ends_early(last_day: Array, earlier: list[Array], usual: float) -> bool:
    """Compare a day's clock times with its weekday's. A quiet day has the usual hours."""
    clocks = np.concatenate(earlier)
    if clocks.min() == clocks.max():  # dates alone cannot tell a quiet day from a part of one
        return bool(len(last_day) < usual / 3)
    share_by_then = np.mean(clocks <= last_day[-1])
    is_earliest = all(day[-1] > last_day[-1] for day in earlier if len(day))
    is_chance = share_by_then ** len(np.unique(last_day)) > 0.05
    return bool(share_by_then < 2 / 3 and is_earliest and not is_chance)
