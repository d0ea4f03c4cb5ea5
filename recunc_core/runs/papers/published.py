"""The papers' own results.

published.csv holds the numbers of Coscrato and Bridge's Figures 1 and 2, read to three decimals
from the vector plots in the first author's repository (vcoscrato/uncertain), and of Tables 2 to 4
of Bernardis, Ferrari Dacrema and Cremonesi. Rating-variance correlations have their sign turned,
so that positive always means that an estimator works.
"""

from functools import cache
from importlib.resources import files

import pandas as pd


@cache
def _all_results() -> pd.DataFrame:
    with (files(__package__) / "published.csv").open() as file:
        return pd.read_csv(file, keep_default_na=False)


def published(paper: str) -> pd.DataFrame:
    """Columns: dataset, model, estimator (empty for none), measure, position (K or bin), value."""
    results = _all_results()
    return results[results["source"].str.startswith(paper)].drop(columns="source")
