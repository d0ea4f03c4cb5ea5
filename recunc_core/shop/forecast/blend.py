"""The blend: boosted trees that learn from earlier windows how to rank simple models' items.

What its first stage, the `Retriever`, learns is about items. Users are then taken a block at a
time, from their own events alone.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from pydantic import Field
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from recunc_core.arrays import (
    NO_ITEM,
    Array,
    Arrays,
    Matrix,
    column_counts,
    entry_rows,
    has_entries,
    ones_at,
    row_lengths,
    with_values,
)
from recunc_core.data.history import REMEMBERED_WINDOWS, History, Recency, extreme
from recunc_core.data.times import HOUR, Window
from recunc_core.identity import random_for
from recunc_core.models.base import Fitted, Model, Settings, Shape, Span, Training
from recunc_core.models.ranking import Lists, Product, for_kernel
from recunc_core.shop.forecast.calibration import balanced_sample
from recunc_core.shop.forecast.models import RecentKNN, RecentKNNSettings
from recunc_core.threads import Memo, spans
from recunc_core.uncertainty.features import Pairs, features_of

LASTING, PASSING, CURRENT = 16, 2, 1
"""Half-lives, in horizons."""
MOST_ITEMS = 3_000
SOURCES = 4
BLOCK_USERS = 1024
MOST_PAIRS = 4_000_000
"""Of a larger log, neighbours and tastes are learnt from evenly spaced users with so many."""
NEIGHBOURS = RecentKNNSettings()
TINY = 1e-6
PENALTY = 20.0
FEATURE_SHARE, ROW_SHARE = 0.3, 0.3
"""Each split is chosen from such a share of the features, on such a share of the examples."""
ENOUGH_ROWS = 5_000
MOST_HITS, MOST_MISSES, MOST_BUYERS = 6_000, 10_000, 5_000
"""Of each earlier window."""
FEWEST_HITS = 20
REMEMBERED_BLOCKS = 64
TrainingSet: TypeAlias = tuple[Array, Array, Array]


class Tastes(NamedTuple):
    """An SVD of the lasting history, and a regression of current purchases on its factors."""

    items: Array
    """Those that sell best now. It knows no others, which bounds its cost."""
    directions: Array
    current: Array
    """Both are items × factors."""

    @classmethod
    def fit(cls, recency: Recency, sales: Array, factors: int) -> Self:
        from sklearn.utils.extmath import randomized_svd

        items = np.sort(np.argsort(-sales, kind="stable")[:MOST_ITEMS])
        lasting = _profiles(recency, LASTING)[:, items]
        current = with_values(recency.pattern, recency.decayed(CURRENT))[:, items]
        # Without damping, a few wholesale buyers would decide every direction.
        damping = _norms(lasting).clip(1) ** -0.5
        for matrix in (lasting, current):
            matrix.data = (matrix.data * damping[entry_rows(matrix)]).astype(np.float32)
        factors = min(factors, min(lasting.shape) // 2)
        if not factors:
            return cls(items, *np.zeros((2, len(items), 0), np.float32))
        with threadpool_limits(1, "blas"):  # sums on several threads differ in the last bits
            _, _, components = randomized_svd(lasting, factors, n_iter=2, random_state=0)
            directions = components.T.copy()
            users = lasting @ directions
            gram = users.T @ users + np.eye(factors, dtype=np.float32)
            return cls(items, directions, np.linalg.solve(gram, users.T @ current).T.copy())

    def scores(self, recency: Recency) -> dict[str, tuple[Array, Array]]:
        """Return three kinds of score, as users × `items`, each with the norms of its profiles.

        They are for what similar users take now, for a lasting taste, and for a passing one.
        """
        lasting = _profiles(recency, LASTING)[:, self.items]
        passing = _profiles(recency, PASSING)[:, self.items]
        users = lasting @ self.directions
        broad = self.directions[:, : self.directions.shape[1] // 2]
        return {
            "current": (users @ self.current.T, _norms(lasting)),
            "lasting": (users @ self.directions.T, _norms(lasting)),
            "passing": (passing @ broad @ broad.T, _norms(passing)),
        }


class Retrieved(NamedTuple):
    """Each of some users' candidates, in the order of rows and then of items."""

    rows: Array
    items: Array
    table: Array
    """A row for each feature. The first `SOURCES` are the places in the sources' lists."""


