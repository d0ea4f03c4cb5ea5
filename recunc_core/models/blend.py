"""Boosted trees that learn, from earlier windows, how to rank the simple models' candidates."""

from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
from pydantic import Field
from scipy.special import expit
from threadpoolctl import threadpool_limits

from recunc_core.arrays import (
    Array,
    Matrix,
    entry_rows,
    has_entries,
    pack,
    row_lengths,
    unpack,
    with_values,
)
from recunc_core.data.history import History
from recunc_core.data.windows import HOUR, Window
from recunc_core.models.base import Fitted, Model, Settings, Shape, Span, Training
from recunc_core.models.recent_knn import RecentKNN, RecentKNNSettings
from recunc_core.models.retrieval import SOURCES, retrieve
from recunc_core.models.sparse_product import SparseProduct
from recunc_core.seeds import balanced_sample, random_for

MOST_HITS, MOST_MISSES = 6_000, 10_000
"""Of each earlier window."""
FEWEST_HITS = 20
TrainingSet: TypeAlias = tuple[Array, Array, Array]


class BlendSettings(Settings):
    candidates: int = Field(30, ge=5, le=200, description="Items that each simple model offers.")
    lessons: int = Field(4, ge=1, le=8, description="Earlier windows to learn from.")
    trees: int = Field(80, ge=10, le=1000, description="Rounds of boosting.")
    leaves: int = Field(12, ge=2, le=128, description="Leaves of each tree.")
    learning_rate: float = Field(0.08, gt=0, le=1, description="Share of each tree that is kept.")


class Blend(SparseProduct, Model[BlendSettings]):
    """Its score is the chance of a hit if the user takes anything at all."""

    name = "blend"
    label = "Blend"
    description = "Learns from earlier windows how to rank what the simple models suggest."
    settings_type = BlendSettings
    search_space = {"trees": Span(30, 300), "leaves": Span(4, 48), "learning_rate": Span(0.02, 0.2)}
    effort = 3
    needs_horizon = True

    @classmethod
    def fit(cls, settings: BlendSettings, training: Training) -> list[Fitted]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        history, depth = training.past, max(settings.candidates, training.k)
        earlier = [
            history.shared(
                "training sets",
                16,
                (history.start - age * history.horizon, depth, training.seed),
                partial(_training_set, history, age, depth, training.seed),
            )
            for age in range(settings.lessons, 0, -1)
        ]
        now, sets = retrieve(history, depth), [each for each in earlier if each]
        scores = now.reciprocal_ranks / len(SOURCES)  # until there is something to learn from
        hits = np.concatenate([np.zeros(0, bool), *(hits for _, hits, _ in sets)])
        if len(scores) and min(hits.sum(), (~hits).sum()) >= FEWEST_HITS:
            table, _, weights = map(np.concatenate, zip(*sets, strict=True))
            trees = HistGradientBoostingClassifier(
                learning_rate=settings.learning_rate,
                max_iter=settings.trees,
                max_leaf_nodes=settings.leaves,
                min_samples_leaf=40,
                l2_regularization=20,
                max_features=0.5,
                max_bins=63,
                early_stopping=False,
                random_state=training.seeds[0],
            )
            with threadpool_limits(1, "openmp"):  # sums on several threads differ in the last bits
                log_odds = trees.fit(table, hits).decision_function(now.features)
            # Weights in the fit would cost several times its work. They only shift the odds.
            scores = expit(log_odds + np.log(weights[hits].mean() / weights[~hits].mean()))
        return [Fitted(pack("scores", with_values(now.pattern, scores)))]

    @classmethod
    def memory(cls, settings: BlendSettings, shape: Shape) -> int:
        candidates = shape.users * len(SOURCES) * settings.candidates
        return 660 * candidates + RecentKNN.memory(RecentKNNSettings(), shape)

    @cached_property
    def profiles(self) -> Matrix:
        return unpack("scores", self.arrays, self.train.shape[1])


def _training_set(history: History, age: int, depth: int, seed: int) -> TrainingSet | None:
    """A sample of an earlier window's candidates: their features, outcomes and weights."""
    then = history.earlier(age)
    if not len(then.known) or not then.recipients.any():
        return None
    offered = retrieve(then, depth)
    window = Window(then.start, then.start + history.horizon)
    bought = history.rules.outcomes(history.known, window, offered.ids)
    if not bought.nnz:  # a shop that was closed says nothing about taste
        return None
    # A user who stayed away says nothing about the order of their list.
    rows = entry_rows(offered.pattern)
    came = np.flatnonzero((row_lengths(bought) > 0)[rows])
    hits = has_entries(bought, rows[came], offered.pattern.indices[came])
    random = random_for("blend", seed, abs(then.start) // HOUR)
    chosen, weights = balanced_sample(hits, MOST_HITS, MOST_MISSES, random)
    return offered.features[came[chosen]], hits[chosen], weights
