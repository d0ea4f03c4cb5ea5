"""A log of events, and the distinct pairs that models fit on."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from recunc_core.arrays import Array, Matrix, entry_rows, ones_at, order_of, with_values
from recunc_core.data.ids import IdIndex, is_in, positions_in
from recunc_core.data.times import on_clock
from recunc_core.errors import RecuncError, option
from recunc_core.threads import side_by_side

REPEATED = "repeated pair (merged)"
PLAIN_COLUMNS = ("users", "items", "times", "ratings", "kinds")
NO_ORDER = np.int32(-1)
UNKNOWN: dict[str, Any] = {"prices": np.nan, "quantities": 1.0, "orders": NO_ORDER}
"""The columns of an order line, with what a line has if its source does not say."""
COLUMNS = (*PLAIN_COLUMNS, *UNKNOWN)

PURCHASE = re.compile(r"purchased?|purchases|buy|bought|order(s|ed)?|transaction|sales?|paid")
RETURN = re.compile(r"(order[ _-]?)?(return(s|ed)?|refund(s|ed)?|cancel(s|l?ed|l?ation)?)")
DISLIKE_WORDS = (
    r"dislike[ds]?|hate[ds]?|(thumbs?[ _-]?)?down(vote)?|negative|bad|not[ _-]?interested"
    r"|skip(ped)?|hide|👎"
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Interactions(IdIndex):
    """The distinct pairs of a log, as a sparse matrix."""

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
        """A hash of everything that can change a split or a model. Titles and genres cannot."""
        return _digest(self, self.matrix.indptr, self.matrix.indices, self.ratings, self.times)


@dataclass(frozen=True, eq=False, kw_only=True)
class Events(IdIndex):
    """A log: each array has an entry for each event, sorted by `COLUMNS` in turn."""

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
        """Return a log with one event for each pair."""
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
        """The arrays that this log has, by name."""
        return {name: getattr(self, name) for name in COLUMNS if getattr(self, name) is not None}

    @property
    def revenue(self) -> Array | None:
        """What each line cost in all."""
        if self.prices is None or self.quantities is None:
            return self.prices
        return np.asarray(self.prices * self.quantities)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that can change a result.

        Order ids cannot, nor quantities without prices.
        """
        kind_names = np.frombuffer("\0".join(self.kind_names).encode(), np.uint8)
        money = [] if self.prices is None else [self.prices, self.quantities]
        return _digest(self, *(getattr(self, name) for name in PLAIN_COLUMNS), kind_names, *money)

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
        """Return the chosen events, under the same ids."""
        return replace(self, **{name: v[chosen] for name, v in self.columns.items()})  # type: ignore[arg-type]

    def compact(self) -> Self:
        """Return the log without the users, items, kinds and orders that no event has."""
        users, has_user = _renumbered(self.users, len(self.user_ids))
        items, has_item = _renumbered(self.items, len(self.item_ids))
        gone = self.source_users.delete(np.flatnonzero(has_user))
        events = replace(
            self,
            users=users,
            items=items,
            user_ids=self.user_ids[has_user],
            item_ids=self.item_ids[has_item],
            titles=None if self.titles is None else self.titles[has_item],
            genres=None if self.genres is None else self.genres[has_item],
            filtered_users=gone if len(gone) else None,
        )
        if self.kinds is not None:
            kinds, has_kind = _renumbered(self.kinds, len(self.kind_names))
            kind_names = tuple(compress(self.kind_names, has_kind))
            events = replace(events, kinds=kinds, kind_names=kind_names)
        if self.orders is not None and self.order_ids is not None:
            has_line = np.bincount(self.orders + 1, minlength=len(self.order_ids) + 1)[1:] > 0
            places = np.append(has_line.cumsum(dtype=np.int32) - 1, NO_ORDER)
            events = replace(events, orders=places[self.orders], order_ids=self.order_ids[has_line])
        return events

    def without_users(self, marked: "pd.Index[str]") -> Self:
        """Return the log as if the source had never named these users."""
        rest = self.where(~is_in(self.user_ids, marked)[self.users]).compact()
        if rest.filtered_users is None:
            return rest
        others = rest.filtered_users.difference(marked)
        return replace(rest, filtered_users=others if len(others) else None)

    def of_users(self, rows: Array) -> Self:
        """Return these users' events, with the users numbered in this order."""
        rows = rows.astype(self.users.dtype)
        ends = np.searchsorted(self.users, rows, "right")
        counts = ends - np.searchsorted(self.users, rows, "left")
        users = np.repeat(np.arange(len(rows), dtype=np.int32), counts)
        chosen = np.arange(len(users)) + (ends - counts.cumsum())[users]
        return replace(self.where(chosen), users=users, user_ids=self.user_ids[rows])

    def between(self, start: float, end: float) -> Self:
        """Return the events of [start, end), under the same ids."""
        assert self.times is not None
        return self.where((self.times >= start) & (self.times < end))

    def is_of(self, kinds: Sequence[str]) -> Array:
        """Mark the events of these kinds. No kinds means every kind."""
        if not kinds or self.kinds is None:
            return np.ones(len(self), bool)
        return np.asarray(np.isin(self.kind_names, kinds)[self.kinds])

    def of_kinds(self, kinds: Sequence[str]) -> Self:
        return self.where(self.is_of(kinds)) if kinds else self

    def well_rated(self, filters: "Sequence[Filters]") -> Self:
        """Return the events whose rating passes all the filters."""
        events = self
        for each in filters:
            events = events.where(each.is_well_rated(events))
        return events

    def reindexed(self, names: IdIndex) -> Self:
        """Renumber for other ids, and drop the events whose user or item those lack."""
        users = positions_in(self.user_ids, names.user_ids)[self.users]
        items = positions_in(self.item_ids, names.item_ids)[self.items]
        renamed = replace(self, **names.id_fields(), users=users, items=items)
        known = (users >= 0) & (items >= 0)
        return renamed if known.all() else renamed.where(known)

    def frame(self) -> pd.DataFrame:
        """Return `user`, `item`, and any `rating`, `time`, `kind`, `order`, `quantity`, `price`."""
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
        """Return the log on another zone's clock. Times of no known zone stay as they are."""
        if zone is None or self.timezone in (None, zone) or self.times is None:
            return self
        assert self.timezone is not None
        times = on_clock(self.times, self.timezone, zone)
        return replace(self, times=times, timezone=zone).in_order()

    def pairs(self) -> Matrix:
        """Return users × items, with a 1 for each pair that has an event."""
        return ones_at(self.users[self.starts_pair], self.items[self.starts_pair], self.shape)

    def interactions(self) -> Interactions:
        """Merge each pair's events: the first time, and the latest (then highest) rating."""
        repeats = len(self) - int(np.count_nonzero(self.starts_pair))
        times = self.times
        ratings = self.ratings
        if repeats and times is not None:
            times = times[self.starts_pair]
        if repeats and ratings is not None:
            ratings = ratings[np.append(self.starts_pair[1:], True)]
        return Interactions(
            **self.id_fields(),
            matrix=self.pairs(),
            ratings=ratings,
            times=times,
            time_problem=self.time_problem,
            dropped=dict(Counter(self.dropped) + Counter({REPEATED: repeats})),
        )


