"""What the store holds, and deleting from it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from recunc_core.data.times import ROLLING
from recunc_core.errors import RecuncError
from recunc_core.storage.datasets import (
    Dataset,
    delete_superseded,
    fingerprint_of,
    list_datasets,
    name_of,
    named_entry,
)
from recunc_core.storage.entries import DamagedEntryError, Entry, NewerFormatError, Store
from recunc_core.storage.sending import changing_record

REBUILDABLE = ("runs", "models", "estimates", "windows", "final", "profiles")
"""Splits stay: they are small, and studies and outside lists depend on them."""
UNDO = "undo"
DERIVED = (UNDO, "heldout", "lists", "ids", "studies", "splits", *REBUILDABLE)
"""These go with their dataset. The record of sent forecasts does not."""
FOLDERS = ("datasets", "sent", "sending", "campaigns", "forgotten", "downloads", *DERIVED)


def inventory(store: Store) -> pd.DataFrame:
    """Return a row for each entry: its kind, id, dataset, description, state and size."""
    datasets = list_datasets(store)
    rows = []
    for entry in _entries(store, FOLDERS):
        with suppress(FileNotFoundError):  # deleted while being listed
            size = sum(file.stat().st_size for file in entry.path.iterdir())
            rows.append((entry.folder, entry.key, *_describe(entry, datasets), size))
    return pd.DataFrame(rows, columns=["kind", "id", "data", "what", "state", "bytes"])


def dependents(dataset: Entry) -> list[Entry]:
    """Return what was derived from the dataset and from no other."""
    fingerprint = fingerprint_of(dataset)
    others = [entry for entry in dataset.store.entries("datasets") if entry != dataset]
    is_shared = fingerprint in map(fingerprint_of, others)
    derived = _entries(dataset.store, [UNDO] if is_shared else DERIVED)
    return [entry for entry in derived if _is_of(_facts(entry), fingerprint, name_of(dataset))]


def is_of_backtest(entry: Entry) -> bool:
    """Return whether only backtests use the entry, so that it needs no copy of a shorter log."""
    if entry.folder in ("windows", "ids"):
        return True
    facts = _facts(entry)
    return not facts or bool(facts.get("dates")) or facts.get("protocol") == ROLLING


def delete_dataset(entry: Entry) -> None:
    """Delete a dataset, with all that was derived from it."""
    with entry.store.locked("datasets"):
        delete_superseded(entry)
        entry.delete()
        for derived in dependents(entry):
            derived.delete()


def delete_leftovers(entry: Entry) -> None:
    """Delete what a run has added since its dataset was deleted, or given other contents."""
    if entry.exists():
        return
    with entry.store.locked("datasets"):
        if entry.exists():  # it was only being written again
            return
        is_replaced = named_entry(entry.store, name_of(entry))
        for derived in dependents(entry):
            with suppress(RecuncError):
                is_stale = entry.key.startswith(_facts(derived).get("data", "-"))
                if not is_replaced or (is_stale and derived.folder in REBUILDABLE):
                    derived.delete()


def delete_derived(dataset: Dataset) -> None:
    """Delete all that may name the dataset's users, even if a copy shares it or nobody owns it."""
    others = {d.fingerprint for d in list_datasets(dataset.store)} - {dataset.fingerprint}
    for entry in _entries(dataset.store, [folder for folder in DERIVED if folder != "ids"]):
        facts = _facts(entry)
        is_orphan = entry.folder in REBUILDABLE and facts.get("data") not in others
        if _is_of(facts, dataset.fingerprint, dataset.name) or is_orphan or not facts:
            entry.delete()


def delete_unfinished(store: Store) -> None:
    """Delete what killed writers have left beside the entries."""
    for folder in FOLDERS:
        store.sweep(folder)


def clear_rebuildable(store: Store) -> int:
    """Delete runs and models, which can be computed again. Returns how many entries went."""
    lists = [entry for entry in store.entries("lists") if _facts(entry).get("from_model")]
    deleted = 0
    for entry in _entries(store, REBUILDABLE) + lists:
        with suppress(NewerFormatError):
            entry.delete()
            deleted += 1
    return deleted


def delete_entry(store: Store, name: str) -> None:
    """Delete the dataset of this name, or else what has this id."""
    named = named_entry(store, name)
    entries = [named] if named else [e for e in _entries(store, FOLDERS) if e.key == name]
    if not entries:
        raise RecuncError(f"The cache has nothing called '{name}'. `recunc cache` lists its ids.")
    with changing_record(store):  # or scoring could write a deleted forecast back
        for entry in entries:
            if entry.folder == "datasets":
                delete_dataset(entry)
            else:
                entry.delete()


def _entries(store: Store, folders: Sequence[str]) -> list[Entry]:
    return [entry for folder in folders for entry in store.entries(folder)]


def _facts(entry: Entry) -> dict[str, Any]:
    """Return the entry's flattened record, which is empty if it is damaged, newer or gone."""
    with suppress(RecuncError):
        return _flattened(entry.about())
    return {}


def _flattened(about: dict[str, Any]) -> dict[str, Any]:
    """Return a record with the fields of its spec and its split beside its own."""
    about |= about.get("spec", {})
    return about | dict(about.get("split", {}))


def _is_of(facts: dict[str, Any], fingerprint: str, name: str) -> bool:
    return facts.get("data") == fingerprint or facts.get("dataset") == name


def _describe(entry: Entry, datasets: list[Dataset]) -> tuple[str, str, str]:
    """Return the entry's dataset, what it is, and its state."""
    if entry.folder == "downloads":  # a publisher's own files, with no manifest of ours
        return "", entry.key, "ok"
    try:
        facts = _flattened(entry.about())
    except DamagedEntryError:
        return "", "", "damaged"
    except NewerFormatError:
        return "", "", "newer format"
    if entry.folder == "datasets":
        return name_of(entry), name_of(entry), "ok"
    sharing = [dataset.name for dataset in datasets if dataset.fingerprint == facts.get("data")]
    owner = facts["made_on"] if facts.get("made_on") in sharing else ", ".join(sharing)
    data = facts.get("dataset") or owner
    parts = ("name", "method", "model", "estimator", "protocol")
    return data, ", ".join(facts[p] for p in parts if isinstance(facts.get(p), str)), "ok"
