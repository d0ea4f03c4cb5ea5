"""The chart of one recommendation's causes."""

import numpy as np
import pandas as pd
from scipy.special import expit

from recunc_core.present.numbers import percent, points
from recunc_core.present.style import BLUE, GREY, ORANGE, RED, Chart, framed
from recunc_core.users.causes import START

SMALL_EFFECT = 0.05


def cause_chart(causes: pd.DataFrame) -> Chart:
    """Draw one item's causes as a waterfall from the typical chance to its own."""
    is_small = (causes["effect"].abs() < SMALL_EFFECT) & (causes["cause"] != START)
    if is_small.sum() > 1:
        rest = {"phrase": "smaller causes", "effect": causes["effect"][is_small].sum()}
        causes = pd.concat([causes[~is_small], pd.DataFrame([rest])])
    ends = expit(causes["effect"].cumsum().to_numpy())
    starts = np.append(0, ends[:-1])
    steps = ends - starts
    labels = ["a typical recommendation", *causes["phrase"].iloc[1:], "this one"]
    texts = [percent(ends[0]), *map(points, steps[1:]), percent(ends[-1])]
    figure = framed("Chance of a hit", "", 50 + 50 * len(labels))
    figure.add_bar(
        x=[*steps, ends[-1]],
        base=[*starts, 0],
        y=labels,
        orientation="h",
        width=0.36,
        marker_color=[GREY, *np.where(steps[1:] > 0, BLUE, RED), ORANGE],
        hoverinfo="skip",
    )
    for label, text, right in zip(
        labels, texts, [*np.maximum(starts, ends), ends[-1]], strict=True
    ):
        look = {"showarrow": False, "xanchor": "left", "y": label}
        figure.add_annotation(
            text=label[0].upper() + label[1:], x=0, yshift=19, font_size=13, **look
        )
        figure.add_annotation(text=f"<b>{text}</b>", x=right, xshift=3, font_size=13, **look)
    figure.update_xaxes(tickformat=".1~%", range=[0, 1.25 * ends.max()])
    figure.update_yaxes(type="category", range=[len(labels) - 0.6, -0.8], showticklabels=False)
    return Chart(
        "Why this chance?",
        figure,
        "Blue raises the chance and red lowers it, in percentage points.",
    )
