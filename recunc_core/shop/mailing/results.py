"""What came of sent mailings, as JSON values, sentences and tables."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from recunc_core.data.times import Window, iso
from recunc_core.present.numbers import amount, counted, exactly, percent, period
from recunc_core.shop.forecast.figures import revenue_figures
from recunc_core.shop.forecast.presenter import CURRENCY
from recunc_core.shop.mailing.effect import LEVEL, OUTCOMES, Effect, Estimate
from recunc_core.shop.mailing.outcomes import FALSE_ALARMS, Lift, Outcome
from recunc_core.shop.mailing.storage import Sent, TrackRecord, read_track_record, sent_tables
from recunc_core.storage.entries import Store

LEVELS = {"purchases": LEVEL, "hits": 0.9}
"""The confidence level of a lift's interval, by what it counts."""
EXTRA = ("extra_hits", "extra_low", "extra_high")
REVENUE = ("expected_revenue", "actual_revenue")
RECORD_COLUMNS = [
    *("forecast", "dataset", "method", "from", "until", "shown", "said", "low", "high"),
    *("happened", "verdict", "promised", "precision", "kept", "alarm", *EXTRA),
    *("campaign", "users", "exported", "replaced", *REVENUE),
]
RECORD_TYPES: dict[str, Any] = {
    **dict.fromkeys(["happened", "users", "low", "high"], "Int64"),
    **dict.fromkeys(["promised", "precision", *EXTRA, *REVENUE], float),
    "kept": "boolean",
}
HEADINGS = {
    "from": "start",
    "said": "expected",
    "low": "from",
    "high": "to",
    "happened": "actual",
    "promised": "guaranteed",
}


def outcome_figures(window: Window, found: Outcome, notes: dict[str, int]) -> dict[str, Any]:
    """Return what came of one mailing, as JSON values with a `summary` in words."""
    figures = found.model_dump(exclude={"guaranteed", "revenue"}, by_alias=True)
    if found.revenue:
        figures["revenue"] = revenue_figures(found.revenue, gives_range=found.low is not None)
    figures |= {"precision": found.precision, "verdict": found.verdict}
    if found.guaranteed is not None:
        figures |= {"promised": found.guaranteed, "kept": found.kept}
    sentences = [*_outcome_sentences(window, found), lift_sentence(found.lift)]
    dates = {"from": iso(window.start), "until": iso(window.end)}
    return figures | dates | {"notes": notes, "summary": " ".join(sentences)}


def mailing_figures(sent: Sent) -> dict[str, Any]:
    """Return the same for a recorded mailing. One that waits for its orders has no hits yet."""
    low, high = sent.bounds
    stated = sent.model_dump(include={"shown", "predicted", "guaranteed", "revenue"})
    waiting = Outcome(**stated, low=low, high=high, observed=0, partial=True, alarm=False)
    return outcome_figures(sent.window, sent.outcome or waiting, {}) | {"forecast": sent.id}


def campaign_figures(store: Store, campaign: str) -> dict[str, Any]:
    """Return a campaign's JSON values. `effect` is None until a control group is large enough."""
    track_record = read_track_record(store)
    mailings = track_record.of_campaign(campaign)
    pooled: list[Sent] = []  # those that are scored, since the control group last changed
    for sent in mailings:
        if sent.is_scored and sent.control_share:
            if pooled and pooled[-1].control_share != sent.control_share:
                pooled = []
            pooled.append(sent)
    sentences = _latest_sentences(mailings)
    figures = None
    if pooled:
        effect = Effect.of(pd.concat([sent_tables(store, sent).customers for sent in pooled]))
        sentences += _effect_sentences(effect, len(pooled))
        if len(pooled) < sum(sent.is_scored for sent in mailings):
            sentences.append("Mailings with another control group, or none, are left out of this.")
        if effect.purchases:
            figures = effect.model_dump(include=set(OUTCOMES), exclude_none=True)
            figures.update(mailings=len(pooled), mailed=effect.mailed, held_out=effect.controls)
    summary = " ".join(sentences + track_record.warnings)
    return {"mailings": list(map(mailing_figures, mailings)), "effect": figures, "summary": summary}


def record_table(track_record: TrackRecord) -> pd.DataFrame:
    """Return the track record, with the keys of its JSON as columns."""
    rows = list(map(_record_row, track_record.mailings))
    for key in track_record.damaged:
        rows.append({"forecast": key, "verdict": "damaged", "alarm": False, "replaced": False})
    table = pd.DataFrame(rows, columns=RECORD_COLUMNS)
    return table.astype(RECORD_TYPES | {"alarm": bool, "replaced": bool})


def readable_record(rows: pd.DataFrame) -> pd.DataFrame:
    """Shorten a `record_table` for people. An effect is shown only as its interval."""
    ends = rows[["extra_low", "extra_high"]].dropna()
    added = [f"{amount(low)} to {amount(high)}" for low, high in ends.to_numpy()]
    verdicts = rows["verdict"].mask(rows["replaced"], "replaced")
    table = rows.assign(verdict=verdicts, purchases_added=pd.Series(added, ends.index, "str"))
    table = table.drop(columns=[*EXTRA, "until", "shown", "replaced", "exported"])
    table = table.rename(columns=HEADINGS)
    table.columns = table.columns.str.replace("_", " ").str.capitalize()
    return table.dropna(axis=1, how="all" if len(table) else "any")


