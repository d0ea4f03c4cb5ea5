"""Everybody's lists as rows: those that were judged, or those of a refit on everything."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Arrays
from recunc_core.data.ids import IdIndex, is_in
from recunc_core.data.splits import Fold, everything
from recunc_core.errors import RecuncError, one_of, option
from recunc_core.identity import content_key
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.fitting import Member, fit_missing, restore, with_estimate
from recunc_core.pipeline.memory import require_room
from recunc_core.pipeline.pools import PoolMaker
from recunc_core.progress import Reporter, silent
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import DamagedEntryError, Entry
from recunc_core.storage.runs import Run, has_run, load_run_pool
from recunc_core.uncertainty.candidates import NO_LIKING, Recommendations, runs_dry, select
from recunc_core.uncertainty.guarantees import (
    Cut,
    FromTestUsers,
    Guarantee,
    NoGuaranteeError,
    compared_values,
)

Order: TypeAlias = Literal["model", "chance", "liking"]
ORDERS: tuple[Order, ...] = get_args(Order)
REFIT_ARRAYS = ("items", "scores", "uncertainty", "decision")


@dataclass(frozen=True, eq=False)
class ExportOptions:
    """Which of a run's lists to export, where they are no mailing."""

    final: bool = False
    """The lists of a refit on everything. Otherwise those that were judged."""
    cut: Cut = field(default_factory=Cut)
    appetite: float = 0
    only_items: "pd.Index[str] | None" = None
    only_users: "pd.Index[str] | None" = None
    order: Order = "model"
    with_liking: Callable[[Recommendations], Recommendations] = lambda lists: lists

    def in_stock(self, index: IdIndex) -> Array | None:
        return None if self.only_items is None else is_in(index.item_ids, self.only_items)

    def selected(self, pool: Recommendations, k: int, index: IdIndex) -> Recommendations:
        in_stock = self.in_stock(index)
        by_liking = self.order == "liking"
        return select(self.with_liking(pool), k, in_stock, self.appetite, by_liking=by_liking)


class Batch(NamedTuple):
    """Lists that are cut at one threshold."""

    lists: Recommendations
    guarantee: Guarantee
    columns: dict[str, Any]
    """Further ones: each is a single value, or has one for each user and place."""

    def shown(self, index: IdIndex, options: ExportOptions) -> Array:
        """Mark the pairs to export. The threshold is chosen for those who get a list."""
        users = self.lists.listed[:, 0]
        if options.only_users is not None:
            users = users & is_in(index.user_ids[self.lists.owners], options.only_users)
        return np.asarray(self.guarantee.shown(self.lists, options.cut, users) & users[:, None])


def in_order(table: pd.DataFrame, order: Order) -> pd.DataFrame:
    """Order the rows of each list. Those that are by liking were selected in that order."""
    if one_of("order", order, ORDERS) == "liking" and "liking" not in table:
        raise RecuncError(NO_LIKING)
    if order != "chance":
        return table
    if "chance" not in table:
        raise RecuncError(
            f"These lists have no chances to order by. Use {option('estimator', 'calibrated')}."
        )
    keys = [name for name in ("from", "user") if name in table]
    lists = table.groupby(keys, sort=False).ngroup().to_numpy() if keys else np.zeros(len(table))
    rows = np.lexsort((-table["chance"].to_numpy(float), lists))
    ordered = table.iloc[rows].reset_index(drop=True)
    return ordered.assign(rank=ordered.groupby(lists[rows]).cumcount() + 1)


def export_rows(batches: Iterable[Batch], index: IdIndex, options: ExportOptions) -> pd.DataFrame:
    """Return the rows of the batches that meet the precision. If none does, refuse."""
    tables = []
    refusals = []
    for batch in batches:
        try:
            rows, places = np.nonzero(batch.shown(index, options))
        except NoGuaranteeError as refusal:
            refusals.append(refusal)
            continue
        more = {name: v[rows, places] if np.ndim(v) else v for name, v in batch.columns.items()}
        tables.append(batch.lists.table(index, rows, places).assign(**more))
    if not tables:
        raise refusals[-1]
    return in_order(pd.concat(tables, ignore_index=True), options.order)


def split_rows(
    dataset: Dataset,
    run: Run,
    index: IdIndex,
    options: ExportOptions,
    compute: Compute | None = None,
    progress: Reporter = silent,
) -> pd.DataFrame:
    """Return the rows of a run that has one split: its judged lists, or its final ones."""
    if options.final:
        batch = _final_batch(dataset, run, index, options, compute or Compute(), progress)
    else:
        batch = _judged_batch(dataset, run, index, options)
    return export_rows([batch], index, options)


def tested_guarantee(dataset: Dataset, run: Run, index: IdIndex, appetite: float) -> FromTestUsers:
    """Return the guarantee of one split, on the lists as that appetite selects them."""
    lists = _judged_batch(dataset, run, index, ExportOptions(appetite=appetite)).lists
    return FromTestUsers(lists, run.spec.seed)


def _judged_batch(dataset: Dataset, run: Run, index: IdIndex, options: ExportOptions) -> Batch:
    """Return the judged lists, selected as the final ones will be, to test a guarantee on."""
    is_tested = options.cut.precision is not None or not options.final
    is_reselected = options.appetite or options.only_items is not None or options.order == "liking"
    if is_tested and is_reselected:
        lists = options.selected(load_run_pool(dataset.store, run.spec), run.spec.k, index)
    else:
        lists = options.with_liking(run.lists)
    columns = {} if options.cut.precision is None else _decision_chances(lists, options.cut)
    return Batch(lists, FromTestUsers(lists, run.spec.seed), columns)


