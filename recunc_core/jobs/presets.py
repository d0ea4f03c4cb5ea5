"""Sets of runs that are queued together."""

from recunc_core.jobs.queue import submit
from recunc_core.jobs.requests import RunRequest
from recunc_core.jobs.state import jobs_folder
from recunc_core.models.registry import MODELS
from recunc_core.runs.methods import suitable_estimators
from recunc_core.specs import RunSpec, SplitSpec
from recunc_core.store.datasets import Dataset, open_dataset
from recunc_core.store.entries import Entry
from recunc_core.store.runs import SHELF, has_run

OPENING = ("itemknn", "calibrated")
REFERENCES = [("itemknn", "eigenvalue"), ("puresvd", "eigenvalue"), ("mf", "ensemble")]
DEMO = [
    OPENING,
    *(("itemknn", estimator) for estimator in ("user-support", "item-support", "score")),
    *REFERENCES,
]


def queue_demo() -> None:
    """On a cache where nothing was ever run, give the first visitor something to look at."""
    if jobs_folder().exists() or Entry.all_on(SHELF):
        return
    split = SplitSpec.of(open_dataset("sample"))
    for model, estimator in DEMO:
        submit(RunRequest(spec=RunSpec.of(split, model, estimator)))


def missing_methods(dataset: Dataset, chosen: RunSpec) -> list[RunSpec]:
    """Every estimator of the chosen model, and the papers' quick methods, on the same split."""
    suitable = suitable_estimators(
        chosen.model, chosen.model_settings, has_ratings=dataset.has_ratings
    )
    settings = chosen.model_settings.model_dump()
    methods = [(chosen.model, estimator, settings) for estimator in suitable]
    methods += [(m, estimator, {}) for m, estimator in REFERENCES if m != chosen.model]
    specs = [RunSpec.of(chosen.split, *method) for method in methods]
    missing = [spec for spec in specs if not has_run(spec)]
    return sorted(missing, key=lambda spec: (MODELS[spec.model].effort, spec.voters))
