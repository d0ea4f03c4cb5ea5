"""A model and its calibration for any history, which can be saved and used without the cache."""

import io
import json
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from recunc_core.arrays import NO_ITEM, Array, Arrays, Matrix, group, grouped
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.badges import BADGES, badge_levels
from recunc_core.evaluation.metrics import LONGEST_LIST
from recunc_core.exporting.files import require_target, write_file
from recunc_core.models.fold_in import FoldIn
from recunc_core.pipeline.own_fold_in import OwnMethod
from recunc_core.progress import Reporter, silent
from recunc_core.uncertainty.liking import Liking
from recunc_core.uncertainty.second_opinions import SecondOpinions
from recunc_core.users.histories.calibrating import (
    HistoryCalibration,
    kept_out_folds,
    load_or_calibrate,
)
from recunc_core.users.histories.members import Members
from recunc_core.users.histories.model import HistoryModel, as_rows, best_items, without

Items: TypeAlias = str | int | Iterable[object]

FORMAT = 2
"""Raise it when the file, or any feature's values, change. Earlier files must still load."""
ENDING = ".recunc"
NAMED_UNKNOWN = 5
DAMAGE = OSError, ValueError, LookupError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile


@dataclass(frozen=True, eq=False)
class Scorer:
    """Gives lists and chances for histories that the model was not trained on.

    `Result.scorer` makes one, and `Scorer.load` reads one that was saved. A chance means what it
    does in that result: that the item is among those of the user that were hidden from the model.

    Examples
    --------
    >>> live = result.scorer()
    """

    model: HistoryModel
    calibration: HistoryCalibration
    item_ids: "pd.Index[str]"
    titles: "pd.Index[str]"
    usual_weight: float
    """What an item counts for in a history if it comes without a rating."""
    reads_ratings: bool
    liking: Liking | None

    def recommend(self, history: Items, k: int = 10, exclude: Items = ()) -> pd.DataFrame:
        """Return the best items for a history, in the model's order.

        Parameters
        ----------
        history : item ids, or a dict from ids to ratings. An empty one gets popular items.
        k : how many, from 1 to 100.
        exclude : ids of further items never to list.

        Returns
        -------
        A row for each item: `item`, `title`, `rank`, `score`, `chance`, `badge`, and `liking` if
        both the history and the model's data have ratings. Ids that the model does not know are
        left out, with a warning, and listed in `attrs["unknown"]`.

        Examples
        --------
        >>> len(live.recommend([1, 260, 1196], k=5, exclude=[1210]))
        5
        """
        if isinstance(k, bool) or not isinstance(k, int | np.integer) or not 1 <= k <= LONGEST_LIST:
            raise RecuncError(f"{option('k')} cannot be {k!r}. Give 1 to {LONGEST_LIST}.")
        row, excluded, unknown = self._read(history, exclude)
        scores = self.model.score(row)
        (items,) = best_items(without(scores, excluded), self.model.item_support, k)
        table = self.with_chances(row, excluded, scores, items[items != NO_ITEM])
        return _reported(self._with_liking(table, history), unknown)

    def chances(
        self,
        history: Items,
        items: Items,
        scores: Iterable[float] | None = None,
        exclude: Items = (),
    ) -> pd.DataFrame:
        """Put chances and badges on a list that was made elsewhere.

        The chances rest on this model's own scores, which are the ones that were calibrated. So
        the list may come from any model, with scores on any scale.

        Parameters
        ----------
        history, exclude : as for `recommend`.
        items : the list's ids.
        scores : the list's own scores, which give its `score` and `rank`. Higher is better.

        Returns
        -------
        The columns of `recommend`, with a row for each of `items` in their order. An item that is
        unknown, excluded or in the history has no chance and no badge.

        Examples
        --------
        >>> live.chances([1, 260], items=[1196, 2], scores=[0.4, 0.9])["rank"].tolist()
        [2, 1]
        """
        ids = as_ids(items)
        given = np.arange(len(ids), 0, -1.0) if scores is None else _numbers(scores, "scores")
        if len(given) != len(ids):
            raise RecuncError(f"There are {len(ids)} items and {len(given)} scores. Give one each.")
        row, excluded, unknown = self._read(history, exclude)
        columns = self._columns(ids)
        is_open = (columns != NO_ITEM) & ~np.isin(columns, excluded.indices)
        table = self.with_chances(row, excluded, self.model.score(row), columns[is_open])
        table = self._with_liking(table, history)
        table = table.set_axis(np.flatnonzero(is_open)).reindex(range(len(ids)))
        table["item"] = ids
        table["title"] = np.where(columns == NO_ITEM, ids, self.titles[columns])
        table["rank"] = np.argsort(np.argsort(-given, kind="stable")) + 1
        if scores is not None:
            table["score"] = given
        return _reported(table, unknown + ids[columns == NO_ITEM].tolist())

    def save(self, path: str | Path) -> None:
        """Write the scorer to `path`, which ends in .recunc. It holds no user's id or history.

        >>> live.save("films.recunc")
        """
        require_target(Path(path), (ENDING,))
        about = {
            "format": FORMAT,
            "item_ids": self.item_ids.tolist(),
            "titles": self.titles.tolist(),
            "usual_weight": self.usual_weight,
            "reads_ratings": self.reads_ratings,
            "members": len(self.model.members),
            "k": self.model.k,
        }
        arrays = {"about": np.frombuffer(json.dumps(about).encode(), np.uint8)}
        arrays |= grouped("opinions", self.model.opinions.to_arrays())
        arrays |= grouped("calibration", self.calibration.to_arrays())
        arrays |= grouped("liking", self.liking.to_arrays() if self.liking else {})
        del arrays["calibration.hits_by_answers"]  # it has a row for each user
        for number, member in enumerate(self.model.members):
            if isinstance(member, OwnMethod):
                member = member.as_similarity(len(self.item_ids))
            arrays |= grouped(f"member{number}", member.to_arrays())
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **arrays)
        write_file(Path(path), file.getvalue())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read the scorer that was saved to `path`.

        >>> live = recunc.Scorer.load("films.recunc")
        """
        try:
            with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as archive:
                about = json.loads(archive["about"].tobytes())
                if about["format"] > FORMAT:
                    raise RecuncError(
                        f"{path} has format {about['format']}, newer than this recunc reads "
                        f"({FORMAT}). Upgrade recunc."
                    )
                scorer = cls._from_arrays(about, dict(archive))
            scorer.recommend(scorer.item_ids[:1])  # finds parts that do not fit together
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise RecuncError(f"{path} cannot be read ({error.strerror}).") from error
        except DAMAGE as error:
            raise RecuncError(f"{path} is damaged, or is no scorer. Save it again.") from error
        return scorer

    def with_chances(
        self, row: Matrix, excluded: Matrix, scores: Array, items: Array, denied: int | None = None
    ) -> pd.DataFrame:
        """Return items with their chances, for one history with the `scores` of all items."""
        features = self.model.features(row, excluded, scores, items[None])
        (chances,) = self.calibration.chances(features, row.nnz, denied)
        # Somebody of whom nothing is known must not look surer than a known user.
        uncertainty = 1 - chances if row.nnz else np.full(len(items), np.inf)
        levels = badge_levels(uncertainty, self.calibration.badge_thresholds)
        return pd.DataFrame(
            {
                "item": self.item_ids[items],
                "title": self.titles[items],
                "rank": np.arange(1, len(items) + 1),
                "score": scores[0, items],
                "chance": chances,
                "badge": pd.Index(BADGES)[levels],
            }
        )

    @classmethod
    def _from_arrays(cls, about: dict[str, Any], arrays: Arrays) -> Self:
        members = [FoldIn.from_arrays(group(f"member{n}", arrays)) for n in range(about["members"])]
        calibration = group("calibration", arrays) | {"hits_by_answers": np.zeros((0, 2))}
        return cls(
            HistoryModel(members, SecondOpinions(**group("opinions", arrays)), about["k"]),
            HistoryCalibration.from_arrays(calibration),
            pd.Index(about["item_ids"], dtype="str"),
            pd.Index(about["titles"], dtype="str"),
            about["usual_weight"],
            about["reads_ratings"],
            Liking.from_arrays(group("liking", arrays)),
        )

    def _read(self, history: Items, exclude: Items) -> tuple[Matrix, Matrix, list[str]]:
        """Return the history as a row, the items that may not be listed, and the unknown ids."""
        ids = as_ids(history)
        columns = self._columns(ids)
        weights = np.full(len(ids), self.usual_weight)
        if self.reads_ratings and isinstance(history, Mapping):
            weights = _numbers(history.values(), "ratings")
        closed = np.setdiff1d(np.append(columns, self._columns(as_ids(exclude))), [NO_ITEM])
        unknown = ids[columns == NO_ITEM].tolist()
        return self._row(columns, weights), as_rows([closed], len(self.item_ids)), unknown

    def _row(self, columns: Array, values: Array) -> Matrix:
        """Return a history's row, without its unknown and repeated items."""
        known, first = np.unique(columns, return_index=True)
        first = first[known != NO_ITEM]
        return as_rows([columns[first]], len(self.item_ids), values[first])

    def _with_liking(self, table: pd.DataFrame, history: Items) -> pd.DataFrame:
        if not (self.liking and isinstance(history, Mapping)):
            return table
        ratings = _numbers(history.values(), "ratings")
        low, _, high = self.liking.model.scale
        if ((ratings < low) | (ratings > high)).any():
            raise RecuncError(f"The ratings must be from {low:g} to {high:g}, as the model's were.")
        row = self._row(self._columns(as_ids(history)), ratings)
        items = self._columns(as_ids(table["item"]))
        return table.assign(liking=self.liking.chances(row, items[None])[0])

    def _columns(self, ids: "pd.Index[str]") -> Array:
        return np.array([self._column_of.get(each, NO_ITEM) for each in ids.tolist()], int)

    @cached_property
    def _column_of(self) -> dict[str, int]:
        return {item: column for column, item in enumerate(self.item_ids.tolist())}


