"""Setting a group's hits against those of its equals, and searching for groups that fall short.

A *tally* is a table with a row for each user, or each item. `hits`, `expected` and `variance` are
0 where a row had nothing to find, and `confirms` marks the half that the search never sees.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import ndtri

from recunc_core.arrays import Array

Conditions: TypeAlias = dict[str, Array]
"""By its phrase, the rows that meet each condition."""

KNOTS = 6
FEWEST = 5
"""In each half. A smaller group cannot be judged, and its name could point to a person."""
WORTH_TELLING = 0.9
"""A group with more than this share of its expected hits is not failed, however large it is."""
MOST_CONDITIONS = 80
MOST_GROUPS = 6
SEARCH_BELOW = 0.95
"""A group's score is how far it is below this ratio, so that size alone earns no place."""
LEAST_SCORE = 1.5
PAIR_COST = 1.0
"""In standard errors. There are many more pairs, so one must clearly beat each of its parts."""
Z_95 = 1.96


class Ratio(NamedTuple):
    """Hits ÷ expected hits, with its interval."""

    ratio: float
    low: float
    high: float


def with_expectation(tally: pd.DataFrame, given: Sequence[str]) -> pd.DataFrame:
    """Add the mean and the variance of the hits of rows that are equal in the `given` counts.

    Each is a Poisson regression on linear splines of their logarithms. A row can have hits only if
    the first count is above 0.
    """
    from sklearn.linear_model import PoissonRegressor

    tally = tally.assign(expected=0.0, variance=0.0)
    can_hit = tally[given[0]] > 0
    hits = tally["hits"][can_hit].to_numpy(float)
    if not hits.any():
        return tally
    logs = np.log1p(tally.loc[can_hit, list(given)].to_numpy(float))
    knots = np.linspace(logs.min(axis=0), logs.max(axis=0), KNOTS, endpoint=False)
    splines = np.hstack([np.maximum(logs - knot, 0) for knot in knots])

    def fitted(values: Array) -> Array:
        scale = values.mean()
        if not splines.any() or np.allclose(values, scale):  # the solver warns if it has no work
            return np.full(len(values), scale)
        regression = PoissonRegressor(alpha=1e-4, solver="newton-cholesky")
        return np.asarray(scale * regression.fit(splines, values / scale).predict(splines))

    expected = fitted(hits)
    tally.loc[can_hit, "expected"] = expected
    # The small addition keeps the variance above 0 where the fit is exact.
    tally.loc[can_hit, "variance"] = fitted((hits - expected) ** 2 + 0.01 * expected)
    return tally


def ratio_of(group: pd.DataFrame, z: float = Z_95) -> Ratio:
    """Return a group's ratio, with the score interval of an overdispersed Poisson count."""
    hits, expected = group["hits"].sum(), group["expected"].sum()
    if not expected:
        return Ratio(np.nan, np.nan, np.nan)
    ratio = hits / expected
    # A group's own spread may be 0 by chance, so that of its equals is a floor.
    own_variance = ((group["hits"] - ratio * group["expected"]) ** 2).sum()
    spread = z**2 * max(own_variance, group["variance"].sum()) / expected**2
    centre = ratio + spread / 2
    half = np.sqrt(centre**2 - ratio**2)
    return Ratio(ratio, centre - half, centre + half)


def failed_groups(tally: pd.DataFrame, conditions: Conditions, level: float) -> Conditions:
    """Return the groups that one half suggests and the other confirms.

    If no group is failed, the chance of returning any is at most `level`. A group must also fall
    short without the members of earlier ones, so that one failure is not told twice.
    """
    suspects = _suspects(tally, conditions)
    confirmed = {}
    told = np.zeros(0, int)
    for phrase, rows in suspects.items():
        group = tally.iloc[rows]
        fresh = group[group["confirms"] & (group["expected"] > 0)]
        if (
            len(fresh) >= FEWEST
            and ratio_of(fresh, -ndtri(level / len(suspects))).high < 1
            and ratio_of(fresh.drop(told, errors="ignore"), 1).high < 1
            and ratio_of(group).ratio <= WORTH_TELLING
        ):
            confirmed[phrase] = rows
            told = np.union1d(told, rows)
    return confirmed


def missable_gap(tally: pd.DataFrame, share: float, level: float) -> float:
    """Return the part of its hits that a group with this share of the rows could lose unnoticed.

    A larger gap is found about four times in five.
    """
    error = np.sqrt(tally["variance"].sum() * 2 / share) / tally["expected"].sum()
    to_confirm = (ndtri(0.9) - ndtri(level / MOST_GROUPS)) * error
    to_suspect = 1 - SEARCH_BELOW + (ndtri(0.9) + LEAST_SCORE) * error
    # The group itself lowers what is expected of everybody.
    return float(max(to_confirm, to_suspect, 1 - WORTH_TELLING + error) / (1 - share))


def _suspects(tally: pd.DataFrame, conditions: Conditions) -> Conditions:
    """Return the groups of one or two conditions that look worst in the half that is searched."""
    searched = (~tally["confirms"] & (tally["expected"] > 0)).to_numpy()
    shortfall = np.where(searched, SEARCH_BELOW * tally["expected"] - tally["hits"], 0)
    variance = np.where(searched, tally["variance"], 0)
    # A failed pair pulls each of its conditions down, so the worst conditions are enough.
    gap = np.where(searched, tally["expected"] - tally["hits"], 0)
    alone = {
        phrase: gap[rows].sum() / np.sqrt(variance[rows].sum())
        for phrase, rows in conditions.items()
        if searched[rows].sum() >= FEWEST
    }
    worst = set(sorted(alone, key=alone.__getitem__)[-MOST_CONDITIONS:])
    phrases = [phrase for phrase in conditions if phrase in worst]
    meets = np.zeros((len(tally), len(phrases)), bool)
    for column, phrase in enumerate(phrases):
        meets[conditions[phrase], column] = True
    own = meets[searched].astype(np.float32)

    def totals(values: Array) -> Array:
        """Sum over each pair of conditions. The diagonal has the single ones."""
        return np.asarray((own.T * values[searched].astype(np.float32)) @ own)

    sizes = totals(searched)
    is_open = np.triu(sizes >= FEWEST)
    costs = PAIR_COST * (1 - np.eye(len(phrases)))
    scores = totals(shortfall) / np.sqrt(totals(variance) + 1e-9) - costs
    singles = scores.diagonal()
    is_open &= scores >= np.maximum.outer(singles, singles).clip(LEAST_SCORE)
    suspects: Conditions = {}
    while is_open.any() and len(suspects) < MOST_GROUPS:
        first, second = np.unravel_index(np.where(is_open, scores, -np.inf).argmax(), sizes.shape)
        members = meets[:, first] & meets[:, second]
        phrase = " and ".join(dict.fromkeys([phrases[first], phrases[second]]))
        suspects[phrase] = np.flatnonzero(members)
        # A near-duplicate shares over half of the smaller group, or falls short only by those.
        is_open &= totals(members) <= np.minimum(sizes, sizes[first, second]) / 2
        shortfall[members] = 0
        is_open &= totals(shortfall) > 0
    return suspects
