"""What knowing twice as much about a user gives, measured by hiding half of what is known.

A user's hidden items stay the same, and so do the items that may be listed. So the difference in
hits comes from knowledge alone, and not from a busy user having more to hit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from recunc_core.arrays import (
    NO_ITEM,
    Array,
    Arrays,
    Matrix,
    entry_rows,
    keep_entries,
    places_in_rows,
    row_lengths,
)
from recunc_core.evaluation.metrics import find_hits
from recunc_core.evaluation.statistics import ranks
from recunc_core.identity import content_key, random_for
from recunc_core.storage.entries import Store
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.calibration import FEWEST_OUTCOMES, GROUPS
from recunc_core.uncertainty.splines import fit_logistic
from recunc_core.users.histories.members import CannotFoldInError, Members
from recunc_core.users.histories.model import best_items, blocks_of, mean_scores, without

REVISION = 1
"""Raise it when the measurement changes, so that stored ones are made anew."""
MOST_USERS = 3000
PENALTY = 3.0
LEAST_SHARE = 0.15
LEAST_HITS = 0.02
"""Asking is worth it for that share more hits, if they are this many for each place in a list."""
MOST_ADVISED = 0.2
CLEARLY_MORE = 2
"""Those who are advised must be shown to gain this many times what the others do."""


class Gains(NamedTuple):
    """What a doubled history gives."""

    odds: Array
    """The factor on the odds of a hit, over all users."""
    by_user: Array
    """The share by which it raised the hits of users like each one."""
    is_advised: Array
    """Marks the users whom it is worth asking for more."""


def load_or_measure(store: Store, run: Run, members: Callable[[], Members]) -> Gains | None:
    """Return a run's gains, from the cache or measured now.

    None if it has no chances or too few hits, or if its model cannot score half a history.
    """
    if not run.calibration:
        return None
    entry = store.entry("profiles", content_key("thinning", run.spec.run_id, REVISION))
    about = {"data": run.spec.split.data, "name": "thinning", "model": run.spec.model}
    try:
        arrays = entry.cached(about, lambda: _measure(run, members()))
    except CannotFoldInError:
        return None
    return Gains(**arrays) if arrays else None


def _measure(run: Run, members: Members) -> Arrays:
    random = random_for("thinning", run.spec.seed)
    able = np.flatnonzero(run.lists.outcomes[2] & (run.user_support > 1))
    users = np.sort(random.permutation(able)[:MOST_USERS])
    whole = members.histories[users]
    is_first = places_in_rows(whole, random.random(whole.nnz)) % 2 == 0
    whole_hits, _ = _listed(run, members, users, whole)
    # Each half stands once for all that is known.
    halves = [
        _listed(run, members, users, keep_entries(whole, own)) for own in (is_first, ~is_first)
    ]
    before, traits = (np.concatenate(each) for each in zip(*halves, strict=True))
    after = np.tile(whole_hits, 2)
    if min(before.sum(), after.sum()) < 2 * FEWEST_OUTCOMES:
        return {}

    # Each user's gain is foretold from other users. Then the spread of those gains is calibrated,
    # because a fitted ratio overstates it.
    group_of = np.tile(random.permutation(len(users)) % GROUPS, 2)
    foretold = np.zeros(len(before))
    for own in (group_of == number for number in range(GROUPS)):
        foretold[own] = traits[own] @ _log_ratio(traits[~own], before[~own], after[~own])[1:]
    level, slope = _log_ratio(foretold[:, None], before, after, penalty=1e-3)
    slope = np.clip(slope, 0, 1)

    lists = run.lists
    everybody = _traits(members.histories, lists.items, lists.scores, run.item_support)
    by_user = np.expm1(level + slope * everybody @ _log_ratio(traits, before, after)[1:])
    by_user[~lists.listed[:, 0]] = np.nan
    k = run.spec.k
    odds = np.exp(logit(after.mean() / k) - logit(before.mean() / k))
    expected = np.nansum(np.asarray(lists.chances), axis=1)

    def is_worth(gains: Array, hits: Array) -> Array:
        worth = np.where((gains >= LEAST_SHARE) & (gains * hits >= LEAST_HITS * k), gains, 0)
        return np.asarray(worth > np.quantile(worth, 1 - MOST_ADVISED))

    chosen = is_worth(np.expm1(level + slope * foretold), np.tile(expected[users], 2))
    is_confirmed = _gain_clearly_more(chosen, before, after)
    return Gains(np.array(odds), by_user, is_worth(by_user, expected) & is_confirmed)._asdict()


def _listed(run: Run, members: Members, users: Array, histories: Matrix) -> tuple[Array, Array]:
    """Return the hits that the users would have with these histories, and their traits."""
    split = members.split
    items = np.empty((len(users), run.spec.k), int)
    scores = np.empty(items.shape)
    for rows in blocks_of(histories):
        own = mean_scores(members.fold_ins, histories[rows])
        open_scores = without(own, split.known[users[rows]])
        items[rows] = best_items(open_scores, run.item_support, run.spec.k)
        scores[rows] = np.take_along_axis(own, items[rows], 1)
    hits = find_hits(items, split.test[users]).sum(axis=1)
    return hits, _traits(histories, items, scores, run.item_support)


def _traits(histories: Matrix, items: Array, scores: Array, item_support: Array) -> Array:
    """Describe each history and its list, by its standing among the others from −0.5 to 0.5."""
    lengths = row_lengths(histories)
    popularity = np.log1p(item_support)
    own_popularity = np.bincount(entry_rows(histories), popularity[histories.indices], len(lengths))
    scores = np.where(items == NO_ITEM, 0, scores)
    traits = [
        lengths,
        own_popularity / lengths.clip(1),
        popularity[items].mean(axis=1),
        scores.mean(axis=1),
        scores.std(axis=1),
    ]
    return np.column_stack([(ranks(each) - 0.5) / len(each) - 0.5 for each in traits])


def _log_ratio(traits: Array, before: Array, after: Array, penalty: float = PENALTY) -> Array:
    """Fit log(hits after ÷ hits before) to the traits. The intercept comes first.

    That is the log-odds that one of a user's hits belongs to the list after.
    """
    design = np.vstack([np.ones(len(traits)), traits.T]).astype(np.float32)
    is_after = np.repeat([False, True], len(traits))
    return fit_logistic(np.tile(design, 2), is_after, np.append(before, after), penalty)


def _gain_clearly_more(chosen: Array, before: Array, after: Array) -> bool:
    """Return whether the chosen lists gain CLEARLY_MORE times as much, in hits and as a share."""
    if min(before[chosen].sum(), before[~chosen].sum()) < FEWEST_OUTCOMES:
        return False
    gains = after - before
    error = gains[chosen].std() / np.sqrt(chosen.sum() / 2)  # a user has two rows
    others = max(gains[~chosen].mean(), 0)
    at_their_share = others * before[chosen].mean() / before[~chosen].mean()
    return bool(gains[chosen].mean() - error > CLEARLY_MORE * max(others, at_their_share))
