"""What the cache holds, and deleting from it."""

from contextlib import suppress

import pandas as pd

from recunc_core.errors import RecuncError
from recunc_core.store.datasets import delete_dataset, list_datasets
from recunc_core.store.entries import DamagedEntryError, Entry, NewerFormatError

REBUILDABLE = ("runs", "models", "final")
"""Splits stay: they are small, and studies and outside lists depend on them."""
SHELVES = ("datasets", "heldout", "lists", "studies", "splits", *REBUILDABLE)


def inventory() -> pd.DataFrame:
    names = {dataset.fingerprint: dataset.name for dataset in list_datasets()}
    rows = []
    for shelf in SHELVES:
        for entry in Entry.all_on(shelf):
            with suppress(FileNotFoundError):  # deleted while being listed
                rows.append((shelf, entry.key, *_describe(entry, names), entry.size()))
    return pd.DataFrame(rows, columns=["kind", "id", "data", "what", "state", "bytes"])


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


def clear_rebuildable() -> int:
    """Delete runs and models, which can be computed again. Returns how many entries went."""
    deleted = 0
    for entry in [entry for shelf in REBUILDABLE for entry in Entry.all_on(shelf)]:
        with suppress(NewerFormatError):
            entry.delete()
            deleted += 1
    return deleted


def delete_entry(name: str) -> None:
    """Delete what has this id, or the dataset of this name."""
    entries = [entry for shelf in SHELVES for entry in Entry.all_on(shelf) if entry.key == name]
    for entry in entries:
        entry.delete()
    if entries:
        return
    if name not in {dataset.name for dataset in list_datasets()}:
        raise RecuncError(f"The cache has nothing called '{name}'. `recunc cache` lists its ids.")
    delete_dataset(name)
