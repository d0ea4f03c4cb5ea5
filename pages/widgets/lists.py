"""A list of recommendations with its badges, and their legend."""

from typing import Any

import pandas as pd
import streamlit as st

from pages.widgets.display import table, warnings
from recunc_core import api
from recunc_core.present.numbers import one_in, percent
from recunc_core.present.protocols import presenter_of
from recunc_core.present.style import BADGE_COLOURS, GREY
from recunc_core.present.verdicts import grey_badges_reason

NATIVE_COLOURS = {"Low": "blue", "Medium": "yellow", "High": "red"}
BAR = " "


def badge_column(record: api.RunRecord, variant: api.APVariant) -> Any:
    is_grey = record.summary.distrust(variant)
    colours = [GREY if is_grey else NATIVE_COLOURS[badge] for badge in BADGE_COLOURS]
    return st.column_config.MultiselectColumn(options=list(BADGE_COLOURS), color=colours, width=100)


def recommendation_table(
    rows: pd.DataFrame,
    record: api.RunRecord,
    variant: api.APVariant,
    name: str,
    *,
    brief: bool = False,
) -> None:
    shown = pd.DataFrame(
        {"#": rows["rank"], "Item": rows["title"], "Uncertainty": rows["badge"].map(lambda b: [b])}
    )
    if "hit" in rows and rows["hit"].notna().any():
        shown["Hit"] = rows["hit"].map({True: "✓ Yes", False: ""})
    if "shown" in rows:
        shown["Decision"] = rows["shown"].map({True: "Show", False: "Withhold"})
    if "chance" in rows and not brief:
        shown["Chance"] = shown[BAR] = rows["chance"]
        if "reason" not in rows:
            alike = rows["chance"].map(lambda chance: f"{one_in(chance)} were hits", "ignore")
            shown["Like this one"] = alike
    elif "uncertainty" in rows and not brief:
        shown["Estimate"] = rows["uncertainty"]
    if "reason" in rows:
        shown["Kind"] = rows["repeat"].map({True: "Repeat", False: "New"})
        shown["Why"] = rows["reason"]
    elif not brief:
        shown["Score"] = rows["score"]
    columns = {
        "#": st.column_config.NumberColumn(width=36),
        "Item": st.column_config.TextColumn(width=200 if brief else 270),
        "Uncertainty": badge_column(record, variant),
        "Hit": st.column_config.TextColumn(width=60),
        BAR: st.column_config.ProgressColumn(
            min_value=0, max_value=1, format=" ", color="blue", width=90
        ),
        "Estimate": st.column_config.Column(help="The estimator's own value. Higher is less sure."),
        "Score": st.column_config.Column(help="What the model ranks by."),
    }
    table(shown, name, digits=None, columns=columns, whole=rows)


def badge_legend(record: api.RunRecord, variant: api.APVariant) -> None:
    reason = grey_badges_reason(record.summary, variant)
    rates = [
        f":{'gray' if reason else NATIVE_COLOURS[name]}-badge[{name}]&nbsp;{percent(rate)}"
        for name, rate in record.summary.badge_rates.items()
    ]
    st.markdown(f"Measured hit rate: &nbsp; {' &nbsp; '.join(rates)}")
    warnings([reason])
    if record.spec.estimator_type.level == "user":
        st.caption("This estimator judges users, not items, so a whole list has one badge.")
    if record.summary.reliability:
        st.caption(presenter_of(record).chance_note)
