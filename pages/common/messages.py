"""A page's words and errors, and ending a page early."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import streamlit as st

from recunc_core.errors import Option, RecuncError, worded
from recunc_core.present.wording import Wording

_KEY = "wording"
NEUTRAL = Wording({})
CONTROLS = {
    "header": "First row",
    "day_first": "Dates",
    "items": "Item titles",
    "min_rating": "Minimum rating",
    "min_user_interactions": "Drop users with fewer items than",
    "min_item_interactions": "Drop items with fewer users than",
    "k": "List length",
    "repeats": "Offer what they had before",
    "only_items": "Items in stock",
    "only_users": "Users who may be mailed",
    "exclude_items": "Items never to list",
    "holdout": "Control group (%)",
    "max_users": "Most users",
    "new_items": "Fewest new items",
    "per_category": "Most of a category",
    "rest": "Mailings of rest",
    "data": "Dataset",
    "target": "Hits are",
    "final": "Lists to send",
}
"""The label of each option's control, where it is not the option's name."""
CHOICES = {
    Option("header", False): "Data",
    Option("day_first", True): "Day first",
    Option("day_first", False): "Month first",
}


def speak(wording: Wording) -> None:
    """Choose the words for users and items, such as customers and products, for this page."""
    st.session_state[_KEY] = wording


def spoken() -> Wording:
    wording: Wording = st.session_state.get(_KEY, NEUTRAL)
    return wording


def say(text: str, *untouched: str) -> str:
    """Put our own text in the chosen words. The shared widgets do so for all their Markdown."""
    return spoken()(text, *untouched)


def _as_control(option: Option) -> str:
    label = say(CONTROLS.get(option.name, option.name.replace("_", " ").capitalize()))
    value = CHOICES.get(option, option.value)
    return f"“{label}”" if value is None or value is True else f"“{label}: {value}”"


def on_page(message: str) -> str:
    """Name the options in a message by their controls."""
    return worded(message, _as_control)


def problem(message: str, title: str = "That did not work", *, is_error: bool = True) -> None:
    """Draw an error or a warning as plain text, since it may quote the user's data."""
    with st.container(border=True, gap="xsmall"):
        st.badge(title, color="red" if is_error else "orange", icon=":material/error:")
        st.text(on_page(message))


def warnings_to_show() -> list[str]:
    """Return the warnings that the next heading will show. Any thread may add to them."""
    waiting: list[str] = st.session_state.setdefault("warnings to show", [])
    return waiting


@contextmanager
def explaining_errors() -> Iterator[None]:
    try:
        yield
    except RecuncError as error:
        problem(error.message)


class PageEnded(Exception):  # noqa: N818
    """The page has nothing more to draw. The app catches this."""


def end_page() -> NoReturn:
    raise PageEnded
