"""The address is the view. Widgets take their values from it on every run, and keep none.

Only a visitor's action writes to it, once the page has settled its choices. So each action is one
step of the history, and a reload shows what was on the screen.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import streamlit as st

from pages.common.messages import problem, say
from recunc_core.errors import RecuncError
from recunc_core.present.style import unique_names

View: TypeAlias = dict[str, list[str]]

TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
LAGGING_ADDRESSES = 6
"""A slow browser may still report an address from a few presses ago."""
ALWAYS_SHARED = {"user", "attributes"}
"""Links to other pages keep these, and the sidebar's parameters. The rest belong to one page."""


@dataclass
class Visit:
    """One browser tab's view, between runs."""

    view: View = field(default_factory=dict)
    known: list[View] = field(default_factory=list)
    """The addresses that the browser may report, unless it has gone to another."""
    changed: set[str] | None = None
    """The parameters that the visitor has changed since the address was written."""
    parsed: set[str] = field(default_factory=set)
    shared: set[str] = field(default_factory=set)
    notices: Any = None


def _visit() -> Visit:
    visit: Visit = st.session_state.setdefault("visit", Visit())
    return visit


def read() -> None:
    """Start a run: from the visitor's latest changes if there are any, or else from the address."""
    visit = _visit()
    asked = {key: st.query_params.get_all(key) for key in st.query_params}
    if visit.changed is None or asked not in visit.known:
        visit = st.session_state["visit"] = Visit(view=asked)
    visit.known = [*visit.known[-LAGGING_ADDRESSES:], asked]
    visit.notices = st.container(key="notices")


def write() -> None:
    """End a run, by writing any change to the address."""
    visit = _visit()
    if visit.changed:
        st.query_params.from_dict(visit.view)
        visit.known.append(visit.view)
    visit.changed = None
    visit.parsed = set()


def share() -> None:
    """Let links to other pages keep the parameters that were read so far."""
    _visit().shared = _visit().parsed | ALWAYS_SHARED | {"tour"}


def view(**changes: Any) -> View:
    """Return the present view, or one with other values. None leaves a parameter out."""
    merged = _visit().view | {key: _texts(new) for key, new in changes.items()}
    return {key: texts for key, texts in merged.items() if texts}


def shared(**changes: Any) -> View:
    """Return the view for a link to another page."""
    return view(**dict.fromkeys(view().keys() - _visit().shared) | changes)


def value(key: str) -> str | None:
    return next(reversed(view().get(key, [])), None)


def change(**changes: Any) -> None:
    """Make a visitor's change. Call it in a callback, or before a rerun."""
    complete(**changes)
    _visit().changed = {*(_visit().changed or ()), *changes}


def complete(**values: Any) -> None:
    """Add to the view without a step of history. It is written with the visitor's next change."""
    _visit().view = view(**values)


def parsed(key: str, label: str, parse: Callable[[list[str]], Any], default: Any) -> Any:
    """Return a parameter's value. If `parse` refuses it, say so and return the default.

    `parse` refuses with a RecuncError that has the cause, or with KeyError or ValueError.
    A value that another change has outdated goes quietly.
    """
    visit = _visit()
    visit.parsed.add(key)
    if key not in visit.view:
        return default
    try:
        return parse(visit.view[key])
    except (RecuncError, KeyError, ValueError) as error:
        cause = error.message if isinstance(error, RecuncError) else "That is not available here."
    with visit.notices:
        if not visit.changed:
            asked = f"the {say(label).lower()} '{', '.join(visit.view[key])[:80]}'"
            problem(f"The link asks for {asked}. {cause}", "Part of the link was not followed")
        elif key in visit.changed:
            problem(cause)
    complete(**{key: None})
    return default


def keep_only(key: str, options: Mapping[Any, str]) -> None:
    """Quietly drop values that are no option. It is for options that come and go with the runs."""
    known = {*map(str, options), *options.values()}
    complete(**{key: [text for text in view().get(key, []) if text in known]})


