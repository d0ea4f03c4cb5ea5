"""Charts about one user, a typed profile, or kinds of user."""

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.evaluation.metrics import APVariant
from recunc_core.present.style import BLUE, GREY, ORANGE, Chart, framed, literal
from recunc_core.present.words import map_label


def user_among_all(uncertainties: Array, user: int) -> Chart:
    counts, edges = np.histogram(uncertainties[~np.isnan(uncertainties)], bins=40)
    figure = framed("Mean uncertainty of the user's list", "Users", 240)
    figure.add_bar(
        x=(edges[1:] + edges[:-1]) / 2,
        y=counts,
        marker_color=GREY,
        hovertemplate="%{y:,} users near %{x:.3g}<extra></extra>",
    )
    figure.add_vline(
        float(uncertainties[user]),
        line={"color": ORANGE, "width": 3},
        annotation={"text": "This user", "yanchor": "bottom", "xanchor": "center"},
    )
    figure.update_layout(bargap=0.05, margin_t=24)
    return Chart("Where does this user stand?", figure, "Users further left have surer lists.")


def member_score_chart(member_scores: Array) -> Chart:
    """From places × samples."""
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


def profile_growth(growth: pd.DataFrame, shortest_seen: int) -> Chart:
    figure = framed("Items picked", "Surer than this share of real users", 280)
    figure.add_scatter(
        x=growth["picks"],
        y=growth["certainty"],
        mode="lines+markers",
        line_color=BLUE,
        marker={
            "symbol": np.where(growth["picks"] < shortest_seen, "circle-open", "circle"),
            "size": 9,
        },
        cliponaxis=False,
        hovertemplate="%{x} items: %{y:.0%}<extra></extra>",
    )
    figure.update_yaxes(tickformat=".0%", range=[0, 1])
    figure.update_xaxes(dtick=max(len(growth) // 10, 1))
    return Chart(
        "Does confidence grow with the profile?",
        figure,
        "Each point is the list after one more pick. Hollow points are shorter than any evaluated "
        "user's history, so they are a guess.",
    )


def segment_accuracy(segments: pd.DataFrame, variant: APVariant, k: int) -> Chart:
    figure = framed(map_label(variant, k), "", 90 + 32 * len(segments))
    figure.add_bar(
        x=segments["ap"],
        y=segments["segment"].map(literal),
        error_x={"array": segments["ap_margin"], "color": GREY},
        orientation="h",
        marker_color=BLUE,
        hovertemplate="%{y}: %{x:.3f}<extra></extra>",
    )
    figure.update_yaxes(type="category", autorange="reversed")
    return Chart(
        "Which kinds of user get the best lists?",
        figure,
        "Longer is better. Thin bars are 95% intervals; where they overlap, the gap may be chance.",
    )
