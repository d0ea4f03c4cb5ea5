"""The wanted precision, which Decide, Forecast and Users share."""

import streamlit as st

from pages.widgets import address
from recunc_core import api
from recunc_core.present.numbers import percent


def ask_cut(result: api.Explorer, prefix: str = "", usual: api.Cut | None = None) -> api.Cut:
    usual = usual or api.Cut()
    with st.container(horizontal=True):
        wanted = address.number(
            "Wanted precision (%)",
            f"{prefix}precision",
            0.1,
            99.0,
            usual.precision and round(100 * usual.precision, 6),
            step=1.0,
            format="%g",
            placeholder=f"Now {percent(result.record.summary.precision)}",
            help="The share of shown recommendations that should be hits.",
            width=200,
        )
        return api.Cut(wanted and round(wanted / 100, 6), ask_abstain(prefix, usual.abstain))


def ask_abstain(prefix: str, usual: api.Abstain) -> api.Abstain:
    sides = {side: f"Uncertain {side}" for side in api.ABSTAIN}
    abstain: api.Abstain = address.segments("Leave out", f"{prefix}withhold", sides, default=usual)
    return abstain
