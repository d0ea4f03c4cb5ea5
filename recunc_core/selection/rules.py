"""A mailing's rules: which of a user's pool may be listed together, and who is mailed at all."""

import hashlib
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.data.ids import folded
from recunc_core.evaluation.metrics import LONGEST_LIST

Worth: TypeAlias = Literal["hits", "revenue"]
NO_CATEGORY = -1


class Rules(BaseModel, frozen=True):
    """0 switches a rule off."""

    rest: int = Field(0, ge=0)
    """Nothing that the user was sent in this many of the campaign's last mailings."""
    new_items: int = Field(0, ge=0, le=LONGEST_LIST)
    per_category: int = Field(0, ge=0)
    max_users: int = Field(0, ge=0)
    rank_by: Worth = "hits"
    """What `max_users` expects the most of."""


def places_under(rules: Rules, k: int, allowed: Array, is_new: Array, categories: Array) -> Array:
    """Each user's best k places that keep the rules, in the pool's order; then NO_ITEM.

    `categories` is users × places × an item's categories. A list may be short, but one with too
    few new items would break a rule, so it is empty.
    """
    chosen = np.zeros(allowed.shape, bool)
    for eligible, wanted in ((allowed & is_new, rules.new_items), (allowed, k)):
        lengths = chosen.sum(axis=1)
        for place in range(allowed.shape[1]):
            rows = np.flatnonzero(eligible[:, place] & ~chosen[:, place] & (lengths < wanted))
            if rules.per_category:
                rows = rows[_alike(categories[rows], chosen[rows], place) < rules.per_category]
            chosen[rows, place] = True
            lengths[rows] += 1
    chosen[(chosen & is_new).sum(axis=1) < rules.new_items] = False
    places = np.argsort(~chosen, axis=1, kind="stable")[:, :k]
    return np.where(np.take_along_axis(chosen, places, 1), places, NO_ITEM)


def _alike(categories: Array, chosen: Array, place: int) -> Array:
    """The most chosen items that share any one category with the item at `place`."""
    counts = [
        ((categories == own[:, None, None]).any(axis=2) & chosen).sum(axis=1) * (own != NO_CATEGORY)
        for own in categories[:, place].T
    ]
    return np.asarray(np.max(counts, axis=0))


def category_codes(genres: "pd.Index[str]") -> Array:
    """Items × their categories, padded with NO_CATEGORY. Letter case does not tell two apart."""
    names = pd.Series(genres).str.casefold().str.split("|", expand=True).stack().str.strip()
    codes = pd.Series(pd.factorize(names.mask(names == ""))[0], names.index)
    return codes.unstack(fill_value=NO_CATEGORY).to_numpy(np.int32)


def in_control_group(users: "pd.Index[str]", salt: str, share: float) -> Array:
    """By a hash of the id, so that a user stays in or out whatever else changes."""
    if not share:
        return np.zeros(len(users), bool)
    digests = (hashlib.sha256(f"{salt}\0{user}".encode()).digest()[:8] for user in folded(users))
    return np.asarray(np.frombuffer(b"".join(digests), "<u8") / 2**64 < share)


def capped(users: Array, control: Array, worth: Array, most: int) -> Array:
    """The marked users with the most `worth`, until `most` of them are outside the control group.

    The control group is so drawn among those who would have been mailed.
    """
    if not most:
        return users
    ranked = np.flatnonzero(users)[np.argsort(-worth[users], kind="stable")]
    mailed_before = np.cumsum(~control[ranked]) - ~control[ranked]
    kept = np.zeros(len(users), bool)
    kept[ranked[mailed_before < most]] = True
    return kept
