"""The pipeline: folds, candidates with features, chances, uncertainty, selection, evaluation."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.data.ids import IdIndex, positions_in
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.badges import badge_levels
from recunc_core.evaluation.metrics import find_hits
from recunc_core.evaluation.summary import MOST_LISTS, ScoredLists, summarise
from recunc_core.identity import random_for
from recunc_core.models.popular import Popular
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.memory import require_room
from recunc_core.pipeline.pools import PLAIN, Pool
from recunc_core.pipeline.protocols import EvaluationProtocol, Selected, protocol_of
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.shop.forecast.storage import save_chances, with_stored_chances
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import DamagedEntryError, Store
from recunc_core.storage.inventory import delete_leftovers
from recunc_core.storage.outside import find_lists
from recunc_core.storage.runs import Run, RunRecord, load_run, load_run_pool, run_entry, save_run
from recunc_core.uncertainty.candidates import (
    Candidates,
    Recommendations,
    first_places,
    runs_dry,
    select,
)


def load_or_make_run(
    dataset: Dataset, spec: RunSpec, compute: Compute, tell: Reporter = silent
) -> tuple[Run, bool]:
    """The run, and whether it came from the cache. Equal requests wait for the first."""
    store = dataset.store
    with suppress(DamagedEntryError):
        return _load_whole(store, spec), True
    with store.locked(f"run-{spec.run_id}"):
        with suppress(DamagedEntryError):
            return _load_whole(store, spec), True
        if run_entry(store, spec).exists():
            tell(Progress("The stored run is damaged and will be rebuilt", is_warning=True))
        require_room(dataset, spec)
        try:
            spec = spec.with_current_features()
            protocol = protocol_of(dataset, spec, compute, tell)
            save_run(store, *_build(protocol))
            protocol.delete_outdated()
            return load_run(store, spec), False
        finally:
            delete_leftovers(dataset.entry)


def _load_whole(store: Store, spec: RunSpec) -> Run:
    run = load_run(store, spec)
    load_run_pool(store, spec)  # finds damage now, while it can be repaired
    return run


def _build(protocol: EvaluationProtocol) -> tuple[Run, Candidates]:
    """The run, and the pool that its lists were selected from."""
    started, spec = time.perf_counter(), protocol.spec
    protocol.tell(Progress("Splitting the data"))
    protocol.require_workable()
    folds, unrestricted = _select_lists(protocol)
    reported = [folds[number] for number in protocol.reported if number in folds]
    if not reported:
        raise TooLittleDataError(
            "No window has lists that can be judged. Check the lists and the filters."
        )

    protocol.tell(Progress("Evaluating"))
    last, own = folds[max(folds)], protocol.findings(folds, unrestricted)
    scored = ScoredLists.pooled([_scored_lists(protocol, each) for each in reported])
    if len(scored.hits) < (lists := sum(each.lists.outcomes[2].sum() for each in reported)):
        own["warnings"].append(
            f"MAP, correlations and badge rates rest on a random {len(scored.hits):,} of the "
            f"{lists:,} lists. The forecast and its record count them all."
        )
    key = spec.model_settings.lists_key
    notes = Counter(find_lists(protocol.dataset.store, key).dropped if key else {})
    for number in sorted(folds.keys() & {*protocol.reported, max(folds)}):
        notes += folds[number].pool.notes
    record = RunRecord(
        **own | {"notes": notes + Counter(own.get("notes"))},
        spec=spec,
        summary=summarise(scored, spec.seed, cross_fitted=last.lists.decision is not None),
        curves=last.pool.curves,
        epochs=last.pool.epochs,
        seconds=time.perf_counter() - started,
        finished=time.time(),
    )
    ids, fallback = (last.pool.index, protocol.index), last.pool.fallback
    finished = Run(
        record,
        last.lists.reindexed(*ids),
        [_to_store(each, protocol.index) for each in reported],
        last.pool.calibration,
        positions_in(ids[0].item_ids[fallback], ids[1].item_ids),
        protocol.buyers(max(folds), last),
    )
    return finished, last.pool.candidates.reindexed(*ids)


def _to_store(fold: Selected, whole: IdIndex) -> Recommendations:
    lists, own = fold.lists.without_features(), fold.pool.index
    return lists.reindexed(own, whole) if fold.pool.share == 1 else lists.as_sample_of(own, whole)


def _select_lists(protocol: EvaluationProtocol) -> tuple[dict[int, Selected], dict[int, Selected]]:
    """Each fold's lists; and under a stock, those that it had with every item too.

    A fold is fitted again, to the stock, only if its pool runs dry.
    """
    folds: dict[int, Selected] = {}
    unrestricted, dry = {}, []

    def keep(number: int, selected: Selected) -> None:
        if selected.lists.listed.any():
            folds[number] = selected
            folds.update({n: each.slimmed() for n, each in folds.items() if n < max(folds)})

    for number, parts in _measured_pools(protocol, protocol.evaluated):
        selected, whole, is_dry = {}, {}, False
        for part, pool in parts:
            if (in_stock := _in_stock(protocol, pool)) is not None:
                whole[part] = _selected(protocol, number, pool, None).slimmed()
                pools = pool.candidates.items[:, : protocol.spec.depth], *pool.baselines.values()
                is_dry |= any(runs_dry(items, protocol.spec.k, in_stock) for items in pools)
            if not is_dry:
                selected[part] = _selected(protocol, number, pool, in_stock)
        if whole:
            unrestricted[number] = _joined(whole)
        if is_dry:
            dry.append(number)
        else:
            keep(number, _joined(selected))
    for number, parts in _measured_pools(protocol.restocked(), dry) if dry else ():
        keep(number, _joined({n: _selected(protocol, number, pool, None) for n, pool in parts}))
    return folds, unrestricted


def _joined(parts: dict[int, Selected]) -> Selected:
    """It empties `parts`, to give their memory back."""
    return Selected.joined([parts.pop(part) for part in sorted(parts)])


def _measured_pools(
    protocol: EvaluationProtocol, numbers: Sequence[int]
) -> Iterator[tuple[int, Iterator[tuple[int, Pool]]]]:
    """Each fold's parts, with any chances. A fold that can have no chances yet is left out."""
    protocol.prepare(numbers)
    for done, number in enumerate(numbers):
        pool: Pool | None = protocol.judged_pool(number)
        protocol.tell(Progress("Estimating uncertainty", done / len(numbers)))
        if pool and protocol.spec.has_chances:
            pool = _with_chances(protocol, number, pool)
        if pool:
            yield number, _with_uncertainty(protocol, number, pool)


