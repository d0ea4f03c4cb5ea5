"""Independent random streams from a run's one seed."""

import zlib

import numpy as np


def random_for(purpose: str, seed: int, *more: int) -> np.random.Generator:
    """A generator that no other purpose shares, so one step's draws never shift another's."""
    return np.random.default_rng([zlib.crc32(purpose.encode()), seed, *more])


def seed_for(purpose: str, seed: int, *more: int) -> int:
    return int(random_for(purpose, seed, *more).integers(2**31 - 1))
