"""The protocols: which interactions train a model, and which judge it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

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
from recunc_core.data.events import Events
from recunc_core.data.filters import Filters
from recunc_core.data.interactions import Interactions
from recunc_core.errors import RecuncError, TooLittleDataError
from recunc_core.seeds import random_for

TRAIN, VALIDATION, TEST = 0, 1, 2
POPULAR_SHARE = 0.33


@dataclass(frozen=True, eq=False)
class Split:
    data: Interactions
    parts: Array
    """TRAIN, VALIDATION or TEST for each entry of `data.matrix`."""
    borrows_validation: bool = False
    """The protocol has no validation part of its own: only those who need one give it up."""

    def training(self, *, validated: bool = False, ratings: bool = False) -> Matrix:
        """What a model fits on. `validated` is for one that is stopped early or tuned."""
        keeps_validation = self.borrows_validation and not validated
        keep = self.parts != TEST if keeps_validation else self.parts == TRAIN
        matrix = self.data.rated if ratings else self.data.matrix
        return matrix if keep.all() else keep_entries(matrix, keep)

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
        """`rows` are in rising order."""
        if len(rows) == (data := self.data).shape[0]:
            return self
        numbered = Matrix(
            (np.arange(data.matrix.nnz), data.matrix.indices, data.matrix.indptr), shape=data.shape
        )
        entries = numbered[rows].data
        theirs = replace(
            data,
            user_ids=data.user_ids[rows],
            matrix=data.matrix[rows],
            ratings=None if data.ratings is None else data.ratings[entries],
            times=None if data.times is None else data.times[entries],
        )
        return replace(self, data=theirs, parts=self.parts[entries])

    def judged_on(self, targets: Events) -> "Split":
        """Pairs with none of these events are history alone, and are never held out."""
        matrix = self.data.matrix
        is_target = has_entries(
            targets.reindexed(self.data).pairs(), entry_rows(matrix), matrix.indices
        )
        return replace(self, parts=np.where(is_target, self.parts, TRAIN).astype(np.int8))


def holdout(data: Interactions, seed: int) -> Split:
    """Per user, at random: a fifth to test, as many to validation, the rest to train."""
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
    """`temporal`, where each pair has the rating that it had when its own part ended."""
    events = events.reindexed(data)
    parts = _parts_at(events.times, data)
    first_parts = parts[events.starts_pair][events.starts_pair.cumsum() - 1]
    pairs = Events.of_pairs(events.where(parts == first_parts).interactions())
    for each in filters:
        pairs = pairs.where(each.well_rated(pairs.ratings, len(pairs)))
    return Split(pairs.interactions(), _parts_at(pairs.times, data))


def _parts_at(times: Array | None, data: Interactions) -> Array:
    if times is None or data.times is None:
        cause = (data.time_problem or "This data has no time column").rstrip(".")
        raise RecuncError(f"{cause}. The temporal protocol needs times; holdout does not.")
    cutoffs = np.quantile(data.times, [0.6, 0.8], method="inverted_cdf")
    return np.searchsorted(cutoffs, times, side="left").astype(np.int8)


def given(data: Interactions, is_test: Array, seed: int, one_in: int = 5) -> Split:
    """Test on the marked pairs; validate, where needed, on a share of the rest."""
    rest = keep_entries(data.matrix, ~is_test)
    place = _shuffled_places(rest, random_for("given", seed))
    share = np.rint(row_lengths(rest) / one_in)[entry_rows(rest)]
    parts = np.full(data.matrix.nnz, TEST, np.int8)
    parts[~is_test] = np.where(place < share, VALIDATION, TRAIN)
    return Split(data, parts, borrows_validation=True)


def everything(data: Interactions) -> Split:
    """Nothing held out, for lists that will be deployed."""
    return Split(data, np.full(data.matrix.nnz, TRAIN, np.int8))


def parts_as_frames(split: Split) -> dict[str, pd.DataFrame]:
    """With the original ids, and any ratings and times."""
    table = Events.of_pairs(split.data).frame()
    parts = {"train": TRAIN, "validation": VALIDATION, "test": TEST}
    return {name: table[split.parts == part].reset_index(drop=True) for name, part in parts.items()}


def _shuffled_places(matrix: Matrix, random: np.random.Generator) -> Array:
    """For each entry, its place in a random order of its row."""
    return places_in_rows(matrix, random.random(matrix.nnz))


PROTOCOLS: dict[str, Callable[[Interactions, int], Split]] = {
    "holdout": holdout,
    "leave-one-out": leave_one_out,
    "temporal": temporal,
}
