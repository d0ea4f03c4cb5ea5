"""The one way from lists to the rows that leave, under any protocol."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.candidates import Recommendations
from recunc_core.data.ids import IdIndex, is_in
from recunc_core.errors import RecuncError, one_of, option, readable_validation
from recunc_core.selection.guarantees import Cut, Guarantee, NoGuaranteeError
from recunc_core.selection.learn_then_test import ABSTAIN, Abstain
from recunc_core.selection.rules import Rules

Order: TypeAlias = Literal["model", "chance"]
ORDERS: tuple[Order, ...] = get_args(Order)
LARGEST_CONTROL_GROUP = 0.9


@dataclass(frozen=True, eq=False)
class ExportOptions:
    final: bool = False
    """The lists to send. Otherwise those that were judged."""
    cut: Cut = field(default_factory=Cut)
    appetite: float = 0
    only_items: "pd.Index[str] | None" = None
    only_users: "pd.Index[str] | None" = None
    control_share: float | None = None
    exclude_items: "pd.Index[str] | None" = None
    rules: Rules = field(default_factory=Rules)
    campaign: str | None = None
    order: Order = "model"
    wide: bool = False
    per_user: bool = False
    preview: bool = False

    def __post_init__(self) -> None:
        if not 0 <= (self.control_share or 0) <= LARGEST_CONTROL_GROUP:
            raise RecuncError(
                f"{option('holdout')} is a share from 0 to {LARGEST_CONTROL_GROUP}; not "
                f"{self.control_share}."
            )
        if self.rules.rest and not self.campaign:
            raise RecuncError(
                f"{option('rest')} looks at earlier mailings. Add {option('campaign')}."
            )

    @classmethod
    def of(
        cls,
        *,
        precision: float | None = None,
        withhold: Abstain = "items",
        min_chance: float | None = None,
        holdout: float | None = None,
        order: Order = "model",
        **others: Any,
    ) -> Self:
        """From the keywords of `Result.lists`, with ids in place of files."""
        with readable_validation(options=True):
            rules = Rules(**{n: others.pop(n) for n in Rules.model_fields if n in others})
        # New items have the lowest chances, so a cut of single items would take them out again.
        abstain = "users" if rules.new_items else one_of("withhold", withhold, ABSTAIN)
        cut, order = Cut(precision, abstain, min_chance), one_of("order", order, ORDERS)
        return cls(cut=cut, control_share=holdout, rules=rules, order=order, **others)

    @property
    def for_mailing(self) -> list[str]:
        """The keywords that were given, of those that only a forecast to send has."""
        own = {name: getattr(self, name) for name in ("campaign", "wide", "per_user", "preview")}
        own |= self.rules.model_dump(exclude_defaults=True)
        own |= {"holdout": self.control_share is not None}
        own |= {"exclude_items": self.exclude_items is not None}
        return [name for name, value in own.items() if value]

    @property
    def has_rules(self) -> bool:
        return self.exclude_items is not None or any(
            self.rules.model_dump(exclude={"rank_by"}).values()
        )

    def recipients(self, lists: Recommendations, index: IdIndex) -> Array:
        users = index.user_ids[lists.owners]
        allowed = True if self.only_users is None else is_in(users, self.only_users)
        return np.asarray(lists.listed[:, 0] & allowed)


class Batch(NamedTuple):
    """Lists that are cut at one threshold."""

    lists: Recommendations
    guarantee: Guarantee
    columns: Callable[[Array, Array], dict[str, Any]]
    """Further ones, for the pairs at some rows and places."""

    def shown(self, index: IdIndex, options: ExportOptions) -> Array:
        """The threshold is chosen for those who get a list."""
        users = options.recipients(self.lists, index)
        return np.asarray(self.guarantee.shown(self.lists, options.cut, users) & users[:, None])


def in_order(table: pd.DataFrame, order: Order) -> pd.DataFrame:
    by_chance = one_of("order", order, ORDERS) == "chance"
    return ordered_by_chance(table).reset_index(drop=True) if by_chance else table


def ordered_by_chance(table: pd.DataFrame) -> pd.DataFrame:
    """The same rows with new ranks. Each list keeps its position, and each row its label."""
    if "chance" not in table:
        raise RecuncError(
            f"These lists have no chances to order by. Use {option('estimator', 'calibrated')}."
        )
    keys = [name for name in ("from", "user") if name in table]
    lists = table.groupby(keys, sort=False).ngroup().to_numpy() if keys else np.zeros(len(table))
    order = np.lexsort((-table["chance"].to_numpy(float), lists))
    return table.iloc[order].assign(rank=lambda rows: rows.groupby(lists[order]).cumcount() + 1)


def export_rows(batches: Iterable[Batch], index: IdIndex, options: ExportOptions) -> pd.DataFrame:
    """A batch that cannot meet the precision gives no rows. If none can, that is refused."""
    tables, refusals = [], []
    for batch in batches:
        try:
            rows, places = np.nonzero(batch.shown(index, options))
        except NoGuaranteeError as refusal:
            refusals.append(refusal)
            continue
        tables.append(batch.lists.table(index, rows, places).assign(**batch.columns(rows, places)))
    if not tables:
        raise refusals[-1]
    return in_order(pd.concat(tables, ignore_index=True), options.order)
