"""Running a user's own Python model. Only numbers are kept, so it is never pickled or stale."""

import inspect
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from recunc_core.arrays import Array, Matrix, has_entries, row_lengths
from recunc_core.data.ids import IdIndex, positions_in
from recunc_core.data.splits import Fold
from recunc_core.errors import RecuncError
from recunc_core.identity import seed_for
from recunc_core.models.fold_in import FoldIn
from recunc_core.pipeline.own_fold_in import TrainedModel, save_trained
from recunc_core.pipeline.own_ranker import PADDING, OwnRanker, with_params
from recunc_core.pipeline.pools import recipients
from recunc_core.pipeline.protocols import protocol_of
from recunc_core.progress import Progress, Reporter
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.outside import OutsideLists, import_lists, lists_for
from recunc_core.threads import spans

BLOCK_USERS = 2000
MOST_SKIPPED = 200
SEED_NAMES = ("random_state", "seed")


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
    """The user's model as they gave it, its stored lists, and its first member's last fit."""

    unfitted: Recommender
    lists: OutsideLists
    fold: Fold
    ranker: OwnRanker
    trained: TrainedModel | None
    """That fit, if it can fold in and made the lists alone."""

    def fold_in_after(self, fold: Fold) -> FoldIn:
        """Fit a fresh copy to another fold."""
        ranker = OwnRanker(self.unfitted, fold)
        trained = TrainedModel.of_own(ranker.model, ranker.train)
        assert trained is not None
        return trained.fold_in

    def refit(self, train: Matrix, member: int) -> OwnRanker:
        """Fit a fresh copy to other training pairs of the same fold."""
        return OwnRanker(_as_member(self.unfitted, member, 0), self.fold, train)


def run_own_model(
    model: Recommender,
    dataset: Dataset,
    spec: RunSpec,
    progress: Reporter,
    name: str | None,
    members: int = 1,
) -> OwnModel:
    """Store what the model lists in each fold of `spec`, as deep as the pools are."""
    protocol = protocol_of(dataset, spec)
    tables = []
    unscored = 0
    protocol.require_workable()
    count = protocol.evaluated[-1] + 1
    for number in range(count):
        progress(Progress("Training your model", number / count))
        fold = protocol.fold(number)
        users = np.flatnonzero(recipients(spec, fold))
        if not len(users):
            continue
        rankers = [OwnRanker(_as_member(model, n, spec.seed), fold) for n in range(members)]
        parts = []
        for ranker in rankers:
            lists, lacking = _ranked(ranker, fold, users, fold.excluded, spec.depth)
            parts.append(lists)
            unscored += lacking
            if spec.new_places and fold.owned is not None:
                new, _ = _ranked(ranker, fold, users, fold.owned, spec.depth + spec.new_places)
                parts.append(new.assign(rank=new["rank"] + spec.depth))
        lists = pd.concat(parts).drop_duplicates(["user", "item"])
        if members > 1 and len(lists):
            lists = _scored_by_each(rankers, lists, fold.split.data)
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
    first = rankers[0]
    can_fold_in = members == 1 and not spec.split.rolling
    trained = TrainedModel.of_own(first.model, first.train) if can_fold_in else None
    if trained:
        save_trained(made, trained)
    return OwnModel(model, made, fold, first, trained)


def _as_member(model: Recommender, member: int, seed: int) -> Recommender:
    """Return the model with a member's own seed. The first member is the model as it was given."""
    seeds = {name: seed_for("member", seed, member) for name in SEED_NAMES if hasattr(model, name)}
    return with_params(model, seeds) if member else model


def _scored_by_each(rankers: list[OwnRanker], lists: pd.DataFrame, index: IdIndex) -> pd.DataFrame:
    """Return each listed pair once for each member, with that member's score."""
    users, rows = np.unique(
        positions_in(pd.Index(lists["user"]), index.user_ids), return_inverse=True
    )
    places = lists.groupby("user").cumcount().to_numpy()
    items = np.zeros((len(users), places.max() + 1), int)
    items[rows, places] = positions_in(pd.Index(lists["item"]), index.item_ids)
    scores = [ranker.score_pairs(users, items)[rows, places] for ranker in rankers]
    if all(np.array_equal(scores[0], others) for others in scores[1:]):
        raise RecuncError(
            "Every copy of this model gave the same scores, so an ensemble has nothing to compare. "
            f"Let it draw from an attribute {' or '.join(SEED_NAMES)}, or choose resampling."
        )
    return pd.concat(lists.assign(score=own, member=n) for n, own in enumerate(scores))


def _described(model: Recommender) -> str:
    """Name a model by its class, with the settings that are not its defaults, but no seed."""
    changes = [
        f"{name.replace('_', ' ')} {value}"
        for name, parameter in inspect.signature(type(model)).parameters.items()
        if isinstance(value := getattr(model, name, None), int | float)
        and value != parameter.default
        and name not in SEED_NAMES
    ]
    name = type(model).__name__
    return f"{name} ({', '.join(changes)})" if changes else name


def _ranked(
    ranker: OwnRanker, fold: Fold, users: Array, excluded: Matrix, depth: int
) -> tuple[pd.DataFrame, int]:
    """Return rows as `read_lists` gives them, and how many lists had a NaN score."""
    data = fold.split.data
    train = ranker.train
    # The model can skip what it was trained on. Other exclusions are ours, so we ask for more.
    skips_own = bool(excluded.nnz) and not (train - train.multiply(excluded)).nnz
    others = row_lengths(excluded) - (row_lengths(train) if skips_own else 0)
    wanted = int(min(depth + min(others.max(), MOST_SKIPPED), train.shape[1]))
    blocks = [
        ranker.recommend(users[span], wanted, skips_own=skips_own)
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
