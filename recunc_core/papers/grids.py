"""The two papers: which runs make up each, and what it published."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel, Field

from recunc_core.data.reading.catalogue import CATALOGUE
from recunc_core.errors import RecuncError, readable_validation
from recunc_core.pipeline.planning import ConfiguredModel, plan_run, plan_split, plan_study
from recunc_core.specs import RunSpec, StudySpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.studies import StudyResult, read_study

SIZE_TOLERANCE = 0.05  # a copy this near in size counts as the paper's own dataset


@dataclass(frozen=True)
class Paper:
    """A paper's experiment."""

    name: str
    label: str
    citation: str
    protocol: str
    seeds: int
    methods: dict[str, tuple[str, ...]]
    """Each model's estimators."""
    uses_ratings: bool = False


SUPPORTS = ("user-support", "item-support")
INDICES = ("eigenvalue", "user-support", "rating-variance")
COSCRATO_BRIDGE = Paper(
    "coscrato-bridge",
    "Coscrato and Bridge",
    "Victor Coscrato and Derek Bridge, Recommendation Uncertainty in Implicit Feedback "
    "Recommender Systems",
    "holdout",
    seeds=1,
    methods={
        "mf": (*SUPPORTS, "ensemble"),
        "mlp": (*SUPPORTS, "mc-dropout", "ensemble"),
        "bayesian-mlp": ("posterior",),
    },
)
BERNARDIS = Paper(
    "bernardis",
    "Bernardis, Ferrari Dacrema and Cremonesi",
    "Cesare Bernardis, Maurizio Ferrari Dacrema and Paolo Cremonesi, Estimating Confidence of "
    "Individual User Predictions in Item-based Recommender Systems, UMAP 2019",
    "leave-one-out",
    seeds=5,
    methods={"itemknn": INDICES, "puresvd": INDICES},
    uses_ratings=True,
)
PAPERS = {paper.name: paper for paper in (COSCRATO_BRIDGE, BERNARDIS)}


class Grid(BaseModel, frozen=True):
    """One paper's runs on one dataset."""

    paper: str
    data: str
    models: list[str]
    seeds: int = Field(ge=1, le=100)
    tuned: bool = False

    @classmethod
    def of(
        cls,
        paper: str,
        dataset: Dataset,
        *,
        models: Sequence[str] = (),
        seeds: int | None = None,
        tuned: bool = False,
    ) -> Self:
        """Check a request. The models and the seeds default to the paper's own."""
        if paper not in PAPERS:
            raise RecuncError(f"There is no paper '{paper}'. Choose {' or '.join(PAPERS)}.")
        own = list(PAPERS[paper].methods)
        for model in models:
            if model not in own:
                raise RecuncError(f"That paper has no {model}. Choose among {', '.join(own)}.")
        with readable_validation():
            return cls(
                paper=paper,
                data=dataset.fingerprint,
                models=[model for model in own if model in models or not models],
                seeds=PAPERS[paper].seeds if seeds is None else seeds,
                tuned=tuned,
            )

    def specs(
        self, dataset: Dataset, study: Callable[[StudySpec], StudyResult] | None = None
    ) -> list[RunSpec]:
        """Return the runs. A tuned grid gets its settings from `study`, and omits any with none."""
        paper = PAPERS[self.paper]
        study = study or partial(read_study, dataset.store)
        fixed = {"feedback": "ratings"} if paper.uses_ratings and dataset.has_ratings else {}
        specs = []
        for model in self.models:
            for seed in range(self.seeds):
                split = plan_split(dataset, paper.protocol, seed)
                params: dict[str, Any] | None = fixed
                if self.tuned:
                    params = study(plan_study(dataset, split, model, fixed)).best_params
                if params is None:
                    continue
                suitable = ConfiguredModel.of(dataset, model, params).estimators
                specs += [
                    plan_run(dataset, split, model, estimator, params)
                    for estimator in paper.methods[model]
                    if estimator in suitable
                ]
        return specs


def published(paper: str) -> pd.DataFrame:
    """Return the paper's own figures.

    Columns: dataset, model, estimator (empty for none), measure, position (K or bin), value.
    """
    with (files(__package__) / "published.csv").open() as file:
        results = pd.read_csv(file, keep_default_na=False)
    return results[results["source"].str.startswith(paper)].drop(columns="source")


def counterpart(paper: str, dataset: Dataset) -> tuple[str | None, str | None]:
    """Return the paper's dataset that this one is, if any, and a warning if it is not quite."""
    if not dataset.catalogue or dataset.catalogue not in set(published(paper)["dataset"]):
        return None, "This is not one of the paper's datasets: compare patterns, not values."
    entry = CATALOGUE[dataset.catalogue]
    users, _, interactions = entry.size
    sizes = (dataset.users, users), (dataset.interactions, interactions)
    if not dataset.filtered and all(abs(own / full - 1) <= SIZE_TOLERANCE for own, full in sizes):
        return dataset.catalogue, None
    return dataset.catalogue, (
        f"This is not the paper's own copy of {entry.label}: it has {dataset.users:,} users and "
        f"{dataset.interactions:,} interactions, against {users:,} and "
        f"{interactions:,}."
    )
