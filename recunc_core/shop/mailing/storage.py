"""Storing campaigns and the track record. Nothing could compute them again."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import pandas as pd
from pydantic import BaseModel, Field

from recunc_core.data.events import Filters
from recunc_core.data.times import Window
from recunc_core.errors import RecuncError, option
from recunc_core.identity import content_key, later
from recunc_core.shop.forecast.intervals import PredictionInterval
from recunc_core.shop.forecast.record import Revenue
from recunc_core.shop.mailing.outcomes import Outcome
from recunc_core.shop.mailing.spec import IdList, MailingSpec
from recunc_core.storage.datasets import (
    MAX_NAME_LENGTH,
    pack_table,
    pack_text,
    unpack_table,
    unpack_text,
)
from recunc_core.storage.entries import DamagedEntryError, Entry, NewerFormatError, Store
from recunc_core.storage.sending import RECORD, Content, settle_killed_send

_ARCHIVES = ("rows", "witnesses", "customers")
FOLDER = "campaigns"


class Sent(BaseModel, frozen=True):
    """The record of a mailing that went out: what was forecast, and then its outcome."""

    id: str = Field(serialization_alias="forecast")
    """Starts with a letter, so that a spreadsheet does not take it for a number."""
    dataset: str
    method: str
    exported: float
    start: int
    end: int
    shown: int
    predicted: float = Field(serialization_alias="said")
    interval: PredictionInterval
    gives_range: bool = later(True)
    """False if the forecast withheld its range. The interval then serves only the alarm."""
    guaranteed: float | None = Field(serialization_alias="promised")
    target: tuple[str, ...]
    filters: tuple[Filters, ...]
    timezone: str | None = later(None)
    """Whose clock `start` and `end` are on."""
    revenue: Revenue | None = later(None)
    users: int | None = later(None)
    campaign: str | None = later(None)
    control_share: float = later(0)
    overlap: int = later(0)
    """How much of the window the campaign's previous mailing counts the purchases of."""
    outcome: Outcome | None = None
    seen_until: int = 0
    """The last event of the log that scored it."""
    scored_by: tuple[str, str] | None = later(None)
    """That log's name and fingerprint."""
    is_replaced: bool = Field(False, exclude=True)
    """A later export took its place. Filled in on reading, so removing that one undoes it."""

    @property
    def window(self) -> Window:
        return Window(self.start, self.end)

    @property
    def bounds(self) -> tuple[int, int] | tuple[None, None]:
        if not self.gives_range:
            return None, None
        return self.interval.bounds(self.predicted, self.shown)

    @property
    def is_scored(self) -> bool:
        return bool(self.outcome and not self.outcome.partial)


class SentTables(NamedTuple):
    """A recorded mailing's tables."""

    rows: pd.DataFrame
    """`user`, `item`, `chance`, `control`; `kept_hit` and `kept_revenue` for forgotten users."""
    fingerprint: pd.DataFrame
    """Some events before the forecast, by which a later log is known."""
    customers: pd.DataFrame | None = None
    """With a control group: who takes part, as `Effect.of` needs them."""


class TrackRecord(NamedTuple):
    """Every mailing that was sent."""

    mailings: list[Sent]
    """Oldest first."""
    damaged: list[str]
    """The ids of those that cannot be read. Nothing tells which campaign they belong to."""

    def of_campaign(self, campaign: str | None) -> list[Sent]:
        """Return the campaign's mailing that counts for each window. A one-off has no others."""
        if campaign is None:
            return []
        return [s for s in self.mailings if s.campaign == campaign and not s.is_replaced]

    @property
    def warnings(self) -> list[str]:
        """A sentence for each record that the totals lack."""
        return [
            f"The record of the mailing {key} is damaged, or from a newer recunc, and all totals "
            f"lack it. Restore it from a backup, or remove it with `recunc cache delete {key}`."
            for key in self.damaged
        ]


def sent_content(store: Store, sent: Sent, tables: SentTables) -> Content:
    """Return the entry that records a mailing."""
    named = zip(_ARCHIVES, tables, strict=True)
    archives = {name: pack_table(table) for name, table in named if table is not None}
    return Content(store.entry(RECORD, sent.id), sent.model_dump(mode="json"), archives)


def sent_tables(store: Store, sent: Sent) -> SentTables:
    """Load a recorded mailing's rows."""
    entry = store.entry(RECORD, sent.id)
    names = _ARCHIVES if (entry.path / "customers.npz").exists() else _ARCHIVES[:-1]
    return SentTables(*(unpack_table(entry.arrays(name)) for name in names))


