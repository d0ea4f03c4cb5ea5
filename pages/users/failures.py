"""The groups of users and items that the model fails, and a map of users by taste."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from pages.common import address
from pages.common.display import caption, chart, heading, link, panes, section, table
from pages.common.messages import say
from pages.common.results import require_result
from pages.common.selection import OF_A_USER, current
from pages.common.uploads import ask_attributes, given_attributes
from recunc_core.identity import content_key
from recunc_core.result import Result
from recunc_core.users.failures.segments import segment_chart, segment_table
from recunc_core.users.failures.sentences import hand_picked, sentences_on
from recunc_core.users.failures.taste_map import area_text, corners_of, taste_map, users_in

COLOURS = {"hits": "Hits ÷ expected", "uncertainty": "Uncertainty"}
TOOLS = {"click": "Click", "lasso": "Lasso"}
USER_COLUMNS = {"id": "User", "history": "History", "hits": "Hits", "expected": "Usual hits"}
ITEM_COLUMNS = {"title": "Item", "taken": "Taken", "offered": "Offered", "happened": "Hits"}
MOST_TO_OPEN = 500
TOP_ITEMS = 10


@st.cache_resource(max_entries=8, show_spinner="Searching for failed groups")
def findings_of(key: str, _result: Result, _attributes: list[pd.DataFrame]) -> pd.DataFrame:
    """`key` must change with everything that the findings depend on."""
    return _result.failures([each.reset_index() for each in _attributes])


def finding_card(key: str, finding: Mapping[Any, Any], action: str, is_chosen: bool) -> None:
    with st.container(border=True, gap="xsmall", key=f"finding-{'chosen' if is_chosen else key}"):
        st.text(finding["description"])
        for sentence in sentences_on(finding, result.wording):
            st.text(sentence)
        st.button(
            "Show everybody" if is_chosen and finding["kind"] == "users" else action,
            f"show-{key}",
            on_click=address.change,
            kwargs={"finding": None if is_chosen else key, "area": None, "member": None},
            type="primary" if is_chosen else "secondary",
        )


def draw_map(lit: pd.DataFrame | None) -> None:
    with st.container(horizontal=True):
        colour = address.segments("Colour by", "colour", COLOURS)
        tool = address.segments("Select by", "tool", TOOLS)
    with st.spinner("Drawing the map"):
        drawn = taste_map(search, colour == "uncertainty", lit)

    def select() -> None:
        if area := area_text(st.session_state["map"]["selection"]):
            address.change(area=area, finding=None, member=None)

    st.plotly_chart(
        drawn.figure.update_layout(dragmode="lasso" if tool == "lasso" else False),
        key="map",
        on_select=select,
        selection_mode="lasso" if tool == "lasso" else "points",
        config={"displayModeBar": False},
        alt=drawn.question,
    )
    caption(f"{drawn.reading} A patch may be luck. Click or lasso to list its users.")


def selection_card(users: pd.DataFrame) -> None:
    with st.container(border=True, gap="xsmall", key="finding-by-hand"):
        st.text("Your selection")
        st.badge("Not confirmed", color="orange", icon=":material/gesture:")
        st.text(say(hand_picked(users)))
        st.button("Clear", on_click=address.change, kwargs={"area": None, "member": None})
    if len(users):
        list_users(users)


def list_users(users: pd.DataFrame) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        ids = {user: user for user in users["id"][:MOST_TO_OPEN]}
        user = address.select("One of them", "member", ids, width=200)
        link("users", "Open on the Users page", user=user, member=None, **dict.fromkeys(OF_A_USER))
    rows = users[list(USER_COLUMNS)].rename(columns=USER_COLUMNS)
    table(rows, "members", digits=1)


def list_items(ids: list[str], name: str, most: int | None = None) -> None:
    items = result.items().set_index("item").loc[ids].reset_index()
    table(items[list(ITEM_COLUMNS)].rename(columns=ITEM_COLUMNS)[:most], name, whole=items)


selection = current()
heading("Who is failed", "Which users and items does the model serve worse than their equals?")
result = require_result(selection)
search = result.failure_search
of_users, of_items, of_segments = st.container(), st.container(), st.container()

with of_segments:  # first, since the findings depend on it
    section(
        "Do you know more about them?",
        "Attributes are searched too, here and in the report. They are kept until you reload or "
        "close this tab, and are never stored.",
    )
    ask_attributes(result)
    given = given_attributes(result.dataset)
    attributes = list(given.values())
    if segments := search.segments(attributes):
        name = address.select("Attribute", "attribute", {name: name for name in segments})
        chart(segment_chart(segments[name]))
        table(segment_table(segments[name]), "segments")

runs = [(record.spec.run_id, record.finished) for record in selection.records()]
inputs = content_key(result.spec.run_id, result.dataset.edition, runs, list(given))
found = findings_of(inputs, result, attributes)
findings = {content_key(row["description"])[:8]: row for row in found.to_dict("records")}
chosen = address.choice("finding", "finding", {key: key for key in findings}, None)
corners = address.parsed("area", "area", lambda texts: corners_of(texts[-1]), None)

with of_users:
    st.info(found.attrs["summary"], icon=":material/person_alert:")
    failed = {key: finding for key, finding in findings.items() if finding["kind"] == "users"}
    columns = panes(2 if failed else 1, 380)
    lit = None
    with columns[0]:
        for key, finding in failed.items():
            finding_card(key, finding, "Show them", key == chosen)
            if key == chosen:
                lit = search.rows_of(finding["members"])
                list_users(lit)
    with columns[-1].container(key="map-pane"):
        if not search.taste.is_enough:
            caption("There are too few users with a history for a map.")
        elif corners and lit is None:
            by_hand = users_in(search, corners)
            draw_map(by_hand)
            selection_card(by_hand)
        else:
            draw_map(lit)

with of_items:
    section("Which items does it fail?")
    for key, finding in findings.items():
        if finding["kind"] == "items":
            finding_card(key, finding, "List them", key == chosen)
            if key == chosen:
                list_items(finding["members"], "item-members")
    missed, in_vain = panes(2, 380)
    with missed:
        caption("Taken and not offered: the most hits lost, for how often they were taken.")
        list_items(search.worst_items("taken"), "missed-items", TOP_ITEMS)
    with in_vain:
        caption("Offered in vain: the most hits lost, for how often they were offered.")
        list_items(search.worst_items("offered"), "items-in-vain", TOP_ITEMS)
