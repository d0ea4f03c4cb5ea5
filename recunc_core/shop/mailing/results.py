"""What came of sent mailings, as sentences, tables, charts and JSON values."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
import pandas as pd

from recunc_core.data.times import Window, iso
from recunc_core.present.numbers import amount, counted, exactly, percent, period
from recunc_core.present.style import BLUE, GREY, Chart, framed
from recunc_core.shop.forecast.charts import Prediction, add_ranges, prediction_chart
from recunc_core.shop.forecast.sentences import (
    CURRENCY,
    public_keys,
    revenue_figures,
    revenue_range,
)
from recunc_core.shop.mailing.effect import LEVEL, OUTCOMES, Effect, Estimate
from recunc_core.shop.mailing.outcomes import FALSE_ALARMS, Lift, Outcome
from recunc_core.shop.mailing.scoring import Checked
from recunc_core.shop.mailing.storage import Sent, read_track_record, sent_tables
from recunc_core.storage.entries import Store

NOT_CAUSED = "A hit is not proof that sending caused it: many would have happened anyway."
ALARM_RATE = f"A sound forecast raises the alarm about 1 time in {1 / FALSE_ALARMS:.0f}."
EXTRA = ("extra_hits", "extra_low", "extra_high")
REVENUE = ("expected_revenue", "actual_revenue")
RECORD_COLUMNS = [
    *("forecast", "dataset", "method", "from", "until", "shown", "said", "low", "high"),
    *("happened", "verdict", "promised", "precision", "kept", "alarm", *EXTRA),
    *("campaign", "users", "exported", "replaced", *REVENUE),
]
EVERY_LOOK = (
    f"Intervals are at {LEVEL:.0%}, so that twelve weekly ones all hold about nine times in ten."
)
RECORD_TYPES: dict[str, Any] = {
    "happened": "Int64",
    "users": "Int64",
    "low": "Int64",
    "high": "Int64",
    "kept": "boolean",
    "alarm": bool,
    "replaced": bool,
    **dict.fromkeys(["promised", "precision", *EXTRA, *REVENUE], float),
}
MOST_CHARTED = 26


@dataclass(frozen=True)
class CampaignRecord:
    """A campaign's part of the track record, and the effect that it has shown."""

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
        pooled: list[Sent] = []
        for sent in mailings:
            if sent.is_scored and sent.control_share:
                if pooled and pooled[-1].control_share != sent.control_share:
                    pooled = []
                pooled.append(sent)
        tables = [sent_tables(store, sent).customers for sent in pooled]
        effects = [Effect.of(pd.concat(tables[: count + 1])) for count in range(len(tables))]
        return cls(mailings, pooled, effects, track_record.warnings)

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


def sentences_on(checked: Checked) -> list[str]:
    """Say what came of a sent file, and what the mail added."""
    sentences = outcome_sentences(checked.window, checked.outcome)
    sentences.append(lift_sentence(checked.outcome.lift))
    if not checked.has_record:
        sentences.append("This cache has no record of the forecast, so the range is a guess.")
    return sentences


def outcome_sentences(window: Window, found: Outcome) -> list[str]:
    """Say how the hits, the revenue and the guarantee turned out, and sound any alarm."""
    sentences = [f"For {period(*window)}: {found.sentence}"]
    revenue = found.revenue
    if revenue and revenue.observed is not None:
        so_far = " so far" if found.partial else ""
        ends = f" ({revenue_range(revenue)})" if found.has_range else ""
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
        sentences.append(f"{alarm}. {ALARM_RATE}")
    return sentences


def lift_sentence(lift: Lift | None) -> str:
    if lift is None:
        return NOT_CAUSED
    group = f"{counted(lift.controls, 'recipient')} who were not mailed"
    if lift.extra_hits is None or lift.low is None or lift.high is None:
        return f"The control group of {group} is too small to tell what sending caused."
    found = Estimate(estimate=lift.extra_hits, low=lift.low, high=lift.high)
    added = _added_clause(found, lift.counts)
    return f"Against the {group}: {added} That is a {lift.level:.0%} interval."


def record_table(records: Sequence[Sent], damaged: Sequence[str] = ()) -> pd.DataFrame:
    """Return the track record, with the keys of its JSON as columns."""
    rows = list(map(_record_row, records))
    for key in damaged:
        rows.append({"forecast": key, "verdict": "damaged", "alarm": False, "replaced": False})
    return pd.DataFrame(rows, columns=RECORD_COLUMNS).astype(RECORD_TYPES)


