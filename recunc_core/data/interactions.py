"""Who interacted with what: the one shape that every source is read into."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix
from recunc_core.errors import RecuncError


@dataclass(frozen=True, eq=False)
class Interactions:
    """Distinct user-item pairs. Ids are text, in an order that does not depend on the file's."""

    user_ids: "pd.Index[str]"
    item_ids: "pd.Index[str]"
    matrix: Matrix
    """Users × items, float32 ones, int32 indices sorted within each row."""
    ratings: Array | None = None
    """float32, one for each entry of `matrix`."""
    times: Array | None = None
    """int64, one for each entry of `matrix`. Only their order matters."""
    time_problem: str | None = None
    """Why a time column that the source has cannot be used."""
    titles: "pd.Index[str] | None" = None
    genres: "pd.Index[str] | None" = None
    dropped: dict[str, int] = field(default_factory=dict)
    """Rows of the source that were dropped or merged, by reason."""
    filtered_users: "pd.Index[str] | None" = None
    """Users of the source who were left with no interaction."""

    @property
    def item_names(self) -> "pd.Index[str]":
        return self.item_ids if self.titles is None else self.titles

    def user_index(self, user_id: str) -> int:
        """The user's row in `matrix`."""
        user_id = str(user_id).strip()
        if len(rows := np.flatnonzero(self.user_ids == user_id)):
            return int(rows[0])
        if self.filtered_users is not None and (self.filtered_users == user_id).any():
            raise RecuncError(
                f"User '{user_id}' is in the source but was removed by a filter. Lower "
                "--min-rating, --min-user-interactions or --min-item-interactions if you set "
                "them; zeros and returns never count as interactions."
            )
        examples = ", ".join(self.user_ids[:3])
        raise RecuncError(
            f"User '{user_id}' is unknown in this dataset. Type an id as the source spells it, "
            f"such as {examples}."
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that can change a result. Titles cannot."""
        digest = hashlib.sha256()
        for ids in (self.user_ids, self.item_ids):
            digest.update("\0".join(ids.tolist()).encode() + b"\1")
        for values in (self.matrix.indptr, self.matrix.indices, self.ratings, self.times):
            digest.update(b"\1" if values is None else np.ascontiguousarray(values).data)
        return digest.hexdigest()[:16]
