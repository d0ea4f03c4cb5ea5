"""Badges in a table, and their legend."""

from typing import Any

import streamlit as st

from pages.widgets.display import caption, warnings
from recunc_core import api
from recunc_core.present.numbers import percent
from recunc_core.present.protocols import presenter_of
from recunc_core.present.style import BADGE_COLOURS, GREY
from recunc_core.present.verdicts import grey_badges_reason

NATIVE_COLOURS = {"Low": "blue", "Medium": "yellow", "High": "red"}


def badge_column(record: api.RunRecord, variant: api.APVariant) -> Any:
    is_grey = record.summary.distrust(variant)
    colours = [GREY if is_grey else NATIVE_COLOURS[badge] for badge in BADGE_COLOURS]
    return st.column_config.MultiselectColumn(options=list(BADGE_COLOURS), color=colours, width=100)


def badge_legend(record: api.RunRecord, variant: api.APVariant) -> None:
    reason = grey_badges_reason(record.summary, variant)
    rates = [
        f":{'gray' if reason else NATIVE_COLOURS[name]}-badge[{name}]&nbsp;{percent(rate)}"
        for name, rate in record.summary.badge_rates.items()
    ]
    st.markdown(f"Hit rate by uncertainty: &nbsp; {' &nbsp; '.join(rates)}")
    warnings([reason])
    if record.spec.estimator_type.level == "user":
        caption("This estimator judges users, not items, so a whole list has one badge.")
    if record.summary.reliability:
        caption(presenter_of(record).chance_note)
