"""What a backtest reads: a dataset's events up to a time, and lists of ids, such as the stock."""

import time
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.data.events import Events
from recunc_core.data.history import BacktestRules
from recunc_core.data.ids import folded, union_of
from recunc_core.data.windows import iso
from recunc_core.errors import RecuncError, option
from recunc_core.identity import content_key
from recunc_core.selection.mailing_spec import IdList
from recunc_core.specs import SplitSpec
from recunc_core.store.datasets import Dataset, list_datasets
from recunc_core.store.entries import DamagedEntryError, Entry, Store
from recunc_core.store.packing import pack_text, unpack_text

FOLDER = "ids"


def open_log(dataset: Dataset, split: SplitSpec) -> tuple[Events, BacktestRules]:
    """The events keep the names of the whole dataset, which are a backtest's rows and columns."""
    rolling, log = split.rolling, dataset.events()
    assert rolling is not None
    if rolling.until is not None and not len(log := log.between(-np.inf, rolling.until)):
        raise RecuncError(
            f"The log has no event before {iso(rolling.until)}. Choose a later {option('until')}."
        )
    stock = stored_ids(dataset.store, rolling.stock) if rolling.stock else None
    return log, BacktestRules(rolling, split.target, dataset.require_log().filters, stock)


def store_ids(dataset: Dataset, ids: "pd.Index[str]", side: str = "item") -> str:
    """Under a key, which a job or a link can carry."""
    ids = union_of(ids)
    entry = ids_entry(dataset.store, ids, side)
    about: dict[str, Any] = {"data": dataset.fingerprint, "name": f"{len(ids):,} ids", "side": side}
    about["dated"] = time.time()
    with suppress(DamagedEntryError):
        entry.arrays("ids")
        return entry.key
    entry.write(about, ids=pack_text({"ids": ids}))
    return entry.key


def ids_entry(store: Store, ids: "pd.Index[str]", side: str = "item") -> Entry:
    return store.entry(FOLDER, content_key(union_of(ids).tolist(), *[side] * (side != "item")))


def stored_ids(store: Store, key: str) -> "pd.Index[str]":
    entry = store.entry(FOLDER, key)
    if not key.isalnum() or not entry.exists():
        raise RecuncError("That list of ids is no longer stored. Give its file again.")
    ids: pd.Index[str] = unpack_text(entry.arrays("ids"))["ids"]
    return ids


def stored_id_list(store: Store, key: str) -> IdList:
    """Return stored ids, with the date on which they were first given."""
    return IdList(stored_ids(store, key), dated=store.entry(FOLDER, key).about().get("dated"))


def remove_from_stored_ids(dataset: Dataset, user: str) -> None:
    """The lists keep their keys, so that a link to one goes on limiting who is mailed."""
    others = {d.fingerprint for d in list_datasets(dataset.store)} - {dataset.fingerprint}
    for entry in dataset.store.entries(FOLDER):
        try:
            about, ids = entry.about(), stored_ids(dataset.store, entry.key)
        except DamagedEntryError:
            entry.delete()
            continue
        rest = ids[folded(ids) != folded(pd.Index([user]))[0]]
        if len(rest) < len(ids) and about["data"] not in others and about.get("side") != "item":
            entry.write(about, ids=pack_text({"ids": rest}))
