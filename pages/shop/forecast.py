"""What will these lists bring in the next period, and how often was that right before?"""

import streamlit as st

from pages.common import address
from pages.common.display import chart, heading, link, section, table
from pages.common.messages import end_page
from pages.common.results import headline, report_button, require_result
from pages.common.selection import OF_A_DATASET, Selection, current
from pages.shop.buyers import NOTE
from pages.shop.horizon import horizon_offers, require_horizon
from recunc_core.data.times import DAY, Rolling, duration_of
from recunc_core.present.numbers import span

ANEW = {"protocol": None, "model": None, "estimator": None}
SHOP = dict.fromkeys(OF_A_DATASET) | {"dataset": "shop", "horizon": "7d", "repeats": True}
EXPLANATIONS = {
    "Against simple rules": "On the same users and windows, with equally long lists.",
    "Who will buy": f"Anything, listed or not. {NOTE}",
}


def offer_horizons(selection: Selection) -> None:
    """Offer the horizons that the dataset can be forecast for, or say why there are none."""
    section("How far ahead?", "A forecast is first tried on this data's own past.")
    horizons = horizon_offers(selection.dataset, selection.split.target)
    with st.container(horizontal=True):
        for horizon in horizons:
            label = span(duration_of(horizon, "horizon"))
            st.button(label, on_click=address.change, kwargs=ANEW | {"horizon": horizon})
        st.button("Try it on the built-in shop", on_click=address.change, kwargs=SHOP | ANEW)
    if not horizons:
        require_horizon(selection.dataset, selection.split.target, Rolling(horizon=7 * DAY))


selection = current()
heading("Forecast", "What will these lists bring next, and how often was that right before?")
if not selection.split.rolling:
    offer_horizons(selection)
    end_page()
result = require_result(selection)
headline(result, selection.ap)
link("campaign", "Mail lists in a campaign", "mail")
for each in result.presenter.charts(result.run, []):
    chart(each)
for title, rows in result.presenter.tables().items():
    section(title, EXPLANATIONS.get(title))
    table(rows, title.lower().replace(",", "").replace(" ", "-"))
report_button(result, selection.ap)
