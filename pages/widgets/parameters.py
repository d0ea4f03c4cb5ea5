"""A widget for each field of a settings class. Ranges and help come from the field."""

from typing import Any, get_args

from pydantic.fields import FieldInfo

from pages.widgets import address

ACRONYMS = {"Kl": "KL"}


def parameter_label(name: str) -> str:
    return " ".join(ACRONYMS.get(word, word) for word in name.capitalize().split("_"))


def parameter(key: str, name: str, field: FieldInfo, default: Any = None) -> Any:
    label, default = parameter_label(name), field.default if default is None else default
    if field.annotation is bool:
        return address.toggle(label, key, default, field.description)
    if choices := get_args(field.annotation):
        labels = {choice: str(choice).capitalize() for choice in choices}
        return address.select(label, key, labels, field.description, default=default)
    if field.annotation is str:
        return address.text(label, key, placeholder=default, help=field.description) or default
    kind: type = int if field.annotation is int else float
    low, high = (
        next(
            (kind(getattr(rule, n)) for rule in field.metadata for n in names if hasattr(rule, n)),
            kind(end),
        )
        for names, end in ((("ge", "gt"), -1e9), (("le", "lt"), 1e9))
    )
    steps = {} if kind is int else {"step": float(f"{default / 10 or 0.01:.0e}"), "format": "%g"}
    return address.number(label, key, low, high, kind(default), help=field.description, **steps)
