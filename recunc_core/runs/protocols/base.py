"""What the pipeline asks of a protocol."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

from recunc_core.arrays import Array, Arrays, Matrix, row_lengths
from recunc_core.calibration.base import Calibrator
from recunc_core.calibration.buyers import Buyers
from recunc_core.candidates import Recommendations
from recunc_core.data.folds import Fold
from recunc_core.data.ids import IdIndex
from recunc_core.evaluation.badges import badge_thresholds
from recunc_core.evaluation.metrics import find_hits
from recunc_core.progress import Reporter
from recunc_core.runs.executors import Compute
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Entry
from recunc_core.store.pools import Pool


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
