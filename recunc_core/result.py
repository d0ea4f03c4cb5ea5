"""A finished run, as Python, the command line and the pages see it."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from recunc_core.data.ids import EMAIL, IdIndex
from recunc_core.data.reading.side_files import read_user_attributes
from recunc_core.data.splits import Split
from recunc_core.errors import RecuncError, one_of, option, worded
from recunc_core.evaluation.metrics import AP_VARIANTS, APVariant
from recunc_core.export.exporter import Exporter
from recunc_core.export.files import Destination, require_not_input
from recunc_core.export.lists import ExportOptions, Order, has_final, in_order, judged_batch
from recunc_core.models.base import Model
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.protocols import protocol_of
from recunc_core.present.presenter import presenter_of
from recunc_core.present.verdicts import run_figures
from recunc_core.present.wording import run_wording
from recunc_core.progress import Reporter, silent
from recunc_core.report.html import Contents, UserSection, html_report
from recunc_core.shop.forecast.guarantees import (
    GuaranteeRecord,
    guarantee_records,
    require_reliable_guarantee,
)
from recunc_core.shop.mailing.id_lists import Ids, permitted_ids
from recunc_core.shop.mailing.plan import Mailing
from recunc_core.shop.mailing.sending import describe_mailing, export_mailing, plan_mailing
from recunc_core.shop.mailing.spec import IdList, MailingSpec, Worth
from recunc_core.shop.mailing.storage import campaign_lock, stored_campaign
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.importing import Table
from recunc_core.storage.outside import open_split
from recunc_core.storage.runs import Run, RunRecord, comparable_records, load_run, load_run_pool
from recunc_core.uncertainty.guarantees import Abstain, Cut, FromTestUsers, NoGuaranteeError
from recunc_core.users import audiences
from recunc_core.users.causes import Causes, explanation, item_causes
from recunc_core.users.lists import (
    history_of,
    load_models,
    pick_user,
    portrait,
    timeline,
    user_list,
    user_segments,
    user_table,
    why_item,
    why_uncertainty,
)
from recunc_core.users.profiles.new_users import Items, NewUsers, as_ids
from recunc_core.users.search import ItemSearch, item_index

if TYPE_CHECKING:
    import plotly.graph_objects as go


class Result:
    """A finished run."""

    def __init__(
        self,
        finished: Run,
        cached: bool,
        dataset: Dataset,
        compute: Compute,
        stock: IdList | None = None,
    ) -> None:
        self._stock = stock
        self._run, self._cached, self._dataset, self._compute = finished, cached, dataset, compute
        self._presenter = presenter_of(finished.record)

    def __repr__(self) -> str:
        return f"<Result: {self._run.spec.label} on {self._dataset.name}>"

    def _repr_html_(self) -> str:
        from recunc_core.report.html import html_summary  # keeps plotly out of the worker

        return html_summary(self._run, self._dataset)

    @cached_property
    def _index(self) -> IdIndex:
        """A backtest's users and items include those that the filters drop in the end."""
        return self._dataset.events() if self._run.record.forecast else self._dataset.load()

    @cached_property
    def _causes(self) -> Causes:
        return Causes(self._run)

    @cached_property
    def _new_users(self) -> NewUsers:
        return NewUsers(self._dataset)

    @cached_property
    def _audiences(self) -> audiences.Audiences:
        run, protocol = self._run, protocol_of(self._dataset, self._run.spec)
        pool = load_run_pool(self._dataset.store, run.spec)
        return audiences.Audiences(run, self._index, protocol.fold(protocol.evaluated[-1]), pool)

    @cached_property
    def _items(self) -> pd.DataFrame:
        return audiences.item_table(self._run, self._index)

    @cached_property
    def _exporter(self) -> Exporter:
        return Exporter(self._dataset, self._run, self._index, self._compute)

    @property
    def _comparable(self) -> list[RunRecord]:
        spec = self._run.spec
        return comparable_records(self._dataset.store, spec.split, spec.k) or [self._run.record]

    def metrics(self, ap: APVariant = "hits") -> dict[str, Any]:
        """The run's figures, as the command line prints them in JSON."""
        figures = run_figures(self._run.record, self._dataset, _variant(ap))
        figures["warnings"] = list(map(worded, self._presenter.warnings(self._dataset)))
        within = self._run.within_lists
        figures |= {"list_auc": within.by_estimator.auc, "order_auc": within.by_model.auc}
        figures["map_by_chance"] = within.by_chance and within.by_chance.map[ap]
        ids = {"run_id": self._run.spec.run_id, "cached": self._cached}
        return ids | figures | self._presenter.figures()

    def verdict(self, ap: APVariant = "hits") -> str:
        """In plain words: how good the lists are, and whether their uncertainty can be trusted."""
        headline = self._presenter.headline(_variant(ap))
        return worded(" ".join([*headline, *self._presenter.warnings(self._dataset)]))

    def recommend(self, user: str | int, order: Order = "model") -> pd.DataFrame:
        """One user's list; under a horizon, for the next window."""
        table = user_list(self._run, self._index, self._with_list(user))
        return in_order(table.assign(**self._presenter.period()), order)

    def explain(self, user: str | int) -> pd.DataFrame:
        """The causes of each chance in the user's list. An item's effects add up to its log-odds.

        `attrs["summary"]` has a sentence on the list's main cause, and on what would help.
        """
        return explanation(self._run, self._causes, self._index, self._with_list(user))

    def _with_list(self, user: str | int) -> int:
        if not self._run.lists.listed[row := self._index.user_index(str(user)), 0]:
            raise RecuncError(
                f"User '{user}' has no list in this run: they have no training history, were not "
                "active lately, or nothing is left to recommend. Choose another user."
            )
        return row

    def users(self, ap: APVariant = "hits") -> pd.DataFrame:
        """A row for each user."""
        return user_table(self._run, self._index, _variant(ap))

    def items(self) -> pd.DataFrame:
        """A row for each item that is in a list."""
        return self._items.reset_index(drop=True)

    def audience(
        self, item: str | int, n: int | None = None, *, title: str | None = None
    ) -> pd.DataFrame:
        """The users whose list has the item, the likeliest first. Chances sum to expected hits.

        With `n`, that many users for any item. `title` describes one that the data lacks.
        """
        if n is not None:
            return self._audiences.of(str(item), n, title)
        if title is not None:
            raise RecuncError(f"{option('title')} needs {option('n')}, the number of users.")
        return audiences.audience(self._run, self._index, item_index(self._index, str(item)))

    def profile(
        self, yes: Items = (), no: Items = (), only_items: Table | Iterable[object] | None = None
    ) -> pd.DataFrame:
        """A list for somebody new, who has the items of `yes` and lacks those of `no`."""
        about = self._dataset, self._index, silent
        only = None if only_items is None else permitted_ids(only_items, "item", *about)
        return self._new_users.profile(yes, no, self._run.spec.k, only)

    def next_question(self, yes: Items = (), no: Items = (), among: Items | None = None) -> str:
        """The id of the item whose yes or no would tell most about somebody new."""
        return self._new_users.next_question(yes, no, among)

    def lists(
        self,
        *,
        final: bool = False,
        precision: float | None = None,
        withhold: Abstain | None = None,
        min_chance: float | None = None,
        only_items: Ids | None = None,
        only_users: Ids | None = None,
        holdout: float | None = None,
        order: Order | None = None,
        stock_column: str | int | None = None,
        stock_value: str | Sequence[str] | None = None,
        consent_column: str | int | None = None,
        consent_value: str | Sequence[str] | None = None,
        exclude_items: Ids | None = None,
        max_users: int | None = None,
        rank_by: Worth | None = None,
        new_items: int | None = None,
        per_category: int | None = None,
        rest: int | None = None,
        wide: bool | None = None,
        campaign: str | None = None,
        preview: bool = False,
        per_user: bool = False,
        out: str | Path | None = None,
        table: str | None = None,
        progress: Reporter = silent,
    ) -> pd.DataFrame:
        """Everybody's lists: those that were judged, or with `final` those to send.

        They are also written to `out`: a file, or a database's URL with a `table`. A forecast's
        final lists then enter the track record, unless they are a `preview`. A `campaign` supplies
        the options that are left out, and keeps this run's method and options once it is sent.
        """
        given = {name: value for name, value in locals().items() if value is not None}
        destination = Destination.of(out, table)
        store = self._dataset.store
        if not (self._run.record.forecast and (final or campaign is not None)):
            return self._export(given, destination, progress)
        if self._stock:
            given.setdefault("only_items", self._stock)
        with nullcontext() if campaign is None else campaign_lock(store, campaign):
            stored = None if campaign is None else stored_campaign(store, campaign)
            stored = stored or MailingSpec(campaign=campaign)
            spec = describe_mailing(stored, given, self._dataset, progress)
            return export_mailing(
                self._exporter, spec, destination, progress, preview=preview, per_user=per_user
            )

    def _export(
        self, given: dict[str, Any], destination: Destination, tell: Reporter
    ) -> pd.DataFrame:
        """Export lists that are no mailing. They take a few of a mailing's options."""
        start = MailingSpec(campaign=given.get("campaign"))
        spec = describe_mailing(start, given, self._dataset, tell)
        allowed = {"precision", "withhold", "order", "only_items", "only_users"}
        if self._run.record.forecast:
            allowed.add("min_chance")
        asked = [name for name in ("campaign", "per_user", "preview") if given.get(name)]
        for name in (*asked, *spec.options, *spec.id_lists):
            if name not in allowed:
                raise RecuncError(
                    f"{option(name)} applies to a forecast that is sent. Add {option('horizon')} "
                    f"and {option('final', True)}."
                )
        files = [each.path for each in spec.id_lists.values()]
        require_not_input(destination.path, [*self._dataset.inputs, *files])
        options = ExportOptions(
            final=given["final"],
            cut=spec.cut,
            only_items=spec.ids("only_items"),
            only_users=spec.ids("only_users"),
            order=spec.order,
        )
        rows = self._exporter.rows(options, tell)
        destination.write(rows)
        return rows

    def charts(self, ap: APVariant = "hits") -> "dict[str, go.Figure]":
        """Every chart as a Plotly figure, under the question that it answers."""
        from recunc_core.report.html import charts_of

        charts = charts_of(self._run, self._comparable, _variant(ap))
        return {
            chart.question: chart.figure.update_layout(title=chart.question, margin_t=50)
            for chart in charts
        }

    def tables(self, ap: APVariant = "hits") -> dict[str, pd.DataFrame]:
        """Every table, under its title. Some compare all the stored runs on the same split."""
        from recunc_core.report.html import comparison_tables

        return self._presenter.tables() | comparison_tables(self._comparable, _variant(ap))

    def report(
        self,
        ap: APVariant = "hits",
        *,
        title: str | None = None,
        against: "Result | Iterable[Result]" = (),
        users: Items | None = None,
        segments: Table | None = None,
    ) -> str:
        """A self-contained HTML page on this run, compared with those `against`.

        It explains the lists of `users`, and splits the results by each column of `segments`.
        """
        others = [each._run for each in ([against] if isinstance(against, Result) else against)]
        ids = None if users is None else as_ids(users)
        return report(explore(self), _variant(ap), title, others, ids, segments)


