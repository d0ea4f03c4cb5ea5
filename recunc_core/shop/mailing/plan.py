"""One mailing of a forecast: who gets what, the file that says so, and its record."""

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
from recunc_core.shop.forecast.guarantees import period_columns, require_reliable_guarantee
from recunc_core.shop.forecast.intervals import FromInterval, PredictionInterval, ThresholdCurve
from recunc_core.shop.forecast.record import Revenue
from recunc_core.shop.forecast.sentences import buyers_table
from recunc_core.shop.mailing.effect import detectable_rises, taking_part
from recunc_core.shop.mailing.pool import MailingPool
from recunc_core.shop.mailing.scoring import log_fingerprint
from recunc_core.shop.mailing.spec import MailingSpec, Rules, capped, in_control_group
from recunc_core.shop.mailing.storage import Sent, SentTables, TrackRecord, sent_tables
from recunc_core.uncertainty.candidates import Recommendations
from recunc_core.users.lists import reasons

LIKELIHOODS = {"Low": "more likely", "Medium": "in between", "High": "less likely"}
"""A badge is an uncertainty, so Low marks the best rows. This says it the other way round."""


class Totals(NamedTuple):
    """Of what is sent."""

    users: int
    rows: int
    rows_with_chance: int
    predicted: float
    controls: int
    strangers: int


