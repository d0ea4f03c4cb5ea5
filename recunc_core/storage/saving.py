"""Storing a dataset under a free name, and giving a name other contents."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from recunc_core.arrays import Arrays
from recunc_core.data.events import UNKNOWN, Events, Filters, Interactions
from recunc_core.data.reading.catalogue import RESERVED_NAMES
from recunc_core.identity import content_key
from recunc_core.storage.datasets import (
    FOLDER,
    Dataset,
    Extension,
    LogRecord,
    current_entries,
    fingerprint_of,
    name_of,
    named_dataset,
    named_entry,
    not_stored,
    pack_events,
    pack_text,
    record_of,
    unpack_text,
)
from recunc_core.storage.entries import DamagedEntryError, Entry, Store

MAX_NAME_LENGTH = 48
NOT_STORED = ("name", "store", "target", "extension", "inputs")


def store_dataset(
    store: Store,
    data: Interactions,
    name: str,
    *,
    events: Events | None = None,
    filters: tuple[Filters, ...] = (),
    name_matters: bool = False,
    catalogue: str | None = None,
    filtered: bool = False,
) -> Dataset:
    """Store the data under the name, or under the next one that is free.

    The same data keeps its entry, unless `name_matters` and the name is another. Titles and
    counts follow the last import.
    """
    log = None if events is None else _log_record(events, filters, data)
    stem = re.sub(r"[^\w .()+-]", "_", name)[:MAX_NAME_LENGTH].strip(" .") or "data"
    labels = pack_text(data.id_fields())
    with store.locked(FOLDER):
        entry = _same_data(store, data, log, stem if name_matters else None)
        earlier = None
        with suppress(DamagedEntryError):
            if entry:
                kept = entry.arrays("labels")
                earlier = record_of(entry)
                labels = {key: kept[key] for key in ("titles", "genres") if key in kept} | labels
                catalogue = earlier.catalogue or catalogue
                filtered = earlier.filtered and filtered
        if earlier and earlier.log and not log and earlier.is_sound():
            return earlier
        name = name_of(entry) if entry else _free_name(store, stem, None if filtered else catalogue)
        dataset, archives = _described(store, name, data, labels, events, log)
        version = earlier.version if earlier else 0
        dataset = replace(dataset, catalogue=catalogue, filtered=filtered, version=version)
        if dataset != earlier or not dataset.is_sound():
            dataset.entry.write(_about(dataset), **archives)
        return dataset


@contextmanager
def changing(store: Store, name: str) -> Iterator[Dataset]:
    """Yield the dataset, which nobody else extends, restores or erases from meanwhile."""
    with store.locked(f"dataset-{content_key(name)}"):
        yield named_dataset(store, name)


def replace_dataset(
    dataset: Dataset, data: Interactions, events: Events | None, extension: Extension | None
) -> Dataset:
    """Give the name other contents. Until their entry appears, nothing has changed."""
    store = dataset.store
    log = None
    if events is not None:
        log = _log_record(events, dataset.require_log().filters, data)
        log = log.model_copy(update={"extension": extension})
    labels = pack_text(data.id_fields())
    newer, archives = _described(store, dataset.name, data, labels, events, log)
    newer = replace(newer, filtered=dataset.filtered, version=dataset.version + 1)
    with store.locked(FOLDER):
        if named_entry(store, dataset.name) != dataset.entry:  # deleted meanwhile
            raise not_stored(dataset.name)
        newer.entry.write(_about(newer), **archives)
        delete_superseded(newer.entry)
    return newer


def delete_superseded(current: Entry) -> None:
    for entry in current.store.entries(FOLDER):
        if entry != current and name_of(entry) == name_of(current):
            entry.delete()


def _described(
    store: Store,
    name: str,
    data: Interactions,
    labels: Arrays,
    events: Events | None,
    log: LogRecord | None,
) -> tuple[Dataset, dict[str, Arrays]]:
    """Return a dataset's record and its archives."""
    pairs = {"indptr": data.matrix.indptr, "indices": data.matrix.indices}
    pairs |= {"ratings": data.ratings, "times": data.times}
    pairs = {name: values for name, values in pairs.items() if values is not None}
    archives = {"pairs": pairs, "labels": labels}
    if log and log.is_pairs:
        archives["events"] = {}
    elif events is not None:
        details = replace(data, **unpack_text(labels)).details()  # with an earlier import's titles
        archives["events"] = pack_events(events.titled(details))
    unhashed = labels | {
        key: values
        for key, values in archives.get("events", {}).items()
        if key in (*UNKNOWN, "order_ids")
    }
    hashes = {key: hashlib.sha256(values.data).hexdigest() for key, values in unhashed.items()}
    dataset = Dataset(
        name=name,
        fingerprint=data.fingerprint,
        users=len(data.user_ids),
        items=len(data.item_ids),
        interactions=int(data.matrix.nnz),
        has_ratings=data.ratings is not None,
        has_times=data.times is not None,
        time_fault=data.time_problem,
        dropped=dict(data.dropped),
        catalogue=None,
        filtered=False,
        edition=content_key(
            hashes, data.time_problem, data.dropped, log and log.model_dump(mode="json")
        ),
        log=log,
        store=store,
    )
    return dataset, archives


def _log_record(events: Events, filters: tuple[Filters, ...], data: Interactions) -> LogRecord:
    is_pairs = len(events) == data.matrix.nnz and events.kinds is None and not filters
    line_columns = tuple(name for name in UNKNOWN if name in events.columns)
    counts = [] if events.kinds is None else np.bincount(events.kinds).tolist()
    return LogRecord(
        fingerprint=content_key(
            data.fingerprint if is_pairs and events.prices is None else events.fingerprint,
            [each.model_dump(exclude_none=True) for each in filters],
            *filter(None, [events.options.get("timezone")]),
        ),
        events=len(events),
        filters=filters,
        kinds=dict(zip(events.kind_names, counts, strict=True)),
        first=None if events.times is None else events.times.min(),
        last=None if events.times is None else events.times.max(),
        dropped=events.dropped,
        roles=events.roles,
        warnings=events.warnings,
        options=events.options,
        is_pairs=is_pairs and not line_columns,
        decisions=events.decisions,
        timezone=events.timezone,
        line_columns=line_columns,
    )


def _same_data(
    store: Store, data: Interactions, log: LogRecord | None, stem: str | None
) -> Entry | None:
    """Return the entry with these pairs and events, under a name of this stem if one is given."""
    for entry in current_entries(store):
        named_alike = stem is None or re.fullmatch(rf"{re.escape(stem)}(-\d+)?", name_of(entry))
        if fingerprint_of(entry) == data.fingerprint and named_alike:
            with suppress(DamagedEntryError):
                stored = record_of(entry).log
                if log and stored and stored.fingerprint != log.fingerprint:
                    continue
            return entry
    return None


def _free_name(store: Store, stem: str, catalogue: str | None) -> str:
    """Return the stem, with a number if it is taken or is another public dataset's name."""
    taken = {name_of(entry) for entry in store.entries(FOLDER)} | (RESERVED_NAMES - {catalogue})
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _about(dataset: Dataset) -> dict[str, Any]:
    about = {name: value for name, value in vars(dataset).items() if name not in NOT_STORED}
    return about | {"log": dataset.log and dataset.log.model_dump(mode="json")}
