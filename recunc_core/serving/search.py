"""Finding items by words, whatever their case, accents, punctuation or order."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.ids import IdIndex

MOST_MATCHES = 6
ARTICLES = {"the", "a", "an"}


def _words(text: str) -> list[str]:
    bare = re.sub(r"[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", text.casefold()))
    return re.findall(r"[^\W_]+", bare)


def searchable(names: IdIndex) -> "pd.Index[str]":
    """Each item's words between spaces, and then run together, so that "walle" finds "WALL·E"."""
    texts = map(_words, names.item_names + " " + names.item_ids)
    return pd.Index([f" {' '.join(words)} {''.join(words)}" for words in texts], dtype="str")


def search_items(
    texts: "pd.Index[str]", popularity: Array, typed: str, taken: Collection[int] = ()
) -> list[int]:
    """The items that have every word: first those with most of them whole, then the popular."""
    words = _words(typed)
    words = [word for word in words if word not in ARTICLES] or words
    matches, whole = np.full(len(texts), bool(words)), np.zeros(len(texts), int)
    for word in words:
        matches &= texts.str.contains(word, regex=False)
        whole += texts.str.contains(f" {word} ", regex=False)
    matches[list(taken)] = False
    found = np.flatnonzero(matches)
    return [
        int(item) for item in found[np.lexsort((-popularity[found], -whole[found]))][:MOST_MATCHES]
    ]
