"""How far down a forecast's lists to send: for a promised precision, or for the most profit."""

from typing import NamedTuple, Self

import numpy as np

from recunc_core.arrays import Array
from recunc_core.evaluation.prediction_interval import Margin
from recunc_core.uncertainty.promise import Withhold, require_share


class Cuts(NamedTuple):
    """Every way to cut lists at a least chance, from the strictest to showing everything."""

    values: Array
    """Users × k: what a threshold is compared with."""
    thresholds: Array
    shown: Array
    messages: Array
    """A message is one recommendation; where whole users are withheld, it is a user's list."""
    said: Array
    assured: Array
    """The precision that can be promised."""

    @classmethod
    def of(cls, chances: Array, margin: Margin, withhold: Withhold = "items") -> Self:
        values = chances.astype(np.float64)
        listed = ~np.isnan(values)
        if withhold == "users":
            means = np.nansum(values, axis=1) / np.maximum(listed.sum(axis=1), 1)
            values = np.where(listed, means[:, None], np.nan)
        order = np.argsort(-values[listed])
        ranked = values[listed][order]
        ends = np.flatnonzero(np.diff(ranked, append=-1))
        shown, said = ends + 1, ranked.cumsum()[ends]
        messages = shown
        if withhold == "users":
            messages = (np.nonzero(listed)[1] == 0)[order].cumsum()[ends]
        assured = margin.assured(said) / shown
        return cls(values, ranked[ends], shown, messages, said, assured)

    def profits(self, hit_value: float, message_cost: float) -> Array:
        return np.asarray(hit_value * self.said - message_cost * self.messages)

    def promising(self, precision: float, min_chance: float = 0) -> int | None:
        """The most lenient cut that assures this precision. Wanting more never shows more."""
        require_share(precision)
        enough = np.flatnonzero((self.assured >= precision) & (self.thresholds >= min_chance))
        return int(enough[-1]) if len(enough) else None

    def refusal(self, precision: float) -> str:
        best = np.floor(self.assured.max(initial=0) * 1000) / 10
        remedy = f"The highest that can be is {best:g}%." if best > 0 else "None can be."
        return (
            f"A precision of {precision * 100:g}% cannot be promised with 90% confidence. {remedy}"
        )
