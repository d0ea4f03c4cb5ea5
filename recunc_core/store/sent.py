"""The record of forecasts that were sent. It is users' data, which nothing could compute again."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import pandas as pd
from pydantic import BaseModel, Field

from recunc_core.data.filters import Filters
from recunc_core.data.windows import Window
from recunc_core.evaluation.forecast import Revenue
from recunc_core.evaluation.outcome import Outcome
from recunc_core.evaluation.prediction_interval import PredictionInterval
from recunc_core.identity import later
from recunc_core.store.entries import DamagedEntryError, Entry, NewerFormatError, Store
from recunc_core.store.packing import pack_table, unpack_table
from recunc_core.store.sending import RECORD, Content, settle_killed_send


class Sent(BaseModel, frozen=True):
    id: str
    """Starts with a letter, so that a spreadsheet does not take it for a number."""
    dataset: str
    method: str
    exported: float
    start: int
    end: int
    shown: int
    predicted: float
    interval: PredictionInterval
    guaranteed: float | None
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
    def is_scored(self) -> bool:
        return bool(self.outcome and not self.outcome.partial)


class SentTables(NamedTuple):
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
        return [damage_sentence(mailing_id) for mailing_id in self.damaged]


def damage_sentence(mailing_id: str) -> str:
    """Name a record that cannot be read, and say what to do."""
    return (
        f"The record of the mailing {mailing_id} is damaged, or from a newer recunc, and all "
        "totals lack it. Restore it from a backup, or remove it with "
        f"`recunc cache delete {mailing_id}`."
    )


_ARCHIVES = ("rows", "witnesses", "customers")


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
