"""Charts and sentences about a new user's picks and answers."""

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.cold_start.replay import K
from recunc_core.present.numbers import number, percent
from recunc_core.present.style import BLUE, GREEN, GREY, ORANGE, Chart, framed, literal

CHANCE_NOTE = (
    "A chance is how often somebody of whom we knew this much had the item, at any time. It was "
    "learnt from held-out users, who picked at random among their items and answered truthfully."
)
STEPS = {
    "start": ("Nothing known", GREY, "circle"),
    "pick": ("Pick", BLUE, "diamond"),
    "yes": ("Yes", GREEN, "triangle-up"),
    "no": ("No", ORANGE, "triangle-down"),
}
COMPARED_AT = 5


def badge_ranges(thresholds: Array) -> dict[str, str]:
    low, high = map(percent, 1 - thresholds)
    return {"Low": f"over {low}", "Medium": f"{high} to {low}", "High": f"under {high}"}


def hits_by_answer(steps: pd.DataFrame, k: int) -> Chart:
    figure = framed("Picks and answers", f"Expected hits among {k}", 280, legend_rows=1)
    figure.add_scatter(
        x=steps.index,
        y=steps["expected"],
        name="The list",
        mode="lines",
        line_color=GREY,
        showlegend=False,
        hoverinfo="skip",
    )
    for answer, own in steps.groupby("answer", sort=False):
        name, colour, symbol = STEPS[str(answer)]
        figure.add_scatter(
            x=own.index,
            y=own["expected"],
            name=name,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 12},
            text=own["title"].map(literal),
            hovertemplate="%{text}<br>%{y:.1f} expected hits",
            cliponaxis=False,
        )
    shown = max(len(steps) - 1, COMPARED_AT)
    figure.update_xaxes(range=[-0.3, shown + 0.3], dtick=1 + shown // 12)
    figure.update_yaxes(range=[0, k])
    return Chart(
        "How many hits do we expect by now?",
        figure,
        "The sum of the list's chances after each step. A no can lower it, since somebody who has "
        "little is harder to hit. So can a step that leads to less popular items.",
    )


def measured_curves(curves: Array) -> Chart:
    """From users × (our questions, popular ones) × answers."""
    figure = framed("Answers", f"Actual hits among {K}", 280, legend_rows=1)
    looks = (("Our questions", BLUE, "solid"), ("Popular ones", GREY, "dash"))
    for hits, (name, colour, dash) in zip(curves.mean(axis=0), looks, strict=True):
        figure.add_scatter(
            x=np.arange(len(hits)),
            y=hits,
            name=name,
            mode="lines+markers",
            line={"color": colour, "dash": dash},
            hovertemplate="%{y:.2f} hits after %{x} answers",
        )
    figure.update_xaxes(dtick=1)
    return Chart("Do our questions beat popular ones?", figure, _comparison(curves))


def _comparison(curves: Array) -> str:
    gains = curves[:, :, COMPARED_AT] - curves[:, :, 0]
    ours, popular = (number(gain) for gain in gains.mean(axis=0))
    lead = gains[:, 0] - gains[:, 1]
    is_clear = abs(lead.mean()) > 2 * lead.std() / len(lead) ** 0.5
    verdict = "Not clearly" if not is_clear else "Yes" if lead.mean() > 0 else "No"
    return (
        f"{verdict}: {COMPARED_AT} of ours added {ours} hits, and {COMPARED_AT} popular ones "
        f"{popular}, for {len(curves):,} held-out users. They were asked about one half of the "
        "items, and offered the likeliest of the other half."
    )