def _variant(ap: APVariant) -> APVariant:
    return one_of("ap", ap, AP_VARIANTS)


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
        return user_list(self.run, self.index, user).assign(**self.presenter.period())

    def explanation(self, user: int) -> pd.DataFrame:
        return self.explain(self.index.user_ids[user])

    def portrait(self, user: int, stand_in: str | None = None) -> str:
        """Who this is, from what the model was shown. It holds text from the data."""
        history = self.history(user)
        known = history[history["part"] == "Training"] if "part" in history else history
        return portrait(stand_in or self.index.user_ids[user], known, self.wording)

    def pick_user(self, kind: str) -> str:
        return str(self.index.user_ids[pick_user(self.run, kind)])

    def history(self, user: int) -> pd.DataFrame:
        """Under a horizon their events, with a `time`; otherwise their items, with a `part`."""
        if forecast := self.record.forecast:
            return timeline(self._index, user, forecast.current.start)  # type: ignore[arg-type]
        return history_of(self.spec, self._split, user)

    def why_item(self, user: int, place: int) -> tuple[pd.DataFrame, bool]:
        item = int(self.run.lists.items[user, place])
        return why_item(self.models[0], self.index, user, item)

    def why_uncertainty(self, user: int, place: int) -> pd.DataFrame:
        return why_uncertainty(self.run, user, place)

    def segments(self, attribute: "pd.Series[Any]") -> pd.DataFrame:
        return user_segments(self.run, self.index, attribute)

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
            require_reliable_guarantee(self.run, self.index, ExportOptions(cut=cut))
            return list(guarantee.shown(lists, cut, lists.listed[:, 0])[user, lists.listed[user]])
        return None

    def tested_guarantee(self, appetite: float) -> FromTestUsers:
        """Of one split, on the lists as that appetite selects them."""
        options = ExportOptions(appetite=appetite)
        return FromTestUsers(
            judged_batch(self.dataset, self.run, self.index, options).lists, self.spec.seed
        )

    def has_final(self, appetite: float) -> bool:
        return has_final(self.dataset, self.spec, deep=bool(appetite))

    def guarantee_records(self, options: ExportOptions) -> list[GuaranteeRecord]:
        return guarantee_records(self.run, self.index, options)

    @cached_property
    def models(self) -> list[Model[Any]]:
        """Raises DamagedEntryError where one has left the cache."""
        return load_models(self.dataset.store, self.spec, self._split)

    @cached_property
    def _split(self) -> Split:
        return open_split(self.dataset, self.spec.split)


