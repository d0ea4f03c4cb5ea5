"""The one way from lists to the rows that leave, under any protocol."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.candidates import Recommendations
from recunc_core.data.ids import IdIndex, is_in
from recunc_core.errors import RecuncError, one_of, option
from recunc_core.selection.guarantees import Cut, Guarantee, NoGuaranteeError

Order: TypeAlias = Literal["model", "chance"]
ORDERS: tuple[Order, ...] = get_args(Order)


@dataclass(frozen=True, eq=False)
class ExportOptions:
    """Which of a run's lists to export, where they are no mailing."""

    final: bool = False
    """The lists of a refit on everything. Otherwise those that were judged."""
    cut: Cut = field(default_factory=Cut)
    appetite: float = 0
    only_items: "pd.Index[str] | None" = None
    only_users: "pd.Index[str] | None" = None
    order: Order = "model"
    has_rules: bool = False
    """The lists stand for a mailing's, whose rules cannot be applied to them."""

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
