"""The words of the page that is being drawn."""

import streamlit as st

from recunc_core.present.wording import Wording

_KEY = "wording"
NEUTRAL = Wording({})


def speak(wording: Wording) -> None:
    st.session_state[_KEY] = wording


def spoken() -> Wording:
    wording: Wording = st.session_state.get(_KEY, NEUTRAL)
    return wording


def say(text: str, *untouched: str) -> str:
    """For our own text. The shared widgets call it for all that Streamlit reads as Markdown."""
    return spoken()(text, *untouched)
