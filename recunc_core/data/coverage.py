"""Whether a log covers a window to its end, judged by the hours in which the shop usually sells."""

import numpy as np

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.windows import DAY, HOUR, Window

WEEK = 7 * DAY
WEEKS_COMPARED = 6
SURELY_SOME = 5
"""So many visits are no stray rows. And where so many are usual, none is no chance."""
NEGLIGIBLE = 0.02
"""Of a window's visits."""


def has_begun(log: Events, window: Window) -> bool:
    """A stray row with a later date does not begin it."""
    visits = _visits(log, window.start)
    return len(visits) >= SURELY_SOME or bool((visits < window.end).any())


def covers(log: Events, window: Window, until: int | None = None) -> bool:
    """`until` says that the log is complete up to then, though its last event is earlier."""
    assert log.times is not None
    length = window.end - window.start
    if log.times.min() > window.start + min(2 * DAY, length / 2):  # it may start after a weekend
        return False
    if until is not None:
        return until >= window.end
    visits = _visits(log, window.start - length - WEEKS_COMPARED * WEEK)
    if (visits >= window.end).sum() >= SURELY_SOME:
        return True
    last = visits[visits < window.end].max(initial=window.start - 1)
    midnight = min((last // DAY + 1) * DAY, window.end)
    shifts = WEEK * (np.arange(WEEKS_COMPARED) + 1 + (window.end - last) // WEEK)
    shifts = shifts[last - shifts >= log.times.min()]
    if last < window.start or not len(shifts):
        return bool(last >= window.start and midnight == window.end)

    def usual(start: int, end: int) -> float:
        ends = np.searchsorted(visits, [start - shifts, end - shifts])
        return float(np.mean(ends[1] - ends[0]))

    little = NEGLIGIBLE * usual(*window)
    is_cut_off = usual(last + 1, midnight) > max(SURELY_SOME, little)
    return not is_cut_off and usual(midnight, window.end) <= little


def _visits(log: Events, since: int) -> Array:
    """Their times, in order. A user's events of one hour are one visit."""
    recent = log.between(since, np.inf)
    assert recent.times is not None
    order = np.argsort(-recent.times, kind="stable")
    hours = (recent.times[order] - since) // HOUR
    _, latest = np.unique(hours * log.shape[0] + recent.users[order], return_index=True)
    return np.sort(recent.times[order][latest])
