"""What the pipeline asks of a protocol, and the papers' protocols, which have one split."""

from abc import ABC, abstractmethod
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
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.fitting import fit_missing, members_of, restore
from recunc_core.pipeline.outside import hindsight_in_split
from recunc_core.pipeline.pools import Pool, make_pool, recipients
from recunc_core.progress import Reporter, silent
from recunc_core.shop.forecast.buyers import Buyers
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import Entry
from recunc_core.storage.outside import find_lists, heldout_counts, open_split
from recunc_core.uncertainty.calibration import FEWEST_USERS, Calibrator, CrossFitted
from recunc_core.uncertainty.candidates import Recommendations


class Selected(NamedTuple):
    """One fold's lists, in its own rows and columns."""

    lists: Recommendations
    baseline_hits: Arrays
    pool: Pool

    def slimmed(self) -> "Selected":
        """With only what evaluation needs. A backtest's pools would not all fit in memory."""
        support = {"user_support": self.lists.features["user_support"]}
        lists = replace(self.lists.without_features(), features=support)
        return Selected(lists, self.baseline_hits, replace(self.pool, candidates=lists))

    @classmethod
    def joined(cls, parts: Sequence["Selected"]) -> "Selected":
        """The parts of a forecast's users, in order. It has no outcomes, so no baselines' hits."""
        if len(parts) == 1:
            return parts[0]
        lists, pools = Recommendations.stacked([p.lists for p in parts]), [p.pool for p in parts]
        user_ids = pools[0].index.user_ids.append([pool.index.user_ids for pool in pools[1:]])
        pool = replace(
            pools[0],
            index=replace(pools[0].index, user_ids=user_ids),
            candidates=type(pools[0].candidates).stacked([pool.candidates for pool in pools]),
        )
        return cls(replace(lists, badge_thresholds=badge_thresholds(lists.uncertainty)), {}, pool)


@dataclass(frozen=True)
class EvaluationProtocol(ABC):
    """Its folds are numbered from 0, oldest first."""

    dataset: Dataset
    spec: RunSpec
    compute: Compute
    tell: Reporter
    scores_everybody: ClassVar[bool]
    """Otherwise, a user who has nothing to find is not scored."""

    @property
    @abstractmethod
    def index(self) -> IdIndex:
        """The run's rows and columns. A fold's are some of these, in the same order."""

    @property
    def evaluated(self) -> Sequence[int]:
        """The folds that get lists. The last one's are those to browse."""
        return [0]

    @property
    def reported(self) -> Sequence[int]:
        """Those whose lists are judged."""
        return [0]

    @property
    def in_stock(self) -> Array | None:
        """Marks the only items of `index` that may be selected."""
        return None

    @abstractmethod
    def require_workable(self) -> None:
        """Refuse, before any training, what has too little data."""

    @abstractmethod
    def fold(self, number: int) -> Fold: ...

    @abstractmethod
    def test_pairs(self, number: int, index: IdIndex) -> Matrix | None:
        """What is to be found; None where that has yet to happen."""

    def prepare(self, numbers: Sequence[int]) -> None:  # noqa: B027
        """These folds' pools will be asked for, and can be made side by side."""

    @abstractmethod
    def pool(self, number: int) -> Pool: ...

    @abstractmethod
    def calibrator(self, number: int, pool: Pool) -> Calibrator | None:
        """None where there is nothing to learn from yet."""

    def delete_outdated(self) -> None:  # noqa: B027
        """What earlier runs of this request stored, and no later one will need."""

    def spend(self, number: int, pool: Pool) -> Array | None:
        """The revenue to expect of each candidate if it is a hit, where that can be said."""
        return None

    def buyers(self, number: int, fold: Selected) -> Buyers | None:
        """Who will buy anything, where that can be said."""
        return None

    def parts(self, number: int, pool: Pool) -> Iterator[tuple[int, Pool]]:
        """Pools for all the users who need lists, with their positions, in any order."""
        yield 0, pool

    def chances_entry(self, number: int) -> Entry | None:
        """Where the fold's chances are kept for other runs."""
        return None

    def restocked(self) -> "EvaluationProtocol":
        """With pools of items in stock alone."""
        return self

    @abstractmethod
    def findings(
        self, folds: Mapping[int, Selected], unrestricted: Mapping[int, Selected]
    ) -> dict[str, Any]:
        """The fields of the run's record that are this protocol's own."""

    def judged_pool(self, number: int) -> Pool:
        """With its hits, where those are known."""
        pool = self.pool(number)
        if (wanted := self.test_pairs(number, pool.index)) is None:
            return pool
        has_list = pool.candidates.listed[:, 0]
        counts = row_lengths(wanted) * has_list
        judged = replace(
            pool.candidates,
            hits=find_hits(pool.candidates.items, wanted),
            test_counts=counts,
            scored=has_list if self.scores_everybody else counts > 0,
        )
        return replace(pool, candidates=judged)


