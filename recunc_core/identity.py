"""Repeatable identities: the ids of stored things, and the seeds of random streams."""

import hashlib
import json
import zlib
from typing import Any, TypeVar

import numpy as np
from pydantic import Field

Value = TypeVar("Value")

_SALT = 1  # part of every id that was ever given out


def content_key(*parts: object) -> str:
    """Return a short hash of JSON values."""
    text = json.dumps([_SALT, *parts], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def later(default: Value, **field: Any) -> Value:
    """Declare a field added after a release. At its default it is left out of dumps and ids.

    The default must be what the release did, and can never change: records that lack it get it.
    """
    declared: Value = Field(default, exclude_if=lambda value: value == default, **field)
    return declared


def random_for(purpose: str, seed: int, *more: int) -> np.random.Generator:
    """Return a generator for this purpose alone, so that one step's draws never shift another's."""
    return np.random.default_rng([zlib.crc32(purpose.encode()), seed, *more])


def seed_for(purpose: str, seed: int, *more: int) -> int:
    return int(random_for(purpose, seed, *more).integers(2**31 - 1))
