"""An outside recommender, known only by the lists that it made."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field

from recunc_core.arrays import (
    Array,
    Matrix,
    entry_rows,
    keep_entries,
    values_at,
    with_values,
)
from recunc_core.data.splits import Split
from recunc_core.models.base import Ability, Fitted, Model, Settings, Shape, Training
from recunc_core.models.ranking import Lists
from recunc_core.store.lists import OutsideLists, find_lists


class ExternalSettings(Settings):
    lists: str = Field(pattern="^[0-9a-f]{16}$", description="The key of the imported lists.")


class External(Model[ExternalSettings]):
    """Its one array names the members of the imported lists whose mean it scores by."""

    name = "external"
    label = "Your own recommender"
    description = "Lists made by any other system, imported from a file."
    settings_type = ExternalSettings
    effort = 0
    needs_history = False

    @classmethod
    def abilities(cls, settings: ExternalSettings) -> frozenset[Ability]:
        lists = find_lists(settings.lists)
        has = {Ability.SEED: lists.members > 1, Ability.OWN_UNCERTAINTY: lists.has_uncertainty}
        return frozenset(ability for ability, present in has.items() if present)

    @classmethod
    def fixed_members(cls, settings: ExternalSettings) -> int:
        return find_lists(settings.lists).members

    @classmethod
    def fit(cls, settings: ExternalSettings, training: Training) -> list[Fitted]:
        return [Fitted({"members": np.array(training.members)})]

    @classmethod
    def memory(cls, settings: ExternalSettings, shape: Shape) -> int:
        return 32 * find_lists(settings.lists).pairs

    @cached_property
    def source(self) -> OutsideLists:
        return find_lists(self.settings.lists)

    @cached_property
    def scores(self) -> Matrix:
        by_member = self.source.arrays["scores"][self.arrays["members"]]
        return with_values(self.source.pattern, by_member.mean(axis=0))

    def score(self, users: Array) -> Array:
        unlisted = self.source.pattern[users].toarray() == 0
        return np.where(unlisted, np.float32(np.nan), self.scores[users].toarray())

    def score_pairs(self, users: Array, items: Array) -> Array:
        return values_at(self.scores[users], items)

    def averaged_with(self, others: Sequence[Self]) -> Self:
        members = np.concatenate([model.arrays["members"] for model in (self, *others)])
        return type(self)(self.settings, self.train, {"members": members})

    def own_uncertainty(self, items: Array) -> Array:
        return values_at(with_values(self.source.pattern, self.source.arrays["uncertainty"]), items)

    def notes(self, split: Split) -> dict[str, int]:
        training = self.source.pattern.multiply(split.training()).nnz
        known = self.source.pattern.multiply(split.known).nnz
        return self.source.dropped | {
            "recommended training items, which were skipped": training,
            "recommended validation items, which were skipped": known - training,
        }

    def _block_users(self) -> int:
        return 8192

    def _fill(self, users: Array, excluded: Matrix, lists: Lists) -> None:
        block = self.scores[users]
        if not block.nnz:
            return
        given = with_values(self.source.pattern, self.source.arrays["order"])[users].data
        allowed = excluded[users[entry_rows(block)], block.indices] == 0
        block = keep_entries(block, allowed)
        rows = entry_rows(block)
        by_score = [-block.data] if self.source.members > 1 else []
        order = np.lexsort((given[allowed], *by_score, rows))
        place = np.arange(block.nnz) - block.indptr[rows]
        fits = place < lists.items.shape[1]
        lists.items[rows[fits], place[fits]] = block.indices[order[fits]]
        lists.scores[rows[fits], place[fits]] = block.data[order[fits]]