def _final_batch(
    dataset: Dataset,
    run: Run,
    index: IdIndex,
    options: ExportOptions,
    compute: Compute,
    progress: Reporter,
) -> Batch:
    """Return the lists of a refit on everything, with the guarantee of the judged ones."""
    if obstacle := obstacle_to_refit(run.spec):
        raise RecuncError(f"{obstacle} Export these lists without {option('final', True)}.")
    k = run.spec.k
    in_stock = options.in_stock(index)
    if options.appetite or in_stock is not None:
        _require_up_to_date(run)  # an outdated one's refit may have no spare places
    judged = _judged_batch(dataset, run, index, options)
    judged.shown(index, options)  # refuses before a long refit
    pool = _on_the_runs_scale(dataset, run, final_arrays(dataset, run, compute, progress))
    if options.cut.precision is None and in_stock is not None and runs_dry(pool.items, k, in_stock):
        # Nothing so far down was ever judged, so these lists state no chance.
        pool = Recommendations.from_arrays(_refitted(dataset, run, compute, progress, in_stock))
    lists = options.selected(pool, k, index)
    chances = _decision_chances(lists, options.cut)
    if chances and not run.spec.split.chances_carry_over:
        chances = dict.fromkeys(["chance", *chances], np.nan)
    return Batch(lists, judged.guarantee, {"basis": "extrapolated"} | chances)


def obstacle_to_refit(spec: RunSpec) -> str | None:
    if spec.is_mix:
        return "A mix cannot be refitted."
    if spec.model_settings.lists_key:
        return "Outside lists cannot be refitted here."
    return "Your own estimator cannot be refitted here." if spec.sampling.estimate else None


def has_final(dataset: Dataset, spec: RunSpec) -> bool:
    """Return whether the run's refit is stored.

    One of cache format 1 lacks the spare places. It still serves its own run, which is outdated,
    but not the run that takes its place.
    """
    with suppress(DamagedEntryError):
        return _entry(dataset, spec).about().get("deep") or not has_run(dataset.store, spec)
    return False


def final_arrays(dataset: Dataset, run: Run, compute: Compute, progress: Reporter) -> Arrays:
    """Return the pool of the refit on everything, from the cache or made now."""
    entry = _entry(dataset, run.spec)
    with suppress(DamagedEntryError):
        if has_final(dataset, run.spec):
            return entry.arrays("lists")
    with dataset.store.locked(f"final-{run.spec.run_id}"):
        arrays = _refitted(dataset, run, compute, progress)
        about = {"data": run.spec.split.data, "method": run.spec.label, "deep": True}
        entry.write(about, lists=arrays)
    return arrays


def _require_up_to_date(run: Run) -> None:
    if run.record.is_outdated:
        raise RecuncError("This run is outdated. Train it again to make new lists from it.")


def _entry(dataset: Dataset, spec: RunSpec) -> Entry:
    # Filters hide pairs that the lists must leave out too, and only the events tell which.
    events = [dataset.log.fingerprint] if dataset.log and dataset.filters else []
    return dataset.store.entry("final", content_key("final", spec.run_id, *events))


def _decision_chances(lists: Recommendations, cut: Cut) -> dict[str, Any]:
    if lists.chances is None:
        return {}
    return {"decision_chance": 1 - compared_values(lists.deciding, cut.abstain)}


def _refitted(
    dataset: Dataset, run: Run, compute: Compute, progress: Reporter, in_stock: Array | None = None
) -> Arrays:
    """Fit the run's settings and epochs to all the data, and list what each user lacks."""
    _require_up_to_date(run)
    require_room(dataset, run.spec)
    split = everything(dataset.load())
    members = [
        Member(dataset.store, run.spec, split, number, epochs)
        for number, epochs in enumerate(run.record.epochs)
    ]
    history = dataset.events().reindexed(split.data).pairs() if dataset.filters else split.known
    models = restore(members, fit_missing(members, compute, progress), compute)
    maker = PoolMaker(run.spec, Fold(split, history, in_stock=in_stock), models)
    candidates = maker.candidates(np.arange(split.data.shape[0]), progress)
    epochs = run.record.epochs[0]
    candidates = with_estimate(candidates, members[0], models[0], epochs, compute)
    if run.calibration:
        candidates = run.calibration.applied_to(candidates)
    arrays = run.spec.estimator_type.applied_to(candidates, split).to_arrays()
    return {name: arrays[name] for name in REFIT_ARRAYS if name in arrays}


def _on_the_runs_scale(dataset: Dataset, run: Run, arrays: Arrays) -> Recommendations:
    """Map a refit's chances to the run's, since scores and counts grow with the data."""
    pool = Recommendations.from_arrays(arrays)
    if run.lists.chances is None:
        return pool
    like = load_run_pool(dataset.store, run.spec) if run.record.has_pool else run.lists
    k = run.spec.k
    uncertainty = _quantile_mapped(pool.uncertainty, like.uncertainty, k)
    decision = _quantile_mapped(pool.deciding, like.deciding, k)
    return replace(pool, uncertainty=uncertainty, decision=decision, chances=1 - uncertainty)


def _quantile_mapped(values: Array, like: Array, k: int) -> Array:
    """Give each value the quantile of `like` that it holds: the top k, then the spare places."""
    mapped = np.full(values.shape, np.nan, np.float32)
    for places in (slice(k), slice(k, None)):
        reference = places if np.isfinite(like[:, places]).any() else slice(k)
        own, known = (
            np.sort(x[np.isfinite(x)]) for x in (values[:, reference], like[:, reference])
        )
        ranks = sum(np.searchsorted(own, values[:, places], side) for side in ("left", "right"))
        mapped[:, places] = np.interp(
            ranks / max(2 * len(own), 1), np.linspace(0, 1, len(known)), known
        )
    return np.where(np.isnan(values), np.float32(np.nan), mapped)
