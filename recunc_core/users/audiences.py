"""The lists turned around: for each item, the users to offer it to."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix, column_counts, row_lengths, with_values
from recunc_core.data.ids import IdIndex, positions_in
from recunc_core.data.splits import TEST, Fold
from recunc_core.errors import RecuncError, option
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.candidates import Recommendations
from recunc_core.users.lists import described
from recunc_core.users.search import item_index

BASES = ("activity", "shared users", "title and category")
TEXT_WEIGHT, ACTIVITY_WEIGHT = 10, 1
"""An item's text, and being active at all, count as much as this many of the item's users."""
LISTED, CANDIDATE = "in their list", "just below their list"
AUDIENCE_COLUMNS = ["item", "title", "chance", "badge", "basis", "rank"]
NOT_A_CANDIDATE = 0.5
"""Other users are placed among the candidates by affinity, times this: the model passed them by."""
_BY_ACTIVITY, _BY_USERS, _BY_TEXT = BASES
MEANINGS = {
    _BY_USERS: "they have items that this item's users have",
    _BY_TEXT: "they have items that are described alike",
    _BY_ACTIVITY: "they take many items, but none much like this one",
}


class Affinities(NamedTuple):
    scores: Array
    bases: Array
    """For each user, the position in BASES of what adds most to their score."""


class UserRanker:
    """Ranks users for an item by their activity, by shared users, and by its description."""

    def __init__(self, history: Matrix, texts: "pd.Index[str]") -> None:
        """Take users × items, with a weight for each pair, and a text for each item."""
        from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
        from sklearn.pipeline import make_pipeline

        self.history = history
        self.pairs = with_values(history, np.ones(history.nnz))
        self.counts = column_counts(history)
        # Hashing needs no vocabulary, so data without titles is no special case.
        words = HashingVectorizer(
            binary=True, norm=None, strip_accents="unicode", alternate_sign=False
        )
        self.tfidf = make_pipeline(words, TfidfTransformer()).fit(texts[self.counts > 0])
        self.vectors = self.tfidf.transform(texts)

    def affinities(self, its_users: Array, text: str) -> Affinities:
        # A user who has everything says little about what goes together.
        shared = row_lengths(self.pairs)[its_users].clip(1) ** -0.5 @ self.pairs[its_users]
        by_text = self.vectors @ self.tfidf.transform([text]).toarray().ravel()
        similarities = [np.ones(len(shared)), shared**2 / self.counts.clip(1), by_text**2]
        parts = self.history @ np.column_stack(similarities)
        weights = np.array([ACTIVITY_WEIGHT, len(its_users), TEXT_WEIGHT])
        parts *= weights / np.maximum(parts.sum(axis=0), 1e-12)
        return Affinities(parts.sum(axis=1), parts.argmax(axis=1))


def faded(history: Matrix, times: Array) -> Matrix:
    """Halve each pair's weight twice over the span of the log, so that lapsed users count less."""
    ages = (times.max() - times) / max(np.ptp(times), 1)
    return with_values(history, 0.25**ages)


def descriptions(names: IdIndex) -> "pd.Index[str]":
    """Return each item's title and categories. An id that stands in for a title is left out."""
    titles = names.item_names.where(names.item_names != names.item_ids, "")
    return titles if names.genres is None else titles + " " + names.genres


def audience(run: Run, index: IdIndex, item: int) -> pd.DataFrame:
    """Return the users whose list has the item, the likeliest first."""
    table = described(run, index, run.lists, *np.nonzero(run.lists.items == item))
    by = "chance" if "chance" in table else "uncertainty"
    return table.sort_values(by, ascending=by != "chance", kind="stable", ignore_index=True)


