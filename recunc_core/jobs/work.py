"""The kinds of work that can be queued."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, Field

from recunc_core.exporting.lists import final_arrays
from recunc_core.identity import content_key
from recunc_core.papers.grids import PAPERS, Grid
from recunc_core.papers.reproduce import run_grid
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.fitting import fit_missing, members_of
from recunc_core.pipeline.memory import require_room
from recunc_core.pipeline.run import load_or_make_run
from recunc_core.progress import Progress, Reporter
from recunc_core.run_parts import RunParts
from recunc_core.specs import RunSpec, StudySpec
from recunc_core.storage.datasets import Dataset, find_dataset
from recunc_core.storage.entries import Store
from recunc_core.storage.studies import TRIALS
from recunc_core.users.histories.scorer import scorer_of


class Work(BaseModel, frozen=True):
    """What a job does. Each kind has `dataset`, `title`, `check` and `perform`."""

    dataset_name: str = ""
    """Which dataset was chosen, where several have the same pairs."""

    @property
    def job_id(self) -> str:
        """An id that equal work shares, so that it is done once."""
        return content_key(self.model_dump(exclude={"dataset_name"}))


class SpecWork(Work, frozen=True):
    spec: RunSpec | StudySpec

    def dataset(self, store: Store) -> Dataset:
        return find_dataset(store, self.spec.split.data, self.spec.split.events, self.dataset_name)

    def check(self, dataset: Dataset) -> None:
        require_room(dataset, self.spec)


class RunWork(SpecWork, frozen=True):
    kind: Literal["run"] = "run"
    spec: RunSpec
    then: Literal["nothing", "final", "models", "scorer"] = "nothing"
    """After the run: make its lists to deploy, refit models that left the cache, or calibrate."""

    @property
    def title(self) -> str:
        purposes = {"final": "Lists to deploy: ", "scorer": "Chances for new histories: "}
        return purposes.get(self.then, "") + self.spec.label

    def perform(self, dataset: Dataset, compute: Compute, progress: Reporter) -> None:
        run, _ = load_or_make_run(dataset, self.spec, compute, progress)
        parts = RunParts(run, dataset)
        if self.then == "final":
            final_arrays(dataset, run, compute, progress)
        elif self.then == "models":
            fit_missing(members_of(dataset.store, self.spec, parts.split), compute, progress)
        elif self.then == "scorer":
            scorer_of(parts.members, None, progress)
        else:
            progress(Progress("Preparing the pages"))
            parts.prepare()


class TuneWork(SpecWork, frozen=True):
    kind: Literal["tune"] = "tune"
    spec: StudySpec
    trials: int = TRIALS
    minutes: float | None = None

    @property
    def title(self) -> str:
        return f"Tuning {self.spec.model_type.label}, {self.trials} trials"

    def perform(self, dataset: Dataset, compute: Compute, progress: Reporter) -> None:
        from recunc_core.pipeline.tuning import tune  # keeps optuna out of the server

        tune(dataset, self.spec, compute, self.trials, self.minutes, progress)


class ReproduceWork(Work, frozen=True):
    kind: Literal["reproduce"] = "reproduce"
    grid: Grid

    def dataset(self, store: Store) -> Dataset:
        return find_dataset(store, self.grid.data, name=self.dataset_name)

    @property
    def title(self) -> str:
        title = f"Reproducing {PAPERS[self.grid.paper].label}"
        return f"{title}, tuned" if self.grid.tuned else title

    def check(self, dataset: Dataset) -> None:
        for spec in self.grid.model_copy(update={"tuned": False}).specs(dataset):
            require_room(dataset, spec)

    def perform(self, dataset: Dataset, compute: Compute, progress: Reporter) -> None:
        run_grid(dataset, self.grid, compute, progress=progress)


AnyWork: TypeAlias = Annotated[RunWork | TuneWork | ReproduceWork, Field(discriminator="kind")]
