"""Charts of what withholding and re-ranking buy and cost."""

from collections.abc import Sequence

from recunc_core.evaluation.metrics import APVariant
from recunc_core.evaluation.promise import Promise, Tally
from recunc_core.evaluation.reranking import Tradeoff
from recunc_core.figures.style import BLUE, GREY, ORANGE, Chart, framed
from recunc_core.figures.words import map_label


def precision_against_coverage(
    tally: Tally, wanted: float | None = None, promise: Promise | None = None
) -> Chart:
    curve = tally.curve()
    figure = framed("Recommendations shown (coverage)", "Shown that were hits (precision)", 360, 1)
    hover = "showing %{x:.0%}: %{y:.1%} hits<extra></extra>"
    figure.add_scatter(
        x=curve["coverage"],
        y=curve["precision"],
        mode="lines",
        line={"color": BLUE, "width": 3},
        name="All scored users",
        hovertemplate=hover,
    )
    if wanted:
        line = {"color": GREY, "dash": "dot"}
        figure.add_scatter(x=[0, 1], y=[wanted] * 2, mode="lines", line=line, name="Wanted")
    if promise:
        figure.add_scatter(
            x=[promise.coverage],
            y=[promise.precision],
            mode="markers",
            marker={"color": ORANGE, "size": 14, "symbol": "diamond"},
            name="The threshold, on fresh users",
            hovertemplate=hover,
        )
    figure.update_layout(xaxis_tickformat=".0%", yaxis_tickformat=".0%", yaxis_rangemode="tozero")
    return Chart(
        "How much does precision gain when the uncertain are withheld?",
        figure,
        "At the right edge everything is shown. Moving left withholds the most uncertain first.",
    )


def accuracy_against_novelty(
    tradeoffs: Sequence[Tradeoff], chosen: Tradeoff, variant: APVariant
) -> Chart:
    figure = framed("Novelty (bits; higher is less popular)", map_label(variant), 320)
    words = {-1.0: "Safest", 0.0: "As ranked", 1.0: "Most adventurous"}
    figure.add_scatter(
        x=[point.novelty for point in tradeoffs],
        y=[point.map[variant] for point in tradeoffs],
        text=[words.get(point.appetite, "") for point in tradeoffs],
        textposition=["top center" if point.appetite else "bottom center" for point in tradeoffs],
        mode="lines+markers+text",
        cliponaxis=False,
        line_color=BLUE,
        marker={
            "color": [ORANGE if point == chosen else BLUE for point in tradeoffs],
            "size": [16 if point == chosen else 7 for point in tradeoffs],
        },
        hovertemplate="novelty %{x:.2f}, MAP %{y:.3f}<extra></extra>",
    )
    figure.update_layout(margin={"t": 24, "r": 50})
    return Chart(
        "What does adventure cost in accuracy?",
        figure,
        "Each point is a position of the slider; the large one is the present position.",
    )
