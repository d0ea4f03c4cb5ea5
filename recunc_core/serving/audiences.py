"""The lists turned around: for each item, the users who are offered it."""

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError
from recunc_core.serving.explanations import reasons
from recunc_core.store.runs import Run
from recunc_core.uncertainty.listing import Listing


def item_index(names: IdIndex, item: str) -> int:
    """By id, or by a title that no other item has."""
    item = item.strip()
    for texts in (names.item_ids, names.item_names):
        if len(found := np.flatnonzero(texts == item)) == 1:
            return int(found[0])
    raise RecuncError(
        f"Item '{item}' is unknown in this dataset. Give an id as the source spells it, such as "
        f"{', '.join(names.item_ids[:3])}."
    )


def audience(run: Run, names: IdIndex, item: int) -> pd.DataFrame:
    """The users whose list has the item, the likeliest first. Only for those is a chance tested."""
    offered = run.listing.items == item
    table = run.listing.all_lists(names, offered)
    if run.record.track:
        table["reason"] = reasons(run, *np.nonzero(offered))
    by = "chance" if "chance" in table else "uncertainty"
    return table.sort_values(by, ascending=by != "chance", kind="stable", ignore_index=True)


def item_table(run: Run, names: IdIndex) -> pd.DataFrame:
    """A row for each item in a list: its `lists`, and the `expected` hits and mean `chance`.

    `said` and `happened` are its record, wherever lists were judged. The most expected come first.
    """

    def total(listing: Listing, values: Array | None, rows: Array | None = None) -> Array:
        pairs = listing.listed if rows is None else listing.listed & rows[:, None]
        weights = np.nan * pairs[pairs] if values is None else values[pairs]
        return np.bincount(listing.items[pairs], weights, names.shape[1])

    now, judged = run.listing, [window.listing for window in run.judged]
    table = pd.DataFrame(
        {
            "item": names.item_ids,
            "title": names.item_names,
            "lists": total(now, now.listed).astype(int),
            "expected": total(now, now.chances),
            "uncertainty": total(now, now.uncertainty),
            "said": sum(total(each, each.chances, each.scored) for each in judged),
            "happened": np.sum([total(each, each.hits) for each in judged], axis=0, dtype=int),
        }
    ).query("lists > 0")
    table["uncertainty"] /= table["lists"]
    table.insert(4, "chance", table["expected"] / table["lists"])
    return table.sort_values(["expected", "lists"], ascending=False, kind="stable")