def terminal_record(rows: pd.DataFrame) -> pd.DataFrame:
    """Shorten a `record_table` for the terminal. An effect is never shown without its interval."""
    verdicts = rows["verdict"].mask(rows["replaced"], "replaced")
    table = rows.assign(verdict=verdicts, added=_added(rows))
    table = table.drop(columns=[*EXTRA, "replaced", "exported"])
    names = {"said": "expected", "happened": "actual", "shown": "sent", "promised": "guaranteed"}
    return table.rename(columns=names).dropna(axis=1, how="all" if len(table) else "any")


def readable_record(records: Sequence[Sent]) -> pd.DataFrame:
    """Return the track record for the dashboard, the latest first."""
    rows = record_table(records)
    verdicts = rows["verdict"].str.capitalize() + rows["alarm"].map({True: ": alarm", False: ""})
    table = pd.DataFrame(
        {
            "Window": [period(sent.start, sent.end) for sent in records],
            "Verdict": verdicts.mask(rows["replaced"], "Replaced"),
            "Expected": rows["said"],
            "Range": list(map(_range_cell, records)),
            "Actual": rows["happened"],
            "Expected revenue": rows["expected_revenue"],
            "Actual revenue": rows["actual_revenue"],
            "Guaranteed": rows["promised"],
            "Precision": rows["precision"],
            "Guarantee": rows["kept"].map({True: "✓ Kept", False: "✗ Broken"}),
            "Purchases added": _added(rows),
            "Users": rows["users"],
            "Campaign": rows["campaign"],
            "Dataset": rows["dataset"],
            "Lists": rows["method"],
            "Sent (UTC)": rows["exported"].str[:16].str.replace("T", " "),
            "Forecast": rows["forecast"],
        }
    )
    return table[::-1].dropna(axis=1, how="all")


def record_figures(records: Sequence[Sent]) -> dict[str, str]:
    rows = record_table([sent for sent in records if not sent.is_replaced])
    scored = rows[~rows["verdict"].isin(["open", "partial"])]
    ranged = scored[scored["low"].notna()]
    return {
        "Still open": f"{len(rows) - len(scored)} of {len(rows)}",
        "Range held": _share((ranged["verdict"] == "as forecast").sum(), len(ranged)),
        "Guarantees kept": _share(scored["kept"].sum(), scored["kept"].count()),
        "Alarms": str(scored["alarm"].sum()),
    }


def check_figures(checked: Checked) -> dict[str, Any]:
    """Return a checked file's JSON values."""
    found = checked.outcome
    start, end = checked.window
    figures = public_keys(found.model_dump(exclude={"guaranteed", "revenue"}))
    if found.revenue:
        figures["revenue"] = revenue_figures(found.revenue)
        if not found.has_range:
            figures["revenue"].update(low=None, high=None)
    figures |= {"precision": found.precision, "verdict": found.verdict}
    if found.guaranteed is not None:
        figures |= {"promised": found.guaranteed, "kept": found.kept}
    return figures | {"from": iso(start), "until": iso(end), "notes": checked.notes}


def campaign_figures(record: CampaignRecord) -> dict[str, Any]:
    """Return a campaign's JSON values. `effect` is None until a control group is large enough."""
    effect = record.effect
    figures = None
    if effect and effect.purchases:
        figures = effect.model_dump(include=set(OUTCOMES), exclude_none=True)
        figures.update(mailings=len(record.pooled), mailed=effect.mailed, held_out=effect.controls)
    return {"mailings": list(map(_mailing_figures, record.mailings)), "effect": figures}


def campaign_sentences(record: CampaignRecord) -> list[str]:
    """Say what came of the latest mailing, and what the campaign has added so far."""
    if not record.mailings:
        return ["The track record has no mailing of this campaign.", *record.warnings]
    outcomes = [(sent.window, sent.outcome) for sent in record.mailings if sent.outcome]
    sentences = outcome_sentences(*outcomes[-1]) if outcomes else []
    last = record.mailings[-1]
    if not last.outcome:
        sentences.append(f"The mailing for {period(*last.window)} is waiting for its orders.")
    return [*sentences, *_effect_sentences(record), *record.warnings]


