"""Sets of runs that are queued together."""

from recunc_core.jobs.queue import submit
from recunc_core.jobs.requests import RunRequest
from recunc_core.jobs.state import jobs_folder
from recunc_core.runs.methods import Configured
from recunc_core.runs.planning import plan_run, plan_split
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Store
from recunc_core.store.importing import open_dataset
from recunc_core.store.runs import FOLDER, has_run

OPENING = ("itemknn", "calibrated")
REFERENCES = [("itemknn", "eigenvalue"), ("puresvd", "eigenvalue"), ("mf", "ensemble")]
FORECASTERS = [(model, "calibrated") for model in ("blend", "recent-knn", "itemknn")]
DEMO = [
    OPENING,
    *(("itemknn", estimator) for estimator in ("user-support", "item-support", "score")),
    *REFERENCES,
]


def queue_demo(store: Store) -> None:
    """On a cache where nothing was ever run, give the first visitor something to look at."""
    if jobs_folder(store).exists() or store.entries(FOLDER):
        return
    sample = open_dataset(store, "sample")
    for model, estimator in DEMO:
        submit(store, RunRequest(spec=plan_run(sample, plan_split(sample), model, estimator)))


def missing_methods(dataset: Dataset, chosen: RunSpec) -> list[RunSpec]:
    """Every estimator of the chosen model, and the papers' quick methods, on the same split."""
    suitable = Configured.of(dataset, chosen.model, chosen.settings).estimators
    methods = [(chosen.model, estimator, chosen.settings) for estimator in suitable]
    references = FORECASTERS if chosen.split.rolling else REFERENCES
    methods += [(m, estimator, {}) for m, estimator in references if m != chosen.model]
    specs = [
        plan_run(dataset, chosen.split, *method, k=chosen.k, seed=chosen.seed) for method in methods
    ]
    missing = [spec for spec in specs if not has_run(dataset.store, spec)]
    return sorted(missing, key=lambda spec: (spec.model_type.effort, spec.samples))
