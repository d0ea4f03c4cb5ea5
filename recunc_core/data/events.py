"""A log of events, and the distinct pairs that models fit on."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from recunc_core.arrays import (
    Array,
    Matrix,
    column_counts,
    entry_rows,
    keep_entries,
    ones_at,
    order_of,
    row_lengths,
    with_values,
)
from recunc_core.data.ids import IdIndex, positions_in
from recunc_core.data.times import on_clock
from recunc_core.errors import RecuncError, option
from recunc_core.threads import side_by_side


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


REPEATED = "repeated pair (merged)"
PLAIN_COLUMNS = ("users", "items", "times", "ratings", "kinds")
NO_ORDER = np.int32(-1)
UNKNOWN: dict[str, Any] = {"prices": np.nan, "quantities": 1.0, "orders": NO_ORDER}
"""The columns of an order line, with what a line has if its source does not say."""
COLUMNS = (*PLAIN_COLUMNS, *UNKNOWN)


@dataclass(frozen=True, eq=False, kw_only=True)
class Events(IdIndex):
    """An entry of each array for each event, sorted by `COLUMNS` in turn."""

    users: Array
    items: Array
    times: Array | None = None
    """Microseconds since 1970, on the clock of `timezone`."""
    timezone: str | None = None
    """None if neither the source nor the user named one."""
    ratings: Array | None = None
    kinds: Array | None = None
    """Positions in `kind_names`."""
    kind_names: tuple[str, ...] = ()
    prices: Array | None = None
    """Of one unit. NaN for a line that has none."""
    quantities: Array | None = None
    orders: Array | None = None
    """Positions in `order_ids`, or NO_ORDER."""
    order_ids: "pd.Index[str] | None" = None
    cancelled: "Events | None" = None
    """Lines that the source takes back, which an earlier export may hold. Never stored."""
    time_problem: str | None = None
    dropped: dict[str, int] = field(default_factory=dict)
    """Rows of the source that are not events, by reason."""
    decisions: dict[str, int] = field(default_factory=dict)
    """Rows that were kept but not taken to the letter, by what was done."""
    roles: dict[str, str | None] = field(default_factory=dict)
    """What each column of the source was taken for; None for those that were not used."""
    warnings: tuple[str, ...] = ()
    """What may have been misread. They can quote the source."""
    options: dict[str, Any] = field(default_factory=dict)
    """What the user said about reading the source, which holds for later files too."""

    @classmethod
    def of_pairs(cls, data: Interactions) -> Self:
        """One event for each pair."""
        return cls(
            **data.id_fields(),
            users=entry_rows(data.matrix),
            items=data.matrix.indices,
            times=data.times,
            ratings=data.ratings,
            time_problem=data.time_problem,
            dropped=data.dropped,
        )

    def __len__(self) -> int:
        return len(self.users)

    @property
    def columns(self) -> dict[str, Array]:
        return {name: values for name in COLUMNS if (values := getattr(self, name)) is not None}

    @property
    def revenue(self) -> Array | None:
        """What each line cost in all."""
        if self.prices is None or self.quantities is None:
            return self.prices
        return np.asarray(self.prices * self.quantities)

    @cached_property
    def fingerprint(self) -> str:
        """Of all that can change a result: order ids cannot, nor quantities without prices."""
        kind_names = np.frombuffer("\0".join(self.kind_names).encode(), np.uint8)
        money = [] if self.prices is None else [self.prices, self.quantities]
        return digest(self, *(getattr(self, name) for name in PLAIN_COLUMNS), kind_names, *money)

    @cached_property
    def starts_pair(self) -> Array:
        """Marks the first event of each pair."""
        starts = np.ones(len(self), bool)
        starts[1:] = (self.users[1:] != self.users[:-1]) | (self.items[1:] != self.items[:-1])
        return starts

    def in_order(self) -> Self:
        """Sort events that were put together in any order."""
        order = order_of(self.users * np.int64(len(self.item_ids)) + self.items)
        taken = side_by_side(lambda values: values.take(order), list(self.columns.values()))
        by_pair = replace(self, **dict(zip(self.columns, taken, strict=True)))  # type: ignore[arg-type]
        # Sorting on several keys is slow, and only a repeated pair needs the others.
        alone = by_pair.starts_pair & np.append(by_pair.starts_pair[1:], True)
        shared = np.flatnonzero(~alone)
        order = np.lexsort([values[shared] for values in reversed(by_pair.columns.values())])
        for values in by_pair.columns.values():
            values[shared] = values[shared[order]]
        return by_pair

    def where(self, chosen: Array | slice) -> Self:
        """The marked events, under the same names."""
        return replace(self, **{name: v[chosen] for name, v in self.columns.items()})  # type: ignore[arg-type]

    def compact(self) -> Self:
        """Without the users, items, kinds and orders that no event has."""
        sizes = {"users": self.shape[0], "items": self.shape[1], "kinds": len(self.kind_names)}
        used, codes = {}, {}
        for name in sizes.keys() & self.columns.keys():
            used[name] = np.bincount(self.columns[name], minlength=sizes[name]) > 0
            codes[name] = (used[name].cumsum(dtype=np.int32) - 1)[self.columns[name]]
        kinds = tuple(kind for n, kind in enumerate(self.kind_names) if used["kinds"][n])
        changes = self.id_fields_of(used["users"], used["items"]) | codes
        if self.orders is not None and self.order_ids is not None:
            has_line = np.bincount(self.orders + 1, minlength=len(self.order_ids) + 1)[1:] > 0
            places = np.append(has_line.cumsum(dtype=np.int32) - 1, NO_ORDER)
            changes |= {"orders": places[self.orders], "order_ids": self.order_ids[has_line]}
        return replace(self, **changes, kind_names=kinds)

    def without_users(self, marked: "pd.Index[str]") -> Self:
        """As if the source had never named them."""
        rest = self.where((positions_in(self.user_ids, marked) < 0)[self.users]).compact()
        idle = None if rest.filtered_users is None else rest.filtered_users.difference(marked)
        return replace(rest, filtered_users=idle if idle is not None and len(idle) else None)

    def of_users(self, rows: Array) -> Self:
        """These users alone, numbered in this order. The items keep their numbers."""
        rows = rows.astype(self.users.dtype)
        starts, ends = (np.searchsorted(self.users, rows, side) for side in ("left", "right"))
        users = np.repeat(np.arange(len(rows), dtype=np.int32), ends - starts)
        chosen = np.arange(len(users)) + (ends - (ends - starts).cumsum())[users]
        return replace(self.where(chosen), users=users, user_ids=self.user_ids[rows])

    def between(self, start: float, end: float) -> Self:
        """The events of [start, end), under the same names."""
        assert self.times is not None
        return self.where((self.times >= start) & (self.times < end))

    def is_of(self, kinds: Sequence[str]) -> Array:
        """No kinds means every kind."""
        if not kinds or self.kinds is None:
            return np.ones(len(self), bool)
        return np.asarray(np.isin(self.kind_names, kinds)[self.kinds])

    def of_kinds(self, kinds: Sequence[str]) -> Self:
        return self.where(self.is_of(kinds)) if kinds else self

    def reindexed(self, names: IdIndex) -> Self:
        """Renumbered for other names, without the events whose user or item those lack."""
        users = positions_in(self.user_ids, names.user_ids)[self.users]
        items = positions_in(self.item_ids, names.item_ids)[self.items]
        renamed = replace(self, **names.id_fields(), users=users, items=items)
        known = (users >= 0) & (items >= 0)
        return renamed if known.all() else renamed.where(known)

    def frame(self) -> pd.DataFrame:
        """`user` and `item` ids, and any `rating`, `time`, `kind`, `order`, `quantity`, `price`."""
        orders = None
        if self.order_ids is not None and self.orders is not None:
            orders = self.order_ids.insert(len(self.order_ids), "")[self.orders]
        columns = {
            "user": self.user_ids[self.users],
            "item": self.item_ids[self.items],
            "rating": self.ratings,
            "time": None if self.times is None else self.times.astype("datetime64[us]"),
            "kind": None if self.kinds is None else pd.Index(self.kind_names)[self.kinds],
            "order": orders,
            "quantity": self.quantities,
            "price": self.prices,
        }
        return pd.DataFrame({name: v for name, v in columns.items() if v is not None})

    def in_zone(self, zone: str | None) -> Self:
        """On another zone's clock. Times of no known zone are taken to be on it already."""
        if zone is None or self.timezone in (None, zone) or self.times is None:
            return self
        assert self.timezone is not None
        times = on_clock(self.times, self.timezone, zone)
        return replace(self, times=times, timezone=zone).in_order()

    def pairs(self) -> Matrix:
        """Users × items, with a 1 for each pair that has an event."""
        return ones_at(self.users[self.starts_pair], self.items[self.starts_pair], self.shape)

    def interactions(self) -> Interactions:
        """A repeated pair gets its first time and its latest rating; of equals, the highest."""
        first = self.starts_pair
        repeats = len(self) - int(np.count_nonzero(first))
        times, ratings = self.times, self.ratings
        if repeats:
            times = None if times is None else times[first]
            ratings = None if ratings is None else ratings[np.append(first[1:], True)]
        return Interactions(
            **self.id_fields(),
            matrix=self.pairs(),
            ratings=ratings,
            times=times,
            time_problem=self.time_problem,
            dropped=dict(Counter(self.dropped) + Counter({REPEATED: repeats})),
        )


PURCHASE = re.compile(r"purchased?|purchases|buy|bought|order(s|ed)?|transaction|sales?|paid")
RETURN = re.compile(r"(order[ _-]?)?(return(s|ed)?|refund(s|ed)?|cancel(s|l?ed|l?ation)?)")


def chosen_kinds(wanted: str | Sequence[str], known: Collection[str]) -> tuple[str, ...]:
    """The kinds that a user named, in any letter case, with or without commas between them."""
    if not known:
        raise RecuncError(
            f"This data has no kinds of event for {option('target')} to choose from. Import its "
            f"file again, and name their column with {option('event_column')}."
        )
    typed = [
        str(text).strip().lower() for text in ([wanted] if isinstance(wanted, str) else wanted)
    ]
    kinds = {part.strip() for t in typed for part in ([t] if t in known else t.split(","))}
    if unknown := sorted(kinds - set(known)):
        raise RecuncError(
            f"No event is of the kind '{unknown[0]}'. For {option('target')}, choose among "
            f"{', '.join(known)}."
        )
    return tuple(sorted(kinds))


def purchase_kinds(known: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(filter(PURCHASE.fullmatch, known)))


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
