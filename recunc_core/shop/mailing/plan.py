"""One mailing of a forecast: who gets what, its file, its record, and what to say about it."""

import hashlib
import time
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.ids import IdIndex
from recunc_core.data.times import Window
from recunc_core.errors import RecuncError, option
from recunc_core.exporting.lists import ExportOptions, in_order
from recunc_core.identity import content_key
from recunc_core.present.numbers import amount, counted, percent, period, series
from recunc_core.shop.forecast.guarantees import period_columns, require_reliable_guarantee
from recunc_core.shop.forecast.intervals import FromInterval, PredictionInterval, ThresholdCurve
from recunc_core.shop.forecast.record import DOUBTS, Revenue
from recunc_core.shop.forecast.sentences import buyers_table, most_likely, should_bring_in
from recunc_core.shop.mailing.effect import detectable_rises, participants
from recunc_core.shop.mailing.pool import MailingPool, capped, in_control_group
from recunc_core.shop.mailing.scoring import log_fingerprint
from recunc_core.shop.mailing.spec import RULES, MailingSpec
from recunc_core.shop.mailing.storage import Sent, SentTables, TrackRecord, sent_tables
from recunc_core.uncertainty.candidates import Recommendations
from recunc_core.users.lists import reasons

LIKELIHOODS = {"Low": "more likely", "Medium": "in between", "High": "less likely"}
"""A badge is an uncertainty, so Low marks the best rows. This says it the other way round."""
UNLIKELY_RISE = 0.2
"""Few mailings raise all purchases by as much."""


class Totals(NamedTuple):
    """The counts of what is mailed."""

    users: int
    rows: int
    rows_with_chance: int
    predicted: float
    controls: int
    strangers: int


