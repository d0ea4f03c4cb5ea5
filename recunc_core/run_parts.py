"""A finished run, with all that is loaded or learnt for it only when it is first needed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Arrays, Matrix, keep_entries
from recunc_core.data.ids import IdIndex, positions_in
from recunc_core.data.splits import Split
from recunc_core.data.times import Window
from recunc_core.errors import RecuncError, option
from recunc_core.exporting.lists import Order
from recunc_core.identity import content_key
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.own_model import OwnModel
from recunc_core.pipeline.protocols import protocol_of
from recunc_core.present.presenter import presenter_of
from recunc_core.present.wording import run_wording
from recunc_core.report import story
from recunc_core.shop.forecast.schedule import Schedule
from recunc_core.shop.forecast.storage import open_log
from recunc_core.shop.mailing.pool import MailingPool
from recunc_core.shop.mailing.spec import IdList
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import DamagedEntryError
from recunc_core.storage.outside import open_split
from recunc_core.storage.runs import Run, RunRecord, comparable_records, load_run, load_run_pool
from recunc_core.uncertainty import liking
from recunc_core.uncertainty.candidates import Recommendations, select
from recunc_core.uncertainty.liking import Liking, known_ratings
from recunc_core.users import audiences
from recunc_core.users.causes import Causes
from recunc_core.users.failures.findings import Failures
from recunc_core.users.histories.calibrating import calibration_entry
from recunc_core.users.histories.members import Members, require_fold_in
from recunc_core.users.histories.questions import Questions
from recunc_core.users.histories.scorer import Scorer
from recunc_core.users.histories.thinning import Gains, load_or_measure
from recunc_core.users.search import ItemSearch

CHECKED_LISTS = 1000


class RunParts:
    """What a `Result`'s methods and the dashboard's pages work from. None of it is public."""

    def __init__(
        self,
        run: Run,
        dataset: Dataset,
        cached: bool = True,
        compute: Compute | None = None,
        stock: IdList | None = None,
        own_model: OwnModel | None = None,
        liked: float | None = None,
    ) -> None:
        self.run = run
        self.record = run.record
        self.spec = run.spec
        self.dataset = dataset
        self.presenter = presenter_of(run.record, dataset)
        self.wording = run_wording(run.record, dataset)
        self._cached = cached
        self._compute = compute or Compute()
        self._stock = stock
        self._own_model = own_model
        self._liked = liked
        self._scorer: Scorer | None = None

    @property
    def has_scorer(self) -> bool:
        """Whether `scorer` can answer without fitting the model again."""
        return bool(self._scorer) or calibration_entry(self.members).exists()

    def prepare(self) -> None:
        """Learn and store now what the pages would otherwise learn on their first view."""
        with suppress(RecuncError):  # the page that needs a part says why it cannot be had
            _ = self.gains, self.liking, self.members.model
        if self.failure_search.taste.is_enough:
            with suppress(RecuncError):
                _ = self.failure_search.places

    def titled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Give rows about items the titles for the screen, which tell namesakes apart."""
        places = positions_in(pd.Index(rows["item"], dtype="str"), self.index.item_ids)
        return rows.assign(title=self.search.titles[places])

    @cached_property
    def index(self) -> IdIndex:
        """The run's users and items. A backtest's include those that filters drop in the end."""
        return self.dataset.events() if self.record.forecast else self.dataset.load()

    @cached_property
    def split(self) -> Split:
        return open_split(self.dataset, self.spec.split)

    @cached_property
    def members(self) -> Members:
        genres_key = self.dataset.genres_key
        require_fold_in(self.record, genres_key)
        return Members(self.dataset.store, self.spec, self.split, genres_key, self._own_model)

    @cached_property
    def gains(self) -> Gains | None:
        return load_or_measure(self.dataset.store, self.run, lambda: self.members)

    @cached_property
    def liking(self) -> Liking | None:
        if self.record.forecast and self._liked is not None:
            raise RecuncError(f"{option('liked')} applies only without {option('horizon')}.")
        if self.record.forecast or (self._liked is None and not self.dataset.has_ratings):
            return None
        key = content_key("liking", self.spec.split.model_dump(), self._liked, liking.REVISION)
        about = {"data": self.spec.split.data, "name": "liking"}

        def fit() -> Arrays:
            fitted = Liking.fit(self.split, self._liked)
            return fitted.to_arrays() if fitted else {}

        return Liking.from_arrays(self.dataset.store.entry("profiles", key).cached(about, fit))

    def with_liking(self, lists: Recommendations, removed: Array | None = None) -> Recommendations:
        """Return `lists` with any liking, for which the `removed` items count as never rated."""
        if not self.liking:
            return lists
        ratings = self._ratings[lists.owners]
        if removed is not None:
            ratings = keep_entries(ratings, ~np.isin(ratings.indices, removed))
        return self.liking.applied_to(lists, ratings)

    @cached_property
    def liking_record(self) -> str:
        """A sentence on whether the chances of liking came true."""
        assert self.liking is not None
        lists = self.with_liking(self.run.sample(CHECKED_LISTS))
        rows, places = np.nonzero(lists.outcomes[0])
        if not len(rows):
            return ""
        ratings = self.split.data.rated[lists.owners[rows], lists.items[rows, places]]
        chances = np.asarray(lists.liking)[rows, places]
        return story.liking_record(chances, ratings >= self.liking.liked)

    def audience_lacking(
        self, item: str, count: int, title: str | None
    ) -> tuple[pd.DataFrame, int]:
        """Return the likeliest users who lack an item, and how many with it hidden were passed."""
        holders = self.index.user_ids[:0]
        if item and not self.record.forecast:
            has_it = self.split.test @ (self.index.item_ids == item)
            holders = self.index.user_ids[has_it > 0]
        ranked = self._audiences.of(item, count + len(holders), title)
        rows = ranked[~ranked["user"].isin(holders)].head(count)
        return rows, rows.index[-1] + 1 - len(rows) if len(rows) else len(ranked)

    @cached_property
    def questions(self) -> Questions:
        return Questions(self.members.model, self.members.usual_weight)

    @cached_property
    def search(self) -> ItemSearch:
        return ItemSearch(self.index, self.run.item_support)

    @cached_property
    def mailing_pool(self) -> MailingPool:
        return MailingPool(self.dataset, self.run, self.index)

    @cached_property
    def failure_search(self) -> Failures:
        if self.record.forecast:
            schedule = Schedule(*open_log(self.dataset, self.spec.split))
            windows = [Window(window.start, window.end) for window in self.record.forecast.windows]
            known = schedule.log.between(-np.inf, windows[0].start).pairs()
            to_find = [schedule.test_pairs(window, self.index) for window in windows]
        else:
            known = self.split.known
            to_find = [self.split.test]
        return Failures(self.run, self.index, known, to_find, self.wording, self.dataset.store)

    @cached_property
    def _causes(self) -> Causes:
        return Causes(self.run, self.gains)

    @cached_property
    def _ratings(self) -> Matrix:
        return known_ratings(self.split)

    @cached_property
    def _pool(self) -> Recommendations:
        return load_run_pool(self.dataset.store, self.spec)

    @cached_property
    def _items(self) -> pd.DataFrame:
        return audiences.item_table(self.run, self.index, self.failure_search.item_counts)

    @cached_property
    def _audiences(self) -> audiences.Audiences:
        protocol = protocol_of(self.dataset, self.spec)
        last_fold = protocol.fold(protocol.evaluated[-1])
        pool = self._pool if self.record.has_pool else None
        return audiences.Audiences(self.run, self.index, last_fold, pool)

    @property
    def _comparable(self) -> list[RunRecord]:
        return comparable_records(self.dataset.store, self.spec.split, self.spec.k) or [self.record]

    def _stored_runs(self) -> Iterator[Run]:
        """Yield one readable run for each set of lists on this split."""
        for record in {each.spec.lists_id: each for each in self._comparable}.values():
            with suppress(DamagedEntryError):
                yield load_run(self.dataset.store, record.spec)

    def _row_with_list(self, user: str | int) -> int:
        row = self.index.user_index(str(user))
        if not self.run.lists.listed[row, 0]:
            raise RecuncError(
                f"User '{user}' has no list in this run: they have no training history, were not "
                "active lately, or nothing is left to recommend. Choose another user."
            )
        return row

    def _list_of(self, user: str | int, order: Order) -> Recommendations:
        row = self._row_with_list(user)
        source = self._pool if order == "liking" else self.run.lists
        own = self.with_liking(source.of_user(row))
        if order == "liking":
            own = select(own, self.spec.k, by_liking=True)
        return replace(own, badge_thresholds=self.run.lists.badge_thresholds)
