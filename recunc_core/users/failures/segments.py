"""Attributes that the caller gives: as conditions for the search, and as a table of their own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.data.ids import EMAIL, IdIndex, spelled_as
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.statistics import Interval
from recunc_core.present.numbers import with_interval
from recunc_core.present.style import BLUE, GREY, RED, Chart, framed, literal
from recunc_core.users.failures.groups import FEWEST, Conditions, Ratio, ratio_of

MOST_SEGMENTS = 12
LOWER_CUTS = (0.1, 0.25, 0.5)
BETTER, WORSE, ALIKE, UNKNOWN = "Better", "Worse", "No clear difference", "Too few to compare"


def aligned(tables: Sequence[pd.DataFrame], index: IdIndex, kind: str) -> pd.DataFrame:
    """Join the attributes of one kind, "user" or "item", with a row for each one in the data."""
    ids = index.user_ids if kind == "user" else index.item_ids
    joined = pd.DataFrame(index=ids)
    for table in (each for each in tables if each.index.name == kind):
        own = table.set_axis(spelled_as(table.index, ids))
        own = own[~own.index.duplicated()].reindex(ids)
        if own.isna().all(axis=None):
            raise RecuncError(
                f"No {kind} of this data has a value in {option('segments')}. Check that it uses "
                f"the data's ids, such as {', '.join(ids[:3])}."
            )
        if len(shared := own.columns.intersection(joined.columns)):
            raise RecuncError(f"Two tables have the attribute '{shared[0]}'. Rename one.")
        joined = joined.join(own)
    return joined.reset_index(drop=True)


def attribute_conditions(attributes: pd.DataFrame) -> Conditions:
    """Return each value that is common enough, and of numbers also the low and the high ones.

    A number may be a code or an amount, so it is tried as both.
    """
    found: Conditions = {}
    for name, values in attributes.items():
        common = values.where(values.map(values.value_counts()) >= 2 * FEWEST)
        for value, rows in common.groupby(common).indices.items():
            found[f"{name} {_written(value)}"] = np.asarray(rows)
        found[f"no {name} given"] = np.flatnonzero(values.isna())
        if pd.api.types.is_numeric_dtype(values) and values.nunique() > 2:
            for share in LOWER_CUTS:
                low = values.quantile(share, "lower")
                high = values.quantile(1 - share, "higher")
                found[f"{name} up to {_written(low)}"] = np.flatnonzero(values <= low)
                found[f"{name} from {_written(high)}"] = np.flatnonzero(values >= high)
    return found


def by_segment(tally: pd.DataFrame, values: "pd.Series[Any]") -> pd.DataFrame:
    """Return a row for each value of an attribute, or each quarter of a number."""
    values = values[tally["judged"]]
    if not pd.api.types.is_numeric_dtype(values):
        names, order = values, -values.map(values.value_counts())
    elif values.nunique() > MOST_SEGMENTS:
        quarters = values.groupby(pd.qcut(values, 4, duplicates="drop"))
        order = quarters.transform("min")
        names = order.map(_written) + " to " + quarters.transform("max").map(_written)
    else:
        names, order = values.map(_written), values
    sizes = names[values.notna()].value_counts()
    is_named = names.isin(sizes[sizes >= FEWEST].index[:MOST_SEGMENTS])
    labels = names.where(is_named, "(other)").where(values.notna(), "(not given)")
    places = order.astype(float).where(is_named, np.inf).where(values.notna()).groupby(labels).min()
    rows = []
    for name in places.sort_values(kind="stable").index:
        group = tally.loc[labels.index[labels == name]]
        can_compare = (group["expected"] > 0).sum() >= FEWEST
        ratio = ratio_of(group) if can_compare else Ratio(np.nan, np.nan, np.nan)
        rows.append((name, len(group), group["hits"].sum(), *ratio))
    table = pd.DataFrame(rows, columns=["segment", "size", "hits", *Ratio._fields])
    cases = [table["ratio"].isna(), table["low"] > 1, table["high"] < 1]
    return table.assign(served=np.select(cases, [UNKNOWN, BETTER, WORSE], ALIKE))


def segment_table(segments: pd.DataFrame) -> pd.DataFrame:
    ratios = [
        "" if np.isnan(ratio) else with_interval(Interval(value=ratio, low=low, high=high))
        for ratio, low, high in segments[list(Ratio._fields)].to_numpy()
    ]
    table = segments[["segment", "size", "hits", "served"]].rename(columns=str.capitalize)
    table.insert(3, "Hits ÷ expected", ratios)
    return table


def segment_chart(segments: pd.DataFrame) -> Chart:
    figure = framed("Hits ÷ expected", "", 90 + 32 * len(segments))
    ratios = segments["ratio"]
    bars = {"array": segments["high"] - ratios, "arrayminus": ratios - segments["low"]}
    figure.add_scatter(
        x=ratios,
        y=segments["segment"].map(literal),
        error_x=bars | {"color": GREY, "width": 0},
        mode="markers",
        marker={"color": segments["served"].map({BETTER: BLUE, WORSE: RED}).fillna(GREY)},
        marker_size=11,
        hovertemplate="%{y}: %{x:.2f}<extra></extra>",
    )
    figure.add_vline(1, line={"color": GREY, "width": 1})
    figure.update_yaxes(type="category", autorange="reversed")
    return Chart(
        "Which segments are served better than others?",
        figure,
        "Each is set against equally active users, or items that are taken equally often. Bars "
        "are 95% intervals. Unlike a finding, a gap here is not confirmed.",
    )


def without_people(values: "pd.Series[Any]", user_ids: "pd.Index[str]") -> "pd.Series[Any]":
    """Replace e-mail addresses and users' ids, as in a column "referred by", with stand-ins."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    is_person = values.str.contains(EMAIL) | values.isin(user_ids)
    numbers = values[is_person].rank(method="dense").astype(int)
    return values.mask(is_person, "Person " + numbers.astype("str"))


def _written(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"