@dataclass(frozen=True, eq=False)
class Mailing:
    """The plan of a mailing. A control group gets lists too: recorded, and not mailed."""

    pool: MailingPool
    spec: MailingSpec
    track_record: TrackRecord

    @property
    def window(self) -> Window:
        return Window(self.pool.window.start, self.pool.window.end)

    @cached_property
    def earlier(self) -> list[Sent]:
        """The campaign's mailings for earlier windows."""
        own = self.track_record.of_campaign(self.spec.campaign)
        return [sent for sent in own if sent.start < self.window.start]

    @property
    def replaces(self) -> Sent | None:
        """The campaign's other mailing for this window, which would no longer count."""
        own = self.track_record.of_campaign(self.spec.campaign)
        return next((s for s in own if s.window == self.window and s.id != self.id), None)

    @property
    def past_options(self) -> ExportOptions:
        """As much of this mailing as can be tried on past windows, whose lists had no rules."""
        spec = self.spec
        has_rules = spec.needs_pool or spec.max_users > 0
        return ExportOptions(cut=spec.cut, only_users=spec.ids("only_users"), has_rules=has_rules)

    @cached_property
    def names(self) -> IdIndex:
        return self.pool.names(self.spec)

    @cached_property
    def lists(self) -> Recommendations:
        return self.pool.lists(self.spec, self.names, self._resting)

    @cached_property
    def control(self) -> Array:
        salt = self.spec.campaign or f"seed {self.pool.run.spec.seed}"
        return in_control_group(self.names.user_ids, salt, self.spec.holdout)

    @cached_property
    def chosen(self) -> Array:
        """Marks the users within the cap, the control group among them."""
        return self._capped(self.lists, self.spec)

    @cached_property
    def curve(self) -> ThresholdCurve:
        guarantee = FromInterval(self.pool.window.interval)
        return guarantee.curve(self.lists, self.spec.cut.abstain, self.chosen & ~self.control)

    @cached_property
    def shown(self) -> Array:
        """Marks the pairs that pass the cut. One without a chance passes none."""
        require_reliable_guarantee(self.pool.run, self.pool.index, self.past_options)
        shown = self.lists.listed
        if self.spec.precision or self.spec.min_chance:
            guarantee = FromInterval(self.pool.window.interval)
            shown = guarantee.shown(self.lists, self.spec.cut, self.chosen & ~self.control)
        return np.asarray(shown & self.chosen[:, None])

    @cached_property
    def totals(self) -> Totals:
        chances = _worth(self.lists, "hits")
        users = self._mailed.any(axis=1)
        return Totals(
            users=int(users.sum()),
            rows=int(self._mailed.sum()),
            rows_with_chance=int(np.isfinite(chances[self._mailed]).sum()),
            predicted=float(np.nansum(chances[self._mailed], dtype=float)),
            controls=int((self.shown.any(axis=1) & self.control).sum()),
            strangers=int((users & np.isnan(chances[:, 0])).sum()),
        )

    @cached_property
    def interval(self) -> PredictionInterval:
        """The interval of the mailed items' hits."""
        chances = _worth(self.lists, "hits")[self._mailed]
        return self.pool.window.interval.on(self.lists.items[self._mailed], chances)

    @cached_property
    def revenue(self) -> Revenue | None:
        """The revenue of the mailed items. None without prices."""
        whole = self.pool.window.revenue
        if whole is None:
            return None
        expected = _worth(self.lists, "revenue")[self._mailed]
        interval = whole.interval.on(self.lists.items[self._mailed], expected)
        return Revenue(predicted=np.nansum(expected, dtype=float), observed=None, interval=interval)

    @cached_property
    def costs(self) -> dict[str, float]:
        """The expected hits that each rule takes away, when it is added to those before it."""
        spec = self.spec.without_rules()
        in_use = [name for name in RULES if getattr(self.spec, name)]
        expected = [self._expected(spec)] if in_use else []
        for name in in_use:
            spec = spec.with_changes(**{name: getattr(self.spec, name)})
            expected.append(self._expected(spec))
        return dict(zip(in_use, -np.diff(expected), strict=True))

    @cached_property
    def unfilled(self) -> tuple[int, int]:
        """How many lists the rules left short, and how many users they left without one."""
        plain = self.spec.without_rules()
        had = self.pool.lists(plain, self.names, self._resting).listed.sum(axis=1)
        has = self.lists.listed.sum(axis=1)
        short = (has < had) & self._mailed.any(axis=1)
        empty = (has == 0) & (had > 0) & ~self.control
        return int(short.sum()), int(empty.sum())

    @cached_property
    def detectable(self) -> dict[int, float]:
        """The rise in purchases that the control group could show, by the number of mailings."""
        users = np.flatnonzero(self.shown.any(axis=1))
        groups = pd.DataFrame({"user": self.names.user_ids[users], "control": self.control[users]})
        return detectable_rises(groups, self.pool.purchases, self.window)

    @cached_property
    def file(self) -> pd.DataFrame:
        """The rows that go to the mail tool."""
        table = in_order(self._table[~self._table["control"]], self.spec.order)
        table = table.drop(columns="control").reset_index(drop=True)
        dates = period_columns(self.pool.window)
        if self.spec.wide:
            return _widened(table, self.pool.run.spec.k).assign(**dates, forecast=self.id)
        marks = {"promised": self.spec.precision} if self.spec.precision else {}
        likelihood = table["badge"].map(LIKELIHOODS)
        return table.assign(**dates, **marks, forecast=self.id, likelihood=likelihood)

    @cached_property
    def per_user(self) -> pd.DataFrame:
        """A row for each user who is mailed. One with no history has no chance."""
        users = np.flatnonzero(self._mailed.any(axis=1))
        table = buyers_table(self.pool.run, self.pool.index).reindex(users)
        table["user"] = self.names.user_ids[users]
        for worth in ("hits", "revenue") if self.revenue else ("hits",):
            expected = pd.DataFrame(_worth(self.lists, worth)).where(self._mailed)
            table[f"expected_{worth}"] = expected.sum(axis=1, min_count=1)
        return table.reset_index(drop=True)

    @cached_property
    def id(self) -> str:
        """The mailing's key in the track record. The same mailing always has the same."""
        hashes = pd.util.hash_pandas_object(self._rows, index=False).to_numpy()
        parts = [hashlib.sha256(hashes.data).hexdigest(), *self.window, self.spec.precision]
        if self.spec.campaign:
            parts.append(self.spec.campaign)
        return "F" + content_key(*parts)[:11]

    @property
    def record(self) -> Sent:
        dataset = self.pool.dataset
        run = self.pool.run
        assert run.record.forecast is not None
        return Sent(
            id=self.id,
            dataset=dataset.name,
            method=run.record.lists_name or run.spec.model_type.label,
            exported=time.time(),
            **self.window._asdict(),
            shown=self.totals.rows_with_chance,
            predicted=self.totals.predicted,
            interval=self.interval,
            gives_range=run.record.forecast.gives_range,
            revenue=self.revenue,
            guaranteed=self.spec.precision,
            target=run.spec.split.target,
            filters=dataset.require_log().filters,
            timezone=dataset.timezone,
            users=self.totals.users,
            campaign=self.spec.campaign,
            control_share=self.spec.holdout,
            overlap=self.overlap,
        )

    @property
    def overlap(self) -> int:
        """How much of the window the campaign's previous mailing covers."""
        start, end = self.window
        return min(max([start, *(sent.end for sent in self.earlier)]), end) - start

    @property
    def tables(self) -> SentTables:
        dataset = self.pool.dataset
        start = self.window.start
        customers = None
        if share := self.spec.holdout:
            last = next((sent for sent in reversed(self.earlier) if sent.control_share), None)
            if last and last.control_share == share:
                customers = sent_tables(dataset.store, last).customers
            customers = participants(self._rows, self.pool.purchases, start, customers)
        return SentTables(self._rows, log_fingerprint(dataset.events(), start), customers)

    @cached_property
    def _mailed(self) -> Array:
        return np.asarray(self.shown & ~self.control[:, None])

    @property
    def _rows(self) -> pd.DataFrame:
        return self._table[["user", "item", "chance", "control"]]

    @cached_property
    def _table(self) -> pd.DataFrame:
        if not self.totals.rows:
            raise RecuncError("Nothing is left to send. Allow more users, or relax a rule.")
        rows, places = np.nonzero(self.shown)
        table = self.lists.table(self.names, rows, places)
        has_chance = table["chance"].notna().to_numpy()
        features = self.pool.reason_features(
            self.spec, self.lists.items[: self.pool.index.shape[0]]
        )
        found = reasons(self.pool.run, rows[has_chance], places[has_chance], features)
        why = pd.Series("trending", table.index, "str")
        why[has_chance] = found.array
        basis = np.where(has_chance, "forecast", "fallback")
        return table.assign(reason=why, basis=basis, control=self.control[rows])

    @cached_property
    def _resting(self) -> pd.DataFrame:
        recent = self.earlier[::-1][: self.spec.rest]
        rows = [sent_tables(self.pool.dataset.store, sent).rows for sent in recent]
        return pd.concat(rows) if rows else pd.DataFrame()

    def _capped(self, lists: Recommendations, rules: MailingSpec) -> Array:
        worth = np.nansum(_worth(lists, rules.rank_by), axis=1)
        return capped(lists.listed[:, 0], self.control, worth, rules.max_users)

    def _expected(self, spec: MailingSpec) -> float:
        lists = self.pool.lists(spec, self.names, self._resting)
        mailed = self._capped(lists, spec) & ~self.control
        return float(np.nansum(_worth(lists, "hits")[mailed], dtype=float))


