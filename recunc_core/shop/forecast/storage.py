"""What a backtest reads and keeps: the log up to a time, lists of ids, and each window's pool."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from recunc_core.arrays import group, grouped
from recunc_core.data.events import Events
from recunc_core.data.history import BacktestRules
from recunc_core.data.ids import IdIndex, folded, union_of
from recunc_core.data.times import iso
from recunc_core.errors import RecuncError, option
from recunc_core.identity import content_key
from recunc_core.pipeline.pools import Pool
from recunc_core.specs import SplitSpec
from recunc_core.storage.datasets import Dataset, list_datasets, pack_text, unpack_text
from recunc_core.storage.entries import DamagedEntryError, Entry, Store
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.candidates import Candidates

FOLDER = "windows"
_PLAIN_FIELDS = ("notes", "curves", "epochs", "share")
IDS_FOLDER = "ids"


def save_pool(entry: Entry, pool: Pool, about: Mapping[str, object]) -> None:
    arrays = pool.candidates.to_arrays() | grouped("baselines", pool.baselines)
    entry.write(
        {**about, **{name: getattr(pool, name) for name in _PLAIN_FIELDS}},
        pool=arrays | {"fallback": pool.fallback, "eligible": pool.eligible},
        ids=pack_text({"user_ids": pool.index.user_ids, "item_ids": pool.index.item_ids}),
    )


def delete_outdated(dataset: Dataset, series: str, in_use: Collection[Entry]) -> None:
    """Delete what this series of backtests made of a shorter log, and needs no more."""
    for entry in dataset.store.entries(FOLDER):
        if entry.key.startswith(series) and entry not in in_use:
            with suppress(RecuncError):
                about = entry.about()
                if about["dataset"] == dataset.name and about["data"] != dataset.fingerprint:
                    entry.delete()


def load_pool(entry: Entry) -> Pool:
    with entry.reading():
        about = entry.about()
        arrays = entry.arrays("pool")
        return Pool(
            IdIndex(**unpack_text(entry.arrays("ids"))),
            Candidates.from_arrays(arrays),
            group("baselines", arrays),
            arrays["fallback"],
            arrays["eligible"],
            **{name: about[name] for name in _PLAIN_FIELDS if name in about},
        )


def save_chances(entry: Entry, pool: Pool, about: Mapping[str, object]) -> None:
    assert pool.calibration is not None
    arrays = pool.candidates.to_arrays()
    chances = {name: arrays[name] for name in arrays.keys() & {"chances", "splines_used", "spend"}}
    entry.write(dict(about), chances=chances, calibration=pool.calibration.to_arrays())


def with_stored_chances(entry: Entry, pool: Pool) -> Pool:
    entry.about()  # raises if the entry is missing or damaged
    candidates = Candidates.from_arrays(pool.candidates.to_arrays() | entry.arrays("chances"))
    calibration = Calibration.from_arrays(entry.arrays("calibration"))
    return replace(pool, candidates=candidates, calibration=calibration)


def open_log(dataset: Dataset, split: SplitSpec) -> tuple[Events, BacktestRules]:
    """Return the events before `until`, with the whole dataset's ids, and the split's rules."""
    rolling = split.rolling
    assert rolling is not None
    log = dataset.events()
    if rolling.until is not None:
        log = log.between(-np.inf, rolling.until)
        if not len(log):
            until = iso(rolling.until)
            raise RecuncError(
                f"The log has no event before {until}. Choose a later {option('until')}."
            )
    stock = stored_ids(dataset.store, rolling.stock) if rolling.stock else None
    return log, BacktestRules(rolling, split.target, dataset.require_log().filters, stock)


def store_ids(dataset: Dataset, stock: "pd.Index[str]") -> str:
    """Store the items in stock, and return their key, which a run's spec or a link can carry."""
    ids = union_of(stock)
    entry = ids_entry(dataset.store, ids)
    try:
        entry.arrays("ids")
    except DamagedEntryError:
        about = {"data": dataset.fingerprint, "name": f"{len(ids):,} ids", "side": "item"}
        entry.write(about, ids=pack_text({"ids": ids}))
    return entry.key


def ids_entry(store: Store, ids: "pd.Index[str]") -> Entry:
    return store.entry(IDS_FOLDER, content_key(union_of(ids).tolist()))


def stored_ids(store: Store, key: str) -> "pd.Index[str]":
    entry = store.entry(IDS_FOLDER, key)
    if not key.isalnum() or not entry.exists():
        raise RecuncError("That list of ids is no longer stored. Give its file again.")
    ids: pd.Index[str] = unpack_text(entry.arrays("ids"))["ids"]
    return ids


def remove_from_stored_ids(dataset: Dataset, user: str) -> None:
    """Erase a user from the consent lists that earlier releases stored beside the stocks."""
    others = {d.fingerprint for d in list_datasets(dataset.store)} - {dataset.fingerprint}
    for entry in dataset.store.entries(IDS_FOLDER):
        try:
            about, ids = entry.about(), stored_ids(dataset.store, entry.key)
        except DamagedEntryError:
            entry.delete()
            continue
        rest = ids[folded(ids) != folded(pd.Index([user]))[0]]
        if len(rest) < len(ids) and about["data"] not in others and about.get("side") != "item":
            entry.write(about, ids=pack_text({"ids": rest}))


def with_stock(split: SplitSpec, dataset: Dataset, ids: "pd.Index[str]") -> SplitSpec:
    """Return a split whose every window selects its lists from these items."""
    if not split.rolling:
        raise RecuncError(
            f"{option('only_items')} applies to lists that will be sent. Add {option('horizon')}, "
            f"or export with {option('final', True)}."
        )
    stock = store_ids(dataset, ids)
    return split.model_copy(update={"rolling": split.rolling.model_copy(update={"stock": stock})})
