"""The six questions that the tour and the report ask, and the sentences that answer them."""

from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.present.numbers import amount, counted, number, percent
from recunc_core.present.wording import Wording
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.calibration import SHOWING
from recunc_core.uncertainty.guarantees import Cut, ThresholdCounts

TRUST = "Can I trust this model?"
FAILED = "Whom does it fail?"
WHY = "Why is this user's list uncertain?"
CHANGE = "What would change it?"
LIKING = "Will they like it?"
GAIN = "What do I gain by acting on the chances?"
WANTED_GAIN = 1.5
NAMED_ITEMS = 3
NO_LIKING = "No ratings tell us that. A hit is an item that they take, liked or not."


def failed(findings: pd.DataFrame, say: Wording) -> str:
    """Name the worst group of users, if there is one, and say what the search could find."""
    worst = worst_findings(findings[findings["kind"] == "users"])
    return "\n".join([*(shortfall(finding, say) for finding in worst), findings.attrs["summary"]])


def worst_findings(findings: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return the worst finding of users and that of items, where there are any."""
    return findings.drop_duplicates("kind").to_dict("records")


def shortfall(finding: dict[Any, Any], say: Wording) -> str:
    lost = say(f"{amount(finding['hits_lost'])} fewer hits than {finding['compared_with']}")
    return f"“{finding['description']}” got {lost}."


def needed(reasons: pd.DataFrame, title: str, say: Wording) -> str:
    """Name the history items without which the item with this title leaves the list."""
    titles = reasons.loc[reasons["needed"], "title"].tolist()
    if not titles:
        return say("No set of their items was found without which {} leaves the list.", title)
    named = "; ".join(titles[:NAMED_ITEMS])
    if len(titles) > NAMED_ITEMS:
        named += f"; and {len(titles) - NAMED_ITEMS} more"
    sentence = (
        f"{{}} leaves the list without {counted(len(titles), 'item')} of their history: {{}}."
    )
    return say(sentence, title, named)


def change(before: pd.DataFrame, after: pd.DataFrame, added: int, removed: int) -> str:
    """Say what a change to a history did to the list."""
    sentence = (
        f"With {added} added and {removed} removed, the list has "
        f"{counted(int(after['entered'].sum()), 'new item')}"
    )
    if "chance" not in after:
        return f"{sentence}."
    hits = [amount(rows["chance"].sum()) for rows in (before, after)]
    return f"{sentence}, and its expected hits go from {hits[0]} to {hits[1]}."


def liking(rows: pd.DataFrame, liked: float, say: Wording) -> str:
    """Say how many of a list's items its user should like, and which the most and the least."""
    best, worst = (rows.iloc[place] for place in (rows["liking"].argmax(), rows["liking"].argmin()))
    sentence = (
        f"If they took all {len(rows)}, they should rate about {amount(rows['liking'].sum())} of "
        f"them {liked:g} or more. That is likeliest for {{}}, at {percent(best['liking'])}, and "
        f"least likely for {{}}, at {percent(worst['liking'])}."
    )
    return say(sentence, best["title"], worst["title"])


def liking_record(chances: Array, was_liked: Array) -> str:
    """Say whether the chances of liking came true, on hits whose ratings were hidden."""
    return (
        f"Of {counted(len(chances), 'hit')} whose ratings were hidden, we expected "
        f"{percent(chances.mean())} to be rated that well, and {percent(was_liked.mean())} were."
    )


def wanted_precision(run: Run) -> float:
    """Return a precision that is fixed before any threshold is tried, as a guarantee needs."""
    wanted = number(WANTED_GAIN * run.record.summary.precision, ".2g")
    return float(np.clip(float(wanted), 0.001, 0.99))


def gain(counts: ThresholdCounts, cut: Cut) -> str:
    """Say what leaving out the least sure recommendations gains."""
    start = f"Showing everything, {percent(counts.curve()['precision'].iloc[-1])} were hits."
    if cut.precision is None:
        return f"{start} Type the precision that you want, for a threshold that meets it."
    threshold = counts.threshold(cut.precision)
    if not threshold:
        return f"{start} {counts.refusal(cut.precision)}"
    return (
        f"Showing only the surest {percent(threshold.coverage)} of recommendations took the share "
        f"of hits from {percent(counts.curve(SHOWING)['precision'].iloc[-1])} to "
        f"{percent(threshold.precision)}, for users who played no part in choosing the threshold."
    )
