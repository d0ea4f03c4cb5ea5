"""Errors that are meant for the user to read."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class RecuncError(Exception):
    """A problem the user can fix. The message gives the cause and the remedy."""


@contextmanager
def readable_validation() -> Iterator[None]:
    """Turn pydantic's report on a bad value into one sentence."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        reason = problem["msg"].removeprefix("Value error, ")
        reason = reason[0].lower() + reason[1:]
        raise RecuncError(f"{name} cannot be {problem['input']!r}: {reason}.") from None
