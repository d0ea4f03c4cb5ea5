"""Held-out users, replayed as newcomers who pick some of their items, answer questions, or both."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from recunc_core.arrays import Array, Arrays, Matrix, entry_rows, keep_entries, row_lengths
from recunc_core.cold_start.gaussian import LISTABLE, Gaussian, Profiles, highest
from recunc_core.cold_start.kinds import ANSWERS, BOTH, PICKS
from recunc_core.cold_start.lists import DAMPINGS, Ranker
from recunc_core.seeds import random_for
from recunc_core.threads import side_by_side

LENGTHS = (0, 1, 2, 3, 5, 10, 20, 50, 100)
USERS, FOLDS, GROUPS = 1500, 5, 20
K = 10
QUESTIONS = 10
MIXTURES = ((1, 4), (2, 8), (3, 2), (5, 5), (1, 9), (2, 3), (10, 10), (4, 16), (1, 2), (8, 2))
"""Picks, and the questions after them."""


class Sample(NamedTuple):
    """The recommendations made to profiles of one kind and length, and which were hits."""

    kind: str
    profiles: Profiles
    features: Arrays
    hits: Array


class Replay(NamedTuple):
    samples: list[Sample]
    curves: Array
    """Users × (our questions, popular ones) × answers from 0: the hits in a list of K."""


@dataclass(frozen=True, eq=False)
class Newcomers:
    """Users whom the ranker has not seen. `askable` and `listable` mark items, or allow all."""

    ranker: Ranker
    histories: Matrix
    random: np.random.Generator
    askable: Array | None = None
    listable: Array | None = None

    def have(self, items: Array) -> Array:
        rows = np.broadcast_to(np.arange(len(items))[:, None], items.shape)
        if not items.size:
            return np.zeros(items.shape, bool)
        return np.asarray(self.histories[rows.ravel(), items.ravel()] != 0).reshape(items.shape)

    def picking(self, length: int) -> tuple["Newcomers", Profiles]:
        """Those who have that many items to pick, and their picks: any of them, at random."""
        pickable = self.ranker.gaussian.mean > 0  # nobody can pick what the data lacks
        if self.askable is not None:
            pickable &= self.askable
        own = keep_entries(self.histories, pickable[self.histories.indices])
        shuffled = own.indices[np.argsort(entry_rows(own) + self.random.random(own.nnz))]
        able = np.flatnonzero(row_lengths(own) >= length)
        items = shuffled[own.indptr[able, None] + np.arange(length)]
        them = Newcomers(
            self.ranker, self.histories[able], self.random, self.askable, self.listable
        )
        return them, Profiles(items, np.ones(items.shape, bool))

    def answering(self, profiles: Profiles, count: int) -> Profiles:
        model = self.ranker.gaussian
        askable = len(model.mean) if self.askable is None else self.askable.sum()
        for _ in range(min(count, askable - profiles.length) if len(profiles.items) else 0):
            # Users who have answered alike get the same question.
            paths = 2 * profiles.items + profiles.has
            _, first, path = np.unique(paths, return_index=True, return_inverse=True, axis=0)
            distinct = Profiles(profiles.items[first], profiles.has[first])
            items = model.questions(distinct, self.askable)[path]
            profiles = profiles.plus(items, self.have(items[:, None]))
        return profiles

    def answering_popular(self, count: int) -> Profiles:
        model = self.ranker.gaussian
        items = model.popular(count, self.askable)
        items = items[np.argsort(-model.mean[items], kind="stable")]
        items = np.tile(items, (self.histories.shape[0], 1))
        return Profiles(items, self.have(items))

    def hits_by_answer(self, profiles: Profiles) -> Array:
        """Users × answers, from none to QUESTIONS. No listable item may have been asked."""
        model = self.ranker.gaussian
        listable = model.popular(LISTABLE, self.listable)
        tastes = (model.tastes(profiles.first(length)) for length in range(QUESTIONS + 1))
        lists = (listable[highest(model.expected(each, listable), K)] for each in tastes)
        return np.column_stack([self.have(items).sum(axis=1) for items in lists])

    def samples(self, kind: str, profiles: Profiles, shortest: int) -> Iterator[Sample]:
        """From each of the profiles' beginnings that has one of the LENGTHS."""
        users = len(profiles.items)
        for length in LENGTHS:
            if users and shortest <= length <= profiles.length:
                known = profiles.first(length)
                damping = self.random.choice([0, *DAMPINGS.values()], (users, 1))
                items, listed, features = self.ranker.recommend(known, K, damping, self.listable)
                features = {name: values[listed] for name, values in features.items()}
                yield Sample(kind, known, features, self.have(items)[listed])


def held_out(matrix: Matrix, genres: Matrix, seed: int) -> Iterator[Newcomers]:
    """Groups of users, each with a ranker that was fitted without their fold."""
    users = matrix.shape[0]
    order = random_for("profile-folds", seed).permutation(users)[:USERS]
    for fold in np.array_split(order, -(-len(order) * FOLDS // users)):
        ranker = Ranker(Gaussian.fit(matrix[np.delete(np.arange(users), fold)], seed), genres)
        for group in np.array_split(fold, max(1, round(len(fold) * GROUPS / len(order)))):
            yield Newcomers(ranker, matrix[group], random_for("profile-replay", seed, group[0]))


def replay(matrix: Matrix, genres: Matrix, seed: int) -> Replay:
    groups = list(enumerate(held_out(matrix, genres, seed)))
    parts = list(side_by_side(lambda group: _replay_group(*group), groups))
    samples = [sample for part in parts for sample in part.samples]
    return Replay(samples, np.concatenate([part.curves for part in parts]))


def _replay_group(number: int, users: Newcomers) -> Replay:
    """Once as the page is used, or with a stock; and once with the items cut in two halves.

    Asking about one half and listing the other uses up no hits, so the curves come from there.
    """
    model, random = users.ranker.gaussian, users.random
    items = len(model.mean)
    within = partial(Newcomers, users.ranker, users.histories, random)
    half = random.permutation(items) % 2 == 0
    popular = np.isin(np.arange(items), model.popular(LISTABLE))
    halved = within(half & popular, ~half & popular)
    if number % 3 == 0:
        stock = np.geomspace(min(3 * K, items), items).astype(int)
        users = within(None, random.permutation(items) < random.choice(stock))

    samples: list[Sample] = []
    _, nothing = users.picking(0)
    for them, questions in ((users, QUESTIONS * (1 + number % 2)), (halved, QUESTIONS)):
        for length in LENGTHS:
            pickers, picks = them.picking(length)
            samples += pickers.samples(PICKS, picks, length)
        answers = them.answering(nothing, questions)
        samples += them.samples(ANSWERS, answers, 1)
    picked, asked = MIXTURES[number % len(MIXTURES)]
    pickers, picks = users.picking(picked)
    both = pickers.answering(picks, asked)
    samples += pickers.samples(BOTH, both, picks.length + 1)
    curves = [halved.hits_by_answer(p) for p in (answers, halved.answering_popular(QUESTIONS))]
    return Replay(samples, np.stack(curves, axis=1))
