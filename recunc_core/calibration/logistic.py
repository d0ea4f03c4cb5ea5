"""Ridge logistic regression by Newton's method.

A backtest fits sixty of these. scikit-learn's solver finds the same weights, but it works in double
precision and on both halves of the Hessian, and took most of a small backtest's time.
"""

import numpy as np
from scipy.linalg import solve
from scipy.special import expit, logit

from recunc_core.arrays import Array
from recunc_core.threads import spans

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
