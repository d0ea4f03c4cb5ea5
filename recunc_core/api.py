"""The Python API. docs/reference.md describes it; the command line is a thin layer over it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from recunc_core.arrays import entry_rows
from recunc_core.data.interactions import Interactions
from recunc_core.data.kinds import chosen_kinds
from recunc_core.data.splits import TEST, TRAIN, VALIDATION
from recunc_core.errors import RecuncError, option, readable_validation
from recunc_core.evaluation.metrics import AP_VARIANTS, USUAL_K, APVariant
from recunc_core.models.external import External
from recunc_core.present.words import accuracy_sentence, scored_caveat, trust_sentence
from recunc_core.progress import Reporter, silent
from recunc_core.reading.options import ReadOptions
from recunc_core.runs import pipeline
from recunc_core.runs.executors import Compute
from recunc_core.runs.papers.comparison import KEYS, Claim, judge_claims, our_results
from recunc_core.runs.papers.grids import Grid, counterpart
from recunc_core.runs.papers.published import published
from recunc_core.runs.planning import plan_run, plan_split, plan_study
from recunc_core.serving.final import export_table, final_listing, promised_threshold
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Store
from recunc_core.store.importing import open_dataset
from recunc_core.store.lists import import_lists
from recunc_core.store.runs import Run, comparable_records
from recunc_core.store.splits import import_heldout, open_split
from recunc_core.store.studies import TRIALS, StudyResult
from recunc_core.uncertainty.promise import WITHHOLD, Withhold

Table: TypeAlias = str | Path | pd.DataFrame
Data: TypeAlias = Table | Dataset
Kinds: TypeAlias = str | Sequence[str]


def load(
    data: Data,
    *,
    name: str | None = None,
    target: Kinds | None = None,
    progress: Reporter = silent,
    **options: Any,
) -> Dataset:
    """Read and store a catalogue name, file, folder, archive or DataFrame."""
    with readable_validation(options=True):
        reading = ReadOptions(**options)
    dataset = open_dataset(Store.default(), data, reading, name, progress)
    return replace(dataset, target=chosen_kinds(target, dataset.kinds)) if target else dataset


class Result:
    """A finished run."""

    def __init__(self, finished: Run, dataset: Dataset, cached: bool, compute: Compute) -> None:
        self._run, self._dataset, self._cached, self._compute = finished, dataset, cached, compute

    def __repr__(self) -> str:
        return f"<Result: {self._run.spec.label} on {self._dataset.name}>"

    @cached_property
    def _data(self) -> Interactions:
        return self._dataset.load()

    def metrics(self, ap: APVariant = "hits") -> dict[str, Any]:
        """The run's figures, as the command line prints them in JSON."""
        spec, summary = self._run.spec, self._run.record.summary
        found = summary.by_ap[_choice("ap", ap, AP_VARIANTS)]
        return {
            "run_id": spec.run_id,
            "cached": self._cached,
            "model": spec.model,
            "estimator": spec.estimator,
            "params": spec.settings | spec.sampling.model_dump(),
            **sizes(self._dataset),
            "scored_users": summary.scored_users,
            "ap": ap,
            "map": found.map,
            "popular_map": found.popular_map,
            "hit_rate": summary.hit_rate,
            "ndcg": summary.ndcg,
            "precision": summary.precision,
            "bins": found.bins,
            "correlation": {name: pair.model_dump() for name, pair in found.correlation.items()},
            "user_spearman": found.user_spearman.value,
            "user_spearman_interval": [found.user_spearman.low, found.user_spearman.high],
            "partial_spearman": found.partial_spearman.value,
            "verdict": found.verdict,
            "pair_auc": summary.pair_auc,
            "ece": summary.reliability and summary.reliability.ece,
            "brier": summary.reliability and summary.reliability.brier,
            "notes": self._run.record.notes,
        }

    def verdict(self, ap: APVariant = "hits") -> str:
        """In plain words: how good the lists are, and whether their uncertainty can be trusted."""
        record, variant = self._run.record, _choice("ap", ap, AP_VARIANTS)
        sentences = accuracy_sentence(record, variant), trust_sentence(record, variant)
        return " ".join(filter(None, [*sentences, scored_caveat(record, self._dataset.users)]))

    def recommend(self, user: str | int) -> pd.DataFrame:
        """One user's list."""
        table = self._run.listing.list_of(self._data, self._data.user_index(str(user)))
        if table.empty:
            raise RecuncError(
                f"User '{user}' has no list in this run: they have no training history, or nothing "
                "is left to recommend. Choose another user."
            )
        return table

    def users(self, ap: APVariant = "hits") -> pd.DataFrame:
        """A row for each user."""
        return self._run.users(self._data, _choice("ap", ap, AP_VARIANTS))

    def lists(
        self,
        *,
        final: bool = False,
        precision: float | None = None,
        withhold: Withhold = "items",
        progress: Reporter = silent,
    ) -> pd.DataFrame:
        """Everybody's lists: refitted on all the data if `final`, and cut to meet `precision`."""
        _choice("withhold", withhold, WITHHOLD)
        if precision is not None:
            promised_threshold(self._run, precision, withhold)  # refuse before a long refit
        refitted = (
            final_listing(self._dataset, self._run, self._compute, progress) if final else None
        )
        return export_table(self._run, self._data, refitted, precision, withhold)

    def report(self, ap: APVariant = "hits") -> str:
        """A self-contained HTML page."""
        from recunc_core.present.report import html_report  # keeps plotly out of the worker

        spec = self._run.spec
        others = comparable_records(self._dataset.store, spec.split, spec.k) or [self._run.record]
        return html_report(self._run, self._dataset, others, _choice("ap", ap, AP_VARIANTS))


