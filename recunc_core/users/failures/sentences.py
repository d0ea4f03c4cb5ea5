"""A finding in words. The sentences may hold text from the data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from recunc_core.present.numbers import amount, counted, number, percent
from recunc_core.present.wording import Wording

KNOWS = {
    "yes": "The uncertainty knows",
    "partly": "The uncertainty knows in part",
    "no": "The uncertainty does not know",
}


def sentences_on(finding: Mapping[Any, Any], say: Wording) -> list[str]:
    """Say how far a group falls short, whether the uncertainty knows, and what would help."""
    member = finding["kind"].removesuffix("s")
    ratio, low, high = (number(finding[name]) for name in ("ratio", "low", "high"))
    shortfall = (
        f"{counted(finding['size'], member)} got {counted(finding['hits'], 'hit')}, which is "
        f"{amount(finding['hits_lost'])} fewer than {finding['compared_with']}"
    )
    times = f": {ratio} times as many ({low} to {high})." if finding["hits"] else "."
    sentences = [say(shortfall + times)]
    if pd.notna(finding["low_badges"]):
        knows = "This estimator gives no chances to check."
        if pd.notna(finding["knows"]):
            knows = f"{KNOWS[finding['knows']]}: it expected {amount(finding['said'])} hits."
        sentences.append(
            f"{knows} {percent(finding['low_badges'])} of their recommendations have low "
            f"uncertainty, against {percent(finding['usual_low_badges'])} of all."
        )
    if pd.notna(finding["best_other"]):
        gain, low, high = (number(finding[n], "+,.0f") for n in ("gain", "gain_low", "gain_high"))
        verdict = (
            "{} serves them better:"
            if finding["gain_low"] > 0
            else "No other run clearly serves them better. The best is {}:"
        )
        text = f"{verdict} about {gain} hits ({low} to {high})."
        sentences.append(say(text, finding["best_other"]))
    return sentences


def hand_picked(users: pd.DataFrame) -> str:
    """Describe users who were chosen on the map, with no interval: the eye seeks out luck."""
    if users.empty:
        return "There is no user in this area."
    return (
        f"{counted(len(users), 'user')} got {users['hits'].sum():,} hits, where equally active "
        f"users get {amount(users['expected'].sum())}. You chose them by eye, so a gap may be luck."
    )