def _with_uncertainty(
    protocol: EvaluationProtocol, number: int, pool: Pool
) -> Iterator[tuple[int, Pool]]:
    estimator = protocol.spec.estimator_type
    split = protocol.fold(number).split if estimator.needs_ratings else None
    for position, part in protocol.parts(number, pool):
        own = split and split.of_users(positions_in(part.index.user_ids, split.data.user_ids))
        yield position, replace(part, candidates=estimator.applied_to(part.candidates, own))


def _with_chances(protocol: EvaluationProtocol, number: int, pool: Pool) -> Pool | None:
    if entry := protocol.chances_entry(number):
        with suppress(DamagedEntryError):
            return with_stored_chances(entry, pool)
    if not (calibrator := protocol.calibrator(number, pool)):
        return None
    candidates, calibration = calibrator.calibrate(pool.candidates)
    candidates = replace(candidates, spend=protocol.spend(number, pool))
    pool = replace(pool, candidates=candidates, calibration=calibration)
    if entry:
        about = {"data": protocol.spec.split.data, "dataset": protocol.dataset.name}
        save_chances(entry, pool, about | {"name": "chances", "model": protocol.spec.model})
    return pool


def _in_stock(protocol: EvaluationProtocol, pool: Pool) -> Array | None:
    if protocol.in_stock is None:
        return None
    return np.asarray(protocol.in_stock[positions_in(pool.index.item_ids, protocol.index.item_ids)])


def _selected(
    protocol: EvaluationProtocol, number: int, pool: Pool, in_stock: Array | None
) -> Selected:
    assert isinstance(pool.candidates, Recommendations)
    k, hits = protocol.spec.k, {}
    lists = select(pool.candidates, k, in_stock)
    if (
        number in protocol.reported
        and (wanted := protocol.test_pairs(number, pool.index)) is not None
    ):
        for name, items in pool.baselines.items():
            places = first_places(items, k, in_stock)
            # Cut to the length of the run's own lists, so that short ones are compared fairly.
            hits[name] = find_hits(np.take_along_axis(items, places, 1), wanted)
            hits[name] &= lists.listed & (places != NO_ITEM)
    places = first_places(pool.fallback[None], len(pool.fallback), in_stock)
    fallback = pool.fallback[places[places != NO_ITEM]]
    rest = pool.candidates.without_features()
    return Selected(lists, hits, replace(pool, candidates=rest, baselines={}, fallback=fallback))


def _scored_lists(protocol: EvaluationProtocol, fold: Selected) -> ScoredLists:
    lists, baseline_hits, pool = fold
    hits, test_counts, rows = lists.outcomes
    owners = positions_in(pool.index.user_ids, protocol.index.user_ids)
    if (folds := len(protocol.reported)) > 1:
        lots = random_for("summary", protocol.spec.seed).random(protocol.index.shape[0])
        rows = rows & (lots[owners] < MOST_LISTS / (folds * rows.sum()))
    return ScoredLists(
        hits[rows],
        lists.uncertainty[rows],
        badge_levels(lists.uncertainty[rows], lists.badge_thresholds),
        test_counts[rows],
        lists.features["user_support"][rows, 0],
        popular_hits=baseline_hits[Popular.name][rows],
        plain_hits=baseline_hits.get(PLAIN, hits)[rows],
        candidates=pool.eligible[rows],
        chances=None if lists.chances is None else lists.chances[rows],
        owners=owners[rows],
    )
