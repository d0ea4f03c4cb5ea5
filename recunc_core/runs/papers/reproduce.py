"""Running a paper's grid. Everything that finishes is cached, so starting again resumes."""

from recunc_core.progress import Progress, Reporter, silent
from recunc_core.runs.executors import Compute
from recunc_core.runs.members import fit_missing, members_of
from recunc_core.runs.memory import require_room
from recunc_core.runs.papers.grids import Grid
from recunc_core.runs.pipeline import run
from recunc_core.runs.tuning import tune
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import RunRecord, has_run
from recunc_core.store.splits import open_split
from recunc_core.store.studies import TRIALS


def run_grid(
    dataset: Dataset, grid: Grid, compute: Compute, trials: int = TRIALS, tell: Reporter = silent
) -> list[RunRecord]:
    specs = grid.specs(dataset, lambda study: tune(dataset, study, compute, trials, tell=tell))
    missing = [spec for spec in specs if not has_run(dataset.store, spec)]
    for spec in missing:
        require_room(dataset, spec)
    if compute.scheduler:
        _fit_together(dataset, missing, compute, tell)
    records = []
    for number, spec in enumerate(specs, 1):

        def tell_which(
            progress: Progress, name: str = f"{spec.model}, run {number} of {len(specs)}"
        ) -> None:
            tell(progress._replace(stage=f"{progress.stage} ({name})"))

        records.append(run(dataset, spec, compute, tell_which)[0].record)
    return records


def _fit_together(dataset: Dataset, specs: list[RunSpec], compute: Compute, tell: Reporter) -> None:
    """Hand a cluster all of the grid's models at once, where run by run would leave it idle."""
    splits = {split: open_split(dataset, split) for split in {spec.split for spec in specs}}
    members = [
        member for spec in specs for member in members_of(dataset.store, spec, splits[spec.split])
    ]
    fit_missing(members, compute, tell)
