"""A log's times are those on the shop's clock, so every day has 24 hours and starts at midnight."""

import numpy as np
import pandas as pd

from recunc_core.arrays import Array

UTC = "UTC"


def on_clock(times: Array, shown_in: str, wanted: str) -> Array:
    """What the clocks of one zone showed when those of another showed these microseconds."""
    if shown_in == wanted:
        return times
    # The hour that autumn repeats is taken as its first pass.
    moments = pd.DatetimeIndex(times.astype("datetime64[us]")).tz_localize(
        shown_in, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward"
    )
    return moments.tz_convert(wanted).tz_localize(None).to_numpy("datetime64[us]").view("int64")
