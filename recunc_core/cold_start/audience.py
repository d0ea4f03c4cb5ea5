"""Every user's affinity for one item, from the items like it that they have."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix, column_counts, row_lengths, with_values
from recunc_core.data.ids import IdIndex

BASES = ("activity", "shared users", "title and category")
TEXT_WEIGHT, ACTIVITY_WEIGHT = 10, 1
"""An item's text, and being active at all, count as much as this many of the item's users."""


class Affinities(NamedTuple):
    scores: Array
    bases: Array
    """For each user, the position in BASES of what adds most to their score."""


class UserRanker:
    def __init__(self, history: Matrix, texts: "pd.Index[str]") -> None:
        """`history` is users × items, with a weight for each pair; `texts` describe its items."""
        from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
        from sklearn.pipeline import make_pipeline

        self.history, self.pairs = history, with_values(history, np.ones(history.nnz))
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
    """Each pair's weight halves twice over the span of the log, so lapsed users count less."""
    ages = (times.max() - times) / max(np.ptp(times), 1)
    return with_values(history, 0.25**ages)


def descriptions(names: IdIndex) -> "pd.Index[str]":
    """Each item's title and categories. An id that stands in for a title says nothing."""
    titles = names.item_names.where(names.item_names != names.item_ids, "")
    return titles if names.genres is None else titles + " " + names.genres
