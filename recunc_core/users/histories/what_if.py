"""One user of a run with another history: what their list would be, and why it has an item."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from recunc_core.arrays import NO_ITEM, Array, Arrays, Matrix, row_items
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.metrics import find_hits
from recunc_core.present.numbers import counted
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.candidates import Candidates, Recommendations
from recunc_core.uncertainty.features import Pairs, features_of
from recunc_core.users.histories.members import Members
from recunc_core.users.histories.model import (
    as_ones,
    as_rows,
    best_items,
    eigenvalues_from,
    without,
)

NOTHING = np.zeros(0, int)
RIVALS = 10
"""So many items below a list, and those in it, could overtake a listed item."""
MOST_PRUNED = 40
"""Each item of a set this small is put back in turn, to see whether it is really needed."""


@dataclass(frozen=True, eq=False)
class WhatIf:
    """Changes one user's trained scores by as much as folding in says that a change would."""

    run: Run
    members: Members
    user: int

    def list_after(self, add: Array, remove: Array) -> Recommendations:
        """Return the user's list, with the run's own chances and badges, after a change."""
        run = self.run
        if "supplied" in run.lists.features and not run.calibration:
            raise RecuncError(
                "This uncertainty is known only for the run's own lists. To change a history, "
                f"use {option('estimator', 'calibrated')}."
            )
        self._require_in_history(add, remove)
        history = self._changed(add, remove)
        excluded = self._excluded(add)
        changes = self._changes(history)
        by_member = self._trained + changes
        scores = by_member.mean(axis=0, keepdims=True)
        items = best_items(without(scores, excluded), self._tie_breaker, run.spec.k)
        stored = run.lists.of_user(self.user)

        outputs: Arrays = {"score": np.where(items == NO_ITEM, np.nan, scores[0, items])}
        if "eigenvalue" in stored.features:
            before = eigenvalues_from(self._history, self._folded[:1])
            after = eigenvalues_from(history, self._folded[:1] + changes[:1])
            outputs["eigenvalue"] = stored.features["eigenvalue"][0] + after - before
        if len(by_member) > 1:
            member_scores = by_member.T[items].astype(float)
            is_raw = run.spec.sampling.variance_scale != "probability"
            outputs["member_scores"] = member_scores if is_raw else expit(member_scores)
        if run.calibration:
            outputs |= self.members.model.opinions.on(as_ones(history), excluded, items)
        supports = np.array([history.nnz]), run.item_support
        candidates = Candidates(
            items=items,
            scores=outputs["score"].astype(np.float32),
            features=features_of(Pairs(NOTHING, items, *supports, None, outputs, run.spec.k)),
            users=np.array([self.user]),
            hits=find_hits(items, self.members.split.test[[self.user]]),
            scored=stored.scored,
        )
        if run.calibration:
            assert stored.splines_used is not None
            # These are the splines that did not learn from this user's outcomes.
            own = run.calibration.splines[stored.splines_used[0, 0]]
            candidates = Calibration([own]).applied_to(candidates)
        return replace(self._measured(candidates), badge_thresholds=run.lists.badge_thresholds)

    def why(self, item: int) -> pd.DataFrame:
        """Return what each history item adds to an item's score, and which ones it needs."""
        index = self.members.split.data
        history = self._history.indices
        contributions = self._contributions(np.array([item]))[:, 0]
        is_listed = item in self.run.lists.items[self.user]
        needed = self._needed(item) if is_listed else NOTHING
        table = pd.DataFrame(
            {
                "item": index.item_ids[history],
                "title": index.item_names[history],
                "contribution": contributions,
                "needed": np.isin(history, needed),
            }
        ).sort_values("contribution", ascending=False, kind="stable", ignore_index=True)
        if not is_listed:
            summary = "It is not in the list, so no history item is needed to keep it there."
        elif len(needed):
            summary = f"Without {counted(len(needed), 'item')} of the history, it leaves the list."
        else:
            summary = "No set of history items was found without which it leaves the list."
        table.attrs["summary"] = summary
        return table

    def _needed(self, item: int) -> Array:
        """Find a few history items whose removal takes the item out of the list, by trying it."""

        def leaves(removed: Array) -> bool:
            return item not in self._best(removed, self.run.spec.k)

        suspects, too_few = NOTHING, 0
        while not leaves(suspects):
            more = self._suspects(item, suspects)[: 1 + len(suspects) // 2]
            if not len(more):
                return NOTHING
            too_few = len(suspects)
            suspects = np.append(suspects, more)
        enough = len(suspects)
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (too_few, middle) if leaves(suspects[:middle]) else (middle, enough)
        needed = suspects[:enough]
        if len(needed) <= MOST_PRUNED:
            for spare in needed[::-1]:
                if leaves(needed[needed != spare]):
                    needed = needed[needed != spare]
        return np.asarray(needed)

    def _suspects(self, item: int, removed: Array) -> Array:
        """Order the other history items by how much more they add to the item than its rivals."""
        k = self.run.spec.k
        ranking = self._best(removed, k + 1 + RIVALS)
        rivals = ranking[np.flatnonzero(ranking == item)[0] + 1 :]
        rivals = rivals[rivals != NO_ITEM]
        if not len(rivals):
            return NOTHING
        contributions = self._contributions(np.append(item, rivals))
        leads = contributions[:, 0] - contributions[:, 1:].mean(axis=1)
        suspects = self._history.indices[np.argsort(-leads, kind="stable")]
        # An empty history would explain nothing, so the last item always stays.
        return np.asarray(suspects[~np.isin(suspects, removed)][:-1])

    def _best(self, remove: Array, count: int) -> Array:
        scores = (self._trained + self._changes(self._changed(NOTHING, remove))).mean(axis=0)
        open_scores = without(scores[None], self._excluded(NOTHING))
        return np.asarray(best_items(open_scores, self._tie_breaker, count)[0])

    def _measured(self, candidates: Candidates) -> Recommendations:
        estimator = self.run.spec.estimator_type
        if not estimator.needs_ratings:
            return estimator.applied_to(candidates)
        # An added item has no rating, so an estimator that reads ratings keeps the user's own.
        return estimator.applied_to(candidates, self.members.split.of_users(np.array([self.user])))

    def _require_in_history(self, add: Array, remove: Array) -> None:
        ids = self.members.split.data.item_ids
        for item in np.setdiff1d(remove, self._history.indices):
            raise RecuncError(
                f"Item '{ids[item]}' cannot be removed: it is not among this user's training items."
            )
        for item in np.intersect1d(add, remove):
            raise RecuncError(f"Item '{ids[item]}' is both added and removed. Keep one.")

    def _changed(self, add: Array, remove: Array) -> Matrix:
        history = self._history
        is_kept = ~np.isin(history.indices, remove)
        new = np.setdiff1d(add, history.indices)
        weights = np.append(history.data[is_kept], np.full(len(new), self.members.usual_weight))
        return as_rows([np.append(history.indices[is_kept], new)], history.shape[1], weights)

    def _excluded(self, add: Array) -> Matrix:
        """A removed item is not offered either: it would only crowd out what the user may lack."""
        known = row_items(self.members.split.known, self.user)
        return as_rows([np.union1d(known, add)], self._history.shape[1])

    def _changes(self, history: Matrix) -> Array:
        """Return, for each member and item, how much this history would change the score."""
        return np.asarray(self._scales[:, None] * (self._fold(history) - self._folded))

    def _fold(self, history: Matrix) -> Array:
        return np.vstack([member.fold_in.score(history) for member in self.members.trained])

    def _contributions(self, items: Array) -> Array:
        parts = [each.fold_in.contributions(self._history, items) for each in self.members.trained]
        return np.asarray(np.mean(self._scales[:, None, None] * parts, axis=0))

    @cached_property
    def _history(self) -> Matrix:
        return self.members.histories[[self.user]]

    @cached_property
    def _folded(self) -> Array:
        return self._fold(self._history)

    @cached_property
    def _own(self) -> Array:
        """Each member's scores for the user as trained."""
        return np.vstack([each.scores(self.user, self._history) for each in self.members.trained])

    @cached_property
    def _scales(self) -> Array:
        """For each member, the factor that brings its folded-in scores nearest to the trained.

        It is 1 where folding in is exact. An approximate one shrinks a short history's vector,
        and without this, removing all of that history would leave much of its effect.
        """
        squares = np.square(self._folded).sum(axis=1)
        products = (self._own * self._folded).sum(axis=1)
        return np.asarray(np.divide(products, squares, np.ones_like(squares), where=squares > 0))

    @cached_property
    def _stored(self) -> tuple[Array, Array]:
        """The items of the user's stored list, and their scores."""
        lists = self.run.lists
        listed = lists.listed[self.user]
        return lists.items[self.user, listed], lists.scores[self.user, listed]

    @cached_property
    def _trained(self) -> Array:
        """The same as `_own`, but such that their mean gives exactly the stored list."""
        items, stored = self._stored
        # Rounding, or a model of one's own that filters, could otherwise reorder the stored list.
        mean = self._own.mean(axis=0, dtype=float)
        wanted = np.minimum(mean, stored.min())
        wanted[items] = stored
        return np.asarray(self._own + (wanted - mean))

    @cached_property
    def _tie_breaker(self) -> Array:
        """Among equal scores, the stored list's order comes first, and then popularity."""
        order = self.run.item_support.copy()
        items, _ = self._stored
        order[items] = order.max() + len(items) - np.arange(len(items))
        return order


def compared(before: pd.DataFrame, after: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Mark the items that `left` the first list, and those that `entered` the second."""
    return (
        before.assign(left=~before["item"].isin(after["item"])),
        after.assign(entered=~after["item"].isin(before["item"])),
    )
