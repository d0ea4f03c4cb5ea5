"""The papers' protocols: hide a part of the past, and ask whether the lists find it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from recunc_core.arrays import Matrix, row_lengths
from recunc_core.calibration.base import Calibrator
from recunc_core.calibration.cross_fitted import FEWEST_USERS, CrossFitted
from recunc_core.candidates import Recommendations
from recunc_core.data.folds import Fold
from recunc_core.data.ids import IdIndex
from recunc_core.data.splits import Split
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.reranking import tradeoffs
from recunc_core.models.ranking import Lists
from recunc_core.runs.auditing import hindsight_in_split
from recunc_core.runs.candidates import make_pool, recipients
from recunc_core.runs.members import fit_missing, members_of, restore
from recunc_core.runs.protocols.base import EvaluationProtocol, Selected
from recunc_core.store.lists import find_lists
from recunc_core.store.pools import Pool
from recunc_core.store.splits import heldout_counts, open_split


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
