"""What the cache holds, and deleting from it."""

from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from recunc_core.errors import RecuncError
from recunc_core.store.datasets import list_datasets, named_entry
from recunc_core.store.entries import DamagedEntryError, Entry, NewerFormatError, Store

REBUILDABLE = ("runs", "models", "final")
"""Splits stay: they are small, and studies and outside lists depend on them."""
SHELVES = ("datasets", "heldout", "lists", "studies", "splits", *REBUILDABLE)


def inventory(store: Store) -> pd.DataFrame:
    names = {dataset.fingerprint: dataset.name for dataset in list_datasets(store)}
    rows = []
    for entry in _entries(store, SHELVES):
        with suppress(FileNotFoundError):  # deleted while being listed
            rows.append((entry.shelf, entry.key, *_describe(entry, names), entry.size()))
    return pd.DataFrame(rows, columns=["kind", "id", "data", "what", "state", "bytes"])


def _entries(store: Store, shelves: Sequence[str]) -> list[Entry]:
    return [entry for shelf in shelves for entry in store.entries(shelf)]


def _describe(entry: Entry, names: dict[str, str]) -> tuple[str, str, str]:
    try:
        about = entry.about()
    except DamagedEntryError:
        return "", "", "damaged"
    except NewerFormatError:
        return "", "", "newer format"
    about |= about.get("spec", {})
    about |= about.get("split", {})
    data = names.get(about.get("data", about.get("fingerprint", "")), "")
    what = ", ".join(
        about[key] for key in ("name", "model", "estimator", "protocol") if key in about
    )
    return data, what, "ok"


def clear_rebuildable(store: Store) -> int:
    """Delete runs and models, which can be computed again. Returns how many entries went."""
    deleted = 0
    for entry in _entries(store, REBUILDABLE):
        with suppress(NewerFormatError):
            entry.delete()
            deleted += 1
    return deleted


def delete_entry(store: Store, name: str) -> None:
    """Delete what has this id, or the dataset of this name."""
    entries = [entry for entry in _entries(store, SHELVES) if entry.key == name]
    if not (entries := entries or list(filter(None, [named_entry(store, name)]))):
        raise RecuncError(f"The cache has nothing called '{name}'. `recunc cache` lists its ids.")
    with store.locked("datasets"):
        for entry in entries:
            entry.delete()
