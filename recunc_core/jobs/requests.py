"""The kinds of work that can be queued."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, Field

from recunc_core.models.registry import MODELS
from recunc_core.progress import Reporter
from recunc_core.runs.executors import Compute
from recunc_core.runs.members import fit_missing, members_of
from recunc_core.runs.memory import require_memory
from recunc_core.runs.papers.grids import PAPERS, Grid
from recunc_core.runs.pipeline import open_split, require_room, run
from recunc_core.serving.final import final_listing
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import find_dataset
from recunc_core.store.entries import content_key
from recunc_core.store.studies import TRIALS, StudySpec


class Work(BaseModel, frozen=True):
    @property
    def job_id(self) -> str:
        """Equal requests share one job."""
        return content_key(self.model_dump())


class RunRequest(Work, frozen=True):
    kind: Literal["run"] = "run"
    spec: RunSpec
    then: Literal["nothing", "final", "models"] = "nothing"
    """After the run: make its lists to deploy, or refit models that have left the cache."""

    @property
    def data(self) -> str:
        return self.spec.split.data

    @property
    def title(self) -> str:
        return f"Lists to deploy: {self.spec.label}" if self.then == "final" else self.spec.label

    def check(self) -> None:
        require_room(self.spec)

    def perform(self, compute: Compute, report: Reporter) -> None:
        result, _ = run(self.spec, compute, report)
        if self.then == "final":
            final_listing(result, compute, report)
        elif self.then == "models":
            fit_missing(members_of(self.spec, open_split(self.spec.split)), compute, report)


class TuneRequest(Work, frozen=True):
    kind: Literal["tune"] = "tune"
    spec: StudySpec
    trials: int = TRIALS
    minutes: float | None = None

    @property
    def data(self) -> str:
        return self.spec.split.data

    @property
    def title(self) -> str:
        return f"Tuning {MODELS[self.spec.model].label}, {self.trials} trials"

    def check(self) -> None:
        model = MODELS[self.spec.model]
        require_memory(find_dataset(self.data), model, model.settings_type(**self.spec.settings))

    def perform(self, compute: Compute, report: Reporter) -> None:
        from recunc_core.runs.tuning import tune  # keeps optuna out of the server

        tune(self.spec, compute, self.trials, self.minutes, report)


class ReproduceRequest(Work, frozen=True):
    kind: Literal["reproduce"] = "reproduce"
    grid: Grid

    @property
    def data(self) -> str:
        return self.grid.data

    @property
    def title(self) -> str:
        return f"Reproducing {PAPERS[self.grid.paper].label}" + ", tuned" * self.grid.tuned

    def check(self) -> None:
        for spec in self.grid.model_copy(update={"tuned": False}).specs():
            require_room(spec)

    def perform(self, compute: Compute, report: Reporter) -> None:
        from recunc_core.runs.papers.reproduce import run_grid  # keeps optuna out of the server

        run_grid(self.grid, compute, report=report)


Request: TypeAlias = Annotated[
    RunRequest | TuneRequest | ReproduceRequest, Field(discriminator="kind")
]
