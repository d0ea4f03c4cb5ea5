"""Charts of training and tuning."""

from collections.abc import Mapping

import pandas as pd

from recunc_core.present.style import BLUE, GREY, ORANGE, SERIES_COLOURS, Chart, framed

VALIDATION_AXIS = "Validation MAP@5 (AP divided by hits)"


def validation_curves(curves: Mapping[str, list[float]]) -> Chart:
    step = "Trial" if set(curves) == {"Trials"} else "Epoch"
    figure = framed(step, VALIDATION_AXIS, 300, legend_rows=len(curves) > 1)
    for place, (name, curve) in enumerate(sorted(curves.items())):
        figure.add_scatter(
            x=list(range(1, len(curve) + 1)),
            y=curve,
            name=name,
            mode="lines+markers",
            marker_size=4,
            line_color=SERIES_COLOURS[place % len(SERIES_COLOURS)],
        )
    figure.update_layout(yaxis_hoverformat=".3f")
    return Chart(
        "Is the model still improving?",
        figure,
        f"Accuracy on validation data after each {step.lower()}. The best one is kept.",
    )


def tuning_history(trials: pd.DataFrame) -> Chart:
    figure = framed("Trial", VALIDATION_AXIS, 320, legend_rows=1)
    complete, pruned = (trials[trials["state"] == state] for state in ("complete", "pruned"))
    figure.add_scatter(
        x=complete["trial"],
        y=complete["value"].cummax(),
        name="Best so far",
        mode="lines",
        line={"color": ORANGE, "shape": "hv"},
    )
    for name, part, marker in (
        ("Complete", complete, {"color": BLUE, "size": 9}),
        ("Pruned", pruned, {"color": GREY, "size": 9, "symbol": "x"}),
    ):
        figure.add_scatter(
            x=part["trial"], y=part["value"], name=name, mode="markers", marker=marker
        )
    figure.update_layout(yaxis_hoverformat=".3f", xaxis_dtick=max(len(trials) // 10, 1))
    return Chart(
        "Did tuning find better settings?",
        figure,
        "Trial 1 has the default settings. A pruned trial was stopped for lagging. No trial sees "
        "the test data.",
    )
