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
    """Ids are text, in `natural_order`, so that no index depends on the order of a file."""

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
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids), len(self.item_ids)

    def user_index(self, user_id: str) -> int:
        if "@" in (user_id := str(user_id).strip()):
            user_id = spelled_as(pd.Index([user_id], dtype="str"), self.user_ids)[0]
        if len(rows := np.flatnonzero(self.user_ids == user_id)):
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

    def details(self) -> pd.DataFrame:
        """`title`, `genres`, both or neither, by item id."""
        known = {"title": self.titles, "genres": self.genres}
        return pd.DataFrame({k: v for k, v in known.items() if v is not None}, index=self.item_ids)

    def titled(self, details: pd.DataFrame) -> Self:
        """A missing title falls back to the id. What the details say nothing about is kept."""
        details = details[~details.index.duplicated()].fillna("")
        if len(unsold := details[~details.index.isin(self.item_ids)]):
            unsold = pd.concat([self.unsold_details(), unsold]).fillna("")
            unsold = unsold[~unsold.index.duplicated("last")]
            ids, titles, genres = (
                pd.Index(each.array, dtype="str")
                for each in (unsold.index, unsold["title"], unsold["genres"])
            )
            self = replace(self, unsold_ids=ids, unsold_titles=titles, unsold_genres=genres)
        details = details.reindex(self.item_ids).fillna("")

        def filled(column: str, fallback: "pd.Index[str] | str") -> "pd.Index[str] | None":
            if column not in details or (details[column] == "").all():
                return None
            text: pd.Index[str] = pd.Index(details[column].array, dtype="str")
            return text.where(text != "", fallback)

        titles = filled("title", self.item_names)
        genres = filled("genres", "" if self.genres is None else self.genres)
        return replace(
            self,
            titles=self.titles if titles is None else titles,
            genres=self.genres if genres is None else genres,
        )

    def unsold_details(self) -> pd.DataFrame:
        known = {"title": self.unsold_titles, "genres": self.unsold_genres}
        return pd.DataFrame(known, [] if self.unsold_ids is None else self.unsold_ids, dtype="str")

    def unsold_text(self, item_id: str) -> str | None:
        unsold = self.unsold_details()
        return " ".join(unsold[unsold.index == item_id].to_numpy().ravel()).strip() or None

    def id_fields(self) -> dict[str, Any]:
        """These fields, as keywords for another value about the same users and items."""
        return {field.name: getattr(self, field.name) for field in fields(IdIndex)}

    def id_fields_of(self, users: Array, items: Array) -> dict[str, Any]:
        """The same for the marked users and items alone."""
        gone = self.user_ids[~users]
        if self.filtered_users is not None:
            gone = gone.append(self.filtered_users)
        return self.id_fields() | {
            "user_ids": self.user_ids[users],
            "item_ids": self.item_ids[items],
            "titles": None if self.titles is None else self.titles[items],
            "genres": None if self.genres is None else self.genres[items],
            "filtered_users": gone if len(gone) else None,
        }


def folded(ids: "pd.Index[str]") -> "pd.Index[str]":
    """With e-mail addresses in lower case."""
    if not ids.str.contains("@", regex=False).any():
        return ids
    return ids.where(~ids.str.fullmatch(EMAIL), ids.str.lower())


def spelled_as(ids: "pd.Index[str]", known: "pd.Index[str]") -> "pd.Index[str]":
    """With each e-mail address in the letter case that the known ids have it in, if they do."""
    places = positions_in(folded(ids), folded(known))
    is_respelled = (places >= 0) & ~is_in(ids, known)
    return ids.where(~is_respelled, known[places]) if is_respelled.any() else ids


def is_in(ids: "pd.Index[str]", others: "pd.Index[str]") -> Array:
    return positions_in(ids, others) >= 0


def positions_in(ids: "pd.Index[str]", others: "pd.Index[str]") -> Array:
    """`others.get_indexer(ids)` as int32. pandas makes a Python object of every id for it."""
    left, right = (pa.array(side.array, pa.large_string()) for side in (ids, others))
    return np.array(pc.index_in(left, right).fill_null(-1))


def natural_order(ids: "pd.Index[str]") -> Array:
    """By length and then by text, which puts 2 before 10."""
    by_text = ids.argsort()
    order: Array = by_text[np.argsort(ids.str.len().to_numpy()[by_text], kind="stable")]
    return order


def union_of(first: "pd.Index[str]", *others: "pd.Index[str]") -> "pd.Index[str]":
    ids = first.append(list(others)).unique()
    return ids[natural_order(ids)]
