"""Errors that are meant for the user to read."""

import errno
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

# Unicode keeps these two out of all text that is exchanged, so users' data does not hold them.
_MENTION = re.compile(r'\ufdd0(\["\w+", [ -~]*?\])\ufdd1')
_PASSWORD = re.compile(r"(\w\w:/+[^\s:/]*:)\S+@")

Choice = TypeVar("Choice", bound=str)

OUT_OF_MEMORY = "The machine ran out of memory. Use a lighter model, or less data."
_NO_MEMORY = re.compile(
    r"failed to map segment|cannot allocate|can't start new thread|out of memory|bad_alloc", re.I
)


class Option(NamedTuple):
    """An option by its Python keyword, with the value to give it where one is advised."""

    name: str
    value: Any = None


def option(name: str, value: Any = None) -> str:
    """Mention an option in a message. Each surface spells it: as a keyword, a flag or a control.

    The mention is part of the text, so it survives being stored or sent to another process.
    """
    return f"\ufdd0{json.dumps([name, value])}\ufdd1"


def as_keyword(option: Option) -> str:
    """Spell an option as a Python keyword."""
    return option.name if option.value is None else f"{option.name}={option.value!r}"


def worded(message: str, spell: Callable[[Option], str] = as_keyword) -> str:
    """Return the message with each mention of an option spelled out."""
    return _MENTION.sub(lambda found: spell(Option(*json.loads(found[1]))), message)


class RecuncError(Exception):
    """A problem the user can fix. The message gives the cause and the remedy."""

    def __init__(self, message: str | None) -> None:
        # A database's URL may be typed where a path belongs, and paths are quoted.
        super().__init__(message and _PASSWORD.sub(r"\1***@", message))

    @property
    def message(self) -> str:
        """The text with its options still unspelled, to store or to build another message from."""
        return super().__str__()

    @property
    def options(self) -> list[Option]:
        return [Option(*json.loads(found)) for found in _MENTION.findall(self.message)]

    def worded(self, spell: Callable[[Option], str]) -> str:
        return worded(self.message, spell)

    def __str__(self) -> str:
        return self.worded(as_keyword)


class TooLittleDataError(RecuncError):
    """The data cannot carry the request, so trying again will not help."""


def one_of(name: str, value: Choice, choices: Sequence[Choice]) -> Choice:
    """Return the option's value, or refuse it if it is not among the choices."""
    if value not in choices:
        raise RecuncError(
            f"{option(name)} cannot be {value!r}. Choose one of {', '.join(choices)}."
        )
    return value


def is_out_of_memory(error: BaseException | None) -> bool:
    """Return whether the error or a cause of it is a lack of memory, in any library's words."""
    if error is None:
        return False
    return (
        isinstance(error, MemoryError)
        or getattr(error, "errno", None) == errno.ENOMEM
        or (not isinstance(error, RecuncError) and bool(_NO_MEMORY.search(str(error))))
        or is_out_of_memory(error.__cause__ or error.__context__)
    )


@contextmanager
def readable_validation(*, options: bool = False) -> Iterator[None]:
    """Turn pydantic's report on a bad value into one sentence. The fields may be `options`."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        if options and name.isidentifier():
            name = option(name)
        reason = problem["msg"].removeprefix("Value error, ")
        reason = reason[0].lower() + reason[1:]
        raise RecuncError(f"{name} cannot be {problem['input']!r}: {reason}.") from None