def read_track_record(store: Store) -> TrackRecord:
    """Read every mailing's record, and mark those that a later one has replaced."""
    settle_killed_send(store)
    found, damaged = [], []
    for entry in store.entries(RECORD):
        try:
            found.append(_read(entry))
        except (DamagedEntryError, NewerFormatError):
            # What looks like damage may be another process that is scoring or removing it.
            with store.locked(f"write-{RECORD}-{entry.key}"):
                try:
                    found.append(_read(entry))
                except (DamagedEntryError, NewerFormatError):
                    if entry.exists():
                        damaged.append(entry.key)
    found.sort(key=lambda sent: (sent.start, sent.exported))
    replaced = set(_replaced(store, found))
    marked = [sent.model_copy(update={"is_replaced": sent.id in replaced}) for sent in found]
    return TrackRecord(marked, damaged)


def campaign_content(store: Store, spec: MailingSpec) -> Content:
    """Return the entry that keeps a campaign's mailing for the next one."""
    assert spec.campaign is not None
    about = {
        "name": spec.campaign,
        "dataset": spec.dataset,
        "method": spec.method,
        "options": spec.options,
        "files": {
            name: [each.path, each.column, each.values, each.dated]
            for name, each in spec.id_lists.items()
        },
    }
    ids = pack_text({name: each.ids for name, each in spec.id_lists.items()})
    return Content(_entry(store, spec.campaign), about, {"ids": ids})


def campaign_names(store: Store) -> tuple[list[str], list[str]]:
    """Return the campaigns' names, and the ids of the entries whose name cannot be read."""
    settle_killed_send(store)
    names, unreadable = [], []
    for entry in store.entries(FOLDER):
        try:
            names.append(entry.about()["name"])
        except (DamagedEntryError, NewerFormatError):
            unreadable.append(entry.key)
    return sorted(names), unreadable


def stored_campaign(store: Store, name: str) -> MailingSpec | None:
    """Return a campaign as it was last sent, or None if it never was."""
    settle_killed_send(store)
    entry = _entry(store, name)
    if entry not in store.entries(FOLDER):
        return None
    try:
        with entry.reading():
            about = entry.about()
            ids = unpack_text(entry.arrays("ids"))
            return MailingSpec(
                campaign=name,
                dataset=about["dataset"],
                method=about["method"],
                **about["options"],
                **{key: IdList(ids[key], *how) for key, how in about["files"].items()},
            )
    except DamagedEntryError:
        raise RecuncError(
            f"The campaign '{name}' is damaged, and mailing without its consent list could reach "
            f"people who refused. Delete the cache entry {entry.key}, and give its options again."
        ) from None


def find_campaign(store: Store, name: str) -> MailingSpec:
    """Return a campaign as it was last sent, or say how to start it."""
    campaign = stored_campaign(store, name)
    if campaign is None:
        names, _ = campaign_names(store)
        others = f", only {', '.join(names)}" if names else ""
        raise RecuncError(
            f"There is no campaign '{name}'{others}. To start one, also give {option('data')} and "
            f"{option('horizon')} when you export. It is stored once its first file is written."
        )
    return campaign


def campaign_lock(store: Store, name: str) -> AbstractContextManager[None]:
    """Make two exports of one campaign take turns."""
    return store.locked(f"campaign-{_entry(store, name).key}")


def _read(entry: Entry) -> Sent:
    with entry.reading():
        sent = Sent.model_validate(entry.about())
        for file in entry.path.glob("*.npz"):
            _verify_checksums(file, file.stat().st_ctime_ns)
        return sent


@lru_cache(maxsize=10_000)
def _verify_checksums(file: Path, changed: int) -> None:
    """Find damage that a file's size does not show. A file is checked once for each change."""
    with ZipFile(file) as archive:
        if archive.testzip() is not None:
            raise ValueError(f"{file.name} fails its checksum")


def _replaced(store: Store, records: list[Sent]) -> Iterator[str]:
    """Yield the ids of the mailings that a later one for the same window has replaced.

    In a campaign any later one does. Otherwise it must go to mostly the same users.
    """

    def place(sent: Sent) -> tuple[int, int, str, str]:
        return sent.start, sent.end, sent.campaign or "", "" if sent.campaign else sent.dataset

    for _, group in groupby(sorted(records, key=place), place):
        same = list(group)
        if same[0].campaign:
            yield from (sent.id for sent in same[:-1])
        elif len(same) > 1:
            users = [set(sent_tables(store, sent).rows["user"].unique()) for sent in same]
            for number, own in enumerate(users):
                if any(2 * len(own & new) > min(len(own), len(new)) for new in users[number + 1 :]):
                    yield same[number].id


def _entry(store: Store, name: str) -> Entry:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise RecuncError(f"Name the {option('campaign')} in 1 to {MAX_NAME_LENGTH} letters.")
    return store.entry(FOLDER, content_key("campaign", name))
