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
    unpack,
    values_at,
    with_values,
)
from recunc_core.data.splits import Split
from recunc_core.models.base import Fitted, Model, Settings, Shape, Training
from recunc_core.models.ranking import Lists

USUAL_LENGTH = 100


class ExternalSettings(Settings):
    lists: str = Field(pattern="^[0-9a-f]{16}$", description="The key of the imported lists.")

    @property
    def lists_key(self) -> str:
        return self.lists


class External(Model[ExternalSettings]):
    """Beside the imported lists, its arrays name the `members` whose mean it scores by."""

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

    def notes(self, split: Split) -> dict[str, int]:
        training = self.pattern.multiply(split.training()).nnz
        known = self.pattern.multiply(split.known).nnz
        return {
            "recommended training items, which were skipped": training,
            "recommended validation items, which were skipped": known - training,
        }

    def _block_users(self) -> int:
        return 8192

    def _fill(self, users: Array, excluded: Matrix, lists: Lists) -> None:
        block = self.scores[users]
        if not block.nnz:
            return
        given = with_values(self.pattern, self.arrays["order"])[users].data
        allowed = excluded[users[entry_rows(block)], block.indices] == 0
        block = keep_entries(block, allowed)
        rows = entry_rows(block)
        by_score = [-block.data] if len(self.arrays["scores"]) > 1 else []
        order = np.lexsort((given[allowed], *by_score, rows))
        place = np.arange(block.nnz) - block.indptr[rows]
        fits = place < lists.items.shape[1]
        lists.items[rows[fits], place[fits]] = block.indices[order[fits]]
        lists.scores[rows[fits], place[fits]] = block.data[order[fits]]
