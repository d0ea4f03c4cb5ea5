"""What came of sent forecasts, in sentences and as a table."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from recunc_core.data.windows import iso
from recunc_core.evaluation.outcome import FALSE_ALARMS, Lift, Outcome
from recunc_core.present.numbers import amount, counted, exactly, percent, period
from recunc_core.serving.checks import Checked
from recunc_core.store.sent import Sent

NOT_CAUSED = "A hit is not proof that sending caused it: many would have happened anyway."
ALARM_RATE = f"A sound forecast raises the alarm about 1 time in {1 / FALSE_ALARMS:.0f}."
RECORD_COLUMNS = [
    *("forecast", "dataset", "method", "from", "until", "shown", "said", "low", "high"),
    *("happened", "verdict", "promised", "precision", "kept", "alarm", "extra_hits"),
]


def sentences_on(checked: Checked) -> list[str]:
    found = checked.outcome
    sentences = [f"For {period(*checked.window)}: {outcome_sentence(found)}", *remarks_on(found)]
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
    if found.guaranteed is not None:
        state = {True: "was kept", False: "was broken", None: "is still open"}[found.kept]
        remarks.append(
            f"The promise of {exactly(found.guaranteed)} {state}: "
            f"{percent(found.precision)} were hits."
        )
    if found.alarm:
        remarks.append(f"Alarm: the chances have drifted from what happens. {ALARM_RATE}")
    return [*remarks, _lift_sentence(found.lift) if found.lift else NOT_CAUSED]


def _lift_sentence(lift: Lift) -> str:
    group = f"{counted(lift.controls, 'recipient')} who were held out"
    if lift.extra_hits is None or lift.low is None or lift.high is None:
        return f"The control group of {group} is too small to tell what sending caused."
    between = f"between {amount(lift.low)} and {amount(lift.high)}, with 90% confidence"
    if lift.low <= 0 <= lift.high:
        return f"Against the {group}, sending had no clear effect on the hits: {between}."
    change = f"{amount(abs(lift.extra_hits))} {'more' if lift.extra_hits > 0 else 'fewer'} hits"
    return f"Against the {group}, sending caused about {change}: {between}."


def record_table(records: Sequence[Sent]) -> pd.DataFrame:
    rows = []
    for sent in records:
        low, high = sent.interval.bounds(sent.predicted, sent.shown)
        row = {"forecast": sent.id, "dataset": sent.dataset, "method": sent.method}
        row |= {"from": iso(sent.start), "until": iso(sent.end), "verdict": "open"}
        figures = {"shown": sent.shown, "said": sent.predicted, "low": low, "high": high}
        outcome: dict[str, Any] = {"promised": sent.guaranteed, "alarm": False}
        if found := sent.outcome:
            outcome |= {"happened": found.observed, "verdict": found.verdict, "kept": found.kept}
            outcome |= {"precision": found.precision, "alarm": found.alarm}
            outcome["extra_hits"] = found.lift and found.lift.extra_hits
        rows.append(row | figures | outcome)
    kinds: dict[str, Any] = {"happened": "Int64", "kept": "boolean", "alarm": bool}
    return pd.DataFrame(rows, columns=RECORD_COLUMNS).astype(
        kinds | dict.fromkeys(["promised", "precision", "extra_hits"], float)
    )


def readable_record(records: Sequence[Sent]) -> pd.DataFrame:
    rows = record_table(records)
    guarantee = rows["kept"].map({True: "✓ Kept", False: "✗ Broken"})
    table = pd.DataFrame(
        {
            "Window": [period(sent.start, sent.end) for sent in records],
            "Verdict": rows["verdict"].str.capitalize()
            + rows["alarm"].map({True: ": alarm", False: ""}),
            "Expected": rows["said"],
            "Range": rows["low"].map("{:,}".format) + " to " + rows["high"].map("{:,}".format),
            "Actual": rows["happened"],
            "Promised": rows["promised"],
            "Precision": rows["precision"],
            "Promise": guarantee,
            "Caused": rows["extra_hits"],
            "Dataset": rows["dataset"],
            "Lists": rows["method"],
        }
    )
    return table[::-1].dropna(axis=1, how="all")


def record_figures(records: Sequence[Sent]) -> dict[str, str]:
    rows = record_table(records)
    scored = rows[~rows["verdict"].isin(["open", "partial"])]
    return {
        "Still open": f"{len(rows) - len(scored)} of {len(rows)}",
        "Range held": _share((scored["verdict"] == "as forecast").sum(), len(scored)),
        "Promises kept": _share(scored["kept"].sum(), scored["kept"].count()),
        "Alarms": str(scored["alarm"].sum()),
    }


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole}" if whole else "None yet"
