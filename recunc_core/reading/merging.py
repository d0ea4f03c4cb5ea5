"""From the rows of one file or several, in any order, to events in one order."""

from collections import Counter

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.ids import is_in, union_of
from recunc_core.errors import option
from recunc_core.reading.rows import Ids, Rows

SAME_TIME = f"Every interaction has the same time. Choose another with {option('time_column')}."


def as_events(parts: list[Rows]) -> Events:
    """Ratings, times and kinds are kept if every file has them."""
    users, user_ids, idle_users = _numbered([part.users for part in parts])
    items, item_ids, _ = _numbered([part.items for part in parts])
    kinds, kind_names = None, ()
    if all(named := [part.kinds for part in parts]):
        kinds, kind_names, _ = _numbered(list(filter(None, named)))  # type: ignore[assignment]
    times = _joined([part.times.values for part in parts])
    problem = next((part.times.problem for part in parts if part.times.problem), None)
    if times is not None and times.min() == times.max():
        times, problem = None, SAME_TIME
    return Events(
        user_ids=user_ids,
        item_ids=item_ids,
        filtered_users=idle_users.sort_values() if len(idle_users) else None,
        users=users,
        items=items,
        times=times,
        ratings=_joined([part.ratings for part in parts]),
        kinds=kinds,
        kind_names=tuple(kind_names),
        time_problem=problem,
        roles=parts[0].roles,
        warnings=tuple(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        dropped=dict(sum((part.dropped for part in parts), Counter[str]())),
    ).in_order()


def _joined(parts: list[Array | None]) -> Array | None:
    present = [part for part in parts if part is not None]
    if len(present) < len(parts):
        return None
    return present[0] if len(present) == 1 else np.concatenate(present)


def _numbered(parts: list[Ids]) -> tuple[Array, "pd.Index[str]", "pd.Index[str]"]:
    """Each row's code, the ids in use in their natural order, and the ids that no row has."""
    ids, used = union_of(*(part.values for part in parts)), []
    for part in parts:
        occurs = np.zeros(len(part.values), bool)
        occurs[part.codes] = True
        used.append(part.values[occurs])
    in_use = is_in(ids, used[0].append(used[1:]))
    codes = [ids[in_use].get_indexer(part.values).astype(np.int32)[part.codes] for part in parts]
    return np.concatenate(codes), ids[in_use], ids[~in_use]
