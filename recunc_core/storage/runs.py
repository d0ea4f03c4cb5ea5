"""Finished runs in the cache."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile

import numpy as np
from pydantic import BaseModel, Field

from recunc_core.arrays import Array, Arrays, group, grouped
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import Measures
from recunc_core.evaluation.reranking import Tradeoff
from recunc_core.evaluation.statistics import ranks, user_uncertainty
from recunc_core.evaluation.summary import Summary, WithinLists, within_lists
from recunc_core.shop.forecast.buyers import Buyers
from recunc_core.shop.forecast.record import Forecast
from recunc_core.specs import RunSpec, SplitSpec
from recunc_core.storage.entries import Entry, Store, readable
from recunc_core.storage.estimates import find_estimate
from recunc_core.storage.outside import find_lists
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.candidates import Candidates, Recommendations
from recunc_core.uncertainty.estimators import ESTIMATORS
from recunc_core.uncertainty.ranges import HitRanges

FOLDER = "runs"
ENOUGH_LISTS = 20_000


class RunRecord(BaseModel, frozen=True):
    """A run's figures without its lists. It is the entry's manifest, so reading it is quick."""

    spec: RunSpec
    summary: Summary
    forecast: Forecast | None = None
    """Only a run with a horizon has one."""
    tradeoffs: list[Tradeoff] = []
    notes: dict[str, int]
    """Counts of what could not be used, by reason."""
    warnings: list[str] = []
    curves: list[list[float]]
    """Each member's validation MAP@5 by epoch."""
    epochs: list[int]
    """The epoch that each member's weights come from."""
    seconds: float
    finished: float
    made_on: str = ""
    """The name of the dataset that it was run on. Another with the same pairs shares the run."""
    lists_name: str | None = Field(None, exclude=True)
    """What the outside lists are called, if they are still stored. Filled in on reading."""
    estimator_name: str | None = Field(None, exclude=True)
    """What the user's own estimator is called. Filled in on reading."""
    has_pool: bool = Field(True, exclude=True)
    """Runs of cache formats 1 and 2 kept only their lists. Filled in on reading."""

    @property
    def is_outdated(self) -> bool:
        """Whether the same request would now be run anew. An outdated run still opens."""
        return not self.has_pool or self.spec != self.spec.revised(self.spec.genres)

    @property
    def estimator_label(self) -> str:
        """The estimator's name for people, which may be the user's own text."""
        return self.estimator_name or self.spec.estimator_type.label

    @property
    def member_curves(self) -> dict[str, list[float]]:
        return {f"Member {number}": curve for number, curve in enumerate(self.curves, 1)}


