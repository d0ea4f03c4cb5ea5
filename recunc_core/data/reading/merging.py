"""From the rows of one file or several, in any order, to events in one order."""

import itertools
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.ids import is_in, union_of
from recunc_core.data.joining import join
from recunc_core.data.reading.rows import Ids, Rows

OVERLAP = "also in another file (counted once)"
CANCELLED = "cancelled in a later file"


def as_events(parts: list[Rows]) -> Events:
    """Ratings, times, kinds, orders, quantities and prices are kept if every file has them."""
    users, user_ids, idle_users = _numbered([part.users for part in parts])
    items, item_ids, _ = _numbered([part.items for part in parts])
    fields: dict[str, Any] = {
        name: _joined([part.numbers.get(name) for part in parts]) for name in parts[0].numbers
    }
    if all(kinds := [part.kinds for part in parts]):
        fields["kinds"], kind_names, _ = _numbered(list(filter(None, kinds)))
        fields["kind_names"] = tuple(kind_names)
    if all(orders := [part.orders for part in parts]):
        codes, ids, _ = _numbered(list(filter(None, orders)))
        is_blank = int("" in ids[:1])  # which sorts first, and so becomes NO_ORDER
        fields |= {"orders": codes - is_blank, "order_ids": ids[is_blank:]}
    cancelled = [part.cancelled for part in parts if part.cancelled]
    return Events(
        user_ids=user_ids,
        item_ids=item_ids,
        filtered_users=idle_users.sort_values() if len(idle_users) else None,
        users=users,
        items=items,
        times=_joined([part.times.values for part in parts]),
        timezone=parts[0].times.timezone,
        time_problem=next((part.times.problem for part in parts if part.times.problem), None),
        cancelled=as_events(cancelled) if cancelled else None,
        **fields,
        **_findings(parts),
    ).in_order()


def exports_as_events(parts: list[Rows]) -> Events:
    """As `as_events`, for exports that may overlap. Of two, the one that ends later is right."""
    spans = [
        (t.min(), t.max()) for part in parts if (t := part.times.values) is not None and len(t)
    ]
    is_alike = len({(part.kinds is None, "ratings" in part.numbers) for part in parts}) == 1
    if len(spans) < max(len(parts), 2) or not is_alike:
        return as_events(parts)
    order = sorted(range(len(parts)), key=lambda place: spans[place][1])
    # Files that follow one another need no matching, which keeps a file a day quick.
    runs = [[parts[order[0]]]]
    for before, place in itertools.pairwise(order):
        if spans[place][0] <= spans[before][1] or parts[place].cancelled:
            runs.append([])
        runs[-1].append(parts[place])
    events, findings = as_events(runs[0]), _findings(parts)
    dropped = Counter(findings["dropped"])
    for run in runs[1:]:
        joined = join(events, newer := as_events(run))
        events = replace(joined.events, cancelled=newer.cancelled)
        dropped.update({OVERLAP: joined.repeated, CANCELLED: joined.cancelled})
    findings["dropped"] = dict(+dropped)
    return replace(events, **findings)


def _findings(parts: list[Rows]) -> dict[str, Any]:
    return {
        "roles": parts[0].roles,
        "warnings": tuple(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        "dropped": dict(sum((part.dropped for part in parts), Counter[str]())),
        "decisions": dict(sum((part.decisions for part in parts), Counter[str]())),
    }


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
