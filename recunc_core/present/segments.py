"""Kinds of user, each against the other users with equally long histories."""

import numpy as np
import pandas as pd

from recunc_core.evaluation.statistics import Interval
from recunc_core.present.numbers import with_interval
from recunc_core.present.style import BLUE, GREY, RED, Chart, framed, literal

BETTER, WORSE, ALIKE, UNKNOWN = "Better", "Worse", "No clear difference", "Too few to compare"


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
