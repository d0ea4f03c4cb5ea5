"""Who interacted with what: the distinct pairs that models fit on."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from recunc_core.arrays import Array, Matrix, with_values
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError


@dataclass(frozen=True, eq=False, kw_only=True)
class Interactions(IdIndex):
    matrix: Matrix
    """Users × items, float32 ones, int32 indices sorted within each row."""
    ratings: Array | None = None
    """float32, one for each entry of `matrix`: the pair's latest."""
    times: Array | None = None
    """Microseconds since 1970, one for each entry of `matrix`: the pair's first."""
    time_problem: str | None = None
    """Why a time column that the source has cannot be used."""
    dropped: dict[str, int] = field(default_factory=dict)
    """Rows of the source that were dropped or merged, by reason."""

    @property
    def rated(self) -> Matrix:
        if self.ratings is None:
            raise RecuncError("This data has no ratings. Choose data with a rating column.")
        return with_values(self.matrix, self.ratings)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that can change a result. Titles cannot."""
        return digest(self, self.matrix.indptr, self.matrix.indices, self.ratings, self.times)


def digest(names: IdIndex, *arrays: Array | None) -> str:
    hashed = hashlib.sha256()
    for ids in (names.user_ids, names.item_ids):
        hashed.update("\0".join(ids.tolist()).encode() + b"\1")
    for values in arrays:
        hashed.update(b"\1" if values is None else np.ascontiguousarray(values).data)
    return hashed.hexdigest()[:16]
