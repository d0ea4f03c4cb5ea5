"""Which runs the dashboard makes unasked, and which it offers to make."""

from collections.abc import Sequence

from recunc_core.jobs.queue import jobs_folder, submit
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.planning import ConfiguredModel, plan_run, plan_split
from recunc_core.pipeline.request import RunRequest
from recunc_core.present.verdicts import other_tests
from recunc_core.specs import RunSpec, footings
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import Store
from recunc_core.storage.importing import open_dataset
from recunc_core.storage.runs import FOLDER, RunRecord, has_run

REFERENCES = [("itemknn", "eigenvalue"), ("puresvd", "eigenvalue"), ("mf", "ensemble")]
FORECASTERS = [(model, "calibrated") for model in ("blend", "recent-knn", "itemknn")]
DEMO = [("itemknn", name) for name in ("calibrated", "user-support", "item-support", "score")]


def queue_demo(store: Store) -> bool:
    """On a cache where nothing was ever run, queue runs on the sample. Return whether it did."""
    if jobs_folder(store).exists() or store.entries(FOLDER):
        return False
    sample = open_dataset(store, "sample")
    for model, estimator in DEMO + REFERENCES:
        submit(store, RunWork(spec=plan_run(sample, plan_split(sample), model, estimator)))
    return True


def missing_methods(dataset: Dataset, chosen: RunSpec) -> list[RunSpec]:
    """Return the chosen model's other estimators and some quick methods, if not yet run."""
    suitable = ConfiguredModel.of(dataset, chosen.model, chosen.settings).estimators_for(
        chosen.split
    )
    methods = [(chosen.model, estimator, chosen.settings) for estimator in suitable]
    references = FORECASTERS if chosen.split.rolling else REFERENCES
    methods += [(m, estimator, {}) for m, estimator in references if m != chosen.model]
    specs = [
        plan_run(dataset, chosen.split, *method, k=chosen.k, seed=chosen.seed) for method in methods
    ]
    missing = [spec for spec in specs if not has_run(dataset.store, spec)]
    return sorted(missing, key=lambda spec: (spec.model_type.effort, spec.samples))


def missing_footings(dataset: Dataset, records: Sequence[RunRecord]) -> list[RunSpec]:
    """Return the built-in methods' runs under both of FOOTINGS, if not yet made."""
    specs = [
        record.spec.model_copy(update={"split": split}).revised(dataset.genres_key)
        for record in records
        if _is_built_in(record.spec)
        for split in footings(record.spec.split)
    ]
    return [spec for spec in specs if not has_run(dataset.store, spec)]


def missing_tests(dataset: Dataset, record: RunRecord) -> list[RunSpec]:
    """Return the method's runs under the protocols that its verdict has not been put to."""
    if record.forecast or not _is_built_in(record.spec):
        return []
    request = RunRequest.behind(record.spec)
    untried = [protocol for protocol, run in other_tests(record, dataset).items() if not run]
    return [request.with_changes(protocol=protocol).plan(dataset) for protocol in untried]


def _is_built_in(spec: RunSpec) -> bool:
    return not (spec.model_settings.lists_key or spec.sampling.estimate)
