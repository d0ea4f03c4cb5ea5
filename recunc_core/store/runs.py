"""Finished runs in the cache."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel

from recunc_core.arrays import Array, Arrays
from recunc_core.data.interactions import Interactions
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import APVariant, K, user_accuracy
from recunc_core.evaluation.reranking import Tradeoff
from recunc_core.evaluation.summary import Summary
from recunc_core.models.ranking import Lists
from recunc_core.runs.listing import Listing
from recunc_core.specs import RunSpec, SplitSpec
from recunc_core.store.entries import Entry
from recunc_core.uncertainty.promise import Tally, Withhold, withholding_values

SHELF = "runs"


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


@dataclass(frozen=True, eq=False)
class Run:
    """A run with its lists. Browsing one loads no model."""

    record: RunRecord
    arrays: Arrays

    @property
    def spec(self) -> RunSpec:
        return self.record.spec

    @cached_property
    def listing(self) -> Listing:
        arrays = self.arrays
        return Listing(
            Lists(arrays["items"], arrays["scores"]),
            arrays["uncertainty"],
            arrays["cuts"],
            self.spec.method.gives_chances,
            arrays["hits"],
            arrays["held_out"] > 0,
        )

    @cached_property
    def scored_by_certainty(self) -> Array:
        scored = np.flatnonzero(self.arrays["held_out"])
        return scored[np.argsort(self.arrays["user_uncertainty"][scored], kind="stable")]

    @cached_property
    def expected_hits(self) -> Array:
        """On a calibrated run."""
        return np.asarray(np.nansum(1 - self.arrays["uncertainty"][:, :K], axis=1))

    def group(self, name: str) -> Arrays:
        """The arrays stored as `name.<something>`."""
        named = ((key.partition("."), values) for key, values in self.arrays.items())
        return {rest: values for (first, _, rest), values in named if first == name}

    def tally(self, withhold: Withhold) -> Tally:
        return Tally(**self.group(f"tally_{withhold}"))

    def withholding_values(self, withhold: Withhold, users: slice = slice(None)) -> Array:
        """What the promise's threshold is compared with."""
        values = self.arrays.get("frozen", self.arrays["uncertainty"])
        return withholding_values(values[users], withhold)

    def shown_to(self, user: int, threshold: float, withhold: Withhold) -> Array:
        return np.asarray(self.withholding_values(withhold, slice(user, user + 1))[0] <= threshold)

    def users(self, data: Interactions, variant: APVariant = "hits") -> pd.DataFrame:
        """A row for every user. Accuracy is missing for those who are not scored."""
        hits, held_out = self.arrays["hits"][:, :K], self.arrays["held_out"]
        uncertainty = self.arrays["user_uncertainty"]
        accuracy = user_accuracy(hits, held_out, variant)
        measured = {"hits": hits.sum(axis=1), "ap": accuracy["map"], "ndcg": accuracy["ndcg"]}
        table = pd.DataFrame(
            {
                "user": data.user_ids,
                "history": self.arrays["user_support"],
                "held_out": held_out,
                "uncertainty": uncertainty,
                "certainty": self.arrays["certainty"],
                **{name: np.where(held_out > 0, v, np.nan) for name, v in measured.items()},
            }
        )
        if self.spec.method.gives_chances:
            table["expected_hits"] = self.expected_hits
        return table


def run_entry(spec: RunSpec) -> Entry:
    return Entry.at(SHELF, spec.run_id)


def read_record(entry: Entry) -> RunRecord:
    with entry.reading():
        return RunRecord.model_validate(entry.about())


def find_record(spec: RunSpec) -> RunRecord | None:
    """None where there is no such run; an error where it is damaged or of a newer format."""
    entry = run_entry(spec)
    return read_record(entry) if entry.exists() else None


def has_run(spec: RunSpec) -> bool:
    with suppress(RecuncError):
        return find_record(spec) is not None
    return False


def finished_records(specs: list[RunSpec]) -> list[RunRecord]:
    return [read_record(run_entry(spec)) for spec in specs if has_run(spec)]


def load_run(spec: RunSpec) -> Run:
    entry = run_entry(spec)
    return Run(read_record(entry), entry.arrays("run"))


def save_run(run: Run) -> None:
    run_entry(run.spec).write(run.record.model_dump(mode="json"), run=run.arrays)


def list_records(split: SplitSpec | None = None) -> list[RunRecord]:
    """The readable runs, oldest first; or only those on one split."""
    records = []
    for entry in Entry.all_on(SHELF):
        with suppress(RecuncError):
            records.append(read_record(entry))
    chosen = [record for record in records if split in (None, record.spec.split)]
    return sorted(chosen, key=lambda record: record.finished)
