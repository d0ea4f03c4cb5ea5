"""A forecast as the rows to send: for whom, how far down, with whom held out; and its record."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtr

from recunc_core.arrays import Array
from recunc_core.data.ids import IdIndex, is_in
from recunc_core.data.windows import HOUR, iso
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.prediction_interval import CONFIDENCE
from recunc_core.evaluation.forecast import WindowRecord
from recunc_core.identity import content_key
from recunc_core.seeds import random_for
from recunc_core.serving.checks import settle, witnesses_of
from recunc_core.serving.explanations import reasons
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import Run
from recunc_core.store.sent import FOLDER, Sent, save_sent
from recunc_core.uncertainty.cuts import Cuts
from recunc_core.uncertainty.listing import Listing
from recunc_core.uncertainty.promise import Withhold, require_share, withholding_values

POOR_RECORD = 0.2
"""A sound promise would be kept so seldom with no more than this chance."""


@dataclass(frozen=True, eq=False)
class Mailing:
    """Which part of the lists goes out."""

    precision: float | None = None
    withhold: Withhold = "items"
    min_chance: float | None = None
    only_users: "pd.Index[str] | None" = None
    holdout: float | None = None

    def __post_init__(self) -> None:
        if self.precision is not None:
            require_share(self.precision)
        for name, most in (("holdout", 0.9), ("min_chance", 1)):
            if (share := getattr(self, name)) is not None and not 0 <= share <= most:
                raise RecuncError(f"{option(name)} is a share from 0 to {most}; not {share}.")

    def recipients(self, listing: Listing, names: IdIndex) -> Array:
        allowed = True if self.only_users is None else is_in(names.user_ids, self.only_users)
        return np.asarray(listing.listed[:, 0] & allowed)

    def withheld(self, run: Run, names: IdIndex) -> Array:
        """Marks the control group: a share of the recipients, drawn anew for each window."""
        recipients = self.recipients(run.listing, names)
        random = random_for("control group", run.spec.seed, abs(upcoming(run).start) // HOUR)
        drawn = random.permutation(np.flatnonzero(recipients))
        withheld = np.zeros(len(recipients), bool)
        withheld[drawn[: round((self.holdout or 0) * len(drawn))]] = True
        return withheld

    def cuts(self, listing: Listing, window: WindowRecord, recipients: Array) -> Cuts:
        assert listing.chances is not None
        chances = np.where(recipients[:, None], listing.chances, np.nan)
        return Cuts.of(chances, window.margin, self.withhold)

    def threshold(self, cuts: Cuts) -> float | None:
        """The least chance that is sent; None if the precision cannot be promised."""
        if self.precision is None:
            return self.min_chance or 0.0
        cut = cuts.promising(self.precision, self.min_chance or 0.0)
        return None if cut is None else float(cuts.thresholds[cut])


def upcoming(run: Run) -> WindowRecord:
    assert run.record.track is not None
    if run.record.track.upcoming is None:
        raise RecuncError(
            f"All these lists have their outcome already. Add the next ones with {option('lists')}."
        )
    return run.record.track.upcoming


def user_list(run: Run, names: IdIndex, user: int) -> pd.DataFrame:
    """Under a horizon, with reasons and dates."""
    track, table = run.record.track, run.listing.list_of(names, user)
    if track is None:
        return table
    table["reason"] = reasons(run, np.full(len(table), user), np.arange(len(table)))
    return table.assign(**_period(track.upcoming or track.windows[-1]))


def promised_pairs(run: Run, mailing: Mailing) -> Array | None:
    """Which of the run's own pairs its promise shows, under any protocol; None for no promise."""
    if track := run.record.track:
        window = track.upcoming or track.windows[-1]
        cuts = mailing.cuts(run.listing, window, run.listing.listed[:, 0])
        threshold = mailing.threshold(cuts)
        return None if threshold is None else np.asarray(cuts.values >= threshold)
    promise = run.counts[mailing.withhold].promise(mailing.precision or 0)
    values = withholding_values(run.listing.deciding, mailing.withhold)
    return None if promise is None else np.asarray(values <= promise.threshold)


def kept_before(run: Run, names: IdIndex, mailing: Mailing) -> tuple[int, int]:
    """How often this promise was kept in the reported windows, and how often it could be made."""
    rates = [
        listing.hits[shown].mean()
        for _, listing, shown in _past_cuts(run, names, mailing)
        if shown.any() and listing.hits is not None
    ]
    return sum(rate >= mailing.precision for rate in rates), len(rates)


