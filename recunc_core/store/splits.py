"""Splits in the cache. Keeping them means that old runs survive a change in numpy's generators."""

import hashlib
from contextlib import suppress
from pathlib import Path

import pandas as pd

from recunc_core.data.interactions import Interactions
from recunc_core.data.splits import PROTOCOLS, Split, given
from recunc_core.errors import RecuncError
from recunc_core.reading.heldout import join_heldout
from recunc_core.reading.options import ReadOptions
from recunc_core.reading.sources import read_interactions
from recunc_core.store.datasets import Dataset, store_dataset
from recunc_core.store.entries import DamagedEntryError, Entry, content_key

GIVEN = "given-"
"""Starts the name of a protocol that tests on the user's own held-out file."""


def load_split(data: Interactions, protocol: str, seed: int) -> Split:
    entry = Entry.at("splits", content_key(data.fingerprint, protocol, seed))
    with suppress(DamagedEntryError):
        borrows_validation = entry.about()["borrows_validation"]
        return Split(data, entry.arrays("split")["parts"], borrows_validation)
    if protocol in PROTOCOLS:
        split = PROTOCOLS[protocol](data, seed)
    else:
        split = given(data, Entry.at("heldout", protocol).arrays("heldout")["held_out"], seed)
    about = {"data": data.fingerprint, "borrows_validation": split.borrows_validation}
    entry.write(about, split={"parts": split.parts})
    return split


def import_heldout(
    source: str | Path | pd.DataFrame, dataset: Dataset, name: str | None = None
) -> tuple[Dataset, str]:
    """Store the data joined with held-out pairs, and name the protocol that tests on them."""
    joined, held_out, counts = join_heldout(
        dataset.load(), read_interactions(source, ReadOptions())
    )
    if joined.fingerprint != dataset.fingerprint:
        dataset = store_dataset(joined, f"{dataset.name}-with-heldout")
    protocol = GIVEN + content_key(joined.fingerprint, hashlib.sha256(held_out.data).hexdigest())
    if protocol not in given_protocols(dataset):
        name = name or ("heldout" if isinstance(source, pd.DataFrame) else Path(source).stem)
        about = {"data": joined.fingerprint, "name": name, "counts": counts}
        Entry.at("heldout", protocol).write(about, heldout={"held_out": held_out})
    return dataset, protocol


def given_protocols(dataset: Dataset) -> dict[str, str]:
    """The name of each held-out file imported for this dataset, by protocol."""
    names = {}
    for entry in Entry.all_on("heldout"):
        with suppress(RecuncError):
            if (about := entry.about())["data"] == dataset.fingerprint:
                names[entry.key] = about["name"]
    return names


def heldout_counts(protocol: str) -> dict[str, int]:
    return {} if protocol in PROTOCOLS else dict(Entry.at("heldout", protocol).about()["counts"])
