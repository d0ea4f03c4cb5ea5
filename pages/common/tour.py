"""The tour: six questions, each answered by an ordinary page.

A page gives its answer to `answer`. That draws it in the page, or in the banner if the tour has
come to that question. So a banner can say nothing but what its page has computed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from pages.common import address
from pages.common.display import link
from pages.common.messages import say
from recunc_core.report import story

STEPS: dict[str, tuple[str, dict[str, Any]]] = {
    story.TRUST: ("overview", {}),
    story.FAILED: ("failures", {}),
    story.WHY: ("users", {}),
    story.CHANGE: ("users", {"user_view": "What if"}),
    story.LIKING: ("users", {"order": "liking"}),
    story.GAIN: ("decide", {}),
}
"""Under each question, the page that answers it and that page's choices."""
QUESTIONS = dict(enumerate(STEPS, 1))
NO_ANSWER = "The page below has no answer to this with the present choices."


def step() -> int:
    """Return the number of the step that the address names, or 0."""
    return int(address.choice("tour", "step of the tour", QUESTIONS, 0))


def step_link(number: int, label: str, icon: str = "arrow_forward") -> None:
    """Link to a step. The tour needs chances, and is about hidden items and not a forecast."""
    page, choices = STEPS[QUESTIONS[number]]
    usual = ["estimator", "horizon", "repeats"]
    if address.value("horizon"):
        usual.append("model")
    link(page, label, icon, tour=number, **choices, **dict.fromkeys(usual))


def answer(question: str, sentences: str, *, is_good: bool = True) -> None:
    """Draw a page's answer to one of the tour's questions. It may hold text from the data."""
    place = st.session_state["banner"].pop(question, st)
    kind = "answer" if is_good else "doubt"
    place.container(key=f"{kind}-{list(STEPS).index(question)}").text(sentences)


@contextmanager
def banner() -> Iterator[None]:
    """Draw the present step, if any, above the page that is run inside."""
    places = st.session_state["banner"] = {}
    if number := step():
        with st.container(key="tour", gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                title = f"**Step {number} of {len(STEPS)}: {say(QUESTIONS[number])}**"
                st.markdown(title, width="stretch")
                if number > 1:
                    step_link(number - 1, "Back", "arrow_back")
                if number < len(STEPS):
                    step_link(number + 1, "Next")
                end = {"tour": None}
                st.button("End the tour", on_click=address.change, kwargs=end, type="tertiary")
            places[QUESTIONS[number]] = st.container()
    yield
    for place in places.values():
        with place:
            st.text(NO_ANSWER)
            step_link(number, "Return to this step", "undo")
