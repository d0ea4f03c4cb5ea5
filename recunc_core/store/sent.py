"""The record of forecasts that were sent. It is users' data, which nothing could compute again."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from pydantic import BaseModel, Field

from recunc_core.atomic import beside, replace_through
from recunc_core.data.filters import Filters
from recunc_core.data.windows import Window
from recunc_core.errors import RecuncError
from recunc_core.evaluation.forecast import Revenue
from recunc_core.evaluation.outcome import Outcome
from recunc_core.evaluation.prediction_interval import PredictionInterval
from recunc_core.identity import later
from recunc_core.store.entries import DamagedEntryError, Entry, Store
from recunc_core.store.packing import pack_table, unpack_table

FOLDER = "sent"
PENDING = "sending"
"""Holds a record while its file is being written."""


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


_ARCHIVES = ("rows", "witnesses", "customers")


def save_sent(store: Store, sent: Sent, tables: SentTables) -> None:
    _write(store.entry(FOLDER, sent.id), sent, tables)


def sent_tables(store: Store, sent: Sent) -> SentTables:
    return _tables(store.entry(FOLDER, sent.id))


def list_sent(store: Store) -> list[Sent]:
    """Oldest first."""
    if store.entries(PENDING):
        with suppress(RecuncError), changing_record(store):  # a read-only cache can be browsed
            pass
    found = []
    for entry in store.entries(FOLDER):
        with suppress(RecuncError), entry.reading():
            found.append(Sent.model_validate(entry.about()))
    found.sort(key=lambda sent: (sent.start, sent.exported))
    replaced = set(_replaced(store, found))
    return [sent.model_copy(update={"is_replaced": sent.id in replaced}) for sent in found]


def mailings_of(store: Store, campaign: str) -> list[Sent]:
    """The one that counts for each window, oldest first."""
    return [sent for sent in list_sent(store) if sent.campaign == campaign and not sent.is_replaced]


@contextmanager
def changing_record(store: Store) -> Iterator[None]:
    """Nobody else sends, scores or erases meanwhile. A send that was killed is settled first."""
    with store.locked(FOLDER):
        for entry in store.entries(PENDING):
            _settle(entry)
        yield


def save_with_file(
    store: Store, sent: Sent, tables: SentTables, path: Path, content: bytes
) -> None:
    """Both or neither, even after a kill. Within `changing_record`.

    One rename decides: while the file lies aside, nothing was sent, and once it does not, it was.
    """
    path, entry = path.resolve(), store.entry(PENDING, sent.id)
    aside = beside(path)
    aside.touch()
    try:
        _write(entry, sent, tables, aside=str(aside))
        replace_through(aside, path, content)
    finally:
        _settle(entry)
        aside.unlink(missing_ok=True)


def _settle(pending: Entry) -> None:
    aside = None
    with suppress(DamagedEntryError), pending.reading():
        about = pending.about()
        if not (aside := Path(about.pop("aside"))).exists():
            save_sent(pending.store, Sent.model_validate(about), _tables(pending))
    pending.delete()
    if aside:
        aside.unlink(missing_ok=True)


def _write(entry: Entry, sent: Sent, tables: SentTables, **more: str) -> None:
    archives = {n: pack_table(t) for n, t in zip(_ARCHIVES, tables, strict=True) if t is not None}
    entry.write(sent.model_dump(mode="json") | more, **archives)


def _tables(entry: Entry) -> SentTables:
    names = _ARCHIVES if (entry.path / "customers.npz").exists() else _ARCHIVES[:-1]
    return SentTables(*(unpack_table(entry.arrays(name)) for name in names))


def _replaced(store: Store, records: list[Sent]) -> Iterator[str]:
    """Within a campaign, by any later mailing for the window; otherwise by one to those users."""

    def place(sent: Sent) -> tuple[int, int, str, str]:
        return sent.start, sent.end, sent.campaign or "", "" if sent.campaign else sent.dataset

    def users(sent: Sent) -> set[str]:
        with suppress(DamagedEntryError):
            return set(sent_tables(store, sent).rows["user"].unique())
        return set()

    for _, same in groupby(sorted(records, key=place), place):
        *earlier, last = same
        if last.campaign:
            yield from (sent.id for sent in earlier)
        elif earlier:
            groups = [users(sent) for sent in (*earlier, last)]
            for number, (sent, own) in enumerate(zip(earlier, groups, strict=False), 1):
                if any(2 * len(own & new) > min(len(own), len(new)) for new in groups[number:]):
                    yield sent.id
