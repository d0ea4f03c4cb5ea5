"""Finished runs in the cache."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from recunc_core.arrays import Array, Arrays, group, grouped
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError
from recunc_core.evaluation.groups import user_uncertainty
from recunc_core.evaluation.metrics import APVariant, user_accuracy
from recunc_core.evaluation.reranking import Tradeoff
from recunc_core.evaluation.statistics import ranks
from recunc_core.evaluation.summary import Summary
from recunc_core.evaluation.forecast import Track
from recunc_core.specs import RunSpec, SplitSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Entry, Store
from recunc_core.store.lists import find_lists
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.listing import Listing
from recunc_core.uncertainty.promise import WITHHOLD, ThresholdCounts, Withhold

FOLDER = "runs"


class RunRecord(BaseModel, frozen=True):
    """What the comparison pages need. It is the entry's manifest, so reading it is quick."""

    spec: RunSpec
    summary: Summary
    tradeoffs: list[Tradeoff]
    notes: dict[str, int]
    """Counts of what could not be used, by reason."""
    curves: list[list[float]]
    """Each member's validation MAP@5 by epoch."""
    epochs: list[int]
    """The epoch that each member's weights come from."""
    seconds: float
    finished: float
    track: Track | None = None
    """Under the rolling protocol."""
    warnings: list[str] = []
    lists_name: str | None = Field(None, exclude=True)
    """What the outside lists are called, if they are still stored. Filled in on reading."""

    @property
    def member_curves(self) -> dict[str, list[float]]:
        return {f"Member {number}": curve for number, curve in enumerate(self.curves, 1)}


class PastWindow(NamedTuple):
    listing: Listing
    held_out: Array


@dataclass(frozen=True, eq=False)
class Run:
    """A run with its lists, which are the forecast if it has one. Browsing loads no model."""

    record: RunRecord
    listing: Listing
    held_out: Array
    """For each user, how many items there were to find."""
    user_support: Array
    item_support: Array
    extras: Arrays
    """The listed pairs' signals that do not follow from the lists and the supports."""
    quantiles: Arrays
    """Each signal's percentiles."""
    counts: dict[Withhold, ThresholdCounts]
    calibration: Calibration | None = None
    opinions: Array | None = None
    past: Sequence[PastWindow] = ()
    """Those of `record.track`."""
    fallback: Array | None = None
    """A forecast's items for a user of whom nothing is known."""

    @property
    def spec(self) -> RunSpec:
        return self.record.spec

    @property
    def judged(self) -> Sequence[PastWindow]:
        """The lists whose outcomes are known."""
        return self.past or [PastWindow(self.listing, self.held_out)]

    def names(self, dataset: Dataset) -> IdIndex:
        """A backtest's users and items include those that the filters drop in the end."""
        return dataset.events() if self.past else dataset.load()

    @cached_property
    def user_uncertainty(self) -> Array:
        return user_uncertainty(self.listing.uncertainty)

    @cached_property
    def certainty(self) -> Array:
        """The share of users who are less certain, counting equals as half."""
        return np.asarray((ranks(-self.user_uncertainty) - 0.5) / self.listing.listed[:, 0].sum())

    @cached_property
    def scored_by_certainty(self) -> Array:
        scored = np.flatnonzero(self.listing.listed[:, 0] * (1 if self.past else self.held_out))
        return scored[np.argsort(self.user_uncertainty[scored], kind="stable")]

    @cached_property
    def expected_hits(self) -> Array | None:
        chances = self.listing.chances
        return None if chances is None else np.asarray(np.nansum(chances, axis=1))

    def users(self, names: IdIndex, variant: APVariant = "hits") -> pd.DataFrame:
        """A row for every user. Accuracy is missing for those who are not scored.

        Over several windows, hits are summed, and AP and NDCG are averaged.
        """
        totals = pd.DataFrame(0.0, range(len(self.held_out)), ["lists", "hits", "ap", "ndcg"])
        for listing, held_out in self.judged:
            assert listing.hits is not None
            accuracy = user_accuracy(listing.hits, held_out, variant)
            found = listing.scored, listing.hits.sum(axis=1), accuracy["map"], accuracy["ndcg"]
            totals += np.column_stack(found)  # type: ignore[arg-type]
        totals = totals.where(totals["lists"] > 0)
        table = pd.DataFrame(
            {
                "user": names.user_ids,
                "history": self.user_support,
                "held_out": self.held_out,
                "uncertainty": self.user_uncertainty,
                "certainty": self.certainty,
                "hits": totals["hits"],
                "ap": totals["ap"] / totals["lists"],
                "ndcg": totals["ndcg"] / totals["lists"],
            }
        )
        if self.expected_hits is not None:
            table["expected_hits"] = self.expected_hits
        return table

    def to_arrays(self) -> Arrays:
        plain = {name: getattr(self, name) for name in _PLAIN if getattr(self, name) is not None}
        groups = {
            "extras": self.extras,
            "quantiles": self.quantiles,
            "calibration": self.calibration.to_arrays() if self.calibration else {},
        } | {f"counts.{side}": counts.to_arrays() for side, counts in self.counts.items()}
        for number, window in enumerate(self.past):
            groups[f"past.{number}"] = window.listing.to_arrays() | {"held_out": window.held_out}
        arrays = self.listing.to_arrays() | plain
        for name, members in groups.items():
            arrays |= grouped(name, members)
        return arrays

    @classmethod
    def from_arrays(cls, record: RunRecord, arrays: Arrays) -> Self:
        calibration = group("calibration", arrays)
        counts = {side: group(f"counts.{side}", arrays) for side in WITHHOLD}
        past = [
            group(f"past.{n}", arrays)
            for n in range(len(record.track.windows) if record.track else 0)
        ]
        return cls(
            record,
            Listing.from_arrays(arrays),
            extras=group("extras", arrays),
            quantiles=group("quantiles", arrays),
            counts={side: ThresholdCounts(**found) for side, found in counts.items() if found},
            calibration=Calibration.from_arrays(calibration) if calibration else None,
            past=[PastWindow(Listing.from_arrays(each), each["held_out"]) for each in past],
            **{name: arrays[name] for name in _PLAIN if name in arrays},
        )


