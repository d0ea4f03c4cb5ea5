"""The one description of a mailing. A campaign is the description of its last one."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, InstanceOf

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.data.ids import folded
from recunc_core.errors import RecuncError, option, readable_validation
from recunc_core.evaluation.metrics import LONGEST_LIST
from recunc_core.uncertainty.guarantees import Abstain, Cut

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


ID_LISTS = ("only_items", "only_users", "exclude_items")
LARGEST_CONTROL_GROUP = 0.9


@dataclass(frozen=True, eq=False)
class IdList:
    """The ids that a list of consent, stock or exclusions gave, and how to read it again."""

    ids: pd.Index  # pydantic cannot evaluate `pd.Index[str]`
    path: str | None = None
    """None for a list that was uploaded, or given in Python."""
    column: str | int | None = None
    values: str | list[str] | None = None
    dated: float | None = None
    """When its file was last changed, or else when it was given. None if that is not known."""


class MailingSpec(Rules, frozen=True, extra="forbid"):
    """Who is mailed, and what. The fields are named as the keywords of `Result.lists`."""

    campaign: str | None = None
    dataset: str = ""
    method: dict[str, Any] = Field(default_factory=dict)
    """The keywords of `run` that make the forecast."""
    only_items: InstanceOf[IdList] | None = None
    only_users: InstanceOf[IdList] | None = None
    exclude_items: InstanceOf[IdList] | None = None
    precision: float | None = Field(None, gt=0, lt=1)
    min_chance: float | None = Field(None, ge=0, le=1)
    withhold: Abstain = "items"
    holdout: float = Field(0, ge=0, le=LARGEST_CONTROL_GROUP)
    order: Literal["model", "chance"] = "model"
    wide: bool = False

    def with_changes(self, **changes: Any) -> Self:
        """Return a checked copy with other values. None puts a field back to its default."""
        fields = dict(self) | changes
        with readable_validation(options=True):
            spec = type(self)(**{name: v for name, v in fields.items() if v is not None})
        if spec.rest and spec.campaign is None:
            raise RecuncError(
                f"{option('rest')} looks at earlier mailings. Add {option('campaign')}."
            )
        return spec

    @property
    def options(self) -> dict[str, Any]:
        """The options that are not at their defaults, without the method and the id lists."""
        return self.model_dump(include=set(OPTIONS), exclude_defaults=True)

    @property
    def id_lists(self) -> dict[str, IdList]:
        """The lists of stock, consent and exclusions that are in use, by keyword."""
        return {name: getattr(self, name) for name in ID_LISTS if getattr(self, name)}

    def ids(self, keyword: str) -> "pd.Index[str] | None":
        """Return the ids of one of those lists, or None if it is not in use."""
        return self.id_lists[keyword].ids if keyword in self.id_lists else None

    @property
    def cut(self) -> Cut:
        """How far down the lists to go."""
        # New items have the lowest chances, so a cut of single items would take them out again.
        abstain = "users" if self.new_items else self.withhold
        return Cut(self.precision, abstain, self.min_chance)

    @property
    def needs_pool(self) -> bool:
        """Whether a rule may pass over listed items, so that others must take their places."""
        return any((self.exclude_items, self.rest, self.new_items, self.per_category))

    def without_rules(self) -> Self:
        """Return a copy that mails every recipient their plain list."""
        return self.with_changes(exclude_items=None, **dict.fromkeys(Rules.model_fields))


OPTIONS = tuple(
    name
    for name in MailingSpec.model_fields
    if name not in ("campaign", "dataset", "method", *ID_LISTS)
)