def effect_charts(record: CampaignRecord) -> list[Chart]:
    """Draw the effect for 100 mails, because a total and its interval grow with every week."""
    mails = np.cumsum([sent.users or 1 for sent in record.pooled])
    charts = []
    for name in OUTCOMES:
        estimates = {
            count: dict(getattr(effect, name))
            for count, effect in enumerate(record.effects, 1)
            if getattr(effect, name)
        }
        if not estimates:
            continue
        table = pd.DataFrame.from_dict(estimates, orient="index")
        table = 100 * table.div(mails[table.index - 1], axis=0)
        figure = framed("Mailings so far", f"{name.capitalize()} added for 100 mails", 300, 1)
        add_ranges(figure, table, f"{LEVEL:.0%} interval", decimals=1)
        figure.add_scatter(
            x=table.index,
            y=table["estimate"],
            mode="lines+markers",
            line_color=BLUE,
            name="Estimate",
        )
        figure.add_hline(0, line={"color": GREY, "dash": "dot"})
        figure.update_xaxes(dtick=1 + len(table) // 15, range=[0.3, max(*table.index, 4) + 0.7])
        reading = f"The effect is clear once a bar no longer crosses zero. {EVERY_LOOK}"
        charts.append(Chart(f"Does mailing add {name}?", figure, reading))
    return charts


def sent_chart(records: Sequence[Sent]) -> Chart:
    rows = []
    for sent in records[-MOST_CHARTED:]:
        observed = sent.outcome.observed if sent.outcome and sent.is_scored else None
        low, high = sent.bounds
        rows.append(Prediction(sent.start, sent.predicted, low, high, observed))
    return prediction_chart(rows, "Did the forecasts that were sent come true?")


def _added_clause(found: Estimate, what: str) -> str:
    between = f"between {amount(found.low)} and {amount(found.high)}"
    if not found.is_clear:
        return (
            f"there is no clear effect on {what} so far. It may be anything from "
            f"{amount(-found.low)} less to {amount(found.high)} more."
        )
    change = "added" if found.estimate > 0 else "took away"
    unit = f"in revenue, {CURRENCY}" if what == "revenue" else what
    return f"mailing {change} about {amount(abs(found.estimate))} {unit} ({between})."


def _record_row(sent: Sent) -> dict[str, Any]:
    low, high = sent.bounds
    row = public_keys(sent.model_dump()) | {
        "forecast": sent.id,
        "from": iso(sent.start),
        "until": iso(sent.end),
        "low": low,
        "high": high,
        "verdict": "open",
        "promised": sent.guaranteed,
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


def _range_cell(sent: Sent) -> str:
    low, high = sent.bounds
    return f"{low:,} to {high:,}" if sent.gives_range else "None given"


def _added(rows: pd.DataFrame) -> "pd.Series[str]":
    low, high = rows["extra_low"].dropna(), rows["extra_high"].dropna()
    ranges = [f"{amount(start)} to {amount(end)}" for start, end in zip(low, high, strict=True)]
    return pd.Series(ranges, low.index, "str").mask((low <= 0) & (high >= 0), "unclear")


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole}" if whole else "None yet"


def _mailing_figures(sent: Sent) -> dict[str, Any]:
    low, high = sent.bounds
    stated = sent.model_dump(include={"shown", "predicted", "guaranteed", "revenue"})
    waiting = Outcome(**stated, low=low, high=high, observed=0, partial=True, alarm=False)
    checked = Checked(sent.window, sent.outcome or waiting, has_record=True, notes={})
    summary = " ".join(sentences_on(checked))
    return check_figures(checked) | {"forecast": sent.id, "summary": summary}


def _effect_sentences(record: CampaignRecord) -> list[str]:
    if not any(sent.control_share for sent in record.mailings):
        return ["Without a control group, nothing tells what mailing adds."]
    effect = record.effect
    if effect is None:
        return []
    over = f"Over {counted(len(record.pooled), 'mailing')}"
    if not effect.purchases:
        return [f"{over}, the control group of {effect.controls:,} is too small to tell an effect."]
    against = f"{over} to {counted(effect.mailed, 'user')}, against {effect.controls:,} unmailed"
    sentences = [f"{against}: {_added_clause(effect.purchases, 'purchases')}"]
    if effect.revenue:
        money = _added_clause(effect.revenue, "revenue")
        sentences.append(f"{money[0].upper()}{money[1:]}")
    sentences.append(EVERY_LOOK)
    if any(sent.is_scored and sent not in record.pooled for sent in record.mailings):
        sentences.append("Mailings with another control group, or none, are left out of this.")
    return sentences
