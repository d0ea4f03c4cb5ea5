"""The record of exported forecasts. It is users' data, which nothing could compute again."""

from contextlib import suppress

import pandas as pd
from pydantic import BaseModel

from recunc_core.data.filters import Filters
from recunc_core.errors import RecuncError
from recunc_core.evaluation.outcome import Outcome
from recunc_core.evaluation.prediction_interval import PredictionInterval
from recunc_core.identity import later
from recunc_core.store.entries import Store
from recunc_core.store.packing import pack_table, unpack_table

FOLDER = "sent"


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
    outcome: Outcome | None = None
    seen_until: int = 0
    """The last event of the log that scored it."""


def save_sent(store: Store, sent: Sent, rows: pd.DataFrame, fingerprint: pd.DataFrame) -> None:
    """The log's `fingerprint` is some events before the forecast, by which a later log is known."""
    about = sent.model_dump(mode="json")
    store.entry(FOLDER, sent.id).write(
        about, rows=pack_table(rows), witnesses=pack_table(fingerprint)
    )


def sent_tables(store: Store, sent: Sent) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows (`user`, `item`, `chance`, `control`) and the fingerprint.

    Once a user is forgotten, `kept_hit` marks the hits of their rows, which no log shows any more.
    """
    entry = store.entry(FOLDER, sent.id)
    return unpack_table(entry.arrays("rows")), unpack_table(entry.arrays("witnesses"))


def list_sent(store: Store) -> list[Sent]:
    found = []
    for entry in store.entries(FOLDER):
        with suppress(RecuncError), entry.reading():
            found.append(Sent.model_validate(entry.about()))
    return sorted(found, key=lambda sent: (sent.start, sent.exported))
