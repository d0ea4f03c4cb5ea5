"""The one description of a mailing. A campaign is the description of its last one."""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import pandas as pd
from pydantic import BaseModel, Field, InstanceOf

from recunc_core.errors import RecuncError, option, readable_validation
from recunc_core.evaluation.metrics import LONGEST_LIST
from recunc_core.uncertainty.guarantees import Abstain, Cut

Worth: TypeAlias = Literal["hits", "revenue"]
ID_LISTS = {
    "only_items": ("stock_column", "stock_value"),
    "only_users": ("consent_column", "consent_value"),
    "exclude_items": (),
}
"""For each list, the keywords that say which column decides, and which of its values mean yes."""
RULES = {
    "exclude_items": "exclusions",
    "rest": "rest",
    "new_items": "new items",
    "per_category": "variety",
    "max_users": "the cap on users",
}
"""Each rule's keyword, and its name in a sentence."""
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


class MailingSpec(BaseModel, frozen=True, extra="forbid"):
    """Who is mailed, and what. The fields are named as the keywords of `Result.lists`."""

    rest: int = Field(0, ge=0)
    """Nothing that was sent in this many of the last mailings. 0 switches any rule off."""
    new_items: int = Field(0, ge=0, le=LONGEST_LIST)
    per_category: int = Field(0, ge=0)
    max_users: int = Field(0, ge=0)
    rank_by: Worth = "hits"
    """What `max_users` expects the most of."""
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
    """The control group's share of the users."""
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


OPTIONS = tuple(
    name
    for name in MailingSpec.model_fields
    if name not in ("campaign", "dataset", "method", *ID_LISTS)
)
