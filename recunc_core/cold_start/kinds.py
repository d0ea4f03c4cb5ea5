"""Whether a profile's items were picked by the user or asked about, from the items alone.

Only a question is answered with no. A yes was an answer if it is what we would have asked.
"""

import numpy as np

from recunc_core.arrays import Array
from recunc_core.cold_start.gaussian import ASKABLE, Gaussian, Profiles

PICKS, BOTH, ANSWERS = "picks", "both", "answers"
ALLOWED_SHARES, THEIR_PRIOR = np.array([1, 0.5, 0.1]), np.array([0.5, 0.45, 0.05])
"""The share of the items that a caller allows as questions is not known."""
MOST_RETRACED = 30


def likely_kinds(model: Gaussian, profile: Profiles) -> dict[str, float]:
    """The probability of each kind, for one profile."""
    if not profile.has.any():
        return {ANSWERS: 1.0}
    askable = np.union1d(model.popular(3 * ASKABLE), profile.items)
    odds = {ANSWERS: _odds_of_asking(model, _retraced(model, profile, askable))}
    if profile.has.all():
        odds[PICKS] = 1.0
        if 1 < profile.length <= MOST_RETRACED:
            last = [_odds_of_asking(model, [rank]) for rank in _as_last(model, profile, askable)]
            odds[BOTH] = float(np.mean(last)) / 2
    else:
        odds[BOTH] = 1.0
    return {kind: each / sum(odds.values()) for kind, each in odds.items()}


def _odds_of_asking(model: Gaussian, ranks: list[int]) -> float:
    """Against picking, for items that had this many better questions ahead of them.

    A user who has an item picks it once in as many times as they have items.
    """
    shares, items = ALLOWED_SHARES, float(model.mean.sum())
    return float(THEIR_PRIOR @ ((shares * items) ** len(ranks) * (1 - shares) ** sum(ranks)))


def _retraced(model: Gaussian, profile: Profiles, askable: Array) -> list[int]:
    """Ask the profile's items again, the best question first: the rank of each yes."""
    places, known, ranks = np.searchsorted(askable, profile.items[0]), profile.first(0), []
    for _ in range(min(profile.length, MOST_RETRACED)):
        worth = model.worth_of_asking(known, askable)[0]
        best = worth[places].argmax()
        if profile.has[0, best]:
            ranks.append(int((worth > worth[places[best]]).sum()))
        known = known.plus(profile.items[:, best], profile.has[:, best])
    return ranks


def _as_last(model: Gaussian, profile: Profiles, askable: Array) -> Array:
    """Each item's rank as the question that follows all the others."""
    length = profile.length
    others = np.nonzero(~np.eye(length, dtype=bool))[1].reshape(length, -1)
    rest = Profiles(profile.items[0, others], profile.has[0, others])
    worth = model.worth_of_asking(rest, askable)
    own = worth[np.arange(length), np.searchsorted(askable, profile.items[0])]
    return np.asarray((worth > own[:, None]).sum(axis=1))