def promise_doubt(kept: int, made: int) -> str | None:
    if not made or bdtr(kept, made, CONFIDENCE) >= POOR_RECORD:
        return None
    return f"Do not rely on this promise: in past windows it was kept only {kept} of {made} times."


def _past_cuts(
    run: Run, names: IdIndex, mailing: Mailing
) -> Iterator[tuple[WindowRecord, Listing, Array]]:
    assert run.record.track is not None
    for window, (listing, _) in zip(run.record.track.windows, run.past, strict=True):
        cuts = mailing.cuts(listing, window, mailing.recipients(listing, names))
        threshold = mailing.threshold(cuts)
        yield window, listing, cuts.values >= (np.inf if threshold is None else threshold)


def backtest_table(run: Run, names: IdIndex, mailing: Mailing) -> pd.DataFrame:
    """The reported windows' lists with their hits, each cut as it would have been at the time."""
    tables = [
        listing.all_lists(names, shown).assign(basis="backtest", **_period(window))
        for window, listing, shown in _past_cuts(run, names, mailing)
    ]
    if (table := pd.concat(tables, ignore_index=True)).empty:
        raise RecuncError("In no past window could that be sent. Ask for less, or for more users.")
    return table


def forecast_table(dataset: Dataset, run: Run, names: IdIndex, mailing: Mailing) -> pd.DataFrame:
    """The rows to send. They enter the track record, with those of any control group."""
    window, listing = upcoming(run), run.listing
    recipients, withheld = mailing.recipients(listing, names), mailing.withheld(run, names)
    sent_cuts = mailing.cuts(listing, window, recipients & ~withheld)
    if (threshold := mailing.threshold(sent_cuts)) is None:
        raise RecuncError(sent_cuts.refusal(mailing.precision or 0))
    shown = mailing.cuts(listing, window, recipients).values >= threshold
    table = listing.all_lists(names, shown).assign(reason=reasons(run, *np.nonzero(shown)).array)
    rows = table[["user", "item", "chance"]].assign(withheld=withheld[np.nonzero(shown)[0]])
    table = table[~rows["withheld"]].assign(basis="forecast")
    # A row without a chance cannot be part of a promise, or reach a least chance.
    if mailing.only_users is not None and not threshold:
        strangers = mailing.only_users[
            ~is_in(mailing.only_users, names.user_ids[run.user_support > 0])
        ]
        table = pd.concat([table, fallback_lists(run, names, strangers)])
    if table.empty:
        raise RecuncError("Nothing is left to send. Allow more users, or a lower chance.")
    table = table.reset_index(drop=True).assign(**_period(window))
    if mailing.precision is not None:
        table["promised"] = mailing.precision
    return table.assign(forecast=_recorded(dataset, run, rows, mailing))


def fallback_lists(run: Run, names: IdIndex, users: "pd.Index[str]") -> pd.DataFrame:
    """What is trending. No chance is stated: a log has no record of strangers who did not buy."""
    items = np.zeros(0, int) if run.fallback is None else run.fallback
    one = pd.DataFrame(
        {
            "rank": np.arange(1, len(items) + 1),
            "item": names.item_ids[items],
            "title": names.item_names[items],
        }
    )
    lists = pd.DataFrame({"user": users}).merge(one, how="cross")
    return lists.assign(badge="High", repeat=False, reason="trending", basis="fallback")


def _period(window: WindowRecord) -> dict[str, str]:
    return {"from": iso(window.start), "until": iso(window.end)}


def _recorded(dataset: Dataset, run: Run, rows: pd.DataFrame, mailing: Mailing) -> str:
    window, out = upcoming(run), rows[~rows["withheld"]]
    content = hashlib.sha256(pd.util.hash_pandas_object(rows, index=False).to_numpy().data)
    key = "F" + content_key(content.hexdigest(), window.start, window.end, mailing.precision)[:11]
    if not dataset.store.entry(FOLDER, key).exists():
        sent = Sent(
            id=key,
            dataset=dataset.name,
            method=run.record.lists_name or run.spec.model_type.label,
            exported=time.time(),
            start=window.start,
            end=window.end,
            shown=len(out),
            said=out["chance"].astype(float).sum(),
            margin=window.margin,
            promised=mailing.precision,
            target=run.spec.split.target,
            filters=dataset.require_log().filters,
        )
        save_sent(dataset.store, sent, rows, witnesses_of(dataset.events(), window.start))
        settle(dataset)  # a forecast from an earlier date may have its outcome already
    return key
