"""Repeatable identities: the ids of stored things, and the seeds of random streams."""

import hashlib
import json
import zlib
from typing import Any, TypeVar

import numpy as np
from pydantic import Field

from recunc_core.arrays import Array

Value = TypeVar("Value")

_SALT = 1  # part of every id that was ever given out

FEWEST_MISSES = 500
MISSES_PER_HIT = 20
"""Where hits are few, further misses cost time and teach next to nothing."""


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


def balanced_sample(
    hits: Array, most_hits: int, most_misses: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Return the places of some hits and some misses, and how many places each stands for."""
    most_misses = min(most_misses, max(MISSES_PER_HIT * int(hits.sum()), FEWEST_MISSES))
    chosen, weights = [], []
    for places, most in ((np.flatnonzero(hits), most_hits), (np.flatnonzero(~hits), most_misses)):
        kept = places
        if len(places) > most:
            kept = np.sort(random.choice(places, most, replace=False))
        chosen.append(kept)
        weights.append(np.full(len(kept), len(places) / max(len(kept), 1)))
    return np.concatenate(chosen), np.concatenate(weights)
