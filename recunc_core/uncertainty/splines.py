"""A logistic regression on linear splines: the log-odds are a sum of one curve for each feature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.special import expit, logit

from recunc_core.arrays import Array, Arrays
from recunc_core.threads import side_by_side, spans

KNOT_QUANTILES = (0.002, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.998)
INVERSE_PENALTY = 0.1
MOST_NEWTON_STEPS = 50
TOLERANCE = 1e-5  # fitting ends with the first step that gains less than this share of the loss
SHIFT_STEPS = 8
BLOCK_EXAMPLES = 2_048
BLOCK_ROWS = 50_000


@dataclass(frozen=True)
class Splines:
    """A fitted regression, which turns features into the chance of a hit."""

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
        """Fit to examples, with knots at these `quantiles` of each feature."""
        weights = np.ones(len(hits)) if weights is None else weights
        features = {name: x.astype(np.float32, copy=False) for name, x in features.items()}
        knots = {name: _knots(x, quantiles) for name, x in features.items()}
        # A coefficient is the curve's rise between two knots, so the penalty keeps curves smooth.
        ends = np.cumsum([1, *(len(at) - 1 for at in knots.values())])
        rows = dict(zip(knots, map(slice, ends[:-1], ends[1:]), strict=True))
        design = np.ones((ends[-1], len(hits)), np.float32)
        for name, at in knots.items():
            design[rows[name]] = ramps(features[name], at).T
        means = design @ (weights / weights.sum()).astype(np.float32)
        design[1:] -= means[1:, None]
        rises = fit_logistic(design, hits, weights, 1 / inverse_penalty)
        curves = {}
        for name, own in rows.items():
            heights = np.append(0, rises[own].cumsum()) - rises[own] @ means[own]
            curves[name] = np.stack([knots[name], heights])
        return cls(curves, float(rises[0]))

    def chances(self, features: Arrays) -> Array:
        return np.asarray(expit(self.log_odds(features)))

    def log_odds(self, features: Arrays) -> Array:
        total = np.full(np.shape(next(iter(features.values()))), self.intercept)

        def add(rows: slice) -> None:
            for name, (knots, heights) in self.curves.items():
                values = features[name][rows]
                if values.strides[-1] == 0:  # a user's one value, repeated along their list
                    values = values[..., :1]
                total[rows] += np.interp(values, knots, heights)

        list(side_by_side(add, spans(len(total), BLOCK_ROWS)))
        return total

    def at_rate(self, features: Arrays, weights: Array | None, rate: float) -> "Splines":
        """Return these splines, shifted so that the given pairs' mean chance is `rate`."""
        log_odds = self.log_odds(features)
        shift = 0.0
        for _ in range(SHIFT_STEPS):
            shift += logit(rate) - logit(np.average(expit(log_odds + shift), weights=weights))
        return Splines(self.curves, self.intercept + shift)

    def rescaled(self, scales: Mapping[str, float]) -> "Splines":
        """Return the splines for features that are `scales` times as large."""
        curves = {name: curve * [[scales[name]], [1]] for name, curve in self.curves.items()}
        return Splines(curves, self.intercept)

    def to_arrays(self) -> Arrays:
        return {**self.curves, "intercept": np.array(self.intercept)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Splines":
        curves = {name: curve for name, curve in arrays.items() if name != "intercept"}
        return cls(curves, float(arrays["intercept"]))


def ramps(values: Array, knots: Array) -> Array:
    """Return a column for each two neighbouring knots, which rises from 0 to 1 between them."""
    rows = values - knots[:-1, None]
    rows /= np.diff(knots)[:, None]
    return np.asarray(rows.clip(0, 1, out=rows).T)


def fit_logistic(design: Array, hits: Array, weights: Array, penalty: float) -> Array:
    """Return the coefficients of a logistic regression with an L2 penalty, by Newton's method.

    `design` has a float32 row for each coefficient. The first is all ones, and has no penalty.
    """
    # scikit-learn takes about twice as long to come as near the optimum, and a run fits seven.
    penalties = np.append(0.0, np.full(len(design) - 1, penalty))
    weights = weights.astype(np.float32)
    signs = np.where(hits, np.float32(-1), np.float32(1))

    def loss_at(coefficients: Array, log_odds: Array) -> float:
        margins = signs * log_odds
        each = np.log1p(np.exp(-np.abs(margins))) + margins.clip(0)
        return float((weights * each).sum(dtype=float) + penalties @ coefficients**2 / 2)

    coefficients = np.zeros(len(design))
    coefficients[0] = logit(np.average(hits, weights=weights))
    log_odds = np.full(len(hits), coefficients[0], np.float32)
    for _ in range(MOST_NEWTON_STEPS):
        loss = loss_at(coefficients, log_odds)
        chances = expit(log_odds)
        gradient = design @ (weights * (chances - hits)) + penalties * coefficients
        hessian = np.diag(penalties)
        roots = np.sqrt(weights * chances * (1 - chances))
        for span in spans(len(hits), BLOCK_EXAMPLES):
            scaled = design[:, span] * roots[span]
            hessian += scaled @ scaled.T
        step = solve(hessian, gradient, assume_a="sym")
        if step @ gradient < TOLERANCE * loss:
            return np.asarray(coefficients - step)
        change = step.astype(np.float32) @ design
        while loss_at(coefficients - step, log_odds - change) > loss:
            step /= 2
            change /= 2
        coefficients -= step
        log_odds -= change
    return coefficients


def _knots(values: Array, quantiles: Sequence[float]) -> Array:
    """Return the distinct quantiles. One sort is several times quicker than `np.quantile`."""
    position, share = np.divmod(np.multiply(quantiles, len(values) - 1), 1)
    below = position.astype(int)
    low, high = np.sort(values).take([below, below + 1], mode="clip")
    return np.unique((low + share * (high - low)).astype(values.dtype))
