"""Running a user's own Python model. Only numbers are kept, so it is never pickled or stale."""

import copy
import inspect
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from recunc_core.arrays import Array, Matrix, has_entries, row_lengths
from recunc_core.data.events import Events
from recunc_core.data.splits import Fold
from recunc_core.errors import RecuncError
from recunc_core.models.fold_in import FoldIn
from recunc_core.pipeline.own_fold_in import TrainedModel, save_trained
from recunc_core.pipeline.pools import recipients
from recunc_core.pipeline.protocols import protocol_of
from recunc_core.progress import Progress, Reporter
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.outside import OutsideLists, import_lists, lists_for
from recunc_core.threads import spans

BLOCK_USERS = 2000
MOST_SKIPPED = 200
PADDING = -1e30


@runtime_checkable
class Recommender(Protocol):
    """The implicit library's interface. Users and items are row and column numbers.

    A model may also have `score_histories(user_items)`, which returns a score for each row and
    item. What-ifs, profiles and scorers then work for it.
    """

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


@dataclass(frozen=True, eq=False)
class OwnModel:
    """The user's model as they gave it, its stored lists, and its last fit if that can fold in."""

    unfitted: Recommender
    lists: OutsideLists
    trained: TrainedModel | None

    def fold_in_after(self, fold: Fold) -> FoldIn:
        """Fit a fresh copy to another fold."""
        with threadpool_limits(1, "blas"):
            trained = TrainedModel.of_own(_fitted(self.unfitted, fold), fold.split.training())
        assert trained is not None
        return trained.fold_in


def run_own_model(
    model: Recommender, dataset: Dataset, spec: RunSpec, progress: Reporter, name: str | None
) -> OwnModel:
    """Store what the model lists in each fold of `spec`, as deep as the pools are."""
    protocol = protocol_of(dataset, spec)
    tables = []
    unscored = 0
    if spec.split.rolling:
        protocol.require_workable()
    count = protocol.evaluated[-1] + 1
    for number in range(count):
        progress(Progress("Training your model", number / count))
        fold = protocol.fold(number)
        users = np.flatnonzero(recipients(spec, fold))
        if not len(users):
            continue
        with threadpool_limits(1, "blas"):  # implicit runs threads of its own
            fitted = _fitted(model, fold)
            lists, lacking = _ranked(fitted, fold, users, fold.excluded, spec.depth)
            if spec.new_places and fold.owned is not None:
                new, _ = _ranked(fitted, fold, users, fold.owned, spec.depth + spec.new_places)
                lists = pd.concat([lists, new.assign(rank=new["rank"] + spec.depth)])
        lists = lists.drop_duplicates(["user", "item"])
        unscored += lacking
        tables.append(lists.assign(date=fold.history.start) if fold.history else lists)
    rows = pd.concat(tables, ignore_index=True)
    if unscored:
        cause = f"The model's scores are NaN in {unscored:,} lists, and those items are left out."
        if rows.empty:
            raise RecuncError(f"{cause} Nothing is left: check that its training converges.")
        progress(Progress(cause, is_warning=True))
    notes = {"lists with NaN scores": unscored} if unscored else {}
    made = import_lists(
        rows, dataset, name or _described(model), notes, from_model=True, is_named=bool(name)
    )
    for earlier in lists_for(dataset, dated=True):
        if earlier.from_model and earlier.data != dataset.fingerprint:
            earlier.entry.delete()
    trained = None if spec.split.rolling else TrainedModel.of_own(fitted, fold.split.training())
    if trained:
        save_trained(made, trained)
    return OwnModel(model, made, trained)


def _described(model: Recommender) -> str:
    """Name a model by its class, with the settings that are not its defaults."""
    changes = [
        f"{name.replace('_', ' ')} {value}"
        for name, parameter in inspect.signature(type(model)).parameters.items()
        if isinstance(value := getattr(model, name, None), int | float)
        and value != parameter.default
    ]
    name = type(model).__name__
    return f"{name} ({', '.join(changes)})" if changes else name


def _ranked(
    model: Recommender, fold: Fold, users: Array, excluded: Matrix, depth: int
) -> tuple[pd.DataFrame, int]:
    """Return rows as `read_lists` gives them, and how many lists had a NaN score."""
    data = fold.split.data
    train = fold.split.training()
    matrix = csr_matrix(train, dtype=np.float64)
    # The model can skip what it was trained on. Other exclusions are ours, so we ask for more.
    skips_own = bool(excluded.nnz) and not (train - train.multiply(excluded)).nnz
    others = row_lengths(excluded) - (row_lengths(train) if skips_own else 0)
    wanted = int(min(depth + min(others.max(), MOST_SKIPPED), train.shape[1]))
    blocks = [
        _answer(model, users[span], matrix, wanted, skips_own)
        for span in spans(len(users), BLOCK_USERS)
    ]
    items, scores = (np.concatenate(part) for part in zip(*blocks, strict=True))
    usable = (items >= 0) & (scores > PADDING)
    usable[usable] = ~has_entries(excluded, users[np.nonzero(usable)[0]], items[usable])
    rows, places = np.nonzero(usable & (usable.cumsum(axis=1) <= depth))
    table = pd.DataFrame(
        {
            "user": data.user_ids[users[rows]],
            "item": data.item_ids[items[rows, places]],
            "score": scores[rows, places],
            "rank": places + 1.0,
        }
    )
    return table, int(((items >= 0) & np.isnan(scores)).any(axis=1).sum())


def _fitted(model: Recommender, fold: Fold) -> Recommender:
    """Fit a fresh copy of the model."""
    try:
        fresh: Any = copy.deepcopy(model)
    except TypeError as error:
        raise RecuncError(f"The model cannot be copied ({error}). Give it unfitted.") from error
    for learnt in ("user_factors", "item_factors"):  # implicit would train on from these
        if getattr(fresh, learnt, None) is not None:
            setattr(fresh, learnt, None)
    takes = inspect.signature(fresh.fit).parameters
    more: dict[str, Any] = {"show_progress": False} if "show_progress" in takes else {}
    train = fold.split.training()
    if "events" in takes:
        data = fold.split.data
        events = fold.history.known.reindexed(data) if fold.history else Events.of_pairs(data)
        events = events.where(has_entries(train, events.users, events.items))
        more["events"] = events.frame().assign(row=events.users, column=events.items)
    fresh.fit(csr_matrix(train, dtype=np.float64, copy=True), **more)
    return fresh  # type: ignore[no-any-return]


def _answer(
    model: Recommender, users: Array, matrix: csr_matrix, wanted: int, skips_own: bool
) -> tuple[Array, Array]:
    """Ask the model for lists, and check their shape."""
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
