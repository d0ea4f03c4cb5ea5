"""The track record against a log: scoring it again, erasing a user, and a campaign's effect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Self

import numpy as np
import pandas as pd

from recunc_core.data.coverage import has_begun
from recunc_core.data.events import Events
from recunc_core.data.ids import folded
from recunc_core.errors import RecuncError
from recunc_core.evaluation.effect import Effect
from recunc_core.serving.outcomes import Scorer, recognises
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Store
from recunc_core.store.sent import Sent, SentTables, read_track_record, sent_tables


def may_score(dataset: Dataset, sent: Sent) -> bool:
    """A record follows its own log through every change. Another log must reach as far."""
    log = dataset.log
    if not log or log.first is None or log.last is None or log.first >= sent.start:
        return False
    if dataset.name == (sent.scored_by[0] if sent.scored_by else sent.outcome and sent.dataset):
        return True
    needed = min(sent.seen_until, sent.end) if dataset.name == sent.dataset else sent.seen_until
    return log.last >= max(needed, sent.start)


def is_scored_by(dataset: Dataset, sent: Sent) -> bool:
    return bool(sent.scored_by and sent.scored_by[1] == dataset.require_log().fingerprint)


def rescored(
    dataset: Dataset, records: Sequence[Sent], until: int | None = None
) -> Iterator[tuple[Sent, SentTables]]:
    """Those that were made from an earlier part of this log, with the outcome that it shows."""
    events, about = cache(lambda zone: dataset.events().in_zone(zone)), dataset.require_log()
    for sent in records:
        tables = sent_tables(dataset.store, sent)
        if not recognises(log := events(sent.timezone), tables.fingerprint):
            continue
        outcome, scorer = None, Scorer(dataset, log, sent.window, sent, tables, until)
        if has_begun(log, sent.window) or (until or 0) >= sent.end:
            outcome = scorer.outcome(tables.rows[~tables.rows["control"]], sent.guaranteed)
        seen = {"seen_until": about.last, "scored_by": (dataset.name, about.fingerprint)}
        scored = sent.model_copy(update=seen | {"outcome": outcome})
        yield scored, tables._replace(customers=scorer.customers)


def anonymised(
    dataset: Dataset, log: Events, user: str, alias: str, copies: Sequence[str]
) -> Iterator[tuple[Sent, SentTables]]:
    """This log's records that name the user, with `alias` for them and their totals so far kept."""
    key, is_timed = folded(pd.Index([user]))[0], log.times is not None and dataset.log is not None

    def theirs(table: pd.DataFrame) -> "pd.Series[bool]":
        return pd.Series(folded(pd.Index(table["user"])) == key, table.index)

    def renamed(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(user=table["user"].mask(theirs(table), alias))

    track_record = read_track_record(dataset.store)
    if track_record.damaged:
        raise RecuncError(f"A record that may name them cannot be read. {track_record.warnings[0]}")
    for sent in track_record.mailings:
        rows, fingerprint, customers = tables = sent_tables(dataset.store, sent)
        if not any(table is not None and theirs(table).any() for table in tables):
            continue
        scorer = Scorer(dataset, log.in_zone(sent.timezone), sent.window, sent, tables)
        if sent.dataset in copies or (is_timed and recognises(scorer.log, fingerprint)):
            if is_timed and (customers is None or "purchases" not in customers):
                customers = scorer.customers
            kept = (theirs(rows) & (is_timed and scorer.hits(rows))) | rows.get("kept_hit", False)
            if is_timed and sent.revenue:
                paid = np.where(theirs(rows), scorer.revenues(rows), rows.get("kept_revenue", 0))
                rows = rows.assign(kept_revenue=paid)
            rows = renamed(rows).assign(kept_hit=kept)
            fingerprint = fingerprint[~theirs(fingerprint)]
            yield (
                sent,
                SentTables(rows, fingerprint, None if customers is None else renamed(customers)),
            )


@dataclass(frozen=True)
class CampaignRecord:
    mailings: list[Sent]
    """The one that counts for each window."""
    pooled: list[Sent]
    """Those that the effect rests on: scored, and with the latest control group."""
    effects: list[Effect]
    """As it stood after each of those."""
    warnings: list[str]
    """They name the damaged records, any of which may be this campaign's."""

    @classmethod
    def of(cls, store: Store, campaign: str) -> Self:
        track_record = read_track_record(store)
        mailings = track_record.of_campaign(campaign)
        controlled = [sent for sent in mailings if sent.is_scored and sent.control_share][::-1]
        pooled = list(
            takewhile(lambda s: s.control_share == controlled[0].control_share, controlled)
        )
        so_far, effects = pd.DataFrame(), []
        for sent in reversed(pooled):
            so_far = pd.concat([so_far, sent_tables(store, sent).customers])
            effects.append(Effect.of(so_far))
        return cls(mailings, pooled[::-1], effects, track_record.warnings)

    @property
    def effect(self) -> Effect | None:
        return self.effects[-1] if self.effects else None

    @property
    def uplift(self) -> float | None:
        """The purchases that mail added for each hit expected. None until it clearly adds some."""
        added = self.effect and self.effect.purchases
        if not added or added.low <= 0:
            return None
        return added.estimate / sum(sent.predicted for sent in self.pooled)
