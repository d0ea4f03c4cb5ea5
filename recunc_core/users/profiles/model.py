"""All that is learnt from a dataset to serve a new user."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from recunc_core.arrays import (
    Array,
    Arrays,
    Matrix,
    entry_rows,
    group,
    grouped,
    keep_entries,
    pack,
    row_lengths,
    unpack,
)
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.badges import badge_thresholds
from recunc_core.identity import random_for
from recunc_core.threads import side_by_side
from recunc_core.uncertainty.splines import Splines
from recunc_core.users.profiles.gaussian import (
    ASKABLE,
    DAMPINGS,
    LISTABLE,
    Gaussian,
    Profiles,
    Ranker,
    highest,
)

PICKS, BOTH, ANSWERS = "picks", "both", "answers"
ALLOWED_SHARES, THEIR_PRIOR = np.array([1, 0.5, 0.1]), np.array([0.5, 0.45, 0.05])
"""The share of the items that a caller allows as questions is not known."""
MOST_RETRACED = 30


def likely_kinds(model: Gaussian, profile: Profiles) -> dict[str, float]:
    """The probability of each kind, for one profile."""
    if not profile.has.any():
        return {ANSWERS: 1.0}
    askable = np.union1d(model.popular(3 * ASKABLE), profile.items)
    odds = {ANSWERS: _odds_of_asking(model, _retraced(model, profile, askable))}
    if profile.has.all():
        odds[PICKS] = 1.0
        if 1 < profile.length <= MOST_RETRACED:
            last = [_odds_of_asking(model, [rank]) for rank in _as_last(model, profile, askable)]
            odds[BOTH] = float(np.mean(last)) / 2
    else:
        odds[BOTH] = 1.0
    return {kind: each / sum(odds.values()) for kind, each in odds.items()}


def _odds_of_asking(model: Gaussian, ranks: list[int]) -> float:
    """Against picking, for items that had this many better questions ahead of them.

    A user who has an item picks it once in as many times as they have items.
    """
    shares, items = ALLOWED_SHARES, float(model.mean.sum())
    return float(THEIR_PRIOR @ ((shares * items) ** len(ranks) * (1 - shares) ** sum(ranks)))


def _retraced(model: Gaussian, profile: Profiles, askable: Array) -> list[int]:
    """Ask the profile's items again, the best question first: the rank of each yes."""
    places, known, ranks = np.searchsorted(askable, profile.items[0]), profile.first(0), []
    for _ in range(min(profile.length, MOST_RETRACED)):
        worth = model.worth_of_asking(known, askable)[0]
        best = worth[places].argmax()
        if profile.has[0, best]:
            ranks.append(int((worth > worth[places[best]]).sum()))
        known = known.plus(profile.items[:, best], profile.has[:, best])
    return ranks


def _as_last(model: Gaussian, profile: Profiles, askable: Array) -> Array:
    """Each item's rank as the question that follows all the others."""
    length = profile.length
    others = np.nonzero(~np.eye(length, dtype=bool))[1].reshape(length, -1)
    rest = Profiles(profile.items[0, others], profile.has[0, others])
    worth = model.worth_of_asking(rest, askable)
    own = worth[np.arange(length), np.searchsorted(askable, profile.items[0])]
    return np.asarray((worth > own[:, None]).sum(axis=1))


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
        for some in np.array_split(fold, max(1, round(len(fold) * GROUPS / len(order)))):
            yield Newcomers(ranker, matrix[some], random_for("profile-replay", seed, some[0]))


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


FEWEST_PROFILES, FEWEST_OUTCOMES = 30, 20
KNOT_QUANTILES, INVERSE_PENALTY = (0.002, 0.5, 0.998), 1.0
"""A profile's items succeed and fail together, so more knots would only fit noise."""


