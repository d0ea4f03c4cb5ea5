"""The protocols' splits: which interactions train a model, and which judge it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from recunc_core.arrays import (
    Array,
    Matrix,
    column_counts,
    entry_rows,
    has_entries,
    keep_entries,
    places_in_rows,
    row_lengths,
)
from recunc_core.data.events import Events, Filters, Interactions
from recunc_core.data.history import History
from recunc_core.data.ids import positions_in
from recunc_core.data.joining import concatenated
from recunc_core.errors import RecuncError, TooLittleDataError
from recunc_core.identity import random_for

TRAIN, VALIDATION, TEST = 0, 1, 2
POPULAR_SHARE = 0.33
FIVE_OUT = 5
VALIDATE_ONE_IN = 10


@dataclass(frozen=True, eq=False)
class Split:
    """Interactions, each assigned to training, validation or test."""

    data: Interactions
    parts: Array
    """TRAIN, VALIDATION or TEST for each entry of `data.matrix`."""
    borrows_validation: bool = False
    """The protocol has no validation part of its own: only those who need one give it up."""

    def training(self, *, validated: bool = False, ratings: bool = False) -> Matrix:
        """Return what a model fits on. `validated` is for one that is stopped early or tuned."""
        keep = self.in_training(validated=validated)
        matrix = self.data.rated if ratings else self.data.matrix
        return matrix if keep.all() else keep_entries(matrix, keep)

    def in_training(self, *, validated: bool = False) -> Array:
        """Mark the entries of `data.matrix` that `training` keeps."""
        keeps_validation = self.borrows_validation and not validated
        return np.asarray(self.parts != TEST if keeps_validation else self.parts == TRAIN)

    @cached_property
    def validation(self) -> Matrix:
        return keep_entries(self.data.matrix, self.parts == VALIDATION)

    @cached_property
    def test(self) -> Matrix:
        return keep_entries(self.data.matrix, self.parts == TEST)

    @cached_property
    def known(self) -> Matrix:
        """The pairs that are never candidates for a list."""
        return keep_entries(self.data.matrix, self.parts != TEST)

    @cached_property
    def user_support(self) -> Array:
        return row_lengths(self.training())

    @cached_property
    def item_support(self) -> Array:
        return column_counts(self.training())

    def of_users(self, rows: Array) -> "Split":
        """Return the split of these users alone. `rows` are in rising order."""
        data = self.data
        if len(rows) == data.shape[0]:
            return self
        numbers = np.arange(data.matrix.nnz)
        entries = Matrix((numbers, data.matrix.indices, data.matrix.indptr), data.shape)[rows].data
        theirs = replace(
            data,
            user_ids=data.user_ids[rows],
            matrix=data.matrix[rows],
            ratings=None if data.ratings is None else data.ratings[entries],
            times=None if data.times is None else data.times[entries],
        )
        return replace(self, data=theirs, parts=self.parts[entries])

    def judged_on(self, targets: Events) -> "Split":
        """Move the pairs that have none of these events to training, so they are never held out."""
        is_target = _among(Events.of_pairs(self.data), targets.interactions())
        return replace(self, parts=np.where(is_target, self.parts, TRAIN).astype(np.int8))


def holdout(data: Interactions, seed: int) -> Split:
    """Split each user's pairs at random: a fifth to test, a fifth to validation."""
    place = _shuffled_places(data.matrix, random_for("holdout", seed))
    lengths = row_lengths(data.matrix)
    fifth = np.repeat(np.rint(lengths / 5).astype(np.int32), lengths)
    parts = np.full(data.matrix.nnz, TRAIN, np.int8)
    parts[place < 2 * fifth] = VALIDATION
    parts[place < fifth] = TEST
    return Split(data, parts)


def leave_one_out(data: Interactions, seed: int) -> Split:
    """Test on one of each user's popular items; validate, where needed, on a second."""
    matrix = data.matrix
    counts = column_counts(matrix)
    by_count = np.argsort(-counts, kind="stable")
    ahead = np.cumsum(counts[by_count]) - counts[by_count]
    popular = np.zeros(len(counts), bool)
    popular[by_count[ahead < POPULAR_SHARE * matrix.nnz]] = True

    eligible = popular[matrix.indices]
    place = _shuffled_places(keep_entries(matrix, eligible), random_for("leave-one-out", seed))
    length = row_lengths(matrix)[entry_rows(matrix)[eligible]]
    parts = np.full(matrix.nnz, TRAIN, np.int8)
    parts[eligible] = np.select(
        [(place == 0) & (length >= 2), (place == 1) & (length >= 3)], [TEST, VALIDATION], TRAIN
    )
    return Split(data, parts, borrows_validation=True)


def leave_five_out(data: Interactions, seed: int) -> Split:
    """Test on five random items of each user who keeps as many, so that all have as much to hit."""
    place = _shuffled_places(data.matrix, random_for("leave-five-out", seed))
    has_enough = row_lengths(data.matrix) >= 2 * FIVE_OUT
    return given(data, (place < FIVE_OUT) & has_enough[entry_rows(data.matrix)], seed)


def temporal(data: Interactions, seed: int) -> Split:
    """Cut everyone's history at the times by which 60% and 80% of it had happened."""
    parts = _parts_at(data.times, data)
    if not (parts == TEST).any():
        raise TooLittleDataError(
            "Too many interactions share the last time for the temporal protocol to hold any "
            "out. Use holdout."
        )
    return Split(data, parts)


def temporal_as_rated(data: Interactions, events: Events, filters: tuple[Filters, ...]) -> Split:
    """Split as `temporal` does, with each pair's rating as it was when its own part ended."""
    events = events.reindexed(data)
    parts = _parts_at(events.times, data)
    first_parts = parts[events.starts_pair][events.starts_pair.cumsum() - 1]
    pairs = Events.of_pairs(events.where(parts == first_parts).interactions()).well_rated(filters)
    return Split(pairs.interactions(), _parts_at(pairs.times, data))


