"""A list of recommendations with its badges, and their legend."""

import pandas as pd
import streamlit as st

from pages.widgets.display import table
from recunc_core.evaluation.metrics import APVariant
from recunc_core.present.style import BADGE_COLOURS, GREY
from recunc_core.present.words import CHANCE_NOTE, grey_badges_reason, one_in
from recunc_core.store.runs import RunRecord

NATIVE_COLOURS = {"Low": "blue", "Medium": "yellow", "High": "red"}


def recommendation_table(
    rows: pd.DataFrame, record: RunRecord, variant: APVariant, name: str, *, brief: bool = False
) -> None:
    trusted = record.summary.by_ap[variant].trusted
    shown = pd.DataFrame(
        {"#": rows["rank"], "Item": rows["title"], "Uncertainty": rows["badge"].map(lambda b: [b])}
    )
    if "hit" in rows and rows["hit"].notna().any():
        shown["Hit"] = rows["hit"].map({True: "✓ Hit", False: ""})
    if "shown" in rows:
        shown["Decision"] = rows["shown"].map({True: "Show", False: "Withhold"})
    if "chance" in rows and not brief:
        shown["Chance"] = rows["chance"]
        shown["Like this one"] = rows["chance"].map(lambda chance: f"{one_in(chance)} were hits")
    elif "uncertainty" in rows and not brief:
        shown["Estimate"] = rows["uncertainty"]
    if not brief:
        shown["Score"] = rows["score"]
    columns = {
        "#": st.column_config.NumberColumn(width=36),
        "Item": st.column_config.TextColumn(width=200 if brief else 270),
        "Uncertainty": st.column_config.MultiselectColumn(
            options=list(BADGE_COLOURS),
            color=[NATIVE_COLOURS[badge] if trusted else GREY for badge in BADGE_COLOURS],
            width=100,
        ),
        "Hit": st.column_config.TextColumn(width=60, help="One of the user's hidden items."),
        "Chance": st.column_config.ProgressColumn(
            min_value=0, max_value=1, format="percent", step=0.01, color="blue", width=130
        ),
        "Estimate": st.column_config.NumberColumn(
            format="%.3g", help="The estimator's own value. Higher is less sure."
        ),
        "Score": st.column_config.NumberColumn(format="%.3g", help="What the model ranks by."),
    }
    table(shown, name, columns=columns, download=rows)


def badge_legend(record: RunRecord, variant: APVariant) -> None:
    reason = grey_badges_reason(record.summary.by_ap[variant])
    rates = [
        f":{'gray' if reason else NATIVE_COLOURS[name]}-badge[{name}]&nbsp;{badge.hit_rate:.0%}"
        for name, badge in record.summary.badges.items()
        if badge.hit_rate is not None
    ]
    st.markdown(f"Measured hit rate by uncertainty: &nbsp; {' &nbsp; '.join(rates)}")
    if reason:
        st.warning(reason, icon=":material/warning:")
    if record.spec.estimator_type.level == "user":
        st.caption("This estimator judges users, not items, so a whole list has one badge.")
    if record.summary.reliability:
        st.caption(CHANCE_NOTE)
