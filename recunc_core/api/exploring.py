"""What the pages and the command line need of a run, beyond what is public."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import pandas as pd

from recunc_core.api.mailing import plan_mailing
from recunc_core.api.result import Result
from recunc_core.data.ids import IdIndex
from recunc_core.data.splits import Split
from recunc_core.models.base import Model
from recunc_core.present.portraits import portrait
from recunc_core.present.wording import run_wording
from recunc_core.progress import silent
from recunc_core.runs.executors import Compute
from recunc_core.selection.guarantees import Cut, FromTestUsers, NoGuaranteeError
from recunc_core.selection.mailing_spec import IdList, MailingSpec
from recunc_core.serving import explanations, final, forecasts, users
from recunc_core.serving.export import ExportOptions
from recunc_core.serving.mailing import Mailing
from recunc_core.serving.search import ItemSearch, item_index
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import Run, load_run
from recunc_core.store.splits import open_split


class Explorer(Result):
    """Users and items are positions in `index` here."""

    def __init__(
        self,
        run: Run,
        cached: bool,
        dataset: Dataset,
        compute: Compute,
        stock: IdList | None = None,
    ) -> None:
        super().__init__(run, cached, dataset, compute, stock)
        self.run, self.record, self.spec, self.dataset = run, run.record, run.spec, dataset
        self.presenter, self.wording = self._presenter, run_wording(run.record, dataset)

    @property
    def index(self) -> IdIndex:
        return self._index

    def list_of(self, user: int) -> pd.DataFrame:
        return users.user_list(self.run, self.index, user).assign(**self.presenter.period())

    def explanation(self, user: int) -> pd.DataFrame:
        return self.explain(self.index.user_ids[user])

    def portrait(self, user: int, stand_in: str | None = None) -> str:
        """Who this is, from what the model was shown. It holds text from the data."""
        history = self.history(user)
        known = history[history["part"] == "Training"] if "part" in history else history
        return portrait(stand_in or self.index.user_ids[user], known, self.wording)

    def pick_user(self, kind: str) -> str:
        return str(self.index.user_ids[users.pick_user(self.run, kind)])

    def history(self, user: int) -> pd.DataFrame:
        """Under a horizon their events, with a `time`; otherwise their items, with a `part`."""
        if forecast := self.record.forecast:
            return users.timeline(self._index, user, forecast.current.start)  # type: ignore[arg-type]
        return users.history_of(self.spec, self._split, user)

    def why_item(self, user: int, place: int) -> tuple[pd.DataFrame, bool]:
        item = int(self.run.lists.items[user, place])
        return explanations.why_item(self.models[0], self.index, user, item)

    def why_uncertainty(self, user: int, place: int) -> pd.DataFrame:
        return explanations.why_uncertainty(self.run, user, place)

    def segments(self, attribute: "pd.Series[Any]") -> pd.DataFrame:
        return users.user_segments(self.run, self.index, attribute)

    def item_index(self, item: str) -> int:
        return item_index(self.index, item)

    @cached_property
    def search(self) -> ItemSearch:
        return ItemSearch(self.index, self.run.item_support)

    def questions_for(self, user: int, count: int = 3) -> pd.DataFrame:
        """The `item` and `title` of the questions worth asking a user of the data."""
        return self._new_users.questions_for(self.index.user_ids[user], count)

    def export(self, options: ExportOptions) -> pd.DataFrame:
        """Return the lists that were judged, or those of a refit. They are no mailing."""
        return self._exporter.rows(options, silent)

    def mailing(self, spec: MailingSpec) -> Mailing:
        """Plan a mailing of this forecast."""
        return plan_mailing(self._exporter, spec, silent)

    @property
    def has_revenue(self) -> bool:
        return bool(self.dataset.log and "prices" in self.dataset.log.line_columns)

    def shown_to(self, user: int, cut: Cut) -> list[bool] | None:
        """Which of their list meets the cut; None if that cannot be guaranteed."""
        lists, guarantee = self.run.lists, self.run.guarantee
        with suppress(NoGuaranteeError):
            forecasts.require_reliable_guarantee(self.run, self.index, ExportOptions(cut=cut))
            return list(guarantee.shown(lists, cut, lists.listed[:, 0])[user, lists.listed[user]])
        return None

    def tested_guarantee(self, appetite: float) -> FromTestUsers:
        """Of one split, on the lists as that appetite selects them."""
        options = ExportOptions(appetite=appetite)
        return FromTestUsers(
            final.judged_batch(self.dataset, self.run, self.index, options).lists, self.spec.seed
        )

    def has_final(self, appetite: float) -> bool:
        return final.has_final(self.dataset, self.spec, deep=bool(appetite))

    def guarantee_records(self, options: ExportOptions) -> list[forecasts.GuaranteeRecord]:
        return forecasts.guarantee_records(self.run, self.index, options)

    @cached_property
    def models(self) -> list[Model[Any]]:
        """Raises DamagedEntryError where one has left the cache."""
        return explanations.load_models(self.dataset.store, self.spec, self._split)

    @cached_property
    def _split(self) -> Split:
        return open_split(self.dataset, self.spec.split)


def explore(result: Result) -> Explorer:
    return Explorer(result._run, result._cached, result._dataset, result._compute, result._stock)


def open_run(dataset: Dataset, spec: RunSpec) -> Explorer:
    """One that is stored."""
    return Explorer(load_run(dataset.store, spec), True, dataset, Compute())