def given(data: Interactions, is_test: Array, seed: int, one_in: int = 5) -> Split:
    """Test on the marked pairs; validate, where needed, on a share of the rest."""
    rest = keep_entries(data.matrix, ~is_test)
    place = _shuffled_places(rest, random_for("given", seed))
    share = np.rint(row_lengths(rest) / one_in)[entry_rows(rest)]
    parts = np.full(data.matrix.nnz, TEST, np.int8)
    parts[~is_test] = np.where(place < share, VALIDATION, TRAIN)
    return Split(data, parts, borrows_validation=True)


def everything(data: Interactions) -> Split:
    """Hold nothing out, for lists that will be deployed."""
    return Split(data, np.full(data.matrix.nnz, TRAIN, np.int8))


def parts_as_frames(split: Split) -> dict[str, pd.DataFrame]:
    """Return each part as a table, with the original ids and any ratings and times."""
    table = Events.of_pairs(split.data).frame()
    parts = {"train": TRAIN, "validation": VALIDATION, "test": TEST}
    return {name: table[split.parts == part].reset_index(drop=True) for name, part in parts.items()}


PROTOCOLS: dict[str, Callable[[Interactions, int], Split]] = {
    "holdout": holdout,
    "leave-one-out": leave_one_out,
    "leave-five-out": leave_five_out,
    "temporal": temporal,
}


def join_heldout(
    data: Interactions, heldout: Interactions
) -> tuple[Interactions, Array, dict[str, int]]:
    """Return both sets of pairs, a mark on each held-out one, and counts of the mismatches.

    A pair in both stays a training pair: the recommender has seen it, so it tests nothing. But if
    all of them are in the data, that is the whole log, and they are the part to hold out.
    If only the data has ratings, held-out pairs get its mean. Times are kept if both have them.
    """
    own, held = (Events.of_pairs(part) for part in (data, heldout))
    is_new = ~_among(held, data)
    if not is_new.any():
        return data, _among(own, heldout), {}
    if data.ratings is not None and heldout.ratings is None:
        held = replace(held, ratings=np.full(len(held), data.ratings.mean()))
    events = concatenated([own, held.where(is_new)]).titled(data.details())
    union = replace(events.interactions(), dropped=data.dropped, filtered_users=data.filtered_users)
    counts = {
        "held-out pairs that are also in the data": int(np.count_nonzero(~is_new)),
        "held-out users that the data lacks": len(union.user_ids) - len(data.user_ids),
        "held-out items that the data lacks": len(union.item_ids) - len(data.item_ids),
    }
    return union, ~_among(events, data), counts


def join_both(
    data: Interactions, validation: Interactions, heldout: Interactions
) -> tuple[Interactions, Array, dict[str, int]]:
    """Join validation and held-out pairs to the data, as `join_heldout` does. Return the parts."""
    known, is_validation, validation_counts = join_heldout(data, validation)
    joined, is_test, counts = join_heldout(known, heldout)
    if _among(Events.of_pairs(validation), heldout).any():
        raise RecuncError(
            "Some pairs are both held out and for validation, so tuning would see the test. "
            "Remove them from one of the two."
        )
    parts = np.where(is_test, TEST, TRAIN).astype(np.int8)
    parts[np.flatnonzero(_among(Events.of_pairs(joined), known))[is_validation]] = VALIDATION
    counts |= {what.replace("held-out", "validation"): n for what, n in validation_counts.items()}
    return joined, parts, counts


@dataclass(frozen=True, eq=False)
class Fold:
    """What one model is fitted on, and which users and items its lists may have."""

    split: Split
    """What a model trains and validates on."""
    excluded: Matrix
    """The pairs that may not be listed."""
    recipients: Array | bool = True
    """Marks the users who get a list."""
    in_stock: Array | None = None
    history: History | None = None
    """Under a horizon: the events behind the split."""

    @classmethod
    def after(cls, history: History, validation_seed: int | None = None) -> Self:
        """Return the fold of a history. With a seed, a random part is set aside for validation."""
        data = history.data
        split = everything(data)
        if validation_seed is not None:
            split = given(data, np.zeros(data.matrix.nnz, bool), validation_seed, VALIDATE_ONE_IN)
        return cls(split, history.excluded, history.recipients, history.in_stock, history)

    @property
    def exclusions(self) -> dict[str, Matrix]:
        """`excluded`, by reason."""
        if self.history:
            return {"items that the user had": self.excluded}
        train = self.split.training()
        return {"training items": train, "validation items": self.excluded - train}

    @cached_property
    def owned(self) -> Matrix | None:
        """Under a horizon: what each user already has."""
        return self.history.owned if self.history else None


def _parts_at(times: Array | None, data: Interactions) -> Array:
    if times is None or data.times is None:
        cause = (data.time_problem or "This data has no time column").rstrip(".")
        raise RecuncError(f"{cause}. The temporal protocol needs times; holdout does not.")
    cutoffs = np.quantile(data.times, [0.6, 0.8], method="inverted_cdf")
    return np.searchsorted(cutoffs, times, side="left").astype(np.int8)


def _shuffled_places(matrix: Matrix, random: np.random.Generator) -> Array:
    return places_in_rows(matrix, random.random(matrix.nnz))


def _among(events: Events, data: Interactions) -> Array:
    """Mark the events whose pair the data has."""
    users = positions_in(events.user_ids, data.user_ids)[events.users]
    items = positions_in(events.item_ids, data.item_ids)[events.items]
    return np.asarray(has_entries(data.matrix, users, items) & (users >= 0) & (items >= 0))
