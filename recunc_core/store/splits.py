"""Splits in the cache. Keeping them means that old runs survive a change in numpy's generators."""

import hashlib
from contextlib import suppress
from pathlib import Path

import pandas as pd

from recunc_core.data.events import Events
from recunc_core.data.heldout import join_heldout
from recunc_core.data.ids import is_in
from recunc_core.data.interactions import Interactions
from recunc_core.data.splits import PROTOCOLS, Split, given, temporal_as_rated
from recunc_core.errors import RecuncError
from recunc_core.identity import content_key
from recunc_core.progress import Reporter, silent
from recunc_core.reading.sources import read_like
from recunc_core.specs import SplitSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import DamagedEntryError, Store
from recunc_core.store.forgotten import without_forgotten
from recunc_core.store.saving import store_dataset

GIVEN = "given-"
"""Starts the name of a protocol that tests on the user's own held-out file."""


def open_split(dataset: Dataset, spec: SplitSpec) -> Split:
    split = _stored_split(dataset.store, dataset.load(), spec)
    if spec.events is None:
        return split
    events = dataset.events()
    if spec.protocol == "temporal":
        split = temporal_as_rated(split.data, events, dataset.require_log().filters)
    return split.judged_on(events.of_kinds(spec.target)) if spec.target else split


def _stored_split(store: Store, data: Interactions, spec: SplitSpec) -> Split:
    entry = store.entry("splits", content_key(data.fingerprint, spec.protocol, spec.seed))
    with suppress(DamagedEntryError):
        borrows_validation = entry.about()["borrows_validation"]
        return Split(data, entry.arrays("split")["parts"], borrows_validation)
    if spec.protocol in PROTOCOLS:
        split = PROTOCOLS[spec.protocol](data, spec.seed)
    else:
        is_test = store.entry("heldout", spec.protocol).arrays("heldout")["held_out"]
        split = given(data, is_test, spec.seed)
    about = {"data": data.fingerprint, "protocol": spec.protocol}
    entry.write(
        about | {"borrows_validation": split.borrows_validation}, split={"parts": split.parts}
    )
    return split


def import_heldout(
    source: str | Path | pd.DataFrame,
    dataset: Dataset,
    name: str | None = None,
    tell: Reporter = silent,
) -> tuple[Dataset, str]:
    """Store the data joined with held-out pairs, and name the protocol that tests on them."""
    data = dataset.load()
    held = read_like(source, data, dataset.reading)
    held = without_forgotten(
        dataset.store, dataset.name, held, tell, is_public=bool(dataset.catalogue)
    )
    if dataset.log and dataset.filters:
        held = _passing(held, dataset, data)
    joined, is_test, counts = join_heldout(data, held.interactions())
    if joined.fingerprint != dataset.fingerprint:
        dataset = store_dataset(dataset.store, joined, f"{dataset.name}-with-heldout")
    protocol = GIVEN + content_key(joined.fingerprint, hashlib.sha256(is_test.data).hexdigest())
    if protocol not in given_protocols(dataset):
        name = name or ("heldout" if isinstance(source, pd.DataFrame) else Path(source).stem)
        about = {"data": joined.fingerprint, "name": name, "counts": counts}
        dataset.store.entry("heldout", protocol).write(about, heldout={"held_out": is_test})
    return dataset, protocol


def _passing(held: Events, dataset: Dataset, data: Interactions) -> Events:
    """Without low ratings, and without the users and items that were too rare in the data."""
    held, whole = Events.of_pairs(held.interactions()), dataset.events()
    for each in dataset.require_log().filters:
        if held.ratings is not None:
            held = held.where(each.well_rated(held.ratings, len(held)))
        if each.min_user_interactions:
            held = held.where(
                ~is_in(held.user_ids, whole.user_ids.difference(data.user_ids))[held.users]
            )
        if each.min_item_interactions:
            held = held.where(
                ~is_in(held.item_ids, whole.item_ids.difference(data.item_ids))[held.items]
            )
    if not len(held):
        raise RecuncError("No held-out pair passes the data's filters. Lower them.")
    return held.compact()


def given_protocols(dataset: Dataset) -> dict[str, str]:
    """The name of each held-out file imported for this dataset, by protocol."""
    names = {}
    for entry in dataset.store.entries("heldout"):
        with suppress(RecuncError):
            if (about := entry.about())["data"] == dataset.fingerprint:
                names[entry.key] = about["name"]
    return names


def heldout_counts(store: Store, protocol: str) -> dict[str, int]:
    return {} if protocol in PROTOCOLS else dict(store.entry("heldout", protocol).about()["counts"])
