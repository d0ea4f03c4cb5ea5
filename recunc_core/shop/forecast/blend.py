"""Boosted trees that learn, from earlier windows, how to rank the simple models' candidates."""

from functools import cached_property, partial
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from recunc_core.arrays import Array, Matrix, has_entries, ones_at, row_lengths, with_values
from recunc_core.data.history import REMEMBERED_WINDOWS, History
from recunc_core.data.times import HOUR, Window
from recunc_core.identity import balanced_sample, random_for
from recunc_core.models.base import Fitted, Model, Settings, Shape, Span, Training
from recunc_core.models.ranking import Lists, Product
from recunc_core.shop.forecast.models import RecentKNN
from recunc_core.shop.forecast.retrieval import (
    BLOCK_USERS,
    MOST_PAIRS,
    NEIGHBOURS,
    SOURCES,
    Retriever,
)
from recunc_core.threads import Memo, spans

PENALTY = 20.0
FEATURE_SHARE, ROW_SHARE = 0.3, 0.3
"""Each question is chosen from such a share of the features, on such a share of the examples."""
ENOUGH_ROWS = 5_000


class Trees(NamedTuple):
    """A table has a row for each feature, and a column for each example."""

    features: Array
    thresholds: Array
    """Both are trees × levels."""
    values: Array
    """Trees × leaves."""

    @classmethod
    def fit(
        cls,
        table: Array,
        hits: Array,
        count: int,
        depth: int,
        learning_rate: float,
        random: np.random.Generator,
    ) -> Self:
        from recunc_core.shop.forecast.kernels import BINS, best_question

        edges = np.sort(table, axis=1)[:, np.arange(1, BINS + 1) * len(hits) // BINS - 1]
        bins = np.array(list(map(np.searchsorted, edges, table)), np.uint8)
        features, lows = np.zeros((2, count, depth), int)
        values, start = np.zeros((count, 2**depth), np.float32), logit(hits.mean())
        log_odds = np.full(len(hits), start, np.float32)
        share = max(ROW_SHARE, ENOUGH_ROWS / len(hits))
        for tree in range(count):
            chances = expit(log_odds)
            slopes = hits - chances, chances * (1 - chances)
            rows = np.flatnonzero(random.random(len(hits), np.float32) < share)
            leaves, some = np.zeros(len(hits), np.uint8), np.column_stack([s[rows] for s in slopes])
            for level in range(depth):
                tried = random.permutation(len(table))[: int(np.ceil(FEATURE_SHARE * len(table)))]
                feature, low = best_question(bins, tried, rows, leaves[rows], some, level, PENALTY)
                features[tree, level], lows[tree, level] = feature, low
                leaves += leaves + (bins[feature] > low)
            pull, weight = (np.bincount(leaves, each, 2**depth) for each in slopes)
            values[tree] = learning_rate * pull / (weight + PENALTY)
            log_odds += values[tree].take(leaves)
        values[0] += start
        # A level that found no useful question must not split what lies beyond the examples.
        edges[:, -1] = np.inf
        return cls(features, edges[features, lows], values)

    def log_odds(self, table: Array) -> Array:
        from recunc_core.shop.forecast.kernels import sum_of_leaves

        return sum_of_leaves(np.ascontiguousarray(table), *self)


MOST_HITS, MOST_MISSES, MOST_BUYERS = 6_000, 10_000, 5_000
"""Of each earlier window."""
FEWEST_HITS = 20
REMEMBERED_BLOCKS = 64
TrainingSet: TypeAlias = tuple[Array, Array, Array]


class BlendSettings(Settings):
    candidates: int = Field(30, ge=5, le=200, description="Items that each simple model offers.")
    factors: int = Field(64, ge=0, le=256, description="Directions of taste that it finds.")
    lessons: int = Field(6, ge=1, le=8, description="Earlier windows to learn from.")
    trees: int = Field(100, ge=10, le=1000, description="Rounds of boosting.")
    leaves: int = Field(
        32, ge=2, le=128, description="Leaves of each tree, rounded up to a power of two."
    )
    learning_rate: float = Field(0.1, gt=0, le=1, description="Share of each tree that is kept.")


class Blend(Model[BlendSettings]):
    """Its score is the chance of a hit if the user takes anything that may be listed."""

    name = "blend"
    label = "Blend"
    description = "Learns from earlier windows how to rank what the simple models suggest."
    revision = 2
    settings_type = BlendSettings
    search_space = {"trees": Span(30, 300), "leaves": Span(4, 48), "learning_rate": Span(0.02, 0.2)}
    effort = 3
    needs_horizon = True

    @classmethod
    def fit(cls, settings: BlendSettings, training: Training) -> list[Fitted]:
        history, depth = training.past, max(settings.candidates, training.k)
        making = depth, settings.factors, training.seed
        earlier = [
            history.shared(
                "training sets",
                REMEMBERED_WINDOWS,
                (history.start - age * history.horizon, making),
                partial(_training_set, history, age, *making),
            )
            for age in range(settings.lessons, 0, -1)
        ]
        sets, arrays = [each for each in earlier if each], {"depth": np.array(depth)}
        hits = np.concatenate([np.zeros(0, bool), *(hits for _, hits, _ in sets)])
        if min(hits.sum(), (~hits).sum()) >= FEWEST_HITS:
            table, _, weights = map(np.hstack, zip(*sets, strict=True))
            size = settings.trees, (settings.leaves - 1).bit_length(), settings.learning_rate
            trees = Trees.fit(table, hits, *size, np.random.default_rng(training.seeds[0]))
            # The sample's weights differ by outcome, so they only shift the odds.
            trees.values[0] += np.log(weights[hits].mean() / weights[~hits].mean())
            arrays |= trees._asdict()
        return [Fitted(arrays)]

    @classmethod
    def memory(cls, settings: BlendSettings, shape: Shape) -> int:
        learnt_from = shape._replace(interactions=min(shape.interactions, MOST_PAIRS))
        block = min(shape.users, MOST_BUYERS) * SOURCES * settings.candidates
        return 300 * block + 8 * RecentKNN.memory(NEIGHBOURS, learnt_from)

    def score(self, users: Array) -> Array:
        return np.asarray(self._scores(users).toarray())

    def _block_users(self) -> int:
        return BLOCK_USERS

    def _fill(self, users: Array, excluded: Matrix, in_stock: Array | None, lists: Lists) -> None:
        scores = self._scored.get(users.tobytes(), partial(self._scores, users))
        best = Product(scores, self.tie_breaker).best(
            excluded[users], lists.items.shape[1], in_stock
        )
        lists.items[:], lists.scores[:] = best

    @cached_property
    def _scored(self) -> Memo[Matrix]:
        """With repeats, the same users are ranked again for their new items."""
        return Memo(REMEMBERED_BLOCKS)

    def _scores(self, users: Array) -> Matrix:
        assert self.history is not None
        depth, retriever = (
            int(self.arrays["depth"]),
            Retriever.of(self.history, self.settings.factors),
        )
        rows, items, table = retriever.retrieve(self.history, users, depth)
        if "values" in self.arrays:
            scores = expit(Trees(*(self.arrays[name] for name in Trees._fields)).log_odds(table))
        else:  # until there is something to learn from
            scores = ((table[:SOURCES] < depth) / (table[:SOURCES] + 1)).mean(axis=0)
        return with_values(ones_at(rows, items, (len(users), self.train.shape[1])), scores)


def _training_set(
    history: History, age: int, depth: int, factors: int, seed: int
) -> TrainingSet | None:
    """A sample of an earlier window's candidates: their features, outcomes and weights."""
    then = history.earlier(age)
    if not len(then.known) or not then.recipients.any():
        return None
    window = Window(then.start, then.start + history.horizon)
    bought = history.rules.outcomes(history.known, window, then.data) > then.excluded
    # A user who stayed away says nothing about the order of their list.
    came = np.flatnonzero(then.recipients & (row_lengths(bought) > 0))
    if not len(came):
        return None
    random = random_for("blend", seed, abs(then.start) // HOUR)
    came, retriever = np.sort(random.permutation(came)[:MOST_BUYERS]), Retriever.of(then, factors)
    tables, outcomes = [], []
    for span in spans(len(came), BLOCK_USERS):
        rows, items, table = retriever.retrieve(then, came[span], depth)
        tables.append(table)
        outcomes.append(has_entries(bought, came[span][rows], items))
    hits = np.concatenate(outcomes)
    chosen, weights = balanced_sample(hits, MOST_HITS, MOST_MISSES, random)
    return np.hstack(tables)[:, chosen], hits[chosen], weights
