"""Lists with their uncertainty, and their tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from recunc_core.arrays import NO_ITEM, Array, Arrays
from recunc_core.data.ids import IdIndex, positions_in
from recunc_core.evaluation.badges import BADGES, badge_cuts, badge_levels
from recunc_core.models.ranking import Lists
from recunc_core.uncertainty.base import Estimator, Evidence


@dataclass(frozen=True, eq=False)
class Listing:
    """A run's lists, those to deploy, or a typed profile's. Arrays are users × k."""

    items: Array
    scores: Array
    uncertainty: Array
    cuts: Array
    """The least uncertainty that is Medium, and that is High."""
    chances: Array | None = None
    decision: Array | None = None
    """The uncertainty that a promise's threshold applies to, where that differs."""
    hits: Array | None = None
    scored: Array | None = None
    """For each user, whether `hits` means anything."""
    repeats: Array | None = None
    """Marks the items that the user already has."""

    @classmethod
    def of(cls, evidence: Evidence, uncertainty: Array, **more: Array | None) -> Self:
        """`more` are further values for each place, such as the chances."""

        def top(values: Array) -> Array:
            return evidence.on_listed(values)[:, : evidence.k]

        given: dict[str, Any] = {name: top(v) for name, v in more.items() if v is not None}
        shown = top(uncertainty)
        return cls(*evidence.lists.top(evidence.k), shown, badge_cuts(shown), **given)

    @classmethod
    def appraised(cls, evidence: Evidence, estimator: Estimator) -> Self:
        """Lists that have no outcome yet."""
        return cls.of(evidence, estimator.measure(evidence), chances=evidence.chances)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**{name: arrays[name] for name in cls.__annotations__ if name in arrays})

    def to_arrays(self) -> Arrays:
        return {n: v for n in self.__annotations__ if (v := getattr(self, n)) is not None}

    def reindexed(self, own: IdIndex, names: IdIndex) -> Self:
        """Renumbered from its `own` names to wider ones, whose other users have no list."""
        rows = positions_in(own.user_ids, names.user_ids)
        items = np.append(positions_in(own.item_ids, names.item_ids), NO_ITEM).astype(np.int32)
        arrays = self.to_arrays() | {"items": items[self.items]}
        for name in arrays.keys() - {"cuts"}:
            values = arrays[name]
            nothing = {"i": NO_ITEM, "f": np.nan, "b": False}[values.dtype.kind]
            arrays[name] = np.full((names.shape[0], *values.shape[1:]), nothing, values.dtype)
            arrays[name][rows] = values
        return self.from_arrays(arrays)

    @property
    def lists(self) -> Lists:
        return Lists(self.items, self.scores)

    @cached_property
    def listed(self) -> Array:
        return np.asarray(self.items != NO_ITEM)

    @property
    def levels(self) -> Array:
        return badge_levels(self.uncertainty, self.cuts)

    @property
    def deciding(self) -> Array:
        return self.uncertainty if self.decision is None else self.decision

    def table(self, names: IdIndex, rows: Array, places: Array) -> pd.DataFrame:
        """The pairs at (`rows`, `places`), without the users' ids."""
        items, uncertainty = self.items[rows, places], self.uncertainty[rows, places]
        table = pd.DataFrame(
            {
                "rank": places + 1,
                "item": names.item_ids[items],
                "title": names.item_names[items],
                "score": self.scores[rows, places],
                "uncertainty": uncertainty + 0,  # adding 0 turns −0 into 0
                "badge": pd.Index(BADGES)[badge_levels(uncertainty, self.cuts)],
            }
        )
        if self.chances is not None:
            table["chance"] = self.chances[rows, places]
        if self.repeats is not None:
            table["repeat"] = self.repeats[rows, places]
        if self.hits is not None and self.scored is not None:
            table["hit"] = pd.arrays.BooleanArray(self.hits[rows, places], ~self.scored[rows])
        return table

    def list_of(self, names: IdIndex, user: int) -> pd.DataFrame:
        places = np.flatnonzero(self.items[user] != NO_ITEM)
        return self.table(names, np.full(len(places), user), places)

    def all_lists(self, names: IdIndex, shown: Array | None = None) -> pd.DataFrame:
        rows, places = np.nonzero(self.listed if shown is None else shown)
        table = self.table(names, rows, places)
        table.insert(0, "user", names.user_ids[rows])
        return table
