"""What the pipeline asks of a protocol, as the papers' protocols answer it: with one split."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from recunc_core.arrays import Array, Arrays, Matrix, row_lengths
from recunc_core.data.ids import IdIndex
from recunc_core.data.splits import Fold, Split
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.badges import badge_thresholds
from recunc_core.evaluation.metrics import find_hits
from recunc_core.evaluation.reranking import tradeoffs
from recunc_core.models.ranking import Lists
from recunc_core.pipeline.executors import Compute, Device
from recunc_core.pipeline.fitting import (
    FitTask,
    fit_missing,
    members_of,
    restore,
    with_estimate,
)
from recunc_core.pipeline.mixing import chosen_by_chance
from recunc_core.pipeline.outside import hindsight_in_split
from recunc_core.pipeline.pools import Pool, make_pool, recipients
from recunc_core.progress import Reporter, silent
from recunc_core.specs import ModelSpec, RunSpec, SplitSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.outside import find_lists, heldout_counts, open_split
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.calibration import FEWEST_USERS, cross_fitted
from recunc_core.uncertainty.candidates import Recommendations

PLENTY = 500_000
"""So many interactions are enough for any protocol, and slow to split."""


class Selected(NamedTuple):
    """One fold's lists, in its own rows and columns."""

    lists: Recommendations
    baseline_hits: Arrays
    pool: Pool

    def slimmed(self) -> "Selected":
        """Keep only what evaluation needs. A backtest's pools would not all fit in memory."""
        support = {"user_support": self.lists.features["user_support"]}
        lists = replace(self.lists.without_features(), features=support)
        return Selected(lists, self.baseline_hits, replace(self.pool, candidates=lists))

    @classmethod
    def joined(cls, by_position: dict[int, "Selected"]) -> "Selected":
        """Join the parts of a fold's users. It empties the dict, to give their memory back."""
        parts = [by_position.pop(position) for position in sorted(by_position)]
        if len(parts) == 1:
            return parts[0]
        first, *others = (part.pool for part in parts)
        user_ids = first.index.user_ids.append([pool.index.user_ids for pool in others])
        pool = replace(
            first,
            index=replace(first.index, user_ids=user_ids),
            candidates=first.candidates.stacked([part.pool.candidates for part in parts]),
        )
        lists = Recommendations.stacked([part.lists for part in parts])
        # Only a forecast comes in parts. It has no outcome yet, and so no baselines' hits.
        return cls(replace(lists, badge_thresholds=badge_thresholds(lists.uncertainty)), {}, pool)


