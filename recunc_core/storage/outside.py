"""Stored splits, and what users made for one: held-out pairs and outside lists."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Arrays
from recunc_core.data import splits
from recunc_core.data.events import Events, Interactions
from recunc_core.data.ids import IdIndex, is_in
from recunc_core.data.reading.formats import as_frame
from recunc_core.data.reading.sources import read_like
from recunc_core.data.splits import PROTOCOLS, Split
from recunc_core.errors import RecuncError
from recunc_core.identity import content_key
from recunc_core.models.base import Ability
from recunc_core.models.external import listed_pairs
from recunc_core.progress import Reporter, silent
from recunc_core.specs import SplitSpec
from recunc_core.storage.datasets import Dataset, pack_table, store_dataset, unpack_table
from recunc_core.storage.entries import DamagedEntryError, Entry, Store, readable
from recunc_core.storage.forgotten import without_forgotten

GIVEN = "given-"
"""Starts the name of a protocol that tests on the user's own held-out file."""

FOLDER = "lists"


def open_split(dataset: Dataset, spec: SplitSpec) -> Split:
    """Return the dataset's split, which is stored when it is first made."""
    split = _stored_split(dataset.store, dataset.load(), spec)
    if spec.events is None:
        return split
    events = dataset.events()
    if spec.protocol == "temporal":
        split = splits.temporal_as_rated(split.data, events, dataset.require_log().filters)
    return split.judged_on(events.of_kinds(spec.target)) if spec.target else split


def import_heldout(
    source: object, dataset: Dataset, progress: Reporter = silent, validation: object = None
) -> tuple[Dataset, str]:
    """Store the data joined with held-out pairs, and name the protocol that tests on them."""
    data = dataset.load()

    def read(pairs: object) -> Interactions:
        table = pairs if isinstance(pairs, str | Path) else as_frame(pairs)
        held = read_like(table, data, dataset.reading, dataset.columns)
        held = without_forgotten(
            dataset.store, dataset.name, held, progress, is_public=bool(dataset.catalogue)
        )
        if dataset.log and dataset.filters:
            held = _passing(held, dataset, data)
        return held.interactions()

    if validation is None:
        joined, is_test, counts = splits.join_heldout(data, read(source))
        marks = {"held_out": is_test}
    else:
        joined, parts, counts = splits.join_both(data, read(validation), read(source))
        marks = {"parts": parts}
    if joined.fingerprint != dataset.fingerprint:
        dataset = store_dataset(dataset.store, joined, f"{dataset.name}-with-heldout")
    digests = [hashlib.sha256(values.data).hexdigest() for values in marks.values()]
    protocol = GIVEN + content_key(joined.fingerprint, *digests)
    if protocol not in given_protocols(dataset):
        name = Path(source).stem if isinstance(source, str | Path) else "heldout"
        name += "" if validation is None else ", with validation pairs"
        about = {"data": joined.fingerprint, "name": name, "counts": counts}
        dataset.store.entry("heldout", protocol).write(about, heldout=marks)
    return dataset, protocol


def given_protocols(dataset: Dataset) -> dict[str, str]:
    """Return the name of each held-out file imported for this dataset, by protocol."""
    stored = readable(dataset.store.entries("heldout"), lambda entry: (entry.key, entry.about()))
    return {key: about["name"] for key, about in stored if about["data"] == dataset.fingerprint}


def heldout_counts(store: Store, protocol: str) -> dict[str, int]:
    """Return the counts of what a held-out file and its data disagreed on."""
    return {} if protocol in PROTOCOLS else dict(store.entry("heldout", protocol).about()["counts"])


@dataclass(frozen=True)
class OutsideLists:
    """An outside recommender's stored lists."""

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
    is_mix: bool = False
    """Each member is a run whose candidates are to be mixed."""

    @property
    def key(self) -> str:
        return self.entry.key

    @property
    def abilities(self) -> frozenset[Ability]:
        has = {Ability.SEED: self.members > 1, Ability.OWN_UNCERTAINTY: self.has_uncertainty}
        has[Ability.SEVERAL_RUNS] = self.is_mix
        return frozenset(ability for ability, present in has.items() if present)

    @property
    def arrays(self) -> Arrays:
        """The arrays of `listed_pairs`, for lists without dates."""
        return _stored_arrays(self.entry)

    def rows(self) -> pd.DataFrame:
        """Return the rows of dated lists."""
        return unpack_table(self.entry.arrays("lists"))


def usable_pairs(table: pd.DataFrame, names: IdIndex) -> tuple[Arrays, dict[str, int]]:
    """Return `listed_pairs`, or refuse lists that share no pair of ids with the data."""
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
    is_mix: bool = False,
) -> OutsideLists:
    """Store the result of `read_lists`. `notes` count what its maker could not use.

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
        "is_mix": is_mix,
    }
    if "date" in table:
        usable_pairs(table, dataset.events())
        arrays = pack_table(table)
        dropped = dict[str, int]()
        about |= {"pairs": len(table), "dates": np.unique(table["date"]).tolist()}
        about["dataset"] = dataset.name
    else:
        arrays, dropped = usable_pairs(table, dataset.load())
        about["pairs"] = len(arrays["order"])
    dropped |= notes or {}
    digests = [hashlib.sha256(values.tobytes()).hexdigest() for values in arrays.values()]
    key = content_key(dataset.fingerprint, digests, dropped, *([name] if is_named else []))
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
    """Return the dataset's outside lists with dates, or those without, oldest first."""
    store = dataset.store
    stored = readable(store.entries(FOLDER), lambda entry: find_lists(store, entry.key))
    own = [e for e in stored if e.data == dataset.fingerprint or e.dataset == dataset.name]
    found = [lists for lists in own if bool(lists.dates) == dated]
    return sorted(found, key=lambda lists: lists.imported)


def _stored_split(store: Store, data: Interactions, spec: SplitSpec) -> Split:
    entry = store.entry("splits", content_key(data.fingerprint, spec.protocol, spec.seed))
    with suppress(DamagedEntryError):
        borrows_validation = entry.about()["borrows_validation"]
        return Split(data, entry.arrays("split")["parts"], borrows_validation)
    if spec.protocol in PROTOCOLS:
        split = PROTOCOLS[spec.protocol](data, spec.seed)
    else:
        marks = store.entry("heldout", spec.protocol).arrays("heldout")
        if "parts" in marks:
            split = Split(data, marks["parts"])
        else:
            split = splits.given(data, marks["held_out"], spec.seed)
    about = {"data": data.fingerprint, "protocol": spec.protocol}
    borrowing = {"borrows_validation": split.borrows_validation}
    entry.write(about | borrowing, split={"parts": split.parts})
    return split


def _passing(held: Events, dataset: Dataset, data: Interactions) -> Events:
    """Drop low ratings, and the users and items that were too rare in the data."""
    held = Events.of_pairs(held.interactions())
    whole = dataset.events()
    is_rare_user = is_in(held.user_ids, whole.user_ids.difference(data.user_ids))
    is_rare_item = is_in(held.item_ids, whole.item_ids.difference(data.item_ids))
    for each in dataset.require_log().filters:
        if held.ratings is not None:
            held = held.well_rated([each])
        if each.min_user_interactions:
            held = held.where(~is_rare_user[held.users])
        if each.min_item_interactions:
            held = held.where(~is_rare_item[held.items])
    if not len(held):
        raise RecuncError("No held-out pair passes the data's filters. Lower them.")
    return held.compact()


@lru_cache(maxsize=1)  # all members of an ensemble share one copy
def _stored_arrays(entry: Entry) -> Arrays:
    return entry.arrays("lists")
