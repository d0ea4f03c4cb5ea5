"""A user in a sentence or two. These hold text from the data."""

import pandas as pd

from recunc_core.present.numbers import day, series
from recunc_core.present.wording import Wording

EXAMPLES = 3


def portrait(label: str, history: pd.DataFrame, say: Wording) -> str:
    """From their events, the latest first; or from their items, where there are no times."""
    if history.empty:
        return say("Nothing is known about user {}.", label)
    who = say("User {}", label)
    if "time" in history:
        first, last = (
            day(time.normalize().value // 1000) for time in history["time"].iloc[[-1, 0]]
        )
        usual = history["title"].value_counts(sort=False).nlargest(EXAMPLES).index
        return f"{who}, seen from {first} to {last}. Most often: {'; '.join(usual)}."
    taste = ""
    if "genres" in history:
        genres = history["genres"].str.split(", ").explode().loc[lambda each: each != ""]
        taste = f", mostly into {series(list(genres.value_counts().index[:EXAMPLES]))}" * bool(
            len(genres)
        )
    is_rated = "rating" in history
    items = (history.nlargest(EXAMPLES, "rating") if is_rated else history[:EXAMPLES])["item"]
    return f"{who}{taste}. {'Rated highest' if is_rated else 'Has'}: {'; '.join(items)}."
