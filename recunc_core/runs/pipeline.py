"""`run(spec)`: the one way that the dashboard, the command line and the API get a run."""

from contextlib import suppress

from recunc_core.progress import Progress, Reporter, silent
from recunc_core.runs.executors import Compute
from recunc_core.runs.memory import require_room
from recunc_core.runs.one_split import evaluate
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import DamagedEntryError
from recunc_core.store.runs import Run, load_run, run_entry, save_run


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
        built = evaluate(dataset, spec, compute, tell)
        tell(Progress("Saving"))
        save_run(store, built)
        return load_run(store, spec), False
