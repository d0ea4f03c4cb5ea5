"""The wanted precision, which Decide, Forecast and Users share."""

from typing import NamedTuple

import streamlit as st

from pages.widgets import address
from recunc_core.present.numbers import percent
from recunc_core.store.runs import Run
from recunc_core.uncertainty.promise import WITHHOLD, Promise, Withhold


class PrecisionChoice(NamedTuple):
    precision: float | None
    withhold: Withhold
    promise: Promise | None
    """Under the papers' protocols."""


def ask_precision(run: Run) -> PrecisionChoice:
    with st.container(horizontal=True):
        wanted = address.number(
            "Wanted precision (%)",
            "precision",
            0.1,
            99.0,
            None,
            step=1.0,
            format="%g",
            placeholder=f"Now {percent(run.record.summary.precision)}",
            help="The share of shown recommendations that should be hits.",
            width=200,
        )
        withhold = ask_withhold()
    precision = wanted and round(wanted / 100, 6)
    promise = run.counts[withhold].promise(precision) if precision and run.counts else None
    return PrecisionChoice(precision, withhold, promise)


def ask_withhold() -> Withhold:
    sides = {side: f"Uncertain {side}" for side in WITHHOLD}
    withhold: Withhold = address.segments("Withhold", "withhold", sides)
    return withhold
