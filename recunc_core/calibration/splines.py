"""A logistic regression on linear splines: the log-odds are a sum of one curve for each feature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from recunc_core.arrays import Array, Arrays
from recunc_core.threads import side_by_side, spans

KNOT_QUANTILES = (0.002, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.998)
INVERSE_PENALTY = 0.1
LEVEL_STEPS = 8
BLOCK_ROWS = 50_000


def ramps(values: Array, knots: Array) -> Array:
    """A column for each two neighbouring knots, which rises from 0 to 1 between them."""
    return np.asarray(((values[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1))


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
        from sklearn.linear_model import LogisticRegression

        features = {name: x.astype(float) for name, x in features.items()}
        knots = {name: np.unique(np.quantile(x, quantiles)) for name, x in features.items()}
        # A weight is the curve's rise between two knots, so the penalty keeps curves smooth.
        blocks = [ramps(features[name], at) for name, at in knots.items()]
        design = np.hstack(blocks)
        model = LogisticRegression(C=inverse_penalty, solver="newton-cholesky").fit(
            design, hits, weights
        )
        rises = np.split(model.coef_[0], np.cumsum([ramp.shape[1] for ramp in blocks])[:-1])
        curves, intercept = {}, float(model.intercept_[0])
        for (name, at), ramp, rise in zip(knots.items(), blocks, rises, strict=True):
            typical = float(np.average(ramp @ rise, weights=weights))
            curves[name] = np.stack([at, np.concatenate([[0], rise.cumsum()]) - typical])
            intercept += typical
        return cls(curves, intercept)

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
