"""Learning chances for new histories, from users who were kept wholly out of a refit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from recunc_core.arrays import (
    NO_ITEM,
    Array,
    Arrays,
    Matrix,
    column_counts,
    group,
    grouped,
    keep_entries,
    row_items,
    row_lengths,
)
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.badges import badge_thresholds
from recunc_core.evaluation.metrics import find_hits
from recunc_core.evaluation.reranking import SPARE_PLACES
from recunc_core.identity import content_key, random_for
from recunc_core.progress import Progress, Reporter
from recunc_core.storage.entries import Entry
from recunc_core.uncertainty.calibration import FEWEST_OUTCOMES, FEWEST_USERS, INVERSE_PENALTY
from recunc_core.uncertainty.splines import Splines
from recunc_core.users.histories.members import Members
from recunc_core.users.histories.model import HistoryModel, as_rows, best_items, blocks_of, without
from recunc_core.users.histories.questions import Questions

Kind: TypeAlias = Literal["whole", "partial", "empty"]
"""A history is all that the data has of somebody, a newcomer's first few items, or nothing."""
KINDS = "whole", "partial", "empty"

REVISION = 1
"""Raise it when the calibration changes, so that stored ones are made anew."""
FOLDS = 5
ENOUGH_USERS = 1500
"""Folds are kept out in turn until they have this many users between them."""
DEEP_ITEMS = 10
"""Drawn by popularity for each history, so that an item far down the ranking has a chance too."""
MOST_PICKS = 64
MOST_QUESTIONS = 10
RARELY = 0.02
"""A history that is shorter than all but this share of the data's counts as a newcomer's."""


@dataclass(frozen=True, eq=False)
class HistoryCalibration:
    """Turns the features of a history that the model never saw into chances."""

    splines: dict[str, Splines]
    """By `Kind`."""
    shortest_whole: int
    badge_thresholds: Array
    hits_by_answers: Array
    """Kept-out users × answers from 0: the hits in their list after so many questions."""

    def chances(self, features: Arrays, length: int, denied: int | None = None) -> Array:
        """Return one history's chances. Only a newcomer has a number of `denied` questions."""
        kind: Kind = "whole"
        if denied is not None or length < self.shortest_whole:
            kind = "partial" if length else "empty"
        denials = np.full(features["score"].shape, denied or 0)
        return self.splines[kind].chances(features | {"denied": denials})

    def to_arrays(self) -> Arrays:
        arrays = {
            name: np.asarray(value) for name, value in vars(self).items() if name != "splines"
        }
        for kind, splines in self.splines.items():
            arrays |= grouped(kind, splines.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            {kind: Splines.from_arrays(group(kind, arrays)) for kind in KINDS},
            int(arrays["shortest_whole"]),
            arrays["badge_thresholds"],
            arrays["hits_by_answers"],
        )


class Examples(NamedTuple):
    """Items that were ranked for some histories. Each array is histories × places."""

    features: Arrays
    hits: Array
    is_item: Array
    lengths: Array


def calibration_entry(members: Members) -> Entry:
    key = content_key(members.spec.lists_id, members.features_key, REVISION)
    return members.store.entry("profiles", key)


def load_or_calibrate(members: Members, progress: Reporter) -> HistoryCalibration:
    """Return the calibration of a run's model, from the cache or learnt now."""
    entry = calibration_entry(members)
    about = {"data": members.spec.split.data, "name": "new histories", "model": members.spec.model}
    arrays = entry.cached(about, lambda: _calibrate(members, progress).to_arrays())
    return HistoryCalibration.from_arrays(arrays)


