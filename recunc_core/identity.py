"""How stored things get their ids, and keep them as their descriptions grow."""

import hashlib
import json
from typing import Any, TypeVar

from pydantic import Field

Value = TypeVar("Value")

_SALT = 1  # part of every id that was ever given out


def content_key(*parts: object) -> str:
    """A short hash of JSON values."""
    text = json.dumps([_SALT, *parts], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def later(default: Value, **field: Any) -> Value:
    """A field added after a release. At its default it is left out of dumps, and so of ids.

    The default must be what the release did, and can never change: records that lack it get it.
    """
    declared: Value = Field(default, exclude_if=lambda value: value == default, **field)
    return declared
