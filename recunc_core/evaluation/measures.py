"""The field's usual measures that follow from a run's lists alone, so that any run has them."""

from typing import NamedTuple, Self

import numpy as np

from recunc_core.arrays import Array

SHARES_SHOWN = np.linspace(0.01, 1, 100)


class Measures(NamedTuple):
    """Figures at K, and the risk-coverage curve at each of SHARES_SHOWN."""

    recall: float
    mrr: float
    coverage: float
    aurc: float
    best_aurc: float
    uri: float | None
    risks: Array
    best_risks: Array
    """With every hit shown before any miss."""

    @classmethod
    def of(cls, hits: Array, test_counts: Array, uncertainty: Array, coverage: float) -> Self:
        """Measure the scored lists. The uncertainty is NaN after a list's end."""
        listed = ~np.isnan(uncertainty)
        misses = ~hits[listed]
        curve = risk_curve(uncertainty[listed], misses)
        best = risk_curve(misses, misses)
        points = np.ceil(SHARES_SHOWN * len(curve)).astype(int) - 1
        return cls(
            recall=float(np.mean(hits.sum(axis=1) / np.maximum(test_counts, 1))),
            mrr=float(np.mean(hits.any(axis=1) / (hits.argmax(axis=1) + 1))),
            coverage=coverage,
            aurc=float(curve.mean()),
            best_aurc=float(best.mean()),
            uri=uri(hits, uncertainty),
            risks=curve[points],
            best_risks=best[points],
        )

    @property
    def figures(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in ("recall", "mrr", "coverage", "aurc", "uri")}


def risk_curve(uncertainty: Array, misses: Array) -> Array:
    """Return the miss rate of the surest 1, 2, 3, ... pairs. Equals share their misses evenly."""
    _, level, sizes = np.unique(uncertainty, return_inverse=True, return_counts=True)
    in_order = np.repeat(np.bincount(level, misses) / sizes, sizes)
    return np.asarray(in_order.cumsum() / np.arange(1, len(misses) + 1))


def uri(hits: Array, uncertainty: Array) -> float | None:
    """Return how much surer a list's hits are than the whole list, in its standard deviations.

    It is the mean over the lists that have a hit, and whose uncertainty varies.
    """
    varies = np.nanmax(uncertainty, axis=1) > np.nanmin(uncertainty, axis=1)
    counted = hits.any(axis=1) & varies
    if not counted.any():
        return None
    values = uncertainty[counted].astype(np.float64)
    gaps = np.nanmean(values, axis=1) - values.mean(axis=1, where=hits[counted])
    return float(np.mean(gaps / np.nanstd(values, axis=1)))
