"""The groups of users and items that the model fails, and a map of users by taste."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from pages.common import address, tour
from pages.common.display import caption, chart, heading, panes, section, table
from pages.common.messages import say
from pages.common.results import require_result
from pages.common.selection import current
from pages.common.uploads import ask_attributes, given_attributes
from pages.users.widgets import open_user
from recunc_core.identity import content_key
from recunc_core.report import story
from recunc_core.result import Result
from recunc_core.users.failures.segments import segment_chart, segment_table
from recunc_core.users.failures.sentences import hand_picked, sentences_on
from recunc_core.users.failures.taste_map import area_text, corners_of, taste_map, users_in

COLOURS = {"hits": "Hits ÷ expected", "uncertainty": "Uncertainty"}
TOOLS = {"points": "Click", "lasso": "Lasso"}
USER_COLUMNS = {"id": "User", "history": "History", "hits": "Hits", "expected": "Usual hits"}
ITEM_COLUMNS = {"title": "Item", "taken": "Taken", "offered": "Offered", "happened": "Hits"}
WORST_ITEMS = {"taken": "Taken and not offered", "offered": "Offered in vain"}
MOST_TO_OPEN = 500
TOP_ITEMS = 10


@st.cache_resource(max_entries=8, show_spinner="Searching for failed groups")
def findings_of(key: str, _result: Result, _attributes: list[pd.DataFrame]) -> pd.DataFrame:
    """`key` must change with everything that the findings depend on."""
    return _result.failures([each.reset_index() for each in _attributes])


def finding_card(key: str, finding: Mapping[Any, Any]) -> None:
    """Draw a finding, and list its members if it is the chosen one."""
    is_chosen = key == chosen
    with st.container(border=True, gap="xsmall", key=f"finding-{'chosen' if is_chosen else key}"):
        st.text(finding["description"])
        st.text("\n".join(sentences_on(finding, result.wording)))
        changes = {"finding": None if is_chosen else key, "area": None}
        label = "Hide them" if is_chosen else "Show them"
        st.button(label, f"show-{key}", on_click=address.change, kwargs=changes)
    if is_chosen and finding["kind"] == "users":
        list_users(search.rows_of(finding["members"]))
    elif is_chosen:
        list_items(finding["members"], "item-members")


def draw_map() -> None:
    """Draw the map, with the chosen finding's users or those selected by hand standing out."""
    corners = address.parsed("area", "area", lambda texts: corners_of(texts[-1]), None)
    lit = users_in(search, corners) if corners else None
    if chosen in of_users:
        lit = search.rows_of(of_users[chosen]["members"])
    with st.container(horizontal=True):
        colour = address.segments("Colour by", "colour", COLOURS)
        tool = address.segments("Select by", "tool", TOOLS)
    drawn = taste_map(search, colour == "uncertainty", lit)

    def select() -> None:
        if area := area_text(st.session_state["map"]["selection"]):
            address.change(area=area, finding=None)

    st.plotly_chart(
        drawn.figure.update_layout(dragmode="lasso" if tool == "lasso" else False),
        key="map",
        on_select=select,
        selection_mode=tool,
        config={"displayModeBar": False},
        alt=drawn.question,
    )
    caption(f"{drawn.reading} A patch may be luck. Click or lasso to list its users.")
    if lit is not None and chosen not in of_users:
        with st.container(border=True, gap="xsmall", key="finding-by-hand"):
            st.text("Your selection, not confirmed")
            st.text(say(hand_picked(lit)))
            st.button("Clear", on_click=address.change, kwargs={"area": None})
        list_users(lit)


def list_users(users: pd.DataFrame) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        open_user(users["id"][:MOST_TO_OPEN])
    table(users[list(USER_COLUMNS)].rename(columns=USER_COLUMNS), "members", digits=1)


def list_items(ids: list[str], name: str, most: int | None = None) -> None:
    items = result.titled(result.items().set_index("item").loc[ids].reset_index())
    table(items[list(ITEM_COLUMNS)].rename(columns=ITEM_COLUMNS)[:most], name, whole=items)


heading("Who is failed", "Which users and items does the model serve worse than their equals?")
result = require_result(current())
search = result.failure_search
given = given_attributes()
runs = [(record.spec.run_id, record.finished) for record in current().records()]
inputs = content_key(result.spec.run_id, result.dataset.edition, runs, list(given))
found = findings_of(inputs, result, list(given.values()))
findings = {content_key(row["description"])[:8]: row for row in found.to_dict("records")}
of_users = {key: finding for key, finding in findings.items() if finding["kind"] == "users"}
chosen = address.value("finding")

tour.answer(story.FAILED, story.failed(found, result.wording))
columns = panes(2 if of_users else 1, 380)
with columns[0]:
    for key, finding in of_users.items():
        finding_card(key, finding)
with columns[-1].container(key="map-pane"):
    if search.taste.is_enough:
        draw_map()
    else:
        caption("There are too few users with a history for a map.")

section("Which items does it fail?")
for key, finding in findings.items():
    if key not in of_users:
        finding_card(key, finding)
for pane, (count, fault) in zip(panes(2, 380), WORST_ITEMS.items(), strict=True):
    with pane:
        caption(f"{fault}: the most hits lost, for how often they were {count}.")
        list_items(search.worst_items(count), f"items-{count}", TOP_ITEMS)

section(
    "Do you know more about them?",
    "Attributes are searched too, here and in the report. They stay in the server's memory, for "
    "anybody with this link, and are not stored.",
)
ask_attributes(result)
if segments := search.segments(list(given.values())):
    name = address.select("Attribute", "attribute", {each: each for each in segments}, lenient=True)
    chart(segment_chart(segments[name]))
    table(segment_table(segments[name]), "segments")
