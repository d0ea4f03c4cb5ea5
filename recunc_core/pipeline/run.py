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
    dataset: Dataset, spec: RunSpec, compute: Compute, progress: Reporter = silent
) -> tuple[Run, bool]:
    """Return the run, and whether it came from the cache. Equal requests wait for the first."""
    store = dataset.store
    # A job may have been queued by an earlier recunc, or before the genres changed.
    spec = spec.revised(dataset.genres_key)
    with suppress(DamagedEntryError):
        if stored := _stored_run(store, spec):
            return stored, True
    with store.locked(f"run-{spec.run_id}"):
        try:
            if stored := _stored_run(store, spec):
                return stored, True
        except DamagedEntryError:
            progress(Progress("The stored run is damaged and will be rebuilt", is_warning=True))
        require_room(dataset, spec)
        try:
            protocol = protocol_of(dataset, spec, compute, progress)
            save_run(store, *_make_run(protocol))
            protocol.delete_outdated()
            return load_run(store, spec), False
        finally:
            delete_leftovers(dataset.entry)


def _stored_run(store: Store, spec: RunSpec) -> Run | None:
    """Load the run if it is stored and up to date. Its pool is read too, to find any damage now."""
    if not run_entry(store, spec).exists():
        return None
    run = load_run(store, spec)
    if run.record.is_outdated:
        return None
    load_run_pool(store, spec)
    return run


def _make_run(protocol: EvaluationProtocol) -> tuple[Run, Candidates]:
    """Return a new run, and the pool that its lists were selected from."""
    started = time.perf_counter()
    spec = protocol.spec
    protocol.progress(Progress("Splitting the data"))
    protocol.require_workable()
    folds, unrestricted = _select_lists(protocol)
    reported = [folds[number] for number in protocol.reported if number in folds]
    if not reported:
        raise TooLittleDataError(
            "No window has lists that can be judged. Check the lists and the filters."
        )

    protocol.progress(Progress("Evaluating"))
    last = folds[max(folds)]
    findings = protocol.findings(folds, unrestricted)
    scored = ScoredLists.pooled([_scored_lists(protocol, each) for each in reported])
    all_lists = sum(each.lists.outcomes[2].sum() for each in reported)
    if len(scored.hits) < all_lists:
        findings["warnings"].append(
            f"MAP, correlations and badge rates rest on a random {len(scored.hits):,} of the "
            f"{all_lists:,} lists. The forecast and its record count them all."
        )
    lists_key = spec.model_settings.lists_key
    notes = Counter(find_lists(protocol.dataset.store, lists_key).dropped if lists_key else {})
    for number in sorted(folds.keys() & {*protocol.reported, max(folds)}):
        notes += folds[number].pool.notes
    notes += Counter(findings.pop("notes", {}))
    record = RunRecord(
        **findings,
        spec=spec,
        notes=notes,
        summary=summarise(scored, spec.seed, cross_fitted=last.lists.decision is not None),
        curves=last.pool.curves,
        epochs=last.pool.epochs,
        seconds=time.perf_counter() - started,
        finished=time.time(),
        made_on=protocol.dataset.name,
    )

    # A fold numbers its own users and items, so its lists are renumbered here, once.
    own, whole = last.pool.index, protocol.index
    run = Run(
        record,
        lists=last.lists.reindexed(own, whole),
        judged=[_renumbered(each, whole) for each in reported],
        calibration=last.pool.calibration,
        fallback=positions_in(own.item_ids[last.pool.fallback], whole.item_ids),
    )
    return protocol.completed(run, max(folds), last), last.pool.candidates.reindexed(own, whole)


