"""The wanted precision, which Decide and Users share."""

from typing import NamedTuple

import streamlit as st

from recunc_core.store.runs import Run
from recunc_core.uncertainty.promise import WITHHOLD, Promise, Withhold


class PrecisionChoice(NamedTuple):
    precision: float | None
    withhold: Withhold
    promise: Promise | None


def ask_precision(run: Run) -> PrecisionChoice:
    with st.container(horizontal=True):
        wanted = st.number_input(
            "Wanted precision (%)",
            1,
            99,
            None,
            key="precision",
            bind="query-params",
            placeholder=f"Now {run.record.summary.precision * 100:.0f}",
            help="The share of shown recommendations that should be hits.",
            width=200,
        )
        withhold = st.segmented_control(
            "Withhold",
            WITHHOLD,
            default="items",
            required=True,
            format_func="Uncertain {}".format,
            key="withhold",
            bind="query-params",
        )
    if wanted is None:
        return PrecisionChoice(None, withhold, None)
    return PrecisionChoice(wanted / 100, withhold, run.counts[withhold].promise(wanted / 100))