_PLAIN = ("held_out", "user_support", "item_support", "opinions", "fallback")


def run_entry(store: Store, spec: RunSpec) -> Entry:
    return store.entry(FOLDER, spec.run_id)


def read_record(entry: Entry) -> RunRecord:
    with entry.reading():
        record = RunRecord.model_validate(entry.about())
        key = record.spec.model_settings.lists_key
    with suppress(RecuncError):
        if key:
            return record.model_copy(update={"lists_name": find_lists(entry.store, key).name})
    return record


def find_record(store: Store, spec: RunSpec) -> RunRecord | None:
    """None where there is no such run; an error where it is damaged or of a newer format."""
    entry = run_entry(store, spec)
    return read_record(entry) if entry.exists() else None


def has_run(store: Store, spec: RunSpec) -> bool:
    with suppress(RecuncError):
        return find_record(store, spec) is not None
    return False


def finished_records(store: Store, specs: list[RunSpec]) -> list[RunRecord]:
    return [read_record(run_entry(store, spec)) for spec in specs if has_run(store, spec)]


def load_run(store: Store, spec: RunSpec) -> Run:
    entry = run_entry(store, spec)
    with entry.reading():
        return Run.from_arrays(read_record(entry), entry.arrays("run"))


def save_run(store: Store, run: Run) -> None:
    run_entry(store, run.spec).write(run.record.model_dump(mode="json"), run=run.to_arrays())


def list_records(store: Store) -> list[RunRecord]:
    """The readable runs, oldest first."""
    records = []
    for entry in store.entries(FOLDER):
        with suppress(RecuncError):
            records.append(read_record(entry))
    return sorted(records, key=lambda record: record.finished)


def comparable_records(store: Store, split: SplitSpec, k: int) -> list[RunRecord]:
    return [r for r in list_records(store) if (r.spec.split, r.spec.k) == (split, k)]
