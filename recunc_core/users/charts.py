"""Charts about one user, or kinds of user."""

import numpy as np
import pandas as pd
from scipy.special import expit

from recunc_core.arrays import Array
from recunc_core.present.numbers import percent, points
from recunc_core.present.style import BLUE, GREY, ORANGE, RED, Chart, framed
from recunc_core.storage.runs import Run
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


def user_among_all(run: Run, user: int) -> Chart:
    has_list = run.lists.listed[:, 0]
    chances = run.lists.chances
    values = run.user_uncertainty if chances is None else np.nansum(chances, axis=1)
    counts, edges = np.histogram(values[has_list], bins=40)
    axis = (
        "Mean uncertainty of the user's list"
        if chances is None
        else "Expected hits of the user's list"
    )
    figure = framed(axis, "Users", 200)
    figure.add_bar(
        x=(edges[1:] + edges[:-1]) / 2,
        y=counts,
        marker_color=GREY,
        hovertemplate="%{y:,} users near %{x:.3g}<extra></extra>",
    )
    figure.add_vline(
        float(values[user]),
        line={"color": ORANGE, "width": 3},
        annotation={"text": "This user", "yanchor": "bottom", "xanchor": "center"},
    )
    figure.update_layout(bargap=0.05, margin_t=24)
    side = "left" if chances is None else "right"
    return Chart("Where does this user stand?", figure, f"Users further {side} have surer lists.")


def member_score_chart(member_scores: Array) -> Chart:
    """Draw each member's score, from places × samples."""
    places, samples = member_scores.shape
    figure = framed("Place in the list", "Each member's score", 260)
    figure.add_scatter(
        x=np.repeat(np.arange(1, places + 1), samples),
        y=member_scores.ravel(),
        mode="markers",
        marker={"color": BLUE, "size": 8, "opacity": 0.6},
        hovertemplate="%{y:.3f}<extra></extra>",
    )
    figure.update_xaxes(dtick=1)
    return Chart(
        "How far do the members disagree?",
        figure,
        "Each dot is one member, dropout pass or posterior draw. A tall column is disagreement.",
    )
