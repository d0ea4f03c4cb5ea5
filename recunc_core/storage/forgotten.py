"""Who was erased from which log, kept as hashes so that no import brings them back."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.ids import folded
from recunc_core.data.times import DAY
from recunc_core.errors import RecuncError
from recunc_core.identity import content_key
from recunc_core.progress import Progress, Reporter
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import DamagedEntryError, Entry, Store

FOLDER = "forgotten"
REASON = "forgotten user"
SAMPLE_SIZE = 1000
LEAST_SHARED = 0.4
"""The share of a sample that another export must have. Time zones move some events a day."""


class LogSample(NamedTuple):
    """Hashes of some events, by which another export of the same log is recognised."""

    hashes: Array
    days: Array

    @classmethod
    def of(cls, events: Events) -> "LogSample":
        hashes, days = _event_hashes(events)
        chosen = np.argsort(hashes)[:SAMPLE_SIZE]
        return cls(hashes[chosen], days[chosen])

    def is_in(self, events: Events) -> bool:
        """Return whether the events are another export of the sampled log."""
        hashes, days = _event_hashes(events)
        if not len(days):
            return False
        covered = self.hashes[(self.days >= days.min()) & (self.days <= days.max())]
        found = int(pd.Series(covered).isin(hashes).sum())
        return found >= max(LEAST_SHARED * len(covered), min(3, len(self.hashes)), 1)


def remember_forgotten(store: Store, name: str, user: str, rest: Events) -> None:
    """Keep a hash of the user, and a sample of `rest`: the dataset's log without them."""
    entry = store.entry(FOLDER, content_key(name))
    before: dict[str, Any] = {"salt": secrets.token_hex(16), "users": []}
    if entry.exists():
        before = _about(entry)
    hashes = {*before["users"], *_user_hashes(pd.Index([user], dtype="str"), before["salt"])}
    about = {"dataset": name, "salt": before["salt"], "users": sorted(hashes)}
    entry.write(about, sample=LogSample.of(rest)._asdict())


def forgotten_hashes(store: Store) -> list[str]:
    return [user for entry in store.entries(FOLDER) for user in _about(entry)["users"]]


def forgotten_in(dataset: Dataset, ids: "pd.Index[str]") -> Array:
    """Mark the ids that must not enter this dataset, nor be mailed from it."""
    is_public = bool(dataset.catalogue)
    return _are_forgotten(dataset.store, dataset.name, ids, dataset.events_or_pairs, is_public)


def without_forgotten(
    store: Store, name: str, events: Events, progress: Reporter, *, is_public: bool = False
) -> Events:
    """Return the events that may be stored under this name, and warn of any that may not."""
    ids = events.source_users
    forgotten = ids[_are_forgotten(store, name, ids, lambda: events, is_public)]
    if not len(forgotten):
        return events
    rest = events.without_users(forgotten)
    rows = len(events) - len(rest)
    sentence = (
        f"Rows left out because their user was forgotten: {rows:,}. A forgotten id stays out of "
        "every import, even where it means somebody else."
    )
    progress(Progress(sentence, is_warning=True))
    dropped = Counter(events.dropped) + Counter({REASON: rows})
    warnings = [w for w in rest.warnings if not any(f"'{user}'" in w for user in forgotten)]
    return replace(rest, dropped=dict(dropped), warnings=tuple(warnings))


def _are_forgotten(
    store: Store, name: str, ids: "pd.Index[str]", log: Callable[[], Events], is_public: bool
) -> Array:
    """Mark the forgotten ids. A public dataset has no customers, so it loses only its own."""
    marks = np.zeros(len(ids), bool)
    for entry in store.entries(FOLDER):
        about = _about(entry)
        found = pd.Index(_user_hashes(ids, about["salt"])).isin(about["users"])
        applies = not is_public or about["dataset"] == name
        if found.any() and (applies or LogSample(**entry.arrays("sample")).is_in(log())):
            marks |= found
    return marks


def _about(entry: Entry) -> dict[str, Any]:
    try:
        return entry.about()
    except DamagedEntryError:
        raise RecuncError(
            "The list of forgotten users is damaged, so an import could bring them back. Delete "
            f"the cache entry {entry.key}, import again, and forget them again."
        ) from None


def _user_hashes(ids: "pd.Index[str]", salt: str) -> list[str]:
    return [hashlib.sha256(f"{salt}{user}".encode()).hexdigest() for user in folded(ids).tolist()]


def _event_hashes(events: Events) -> tuple[Array, Array]:
    def of_ids(ids: "pd.Index[str]", side: bytes) -> Array:
        digests = (hashlib.sha256(side + text.encode()).digest()[:8] for text in ids.tolist())
        return np.frombuffer(b"".join(digests), "<u8")

    days = np.zeros(len(events), np.int64) if events.times is None else events.times // DAY
    users, items = of_ids(folded(events.user_ids), b"u"), of_ids(events.item_ids, b"i")
    return (users[events.users] ^ items[events.items]) * (2 * days + 1).astype(np.uint64), days