def scorer_of(members: Members, liking: Liking | None, progress: Reporter = silent) -> Scorer:
    """Return the scorer of a run's members. Its calibration is learnt once, and then cached."""
    index = members.split.data
    # The second opinions' scores grow with their data, so they get as much as in the calibration.
    model = members.with_opinions_without(kept_out_folds(members)[0])
    return Scorer(
        model,
        load_or_calibrate(members, progress),
        index.item_ids,
        index.item_names,
        members.usual_weight,
        members.spec.model_settings.uses_ratings,
        liking,
    )


def as_ids(items: Items | None) -> "pd.Index[str]":
    """Return one id or several as text. A whole number is the same id as an int or a float."""
    if isinstance(items, pd.DataFrame):
        raise RecuncError("Give item ids, such as a DataFrame's column, and not the whole frame.")
    items = () if items is None else items
    items = [items] if isinstance(items, str) or not isinstance(items, Iterable) else items
    whole = (int(x) if isinstance(x, float | np.floating) and x.is_integer() else x for x in items)
    return pd.Index([str(item).strip() for item in whole], dtype="str")


def _numbers(values: Iterable[Any], what: str) -> Array:
    numbers = pd.to_numeric(pd.Series(list(values)), errors="coerce").to_numpy(float)
    if not np.isfinite(numbers).all():
        raise RecuncError(f"The {what} must all be numbers.")
    return numbers


def _reported(table: pd.DataFrame, unknown: list[str]) -> pd.DataFrame:
    table.attrs["unknown"] = list(dict.fromkeys(unknown))
    if unknown:
        examples = ", ".join(table.attrs["unknown"][:NAMED_UNKNOWN])
        message = (
            f"Left out, as unknown to the model: {len(set(unknown))} item(s), such as {examples}."
        )
        warnings.warn(message, stacklevel=3)
    return table
