"""Reproducing a paper."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from recunc_core.api.loading import Data, load
from recunc_core.progress import Reporter, silent
from recunc_core.runs.executors import Compute
from recunc_core.runs.papers.comparison import KEYS, Claim, judge_claims, our_results
from recunc_core.runs.papers.grids import Grid, counterpart
from recunc_core.runs.papers.published import published
from recunc_core.store.studies import TRIALS


@dataclass(frozen=True)
class Reproduction:
    results: pd.DataFrame
    """Columns: model, estimator, measure, position, ours, published."""
    claims: pd.DataFrame
    caveat: str | None
    """Why the data is not the paper's own, where it is not."""


def reproduce(
    paper: str,
    data: Data,
    *,
    models: Sequence[str] = (),
    seeds: int | None = None,
    tune: bool = False,
    trials: int = TRIALS,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Reporter = silent,
) -> Reproduction:
    """Run a paper's grid under its protocol, and judge its claims."""
    from recunc_core.runs.papers.reproduce import run_grid  # keeps optuna out of the server

    dataset = load(data, progress=progress)
    grid = Grid.of(paper, dataset, models=models, seeds=seeds, tuned=tune)
    records = run_grid(dataset, grid, Compute.of(device, scheduler), trials, progress)
    name, caveat = counterpart(paper, dataset)
    theirs = published(paper)
    ours = our_results(records)
    results = ours[ours["measure"].isin(theirs["measure"])].rename(columns={"value": "ours"})
    theirs = theirs[theirs["dataset"] == name].rename(columns={"value": "published"})
    return Reproduction(
        results.merge(theirs[[*KEYS, "published"]], how="left", on=KEYS),
        pd.DataFrame(judge_claims(paper, records), columns=Claim._fields),
        caveat,
    )