def kept_out_folds(members: Members) -> list[Array]:
    """Return the users to keep out of each refit, in rising order."""
    has_history = row_lengths(members.histories) > 0
    scored = np.flatnonzero(has_history & (row_lengths(members.split.test) > 0))
    if len(scored) < FEWEST_USERS:
        raise TooLittleDataError(
            f"Chances for a new history are learnt from at least {FEWEST_USERS} users who have "
            f"hidden items, and this split has {len(scored)}. Choose another protocol."
        )
    folds = np.array_split(random_for("kept out", members.spec.seed).permutation(scored), FOLDS)
    enough = math.ceil(ENOUGH_USERS / len(folds[0]))
    return [np.sort(fold[:ENOUGH_USERS]) for fold in folds[:enough]]


def _calibrate(members: Members, progress: Reporter) -> HistoryCalibration:
    folds = kept_out_folds(members)
    random = random_for("replay", members.spec.seed)
    examples: dict[str, list[Examples]] = {kind: [] for kind in KINDS}
    curves = []
    for done, users in enumerate(folds):
        progress(Progress("Learning chances for new histories", done / len(folds)))
        replay = Replay(members, members.without(users), users, random)
        examples["whole"] += replay.whole_histories()
        answers = replay.answers()
        curves.append(replay.hits_after(answers))
        for each in replay.newcomers(answers):
            examples["partial"].append(_rows(each, each.lengths > 0))
            examples["empty"].append(_rows(each, each.lengths == 0))

    splines = {kind: _fit(examples[kind]) for kind in KINDS}
    k = members.spec.k
    listed = [
        splines["whole"].chances(each.features)[:, :k][each.is_item[:, :k]]
        for each in examples["whole"]
    ]
    lengths = row_lengths(members.histories[np.concatenate(folds)])
    return HistoryCalibration(
        splines,
        shortest_whole=int(np.quantile(lengths, RARELY)),
        badge_thresholds=badge_thresholds(1 - np.concatenate(listed)),
        hits_by_answers=np.concatenate(curves),
    )


class Answers(NamedTuple):
    """Users × questions: the items that were asked about, and whether the user has each."""

    items: Array
    has: Array

    def after(self, counts: Array) -> tuple[list[Array], list[Array]]:
        """Return each user's yeses and noes among their first so many answers."""
        is_given = (np.arange(self.items.shape[1]) < counts[:, None]) & (self.items != NO_ITEM)
        yes = [row[own] for row, own in zip(self.items, is_given & self.has, strict=True)]
        no = [row[own] for row, own in zip(self.items, is_given & ~self.has, strict=True)]
        return yes, no