@dataclass(frozen=True, eq=False)
class ProfileCalibrator:
    splines: dict[tuple[str, int], Splines]
    """By kind and length."""

    @classmethod
    def fit(cls, samples: list[Sample]) -> Self:
        alike = defaultdict(list)
        for sample in samples:
            alike[sample.kind, sample.profiles.length].append(sample)
        fitted = zip(alike, side_by_side(_fit_splines, list(alike.values())), strict=True)
        splines = {key: each for key, each in fitted if each}
        if not {(PICKS, 1), (ANSWERS, 1)} <= splines.keys():
            raise TooLittleDataError(
                "This data is too small to learn what a short profile says. That takes about "
                f"{FEWEST_PROFILES} users who have several items each, some of them in common."
            )
        return cls(splines)

    def lengths(self, kind: str) -> list[int]:
        return sorted(length for own, length in self.splines if own == kind)

    def chances(self, features: Arrays, length: int, kinds: dict[str, float]) -> Array:
        """Between two replayed lengths it interpolates, and past the longest it takes that."""
        total = np.zeros(features["score"].shape)
        for kind, probability in kinds.items():
            own = kind if length and self.lengths(kind) else ANSWERS if length else PICKS
            lengths = self.lengths(own)
            for each, unit in zip(lengths, np.eye(len(lengths)), strict=True):
                if weight := probability * np.interp(length, lengths, unit):
                    total += weight * self.splines[own, each].chances(features)
        return total

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {}
        for (kind, length), splines in self.splines.items():
            arrays |= grouped(f"{kind}-{length}", splines.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        splines = {}
        for name in {key.partition(".")[0] for key in arrays}:
            kind, length = name.split("-")
            splines[kind, int(length)] = Splines.from_arrays(group(name, arrays))
        return cls(splines)


def _fit_splines(samples: list[Sample]) -> Splines | None:
    hits = np.concatenate([sample.hits for sample in samples])
    profiles = sum(len(sample.profiles.items) for sample in samples)
    if profiles < FEWEST_PROFILES or min(hits.sum(), (~hits).sum()) < FEWEST_OUTCOMES:
        return None
    features = {
        name: np.concatenate([sample.features[name] for sample in samples], dtype=np.float64)
        for name in samples[0].features
    }
    return Splines.fit(features, hits, None, KNOT_QUANTILES, INVERSE_PENALTY)


REVISION = 1
"""Raise it with any change to what is fitted, so that stored models are made anew."""
FEWEST_ITEMS = 4


@dataclass(frozen=True, eq=False)
class ProfileModel:
    ranker: Ranker
    calibrator: ProfileCalibrator
    thresholds: Array
    """The least uncertainty that is Medium, and that is High: thirds of the replayed lists."""
    curves: Array
    """Users × (our questions, popular ones) × answers from 0: the hits in a replayed list."""

    @classmethod
    def fit(cls, matrix: Matrix, genres: Matrix, seed: int = 0) -> Self:
        users, items = matrix.shape
        if users < FEWEST_PROFILES or items < FEWEST_ITEMS:
            raise TooLittleDataError(
                f"Learning what a short profile says takes at least {FEWEST_PROFILES} users and "
                f"{FEWEST_ITEMS} items. This data has {users:,} and {items:,}."
            )
        samples, curves = replay(matrix, genres, seed)
        calibrator = ProfileCalibrator.fit(samples)
        chances = [
            calibrator.chances(each.features, each.profiles.length, {each.kind: 1})
            for each in samples
            if each.profiles.length <= QUESTIONS
        ]
        thresholds = badge_thresholds(1 - np.concatenate(chances))
        return cls(Ranker(Gaussian.fit(matrix, seed), genres), calibrator, thresholds, curves)

    def recommend(
        self,
        profile: Profiles,
        k: int,
        damping: float = 0,
        allowed: Array | None = None,
        kind: str | None = None,
    ) -> tuple[Array, Array]:
        """One profile's items and their chances, the likeliest first.

        Without a `kind`, it is inferred from the profile.
        """
        items, listed, features = self.ranker.recommend(profile, k, damping, allowed)
        kinds = {kind: 1.0} if kind else likely_kinds(self.ranker.gaussian, profile)
        chances = self.calibrator.chances(features, profile.length, kinds)[listed]
        order = np.argsort(-chances, kind="stable")
        return items[listed][order], chances[order]

    def to_arrays(self) -> Arrays:
        model, genres = self.ranker.gaussian, self.ranker.genres
        return (
            {"mean": model.mean, "loadings": model.loadings, "noise": model.noise}
            | {"thresholds": self.thresholds, "curves": self.curves}
            | {"genres": np.array(genres.shape[1]), **pack("genres", genres)}
            | grouped("calibrator", self.calibrator.to_arrays())
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        gaussian = Gaussian(arrays["mean"], arrays["loadings"], arrays["noise"])
        return cls(
            Ranker(gaussian, unpack("genres", arrays, int(arrays["genres"]))),
            ProfileCalibrator.from_arrays(group("calibrator", arrays)),
            arrays["thresholds"],
            arrays["curves"],
        )