def mailing_sentences(mailing: Mailing) -> list[str]:
    """Say what is mailed and what it should bring. The first two sentences are a summary."""
    totals = mailing.totals
    forecast = mailing.pool.run.record.forecast
    assert forecast is not None
    low, high = mailing.interval.bounds(totals.predicted, totals.rows_with_chance)
    likely = most_likely(forecast, f"{low:,} to {high:,}")
    sentences = [
        f"That is {counted(totals.rows, 'recommendation')} to {counted(totals.users, 'user')}, for "
        f"{period(*mailing.window)}.",
        f"Expect about {amount(totals.predicted)} hits, {likely}.",
    ]
    if forecast.doubt:
        sentences[-1] += f" The forecast's record is too poor to rely on: {DOUBTS[forecast.doubt]}."
    if mailing.revenue:
        brings = should_bring_in(mailing.revenue, forecast)
        sentences.append(f"Those items {brings}. Much of it would come without the mail.")
    if totals.strangers:
        sentences.append(
            f"{counted(totals.strangers, 'user')} with no history got what is trending. Those rows "
            "have no chance, and are not scored."
        )
    if mailing.costs:
        sentences.append(_cost_sentence(mailing))
    if mailing.spec.new_items and (mailing.spec.precision or mailing.spec.min_chance):
        sentences.append("Whole lists are left out, so that each keeps its new items.")
    if totals.controls:
        sentences.append(_power_sentence(mailing))
    return sentences


