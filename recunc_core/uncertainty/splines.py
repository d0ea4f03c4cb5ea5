"""A logistic regression on linear splines: the log-odds are a sum of one curve for each feature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.special import expit, logit

from recunc_core.arrays import Array, Arrays
from recunc_core.threads import side_by_side, spans

MOST_STEPS = 50
TOLERANCE = 1e-5
"""The last step is the first that gains less than this share of the loss."""
BLOCK_EXAMPLES = 2_048


def fit_logistic(design: Array, hits: Array, weights: Array, penalty: float) -> Array:
    """`design` has a float32 row for each weight. The first is all ones, and has no penalty."""
    penalties = np.append(0.0, np.full(len(design) - 1, penalty))
    weights, signs = weights.astype(np.float32), np.where(hits, np.float32(-1), np.float32(1))

    def loss(coefficients: Array, log_odds: Array) -> float:
        margins = signs * log_odds
        each = np.log1p(np.exp(-np.abs(margins))) + margins.clip(0)
        return float((weights * each).sum(dtype=float) + penalties @ coefficients**2 / 2)

    coefficients = np.zeros(len(design))
    coefficients[0] = logit(np.average(hits, weights=weights))
    log_odds = np.full(len(hits), coefficients[0], np.float32)
    before = loss(coefficients, log_odds)
    for _ in range(MOST_STEPS):
        chances = expit(log_odds)
        gradient = design @ (weights * (chances - hits)) + penalties * coefficients
        hessian, roots = np.diag(penalties), np.sqrt(weights * chances * (1 - chances))
        for span in spans(len(hits), BLOCK_EXAMPLES):
            scaled = design[:, span] * roots[span]
            hessian += scaled @ scaled.T
        step = solve(hessian, gradient, assume_a="sym")
        if step @ gradient < TOLERANCE * before:
            return np.asarray(coefficients - step)
        change = step.astype(np.float32) @ design
        while (after := loss(coefficients - step, log_odds - change)) > before:
            step, change = step / 2, change / 2
        coefficients, log_odds, before = coefficients - step, log_odds - change, after
    return coefficients


KNOT_QUANTILES = (0.002, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.998)
INVERSE_PENALTY = 0.1
LEVEL_STEPS = 8
BLOCK_ROWS = 50_000


def ramps(values: Array, knots: Array) -> Array:
    """A column for each two neighbouring knots, which rises from 0 to 1 between them."""
    rows = values - knots[:-1, None]
    rows /= np.diff(knots)[:, None]
    return np.asarray(rows.clip(0, 1, out=rows).T)


def _knots(values: Array, quantiles: Sequence[float]) -> Array:
    """One sort is several times quicker than `np.quantile`."""
    below, share = np.divmod(np.multiply(quantiles, len(values) - 1), 1)
    low, high = np.sort(values).take([below.astype(int), below.astype(int) + 1], mode="clip")
    return np.unique((low + share * (high - low)).astype(values.dtype))


@dataclass(frozen=True)
class Splines:
    curves: Arrays
    """For each feature, two rows: its knots, and its share of the log-odds at each."""
    intercept: float

    @classmethod
    def fit(
        cls,
        features: Arrays,
        hits: Array,
        weights: Array | None = None,
        quantiles: Sequence[float] = KNOT_QUANTILES,
        inverse_penalty: float = INVERSE_PENALTY,
    ) -> "Splines":
        weights = np.ones(len(hits)) if weights is None else weights
        features = {name: x.astype(np.float32, copy=False) for name, x in features.items()}
        knots = {name: _knots(x, quantiles) for name, x in features.items()}
        # A weight is the curve's rise between two knots, so the penalty keeps curves smooth.
        ends = np.cumsum([1, *(len(at) - 1 for at in knots.values())])
        rows = dict(zip(knots, map(slice, ends[:-1], ends[1:]), strict=True))
        design = np.ones((ends[-1], len(hits)), np.float32)
        for name, at in knots.items():
            design[rows[name]] = ramps(features[name], at).T
        means = design @ (weights / weights.sum()).astype(np.float32)
        design[1:] -= means[1:, None]
        rises = fit_logistic(design, hits, weights, 1 / inverse_penalty)
        curves = {
            name: np.stack(
                [knots[name], np.append(0, rises[own].cumsum()) - rises[own] @ means[own]]
            )
            for name, own in rows.items()
        }
        return cls(curves, float(rises[0]))

    def at_rate(self, features: Arrays, weights: Array | None, rate: float) -> "Splines":
        """Shifted so that these pairs' mean chance is `rate`."""
        log_odds, shift = self.log_odds(features), 0.0
        for _ in range(LEVEL_STEPS):
            shift += logit(rate) - logit(np.average(expit(log_odds + shift), weights=weights))
        return Splines(self.curves, self.intercept + shift)

    def rescaled(self, scales: Mapping[str, float]) -> "Splines":
        """For features that are these many times as large."""
        curves = {name: curve * [[scales[name]], [1]] for name, curve in self.curves.items()}
        return Splines(curves, self.intercept)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Splines":
        curves = {name: curve for name, curve in arrays.items() if name != "intercept"}
        return cls(curves, float(arrays["intercept"]))

    def to_arrays(self) -> Arrays:
        return {**self.curves, "intercept": np.array(self.intercept)}

    def log_odds(self, features: Arrays) -> Array:
        total = np.full(np.shape(next(iter(features.values()))), self.intercept)

        def add(rows: slice) -> None:
            for name, curve in self.curves.items():
                values = features[name][rows]
                is_repeated = values.strides[-1] == 0  # a user's one value, spread over a list
                total[rows] += np.interp(values[..., :1] if is_repeated else values, *curve)

        list(side_by_side(add, spans(len(total), BLOCK_ROWS)))
        return total

    def chances(self, features: Arrays) -> Array:
        return np.asarray(expit(self.log_odds(features)))