@dataclass(frozen=True, eq=False)
class Run:
    """A run with its lists. Browsing it loads no model."""

    record: RunRecord
    lists: Recommendations
    """The last fold's lists: the forecast, if there is one."""
    judged: Sequence[Recommendations]
    """The lists of each reported fold, with their hits."""
    calibration: Calibration | None
    fallback: Array
    """The items for a user of whom nothing is known."""
    buyers: Buyers | None = None
    """In a backtest: who will buy anything in the window of `lists`."""

    @property
    def spec(self) -> RunSpec:
        return self.record.spec

    @cached_property
    def user_support(self) -> Array:
        return self.lists.features["user_support"][:, 0].astype(int)

    @cached_property
    def item_support(self) -> Array:
        return self.lists.features["item_support"].astype(int)

    @cached_property
    def user_uncertainty(self) -> Array:
        return user_uncertainty(self.lists.uncertainty)

    @cached_property
    def certainty(self) -> Array:
        """For each user, the share of users who are less certain, counting equals as half."""
        return np.asarray((ranks(-self.user_uncertainty) - 0.5) / self.lists.listed[:, 0].sum())

    @cached_property
    def users_by_certainty(self) -> Array:
        """The users who are scored, or will be, the most certain first."""
        users = np.flatnonzero(
            self.lists.listed[:, 0] if self.lists.scored is None else self.lists.scored
        )
        return users[np.argsort(self.user_uncertainty[users], kind="stable")]

    @cached_property
    def percentiles(self) -> Arrays:
        """Each feature's percentiles over the listed pairs."""
        some = self.sample(ENOUGH_LISTS)
        return {n: np.percentile(x[some.listed], range(101)) for n, x in some.pair_features.items()}

    def standing(self, feature: str, value: float) -> float:
        """Return the share of listed pairs with a lower value of a feature. Equals count half."""
        return float(np.mean(np.sign(value - self.percentiles[feature]) + 1) / 2)

    def sample(self, most: int) -> Recommendations:
        """Return at most so many of the lists, evenly spaced."""
        users = np.flatnonzero(self.lists.listed[:, 0])
        return self.lists.rows(users[:: 1 + len(users) // most])

    @cached_property
    def hit_ranges(self) -> HitRanges:
        return HitRanges.fit(self.judged)

    @cached_property
    def user_hit_ranges(self) -> tuple[Array, Array]:
        """The lowest and highest hits to expect of each user's list."""
        return self.hit_ranges.of(np.asarray(self.lists.chances))

    @cached_property
    def within_lists(self) -> WithinLists:
        if stored := self.record.summary.within_lists:
            return stored
        pooled = self._scored_arrays()
        return within_lists(
            pooled["hits"], pooled["test_counts"], pooled["uncertainty"], pooled.get("chances")
        )

    @cached_property
    def measures(self) -> Measures:
        pooled = self._scored_arrays()
        coverage = len(np.unique(self.lists.items[self.lists.listed])) / len(self.item_support)
        return Measures.of(pooled["hits"], pooled["test_counts"], pooled["uncertainty"], coverage)

    def _scored_arrays(self) -> Arrays:
        """Return the arrays of all folds' scored lists."""
        scored = [lists.rows(lists.outcomes[2]).to_arrays() for lists in self.judged]
        return {name: np.concatenate([each[name] for each in scored]) for name in scored[0]}


def run_entry(store: Store, spec: RunSpec) -> Entry:
    return store.entry(FOLDER, spec.run_id)


def read_record(entry: Entry) -> RunRecord:
    with entry.reading():
        record = RunRecord.model_validate(entry.about())
        lists_key = record.spec.model_settings.lists_key
        if record.spec.estimator not in ESTIMATORS:
            raise ValueError(f"there is no estimator {record.spec.estimator}")
    found: dict[str, object] = {"has_pool": (entry.path / "pool.npz").exists()}
    if lists_key:
        with suppress(RecuncError):  # a run outlives the lists that it was made from
            found["lists_name"] = find_lists(entry.store, lists_key).name
    if record.spec.sampling.estimate:
        with suppress(RecuncError):
            found["estimator_name"] = find_estimate(entry.store, record.spec.sampling.estimate).name
    return record.model_copy(update=found)


def find_record(store: Store, spec: RunSpec) -> RunRecord | None:
    """Return a run's record, or None. One that is damaged or of a newer format is an error."""
    entry = run_entry(store, spec)
    return read_record(entry) if entry.exists() else None


def has_run(store: Store, spec: RunSpec) -> bool:
    """Return whether the run is stored, readable and up to date."""
    with suppress(RecuncError):
        record = find_record(store, spec)
        return record is not None and not record.is_outdated
    return False


def finished_records(store: Store, specs: list[RunSpec]) -> list[RunRecord]:
    """Return each spec's run where there is one, or else the latest outdated run of its request."""
    records = list_records(store)
    exact = {record.spec.run_id: record for record in records}
    by_request = {record.spec.revised(None).run_id: record for record in records}
    found = [exact.get(spec.run_id) or by_request.get(spec.revised(None).run_id) for spec in specs]
    return [record for record in found if record]


def load_run(store: Store, spec: RunSpec) -> Run:
    entry = run_entry(store, spec)
    with entry.reading():
        record = read_record(entry)
        arrays = entry.arrays("run")
        lists = Recommendations.from_arrays(arrays)
        calibration = group("calibration", arrays)
        buyers = group("buyers", arrays)
        past = takewhile(bool, (group(f"past.{number}", arrays) for number in count()))
        return Run(
            record,
            lists,
            list(map(Recommendations.from_arrays, past)) or [lists],
            Calibration.from_arrays(calibration) if calibration else None,
            arrays.get("fallback", np.zeros(0, int)),
            Buyers(**buyers) if buyers else None,
        )


def load_run_pool(store: Store, spec: RunSpec) -> Recommendations:
    """Load the candidates that a run's lists were selected from."""
    entry = run_entry(store, spec)
    if entry.exists() and not (entry.path / "pool.npz").exists():
        raise RecuncError("This run is outdated, and has no spare candidates. Train it again.")
    return Recommendations.from_arrays(entry.arrays("pool"))


def save_run(store: Store, run: Run, pool: Candidates) -> None:
    arrays = run.lists.to_arrays() | {"fallback": run.fallback}
    arrays |= grouped("calibration", run.calibration.to_arrays() if run.calibration else {})
    arrays |= grouped("buyers", run.buyers._asdict() if run.buyers else {})
    for number, lists in enumerate(run.judged if run.record.forecast else ()):
        arrays |= grouped(f"past.{number}", lists.to_arrays())
    about = run.record.model_dump(mode="json")
    run_entry(store, run.spec).write(about, run=arrays, pool=pool.to_arrays())


def list_records(store: Store) -> list[RunRecord]:
    """Return the readable runs, oldest first."""
    return sorted(readable(store.entries(FOLDER), read_record), key=lambda record: record.finished)


def comparable_records(store: Store, split: SplitSpec, k: int) -> list[RunRecord]:
    return [r for r in list_records(store) if (r.spec.split, r.spec.k) == (split, k)]
