"""What came of sent mailings, as sentences, tables, charts and JSON values."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.data.times import iso
from recunc_core.present.numbers import amount, counted, exactly, percent, period
from recunc_core.present.style import BLUE, GREY, Chart, framed
from recunc_core.shop.forecast.charts import RANGE_COLOUR
from recunc_core.shop.forecast.sentences import (
    CURRENCY,
    public_keys,
    revenue_figures,
    revenue_range,
)
from recunc_core.shop.mailing.effect import ONE_LOOK, OUTCOMES, Estimate
from recunc_core.shop.mailing.outcomes import FALSE_ALARMS, Lift, Outcome
from recunc_core.shop.mailing.scoring import CampaignRecord, Checked
from recunc_core.shop.mailing.storage import Sent

NOT_CAUSED = "A hit is not proof that sending caused it: many would have happened anyway."
ALARM_RATE = f"A sound forecast raises the alarm about 1 time in {1 / FALSE_ALARMS:.0f}."
EXTRA = ("extra_hits", "extra_low", "extra_high")
REVENUE = ("expected_revenue", "actual_revenue")
RECORD_COLUMNS = [
    *("forecast", "dataset", "method", "from", "until", "shown", "said", "low", "high"),
    *("happened", "verdict", "promised", "precision", "kept", "alarm", *EXTRA),
    *("campaign", "users", "exported", "replaced", *REVENUE),
]


def sentences_on(checked: Checked) -> list[str]:
    found = checked.outcome
    sentences = [f"For {period(*checked.window)}: {outcome_sentence(found)}", *remarks_on(found)]
    sentences.append(lift_sentence(found.lift))
    if not checked.has_record:
        sentences.append("This cache has no record of the forecast, so the range is a guess.")
    return sentences


def outcome_sentence(found: Outcome) -> str:
    ending = {
        "partial": "so far. The log does not cover the whole period, so this result is partial",
        "as forecast": "in all, as forecast",
        "below": "in all, which is below the range",
        "above": "in all, which is above the range",
    }[found.verdict]
    return (
        f"{amount(found.predicted)} hits were expected of {counted(found.shown, 'recommendation')} "
        f"({found.low:,} to {found.high:,}), and {found.observed:,} happened {ending}."
    )


def remarks_on(found: Outcome) -> list[str]:
    remarks = []
    if (revenue := found.revenue) and revenue.observed is not None:
        remarks.append(
            f"The listed items brought in {amount(revenue.observed)}{' so far' * found.partial}, "
            f"where {amount(revenue.predicted)} was expected ({revenue_range(revenue)}). That is "
            "not what the mail added."
        )
    if found.guaranteed is not None:
        state = {True: "was kept", False: "was broken", None: "is still open"}[found.kept]
        remarks.append(
            f"The promise of {exactly(found.guaranteed)} {state}: "
            f"{percent(found.precision)} were hits."
        )
    if found.alarm:
        is_unexplained = found.verdict == "above" and not found.lift
        cause = ", or the mail worked, which only a control group can tell" * is_unexplained
        remarks.append(f"Alarm: the chances have drifted from what happens{cause}. {ALARM_RATE}")
    return remarks


def lift_sentence(lift: Lift | None) -> str:
    if lift is None:
        return NOT_CAUSED
    group = f"{counted(lift.controls, 'recipient')} who were not mailed"
    if lift.extra_hits is None or lift.low is None or lift.high is None:
        return f"The control group of {group} is too small to tell what sending caused."
    found = Estimate(estimate=lift.extra_hits, low=lift.low, high=lift.high)
    return f"Against the {group}: {added(found, lift.counts)}"


def added(found: Estimate, what: str) -> str:
    between = f"between {amount(found.low)} and {amount(found.high)}"
    if not found.is_clear:
        return (
            f"there is no clear effect on {what} so far. It may be anything from "
            f"{amount(-found.low)} less to {amount(found.high)} more."
        )
    change = "added" if found.estimate > 0 else "took away"
    unit = f"in revenue, {CURRENCY}" if what == "revenue" else what
    return f"mailing {change} about {amount(abs(found.estimate))} {unit} ({between})."


def record_table(records: Sequence[Sent], damaged: Sequence[str] = ()) -> pd.DataFrame:
    rows = []
    for sent in records:
        low, high = sent.interval.bounds(sent.predicted, sent.shown)
        row: dict[str, Any] = {"forecast": sent.id, "dataset": sent.dataset, "method": sent.method}
        row |= {"from": iso(sent.start), "until": iso(sent.end), "verdict": "open"}
        row |= {"shown": sent.shown, "said": sent.predicted, "low": low, "high": high}
        row |= {"promised": sent.guaranteed, "alarm": False, "users": sent.users}
        row |= {"campaign": sent.campaign, "replaced": sent.is_replaced}
        row["exported"] = datetime.fromtimestamp(sent.exported, UTC).isoformat(timespec="seconds")
        row["expected_revenue"] = sent.revenue and sent.revenue.predicted
        if found := sent.outcome:
            row["actual_revenue"] = found.revenue and found.revenue.observed
            row |= {"happened": found.observed, "verdict": found.verdict, "kept": found.kept}
            row |= {"precision": found.precision, "alarm": found.alarm}
            row["extra_hits"] = (lift := found.lift) and lift.extra_hits
            if lift and lift.counts == "purchases":
                row |= {"extra_low": lift.low, "extra_high": lift.high}
        rows.append(row)
    for mailing_id in damaged:
        rows.append(
            {"forecast": mailing_id, "verdict": "damaged", "alarm": False, "replaced": False}
        )
    kinds: dict[str, Any] = {"happened": "Int64", "users": "Int64", "kept": "boolean"}
    kinds |= {"alarm": bool, "replaced": bool} | dict.fromkeys(
        ["promised", "precision", *EXTRA, *REVENUE], float
    )
    return pd.DataFrame(rows, columns=RECORD_COLUMNS).astype(kinds)


def terminal_record(rows: pd.DataFrame) -> pd.DataFrame:
    """From `record_table`. An effect is never shown without its interval."""
    table = rows.assign(
        verdict=rows["verdict"].mask(rows["replaced"], "replaced"), added=_added(rows)
    )
    table = table.drop(columns=[*EXTRA, "replaced", "exported"])
    table = table.rename(columns={"said": "expected", "happened": "actual", "shown": "sent"})
    return table.dropna(axis=1, how="all") if len(table) else table


def readable_record(records: Sequence[Sent]) -> pd.DataFrame:
    rows = record_table(records)
    verdicts = rows["verdict"].str.capitalize() + rows["alarm"].map({True: ": alarm", False: ""})
    table = pd.DataFrame(
        {
            "Window": [period(sent.start, sent.end) for sent in records],
            "Verdict": verdicts.mask(rows["replaced"], "Replaced"),
            "Expected": rows["said"],
            "Range": rows["low"].map("{:,}".format) + " to " + rows["high"].map("{:,}".format),
            "Actual": rows["happened"],
            "Expected revenue": rows["expected_revenue"],
            "Actual revenue": rows["actual_revenue"],
            "Promised": rows["promised"],
            "Precision": rows["precision"],
            "Promise": rows["kept"].map({True: "✓ Kept", False: "✗ Broken"}),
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


def _added(rows: pd.DataFrame) -> list[Any]:
    return [
        None
        if pd.isna(low)
        else "unclear"
        if low <= 0 <= high
        else f"{amount(low)} to {amount(high)}"
        for low, high in zip(rows["extra_low"], rows["extra_high"], strict=True)
    ]


def record_figures(records: Sequence[Sent]) -> dict[str, str]:
    rows = record_table([sent for sent in records if not sent.is_replaced])
    scored = rows[~rows["verdict"].isin(["open", "partial"])]
    return {
        "Still open": f"{len(rows) - len(scored)} of {len(rows)}",
        "Range held": _share((scored["verdict"] == "as forecast").sum(), len(scored)),
        "Promises kept": _share(scored["kept"].sum(), scored["kept"].count()),
        "Alarms": str(scored["alarm"].sum()),
    }


def scoring_sentence(sent: Sent) -> str:
    assert sent.outcome is not None
    return f"The mailing for {period(*sent.window)} is scored: {outcome_sentence(sent.outcome)}"


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole}" if whole else "None yet"


def check_figures(checked: Checked) -> dict[str, Any]:
    found, (start, end) = checked.outcome, checked.window
    figures = public_keys(found.model_dump(exclude={"guaranteed", "revenue"}))
    if found.revenue:
        figures["revenue"] = revenue_figures(found.revenue)
    figures |= {"precision": found.precision, "verdict": found.verdict}
    if found.guaranteed is not None:
        figures |= {"promised": found.guaranteed, "kept": found.kept}
    return figures | {"from": iso(start), "until": iso(end), "notes": checked.notes}


EVERY_LOOK = (
    f"Intervals are at {ONE_LOOK:.0%}, so that twelve weekly ones all hold about nine times in ten."
)


def campaign_figures(record: CampaignRecord) -> dict[str, Any]:
    """`effect` is None until there is a control group that is large enough."""
    effect, figures = record.effect, None
    if effect and effect.purchases:
        figures = effect.model_dump(include=set(OUTCOMES), exclude_none=True)
        figures |= {
            "mailings": len(record.pooled),
            "mailed": effect.mailed,
            "held_out": effect.controls,
        }
    return {"mailings": list(map(_mailing_figures, record.mailings)), "effect": figures}


def _mailing_figures(sent: Sent) -> dict[str, Any]:
    low, high = sent.interval.bounds(sent.predicted, sent.shown)
    stated = sent.model_dump(include={"shown", "predicted", "guaranteed", "revenue"})
    waiting = Outcome(**stated, low=low, high=high, observed=0, partial=True, alarm=False)
    checked = Checked(sent.window, sent.outcome or waiting, True, {})
    summary = " ".join(sentences_on(checked))
    return check_figures(checked) | {"forecast": sent.id, "summary": summary}


def campaign_sentences(record: CampaignRecord) -> list[str]:
    return [*latest_sentences(record), *effect_sentences(record), *record.warnings]


def latest_sentences(record: CampaignRecord) -> list[str]:
    if not record.mailings:
        return ["The track record has no mailing of this campaign."]
    sentences = [
        f"The mailing for {period(*sent.window)} is waiting for its orders."
        for sent in record.mailings[-1:]
        if not sent.outcome
    ]
    for sent in reversed(record.mailings):
        if found := sent.outcome:
            said = f"For {period(*sent.window)}: {outcome_sentence(found)}"
            return [said, *remarks_on(found), *sentences]
    return sentences


def effect_sentences(record: CampaignRecord) -> list[str]:
    if not (effect := record.effect):
        has_group = any(sent.control_share for sent in record.mailings)
        missing = "Without a control group, nothing tells what mailing adds."
        return [missing] * (bool(record.mailings) and not has_group)
    over = f"Over {counted(len(record.pooled), 'mailing')}"
    if not effect.purchases:
        return [f"{over}, the control group of {effect.controls:,} is too small to tell an effect."]
    against = f"{over} to {counted(effect.mailed, 'user')}, against {effect.controls:,} unmailed"
    sentences = [f"{against}: {added(effect.purchases, 'purchases')}"]
    if effect.revenue:
        money = added(effect.revenue, "revenue")
        sentences.append(f"{money[0].upper()}{money[1:]}")
    sentences.append(EVERY_LOOK)
    if any(sent.is_scored and sent not in record.pooled for sent in record.mailings):
        sentences.append("Mailings with another control group, or none, are left out of this.")
    return sentences


def effect_charts(record: CampaignRecord) -> list[Chart]:
    """For each mail that was sent, because a total and its interval grow with every week."""
    mails, charts = np.cumsum([sent.users or 1 for sent in record.pooled]), []
    for name in OUTCOMES:
        found = [
            (number + 1, *(100 * value / mails[number] for _, value in estimate))
            for number, effect in enumerate(record.effects)
            if (estimate := getattr(effect, name))
        ]
        if not found:
            continue
        counts, middles, lows, highs = np.array(found).T
        figure = framed("Mailings so far", f"{name.capitalize()} added for 100 mails", 300, 1)
        figure.add_bar(
            x=counts,
            y=highs - lows,
            base=lows,
            customdata=np.column_stack([lows, highs]),
            marker_color=RANGE_COLOUR,
            width=0.5,
            name=f"{ONE_LOOK:.0%} interval",
            hovertemplate="%{customdata[0]:,.1f} to %{customdata[1]:,.1f}",
        )
        figure.add_scatter(
            x=counts, y=middles, mode="lines+markers", line_color=BLUE, name="Estimate"
        )
        figure.add_hline(0, line={"color": GREY, "dash": "dot"})
        figure.update_xaxes(dtick=1 + len(counts) // 15, range=[0.3, max(counts[-1], 4) + 0.7])
        figure.update_layout(yaxis_hoverformat=",.1f", hovermode="x unified")
        reading = f"The effect is clear once a bar no longer crosses zero. {EVERY_LOOK}"
        charts.append(Chart(f"Does mailing add {name}?", figure, reading))
    return charts
