"""How a campaign's effect comes into focus, mailing by mailing."""

import numpy as np

from recunc_core.evaluation.effect import ONE_LOOK, OUTCOMES
from recunc_core.present.campaigns import EVERY_LOOK
from recunc_core.present.forecasts import RANGE_COLOUR
from recunc_core.present.style import BLUE, GREY, Chart, framed
from recunc_core.serving.record import CampaignRecord


def effect_charts(record: CampaignRecord) -> list[Chart]:
    """For each mail that was sent, because a total and its interval grow with every week."""
    mails, charts = np.cumsum([sent.users or 1 for sent in record.pooled]), []
    for name in OUTCOMES:
        found = [
            (number + 1, *(100 * value / mails[number] for _, value in estimate))
            for number, effect in enumerate(record.effects)
            if (estimate := getattr(effect, name))
        ]
        if not found:
            continue
        counts, middles, lows, highs = np.array(found).T
        figure = framed("Mailings so far", f"{name.capitalize()} added for 100 mails", 300, 1)
        figure.add_bar(
            x=counts,
            y=highs - lows,
            base=lows,
            customdata=np.column_stack([lows, highs]),
            marker_color=RANGE_COLOUR,
            width=0.5,
            name=f"{ONE_LOOK:.0%} interval",
            hovertemplate="%{customdata[0]:,.1f} to %{customdata[1]:,.1f}",
        )
        figure.add_scatter(
            x=counts, y=middles, mode="lines+markers", line_color=BLUE, name="Estimate"
        )
        figure.add_hline(0, line={"color": GREY, "dash": "dot"})
        figure.update_xaxes(dtick=1 + len(counts) // 15, range=[0.3, max(counts[-1], 4) + 0.7])
        figure.update_layout(yaxis_hoverformat=",.1f", hovermode="x unified")
        reading = f"The effect is clear once a bar no longer crosses zero. {EVERY_LOOK}"
        charts.append(Chart(f"Does mailing add {name}?", figure, reading))
    return charts
