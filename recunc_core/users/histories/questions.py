"""Choosing the item whose yes or no would tell the model most about somebody."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.users.histories.model import HistoryModel, as_rows, best_items

ASKABLE = 300
"""A question is about one of this many popular items, unless all of those are ruled out."""
CANDIDATES = 100
"""The best items, which an answer should tell apart."""
LISTABLE = 2000
"""Those candidates come from this many popular items."""


@dataclass(frozen=True, eq=False)
class Questions:
    """Asks about the item whose yes would most reorder the best candidates, in a new direction."""

    model: HistoryModel
    weight: float = 1
    """What a yes counts for in a history."""

    def next(
        self, yes: Sequence[Array], no: Sequence[Array], allowed: Array | None = None
    ) -> Array:
        """Return a question for each person's answers, or NO_ITEM where none is left."""
        width = len(self.model.item_support)
        scores = self.model.score(self.weight * as_rows(yes, width))[:, self._popular]
        questions = []
        for own, affirmed, denied in zip(scores, yes, no, strict=True):
            is_open = np.ones(width, bool) if allowed is None else allowed.copy()
            is_open[affirmed] = is_open[denied] = False
            questions.append(self._best(own, np.append(affirmed, denied), is_open))
        return np.array(questions, int)

    def _best(self, scores: Array, answered: Array, is_open: Array) -> int:
        askable = self._popular[:ASKABLE]
        if not is_open[askable].any():
            support = np.where(is_open, self.model.item_support, -1)
            return int(support.argmax()) if is_open.any() else NO_ITEM
        support = self.model.item_support[self._popular]
        open_scores = np.where(np.isin(self._popular, answered), -np.inf, scores)
        (candidates,) = best_items(open_scores[None], support, CANDIDATES)
        effects = self._effects[:, candidates[candidates != NO_ITEM]]
        # What raises all candidates alike only tells heavy users from light ones.
        effects = effects - effects.mean(axis=1, keepdims=True)
        # What the answered items would have done is known already.
        known, _ = np.linalg.qr(effects[np.isin(askable, answered)][: CANDIDATES // 4].T)
        news = np.square(effects - effects @ known @ known.T).sum(axis=1)
        worth = np.sqrt(support[:ASKABLE]) * news  # a yes to a rare item is rare too
        return int(askable[np.where(is_open[askable], worth, -1).argmax()])

    @cached_property
    def _popular(self) -> Array:
        return np.argsort(-self.model.item_support, kind="stable")[:LISTABLE]

    @cached_property
    def _effects(self) -> Array:
        """Askable × listable items: the scores of a history that has only the first."""
        singles = as_rows(list(self._popular[:ASKABLE, None]), len(self.model.item_support))
        return np.asarray(self.model.score(singles)[:, self._popular])