def linked(key: str, current: Any, default: Any, clears: Sequence[str] = ()) -> dict[str, Any]:
    """Return the arguments that tie a widget to a parameter. A change drops those in `clears`.

    The widget must also start at `current`. A browser that loads it late misses the value set
    here, and would report the widget's starting value as the visitor's change.
    """

    def on_change() -> None:
        new = st.session_state[key]
        change(**dict.fromkeys(clears), **{key: None if new == default else new})

    if key not in st.session_state or st.session_state[key] != current:
        st.session_state[key] = current
    return {"key": key, "on_change": on_change}


def choice(key: str, label: str, labels: Mapping[Any, str], default: Any) -> Any:
    """Return the option that the address names, by its label or as the command line does."""
    by_text = {text: option for option, text in labels.items()} | {str(o): o for o in labels}
    return parsed(key, label, lambda texts: by_text[texts[-1]], default)


def select(
    label: str,
    key: str,
    options: Mapping[Any, str],
    help_text: str | None = None,
    *,
    default: Any = None,
    clears: Sequence[str] = (),
    look: Literal["box", "segments", "slider"] = "box",
    lenient: bool = False,
    **more: Any,
) -> Any:
    """Ask for one option, by default the first. If `lenient`, an unknown one is no error.

    With a `default` that is no option, any choice is written to the address.
    """
    labels = unique_names(options)
    if lenient:
        keep_only(key, labels)
    current = choice(key, label, labels, default if default in labels else next(iter(labels)))
    binding = linked(key, current, next(iter(labels)) if default is None else default, clears)
    if look != "box":  # whose options alone may be the user's own text
        labels = {option: say(text) for option, text in labels.items()}
    binding |= {"format_func": labels.__getitem__, **_said(more | {"help": help_text})}
    if look == "segments":
        st.segmented_control(say(label), list(labels), default=current, required=True, **binding)
    elif look == "slider":
        st.select_slider(say(label), list(labels), value=current, **binding)
    else:
        st.selectbox(say(label), list(labels), index=list(labels).index(current), **binding)
    return current


def segments(label: str, key: str, options: Mapping[Any, str], **more: Any) -> Any:
    return select(label, key, options, look="segments", **more)


def several(label: str, key: str, options: Mapping[str, str], placeholder: str) -> list[str]:
    def parse(texts: list[str]) -> list[str]:
        return [text for text in dict.fromkeys(texts) if options[text]]

    current: list[str] = parsed(key, label, parse, [])
    binding = linked(key, current, []) | _said({"placeholder": placeholder})
    st.multiselect(say(label), list(options), current, options.__getitem__, **binding)
    return current


def number(
    label: str, key: str, low: float, high: float, default: float | None, **more: Any
) -> Any:
    """Ask for a number, which is whole if `low` is. It may be left empty if `default` is None."""

    def parse(texts: list[str]) -> float:
        found = type(low)(texts[-1])
        if not low <= found <= high:
            raise RecuncError(f"It must be from {low:g} to {high:g}.")
        return found

    current = parsed(key, label, parse, default)
    start: Any = None if default is None else current
    if start != current:
        # A box that starts with a number cannot be emptied, so this one is told on every run.
        st.session_state[key] = current
    st.number_input(say(label), low, high, start, **linked(key, current, default), **_said(more))
    return current


def text(label: str, key: str, check: Callable[[str], object] = str, **more: Any) -> str:
    """Ask for text. Return it stripped, or empty if `check` refuses it."""

    def parse(texts: list[str]) -> str:
        check(texts[-1])
        return texts[-1].strip()

    typed = value(key) or ""
    st.text_input(
        say(label), typed, **linked(key, typed, "", more.pop("clears", ())), **_said(more)
    )
    return str(parsed(key, label, parse, ""))


def toggle(label: str, key: str, default: bool = False, help_text: str | None = None) -> bool:
    current = parsed(key, label, lambda texts: TRUTHS[texts[-1].lower()], default)
    st.toggle(say(label), current, **linked(key, current, default), **_said({"help": help_text}))
    return bool(current)


def _texts(new: Any) -> list[str]:
    if new in (None, ""):
        return []
    values = new if isinstance(new, list | tuple) else [new]
    return [str(each).lower() if isinstance(each, bool) else str(each) for each in values]


def _said(arguments: dict[str, Any]) -> dict[str, Any]:
    texts = ("help", "placeholder")
    return arguments | {name: say(arguments[name]) for name in texts if arguments.get(name)}