def chosen_kinds(wanted: str | Sequence[str], known: Collection[str]) -> tuple[str, ...]:
    """Return the kinds that a user named, in any letter case, with or without commas."""
    if not known:
        raise RecuncError(
            f"This data has no kinds of event for {option('target')} to choose from. Import its "
            f"file again, and name their column with {option('event_column')}."
        )
    kinds: set[str] = set()
    for typed in [wanted] if isinstance(wanted, str) else wanted:
        text = str(typed).strip().lower()
        kinds.update([text] if text in known else map(str.strip, text.split(",")))
    if unknown := sorted(kinds - set(known)):
        raise RecuncError(
            f"No event is of the kind '{unknown[0]}'. For {option('target')}, choose among "
            f"{', '.join(known)}."
        )
    return tuple(sorted(kinds))


def purchase_kinds(known: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(filter(PURCHASE.fullmatch, known)))


class Filters(BaseModel):
    """The least rating, and the fewest interactions, that a pair, a user or an item needs."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    min_rating: float | None = None
    min_user_interactions: int | None = Field(default=None, ge=0)
    min_item_interactions: int | None = Field(default=None, ge=0)

    def is_well_rated(self, events: Events) -> Array:
        """Mark the events whose rating reaches `min_rating`."""
        if self.min_rating is None:
            return np.ones(len(events), bool)
        if events.ratings is None:
            raise RecuncError(
                "This data has no ratings, so a minimum rating cannot apply. Leave out "
                f"{option('min_rating')}, or name the column with {option('rating_column')}."
            )
        return np.asarray(events.ratings >= np.float32(np.clip(self.min_rating, -1e38, 1e38)))

    def apply(self, data: Interactions) -> Interactions:
        pairs = Events.of_pairs(data)
        keep = self.is_well_rated(pairs)
        dropped = Counter(data.dropped)
        dropped[f"rating below {self.min_rating or 0:g}"] += int(np.count_nonzero(~keep))
        sides = [
            ("user", pairs.users, self.min_user_interactions or 0),
            ("item", pairs.items, self.min_item_interactions or 0),
        ]
        # Removing an item can take a user below the minimum, and so on, until both minimums hold.
        before = None
        while before != np.count_nonzero(keep):
            before = np.count_nonzero(keep)
            for side, owners, minimum in sides:
                counts = np.bincount(owners[keep], minlength=max(data.shape))
                too_few = keep & (counts < minimum)[owners]
                dropped[f"{side} with fewer than {minimum} interactions"] += int(too_few.sum())
                keep &= ~too_few
        return replace(pairs.where(keep).compact(), dropped=dropped).interactions()


def filtered(data: Interactions, filters: tuple[Filters, ...]) -> Interactions:
    """Apply the filters in turn. A dataset that was derived from a filtered one has several."""
    for each in filters:
        data = each.apply(data)
    return data


def _digest(names: IdIndex, *arrays: Array | None) -> str:
    hashed = hashlib.sha256()
    for ids in (names.user_ids, names.item_ids):
        hashed.update("\0".join(ids.tolist()).encode() + b"\1")
    for values in arrays:
        hashed.update(b"\1" if values is None else np.ascontiguousarray(values).data)
    return hashed.hexdigest()[:16]


def _renumbered(codes: Array, size: int) -> tuple[Array, Array]:
    """Return the codes counted without gaps, and a mark on each old code that is in use."""
    is_used = np.bincount(codes, minlength=size) > 0
    return (is_used.cumsum(dtype=np.int32) - 1)[codes], is_used