def mailing_warnings(mailing: Mailing) -> list[str]:
    """Return what to know before sending."""
    found = list(mailing.track_record.warnings)
    share = mailing.spec.holdout
    is_new = share and all(sent.control_share != share for sent in mailing.earlier[-1:])
    if is_new and min(mailing.detectable.values(), default=1) > UNLIKELY_RISE:
        found.append(
            "This control group is unlikely to tell soon whether mailing pays. A larger "
            f"{option('holdout')}, up to a half, tells sooner."
        )
    if mailing.overlap:
        last = mailing.earlier[-1]
        found.append(
            f"This window overlaps that of the mailing {last.id}, {period(last.start, last.end)}. "
            "Both count. If that one never went out, remove it from the track record."
        )
    return found


def sending_warnings(mailing: Mailing) -> list[str]:
    """Return what sending does to the campaign's other mailings."""
    if mailing.replaces is None:
        return []
    return [
        f"This takes the place of the mailing {mailing.replaces.id}, for the same days. If that is "
        f"the one that went out, remove this one, {mailing.id}, from the track record."
    ]


def _worth(lists: Recommendations, worth: str) -> Array:
    """Return each pair's expected hits, or its expected revenue."""
    assert lists.chances is not None
    if worth == "hits":
        return lists.chances
    if lists.spend is None:
        raise RecuncError(
            f"{option('rank_by', worth)} needs prices, and this data has none. Import it with "
            f"{option('price_column')}."
        )
    return np.asarray(lists.chances * lists.spend)


def _widened(table: pd.DataFrame, k: int) -> pd.DataFrame:
    """Return a row for each user. It has all k places, so its columns never change."""
    places = table.groupby("user", sort=False).cumcount() + 1
    users = table["user"].unique()
    columns = {
        f"{name}_{place}": table[places == place].set_index("user")[name].reindex(users).array
        for place in range(1, k + 1)
        for name in ("item", "title", "chance")
    }
    return pd.DataFrame({"user": users} | columns)


def _cost_sentence(mailing: Mailing) -> str:
    costs = mailing.costs
    short, empty = mailing.unfilled
    parts = series([f"{RULES[name]} {amount(cost) if cost else 0}" for name, cost in costs.items()])
    return (
        f"The rules cost {amount(sum(costs.values()))} expected hits: {parts}. They leave "
        f"{counted(short, 'list')} short, and {counted(empty, 'user')} without one."
    )


def _power_sentence(mailing: Mailing) -> str:
    group = f"control group of {counted(mailing.totals.controls, 'user')}"
    rises = mailing.detectable
    if not rises:
        return f"The {group} is too small to tell what mailing adds."
    when = [f"{percent(rise)} after {counted(count, 'mailing')}" for count, rise in rises.items()]
    return f"For the {group} to show it, mail must raise all purchases by {series(when, 'or')}."
