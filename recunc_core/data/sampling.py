"""The users who stand for everybody in the past windows of a large log."""

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.history import History
from recunc_core.data.windows import TRAINING_WINDOWS

SMALLEST, DOUBLINGS = 15_000, 3
FEWEST_BUYERS = 1_500
"""A sample is doubled until about so many of it buy in a horizon."""


def lots_of(user_ids: "pd.Index[str]") -> Array:
    """From the id alone, so that much the same users are drawn in every window and every week."""
    return pd.util.hash_array(
        user_ids.to_numpy(object), hash_key="backtest samples", categorize=False
    )


def sample_size(history: History) -> int | None:
    """None where a sample would be half of the recipients or more."""
    size, recipients = SMALLEST, np.count_nonzero(history.recipients)
    if recipients <= 2 * size:
        return None
    since = history.start - TRAINING_WINDOWS * history.horizon
    lately = history.rules.hits_among(history.known.between(since, history.start))
    assert lately.times is not None
    came = np.zeros((lately.shape[0], TRAINING_WINDOWS), bool)
    came[lately.users, (lately.times - since) // history.horizon] = True
    share = came.sum() / max(came.any(axis=0).sum(), 1) / recipients
    while size * share < FEWEST_BUYERS and size < SMALLEST << DOUBLINGS:
        size *= 2
    return size if recipients > 2 * size else None