@dataclass(frozen=True)
class EvaluationProtocol:
    """What is known when lists are made, and what they should find. Folds count from 0.

    This one hides a part of each history, which gives one fold. A protocol with other folds
    overrides every method that reads `split`.
    """

    dataset: Dataset
    spec: RunSpec
    compute: Compute
    progress: Reporter
    default_model: ClassVar[str] = "itemknn"
    scores_everybody: ClassVar[bool] = False
    """If not, a user who has nothing to find is not scored."""

    @cached_property
    def split(self) -> Split:
        return open_split(self.dataset, self.spec.split)

    @property
    def index(self) -> IdIndex:
        """The run's users and items. A fold's are some of these, in the same order."""
        return self.split.data

    @property
    def _has_test_items(self) -> Array:
        return row_lengths(self.split.test) > 0

    def require_workable(self) -> None:
        """Refuse too little data, before any training."""
        users = np.count_nonzero(self._has_test_items & recipients(self.spec, self.fold(0)))
        if not users:
            raise TooLittleDataError(
                "The data is too small for this protocol: no user has both a history and an item "
                "to hold out. Under holdout a user needs 3 items; leave-one-out needs 2, and "
                "leave-five-out 10."
            )
        if self.spec.has_chances and users < FEWEST_USERS:
            raise TooLittleDataError(
                f"There are too few users or hits to calibrate: this protocol can score {users} "
                f"users, where {FEWEST_USERS} are needed. Choose another protocol, or another "
                "estimator, such as score."
            )

    def fold(self, number: int) -> Fold:
        """Return what the model may know."""
        return Fold(self.split, self.split.known)

    def test_pairs(self, number: int, index: IdIndex) -> Matrix | None:
        """Return what is to be found, or None where that has yet to happen."""
        return self.split.test

    def pool(self, number: int) -> Pool:
        """Fit the model, and rank each user's candidates."""
        members = members_of(self.dataset.store, self.spec, self.split)
        fitted = fit_missing(members, self.compute, self.progress)
        models = restore(members, fitted, self.compute)
        pool = make_pool(self.spec, self.fold(number), fitted, models, self.progress)
        if not (pool.candidates.listed[:, 0] & self._has_test_items).any():
            raise TooLittleDataError(
                "No user with held-out items has a list. Check that the lists were made for this "
                "split."
            )
        candidates = with_estimate(
            pool.candidates, members[0], models[0], fitted[0].epochs, self.compute
        )
        return replace(pool, candidates=candidates)

    def with_chances(self, number: int, pool: Pool) -> Pool | None:
        """Calibrate the pool, or return None if there is nothing to learn from yet."""
        calibrate = chosen_by_chance if self.spec.is_mix else cross_fitted
        candidates, calibration = calibrate(pool.candidates, self.spec.k, self.spec.seed)
        return replace(pool, candidates=candidates, calibration=calibration)

    def findings(
        self, folds: Mapping[int, Selected], unrestricted: Mapping[int, Selected]
    ) -> dict[str, Any]:
        """Return the fields of the run's record that are this protocol's own."""
        store = self.dataset.store
        k = self.spec.k
        lists = folds[0].lists
        has_list = lists.listed[:, 0]
        notes = heldout_counts(store, self.spec.split.protocol)
        notes["users with held-out items but no list"] = int(
            np.sum(self._has_test_items & ~has_list)
        )
        notes[f"lists shorter than {k}"] = int(np.sum(has_list & ~lists.listed[:, -1]))

        pool = folds[0].pool.candidates
        assert isinstance(pool, Recommendations)
        hits, test_counts, _ = pool.outcomes
        ranked = Lists(pool.items, pool.scores)
        support = self.split.item_support
        warnings = []
        if lists_key := self.spec.model_settings.lists_key:
            warnings = hindsight_in_split(find_lists(store, lists_key), self.split, lists)
        return {
            "notes": notes,
            "tradeoffs": tradeoffs(ranked, k, pool.uncertainty, hits, test_counts, support),
            "warnings": warnings,
        }

    @classmethod
    def tuning_task(cls, dataset: Dataset, spec: ModelSpec, device: Device) -> FitTask:
        """Return a fit whose validation pairs judge a study's trials."""
        split = open_split(dataset, spec.split)
        return FitTask.on(Fold(split, split.known), spec, device, validated=True)

    @property
    def evaluated(self) -> Sequence[int]:
        """The folds that get lists. The last one's are those to browse."""
        return [0]

    @property
    def reported(self) -> Sequence[int]:
        """The folds whose lists are judged."""
        return [0]

    def in_stock(self, index: IdIndex) -> Array | None:
        """Mark the only items that may be selected, if there is a stock."""
        return None

    def restocked(self) -> "EvaluationProtocol":
        """Return the same protocol, with pools of the items in stock alone."""
        return self

    def prepare(self, numbers: Sequence[int]) -> None:
        """Make these folds' pools side by side, where that is quicker than one by one."""

    def parts(self, number: int, pool: Pool) -> Iterator[tuple[int, Pool]]:
        """Yield pools for all the users who need lists, with their positions, in any order."""
        yield 0, pool

    def completed(self, run: Run, number: int, last: Selected) -> Run:
        """Add to a run what only this protocol knows of its last fold."""
        return run

    def delete_outdated(self) -> None:
        """Delete what earlier runs of this request stored, and no later one will need."""

    def judged_pool(self, number: int) -> Pool:
        """Return the pool with its hits, where those are known."""
        pool = self.pool(number)
        test_pairs = self.test_pairs(number, pool.index)
        if test_pairs is None:
            return pool
        has_list = pool.candidates.listed[:, 0]
        counts = np.where(has_list, row_lengths(test_pairs), 0)
        judged = replace(
            pool.candidates,
            hits=find_hits(pool.candidates.items, test_pairs),
            test_counts=counts,
            scored=has_list if self.scores_everybody else counts > 0,
        )
        return replace(pool, candidates=judged)


PROTOCOL_TYPES: dict[str, type[EvaluationProtocol]] = {}
"""By name, the protocols that are not one split. The shop adds its backtest."""


def protocol_type(split: SplitSpec) -> type[EvaluationProtocol]:
    return PROTOCOL_TYPES.get(split.protocol, EvaluationProtocol)


def protocol_of(
    dataset: Dataset, spec: RunSpec, compute: Compute | None = None, progress: Reporter = silent
) -> EvaluationProtocol:
    return protocol_type(spec.split)(dataset, spec, compute or Compute(), progress)


def obstacle_to(dataset: Dataset, spec: RunSpec) -> str | None:
    """Return why this run cannot work on this data, if that can be told before training."""
    try:
        if dataset.interactions <= PLENTY:
            protocol_of(dataset, spec).require_workable()
    except TooLittleDataError as error:
        return error.message
    return None
