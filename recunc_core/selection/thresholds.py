"""What each least chance would send of a forecast's lists, and what that would bring."""

from typing import NamedTuple, Self

import numpy as np

from recunc_core.arrays import Array
from recunc_core.evaluation.prediction_interval import PredictionInterval, running_concentration
from recunc_core.selection.learn_then_test import Abstain, compared_values


class ThresholdCurve(NamedTuple):
    """An entry for every threshold, from the strictest to the one that shows everything."""

    thresholds: Array
    shown: Array
    users: Array
    messages: Array
    """A message is one recommendation; where whole users are left out, it is a user's list."""
    predicted: Array
    guaranteed: Array
    """The precision that can be guaranteed."""

    @classmethod
    def of(
        cls,
        chances: Array,
        interval: PredictionInterval,
        abstain: Abstain = "items",
        items: Array | None = None,
    ) -> Self:
        """With the `items`, a cut that rests on few of them guarantees less."""
        values, listed = compared_values(chances, abstain), ~np.isnan(chances)
        order = np.argsort(-values[listed])
        ranked = values[listed][order]
        ends = np.flatnonzero(np.diff(ranked, append=-1))
        shown, predicted = ends + 1, ranked.cumsum()[ends]
        # A user is reached with the first of their pairs.
        _, firsts = np.unique(np.nonzero(listed)[0][order], return_index=True)
        users = np.searchsorted(np.sort(firsts), shown)
        messages = users if abstain == "users" else shown
        shared = (
            None
            if items is None
            else running_concentration(items[listed][order], chances[listed][order])[ends]
        )
        guaranteed = interval.guaranteed_hits(predicted, shared) / shown
        return cls(ranked[ends], shown, users, messages, predicted, guaranteed)

    def profits(self, hit_value: float, message_cost: float) -> Array:
        return np.asarray(hit_value * self.predicted - message_cost * self.messages)

    def guaranteeing(self, precision: float, min_chance: float = 0) -> int | None:
        """The most lenient entry with this precision. Wanting more never shows more."""
        enough = np.flatnonzero((self.guaranteed >= precision) & (self.thresholds >= min_chance))
        return int(enough[-1]) if len(enough) else None

    def refusal(self, precision: float) -> str:
        best = np.floor(self.guaranteed.max(initial=0) * 1000) / 10
        remedy = f"The highest that can be is {best:g}%." if best > 0 else "None can be."
        return (
            f"A precision of {precision * 100:g}% cannot be promised with 90% confidence. {remedy}"
        )
