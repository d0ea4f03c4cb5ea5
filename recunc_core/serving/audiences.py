"""The lists turned around: for each item, the users who are offered it."""

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.candidates import Recommendations
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError
from recunc_core.serving.explanations import described
from recunc_core.store.runs import Run


def item_index(index: IdIndex, item: str) -> int:
    """By id, or by a title that no other item has."""
    item = item.strip()
    for texts in (index.item_ids, index.item_names):
        if len(found := np.flatnonzero(texts == item)) == 1:
            return int(found[0])
    raise RecuncError(
        f"Item '{item}' is unknown in this dataset. Give an id as the source spells it, such as "
        f"{', '.join(index.item_ids[:3])}."
    )


def audience(run: Run, index: IdIndex, item: int) -> pd.DataFrame:
    """The users whose list has the item, the likeliest first. Only for those is a chance tested."""
    table = described(run, index, *np.nonzero(run.lists.items == item))
    by = "chance" if "chance" in table else "uncertainty"
    return table.sort_values(by, ascending=by != "chance", kind="stable", ignore_index=True)


def item_table(run: Run, index: IdIndex) -> pd.DataFrame:
    """A row for each item in a list: its `lists`, and the `expected` hits and mean `chance`.

    `said` and `happened` are its record, wherever lists were judged. The most expected come first.
    """

    def total(lists: Recommendations, values: Array | None, rows: Array | None = None) -> Array:
        pairs = lists.listed if rows is None else lists.listed & rows[:, None]
        weights = np.nan * pairs[pairs] if values is None else values[pairs]
        return np.bincount(lists.items[pairs], weights, index.shape[1])

    now, judged = run.lists, run.judged
    table = pd.DataFrame(
        {
            "item": index.item_ids,
            "title": index.item_names,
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
