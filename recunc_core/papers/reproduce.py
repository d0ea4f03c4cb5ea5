"""Running a paper's grid. Everything that finishes is cached, so starting again resumes."""

from dataclasses import dataclass

import pandas as pd

from recunc_core.papers.comparison import KEYS, Claim, judge_claims, our_results
from recunc_core.papers.grids import Grid, counterpart, published
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.fitting import fit_missing, members_of
from recunc_core.pipeline.memory import require_room
from recunc_core.pipeline.run import load_or_make_run
from recunc_core.progress import Reporter, silent
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.outside import open_split
from recunc_core.storage.runs import RunRecord, has_run
from recunc_core.storage.studies import TRIALS


@dataclass(frozen=True)
class Reproduction:
    """Our results for one paper, beside the published ones."""

    results: pd.DataFrame
    """Columns: model, estimator, measure, position, ours, published."""
    claims: pd.DataFrame
    """Columns: claim, method, outcome, evidence."""
    caveat: str | None
    """Why the data is not the paper's own, where it is not."""


def run_grid(
    dataset: Dataset,
    grid: Grid,
    compute: Compute,
    trials: int = TRIALS,
    progress: Reporter = silent,
) -> list[RunRecord]:
    """Make those of the grid's runs that are not stored yet, and return the records of all."""
    from recunc_core.pipeline.tuning import tune  # keeps optuna out of the server

    specs = grid.specs(
        dataset, lambda study: tune(dataset, study, compute, trials, progress=progress)
    )
    missing = [spec for spec in specs if not has_run(dataset.store, spec)]
    for spec in missing:
        require_room(dataset, spec)
    if compute.scheduler:
        _fit_together(dataset, missing, compute, progress)
    records = []
    for number, spec in enumerate(specs, 1):
        labelled = _labelled(progress, f"{spec.model}, run {number} of {len(specs)}")
        run, _ = load_or_make_run(dataset, spec, compute, labelled)
        records.append(run.record)
    return records


def reproduction_of(paper: str, dataset: Dataset, records: list[RunRecord]) -> Reproduction:
    """Set the runs' results beside the published ones, and judge the paper's claims."""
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


def _fit_together(
    dataset: Dataset, specs: list[RunSpec], compute: Compute, progress: Reporter
) -> None:
    """Hand a cluster all of the grid's models at once, where run by run would leave it idle."""
    splits = {split: open_split(dataset, split) for split in {spec.split for spec in specs}}
    members = [
        member for spec in specs for member in members_of(dataset.store, spec, splits[spec.split])
    ]
    fit_missing(members, compute, progress)


def _labelled(progress: Reporter, label: str) -> Reporter:
    return lambda step: progress(step._replace(stage=f"{step.stage} ({label})"))