class OneSplit(EvaluationProtocol):
    scores_everybody = False

    @cached_property
    def split(self) -> Split:
        return open_split(self.dataset, self.spec.split)

    @property
    def index(self) -> IdIndex:
        return self.split.data

    def require_workable(self) -> None:
        users = np.count_nonzero(row_lengths(self.split.test) * recipients(self.spec, self.fold(0)))
        if not users:
            raise TooLittleDataError(
                "The data is too small for this protocol: no user has both a history and an item "
                "to hold out. Under holdout a user needs 3 items; leave-one-out needs 2."
            )
        if self.spec.has_chances and users < FEWEST_USERS:
            raise TooLittleDataError(
                f"There are too few users or hits to calibrate: this protocol can score {users} "
                f"users, where {FEWEST_USERS} are needed. Choose another protocol, or another "
                "estimator, such as score."
            )

    def fold(self, number: int) -> Fold:
        return Fold(self.split, self.split.known)

    def test_pairs(self, number: int, index: IdIndex) -> Matrix:
        return self.split.test

    def pool(self, number: int) -> Pool:
        """The members are cached, and ranking again is quick."""
        members = members_of(self.dataset.store, self.spec, self.split)
        fitted = fit_missing(members, self.compute, self.tell)
        models = restore(members, fitted, self.compute)
        pool = make_pool(self.spec, self.fold(number), fitted, models, self.tell)
        if not (pool.candidates.listed[:, 0] * row_lengths(self.split.test)).any():
            raise TooLittleDataError(
                "No user with held-out items has a list. Check that the lists were made for this "
                "split."
            )
        return pool

    def calibrator(self, number: int, pool: Pool) -> Calibrator:
        return CrossFitted(self.spec.k, self.spec.seed)

    def findings(
        self, folds: Mapping[int, Selected], unrestricted: Mapping[int, Selected]
    ) -> dict[str, Any]:
        (lists, _, pool), split, k = folds[0], self.split, self.spec.k
        deep, listed, key = pool.candidates, lists.listed, self.spec.model_settings.lists_key
        assert isinstance(deep, Recommendations)
        notes = heldout_counts(self.dataset.store, self.spec.split.protocol) | {
            "users with held-out items but no list": np.count_nonzero(
                row_lengths(split.test) * ~listed[:, 0]
            ),
            f"lists shorter than {k}": np.count_nonzero(listed[:, 0] & ~listed[:, -1]),
        }
        ranked, outside = (
            Lists(deep.items, deep.scores),
            key and find_lists(self.dataset.store, key),
        )
        return {
            "notes": notes,
            "tradeoffs": tradeoffs(
                ranked, k, deep.uncertainty, *deep.outcomes[:2], split.item_support
            ),
            "warnings": hindsight_in_split(outside, split, lists) if outside else [],
        }


PROTOCOL_TYPES: dict[str, type[EvaluationProtocol]] = {}
"""By name, the protocols that are not one split. The shop adds its backtest."""


def protocol_of(
    dataset: Dataset, spec: RunSpec, compute: Compute | None = None, tell: Reporter = silent
) -> EvaluationProtocol:
    kind = PROTOCOL_TYPES.get(spec.split.protocol, OneSplit)
    return kind(dataset, spec, compute or Compute(), tell)


PLENTY = 500_000
"""So many interactions are enough, and slow to split."""


def obstacle_to(dataset: Dataset, spec: RunSpec) -> str | None:
    """Why training would be of no use."""
    try:
        if dataset.interactions <= PLENTY:
            protocol_of(dataset, spec).require_workable()
    except TooLittleDataError as error:
        return error.message
    return None