def run(
    data: Data = "sample",
    model: str = "itemknn",
    estimator: str = "calibrated",
    *,
    protocol: str | None = None,
    seed: int = 0,
    split_seed: int | None = None,
    k: int = USUAL_K,
    event_column: str | int | None = None,
    target: Kinds | None = None,
    params: Mapping[str, Any] | None = None,
    lists: Table | None = None,
    heldout: Table | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Reporter = silent,
) -> Result:
    """Train, estimate uncertainty and evaluate; or open the same run from the cache."""
    compute = Compute.of(device, scheduler)
    dataset = load(data, event_column=event_column, target=target, progress=progress)
    if heldout is not None:
        if protocol is not None:
            raise RecuncError("A held-out file takes the protocol's place. Give one or the other.")
        dataset, protocol = import_heldout(heldout, dataset)
    if lists is not None:
        if model != External.name:
            remedy = option("model", External.name)
            raise RecuncError(f"Lists come from an outside recommender. Add {remedy}.")
        params = {**(params or {}), "lists": import_lists(lists, dataset).key}
    parts = plan_split(dataset, protocol, seed if split_seed is None else split_seed)
    spec = plan_run(dataset, parts, model, estimator, params, k=k, seed=seed)
    finished, cached = pipeline.run(dataset, spec, compute, progress)
    return Result(finished, dataset, cached, compute)


def split(data: Data, *, protocol: str = "holdout", seed: int = 0) -> dict[str, pd.DataFrame]:
    """The train, validation and test parts that `run` uses, with the original ids."""
    dataset = load(data)
    made = open_split(dataset, plan_split(dataset, protocol, seed))
    pairs = made.data
    table = pd.DataFrame(
        {
            "user": pairs.user_ids[entry_rows(pairs.matrix)],
            "item": pairs.item_ids[pairs.matrix.indices],
        }
    )
    if pairs.ratings is not None:
        table["rating"] = pairs.ratings
    if pairs.times is not None:
        table["time"] = pairs.times.astype("datetime64[us]")
    parts = {"train": TRAIN, "validation": VALIDATION, "test": TEST}
    return {name: table[made.parts == part].reset_index(drop=True) for name, part in parts.items()}


def tune(
    data: Data,
    model: str,
    *,
    trials: int = TRIALS,
    minutes: float | None = None,
    protocol: str = "holdout",
    seed: int = 0,
    params: Mapping[str, Any] | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Reporter = silent,
) -> StudyResult:
    """Search the model's parameters on validation data, holding `params` fixed. Resumes."""
    from recunc_core.runs import tuning  # keeps optuna out of the server

    dataset = load(data, progress=progress)
    spec = plan_study(dataset, plan_split(dataset, protocol, seed), model, params)
    return tuning.tune(dataset, spec, Compute.of(device, scheduler), trials, minutes, progress)


@dataclass(frozen=True)
class Reproduction:
    results: pd.DataFrame
    """Columns: model, estimator, measure, position, ours, published."""
    claims: pd.DataFrame
    caveat: str | None
    """Why the data is not the paper's own, where it is not."""


def reproduce(
    paper: str,
    data: Data,
    *,
    models: Sequence[str] = (),
    seeds: int | None = None,
    tune: bool = False,
    trials: int = TRIALS,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Reporter = silent,
) -> Reproduction:
    """Run a paper's grid under its protocol, and judge its claims."""
    from recunc_core.runs.papers.reproduce import run_grid  # keeps optuna out of the server

    dataset = load(data, progress=progress)
    grid = Grid.of(paper, dataset, models=models, seeds=seeds, tuned=tune)
    records = run_grid(dataset, grid, Compute.of(device, scheduler), trials, progress)
    name, caveat = counterpart(paper, dataset)
    theirs = published(paper)
    ours = our_results(records)
    results = ours[ours["measure"].isin(theirs["measure"])].rename(columns={"value": "ours"})
    theirs = theirs[theirs["dataset"] == name].rename(columns={"value": "published"})
    return Reproduction(
        results.merge(theirs[[*KEYS, "published"]], how="left", on=KEYS),
        pd.DataFrame(judge_claims(paper, records), columns=Claim._fields),
        caveat,
    )


def sizes(dataset: Dataset) -> dict[str, int]:
    return {"users": dataset.users, "items": dataset.items, "interactions": dataset.interactions}


def _choice(name: str, value: Any, choices: Sequence[str]) -> Any:
    if value not in choices:
        raise RecuncError(
            f"{option(name)} cannot be {value!r}. Choose one of {', '.join(choices)}."
        )
    return value
