"""The address is the view. Widgets take their values from it on every run, and keep none.

Only a visitor's action writes to it, and only once, so each action is one step of the history.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import streamlit as st

from pages.common.messages import problem, say
from recunc_core.errors import RecuncError
from recunc_core.present.style import unique_names

View: TypeAlias = dict[str, list[str]]

# Keys of the session's state.
_VIEW = "address view"
_CHANGES = "address changes"  # the visitor's, until they are written
_CHANGED = "address changed"  # the parameters that this run's changes were to
_COMPLETED = "address completions"  # ours, until the visitor's next change
_FOLLOWED = "address followed"  # each parameter's last value that worked
_NOTICES = "address notices"  # the container for what was not followed
TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def read() -> None:
    """Start a run's view from the address and from what the visitor has just changed."""
    asked = {key: st.query_params.get_all(key) for key in st.query_params}
    completed = st.session_state.pop(_COMPLETED, {})
    changes = st.session_state.get(_CHANGES)
    st.session_state[_VIEW] = asked if changes is None else _with(asked, completed | changes)
    st.session_state[_CHANGED] = set(changes or ())
    st.session_state[_NOTICES] = st.container(key="notices")


def write() -> None:
    """Write the visitor's change to the address, once the sidebar has dropped what it outdates."""
    if st.session_state.pop(_CHANGES, None) is not None:
        st.query_params.from_dict(view())


def view(**changes: Any) -> View:
    """Return the present view, or one with other values. None leaves a parameter out."""
    return _with(st.session_state[_VIEW], changes)


def value(key: str) -> str | None:
    return next(reversed(view().get(key, [])), None)


def change(**changes: Any) -> None:
    """Note a visitor's change for the next run. Call it in a callback, or before a rerun."""
    st.session_state[_CHANGES] = st.session_state.get(_CHANGES, {}) | changes


def complete(**values: Any) -> None:
    """Add to the view without a step of history: with the visitor's change, or with their next."""
    st.session_state[_VIEW] = view(**values)
    st.session_state.setdefault(_COMPLETED, {}).update(values)


def not_followed(message: str) -> None:
    with st.session_state[_NOTICES]:
        problem(message, "Part of the link was not followed")


def parsed(key: str, label: str, parse: Callable[[list[str]], Any], default: Any) -> Any:
    """Return a parameter's value. If `parse` refuses it, say so and return the default.

    `parse` refuses with a RecuncError that has the cause, or with KeyError or ValueError.
    A value that worked earlier in the visit, or that another change has outdated, goes quietly.
    """
    texts = view().get(key)
    if not texts:
        return default
    followed = st.session_state.setdefault(_FOLLOWED, {})
    changed = st.session_state[_CHANGED]
    try:
        found = parse(texts)
    except (RecuncError, KeyError, ValueError) as error:
        cause = error.message if isinstance(error, RecuncError) else "That is not available here."
        if key in changed:
            with st.session_state[_NOTICES]:
                problem(cause)
        elif changed or followed.get(key) == texts:
            complete(**{key: None})
        else:
            asked = ", ".join(texts)[:80]
            not_followed(f"The link asks for the {say(label).lower()} '{asked}'. {cause}")
        return default
    followed[key] = texts
    return found


def keep_only(key: str, options: Collection[str]) -> None:
    """Quietly drop values that are no option. It is for stored things, which come and go."""
    asked = view().get(key, [])
    left = [text for text in asked if text in options]
    if left != asked:
        complete(**{key: left})


def linked(
    key: str,
    current: Any,
    default: Any,
    clears: Sequence[str] = (),
    text: Callable[[Any], Any] = lambda new: new,
) -> dict[str, Any]:
    """Return the arguments that tie a widget to a parameter. A change drops those in `clears`.

    The widget must also start at `current`. A browser that loads it late misses the value set
    here, and would report the widget's starting value as the visitor's change.
    """

    def on_change() -> None:
        new = st.session_state[key]
        change(**dict.fromkeys(clears), **{key: None if new == default else text(new)})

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
    **more: Any,
) -> Any:
    """Ask for one option, by default the first.

    With a `default` that is no option, any choice is written to the address.
    """
    labels = unique_names(options)
    current = choice(key, label, labels, default if default in labels else next(iter(labels)))
    usual = next(iter(labels)) if default is None else default
    binding = linked(key, current, usual, clears)
    if look != "box":  # whose options alone may be the user's own text
        labels = {option: say(text) for option, text in labels.items()}
    label = say(label)
    binding |= {"format_func": labels.__getitem__, **_said(more | {"help": help_text})}
    if look == "segments":
        st.segmented_control(label, list(labels), default=current, required=True, **binding)
    elif look == "slider":
        st.select_slider(label, list(labels), value=current, **binding)
    else:
        st.selectbox(label, list(labels), index=list(labels).index(current), **binding)
    return current


def segments(label: str, key: str, options: Mapping[Any, str], **more: Any) -> Any:
    return select(label, key, options, look="segments", **more)


def several(
    label: str, key: str, options: Mapping[Any, str], help_text: str | None = None, **more: Any
) -> list[Any]:
    by_text = {str(option): option for option in options}
    current = parsed(key, label, lambda texts: [by_text[text] for text in dict.fromkeys(texts)], [])
    binding = linked(key, current, [])
    st.multiselect(
        say(label),
        list(options),
        current,
        format_func=lambda option: options.get(option, option),
        **binding,
        **_said(more | {"help": help_text}),
    )
    return list(current)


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


def text(
    label: str,
    key: str,
    check: Callable[[str], object] = str,
    *,
    clears: Sequence[str] = (),
    **more: Any,
) -> str:
    """Ask for text. Return it stripped, or empty if `check` refuses it."""

    def parse(texts: list[str]) -> str:
        check(texts[-1])
        return texts[-1].strip()

    typed = value(key) or ""
    st.text_input(say(label), typed, **linked(key, typed, "", clears), **_said(more))
    return str(parsed(key, label, parse, ""))


def toggle(label: str, key: str, default: bool = False, help_text: str | None = None) -> bool:
    current = parsed(key, label, lambda texts: TRUTHS[texts[-1].lower()], default)
    st.toggle(
        say(label), current, help=help_text and say(help_text), **linked(key, current, default)
    )
    return bool(current)


def _with(present: View, changes: Mapping[str, Any]) -> View:
    merged = present | {key: _texts(new) for key, new in changes.items()}
    return {key: texts for key, texts in merged.items() if texts}


def _texts(new: Any) -> list[str]:
    if new in (None, ""):
        return []
    values = new if isinstance(new, list | tuple) else [new]
    return [str(each).lower() if isinstance(each, bool) else str(each) for each in values]


def _said(arguments: dict[str, Any]) -> dict[str, Any]:
    texts = ("help", "placeholder")
    return arguments | {name: say(arguments[name]) for name in texts if arguments.get(name)}
