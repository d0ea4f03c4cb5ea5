"""Accuracy and uncertainty for kinds of user."""

import pandas as pd

from recunc_core.errors import RecuncError

MOST_SEGMENTS = 12


def by_segment(users: pd.DataFrame, attribute: "pd.Series[str] | pd.Series[float]") -> pd.DataFrame:
    """From a run's user table and an attribute indexed by user id. Numbers are cut in quarters."""
    scored = users[users["held_out"] > 0]
    values = attribute.reindex(scored["user"]).set_axis(scored.index)
    if values.isna().all():
        raise RecuncError(
            "No scored user has a value for that attribute. Check that the file uses the data's "
            "ids."
        )
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > MOST_SEGMENTS:
        quarters = values.groupby(pd.qcut(values, 4, duplicates="drop"))
        low, high = quarters.transform("min"), quarters.transform("max")
        names, order = low.map("{:g}".format) + " to " + high.map("{:g}".format), low
    elif pd.api.types.is_numeric_dtype(values):
        names, order = values.map("{:g}".format), values
    else:
        commonest = values.value_counts().index[:MOST_SEGMENTS]
        names = values.where(values.isin(commonest), "(other)")
        order = -names.map(names.value_counts())
    labelled = scored.assign(
        segment=names.where(values.notna(), "(not given)"), order=order.where(values.notna())
    )
    table = labelled.groupby("segment").agg(
        users=("user", "size"),
        hits=("hits", "mean"),
        ap=("ap", "mean"),
        ap_margin=("ap", "sem"),
        certainty=("certainty", "mean"),
        order=("order", "min"),
    )
    table["ap_margin"] *= 1.96
    return table.sort_values("order").drop(columns="order").reset_index()
