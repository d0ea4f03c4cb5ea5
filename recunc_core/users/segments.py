"""Accuracy and uncertainty for kinds of user."""

from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.ids import EMAIL
from recunc_core.errors import RecuncError
from recunc_core.evaluation.statistics import Interval
from recunc_core.present.numbers import with_interval
from recunc_core.present.style import BLUE, GREY, RED, Chart, framed, literal

MOST_SEGMENTS = 12
FEWEST_USERS = 5
"""A smaller segment cannot be compared, and its name could point to a person."""
KNOTS = 6
BETTER, WORSE, ALIKE, UNKNOWN = "Better", "Worse", "No clear difference", "Too few to compare"


def by_segment(users: pd.DataFrame, attribute: "pd.Series[str] | pd.Series[float]") -> pd.DataFrame:
    """Return a row for each value of an attribute, or each quarter of a number.

    Longer histories are easier to hit, so `gap` is how many more hits a segment's lists had than
    those of the other users with equally long histories. `gap_margin` is half its 95% interval.
    """
    scored = users[users["hits"].notna()]
    values = attribute.reindex(scored["user"]).set_axis(scored.index)
    if values.isna().all():
        raise RecuncError(
            "No scored user has a value for that attribute. Check that the file uses the data's "
            "ids."
        )
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > MOST_SEGMENTS:
        quarters = values.groupby(pd.qcut(values, 4, duplicates="drop"))
        low, high = quarters.transform("min"), quarters.transform("max")
        names, order = low.map("{:g}".format) + " to " + high.map("{:g}".format), low
    elif pd.api.types.is_numeric_dtype(values):
        names, order = values.map("{:g}".format), values
    else:
        names, order = values, -values.map(values.value_counts())
    sizes = names[values.notna()].value_counts()
    is_named = names.isin(sizes[sizes >= FEWEST_USERS].index[:MOST_SEGMENTS])
    labelled = scored.assign(
        segment=names.where(is_named, "(other)").where(values.notna(), "(not given)"),
        order=order.where(is_named, np.inf).where(values.notna()),
    )
    table = labelled.groupby("segment").agg(
        users=("user", "size"),
        history=("history", "median"),
        hits=("hits", "mean"),
        certainty=("certainty", "mean"),
        order=("order", "min"),
    )
    members = labelled["segment"].to_numpy()[:, None] == table.index.to_numpy()
    table["gap"], table["gap_margin"] = _adjusted_gaps(
        scored["hits"].to_numpy(), members, scored["history"].to_numpy()
    )
    return table.sort_values("order").drop(columns="order").reset_index()


def _adjusted_gaps(hits: Array, members: Array, history: Array) -> tuple[Array, Array]:
    """Regress hits on each column of `members` in turn, beside a linear spline of log history.

    The errors are robust, since hits vary more where there are more. A gap is NaN where too few
    users of similar history are on either side.
    """
    length = np.log1p(history)
    knots = np.quantile(length, np.arange(KNOTS) / KNOTS)
    spline = np.column_stack([np.ones(len(hits)), np.maximum(length[:, None] - knots, 0)])
    both = np.column_stack([hits, members])
    residuals = both - spline @ np.linalg.lstsq(spline, both, rcond=None)[0]
    outcome, membership = residuals[:, :1], residuals[:, 1:]
    comparable = (membership**2).sum(axis=0)  # for a small segment, about its number of users
    comparable[comparable < FEWEST_USERS] = np.nan
    gaps = (membership * outcome).sum(axis=0) / comparable
    errors = np.sqrt(((membership * (outcome - gaps * membership)) ** 2).sum(axis=0)) / comparable
    # A small segment's own spread may be 0 by chance, so the pooled one is a floor.
    return gaps, 1.96 * np.maximum(errors, outcome.std() / np.sqrt(comparable))


def _verdicts(segments: pd.DataFrame) -> "pd.Series[str]":
    gap, margin = segments["gap"], segments["gap_margin"]
    cases = [gap.isna(), gap > margin, gap < -margin]
    return pd.Series(np.select(cases, [UNKNOWN, BETTER, WORSE], ALIKE), segments.index)


def segment_table(segments: pd.DataFrame) -> pd.DataFrame:
    gaps = [
        ""
        if np.isnan(gap)
        else with_interval(Interval(value=gap, low=gap - m, high=gap + m), "+.2f")
        for gap, m in zip(segments["gap"], segments["gap_margin"], strict=True)
    ]
    return pd.DataFrame(
        {
            "Segment": segments["segment"],
            "Users": segments["users"],
            "Median history": segments["history"].round().astype(int),
            "Hits per list": segments["hits"],
            "At equal history": gaps,
            "Served": _verdicts(segments),
            "Surer than": segments["certainty"],
        }
    )


def segment_chart(segments: pd.DataFrame) -> Chart:
    figure = framed("More hits per list than others get", "", 90 + 32 * len(segments))
    colours = _verdicts(segments).map({BETTER: BLUE, WORSE: RED}).fillna(GREY)
    figure.add_scatter(
        x=segments["gap"],
        y=segments["segment"].map(literal),
        error_x={"array": segments["gap_margin"], "color": GREY, "width": 0},
        mode="markers",
        marker={"color": colours, "size": 11},
        hovertemplate="%{y}: %{x:+.2f}<extra></extra>",
    )
    figure.add_vline(0, line={"color": GREY, "width": 1})
    figure.update_yaxes(type="category", autorange="reversed")
    return Chart(
        "Which kinds of user are served better than others?",
        figure,
        "Longer histories are easier to hit, so each segment is set against the other users with "
        "equally long ones. Bars are 95% intervals: where one crosses 0, the gap may be chance.",
    )


def without_people(values: "pd.Series[Any]", user_ids: "pd.Index[str]") -> "pd.Series[Any]":
    """Replace e-mail addresses and users' ids, as in a column "referred by", with stand-ins."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    is_person = values.str.contains(EMAIL) | values.isin(user_ids)
    numbers = values[is_person].rank(method="dense").astype(int)
    return values.mask(is_person, "Person " + numbers.astype("str"))
