"""Running a user's own Python model. Only numbers are kept, so it is never pickled or stale."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from recunc_core.arrays import Array, Matrix, has_entries, row_lengths
from recunc_core.data.events import Events
from recunc_core.data.splits import Fold
from recunc_core.errors import RecuncError
from recunc_core.identity import seed_for
from recunc_core.models.factors import profile_map
from recunc_core.models.fold_in import FoldIn
from recunc_core.models.ranking import Ranker
from recunc_core.pipeline.own_fold_in import OwnMethod, TrainedModel, save_trained
from recunc_core.pipeline.pools import recipients
from recunc_core.pipeline.protocols import protocol_of
from recunc_core.progress import Progress, Reporter
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.outside import OutsideLists, import_lists, lists_for
from recunc_core.threads import spans

PADDING = -1e30
CHECKED_USERS = 20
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


class OwnRanker(Ranker):
    """A fresh copy of the user's model, fitted to a fold's training pairs or to others."""

    uses_all_cores = True  # their model need not be safe to call from several threads

    def __init__(self, unfitted: Any, fold: Fold, train: Matrix | None = None) -> None:
        self.train = fold.split.training() if train is None else train
        self.model = with_params(unfitted, {})
        for learnt in ("user_factors", "item_factors"):  # implicit would train on from these
            if getattr(self.model, learnt, None) is not None:
                setattr(self.model, learnt, None)
        takes = inspect.signature(self.model.fit).parameters
        more: dict[str, Any] = {"show_progress": False} if "show_progress" in takes else {}
        if "events" in takes:
            data = fold.split.data
            events = fold.history.known.reindexed(data) if fold.history else Events.of_pairs(data)
            events = events.where(has_entries(self.train, events.users, events.items))
            more["events"] = events.frame().assign(row=events.users, column=events.items)
        with threadpool_limits(1, "blas"):  # implicit runs threads of its own
            self.model.fit(csr_matrix(self.train, dtype=np.float64, copy=True), **more)

    def recommend(self, users: Array, wanted: int, *, skips_own: bool) -> tuple[Array, Array]:
        """Ask the model for lists, and check their shape."""
        histories = csr_matrix(self.train[users], dtype=np.float64)
        with threadpool_limits(1, "blas"):
            answer = self.model.recommend(
                users, histories, N=wanted, filter_already_liked_items=skips_own
            )
        try:
            items, scores = (np.asarray(part) for part in answer)
            is_right = items.shape == scores.shape == (len(users), wanted)
        except (TypeError, ValueError):
            is_right = False
        if not is_right or items.dtype.kind not in "iu" or items.max() >= self.train.shape[1]:
            raise RecuncError(
                f"The model's recommend must return column numbers and scores, each {len(users)} × "
                f"{wanted}: a row for each user that it was asked about, padded with -1."
            )
        return items, scores.astype(np.float64)

    def score(self, users: Array) -> Array:
        """Return every item's score. One that the model will not list gets the user's lowest."""
        if self._factors:
            return np.asarray(self._factors[0][users] @ self._factors[1].T)
        scores = self._listed_scores(users)
        lowest = np.nan_to_num(np.fmin.reduce(scores, axis=1, keepdims=True))
        return np.where(np.isnan(scores), np.nextafter(lowest, -np.inf), scores)

    def vectors(self) -> tuple[Array, Array]:
        if not self._factors:
            raise RecuncError(
                "A learned variance needs a vector for each user and item, and this model has no "
                "user_factors and item_factors. Choose resampling, which needs none."
            )
        return self._factors

    def self_scores(self) -> Array:
        """Return ⟨r S, r⟩ for each profile r, as the built-in model of the same kind would."""
        if self._factors:
            users, items = self._factors
            products = (self.train @ profile_map(self.train, users)) * (self.train @ items)
            return np.asarray(products.sum(axis=1))
        sums = []
        for span in spans(self.train.shape[0], self._block_users()):
            histories = self.train[span]
            if hasattr(self.model, "score_histories"):
                scores = OwnMethod(self.model).score(histories)
            else:
                scores = np.nan_to_num(self._listed_scores(np.arange(self.train.shape[0])[span]))
            sums.append(histories.multiply(scores).sum(axis=1))
        if not any(map(np.any, sums)):
            raise RecuncError(
                "The eigenvalue index needs the scores of a user's own items, and this model gives "
                "none. List them when filter_already_liked_items is False, or add score_histories."
            )
        return np.concatenate(sums)

    @cached_property
    def _factors(self) -> tuple[Array, Array] | None:
        """The vectors whose products are the scores, under the names that implicit gives them."""
        model = self.model.to_cpu() if hasattr(self.model, "to_cpu") else self.model
        users = getattr(model, "user_factors", None)
        items = getattr(model, "item_factors", None)
        if users is None or items is None or (len(users), len(items)) != self.train.shape:
            return None
        factors = np.asarray(users, np.float32), np.asarray(items, np.float32)
        # A model may add more to the products, such as biases, so some users' lists are checked.
        some = np.flatnonzero(row_lengths(self.train))[:CHECKED_USERS]
        listed = self._listed_scores(some)
        gaps = np.abs(factors[0][some] @ factors[1].T - listed)
        return None if (gaps > 1e-3 * np.nanmax(np.abs(listed))).any() else factors

    def _listed_scores(self, users: Array) -> Array:
        """Return users × items from the longest lists that the model gives, and NaN elsewhere."""
        items, scores = self.recommend(users, self.train.shape[1], skips_own=False)
        rows, places = np.nonzero((items >= 0) & (scores > PADDING))
        found = np.full(items.shape, np.nan, np.float32)
        found[rows, items[rows, places]] = scores[rows, places]
        return found


def with_params(model: Any, params: Mapping[str, Any]) -> Any:
    """Return a copy of the model with these attributes set."""
    try:
        fresh = copy.deepcopy(model)
    except TypeError as error:
        raise RecuncError(f"The model cannot be copied ({error}). Give it unfitted.") from error
    for name, value in params.items():
        if not hasattr(fresh, name):
            raise RecuncError(f"The model has no attribute '{name}' to set.")
        setattr(fresh, name, value)
    return fresh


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
            lists, lacking = _ranked(ranker, users, fold.excluded, spec.depth)
            parts.append(lists)
            unscored += lacking
            if spec.new_places and fold.owned is not None:
                new, _ = _ranked(ranker, users, fold.owned, spec.depth + spec.new_places)
                parts.append(new.assign(rank=new["rank"] + spec.depth))
        lists = pd.concat(parts).drop_duplicates(["user", "item"])
        if members > 1 and len(lists):
            lists = _scored_by_each(rankers, lists)
        data = fold.split.data
        lists = lists.assign(user=data.user_ids[lists["user"]], item=data.item_ids[lists["item"]])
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


def _scored_by_each(rankers: list[OwnRanker], lists: pd.DataFrame) -> pd.DataFrame:
    """Return each listed pair once for each member, with that member's score."""
    users, rows = np.unique(lists["user"], return_inverse=True)
    places = lists.groupby("user").cumcount().to_numpy()
    items = np.zeros((len(users), places.max() + 1), int)
    items[rows, places] = lists["item"]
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
    ranker: OwnRanker, users: Array, excluded: Matrix, depth: int
) -> tuple[pd.DataFrame, int]:
    """Return the listed pairs, by row and column number, and how many lists had a NaN score."""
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
    pairs = {"user": users[rows], "item": items[rows, places]}
    table = pd.DataFrame(pairs).assign(score=scores[rows, places], rank=places + 1.0)
    return table, int(((items >= 0) & np.isnan(scores)).any(axis=1).sum())
