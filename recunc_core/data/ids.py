"""What the rows and columns of a dataset's arrays are called."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.errors import RecuncError, option

EMAIL = r"[^@\s]+@[^@\s]+\.[^@\s]+"


@dataclass(frozen=True, eq=False, kw_only=True)
class IdIndex:
    """The users' and items' ids, as text in natural order, which no file's order can change."""

    user_ids: "pd.Index[str]"
    item_ids: "pd.Index[str]"
    titles: "pd.Index[str] | None" = None
    genres: "pd.Index[str] | None" = None
    """Each item's category, or its genres with | between them. Empty where it has none."""
    filtered_users: "pd.Index[str] | None" = None
    """Users of the source who were left with no interaction."""
    unsold_ids: "pd.Index[str] | None" = None
    unsold_titles: "pd.Index[str] | None" = None
    unsold_genres: "pd.Index[str] | None" = None
    """Of items that a table of titles has, and no event. A later export may sell them."""

    @property
    def item_names(self) -> "pd.Index[str]":
        return self.item_ids if self.titles is None else self.titles

    @property
    def source_users(self) -> "pd.Index[str]":
        """The users, and those of the source who were left with no interaction."""
        if self.filtered_users is None:
            return self.user_ids
        return self.user_ids.append(self.filtered_users)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids), len(self.item_ids)

    def user_index(self, user_id: str) -> int:
        """Return the user's row, or say why there is none."""
        user_id = str(user_id).strip()
        if "@" in user_id:
            user_id = spelled_as(pd.Index([user_id], dtype="str"), self.user_ids)[0]
        rows = np.flatnonzero(self.user_ids == user_id)
        if len(rows):
            return int(rows[0])
        if self.filtered_users is not None and (self.filtered_users == user_id).any():
            raise RecuncError(
                f"User '{user_id}' is in the source but was removed by a filter. Lower "
                f"{option('min_rating')}, {option('min_user_interactions')} or "
                f"{option('min_item_interactions')} if you set them; zeros and returns never "
                "count as interactions."
            )
        examples = ", ".join(self.user_ids[:3])
        raise RecuncError(
            f"User '{user_id}' is unknown in this dataset. Type an id as the source spells it, "
            f"such as {examples}."
        )

    def items_by_genre(self) -> dict[str, Array]:
        """Return the columns of the items that have each genre or category, in any letter case."""
        if self.genres is None:
            return {}
        names = pd.Series(self.genres).str.split("|").explode().str.strip()
        names = names[names != ""]
        spellings = names.groupby(names.str.casefold())
        return {each.iloc[0]: np.unique(each.index) for _, each in spellings}

    def details(self) -> pd.DataFrame:
        """Return any `title` and `genres`, by item id."""
        known = {"title": self.titles, "genres": self.genres}
        return pd.DataFrame({k: v for k, v in known.items() if v is not None}, index=self.item_ids)

    def titled(self, details: pd.DataFrame) -> Self:
        """Add any `title` and `genres`, by item id. What they leave empty stays as it is."""
        if details.empty:
            return self
        details = details[~details.index.duplicated()].fillna("")
        changes: dict[str, Any] = {}
        unsold = details[~is_in(details.index, self.item_ids)]
        if len(unsold):
            unsold = pd.concat([self.unsold_details(), unsold]).fillna("")
            unsold = unsold[~unsold.index.duplicated("last")]
            changes["unsold_ids"] = pd.Index(unsold.index.array, dtype="str")
            changes["unsold_titles"] = pd.Index(unsold["title"].array, dtype="str")
            changes["unsold_genres"] = pd.Index(unsold["genres"].array, dtype="str")
        sold = details.reindex(index=self.item_ids, columns=["title", "genres"])
        sold = sold.astype("str").fillna("")
        titles = pd.Index(sold["title"].array, dtype="str")
        if (titles != "").any():
            changes["titles"] = titles.where(titles != "", self.item_names)
        genres = pd.Index(sold["genres"].array, dtype="str")
        if (genres != "").any():
            changes["genres"] = genres.where(
                genres != "", "" if self.genres is None else self.genres
            )
        return replace(self, **changes)

    def unsold_details(self) -> pd.DataFrame:
        known = {"title": self.unsold_titles, "genres": self.unsold_genres}
        return pd.DataFrame(known, [] if self.unsold_ids is None else self.unsold_ids, dtype="str")

    def unsold_text(self, item_id: str) -> str | None:
        unsold = self.unsold_details()
        return " ".join(unsold[unsold.index == item_id].to_numpy().ravel()).strip() or None

    def id_fields(self) -> dict[str, Any]:
        """Return these fields, as keywords for another value about the same users and items."""
        return {field.name: getattr(self, field.name) for field in fields(IdIndex)}


def folded(ids: "pd.Index[str]") -> "pd.Index[str]":
    """Return the ids with e-mail addresses in lower case."""
    if not ids.str.contains("@", regex=False).any():
        return ids
    return ids.where(~ids.str.fullmatch(EMAIL), ids.str.lower())


def spelled_as(ids: "pd.Index[str]", known: "pd.Index[str]") -> "pd.Index[str]":
    """Return the ids with each known e-mail address in its known letter case."""
    places = positions_in(folded(ids), folded(known))
    is_respelled = (places >= 0) & ~is_in(ids, known)
    return ids.where(~is_respelled, known[places]) if is_respelled.any() else ids


def is_in(ids: "pd.Index[str]", others: "pd.Index[str]") -> Array:
    return positions_in(ids, others) >= 0


def positions_in(ids: "pd.Index[str]", others: "pd.Index[str]") -> Array:
    """Return each id's int32 position among the others, or -1.

    pandas' `get_indexer` would make a Python object of every id.
    """
    left, right = (pa.array(side.array, pa.large_string()) for side in (ids, others))
    return np.array(pc.index_in(left, right).fill_null(-1))


def union_of(first: "pd.Index[str]", *others: "pd.Index[str]") -> "pd.Index[str]":
    """Return the distinct ids in natural order: by length, then by text, so 2 is before 10."""
    ids = first.append(list(others)).unique().sort_values()
    return ids[np.argsort(ids.str.len().to_numpy(), kind="stable")]