def explore(result: Result) -> Explorer:
    return Explorer(result._run, result._cached, result._dataset, result._compute, result._stock)


def open_run(dataset: Dataset, spec: RunSpec) -> Explorer:
    """One that is stored."""
    return Explorer(load_run(dataset.store, spec), True, dataset, Compute())


STAND_INS = {"most certain": "A", "typical": "B", "least certain": "C"}


def report(
    result: Explorer,
    ap: APVariant,
    title: str | None,
    against: Iterable[Run],
    users: Iterable[str] | None,
    segments: Table | None,
) -> str:
    spec, say = result.spec, result.wording
    others = list({run.spec.run_id: run for run in against if run.spec != spec}.values())
    if any((other.spec.split, other.spec.k) != (spec.split, spec.k) for other in others):
        raise RecuncError(
            f"The runs in {option('against')} need this one's data, protocol or horizon, split "
            "seed and k, so that the same users can be compared."
        )
    if users is None:
        sections = [
            _section(result, result.pick_user(kind), say(f"The {kind} user"), stand_in)
            for kind, stand_in in STAND_INS.items()
        ]
    else:
        sections = [_section(result, user, say("User {}", user)) for user in dict.fromkeys(users)]
    attributes = pd.DataFrame() if segments is None else read_user_attributes(segments)
    found = {
        str(name): result.segments(_without_people(values, result.index.user_ids))
        for name, values in attributes.items()
    }
    contents = Contents(title, others, sections, found)
    return html_report(result.run, result.dataset, contents, ap)


def _without_people(values: "pd.Series[Any]", user_ids: "pd.Index[str]") -> "pd.Series[Any]":
    """Replace e-mail addresses and users' ids, as in a column "referred by", with stand-ins."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    is_person = values.str.contains(EMAIL) | values.isin(user_ids)
    numbers = values[is_person].rank(method="dense").astype(int)
    return values.mask(is_person, "Person " + numbers.astype("str"))


def _section(result: Explorer, user: str, heading: str, stand_in: str | None = None) -> UserSection:
    rows = result.recommend(user)
    sentences = [result.portrait(result.index.user_index(user), stand_in)]
    if "chance" in rows:
        explained = result.explain(user)
        sentences.append(result.wording(explained.attrs["summary"]))
        rows["cause"] = rows["item"].map(item_causes(explained))
    return UserSection(heading, sentences, rows)
