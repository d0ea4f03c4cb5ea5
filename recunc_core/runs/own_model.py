"""Running a user's own Python model. Only its lists are kept, so it is never pickled or stale."""

import copy
import inspect
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from recunc_core.arrays import Array, Matrix, has_entries, row_lengths
from recunc_core.data.events import Events
from recunc_core.data.interactions import Interactions
from recunc_core.errors import RecuncError
from recunc_core.evaluation.reranking import SPARE_PLACES
from recunc_core.progress import Progress, Reporter
from recunc_core.runs.schedule import Schedule
from recunc_core.specs import SplitSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.logs import open_log
from recunc_core.store.splits import open_split
from recunc_core.threads import spans

BLOCK_USERS = 2000
MOST_SKIPPED = 200
PADDING = -1e30


@runtime_checkable
class Recommender(Protocol):
    """The implicit library's interface. Users and items are row and column numbers."""

    def fit(self, user_items: csr_matrix) -> object:
        """Learn afresh from users × items ones.

        With a parameter `events`, it also gets a DataFrame of the same history: `row`, `column`,
        `user` and `item`, and any `time`, `rating` and `kind`.
        """

    def recommend(
        self,
        users: Array,
        user_items: csr_matrix,
        /,
        *,
        N: int,  # noqa: N803
        filter_already_liked_items: bool,
    ) -> tuple[Array, Array]:
        """Items and their scores, users × N, best first; −1 ends a short list.

        `user_items` has a row for each of `users`.
        """


def lists_of(
    model: Recommender, dataset: Dataset, split: SplitSpec, k: int, tell: Reporter
) -> pd.DataFrame:
    """As `read_lists` gives them. Under a horizon they are dated, one set for each window."""
    depth = k + SPARE_PLACES
    if not split.rolling:
        tell(Progress("Training your model"))
        parts = open_split(dataset, split)
        train, pairs = parts.training(), Events.of_pairs(parts.data)
        events = pairs.where(has_entries(train, pairs.users, pairs.items))
        users = np.flatnonzero(parts.user_support)
        return _lists(model, parts.data, train, events, users, parts.known, depth)
    schedule = Schedule(*open_log(dataset, split))
    schedule.require_workable()
    tables = []
    for number, window in enumerate(schedule.windows):
        tell(Progress("Training your model, window by window", number / len(schedule.windows)))
        history = schedule.history(window)
        data, users = history.data, np.flatnonzero(history.recipients)
        if len(users):
            events = history.known.reindexed(data)
            lists = _lists(model, data, data.matrix, events, users, history.excluded, depth)
            tables.append(lists.assign(date=window.start))
    return pd.concat(tables, ignore_index=True)


def _lists(
    model: Recommender,
    data: Interactions,
    train: Matrix,
    events: Events,
    users: Array,
    excluded: Matrix,
    depth: int,
) -> pd.DataFrame:
    matrix = csr_matrix(train, dtype=np.float64, copy=True)
    # The model can skip what it was trained on. Other exclusions are ours, so we ask for more.
    skips_own = bool(excluded.nnz) and not (train - train.multiply(excluded)).nnz
    others = row_lengths(excluded) - skips_own * row_lengths(train)
    wanted = int(min(depth + min(others.max(), MOST_SKIPPED), train.shape[1]))
    with threadpool_limits(1, "blas"):  # implicit runs threads of its own
        fitted = _fitted(model, matrix, events)
        blocks = [
            _answer(fitted, users[span], matrix, wanted, skips_own)
            for span in spans(len(users), BLOCK_USERS)
        ]
    items, scores = (np.concatenate(part) for part in zip(*blocks, strict=True))
    usable = (items >= 0) & (scores > PADDING)
    usable[usable] = ~has_entries(excluded, users[np.nonzero(usable)[0]], items[usable])
    rows, places = np.nonzero(usable & (usable.cumsum(axis=1) <= depth))
    return pd.DataFrame(
        {
            "user": data.user_ids[users[rows]],
            "item": data.item_ids[items[rows, places]],
            "score": scores[rows, places],
            "rank": places + 1.0,
        }
    )


def _fitted(model: Recommender, matrix: csr_matrix, events: Events) -> Recommender:
    try:
        fresh: Any = copy.deepcopy(model)
    except TypeError as error:
        raise RecuncError(f"The model cannot be copied ({error}). Give it unfitted.") from error
    for learnt in ("user_factors", "item_factors"):  # implicit would train on from these
        if getattr(fresh, learnt, None) is not None:
            setattr(fresh, learnt, None)
    takes = inspect.signature(fresh.fit).parameters
    more: dict[str, Any] = {"show_progress": False} if "show_progress" in takes else {}
    if "events" in takes:
        more["events"] = events.frame().assign(row=events.users, column=events.items)
    fresh.fit(matrix.copy(), **more)
    return fresh  # type: ignore[no-any-return]


def _answer(
    model: Recommender, users: Array, matrix: csr_matrix, wanted: int, skips_own: bool
) -> tuple[Array, Array]:
    answer = model.recommend(users, matrix[users], N=wanted, filter_already_liked_items=skips_own)
    try:
        items, scores = (np.asarray(part) for part in answer)
        is_right = items.shape == scores.shape == (len(users), wanted) and items.dtype.kind in "iu"
    except (TypeError, ValueError):
        is_right = False
    if not is_right or items.max() >= matrix.shape[1]:
        raise RecuncError(
            f"The model's recommend must return column numbers and scores, each {len(users)} × "
            f"{wanted}: a row for each user that it was asked about, padded with -1."
        )
    return items, scores.astype(np.float64)
