"""Importing and keeping the lists that an outside recommender made."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Arrays
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError
from recunc_core.identity import content_key
from recunc_core.models.abilities import Ability
from recunc_core.models.external import listed_pairs
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Entry, Store
from recunc_core.store.packing import pack_table, unpack_table

FOLDER = "lists"


@dataclass(frozen=True)
class OutsideLists:
    entry: Entry
    name: str
    data: str
    """The fingerprint of the dataset that they were imported for."""
    items: int
    pairs: int
    members: int
    has_uncertainty: bool
    dropped: dict[str, int]
    dates: tuple[int, ...] = ()
    """Dated lists are kept as rows with their own ids, so they outlast a log that grows."""
    dataset: str = ""
    imported: float = 0
    from_model: bool = False
    """A model in Python made them, and makes them again whenever it is run."""

    @property
    def key(self) -> str:
        return self.entry.key

    @property
    def abilities(self) -> frozenset[Ability]:
        has = {Ability.SEED: self.members > 1, Ability.OWN_UNCERTAINTY: self.has_uncertainty}
        return frozenset(ability for ability, present in has.items() if present)

    @property
    def arrays(self) -> Arrays:
        """Of lists without dates: those of `listed_pairs`."""
        return _stored_arrays(self.entry)

    def rows(self) -> pd.DataFrame:
        """Of dated lists."""
        return unpack_table(self.entry.arrays("lists"))


@lru_cache(maxsize=1)  # all members of an ensemble share one copy
def _stored_arrays(entry: Entry) -> Arrays:
    return entry.arrays("lists")


def usable_pairs(table: pd.DataFrame, names: IdIndex) -> tuple[Arrays, dict[str, int]]:
    arrays, dropped = listed_pairs(table, names)
    if not len(arrays["order"]):
        raise RecuncError(
            f"No row of the lists names both a user and an item of this data, whose ids look like "
            f"'{names.user_ids[0]}' and '{names.item_ids[0]}'. Write the lists with the data's "
            "original ids, not with matrix indices."
        )
    return arrays, dropped


def import_lists(
    table: pd.DataFrame,
    dataset: Dataset,
    name: str,
    notes: dict[str, int] | None = None,
    *,
    from_model: bool = False,
    is_named: bool = False,
) -> OutsideLists:
    """From `read_lists`. `notes` count what its maker could not use.

    The same lists keep their first name, unless the user chose this one.
    """
    about: dict[str, Any] = {
        "name": name,
        "data": dataset.fingerprint,
        "items": dataset.items,
        "members": table["member"].nunique() if "member" in table else 1,
        "has_uncertainty": "uncertainty" in table,
        "imported": time.time(),
        "from_model": from_model,
    }
    if "date" in table:
        usable_pairs(table, dataset.events())
        arrays, dropped = pack_table(table), dict[str, int]()
        about |= {"pairs": len(table), "dates": np.unique(table["date"]).tolist()}
        about["dataset"] = dataset.name
    else:
        arrays, dropped = usable_pairs(table, dataset.load())
        about["pairs"] = len(arrays["order"])
    dropped |= notes or {}
    digests = [hashlib.sha256(values.tobytes()).hexdigest() for values in arrays.values()]
    key = content_key(dataset.fingerprint, digests, dropped, *[name] * is_named)
    entry = dataset.store.entry(FOLDER, key)
    with suppress(RecuncError):
        entry.arrays("lists")  # finds damage, which importing again repairs
        return find_lists(dataset.store, entry.key)
    entry.write(about | {"dropped": dropped}, lists=arrays)
    return find_lists(dataset.store, entry.key)


def find_lists(store: Store, key: str) -> OutsideLists:
    entry = store.entry(FOLDER, key)
    if not entry.exists():
        raise RecuncError("Those outside lists are no longer in the cache. Import them again.")
    with entry.reading():
        about = entry.about()
        about["dates"] = tuple(about.get("dates", ()))
        return OutsideLists(entry, **about)


def lists_for(dataset: Dataset, *, dated: bool) -> list[OutsideLists]:
    """Oldest first."""
    found = []
    for entry in dataset.store.entries(FOLDER):
        with suppress(RecuncError):
            found.append(find_lists(dataset.store, entry.key))
    own = [
        each for each in found if dataset.fingerprint == each.data or dataset.name == each.dataset
    ]
    return sorted((each for each in own if bool(each.dates) == dated), key=lambda e: e.imported)
