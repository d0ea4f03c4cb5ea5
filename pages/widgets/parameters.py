"""A widget for each field of a settings class. Ranges and help come from the field."""

from typing import Any, get_args

import streamlit as st
from pydantic.fields import FieldInfo

from pages.widgets.links import keep_in_url, linked_select

ACRONYMS = {"Kl": "KL"}


def parameter_label(name: str) -> str:
    return " ".join(ACRONYMS.get(word, word) for word in name.capitalize().split("_"))


def parameter(key: str, name: str, field: FieldInfo, default: Any = None) -> Any:
    label, default = parameter_label(name), field.default if default is None else default
    if choices := get_args(field.annotation):
        return linked_select(label, key, {c: c.capitalize() for c in choices}, field.description)
    if st.session_state.get(key, default) != default:
        keep_in_url(key, str(st.session_state[key]))
    shared: dict[str, Any] = {"key": key, "help": field.description, "bind": "query-params"}
    number: type = int if field.annotation is int else float
    low, high = (
        next(number(getattr(rule, n)) for rule in field.metadata for n in names if hasattr(rule, n))
        for names in (("ge", "gt"), ("le", "lt"))
    )
    if number is int:
        return st.number_input(label, low, high, default, **shared)
    step = float(f"{default / 10 or 0.01:.0e}")
    return st.number_input(label, low, high, float(default), step, "%g", **shared)
