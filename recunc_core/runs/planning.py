"""From a request to its specification: checked against the data, with the defaults filled in."""

from collections.abc import Mapping, Sequence
from typing import Any

from recunc_core.data.events import REPEATED
from recunc_core.data.kinds import chosen_kinds
from recunc_core.data.splits import PROTOCOLS
from recunc_core.errors import RecuncError, readable_validation
from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.runs.methods import Configured, estimator_named, model_named
from recunc_core.specs import RunSpec, Sampling, SplitSpec, StudySpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.splits import given_protocols


def plan_split(
    dataset: Dataset,
    protocol: str | None = None,
    seed: int = 0,
    *,
    target: str | Sequence[str] | None = None,
) -> SplitSpec:
    protocol = protocol or "holdout"
    if protocol not in PROTOCOLS and protocol not in given_protocols(dataset):
        raise RecuncError(
            f"There is no protocol '{protocol}'. Choose one of {', '.join(PROTOCOLS)}."
        )
    kinds = chosen_kinds(target, dataset.kinds) if target else dataset.target
    rated_again = protocol == "temporal" and dataset.has_ratings and REPEATED in dataset.dropped
    reads_events = kinds or (rated_again and dataset.log)
    with readable_validation(options=True):
        return SplitSpec(
            data=dataset.fingerprint,
            protocol=protocol,
            seed=seed,
            events=dataset.require_log().fingerprint if reads_events else None,
            target=kinds,
        )


def plan_run(
    dataset: Dataset,
    split: SplitSpec,
    model: str,
    estimator: str,
    params: Mapping[str, Any] | None = None,
    *,
    k: int = USUAL_K,
    seed: int | None = None,
) -> RunSpec:
    """`seed` is the model's, and by default the split's."""
    params = dict(params or {})
    asked = {name: params.pop(name) for name in Sampling.model_fields if name in params}
    configured, judge = Configured.of(dataset, model, params), estimator_named(estimator)
    sampling = configured.sampling(judge, asked)
    with readable_validation(options=True):
        return RunSpec(
            **_fitting(configured, split, seed),
            estimator=estimator,
            estimator_revision=judge.revision,
            sampling=sampling,
            k=k,
        )


def plan_study(
    dataset: Dataset,
    split: SplitSpec,
    model: str,
    params: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
) -> StudySpec:
    """`params` are held fixed."""
    params = params or {}
    if not (searched := [name for name in model_named(model).search_space if name not in params]):
        raise RecuncError(f"The model {model} has no parameter left to tune. Choose another.")
    configured = Configured.of(dataset, model, params)
    with readable_validation(options=True):
        return StudySpec(**_fitting(configured, split, seed), searched=searched)


def _fitting(configured: Configured, split: SplitSpec, seed: int | None) -> dict[str, Any]:
    return {
        "split": split,
        "model": configured.model.name,
        "settings": configured.settings.model_dump(),
        "model_seed": None if seed == split.seed else seed,
        "model_revision": configured.model.revision,
    }