@dataclass(frozen=True, eq=False)
class Mailing:
    """A control group gets lists like everybody else. They are recorded, and not sent."""

    pool: MailingPool
    spec: MailingSpec
    track_record: TrackRecord

    @cached_property
    def earlier(self) -> list[Sent]:
        """The campaign's mailings for earlier windows."""
        own = self.track_record.of_campaign(self.spec.campaign)
        return [sent for sent in own if sent.start < self.pool.window.start]

    @property
    def replaces(self) -> Sent | None:
        """The campaign's other mailing for this window, which would no longer count."""
        window = Window(self.pool.window.start, self.pool.window.end)
        own = self.track_record.of_campaign(self.spec.campaign)
        return next((sent for sent in own if sent.window == window and sent.id != self.id), None)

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
        """A row without a chance cannot be part of a guarantee, or reach a least chance."""
        require_reliable_guarantee(self.pool.run, self.pool.index, self.past_options)
        cut, shown = self.spec.cut, self.lists.listed
        if cut.precision or cut.min_chance:
            guarantee = FromInterval(self.pool.window.interval)
            shown = guarantee.shown(self.lists, cut, self.chosen & ~self.control)
        return np.asarray(shown & self.chosen[:, None])

    @cached_property
    def totals(self) -> Totals:
        sent = self._sent
        chances, users = _chances(self.lists)[sent], sent.any(axis=1)
        return Totals(
            int(users.sum()),
            int(sent.sum()),
            int(np.isfinite(chances).sum()),
            float(np.nansum(chances, dtype=float)),
            int((self.shown.any(axis=1) & self.control).sum()),
            int((users & np.isnan(_chances(self.lists)[:, 0])).sum()),
        )

    @cached_property
    def interval(self) -> PredictionInterval:
        """For the items that are sent."""
        sent = self._sent
        return self.pool.window.interval.on(self.lists.items[sent], _chances(self.lists)[sent])

    @cached_property
    def revenue(self) -> Revenue | None:
        """Of the items that are sent. None without prices."""
        if not (whole := self.pool.window.revenue):
            return None
        items, expected = self.lists.items[self._sent], _worth(self.lists, "revenue")[self._sent]
        return Revenue(
            predicted=np.nansum(expected, dtype=float),
            observed=None,
            interval=whole.interval.on(items, expected),
        )

    @cached_property
    def costs(self) -> dict[str, float]:
        """The expected hits that each rule takes away, when it is added to those before it."""
        spec = self.spec.without_rules().with_changes(rank_by=self.spec.rank_by)
        rules = ("exclude_items", "rest", "new_items", "per_category", "max_users")
        in_use = [name for name in rules if getattr(self.spec, name)]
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
        has, mailed = self.lists.listed.sum(axis=1), ~self.control
        short = (has < had) & self.shown.any(axis=1) & mailed
        return int(short.sum()), int(((has == 0) & (had > 0) & mailed).sum())

    @cached_property
    def detectable(self) -> dict[int, float]:
        """The rise in purchases that the control group could show, by the number of mailings."""
        users = np.flatnonzero(self.shown.any(axis=1))
        groups = pd.DataFrame({"user": self.names.user_ids[users], "control": self.control[users]})
        window = Window(self.pool.window.start, self.pool.window.end)
        return detectable_rises(groups, self.pool.purchases, window)

    @cached_property
    def file(self) -> pd.DataFrame:
        table = in_order(self._table[~self._table["control"]], self.spec.order)
        table = table.drop(columns="control").reset_index(drop=True)
        period = period_columns(self.pool.window)
        if self.spec.wide:
            return _widened(table, self.pool.run.spec.k).assign(**period, forecast=self.id)
        marks = {"promised": self.spec.cut.precision} if self.spec.cut.precision else {}
        likelihood = table["badge"].map(LIKELIHOODS)
        return table.assign(**period, **marks, forecast=self.id, likelihood=likelihood)

    @cached_property
    def per_user(self) -> pd.DataFrame:
        """Those who are mailed. One with no history has no chance."""
        users = np.flatnonzero(self._sent.any(axis=1))
        table = buyers_table(self.pool.run, self.pool.index).reindex(users)
        table["user"] = self.names.user_ids[users]
        worths = {"expected_hits": "hits"} | (
            {"expected_revenue": "revenue"} if self.revenue else {}
        )
        for name, worth in worths.items():
            expected = pd.DataFrame(_worth(self.lists, worth)).where(self._sent)
            table[name] = expected.sum(axis=1, min_count=1)
        return table.reset_index(drop=True)

    @cached_property
    def id(self) -> str:
        window, hashes = self.pool.window, pd.util.hash_pandas_object(self._rows, index=False)
        parts = [hashlib.sha256(hashes.to_numpy().data).hexdigest(), window.start, window.end]
        campaign = filter(None, [self.spec.campaign])
        return "F" + content_key(*parts, self.spec.cut.precision, *campaign)[:11]

    @property
    def record(self) -> Sent:
        dataset, run, window = self.pool.dataset, self.pool.run, self.pool.window
        return Sent(
            id=self.id,
            dataset=dataset.name,
            method=run.record.lists_name or run.spec.model_type.label,
            exported=time.time(),
            start=window.start,
            end=window.end,
            shown=self.totals.rows_with_chance,
            predicted=self.totals.predicted,
            interval=self.interval,
            revenue=self.revenue,
            guaranteed=self.spec.cut.precision,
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
        """With the window of the campaign's previous mailing."""
        start, end = self.pool.window.start, self.pool.window.end
        return min(max([start, *(sent.end for sent in self.earlier)]), end) - start

    @property
    def tables(self) -> SentTables:
        dataset, start, customers = self.pool.dataset, self.pool.window.start, None
        if share := self.spec.holdout:
            last = next((sent for sent in reversed(self.earlier) if sent.control_share), None)
            if last and last.control_share == share:
                customers = sent_tables(dataset.store, last).customers
            customers = taking_part(self._rows, self.pool.purchases, start, customers)
        return SentTables(self._rows, log_fingerprint(dataset.events(), start), customers)

    @cached_property
    def _sent(self) -> Array:
        return np.asarray(self.shown & ~self.control[:, None])

    @property
    def _rows(self) -> pd.DataFrame:
        return self._table[["user", "item", "chance", "control"]]

    @cached_property
    def _table(self) -> pd.DataFrame:
        if not self.totals.rows:
            raise RecuncError("Nothing is left to send. Allow more users, or relax a rule.")
        rows, places = np.nonzero(self.shown)
        table, known = self.lists.table(self.names, rows, places), self.pool.index.shape[0]
        has_chance = table["chance"].notna().to_numpy()
        features = self.pool.reason_features(self.spec, self.lists.items[:known])
        why = pd.Series("trending", table.index, "str")
        why[has_chance] = reasons(
            self.pool.run, rows[has_chance], places[has_chance], features
        ).array
        return table.assign(
            reason=why,
            basis=np.where(has_chance, "forecast", "fallback"),
            control=self.control[rows],
        )

    @cached_property
    def _resting(self) -> pd.DataFrame:
        recent = self.earlier[::-1][: self.spec.rest]
        rows = [sent_tables(self.pool.dataset.store, sent).rows for sent in recent]
        return pd.concat(rows) if rows else pd.DataFrame()

    def _capped(self, lists: Recommendations, rules: Rules) -> Array:
        worth = np.nansum(_worth(lists, rules.rank_by), axis=1)
        return capped(lists.listed[:, 0], self.control, worth, rules.max_users)

    def _expected(self, spec: MailingSpec) -> float:
        lists = self.pool.lists(spec, self.names, self._resting)
        mailed = self._capped(lists, spec) & ~self.control
        return float(np.nansum(_chances(lists)[mailed], dtype=float))


def _chances(lists: Recommendations) -> Array:
    assert lists.chances is not None
    return lists.chances


def _worth(lists: Recommendations, worth: str) -> Array:
    """Each pair's expected hits, or its expected revenue."""
    if worth == "hits":
        return _chances(lists)
    if lists.spend is None:
        raise RecuncError(
            f"{option('rank_by', worth)} needs prices, and this data has none. Import it with "
            f"{option('price_column')}."
        )
    return np.asarray(_chances(lists) * lists.spend)


def _widened(table: pd.DataFrame, k: int) -> pd.DataFrame:
    """With all k places, so that a mail tool finds the same columns every week."""
    places, users = table.groupby("user", sort=False).cumcount() + 1, table["user"].unique()
    columns = {
        f"{name}_{place}": table[places == place].set_index("user")[name].reindex(users).array
        for place in range(1, k + 1)
        for name in ("item", "title", "chance")
    }
    return pd.DataFrame({"user": users} | columns)
