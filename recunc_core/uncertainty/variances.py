"""Two variances of a score that need more training: by resampling, and by a learned head."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from recunc_core.arrays import Array, Matrix, entry_rows, has_entries, keep_entries
from recunc_core.identity import random_for
from recunc_core.models.ranking import Ranker
from recunc_core.threads import spans
from recunc_core.uncertainty.splines import Splines

RESAMPLES = 5
KEPT_SHARE = 0.8
MOST_PAIRS = 30_000
GAMMA = 0.01
MOST_STEPS = 100
BLOCK_USERS = 1000

Refit: TypeAlias = Callable[[Matrix, int], Ranker]
"""Fits the same model to other training pairs. The number says which copy it is."""


def resampled_variance(refit: Refit, train: Matrix, items: Array, seed: int) -> Array:
    """Return the variance of each user's scores for `items`, over fits to random parts."""
    users = np.arange(len(items))
    scores = []
    for number in range(RESAMPLES):
        order = random_for("resampling", seed, number).permutation(train.nnz)
        part = keep_entries(train, order < KEPT_SHARE * train.nnz)
        scores.append(refit(part, number).score_pairs(users, items.clip(0)))
    return np.asarray(np.var(scores, axis=0, dtype=np.float64))


def learned_variance(model: Ranker, items: Array, seed: int) -> Array:
    """Return eˢ for each user's `items`, where the head s is fitted to the frozen model's errors.

    The head is linear in the user's vector, the item's, their product and the prediction.
    """
    user_vectors, item_vectors = model.vectors()
    rows, columns, labels = _examples(model.train, seed)
    scores = model.score_pairs(rows, columns[:, None])[:, 0]
    # Models score on different scales, so a curve turns each into a prediction of 0 or 1.
    curve = Splines.fit({"score": scores}, labels)

    def features(users: Array, candidates: Array, own_scores: Array) -> Array:
        left = user_vectors[users]
        right = item_vectors[candidates]
        log_odds = curve.log_odds({"score": own_scores})
        design = np.column_stack([left, right, left * right, log_odds, np.abs(log_odds)])
        return design.astype(np.float32)

    errors = np.square(labels - curve.chances({"score": scores}))
    head = fit_head(features(rows, columns, scores), errors)
    variances = np.empty(items.shape)
    for span in spans(len(items), BLOCK_USERS):
        users = np.arange(len(items))[span]
        listed = items[span].clip(0)
        own_scores = model.score_pairs(users, listed).ravel()
        design = features(users.repeat(listed.shape[1]), listed.ravel(), own_scores)
        variances[span] = np.exp(head(design)).reshape(listed.shape)
    return variances


def fit_head(design: Array, errors: Array) -> Callable[[Array], Array]:
    """Return the linear s that minimises errors ÷ eˢ + s ÷ 2 + GAMMA s² (Wang et al. 2023)."""
    from scipy.optimize import minimize
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(design)
    design = scaler.transform(design)

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        s = weights[0] + design @ weights[1:].astype(np.float32)
        scaled = errors * np.exp(-s)
        slopes = (0.5 - scaled + 2 * GAMMA * s) / len(s)
        gradient = np.append(slopes.sum(), slopes.astype(np.float32) @ design)
        return np.mean(scaled + s / 2 + GAMMA * s**2), gradient

    start = np.zeros(design.shape[1] + 1)
    options = {"maxiter": MOST_STEPS}
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return lambda rows: best[0] + scaler.transform(rows) @ best[1:]


def _examples(train: Matrix, seed: int) -> tuple[Array, Array, Array]:
    """Return users, items and labels: some training pairs, and a random item for each."""
    random = random_for("learned variance", seed)
    chosen = random.permutation(train.nnz)[:MOST_PAIRS]
    rows = np.tile(entry_rows(train)[chosen], 2)
    columns = np.append(train.indices[chosen], random.integers(train.shape[1], size=len(chosen)))
    return rows, columns, has_entries(train, rows, columns)
