"""Keeping the well-rated interactions, and the users and items that have enough of them."""

from collections import Counter
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from recunc_core.arrays import Array, column_counts, entry_rows, keep_entries, row_lengths
from recunc_core.data.interactions import Interactions
from recunc_core.errors import RecuncError, option


class Filters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    min_rating: float | None = None
    min_user_interactions: int | None = Field(default=None, ge=0)
    min_item_interactions: int | None = Field(default=None, ge=0)

    def well_rated(self, ratings: Array | None, count: int) -> Array:
        if self.min_rating is None:
            return np.ones(count, bool)
        if ratings is None:
            raise RecuncError(
                "This data has no ratings, so a minimum rating cannot apply. Leave out "
                f"{option('min_rating')}, or name the column with {option('rating_column')}."
            )
        return np.asarray(ratings >= np.float32(np.clip(self.min_rating, -1e38, 1e38)))

    def apply(self, data: Interactions) -> Interactions:
        keep, dropped = self.well_rated(data.ratings, data.matrix.nnz), Counter(data.dropped)
        dropped[f"rating below {self.min_rating or 0:g}"] += int(np.count_nonzero(~keep))
        sides = [
            ("user", entry_rows(data.matrix), self.min_user_interactions or 0),
            ("item", data.matrix.indices, self.min_item_interactions or 0),
        ]
        # Removing an item can take a user below the minimum, and so on, until both minimums hold.
        before = None
        while before != (before := int(np.count_nonzero(keep))):
            for side, owners, minimum in sides:
                counts = np.bincount(owners[keep], minlength=max(data.shape))
                too_few = keep & (counts < minimum)[owners]
                dropped[f"{side} with fewer than {minimum} interactions"] += int(too_few.sum())
                keep &= ~too_few
        matrix = keep_entries(data.matrix, keep)
        users, items = row_lengths(matrix) > 0, column_counts(matrix) > 0
        return replace(
            data,
            **data.id_fields_of(users, items),
            matrix=matrix[users][:, items].sorted_indices(),
            ratings=None if data.ratings is None else data.ratings[keep],
            times=None if data.times is None else data.times[keep],
            dropped=dict(+dropped),
        )


def filtered(data: Interactions, filters: tuple[Filters, ...]) -> Interactions:
    """A dataset that was derived from a filtered one has several, which apply in turn."""
    for each in filters:
        data = each.apply(data)
    return data
