"""Finding items by id, or by words whatever their case, accents, punctuation or order."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError

ARTICLES = {"the", "a", "an"}


def item_index(index: IdIndex, item: str) -> int:
    """Return an item's position, from its id or from a title that no other item has."""
    item = item.strip()
    for texts in (index.item_ids, index.item_names):
        found = np.flatnonzero(texts == item)
        if len(found) == 1:
            return int(found[0])
    raise RecuncError(
        f"Item '{item}' is unknown in this dataset. Give its id, or a whole title that no other "
        f"item has, such as '{index.item_names[0]}'."
    )


@dataclass(frozen=True, eq=False)
class ItemSearch:
    index: IdIndex
    popularity: Array

    def find(self, typed: str) -> Array:
        """Return every item that has all the words.

        First comes that very title, then that id, then whole words; among equals, the popular.
        """
        words = _without_articles(_words(typed))
        matches = np.full(len(self._texts), bool(words))
        whole = np.zeros(len(self._texts), int)
        for word in words:
            matches &= self._texts.str.contains(word, regex=False)
            whole += self._texts.str.contains(f" {word} ", regex=False)
        is_id = np.asarray(self.index.item_ids == typed.strip())
        is_title = matches & (self._bare_titles == "".join(words))
        found = np.flatnonzero(matches | is_id)
        keys = -self.popularity, -whole, ~is_id, ~is_title
        return found[np.lexsort([key[found] for key in keys])]

    @cached_property
    def titles(self) -> "pd.Index[str]":
        """Each item's title, with its id where another item has the same title."""
        names = self.index.item_names
        return names.where(~names.duplicated(keep=False), names + " · " + self.index.item_ids)

    @cached_property
    def _texts(self) -> "pd.Index[str]":
        """Each item's words between spaces, then run together, so that "walle" finds "WALL·E"."""
        texts = map(_words, self.index.item_names + " " + self.index.item_ids)
        return pd.Index([f" {' '.join(words)} {''.join(words)}" for words in texts], dtype="str")

    @cached_property
    def _bare_titles(self) -> "pd.Index[str]":
        """The titles without a year or another name in brackets."""
        titles = self.index.item_names.str.replace(r" \(.*\)$", "", regex=True)
        return pd.Index(["".join(_without_articles(_words(t))) for t in titles], dtype="str")


def _words(text: str) -> list[str]:
    bare = re.sub(r"[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", text.casefold()))
    return re.findall(r"[^\W_]+", bare)


def _without_articles(words: list[str]) -> list[str]:
    return [word for word in words if word not in ARTICLES] or words