def _select_lists(protocol: EvaluationProtocol) -> tuple[dict[int, Selected], dict[int, Selected]]:
    """Return each fold's lists; and under a stock, also those that it had with every item.

    A fold is fitted again, to the stock alone, only if its pool has too few items in stock.
    """
    folds: dict[int, Selected] = {}
    unrestricted: dict[int, Selected] = {}
    dry_folds = []

    def keep(number: int, parts: dict[int, Selected]) -> None:
        selected = Selected.joined(parts)
        if selected.lists.listed.any():
            folds[number] = selected
            folds.update({n: each.slimmed() for n, each in folds.items() if n < max(folds)})

    for number, pools in _measured_pools(protocol, protocol.evaluated):
        selected: dict[int, Selected] = {}
        with_every_item: dict[int, Selected] = {}
        is_dry = False
        for part, pool in pools:
            in_stock = protocol.in_stock(pool.index)
            if in_stock is not None:
                with_every_item[part] = _select(protocol, number, pool, None).slimmed()
                ranked = pool.candidates.items[:, : protocol.spec.depth], *pool.baselines.values()
                is_dry |= any(runs_dry(items, protocol.spec.k, in_stock) for items in ranked)
            if not is_dry:
                selected[part] = _select(protocol, number, pool, in_stock)
        if with_every_item:
            unrestricted[number] = Selected.joined(with_every_item)
        if is_dry:
            dry_folds.append(number)
        else:
            keep(number, selected)
    if dry_folds:
        for number, pools in _measured_pools(protocol.restocked(), dry_folds):
            keep(number, {part: _select(protocol, number, pool, None) for part, pool in pools})
    return folds, unrestricted


def _measured_pools(
    protocol: EvaluationProtocol, numbers: Sequence[int]
) -> Iterator[tuple[int, Iterator[tuple[int, Pool]]]]:
    """Yield each fold's pool in parts, with uncertainty. One that has no chances yet is skipped."""
    protocol.prepare(numbers)
    for done, number in enumerate(numbers):
        pool: Pool | None = protocol.judged_pool(number)
        protocol.progress(Progress("Estimating uncertainty", done / len(numbers)))
        if pool and protocol.spec.has_chances:
            pool = protocol.with_chances(number, pool)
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


def _select(
    protocol: EvaluationProtocol, number: int, pool: Pool, in_stock: Array | None
) -> Selected:
    """Select the lists from a pool, and count the hits that the baselines would have had."""
    assert isinstance(pool.candidates, Recommendations)
    k = protocol.spec.k
    lists = select(pool.candidates, k, in_stock)
    baseline_hits = {}
    test_pairs = protocol.test_pairs(number, pool.index) if number in protocol.reported else None
    if test_pairs is not None:
        for name, items in pool.baselines.items():
            places = first_places(items, k, in_stock)
            hits = find_hits(np.take_along_axis(items, places, 1), test_pairs)
            # Cut to the length of the run's own lists, so that short ones are compared fairly.
            baseline_hits[name] = hits & lists.listed & (places != NO_ITEM)
    fallback = pool.fallback if in_stock is None else pool.fallback[in_stock[pool.fallback]]
    rest = replace(
        pool,
        candidates=pool.candidates.without_features(),
        baselines={},
        fallback=fallback[fallback != NO_ITEM],
    )
    return Selected(lists, baseline_hits, rest)


def _scored_lists(protocol: EvaluationProtocol, fold: Selected) -> ScoredLists:
    """Return the lists that have an outcome; of many windows' lists, a seeded sample."""
    lists, baseline_hits, pool = fold
    hits, test_counts, rows = lists.outcomes
    owners = positions_in(pool.index.user_ids, protocol.index.user_ids)
    if len(protocol.reported) > 1:
        draws = random_for("summary", protocol.spec.seed).random(protocol.index.shape[0])
        rows = rows & (draws[owners] < MOST_LISTS / (len(protocol.reported) * rows.sum()))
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


def _renumbered(fold: Selected, whole: IdIndex) -> Recommendations:
    """Return a fold's lists in the run's numbers. A sample gets no rows for the other users."""
    lists = fold.lists.without_features()
    own = fold.pool.index
    if fold.pool.share == 1:
        return lists.reindexed(own, whole)
    lists = lists.reindexed(own, replace(own, item_ids=whole.item_ids))
    return replace(lists, users=positions_in(own.user_ids, whole.user_ids))
