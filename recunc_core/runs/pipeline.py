"""`run(spec)`: the one way that the dashboard, the command line and the API get a run."""

from contextlib import suppress

from recunc_core.progress import Progress, Reporter, silent
from recunc_core.runs.backtest import backtest
from recunc_core.runs.executors import Compute
from recunc_core.runs.memory import require_room
from recunc_core.runs.one_split import evaluate, held_out_counts
from recunc_core.runs.schedule import Schedule
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset, named_entry
from recunc_core.store.entries import DamagedEntryError
from recunc_core.store.inventory import delete_dataset
from recunc_core.store.runs import Run, load_run, run_entry, save_run
from recunc_core.store.splits import open_split

PLENTY = 500_000


def run(
    dataset: Dataset, spec: RunSpec, compute: Compute, tell: Reporter = silent
) -> tuple[Run, bool]:
    """The run, and whether it came from the cache. Equal requests wait for the first."""
    store = dataset.store
    with suppress(DamagedEntryError):
        return load_run(store, spec), True
    with store.locked(f"run-{spec.run_id}"):
        with suppress(DamagedEntryError):
            return load_run(store, spec), True
        if run_entry(store, spec).exists():
            tell(Progress("The stored run is damaged and will be rebuilt", is_warning=True))
        require_room(dataset, spec)
        try:
            built = (backtest if spec.split.rolling else evaluate)(dataset, spec, compute, tell)
            tell(Progress("Saving"))
            save_run(store, built)
            return load_run(store, spec), False
        finally:
            if not named_entry(store, dataset.name):  # it was deleted meanwhile
                delete_dataset(dataset.entry)


def require_enough(dataset: Dataset, spec: RunSpec) -> None:
    """Refuse in moments what training would refuse. Plenty of data is enough, and slow to split."""
    if dataset.interactions > PLENTY:
        return
    if spec.split.rolling:
        Schedule.of(dataset, spec).require_workable()
    else:
        held_out_counts(spec, open_split(dataset, spec.split))
