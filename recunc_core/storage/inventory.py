"""What the cache holds, and deleting from it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from recunc_core.data.times import ROLLING
from recunc_core.errors import RecuncError
from recunc_core.storage.datasets import Dataset, list_datasets, named_entry
from recunc_core.storage.entries import DamagedEntryError, Entry, NewerFormatError, Store
from recunc_core.storage.saving import delete_superseded
from recunc_core.storage.sending import changing_record

REBUILDABLE = ("runs", "models", "windows", "final", "profiles")
"""Splits stay: they are small, and studies and outside lists depend on them."""
UNDO = "undo"
DERIVED = (UNDO, "heldout", "lists", "ids", "studies", "splits", *REBUILDABLE)
"""These go with their dataset. The record of sent forecasts does not."""
FOLDERS = ("datasets", "sent", "sending", "campaigns", "forgotten", "downloads", *DERIVED)


def inventory(store: Store) -> pd.DataFrame:
    names = {dataset.fingerprint: dataset.name for dataset in list_datasets(store)[::-1]}
    rows = []
    for entry in _entries(store, FOLDERS):
        with suppress(FileNotFoundError):  # deleted while being listed
            rows.append((entry.folder, entry.key, *_describe(entry, names), entry.size()))
    return pd.DataFrame(rows, columns=["kind", "id", "data", "what", "state", "bytes"])


def _entries(store: Store, shelves: Sequence[str]) -> list[Entry]:
    return [entry for folder in shelves for entry in store.entries(folder)]


def _facts(entry: Entry) -> dict[str, Any]:
    if entry.folder == "downloads":  # a publisher's own files, with no manifest of ours
        return {"name": entry.key}
    about = entry.about()
    about |= about.get("spec", {})
    return about | dict(about.get("split", {}))


def _describe(entry: Entry, names: dict[str, str]) -> tuple[str, str, str]:
    try:
        facts = _facts(entry)
    except DamagedEntryError:
        return "", "", "damaged"
    except NewerFormatError:
        return "", "", "newer format"
    if entry.folder == "datasets":
        return (name := entry.key.partition("-")[2]), name, "ok"
    data = facts.get("dataset") or names.get(facts.get("data", ""), "")
    parts = ("name", "method", "model", "estimator", "protocol")
    return data, ", ".join(facts[p] for p in parts if isinstance(facts.get(p), str)), "ok"


def dependents(store: Store, dataset: Dataset) -> list[tuple[Entry, str | None]]:
    """What was derived from the dataset and from no other, each with its protocol."""
    return _dependents(store, dataset.entry)


def _dependents(store: Store, dataset: Entry) -> list[tuple[Entry, str | None]]:
    fingerprint, _, name = dataset.key.partition("-")
    others = [entry for entry in store.entries("datasets") if entry != dataset]
    is_shared = any(entry.key.startswith(fingerprint) for entry in others)
    found = []
    for entry in _entries(store, DERIVED):
        with suppress(RecuncError):
            facts = _facts(entry)
            is_own = facts.get("data") == fingerprint or facts.get("dataset") == name
            if is_own and (not is_shared or entry.folder == UNDO):
                is_rolling = facts.get("dates") or entry.folder == "ids"
                found.append((entry, ROLLING if is_rolling else facts.get("protocol")))
    return found


def delete_dataset(entry: Entry) -> None:
    """With all that was derived from it."""
    with entry.store.locked("datasets"):
        delete_superseded(entry)
        entry.delete()
        for derived, _ in _dependents(entry.store, entry):
            derived.delete()


def delete_leftovers(entry: Entry) -> None:
    """What a run has added since its dataset was deleted, or given other contents."""
    if entry.exists():
        return
    with entry.store.locked("datasets"):
        is_replaced = named_entry(entry.store, entry.key.partition("-")[2])
        for derived, _ in [] if entry.exists() else _dependents(entry.store, entry):
            with suppress(RecuncError):
                is_stale = entry.key.startswith(_facts(derived).get("data", "-"))
                if not is_replaced or (is_stale and derived.folder in REBUILDABLE):
                    derived.delete()


def delete_derived(dataset: Dataset) -> None:
    """All that may name its users: what it shares with a copy, and what has lost its dataset."""
    others = {d.fingerprint for d in list_datasets(dataset.store)} - {dataset.fingerprint}
    for entry in _entries(dataset.store, [folder for folder in DERIVED if folder != "ids"]):
        facts = {}
        with suppress(DamagedEntryError):
            facts = _facts(entry)
        is_own = facts.get("data") == dataset.fingerprint or facts.get("dataset") == dataset.name
        is_orphan = entry.folder in REBUILDABLE and facts.get("data") not in others
        if is_own or is_orphan or not facts:
            entry.delete()


def delete_unfinished(store: Store) -> None:
    """What writers that were killed have left beside the entries."""
    for folder in FOLDERS:
        store.sweep(folder)


def clear_rebuildable(store: Store) -> int:
    """Delete runs and models, which can be computed again. Returns how many entries went."""
    deleted = 0
    for entry in _entries(store, REBUILDABLE) + list(
        filter(_is_from_model, store.entries("lists"))
    ):
        with suppress(NewerFormatError):
            entry.delete()
            deleted += 1
    return deleted


def _is_from_model(lists: Entry) -> bool:
    with suppress(RecuncError):
        return bool(lists.about().get("from_model"))
    return False


def delete_entry(store: Store, name: str) -> None:
    """Delete the dataset of this name, or else what has this id."""
    named = named_entry(store, name)
    entries = [named] if named else [e for e in _entries(store, FOLDERS) if e.key == name]
    if not entries:
        raise RecuncError(f"The cache has nothing called '{name}'. `recunc cache` lists its ids.")
    with changing_record(store):  # or scoring could write a deleted forecast back
        for entry in entries:
            (delete_dataset if entry.folder == "datasets" else Entry.delete)(entry)
