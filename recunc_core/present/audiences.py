"""What the rows of an item's audience rest on, in words."""

import pandas as pd

from recunc_core.cold_start.audience import BASES

_BY_ACTIVITY, _BY_USERS, _BY_TEXT = BASES
MEANINGS = {
    _BY_USERS: "they have items that this item's users have",
    _BY_TEXT: "they have items that are described alike",
    _BY_ACTIVITY: "they take many items, but none much like this one",
}


def audience_note(rows: pd.DataFrame, chance_note: str) -> str:
    if rows.empty:
        return "Every user has this item already."
    bases, has_chance = set(rows["basis"]), rows["chance"].notna()
    sentences = [f"{b.capitalize()}: {meaning}." for b, meaning in MEANINGS.items() if b in bases]
    if not has_chance.all():
        sentences.append("A row without a chance is only ranked: no chance was checked for it.")
    return " ".join([*sentences, chance_note] if has_chance.any() else sentences)
