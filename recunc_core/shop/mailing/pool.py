"""All that a forecast could list for each user, and the lists that a mailing's rules select."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from recunc_core.arrays import NO_ITEM, Array, Arrays, Matrix, values_at
from recunc_core.data.events import Events
from recunc_core.data.history import BacktestRules
from recunc_core.data.ids import IdIndex, folded, is_in, positions_in, spelled_as
from recunc_core.data.splits import Fold
from recunc_core.errors import RecuncError, option
from recunc_core.pipeline.protocols import protocol_of
from recunc_core.shop.forecast.record import Forecast, WindowRecord
from recunc_core.shop.forecast.storage import open_log
from recunc_core.shop.mailing.spec import MailingSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.forgotten import forgotten_in
from recunc_core.storage.runs import Run, load_run_pool
from recunc_core.uncertainty.candidates import Recommendations
from recunc_core.uncertainty.features import FEATURES, Pairs, for_each_pair
from recunc_core.users.lists import REASON_FEATURES

NO_CATEGORY = -1
_COLUMNS = ("items", "scores", "uncertainty", "chances", "repeats", "spend")


def places_under(
    rules: MailingSpec, k: int, allowed: Array, is_new: Array, categories: Array
) -> Array:
    """Return each user's best k places that keep the rules, in order; then NO_ITEM.

    `categories` is users × places × an item's categories. A list may be short, but one with too
    few new items would break a rule, so it is empty.
    """
    chosen = np.zeros(allowed.shape, bool)
    for eligible, wanted in ((allowed & is_new, rules.new_items), (allowed, k)):
        lengths = chosen.sum(axis=1)
        for place in range(allowed.shape[1]):
            rows = np.flatnonzero(eligible[:, place] & ~chosen[:, place] & (lengths < wanted))
            if rules.per_category:
                rows = rows[_alike(categories[rows], chosen[rows], place) < rules.per_category]
            chosen[rows, place] = True
            lengths[rows] += 1
    chosen[(chosen & is_new).sum(axis=1) < rules.new_items] = False
    places = np.argsort(~chosen, axis=1, kind="stable")[:, :k]
    return np.where(np.take_along_axis(chosen, places, 1), places, NO_ITEM)


def category_codes(genres: "pd.Index[str]") -> Array:
    """Return items × their categories, padded with NO_CATEGORY. Letter case is ignored."""
    names = pd.Series(genres).str.casefold().str.split("|", expand=True).stack().str.strip()
    codes = pd.Series(pd.factorize(names.mask(names == ""))[0], names.index)
    return codes.unstack(fill_value=NO_CATEGORY).to_numpy(np.int32)


def in_control_group(users: "pd.Index[str]", salt: str, share: float) -> Array:
    """Mark its users by a hash of the id, so they stay in or out whatever else changes."""
    if not share:
        return np.zeros(len(users), bool)
    digests = (hashlib.sha256(f"{salt}\0{user}".encode()).digest()[:8] for user in folded(users))
    return np.asarray(np.frombuffer(b"".join(digests), "<u8") / 2**64 < share)


def capped(users: Array, control: Array, worth: Array, most: int) -> Array:
    """Keep the marked users with the most `worth`, until `most` of them would be mailed.

    The control group is so drawn among those who would have been mailed.
    """
    if not most:
        return users
    ranked = np.flatnonzero(users)[np.argsort(-worth[users], kind="stable")]
    mailed_before = np.cumsum(~control[ranked]) - ~control[ranked]
    kept = np.zeros(len(users), bool)
    kept[ranked[mailed_before < most]] = True
    return kept


@dataclass(frozen=True, eq=False)
class MailingPool:
    """A forecast's candidates. Rows are the log's users, then recipients whom it lacks."""

    dataset: Dataset
    run: Run
    index: IdIndex

    @property
    def forecast(self) -> Forecast:
        assert self.run.record.forecast is not None
        return self.run.record.forecast

    @property
    def window(self) -> WindowRecord:
        window = self.forecast.upcoming
        if window is None:
            raise RecuncError(
                "All these lists have their outcome already. Add the next ones with "
                f"{option('lists')}."
            )
        return window

    @cached_property
    def purchases(self) -> Events:
        log, rules = self._log
        return rules.hits_among(log)

    def names(self, spec: MailingSpec) -> IdIndex:
        """Return the log's ids, with any users who agreed and whom the log lacks."""
        own = IdIndex(**self.index.id_fields())
        if spec.only_users is None:
            return own
        asked = spelled_as(spec.only_users.ids, own.user_ids)
        return replace(own, user_ids=own.user_ids.append(asked[~is_in(asked, own.user_ids)]))

    def lists(self, spec: MailingSpec, names: IdIndex, resting: pd.DataFrame) -> Recommendations:
        """Select the recipients' lists. `resting` has the `user` and `item` of pairs to omit."""
        k = self.run.spec.k
        if spec.new_items > k:
            raise RecuncError(f"{option('new_items')} cannot be more than the {k} of a list.")
        pool = self._candidates(spec, names)
        allowed = pool.listed & self._offered(spec)[pool.items]
        # Somebody who was erased from another log may still be in this one.
        allowed &= ~forgotten_in(self.dataset, names.user_ids)[:, None]
        if spec.only_users is not None:
            agreed = is_in(names.user_ids, spelled_as(spec.only_users.ids, names.user_ids))
            allowed &= agreed[:, None]
        if not spec.needs_pool and np.array_equal(allowed, pool.listed):
            return pool
        if spec.rest and len(resting):
            allowed &= ~_marked(resting, names, pool.items)
        categories = self._categories[pool.items] if spec.per_category else np.zeros(0)
        assert pool.repeats is not None
        return pool.take(places_under(spec, k, allowed, ~pool.repeats, categories))

    def reason_features(self, spec: MailingSpec, items: Array) -> Arrays:
        """Return the features that explain these lists. The stored pool has none."""
        known = {name: self.run.lists.features[name] for name in REASON_FEATURES}
        if spec.needs_pool:
            split = self._fold.split
            rows = positions_in(split.data.user_ids, self.index.user_ids)
            columns = np.append(positions_in(self.index.item_ids, split.data.item_ids), NO_ITEM)
            supports = split.user_support, split.item_support
            pairs = Pairs(np.arange(len(rows)), columns[items[rows]], *supports, self._fold.history)
            for name in known:
                if FEATURES[name].per == "pair":
                    known[name] = np.zeros(items.shape, np.float32)
                    known[name][rows] = FEATURES[name].compute(pairs)
        return for_each_pair(known, items)

    def _candidates(self, spec: MailingSpec, names: IdIndex) -> Recommendations:
        """Return a row for each of the `names`. One with no history gets what is trending.

        That has no chance, because a log has no record of strangers who did not buy.
        """
        source = self._whole_pool if spec.needs_pool else self.run.lists
        slim = Recommendations(
            **{name: getattr(source, name) for name in _COLUMNS},
            badge_thresholds=self.run.lists.badge_thresholds,
        )
        if spec.only_users is None:
            return slim
        added = names.shape[0] - self.index.shape[0]
        width = slim.items.shape[1]
        is_stranger = np.append(self.run.user_support == 0, np.ones(added, bool))
        pool = slim.rows(np.arange(names.shape[0]).clip(max=self.index.shape[0] - 1))
        pool = pool.take(np.where(is_stranger[:, None], NO_ITEM, np.arange(width)))
        fallback = self.run.fallback[:width]
        pool.items[is_stranger, : len(fallback)] = fallback
        # Its rows are now those of `names`. A copy also has not cached which places are listed.
        return replace(pool, users=None)

    def _offered(self, spec: MailingSpec) -> Array:
        ids = self.index.item_ids
        offered = np.ones(len(ids), bool)
        if self.run.spec.split.has_stock:
            _, rules = self._log
            assert rules.stock is not None
            offered &= is_in(ids, rules.stock)
        if spec.exclude_items:
            offered &= ~is_in(ids, spec.exclude_items.ids)
        return offered

    @cached_property
    def _log(self) -> tuple[Events, BacktestRules]:
        return open_log(self.dataset, self.run.spec.split)

    @cached_property
    def _whole_pool(self) -> Recommendations:
        return load_run_pool(self.dataset.store, self.run.spec)

    @cached_property
    def _fold(self) -> Fold:
        protocol = protocol_of(self.dataset, self.run.spec)
        return protocol.fold(protocol.evaluated[-1])

    @cached_property
    def _categories(self) -> Array:
        if self.index.genres is None:
            raise RecuncError(
                f"{option('per_category')} needs each item's category, and this data has none. "
                f"Import it with {option('category_column')}, or with {option('items')} and a file "
                "of item, title and category."
            )
        return category_codes(self.index.genres)


def _alike(categories: Array, chosen: Array, place: int) -> Array:
    """Return the most chosen items that share any one category with the item at `place`."""
    most = np.zeros(len(chosen), int)
    for own in categories[:, place].T:
        shares_it = (categories == own[:, None, None]).any(axis=2) & (own != NO_CATEGORY)[:, None]
        most = np.maximum(most, (shares_it & chosen).sum(axis=1))
    return most


def _marked(pairs: pd.DataFrame, names: IdIndex, items: Array) -> Array:
    rows = positions_in(spelled_as(pd.Index(pairs["user"]), names.user_ids), names.user_ids)
    columns = positions_in(pd.Index(pairs["item"]), names.item_ids)
    known = (rows >= 0) & (columns >= 0)
    matrix = Matrix((np.ones(known.sum()), (rows[known], columns[known])), shape=names.shape)
    return values_at(matrix, items) > 0