@dataclass(frozen=True, eq=False)
class Replay:
    """Shows kept-out users to a model that never saw them. Their hidden items stay the same."""

    members: Members
    model: HistoryModel
    users: Array
    random: np.random.Generator

    def whole_histories(self) -> Iterator[Examples]:
        """Give it each user's training items, and list what the run itself could have listed."""
        histories = self._histories
        excluded = self.members.split.known[self.users]
        return self._examples(self.users, histories, excluded, np.zeros(len(self.users)))

    def answers(self) -> Answers:
        """Ask each user our questions. They answer truthfully, from all their items."""
        questions = Questions(self.model, self.members.usual_weight)
        everything = self.members.split.data.matrix[self.users]
        answers = Answers(np.zeros((len(self.users), 0), int), np.zeros((len(self.users), 0), bool))
        for count in range(MOST_QUESTIONS):
            # Users who have answered alike get the same question.
            _, first, path = np.unique(answers.has, axis=0, return_index=True, return_inverse=True)
            distinct = Answers(answers.items[first], answers.has[first])
            items = questions.next(*distinct.after(np.full(len(first), count)))[path, None]
            has = find_hits(items, everything)
            answers = Answers(np.hstack([answers.items, items]), np.hstack([answers.has, has]))
        return answers

    def hits_after(self, answers: Answers) -> Array:
        """Count each user's hits with no answers, and with all. Asked items are never listed."""
        width = len(self.model.item_support)
        asked = as_rows([row[row != NO_ITEM] for row in answers.items], width)
        hidden = self.members.split.test[self.users]
        hits = np.zeros((len(self.users), 2), int)
        for column, count in enumerate((0, MOST_QUESTIONS)):
            yes, _ = answers.after(np.full(len(self.users), count))
            histories = self.members.usual_weight * as_rows(yes, width)
            for rows in blocks_of(histories):
                scores = without(self.model.score(histories[rows]), asked[rows])
                lists = best_items(scores, self.model.item_support, self.model.k)
                hits[rows, column] = find_hits(lists, hidden[rows]).sum(axis=1)
        return hits

    def newcomers(self, answers: Answers) -> Iterator[Examples]:
        """Give it nothing; or a few of each user's items, their first answers, or both."""
        users = len(self.users)
        nothing = np.zeros(users, int)
        for most_picks, asks in ((0, False), (MOST_PICKS, False), (4, False), (0, True), (8, True)):
            picks = nothing
            if most_picks:  # short profiles are the usual ones, so lengths are even on a log scale
                picks = ((most_picks + 1) ** self.random.random(users)).astype(int)
            questions = self.random.integers(1, MOST_QUESTIONS + 1, users) if asks else nothing
            yield from self._profiles(picks, *answers.after(questions))

    def _profiles(self, picks: Array, yes: list[Array], no: list[Array]) -> Iterator[Examples]:
        width = len(self.model.item_support)
        own = [row_items(self._histories, row) for row in range(len(self.users))]
        able = [row for row, items in enumerate(own) if len(items) >= picks[row]]
        known = [np.union1d(self.random.permutation(own[n])[: picks[n]], yes[n]) for n in able]
        histories = self.members.usual_weight * as_rows(known, width)
        excluded = histories + as_rows([no[row] for row in able], width)
        denied = np.array([len(no[row]) for row in able])
        return self._examples(self.users[able], histories, excluded, denied)

    def _examples(
        self, users: Array, histories: Matrix, excluded: Matrix, denied: Array
    ) -> Iterator[Examples]:
        support = self.model.item_support
        for rows in blocks_of(histories):
            scores = self.model.score(histories[rows])
            open_scores = without(scores, excluded[rows])
            best = best_items(open_scores, support, self.model.k + SPARE_PLACES)
            drawn = self.random.choice(len(support), (len(best), DEEP_ITEMS), p=_shares(support))
            is_open = np.isfinite(np.take_along_axis(open_scores, drawn, 1))
            items = np.hstack([best, np.where(is_open, drawn, NO_ITEM)])
            features = self.model.features(histories[rows], excluded[rows], scores, items)
            features["denied"] = np.broadcast_to(denied[rows, None], items.shape)
            hits = find_hits(items, self.members.split.test[users[rows]])
            yield Examples(features, hits, items != NO_ITEM, row_lengths(histories[rows]))

    @cached_property
    def _histories(self) -> Matrix:
        """The users' training items, but for those that nobody else has: a scorer drops them."""
        pairs = self.members.split.data.matrix
        is_known = column_counts(pairs) > column_counts(pairs[self.users])
        histories = self.members.histories[self.users]
        return keep_entries(histories, is_known[histories.indices])


def _shares(support: Array) -> Array:
    return np.asarray((support + 1) / (support + 1).sum())


def _rows(examples: Examples, rows: Array) -> Examples:
    features = {name: values[rows] for name, values in examples.features.items()}
    return Examples(features, examples.hits[rows], examples.is_item[rows], examples.lengths[rows])


def _fit(examples: list[Examples]) -> Splines:
    hits = np.concatenate([each.hits[each.is_item] for each in examples])
    if min(hits.sum(), (~hits).sum()) < FEWEST_OUTCOMES:
        raise TooLittleDataError(
            f"There are too few hits to learn chances for a new history: {hits.sum()}, where "
            f"{FEWEST_OUTCOMES} hits and as many misses are needed. Use more data."
        )
    features = {
        name: np.concatenate([each.features[name][each.is_item] for each in examples])
        for name in examples[0].features
    }
    return Splines.fit(features, hits, inverse_penalty=INVERSE_PENALTY)
