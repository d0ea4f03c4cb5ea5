"""Importing and keeping the lists that an outside recommender made."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from recunc_core.arrays import Arrays, Matrix, pack
from recunc_core.errors import RecuncError
from recunc_core.identity import content_key
from recunc_core.models.abilities import Ability
from recunc_core.reading.side_files import read_lists
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Entry, Store

SHELF = "lists"
MOST_MEMBERS = 32
LARGEST_VALUE = 1e12


@dataclass(frozen=True)
class OutsideLists:
    entry: Entry
    name: str
    data: str
    """The fingerprint of the dataset whose indices the lists use."""
    items: int
    pairs: int
    members: int
    has_uncertainty: bool
    dropped: dict[str, int]

    @property
    def arrays(self) -> Arrays:
        """The listed pairs as `pattern`; for each, `order`, `scores` by member, `uncertainty`."""
        return _stored_arrays(self.entry)

    @property
    def key(self) -> str:
        return self.entry.key

    @property
    def abilities(self) -> frozenset[Ability]:
        has = {Ability.SEED: self.members > 1, Ability.OWN_UNCERTAINTY: self.has_uncertainty}
        return frozenset(ability for ability, present in has.items() if present)


@lru_cache(maxsize=1)  # all members of an ensemble share one copy
def _stored_arrays(entry: Entry) -> Arrays:
    return entry.arrays("lists")


def import_lists(
    source: str | Path | pd.DataFrame, dataset: Dataset, name: str | None = None
) -> OutsideLists:
    table, data = read_lists(source), dataset.load()
    users, items = (
        data.user_ids.get_indexer(pd.Index(table["user"])),
        data.item_ids.get_indexer(pd.Index(table["item"])),
    )
    known = (users >= 0) & (items >= 0)
    if not known.any():
        raise RecuncError(
            f"No row of the lists names both a user and an item of {dataset.name}. Write the lists "
            "with the data's original ids, not with matrix indices."
        )
    table = table[known].assign(pair=(users * len(data.item_ids) + items)[known])
    if "member" not in table:
        table["member"] = ""
    if table["member"].nunique() > MOST_MEMBERS:
        raise RecuncError(
            f"The lists' member column has {table['member'].nunique():,} different values; an "
            f"ensemble may have {MOST_MEMBERS}. Remove or rename that column."
        )
    if (table.filter(["score", "uncertainty"]).abs() > LARGEST_VALUE).any(axis=None):
        raise RecuncError(
            f"The lists hold a number beyond ±{LARGEST_VALUE:g}. Rescale that column."
        )
    by_member = table.groupby(["pair", "member"])["score"].max().unstack()
    rows, columns = np.divmod(by_member.index.to_numpy(), len(data.item_ids))
    dropped = {
        "list rows with an unknown user": int((users < 0).sum()),
        "list rows with an unknown item": int(((users >= 0) & (items < 0)).sum()),
        "list rows that repeat a pair": len(table) - int(by_member.count().sum()),
    }
    # A member that left an item out rates it just below the last item that it did list.
    lowest = by_member.astype(np.float32).groupby(rows).transform("min").to_numpy()
    scores = (
        np.where(by_member.isna(), np.nextafter(lowest, -np.inf), by_member).astype(np.float32).T
    )
    scores = np.where(np.isnan(scores), np.nanmean(scores, axis=0), scores)
    # The order is kept apart from the scores, which may be rounded, tied or overruled by a rank.
    ranked = (
        table.sort_values("rank", kind="stable")
        if "rank" in table
        else table.sort_values("score", ascending=False, kind="stable")
    )
    order = ranked.assign(place=ranked.groupby("user").cumcount()).groupby("pair")["place"].min()

    places = rows.astype(np.int32), columns.astype(np.int32)
    pattern = Matrix((np.ones(len(rows), np.float32), places), shape=data.matrix.shape)
    arrays = {**pack("pattern", pattern), "scores": scores, "order": order.to_numpy(np.int32)}
    if "uncertainty" in table:
        arrays["uncertainty"] = table.groupby("pair")["uncertainty"].mean().to_numpy(np.float32)
    digests = [hashlib.sha256(values.tobytes()).hexdigest() for values in arrays.values()]
    dropped = {reason: count for reason, count in dropped.items() if count}
    entry = dataset.store.entry(SHELF, content_key(dataset.fingerprint, digests, dropped))
    with suppress(RecuncError):
        entry.arrays("lists")  # finds damage, which importing again repairs
        return find_lists(dataset.store, entry.key)
    about = {
        "name": name or ("lists" if isinstance(source, pd.DataFrame) else Path(source).stem),
        "data": dataset.fingerprint,
        "items": len(data.item_ids),
        "pairs": len(rows),
        "members": len(scores),
        "has_uncertainty": "uncertainty" in arrays,
        "dropped": dropped,
    }
    entry.write(about, lists=arrays)
    return find_lists(dataset.store, entry.key)


def find_lists(store: Store, key: str) -> OutsideLists:
    entry = store.entry(SHELF, key)
    if not entry.exists():
        raise RecuncError("Those outside lists are no longer in the cache. Import them again.")
    with entry.reading():
        return OutsideLists(entry, **entry.about())


def lists_for(dataset: Dataset) -> list[OutsideLists]:
    found = []
    for entry in dataset.store.entries(SHELF):
        with suppress(RecuncError):
            found.append(find_lists(dataset.store, entry.key))
    return [lists for lists in found if lists.data == dataset.fingerprint]
