"""What the Forecast page offers while no horizon is chosen."""

import streamlit as st

from pages.widgets import address
from pages.widgets.loading import horizon_offers, require_horizon
from pages.widgets.problems import problem
from pages.widgets.selection import OF_A_DATASET, Selection
from pages.widgets.wording import say
from recunc_core import api
from recunc_core.errors import RecuncError
from recunc_core.present.numbers import span

SHOP = dict.fromkeys(OF_A_DATASET) | {"dataset": "shop", "horizon": "7d", "repeats": True}


def offer_horizons(selection: Selection) -> None:
    rules = selection.dataset, selection.split.target
    anew = {"protocol": None, "model": None, "estimator": None}
    st.write(
        say(
            "A forecast says how many of the recommendations will be taken within a set time. It "
            "is first tried on this data's own past, so you see how often it was right."
        )
    )
    if horizons := horizon_offers(*rules):
        st.text(f"How far ahead, on {selection.dataset.name}?")
        with st.container(horizontal=True):
            for horizon in horizons:
                label = span(api.duration_of(horizon, "horizon"))
                st.button(label, on_click=address.change, kwargs=anew | {"horizon": horizon})
    else:
        try:
            require_horizon(*rules, api.Rolling(horizon=api.duration_of("7d", "horizon")))
        except RecuncError as error:
            problem(error.message, "This data cannot be forecast", is_error=False)
    if selection.dataset.catalogue != "shop":
        st.button(
            "Try it on the built-in shop",
            on_click=address.change,
            kwargs=SHOP | anew,
            type="primary",
        )