@dataclass(frozen=True, eq=False)
class Audiences:
    """Ranks users for any item, from what was known when the run's lists were made."""

    run: Run
    index: IdIndex
    fold: Fold
    pool: Recommendations | None

    def of(self, item: str, count: int, title: str | None = None) -> pd.DataFrame:
        """Return the likeliest users. Only those for whom the item is a candidate have a chance."""
        if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
            raise RecuncError(f"{option('n')} cannot be {count!r}: give a whole number from 1.")
        item = item.strip()
        index = self.index
        text = "" if item in index.item_ids else title or index.unsold_text(item)
        if text:  # an item that the data lacks
            name = text
            place = len(index.item_ids)
        else:
            place = item_index(index, item)
            item, name = index.item_ids[place], index.item_names[place]
            text = title or self._texts[place]
        users, affinity, bases = self._by_affinity(item, text)
        chances = self._chances(place)[users]
        is_known = ~np.isnan(chances)
        scale = np.nansum(chances) / affinity[is_known].sum() if np.nansum(chances) else 1
        worth = np.where(is_known, chances, affinity * scale * NOT_A_CANDIDATE)
        best = pd.Series(worth).nlargest(count).index.to_numpy()

        ids = index.user_ids[users[best]].rename("user")
        table = self._candidates(place, users[best]).reindex(ids)
        table["basis"] = table["basis"].fillna(pd.Series(np.array(BASES)[bases[best]], ids))
        reason = ["reason"] if "reason" in table and place < len(index.item_ids) else []
        table = table.reindex(columns=[*AUDIENCE_COLUMNS, *reason])
        table = table.assign(item=item, title=name).reset_index()
        return table.astype({"chance": float, "badge": "str", "rank": "Int64"})

    def _chances(self, item: int) -> Array:
        """Return each user's chance of the item, or NaN where it is no candidate of theirs."""
        chances = np.full(self.index.shape[0], np.nan)
        for lists in (self.pool, self.run.lists):
            if lists is not None and lists.chances is not None:
                entries = np.flatnonzero(lists.items == item)
                chances[entries // lists.items.shape[1]] = lists.chances.take(entries)
        return chances

    def _candidates(self, item: int, users: Array) -> pd.DataFrame:
        def pairs(lists: Recommendations) -> tuple[Array, Array]:
            rows, places = np.nonzero(lists.items[users] == item)
            return users[rows], places

        listed = described(self.run, self.index, self.run.lists, *pairs(self.run.lists))
        tables = [listed.assign(basis=LISTED)]
        if self.pool is not None and self.pool.chances is not None:
            pool = replace(self.pool, badge_thresholds=self.run.lists.badge_thresholds)
            below = pool.table(self.index, *pairs(pool))
            tables.append(below.drop(columns="rank").assign(basis=CANDIDATE))
        return pd.concat(tables).drop_duplicates("user").set_index("user")

    def _by_affinity(self, item: str, text: str) -> tuple[Array, Array, Array]:
        """Return every user who may be offered the item, their affinity, and what that rests on."""
        known = self.fold.split.known
        is_item = np.asarray(self.fold.split.data.item_ids == item, np.float32)
        scores, bases = self._ranker.affinities(np.flatnonzero(known @ is_item), text)
        is_open = (self.fold.excluded @ is_item == 0) & self.fold.recipients & (scores > 0)
        return self._users[is_open], scores[is_open], bases[is_open]

    @cached_property
    def _users(self) -> Array:
        return positions_in(self.fold.split.data.user_ids, self.index.user_ids)

    @cached_property
    def _ranker(self) -> UserRanker:
        split = self.fold.split
        spec = self.run.spec.split
        data = split.data
        history = split.known
        if data.times is not None and (spec.rolling or spec.protocol == "temporal"):
            history = faded(history, data.times[split.parts != TEST])
        return UserRanker(history, self._texts[positions_in(data.item_ids, self.index.item_ids)])

    @cached_property
    def _texts(self) -> "pd.Index[str]":
        return descriptions(self.index)


def item_table(run: Run, index: IdIndex, counts: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each item, the most expected hits first.

    `lists`, `expected` and `chance` are of the present lists. The rest is its record, from the
    `counts` of the judged lists.
    """
    now = run.lists

    def total(values: Array) -> Array:
        return np.bincount(now.items[now.listed], values[now.listed], index.shape[1])

    table = pd.DataFrame({"item": index.item_ids, "title": index.item_names})
    table["lists"] = total(now.listed).astype(int)
    table["expected"] = np.nan if now.chances is None else total(now.chances)
    table["chance"] = table["expected"] / table["lists"]
    table["uncertainty"] = total(now.uncertainty) / table["lists"]
    record = counts[["said", "hits", "offered", "taken"]].rename(columns={"hits": "happened"})
    return table.join(record).sort_values(["expected", "lists", "taken"], ascending=False)


def audience_note(rows: pd.DataFrame, chance_note: str) -> str:
    """Say what an audience's rows rest on."""
    if rows.empty:
        return "Every user has this item already."
    bases = set(rows["basis"])
    has_chance = rows["chance"].notna()
    sentences = [f"{b.capitalize()}: {meaning}." for b, meaning in MEANINGS.items() if b in bases]
    if not has_chance.all():
        sentences.append("A row without a chance is only ranked.")
    return " ".join([*sentences, chance_note] if has_chance.any() else sentences)