def lift_sentence(lift: Lift | None) -> str:
    if lift is None:
        return "A hit is not proof that sending caused it: many would have happened anyway."
    group = f"{counted(lift.controls, 'recipient')} who were not mailed"
    if lift.extra_hits is None or lift.low is None or lift.high is None:
        return f"The control group of {group} is too small to tell what sending caused."
    found = Estimate(estimate=lift.extra_hits, low=lift.low, high=lift.high)
    added = _added_clause(found, lift.counts)
    return f"Against the {group}: {added} That is a {LEVELS[lift.counts]:.0%} interval."


def _outcome_sentences(window: Window, found: Outcome) -> list[str]:
    """Say how the hits, the revenue and the guarantee turned out, and sound any alarm."""
    sentences = [f"For {period(*window)}: {found.sentence}"]
    revenue = found.revenue
    if revenue and revenue.observed is not None:
        so_far = " so far" if found.partial else ""
        ends = "" if found.low is None else " ({} to {})".format(*map(amount, revenue.bounds))
        sentences.append(
            f"The listed items brought in {amount(revenue.observed)}{so_far}, where "
            f"{amount(revenue.predicted)} was expected{ends}. That is not what the mail added."
        )
    if found.guaranteed is not None:
        state = {True: "was kept", False: "was broken", None: "is still open"}[found.kept]
        hits = f"{percent(found.precision)} were hits"
        sentences.append(f"The guarantee of {exactly(found.guaranteed)} {state}: {hits}.")
    if found.alarm:
        alarm = "Alarm: the chances have drifted from what happens"
        if found.observed > found.predicted and not found.lift:
            alarm += ", or the mail worked, which only a control group can tell"
        rate = f"A sound forecast raises the alarm about 1 time in {1 / FALSE_ALARMS:.0f}."
        sentences.append(f"{alarm}. {rate}")
    return sentences


def _latest_sentences(mailings: Sequence[Sent]) -> list[str]:
    """Say what came of a campaign's latest mailing that has an outcome, and what is awaited."""
    if not mailings:
        return ["The track record has no mailing of this campaign."]
    outcomes = [(sent.window, sent.outcome) for sent in mailings if sent.outcome]
    sentences = _outcome_sentences(*outcomes[-1]) if outcomes else []
    last = mailings[-1]
    if not last.outcome:
        sentences.append(f"The mailing for {period(*last.window)} is waiting for its orders.")
    if not any(sent.control_share for sent in mailings):
        sentences.append("Without a control group, nothing tells what mailing adds.")
    return sentences


def _effect_sentences(effect: Effect, mailings: int) -> list[str]:
    over = f"Over {counted(mailings, 'mailing')}"
    if not effect.purchases:
        return [f"{over}, the control group of {effect.controls:,} is too small to tell an effect."]
    against = f"{over} to {counted(effect.mailed, 'user')}, against {effect.controls:,} unmailed"
    sentences = [f"{against}: {_added_clause(effect.purchases, 'purchases')}"]
    if effect.revenue:
        money = _added_clause(effect.revenue, "revenue")
        sentences.append(f"{money[0].upper()}{money[1:]}")
    level = f"Intervals are at {LEVEL:.0%}"
    return [*sentences, f"{level}, so that twelve weekly ones all hold about nine times in ten."]


def _added_clause(found: Estimate, what: str) -> str:
    if not found.is_clear:
        return (
            f"there is no clear effect on {what} so far. It may be anything from "
            f"{amount(-found.low)} less to {amount(found.high)} more."
        )
    change = "added" if found.estimate > 0 else "took away"
    unit = f"in revenue, {CURRENCY}" if what == "revenue" else what
    between = f"between {amount(found.low)} and {amount(found.high)}"
    return f"mailing {change} about {amount(abs(found.estimate))} {unit} ({between})."


def _record_row(sent: Sent) -> dict[str, Any]:
    low, high = sent.bounds
    row = sent.model_dump(by_alias=True) | {
        "from": iso(sent.start),
        "until": iso(sent.end),
        "low": low,
        "high": high,
        "verdict": "open",
        "alarm": False,
        "exported": datetime.fromtimestamp(sent.exported, UTC).isoformat(timespec="seconds"),
        "replaced": sent.is_replaced,
        "expected_revenue": sent.revenue and sent.revenue.predicted,
    }
    if found := sent.outcome:
        row.update(happened=found.observed, verdict=found.verdict, precision=found.precision)
        row.update(kept=found.kept, alarm=found.alarm)
        row["actual_revenue"] = found.revenue and found.revenue.observed
        row["extra_hits"] = found.lift and found.lift.extra_hits
        if found.lift and found.lift.counts == "purchases":
            row.update(extra_low=found.lift.low, extra_high=found.lift.high)
    return row
