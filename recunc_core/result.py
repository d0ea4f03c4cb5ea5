"""A finished run, as Python, the command line and the pages see it."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from recunc_core.arrays import NO_ITEM
from recunc_core.data.ids import is_in
from recunc_core.data.reading.side_files import read_attributes
from recunc_core.errors import RecuncError, one_of, option, worded
from recunc_core.evaluation.metrics import AP_VARIANTS, APVariant
from recunc_core.exporting.files import Destination, require_not_input
from recunc_core.exporting.lists import (
    ORDERS,
    ExportOptions,
    Order,
    export_rows,
    in_order,
    split_rows,
)
from recunc_core.pipeline.run import load_or_make_run
from recunc_core.present.presenter import expected_hits
from recunc_core.present.verdicts import run_figures
from recunc_core.progress import Reporter, silent
from recunc_core.report import html, story
from recunc_core.run_parts import RunParts
from recunc_core.shop.forecast.figures import buyers_table
from recunc_core.shop.forecast.guarantees import past_batches
from recunc_core.shop.forecast.storage import with_stock
from recunc_core.shop.mailing.id_lists import Ids, permitted_ids
from recunc_core.shop.mailing.sending import describe_mailing, export_mailing
from recunc_core.shop.mailing.spec import MailingSpec, Worth
from recunc_core.shop.mailing.storage import campaign_lock, stored_campaign
from recunc_core.storage.importing import Table
from recunc_core.uncertainty.guarantees import Abstain
from recunc_core.users import audiences
from recunc_core.users.causes import explanation
from recunc_core.users.failures.findings import rivals_of
from recunc_core.users.failures.segments import without_people
from recunc_core.users.histories.members import CannotFoldInError
from recunc_core.users.histories.profiles import Profile, item_positions
from recunc_core.users.histories.scorer import Items, Scorer, as_ids, scorer_of
from recunc_core.users.histories.what_if import WhatIf
from recunc_core.users.lists import (
    history_of,
    pick_user,
    portrait,
    timeline,
    user_list,
    user_table,
)
from recunc_core.users.search import item_index

STAND_INS = {"most certain": "A", "typical": "B", "least certain": "C"}
"""The users whom a report shows unless it is given others, and what it calls them."""


class Result(RunParts):
    """A finished run: its figures, each user's list, and the causes of each chance.

    `recunc.run` returns one. Its methods are public, and its attributes are not. Wherever a method
    takes `ap`, that is what average precision is divided by: `"hits"`, `"relevant"` or `"none"`.

    Examples
    --------
    >>> result = recunc.run("sample")
    >>> result
    <Result: Item neighbours · Calibrated chance on sample>
    """

    def __repr__(self) -> str:
        model = self.record.lists_name or self.spec.model_type.label
        return f"<Result: {model} · {self.record.estimator_label} on {self.dataset.name}>"

    def _repr_html_(self) -> str:
        return html.html_summary(self.run, self.dataset)

    def metrics(self, ap: APVariant = "hits") -> dict[str, Any]:
        """Return the run's figures, as the command `run` prints them in JSON.

        >>> len(result.metrics()["map"])  # MAP@1 to MAP@10
        10
        """
        within = self.run.within_lists
        return {
            "run_id": self.spec.run_id,
            "cached": self._cached,
            **run_figures(self.record, self.dataset, _checked(ap)),
            "warnings": list(map(worded, self.presenter.warnings(self.dataset))),
            **self.run.measures.figures,
            "list_auc": within.by_estimator.auc,
            "order_auc": within.by_model.auc,
            "map_by_chance": within.by_chance and within.by_chance.map[ap],
            **self.presenter.figures(),
        }

    def verdict(self, ap: APVariant = "hits") -> str:
        """Return sentences on how good the lists are, and whether to trust their uncertainty.

        >>> sentences = result.verdict()
        """
        headline = self.presenter.headline(_checked(ap))
        return worded(" ".join([*headline, *self.presenter.warnings(self.dataset)]))

    def recommend(self, user: str | int, order: Order = "model") -> pd.DataFrame:
        """Return one user's list. Under a horizon, it is for the next window.

        Parameters
        ----------
        user : their id, as in the data.
        order : "model" for the model's order, or "chance" for the likeliest first. "liking"
            chooses the list anew among the model's candidates, by chance × liking.

        Returns
        -------
        A row for each item: `rank`, `item`, `title`, `score`, `uncertainty`, `badge`; on calibrated
        runs `chance`; and with ratings `liking`, the chance of a good rating if they take it.

        Examples
        --------
        >>> result.recommend(15, order="chance")["chance"].is_monotonic_decreasing
        True
        """
        table = user_list(self.run, self.index, self._list_of(user, order))
        return in_order(table.assign(**self.presenter.period()), order)

    def explain(self, user: str | int) -> pd.DataFrame:
        """Return the causes of each chance in the list of `user`.

        Returns
        -------
        A row for each item and `cause`, with its `effect` and a `phrase`. An item's effects add up
        to its log-odds. `attrs["summary"]` has a sentence on the list's main cause.

        Examples
        --------
        >>> list(result.explain(15))
        ['rank', 'item', 'title', 'cause', 'effect', 'phrase']
        """
        own = self.run.lists.of_user(self._row_with_list(user))
        return explanation(self._causes, self.index, own)

    def what_if(self, user: str | int, add: Items = (), remove: Items = ()) -> pd.DataFrame:
        """Return the list that a user would get with another history.

        Parameters
        ----------
        user : their id.
        add, remove : items, by id or whole title, to put in their training history or take out.
            Neither are listed.

        Returns
        -------
        The columns of `recommend`. With no change, its rows too.

        Examples
        --------
        >>> first = result.recommend(15)["item"][0]
        >>> first in result.what_if(15, add=[first])["item"].tolist()
        False
        """
        what_if = WhatIf(self.run, self.members, self._row_with_list(user))
        removed = item_positions(self.index, remove)
        changed = what_if.list_after(item_positions(self.index, add), removed)
        return user_list(self.run, self.index, self.with_liking(changed, removed))

    def why(self, user: str | int, item: str | int) -> pd.DataFrame:
        """Return the history items behind the score that `user` has for `item`.

        Returns
        -------
        A row for each training item, the largest `contribution` to the score first. `needed` marks
        a small set of them without which the item leaves the list, as was checked by removing
        them. `attrs["summary"]` says how many, or that there is no such set.

        Examples
        --------
        >>> reasons = result.why(15, result.recommend(15)["item"][0])
        >>> changed = result.what_if(15, remove=reasons.query("needed")["item"])
        """
        what_if = WhatIf(self.run, self.members, self._row_with_list(user))
        if len(items := item_positions(self.index, item)) != 1:
            raise RecuncError("Give one item, by its id or its whole title.")
        return what_if.why(items[0])

    def history(self, user: str | int) -> pd.DataFrame:
        """Return each `item` of `user`, with its `title` and `part`; or their events by `time`.

        >>> result.history(15)["part"].unique().tolist()
        ['Training', 'Validation', 'Hidden']
        """
        row = self.index.user_index(str(user))
        if self.record.forecast:
            return timeline(self.index, row, self.record.forecast.current.start)  # type: ignore[arg-type]
        return history_of(self.spec, self.split, row)

    def users(self, ap: APVariant = "hits") -> pd.DataFrame:
        """Return a row for each `user`, with their numbers of `history` and `held_out` items.

        Their list has an `uncertainty`, `hits`, `ap` and `ndcg`; `certainty` is the share of users
        who are less certain. `expected_hits` lie from `low` to `high` 9 times in 10. `gain` and
        `ask` are in docs/explanations.md, and a horizon's columns in docs/forecasting.md.

        >>> worst = result.users().nsmallest(20, "ap")
        """
        table = user_table(self.run, self.index, _checked(ap))
        if self.gains:
            table = table.assign(gain=self.gains.by_user, ask=self.gains.is_advised)
        if self.run.buyers is None:
            return table
        return table.join(buyers_table(self.run, self.index).drop(columns="user"))

    def items(self) -> pd.DataFrame:
        """Return a row for each item, with its expected and actual hits.

        `lists` is 0 for one that is never recommended. `taken` counts the scored users who had it
        to find, and `offered` those whose list had it.

        >>> most_listed = result.items().nlargest(5, "lists")
        """
        return self._items.reset_index(drop=True)

    def failures(self, segments: Table | Sequence[Table] | None = None) -> pd.DataFrame:
        """Return the groups of users, and then of items, that the model fails: the worst first.

        Parameters
        ----------
        segments : a file or frame of attributes with a row for each user, or for each item; or a
            list of them. Taste and categories are searched in any case.

        Returns
        -------
        A row for each finding: `kind`, `description`, `size`, the `ratio` of its hits to those
        expected with its `low` and `high`, `hits_lost`, and the ids of its `members`. The other
        columns are in docs/failures.md. `attrs["summary"]` says what could have been missed.

        Examples
        --------
        >>> worst = result.failures().iloc[0]
        >>> len(worst["members"]) == int(worst["size"])
        True
        """
        rivals = rivals_of(self.run, self.index, self._stored_runs())
        return self.failure_search.table(_attributes(segments), rivals)

    def audience(
        self, item: str | int, n: int | None = None, *, title: str | None = None
    ) -> pd.DataFrame:
        """Return the users to offer an item to, the likeliest first.

        Parameters
        ----------
        item : its id.
        n : how many users. Without it, those whose list has the item.
        title : describes an item that the data lacks. It needs `n`.

        Returns
        -------
        A row for each user, with their `chance`. The chances add up to the expected hits.

        Examples
        --------
        >>> len(result.audience(260, n=20))
        20
        """
        if n is not None:
            return self._audiences.of(str(item), n, title)
        if title is not None:
            raise RecuncError(f"{option('title')} needs {option('n')}, the number of users.")
        return audiences.audience(self.run, self.index, item_index(self.index, str(item)))

    def profile(
        self, yes: Items = (), no: Items = (), only_items: Table | Iterable[object] | None = None
    ) -> pd.DataFrame:
        """Return this model's list for somebody new, the likeliest item first.

        Parameters
        ----------
        yes, no : the ids of items that they have, and that they lack.
        only_items : the only items to list, as ids or a file.

        Returns
        -------
        A row for each item: `rank`, `item`, `title`, `chance`, `badge`.

        Examples
        --------
        >>> len(result.profile(yes=[1, 260], no=[2]))
        10
        """
        profile = Profile.of(self.index, yes, no)
        in_stock = None
        if only_items is not None:
            stock = permitted_ids(only_items, "item", self.dataset, self.index, silent)
            in_stock = is_in(self.index.item_ids, stock)
        return profile.list(self.scorer(), in_stock)

    def next_question(self, yes: Items = (), no: Items = (), among: Items | None = None) -> str:
        """Return the id of the item whose yes or no would tell most about somebody new.

        `yes` and `no` are their answers so far, and `among` has the only items to ask about.

        >>> result.next_question(yes=[1], among=[260])
        '260'
        """
        profile = Profile.of(self.index, yes, no)
        allowed = None if among is None else is_in(self.index.item_ids, as_ids(among))
        (item,) = self.questions.next([profile.yes], [profile.no], allowed)
        if item == NO_ITEM:
            raise RecuncError(
                "Nothing is left to ask about: each item that may be asked about has an answer, "
                "or is unknown in this dataset."
            )
        return str(self.index.item_ids[item])

    def scorer(self, progress: Reporter = silent) -> Scorer:
        """Return a `Scorer`, which gives this model's lists and chances for any history.

        The first call fits the model again without some users, to learn what a new history's
        scores mean. `progress` is told how far that has come.

        >>> result.scorer().save("films.recunc")
        """
        self._scorer = self._scorer or scorer_of(self.members, self.liking, progress)
        return self._scorer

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
        """Return everybody's lists, and write them to `out` if that is given.

        A forecast's final lists are a mailing. Once written, it enters the track record.

        Parameters
        ----------
        final : the lists to use, made from all the data, in place of those that were judged.
        precision : keep only what makes this share of hits, nine times in ten.
        withhold : whether such a cut leaves out single "items", or whole "users".
        order : as for `recommend`.
        only_items, only_users : the items in stock and the users who agreed, as ids or a file.
        stock_column, stock_value, consent_column, consent_value : which column of those files
            decides, and which of its values mean yes.
        out, table : a .csv or .parquet file; or a database's URL, and the table to write.
        progress : a function that is given each stage and warning.
        min_chance : for a forecast, keep only chances this high.
        holdout, exclude_items, max_users, rank_by, new_items, per_category, rest, wide : a
            mailing's control group, rules and layout, as in docs/campaigns.md.
        campaign : supplies the options that are left out, and keeps them once this is written.
        preview : write the mailing, and store nothing.
        per_user : a row for each recipient, with their chance of buying, in place of lists.

        Returns
        -------
        A row for each recommendation. A mailing is described in `attrs["summary"]`.

        Examples
        --------
        >>> len(result.lists(precision=0.4)) < len(result.lists())
        True
        """
        given = {name: value for name, value in locals().items() if value is not None}
        destination = Destination.of(out, table)
        if not (self.record.forecast and (final or campaign is not None)):
            return self._export(given, destination, progress)
        if self._stock:
            given.setdefault("only_items", self._stock)
        store = self.dataset.store
        with nullcontext() if campaign is None else campaign_lock(store, campaign):
            stored = None if campaign is None else stored_campaign(store, campaign)
            stored = stored or MailingSpec(campaign=campaign)
            spec = describe_mailing(stored, given, self.dataset, progress)
            pool = self._for_stock(spec.ids("only_items"), progress).mailing_pool
            return export_mailing(
                pool, spec, destination, progress, preview=preview, per_user=per_user
            )

    def charts(self, ap: APVariant = "hits") -> dict[str, go.Figure]:
        """Return every chart as a Plotly figure, under the question that it answers.

        >>> first = next(iter(result.charts().values()))
        """
        return {
            chart.question: chart.titled()
            for chart in html.charts_of(self.run, self._comparable, _checked(ap))
        }

    def tables(self, ap: APVariant = "hits") -> dict[str, pd.DataFrame]:
        """Return every table, under its title. Some compare all stored runs on the same split.

        >>> accuracy = result.tables()["Accuracy"]
        """
        return self.presenter.tables() | html.comparison_tables(self._comparable, _checked(ap))

    def report(
        self,
        ap: APVariant = "hits",
        *,
        title: str | None = None,
        against: "Result | Iterable[Result]" = (),
        users: Items | None = None,
        segments: Table | Sequence[Table] | None = None,
    ) -> str:
        """Return a report on this run, as one HTML page that opens offline.

        Parameters
        ----------
        title : its heading.
        against : results on the same split to compare with.
        users : the ids of users to explain. Without them, it names nobody.
        segments : attributes, as for `failures`. Each also gets a table and a chart.

        Examples
        --------
        >>> page = result.report(title="Films", users=[15])
        """
        rivals = [against] if isinstance(against, Result) else against
        others = {each.spec.run_id: each.run for each in rivals if each.spec != self.spec}
        for other in others.values():
            if (other.spec.split, other.spec.k) != (self.spec.split, self.spec.k):
                raise RecuncError(
                    f"The runs in {option('against')} need this one's data, protocol or horizon, "
                    "split seed and k, so that the same users can be compared."
                )
        attributes = [
            table.apply(without_people, user_ids=self.index.user_ids)
            for table in _attributes(segments)
        ]
        search = self.failure_search
        contents = html.Contents(
            title,
            list(others.values()),
            self._sections(users),
            search.table(attributes, rivals_of(self.run, self.index, others.values())),
            search.segments(attributes),
            self.liking_record if self.liking else "",
        )
        return html.html_report(self.run, self.dataset, contents, _checked(ap))

    def _for_stock(self, stock: "pd.Index[str] | None", progress: Reporter) -> "Result":
        """Return the same forecast with only these items in its lists."""
        if stock is None:
            return self
        split = with_stock(self.spec.split, self.dataset, stock)
        if split == self.spec.split:
            return self
        spec = self.spec.model_copy(update={"split": split})
        run, _ = load_or_make_run(self.dataset, spec, self._compute, progress)
        return Result(run, self.dataset)

    def _export(
        self, given: dict[str, Any], destination: Destination, progress: Reporter
    ) -> pd.DataFrame:
        """Export lists that are no mailing. They take a few of a mailing's options."""
        order = given.pop("order", "model")  # a mailing has no order by liking
        empty = MailingSpec(campaign=given.get("campaign"))
        spec = describe_mailing(empty, given, self.dataset, progress)
        allowed = {"precision", "withhold", "only_items", "only_users"}
        if self.record.forecast:
            allowed.add("min_chance")
        asked = [name for name in ("campaign", "per_user", "preview") if given.get(name)]
        for name in (*asked, *spec.options, *spec.id_lists):
            if name not in allowed:
                raise RecuncError(
                    f"{option(name)} applies to a forecast that is sent. Add {option('horizon')} "
                    f"and {option('final', True)}."
                )
        files = [each.path for each in spec.id_lists.values()]
        require_not_input(destination.path, [*self.dataset.inputs, *files])

        stock = spec.ids("only_items")
        options = ExportOptions(
            final=given["final"],
            cut=spec.cut,
            only_items=stock,
            only_users=spec.ids("only_users"),
            order=one_of("order", order, ORDERS),
            with_liking=self.with_liking,
        )
        run = self.run if options.final else self._for_stock(stock, progress).run
        if self.record.forecast:
            rows = export_rows(past_batches(run, options), self.index, options)
        else:
            rows = split_rows(self.dataset, run, self.index, options, self._compute, progress)
        destination.write(rows)
        return rows

    def _sections(self, users: Items | None) -> list[html.UserSection]:
        """Explain the lists of these users for a report, or else of three under stand-in names."""
        say = self.wording
        if users is None:
            shown = [
                (pick_user(self.run, self.index, kind), stand_in, say(f"The {kind} user"))
                for kind, stand_in in STAND_INS.items()
            ]
        else:
            shown = [(user, user, say("User {}", user)) for user in dict.fromkeys(as_ids(users))]
        sections = []
        for user, name, heading in shown:
            rows = self.titled(self.recommend(user))
            sentences = [portrait(name, self.history(user), say)]
            if "chance" in rows:
                causes = self.explain(user)
                sentences.append(say(causes.attrs["summary"]))
                sentences.append(f"Expected hits: {expected_hits(self.run, rows['chance'])}.")
                rows["cause"] = rows["item"].map(causes.attrs["main_cause"])
            answers = {}
            with suppress(CannotFoldInError):
                reasons = self.titled(self.why(user, rows["item"][0]))
                answers[story.CHANGE] = story.needed(reasons, rows["title"][0], say)
            if self.liking:
                answers[story.LIKING] = story.liking(rows, self.liking.liked, say)
            sections.append(html.UserSection(heading, sentences, rows, answers))
        return sections


def _attributes(segments: Table | Sequence[Table] | None) -> list[pd.DataFrame]:
    if segments is None:
        return []
    tables: Sequence[Any] = segments if isinstance(segments, list | tuple) else [segments]
    return list(map(read_attributes, tables))


def _checked(ap: APVariant) -> APVariant:
    return one_of("ap", ap, AP_VARIANTS)
