"""An outside recommender, known only by the lists that it made."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from recunc_core.arrays import (
    Array,
    Arrays,
    Matrix,
    entry_rows,
    keep_entries,
    ones_at,
    pack,
    unpack,
    values_at,
    with_values,
)
from recunc_core.data.ids import IdIndex
from recunc_core.models.base import Fitted, Model, Settings, Shape, Training
from recunc_core.models.ranking import Lists

USUAL_LENGTH = 100  # of an imported list


class ExternalSettings(Settings):
    lists: str = Field(pattern="^[0-9a-f]{16}$", description="The key of the imported lists.")

    @property
    def lists_key(self) -> str:
        return self.lists


class External(Model[ExternalSettings]):
    """Scores by the mean of some `members` of the imported lists, which `listed_pairs` packs."""

    name = "external"
    label = "Your own recommender"
    description = "Lists made by any other system, imported from a file."
    settings_type = ExternalSettings
    effort = 0
    needs_history = False

    @classmethod
    def fit(cls, settings: ExternalSettings, training: Training) -> list[Fitted]:
        return [Fitted({"members": np.array(training.members)})]

    @classmethod
    def memory(cls, settings: ExternalSettings, shape: Shape) -> int:
        return 32 * USUAL_LENGTH * shape.users

    @cached_property
    def pattern(self) -> Matrix:
        return unpack("pattern", self.arrays, self.train.shape[1])

    @cached_property
    def scores(self) -> Matrix:
        by_member = self.arrays["scores"][self.arrays["members"]]
        return with_values(self.pattern, by_member.mean(axis=0))

    def score(self, users: Array) -> Array:
        unlisted = self.pattern[users].toarray() == 0
        return np.where(unlisted, np.float32(np.nan), self.scores[users].toarray())

    def score_pairs(self, users: Array, items: Array) -> Array:
        return values_at(self.scores[users], items)

    def averaged_with(self, others: Sequence[Self]) -> Self:
        members = np.concatenate([model.arrays["members"] for model in (self, *others)])
        return type(self)(self.settings, self.train, self.arrays | {"members": members})

    def own_uncertainty(self, items: Array) -> Array | None:
        if "uncertainty" not in self.arrays:
            return None
        return values_at(with_values(self.pattern, self.arrays["uncertainty"]), items)

    def notes(self, excluded: Mapping[str, Matrix]) -> dict[str, int]:
        return {
            f"recommended {what}, which were skipped": self.pattern.multiply(pairs).nnz
            for what, pairs in excluded.items()
        }

    def _block_users(self) -> int:
        return 8192

    def _fill(self, users: Array, excluded: Matrix, in_stock: Array | None, lists: Lists) -> None:
        block = self.scores[users]
        if not block.nnz:
            return
        given_order = with_values(self.pattern, self.arrays["order"])[users].data
        allowed = excluded[users[entry_rows(block)], block.indices] == 0
        if in_stock is not None:
            allowed &= in_stock[block.indices]
        block = keep_entries(block, allowed)
        rows = entry_rows(block)
        # One member's lists keep the order that they came in. Several go by their mean score.
        by_score = [-block.data] if len(self.arrays["scores"]) > 1 else []
        order = np.lexsort((given_order[allowed], *by_score, rows))
        place = np.arange(block.nnz) - block.indptr[rows]
        fits = place < lists.items.shape[1]
        lists.items[rows[fits], place[fits]] = block.indices[order[fits]]
        lists.scores[rows[fits], place[fits]] = block.data[order[fits]]


def listed_pairs(table: pd.DataFrame, names: IdIndex) -> tuple[Arrays, dict[str, int]]:
    """Return rows of lists as this model's arrays, and counts of those that could not be used.

    The pairs are `pattern`. Each has an `order`, `scores` by member, and any `uncertainty`.
    """
    users = names.user_ids.get_indexer(pd.Index(table["user"]))
    items = names.item_ids.get_indexer(pd.Index(table["item"]))
    table = table.assign(pair=users * len(names.item_ids) + items, member=table.get("member", ""))
    members = sorted(table["member"].unique())
    table = table[(users >= 0) & (items >= 0)]
    by_member = table.groupby(["pair", "member"])["score"].max().unstack().reindex(columns=members)
    rows, columns = np.divmod(by_member.index.to_numpy(), len(names.item_ids))
    dropped = {
        "list rows with an unknown user": int((users < 0).sum()),
        "list rows with an unknown item": int(((users >= 0) & (items < 0)).sum()),
        "list rows that repeat a pair": len(table) - int(by_member.count().sum()),
    }
    # A member that left an item out rates it just below the last item that it did list.
    lowest = by_member.astype(np.float32).groupby(rows).transform("min").to_numpy()
    filled = np.where(by_member.isna(), np.nextafter(lowest, -np.inf), by_member)
    scores = filled.astype(np.float32).T
    # A member that has no list for the user takes the others' mean.
    scores = np.where(np.isnan(scores), np.nanmean(scores, axis=0), scores)
    # The order is kept apart from the scores, which may be rounded, tied or overruled by a rank.
    if "rank" in table:
        ranked = table.sort_values("rank", kind="stable")
    else:
        ranked = table.sort_values("score", ascending=False, kind="stable")
    order = ranked.assign(place=ranked.groupby("user").cumcount()).groupby("pair")["place"].min()

    pattern = ones_at(rows, columns, names.shape)
    arrays = {**pack("pattern", pattern), "scores": scores, "order": order.to_numpy(np.int32)}
    if "uncertainty" in table:
        arrays["uncertainty"] = table.groupby("pair")["uncertainty"].mean().to_numpy(np.float32)
    return arrays, {reason: count for reason, count in dropped.items() if count}