@dataclass(frozen=True, eq=False)
class Retriever:
    """Finds users' candidates in `SOURCES` ways: habit, neighbours, trend and taste."""

    similarity: Matrix
    tastes: Tastes
    support: Array
    trending: Array
    """For each item, a number that orders them as the model of that name does."""
    popularity: Array
    item_features: Arrays
    """Those that only the blend has."""

    @classmethod
    def of(cls, history: History, factors: int) -> Self:
        """Return the window's retriever. It is shared, since later windows train on it too."""
        make = partial(cls._fit, history, factors)
        return history.shared("retrievers", 4, (history.start, factors), make)

    @classmethod
    def _fit(cls, history: History, factors: int) -> Self:
        past = history.recency
        users, items = past.shape
        sample = history.recency_of(np.arange(0, users, 1 + past.pattern.nnz // MOST_PAIRS))
        support = column_counts(past.pattern)
        today, lately, usually = (
            past.by_item(np.exp2(-past.since_bought / half_life)) for half_life in (0.25, 1, 4)
        )
        new_buyers = _shares(past.by_item(np.exp2(-past.since_first_bought / 0.5)))
        features = {
            "first sold": extreme(np.maximum, past.pattern.indices, past.since_first_bought, items),
            "last sold": extreme(np.minimum, past.pattern.indices, past.since_bought, items),
            "share ever": support / users,
            "share today": _shares(today),
            "share lately": _shares(lately),
            "new buyers": new_buyers,
            "new buyers of those left": new_buyers / (1 - past.buyers() / (users + 1)),
            "rise lately": (lately + 0.1) / (usually + 1),
            "rise today": _shares(today + 0.3) / _shares(lately + 1),
        }
        return cls(
            similarity=NEIGHBOURS.similarity(NEIGHBOURS.profiles(sample), past),
            tastes=Tastes.fit(sample, lately, factors),
            support=support,
            trending=past.buyers(1) * (users + 1) + support,
            popularity=np.log1p(past.buyers(4), dtype=np.float32),
            item_features={name: values.astype(np.float32) for name, values in features.items()},
        )

    def retrieve(self, history: History, users: Array, depth: int) -> Retrieved:
        """Return the users' best `depth` items by each source, with their features."""
        from recunc_core.models.kernels.neighbours import products_at

        own = history.recency_of(users)
        weights = NEIGHBOURS.weights(own)
        profiles = NEIGHBOURS.profiles(own)
        tastes = self.tastes.scores(own)
        current_taste, _ = tastes["current"]
        wanted = history.excluded[users], depth, history.in_stock
        sources = {
            "habit": Product(with_values(own.pattern, weights), self.trending).best(*wanted),
            "neighbours": Product(profiles, self.support, self.similarity).best(*wanted),
            "trend": Product(Matrix(own.shape, dtype=np.float32), self.trending).best(*wanted),
            "taste": self._new_items(current_taste.copy(), history, users, depth),
        }
        items, places = _union([lists.items for lists in sources.values()], depth)
        pairs = Pairs(users, items, row_lengths(own.pattern), self.support, history, own=own)

        near = products_at(for_kernel(profiles), for_kernel(self.similarity), items)
        features = {f"place by {name}": each for name, each in zip(sources, places, strict=True)}
        features["habit"] = pairs.lookup(weights)
        features["neighbours"] = near
        features["neighbours ÷ best"] = near / _best_scores(sources["neighbours"])

        positions = np.full(own.shape[1], NO_ITEM)
        positions[self.tastes.items] = np.arange(len(self.tastes.items))
        columns = positions[items]
        for name, (scores, norms) in tastes.items():
            features[name] = np.where(columns == NO_ITEM, 0, np.take_along_axis(scores, columns, 1))
            features[f"{name} ÷ norm"] = features[name] / (norms[:, None] + TINY)
        features["current ÷ best"] = features["current"] / _best_scores(sources["taste"])

        features |= features_of(pairs, only="history") | self.item_features
        purchases = np.bincount(own.owners, own.counts, len(users))
        features["user support"] = pairs.user_support[:, None]
        features["basket size"] = (purchases / own.visits.counts)[:, None]
        features["more popular"] = self.popularity[items] - self._usual_popularity(own)[:, None]
        features["on sale at last visit"] = features["first sold"][items] - features["since_last"]
        return _flattened(items, features)

    def _new_items(self, scores: Array, history: History, users: Array, depth: int) -> Lists:
        """Return the best items that the users never had. Repeats may fill the other sources."""
        from recunc_core.models.kernels.top_k import select_dense

        known = self.tastes.items
        if history.in_stock is not None:
            scores[:, ~history.in_stock[known]] = np.nan
        owned = history.owned[users][:, known]
        lists = Lists.empty(len(users), depth)
        rows = np.arange(len(users))
        select_dense(scores, rows, owned.indptr, owned.indices, self.trending[known], *lists)
        return Lists(np.append(known, NO_ITEM)[lists.items].astype(np.int32), lists.scores)

    def _usual_popularity(self, own: Recency) -> Array:
        faded = with_values(own.pattern, own.decayed(LASTING))
        return np.asarray(faded @ self.popularity / (faded.sum(axis=1) + TINY))


class BlendSettings(Settings):
    candidates: int = Field(30, ge=5, le=200, description="Items that each simple model offers.")
    factors: int = Field(64, ge=0, le=256, description="Directions of taste that it finds.")
    lessons: int = Field(6, ge=1, le=8, description="Earlier windows to learn from.")
    trees: int = Field(100, ge=10, le=1000, description="Rounds of boosting.")
    leaves: int = Field(
        32, ge=2, le=128, description="Leaves of each tree, rounded up to a power of two."
    )
    learning_rate: float = Field(0.1, gt=0, le=1, description="Share of each tree that is kept.")


class Trees(NamedTuple):
    """Boosted oblivious trees: all the nodes of a level have the same split.

    That makes them much faster to score than ordinary trees. A `table` has a row for each feature,
    and a column for each example.
    """

    features: Array
    thresholds: Array
    """Both are trees × levels."""
    values: Array
    """Trees × leaves."""

    @classmethod
    def fit(cls, table: Array, hits: Array, settings: BlendSettings, seed: int) -> Self:
        from recunc_core.shop.forecast.kernels import BINS, best_split

        random = np.random.default_rng(seed)
        depth = (settings.leaves - 1).bit_length()
        edges = np.sort(table, axis=1)[:, np.arange(1, BINS + 1) * len(hits) // BINS - 1]
        bins = np.array(list(map(np.searchsorted, edges, table)), np.uint8)
        features, lows = np.zeros((2, settings.trees, depth), int)
        values = np.zeros((settings.trees, 2**depth), np.float32)
        intercept = logit(hits.mean())
        log_odds = np.full(len(hits), intercept, np.float32)
        share = max(ROW_SHARE, ENOUGH_ROWS / len(hits))
        for tree in range(settings.trees):
            chances = expit(log_odds)
            gradient, hessian = hits - chances, chances * (1 - chances)
            rows = np.flatnonzero(random.random(len(hits), np.float32) < share)
            sampled = np.column_stack([gradient[rows], hessian[rows]])
            leaves = np.zeros(len(hits), np.uint8)
            for level in range(depth):
                tried = random.permutation(len(table))[: int(np.ceil(FEATURE_SHARE * len(table)))]
                feature, low = best_split(bins, tried, rows, leaves[rows], sampled, level, PENALTY)
                features[tree, level], lows[tree, level] = feature, low
                leaves = 2 * leaves + (bins[feature] > low)
            steps = settings.learning_rate * np.bincount(leaves, gradient, 2**depth)
            values[tree] = steps / (np.bincount(leaves, hessian, 2**depth) + PENALTY)
            log_odds += values[tree].take(leaves)
        values[0] += intercept
        # A level that found no useful split must not divide what lies beyond the examples.
        edges[:, -1] = np.inf
        return cls(features, edges[features, lows], values)

    def log_odds(self, table: Array) -> Array:
        from recunc_core.shop.forecast.kernels import sum_of_leaves

        return sum_of_leaves(np.ascontiguousarray(table), *self)


class Blend(Model[BlendSettings]):
    """Scores a pair by its chance of a hit, given that the user takes any item on offer."""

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
        history = training.past
        depth = max(settings.candidates, training.k)
        arguments = depth, settings.factors, training.seed
        sets = []
        for age in range(settings.lessons, 0, -1):
            key = history.start - age * history.horizon, arguments
            make = partial(_training_set, history, age, *arguments)
            if found := history.shared("training sets", REMEMBERED_WINDOWS, key, make):
                sets.append(found)
        arrays = {"depth": np.array(depth)}
        if sets:
            table, hits, weights = map(np.hstack, zip(*sets, strict=True))
            if min(hits.sum(), (~hits).sum()) >= FEWEST_HITS:
                trees = Trees.fit(table, hits, settings, training.seeds[0])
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
        """The latest blocks' scores. With repeats, a user is ranked again for new items."""
        return Memo(REMEMBERED_BLOCKS)

    def _scores(self, users: Array) -> Matrix:
        assert self.history is not None
        depth = int(self.arrays["depth"])
        retriever = Retriever.of(self.history, self.settings.factors)
        rows, items, table = retriever.retrieve(self.history, users, depth)
        if "values" in self.arrays:
            scores = expit(Trees(*(self.arrays[name] for name in Trees._fields)).log_odds(table))
        else:  # the mean reciprocal rank, until there is something to learn from
            places = table[:SOURCES]
            scores = np.where(places < depth, 1 / (places + 1), 0).mean(axis=0)
        return with_values(ones_at(rows, items, (len(users), self.train.shape[1])), scores)


def _profiles(recency: Recency, half_life: float) -> Matrix:
    return with_values(recency.pattern, np.sqrt(recency.decayed(half_life)))


def _norms(profiles: Matrix) -> Array:
    return np.asarray(np.sqrt(with_values(profiles, profiles.data**2).sum(axis=1)))


def _shares(values: Array) -> Array:
    return np.asarray(values / (values.sum() + TINY))


def _best_scores(lists: Lists) -> Array:
    return np.asarray(np.abs(np.nan_to_num(lists.scores[:, :1])) + TINY)


def _union(lists: list[Array], depth: int) -> tuple[Array, Array]:
    """Return each row's distinct items, with gaps, and their place in each list or `depth`."""
    joined = np.hstack(lists).astype(np.int64)
    width = joined.shape[1]
    items, origins = np.divmod(np.sort(joined * width + np.arange(width), axis=1), width)
    is_first = np.diff(items, axis=1, prepend=NO_ITEM) != 0
    slots = is_first.cumsum(axis=1)
    rows = np.arange(len(items))[:, None]
    distinct = np.full((len(items), slots.max() + 1), NO_ITEM, np.int32)
    places = np.full((len(lists), *distinct.shape), depth, np.float32)
    distinct[rows, slots] = items
    places[origins // depth, rows, slots] = origins % depth
    return distinct, places


def _flattened(items: Array, features: Arrays) -> Retrieved:
    """Make one table of features that are for each item, for each user or for each pair."""
    entries = np.flatnonzero(items != NO_ITEM)
    rows = entries // items.shape[1]
    listed = items.take(entries).astype(np.intp)
    table = np.empty((len(features), len(entries)), np.float32)
    for line, values in zip(table, features.values(), strict=True):
        if values.ndim == 1:
            line[:] = values.take(listed)
        else:
            line[:] = values.take(entries if values.shape[1] > 1 else rows)
    return Retrieved(rows, listed, table)


def _training_set(
    history: History, age: int, depth: int, factors: int, seed: int
) -> TrainingSet | None:
    """Return the features, outcomes and weights of some of an earlier window's candidates."""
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
    came = np.sort(random.permutation(came)[:MOST_BUYERS])
    retriever = Retriever.of(then, factors)
    tables, outcomes = [], []
    for span in spans(len(came), BLOCK_USERS):
        rows, items, table = retriever.retrieve(then, came[span], depth)
        tables.append(table)
        outcomes.append(has_entries(bought, came[span][rows], items))
    hits = np.concatenate(outcomes)
    chosen, weights = balanced_sample(hits, MOST_HITS, MOST_MISSES, random)
    return np.hstack(tables)[:, chosen], hits[chosen], weights
