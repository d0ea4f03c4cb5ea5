"""One mailing of a forecast: who gets what, its file, its record, and what to say about it."""

import hashlib
import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.ids import IdIndex
from recunc_core.data.times import Window, iso
from recunc_core.errors import RecuncError, option
from recunc_core.exporting.lists import ExportOptions, in_order
from recunc_core.identity import content_key
from recunc_core.present.numbers import amount, counted, percent, period, series
from recunc_core.shop.forecast.figures import buyers_table
from recunc_core.shop.forecast.guarantees import require_reliable_guarantee
from recunc_core.shop.forecast.intervals import FromInterval
from recunc_core.shop.forecast.presenter import CURRENCY, most_likely
from recunc_core.shop.forecast.record import Revenue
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


@dataclass(frozen=True, eq=False)
class Mailing:
    """The plan of a mailing. A control group gets lists too: recorded, and not mailed."""

    pool: MailingPool
    spec: MailingSpec
    track_record: TrackRecord

    @property
    def window(self) -> Window:
        return Window(self.pool.window.start, self.pool.window.end)

    @property
    def campaign_mailings(self) -> list[Sent]:
        """The campaign's mailing that counts for each window so far."""
        return self.track_record.of_campaign(self.spec.campaign)

    @property
    def earlier(self) -> list[Sent]:
        return [sent for sent in self.campaign_mailings if sent.start < self.window.start]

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
    def shown(self) -> Array:
        """Marks the pairs within the cap on users that pass the cut, the control group's too."""
        spec = self.spec
        # Past windows' lists had no rules, so only this much of the mailing can be tried on them.
        tried = ExportOptions(cut=spec.cut, only_users=spec.ids("only_users"))
        require_reliable_guarantee(self.pool.run, self.pool.index, tried)
        users = self._capped(self.lists, spec)
        shown = self.lists.listed
        if spec.precision or spec.min_chance:
            guarantee = FromInterval(self.pool.window.interval)
            shown = guarantee.shown(self.lists, spec.cut, users & ~self.control)
        return np.asarray(shown & users[:, None])

    @cached_property
    def mailed(self) -> Array:
        return np.asarray(self.shown & ~self.control[:, None])

    def cost_sentence(self, rules: list[str]) -> str:
        """Say how many expected hits each rule takes away, when it is added to those before it."""
        spec = self.spec.with_changes(**dict.fromkeys(rules))
        plain = self.pool.lists(spec, self.names, self._resting)
        expected = self._expected(plain, spec)
        costs = {}
        for name in rules:
            spec = spec.with_changes(**{name: getattr(self.spec, name)})
            left = self._expected(self.pool.lists(spec, self.names, self._resting), spec)
            costs[RULES[name]] = expected - left
            expected = left
        parts = series([f"{rule} {amount(cost) if cost else 0}" for rule, cost in costs.items()])
        had = plain.listed.sum(axis=1)
        has = self.lists.listed.sum(axis=1)
        short = np.sum((has < had) & self.mailed.any(axis=1))
        empty = np.sum((has == 0) & (had > 0) & ~self.control)
        return (
            f"The rules cost {amount(sum(costs.values()))} expected hits: {parts}. They leave "
            f"{counted(short, 'list')} short, and {counted(empty, 'user')} without one."
        )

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
        dates = {"from": iso(self.window.start), "until": iso(self.window.end)}
        if self.spec.wide:
            return _widened(table, self.pool.run.spec.k).assign(**dates, forecast=self.id)
        marks = {"promised": self.spec.precision} if self.spec.precision else {}
        likelihood = table["badge"].map(LIKELIHOODS)
        return table.assign(**dates, **marks, forecast=self.id, likelihood=likelihood)

    @cached_property
    def per_user(self) -> pd.DataFrame:
        """A row for each user who is mailed. One with no history has no chance."""
        users = np.flatnonzero(self.mailed.any(axis=1))
        table = buyers_table(self.pool.run, self.pool.index).reindex(users)
        table["user"] = self.names.user_ids[users]
        for worth in ("hits", "revenue") if self.pool.window.revenue else ("hits",):
            expected = pd.DataFrame(_worth(self.lists, worth)).where(self.mailed)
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
        """What is expected of the mailed rows, as the track record will have it."""
        dataset = self.pool.dataset
        run = self.pool.run
        items = self.lists.items[self.mailed]
        chances = _worth(self.lists, "hits")[self.mailed]
        revenue = None
        if whole := self.pool.window.revenue:
            expected = _worth(self.lists, "revenue")[self.mailed]
            total = np.nansum(expected, dtype=float)
            interval = whole.interval.on(items, expected)
            revenue = Revenue(predicted=total, observed=None, interval=interval)
        return Sent(
            id=self.id,
            dataset=dataset.name,
            method=run.record.lists_name or run.spec.model_type.label,
            exported=time.time(),
            **self.window._asdict(),
            shown=np.isfinite(chances).sum(),
            predicted=np.nansum(chances, dtype=float),
            interval=self.pool.window.interval.on(items, chances),
            gives_range=self.pool.forecast.gives_range,
            revenue=revenue,
            guaranteed=self.spec.precision,
            target=run.spec.split.target,
            filters=dataset.require_log().filters,
            timezone=dataset.timezone,
            users=self.mailed.any(axis=1).sum(),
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

    @property
    def _rows(self) -> pd.DataFrame:
        return self._table[["user", "item", "chance", "control"]]

    @cached_property
    def _table(self) -> pd.DataFrame:
        if not self.mailed.any():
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

    def _expected(self, lists: Recommendations, spec: MailingSpec) -> float:
        mailed = self._capped(lists, spec) & ~self.control
        return float(np.nansum(_worth(lists, "hits")[mailed], dtype=float))


def mailing_sentences(mailing: Mailing) -> list[str]:
    """Say what is mailed, and what it should bring."""
    sent = mailing.record
    forecast = mailing.pool.forecast
    low, high = sent.interval.bounds(sent.predicted, sent.shown)
    likely = most_likely(forecast, f"{low:,} to {high:,}")
    sentences = [
        f"That is {counted(mailing.mailed.sum(), 'recommendation')} to "
        f"{counted(sent.users or 0, 'user')}, for {period(*sent.window)}.",
        f"Expect about {amount(sent.predicted)} hits, {likely}.",
    ]
    if forecast.doubt:
        sentences.append(f"The forecast's record is too poor to rely on: {forecast.doubt}.")
    if sent.revenue:
        likely = most_likely(forecast, " to ".join(map(amount, sent.revenue.bounds)))
        sentences.append(
            f"Those items should bring in about {amount(sent.revenue.predicted)}, {likely}, "
            f"{CURRENCY}. Much of it would come without the mail."
        )
    has_no_history = np.isnan(_worth(mailing.lists, "hits")[:, 0])
    if strangers := int(np.sum(has_no_history & mailing.mailed.any(axis=1))):
        sentences.append(
            f"{counted(strangers, 'user')} with no history got what is trending. Those rows have "
            "no chance, and are not scored."
        )
    if rules := [name for name in RULES if getattr(mailing.spec, name)]:
        sentences.append(mailing.cost_sentence(rules))
    if mailing.spec.new_items and (mailing.spec.precision or mailing.spec.min_chance):
        sentences.append("Whole lists are left out, so that each keeps its new items.")
    if controls := int(np.sum(mailing.control & mailing.shown.any(axis=1))):
        sentences.append(_power_sentence(controls, mailing.detectable))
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
    for sent in mailing.campaign_mailings:
        if sent.window == mailing.window and sent.id != mailing.id:
            found.append(
                f"Once sent, this takes the place of the mailing {sent.id}, for the same days. If "
                f"that is the one that went out, remove {mailing.id} from the track record."
            )
    return found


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


def _power_sentence(controls: int, rises: dict[int, float]) -> str:
    group = f"control group of {counted(controls, 'user')}"
    if not rises:
        return f"The {group} is too small to tell what mailing adds."
    when = [f"{percent(rise)} after {counted(count, 'mailing')}" for count, rise in rises.items()]
    return f"For the {group} to show it, mail must raise all purchases by {series(when, 'or')}."
