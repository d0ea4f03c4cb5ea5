"""Features of when things happened, which only a backtest has. Ages are in horizons."""

from functools import partial

import numpy as np

from recunc_core.arrays import Array
from recunc_core.data.history import NEVER, extreme
from recunc_core.uncertainty.features import Pairs, feature

VISIT_FADING = 0.9
timed = partial(feature, needs="history")


@timed("Days on which the user took it", "habit", grows=True)
def times_bought(pairs: Pairs) -> Array:
    return pairs.lookup(pairs.recency.counts)


@timed("The same, recent days counting most", "habit")
def bought_lately(pairs: Pairs) -> Array:
    return pairs.lookup(pairs.recency.decayed(2))


@timed("The same, over a longer time", "habit", grows=True)
def bought_usually(pairs: Pairs) -> Array:
    return pairs.lookup(pairs.recency.decayed(16))


@timed("Share of the user's visits that had it", "habit")
def visits_with_it(pairs: Pairs) -> Array:
    past = pairs.recency
    usual = np.bincount(past.visits.users, np.exp2(-past.visits.ages / 16), past.shape[0])
    return pairs.lookup(past.decayed(16) / (usual[past.owners] + 1))


@timed("Time since the user took it", "habit")
def since_bought(pairs: Pairs) -> Array:
    return pairs.lookup(pairs.recency.since_bought, NEVER)


@timed("That time, against the usual gap", "habit")
def overdue(pairs: Pairs) -> Array:
    past = pairs.recency
    gap = (past.since_first_bought - past.since_bought) / np.maximum(past.counts - 1, 1)
    gaps_since = past.since_bought / np.maximum(gap, past.visit_age)
    return pairs.lookup(np.where(past.counts > 1, gaps_since, 0))


@timed("Recent views and other events", "views")
def seen_lately(pairs: Pairs) -> Array:
    return pairs.lookup(pairs.recency.decayed(1, purchases=False))


@timed("The user's visits since they took it", "habit")
def visits_without(pairs: Pairs) -> Array:
    """Count time in the user's own visits, which tells a lapsed habit from a lapsed user."""
    past = pairs.recency
    return pairs.lookup(past.by_pair(np.minimum, past.visits.after_purchase), NEVER)


@timed("Share of the latest visits that had it", "habit")
def latest_visits(pairs: Pairs) -> Array:
    past = pairs.recency
    faded = VISIT_FADING**past.visits.after_purchase
    every_visit = (1 - VISIT_FADING**past.visits.counts) / (1 - VISIT_FADING)
    with_it = np.bincount(past.pair_of_event[past.purchases], faded, past.pattern.nnz)
    return pairs.lookup(with_it / every_visit[past.owners])


@timed("Share of the visits since they first took it", "habit")
def visits_since_first(pairs: Pairs) -> Array:
    past = pairs.recency
    return pairs.lookup(past.counts / (past.by_pair(np.maximum, past.visits.after_purchase) + 3))


@timed("Time since the user's first event", "activity", "user", grows=True)
def since_first(pairs: Pairs) -> Array:
    return extreme(np.maximum, pairs.recency.users, pairs.recency.ages, pairs.recency.shape[0])


@timed("Time since the user's last event", "activity", "user")
def since_last(pairs: Pairs) -> Array:
    return extreme(np.minimum, pairs.recency.users, pairs.recency.ages, pairs.recency.shape[0])


@timed("The user's visits in the last horizon", "activity", "user")
def visits_1(pairs: Pairs) -> Array:
    return _visits_within(pairs, 1)


@timed("The user's visits in the last 4 horizons", "activity", "user")
def visits_4(pairs: Pairs) -> Array:
    return _visits_within(pairs, 4)


@timed("The user's visits in the last 12 horizons", "activity", "user")
def visits_12(pairs: Pairs) -> Array:
    return _visits_within(pairs, 12)


@timed("The user's visits a horizon", "activity", "user")
def visit_rate(pairs: Pairs) -> Array:
    return np.asarray(pairs.recency.visits.counts / (since_first(pairs) + 2))


@timed("New items that the user took lately", "activity", "user")
def new_lately(pairs: Pairs) -> Array:
    past = pairs.recency
    return np.bincount(past.owners, np.exp2(-past.since_first_bought / 4), past.shape[0])


@timed("Users who took it in the last quarter horizon", "popularity", "item")
def share_quarter(pairs: Pairs) -> Array:
    return _share_within(pairs, 0.25)


@timed("Users who took it in the last horizon", "popularity", "item")
def share_1(pairs: Pairs) -> Array:
    return _share_within(pairs, 1)


@timed("Users who took it in the last 4 horizons", "popularity", "item")
def share_4(pairs: Pairs) -> Array:
    return _share_within(pairs, 4)


@timed("The item's rise", "popularity", "item")
def rising(pairs: Pairs) -> Array:
    """Compare the last horizon's buyers with the mean of the last four horizons'."""
    past = pairs.recency
    recent = past.purchases[past.ages[past.purchases] <= 4]
    bought = past.pair_of_event[recent]
    periods = np.ceil(past.ages[recent])
    is_new = (np.diff(bought, prepend=-1) != 0) | (np.diff(periods, prepend=-1) != 0)
    usual = np.bincount(past.pattern.indices[bought[is_new]], minlength=past.shape[1]) / 4
    return np.asarray((past.buyers(1) + 1) / (usual + 1))


@timed("How often people take it again", "popularity", "item", grows=True)
def repeat_rate(pairs: Pairs) -> Array:
    past = pairs.recency
    return np.asarray(past.by_item(past.counts > 1) / (past.buyers() + 5))


@timed("Share of its earlier buyers who are still at it", "popularity", "item")
def loyalty(pairs: Pairs) -> Array:
    past = pairs.recency
    earlier = (past.since_first_bought > 2) & (past.counts > 0)
    still = past.by_item(earlier & (past.since_bought <= 2))
    return np.asarray(still / (past.by_item(earlier) + 10))


def _visits_within(pairs: Pairs, horizons: int) -> Array:
    visits = pairs.recency.visits
    return np.bincount(visits.users, visits.ages < horizons, pairs.recency.shape[0])


def _share_within(pairs: Pairs, horizons: float) -> Array:
    return np.asarray(pairs.recency.buyers(horizons) / max(pairs.recency.shape[0], 1))
