"""Running a paper's grid. Everything that finishes is cached, so starting again resumes."""

from recunc_core.progress import Progress, Reporter, silent
from recunc_core.runs.executors import Compute
from recunc_core.runs.members import fit_missing, members_of
from recunc_core.runs.papers.grids import Grid
from recunc_core.runs.pipeline import open_split, require_room, run
from recunc_core.runs.tuning import tune
from recunc_core.specs import RunSpec
from recunc_core.store.runs import RunRecord, has_run
from recunc_core.store.studies import TRIALS


def run_grid(
    grid: Grid, compute: Compute, trials: int = TRIALS, report: Reporter = silent
) -> list[RunRecord]:
    specs = grid.specs(lambda study: tune(study, compute, trials, report=report))
    missing = [spec for spec in specs if not has_run(spec)]
    for spec in missing:
        require_room(spec)
    if compute.scheduler:
        _fit_together(missing, compute, report)
    records = []
    for number, spec in enumerate(specs, 1):

        def tell(
            progress: Progress, name: str = f"{spec.model}, run {number} of {len(specs)}"
        ) -> None:
            report(progress._replace(stage=f"{progress.stage} ({name})"))

        records.append(run(spec, compute, tell)[0].record)
    return records


def _fit_together(specs: list[RunSpec], compute: Compute, report: Reporter) -> None:
    """Hand a cluster all of the grid's models at once, where run by run would leave it idle."""
    splits = {split: open_split(split) for split in {spec.split for spec in specs}}
    members = [member for spec in specs for member in members_of(spec, splits[spec.split])]
    fit_missing(members, compute, report)
