"""A window's pool in the cache, under what was known at its start. A longer log finds them."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from recunc_core.arrays import Array, Arrays, group, grouped
from recunc_core.calibration.base import Calibration
from recunc_core.candidates import Candidates
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Entry
from recunc_core.store.packing import pack_text, unpack_text

FOLDER = "windows"
PLAIN = "plain"
"""The baseline of an ensemble or of dropout: the first member alone."""
_PLAIN_FIELDS = ("notes", "curves", "epochs", "share")


@dataclass(frozen=True)
class Pool:
    """One fold's candidates, in its own rows and columns."""

    index: IdIndex
    candidates: Candidates
    baselines: Arrays
    """The items of the simple models' pools by name, and of the first member's under PLAIN."""
    fallback: Array
    """The items for a user of whom nothing is known."""
    eligible: Array
    """For each user, how many items could have been listed."""
    notes: dict[str, int]
    curves: list[list[float]]
    epochs: list[int]
    share: float = 1
    """Below 1, its users are a sample: this share of the window's recipients."""
    calibration: Calibration | None = None


def save_pool(entry: Entry, pool: Pool, about: Mapping[str, object]) -> None:
    arrays = pool.candidates.to_arrays() | grouped("baselines", pool.baselines)
    entry.write(
        {**about, **{name: getattr(pool, name) for name in _PLAIN_FIELDS}},
        pool=arrays | {"fallback": pool.fallback, "eligible": pool.eligible},
        ids=pack_text({"user_ids": pool.index.user_ids, "item_ids": pool.index.item_ids}),
    )


def delete_outdated(dataset: Dataset, series: str, in_use: Collection[Entry]) -> None:
    """The windows that this series of backtests made of a shorter log, and has now left behind."""
    for entry in dataset.store.entries(FOLDER):
        if entry.key.startswith(series) and entry not in in_use:
            with suppress(RecuncError):
                about = entry.about()
                if about["dataset"] == dataset.name and about["data"] != dataset.fingerprint:
                    entry.delete()


def load_pool(entry: Entry) -> Pool:
    with entry.reading():
        about, arrays = entry.about(), entry.arrays("pool")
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
    entry.about()
    candidates = Candidates.from_arrays(pool.candidates.to_arrays() | entry.arrays("chances"))
    calibration = Calibration.from_arrays(entry.arrays("calibration"))
    return replace(pool, candidates=candidates, calibration=calibration)
