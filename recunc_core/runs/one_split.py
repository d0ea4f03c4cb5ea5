"""A run under a protocol that hides a part of the past, and asks whether the lists find it."""

import time
from dataclasses import replace

import numpy as np

from recunc_core.arrays import Array, row_lengths
from recunc_core.data.splits import Split
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.metrics import find_hits
from recunc_core.evaluation.reranking import SPARE_PLACES, tradeoffs
from recunc_core.evaluation.summary import ScoredLists, summarise
from recunc_core.models.external import External
from recunc_core.models.popular import Popular
from recunc_core.models.ranking import Ranker
from recunc_core.progress import Progress, Reporter
from recunc_core.runs.auditing import hindsight_in_split
from recunc_core.runs.evidence import can_serve, gather_evidence
from recunc_core.runs.executors import Compute
from recunc_core.runs.members import fit_missing, members_of, restore
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.lists import find_lists
from recunc_core.store.runs import Run, RunRecord
from recunc_core.store.splits import heldout_counts, open_split
from recunc_core.uncertainty.base import Outcomes
from recunc_core.uncertainty.listing import Listing
from recunc_core.uncertainty.promise import (
    WITHHOLD,
    ThresholdCounts,
    promise_roles,
    withholding_values,
)
from recunc_core.uncertainty.signals import population_quantiles


def held_out_counts(spec: RunSpec, split: Split) -> Array:
    """Each user's items to find. Refuses, before any training, a split with too few such users."""
    held_out: Array = row_lengths(split.test) * can_serve(spec, split.user_support)
    if not (users := np.count_nonzero(held_out)):
        raise TooLittleDataError(
            "The data is too small for this protocol: no user has both a history and an item to "
            "hold out. Under holdout a user needs 3 items; leave-one-out needs 2."
        )
    if users < spec.estimator_type.fewest_users:
        raise TooLittleDataError(
            f"There are too few users or hits to calibrate: this protocol can score {users} "
            f"users, where {spec.estimator_type.fewest_users} are needed. Choose another "
            "protocol, or another estimator, such as score."
        )
    return held_out


def evaluate(dataset: Dataset, spec: RunSpec, compute: Compute, tell: Reporter) -> Run:
    started, k = time.perf_counter(), spec.k
    tell(Progress("Splitting the data"))
    split = open_split(dataset, spec.split)
    held_out = held_out_counts(spec, split)
    members = members_of(dataset.store, spec, split)
    fitted = fit_missing(members, compute, tell)
    models = restore(members, fitted, compute)
    evidence = gather_evidence(
        spec,
        models,
        split.known,
        (split.user_support, split.item_support),
        spare=SPARE_PLACES,
        ratings=split.training(ratings=True) if spec.estimator_type.needs_ratings else None,
        tell=tell,
    )
    first = models[0]
    lists, listed = evidence.lists, evidence.lists.listed[:, :k]
    excluded = {
        "training items": split.training(),
        "validation items": split.known - split.training(),
    }
    notes = heldout_counts(dataset.store, spec.split.protocol) | first.notes(excluded)
    if key := spec.model_settings.lists_key:
        notes = find_lists(dataset.store, key).dropped | notes
    notes["users with held-out items but no list"] = int(
        ((row_lengths(split.test) > 0) & ~listed[:, 0]).sum()
    )
    notes[f"lists shorter than {k}"] = int((listed[:, 0] & ~listed[:, -1]).sum())
    held_out = held_out * listed[:, 0]
    scored, hits = held_out > 0, find_hits(lists.items, split.test)
    if not scored.any():
        raise TooLittleDataError(
            "No user with held-out items has a list. Check that the lists were made for this split."
        )

    tell(Progress("Estimating uncertainty"))
    estimate = spec.estimator_type.assess(evidence, Outcomes(hits, scored, spec.seed))
    listing = Listing.of(
        evidence, estimate.uncertainty, chances=estimate.chances, decision=estimate.decision
    )
    top_hits = hits[scored, :k]

    tell(Progress("Evaluating"))

    def hits_of(ranker: Ranker) -> Array:
        top = ranker.top_k(np.flatnonzero(scored), split.known, k)
        # Cut to the length of the run's own lists, so that short ones are compared fairly.
        return np.asarray(find_hits(top.items, split.test[scored]) & listed[scored])

    judged = ScoredLists(
        top_hits,
        listing.uncertainty[scored],
        listing.levels[scored],
        held_out[scored],
        split.user_support[scored],
        popular_hits=hits_of(Popular.on(split.training())),
        plain_hits=hits_of(first) if spec.voters > 1 else top_hits,
        candidates=split.known.shape[1] - row_lengths(split.known)[scored],
        chances=None if listing.chances is None else listing.chances[scored],
    )
    listing = replace(listing, hits=hits[:, :k], scored=scored)
    doubt = evidence.on_listed(estimate.uncertainty)
    record = RunRecord(
        spec=spec,
        summary=summarise(judged, spec.seed, cross_fitted=estimate.decision is not None),
        tradeoffs=tradeoffs(lists, k, doubt, hits, held_out, split.item_support),
        notes={reason: count for reason, count in notes.items() if count},
        curves=[member.curve for member in fitted if member.curve],
        epochs=[member.epochs for member in fitted],
        seconds=time.perf_counter() - started,
        finished=time.time(),
        warnings=hindsight_in_split(first, split, listing) if isinstance(first, External) else [],
    )
    roles = promise_roles(len(scored), spec.seed)[scored]
    return Run(
        record,
        listing,
        held_out,
        split.user_support,
        split.item_support,
        extras={name: v[:, :k].astype(np.float32) for name, v in evidence.extras.items()},
        quantiles=population_quantiles(evidence.signals, listed),
        counts={
            side: ThresholdCounts.of(
                withholding_values(listing.deciding[scored], side), top_hits, roles
            )
            for side in WITHHOLD
        },
        calibration=estimate.calibration,
        opinions=None if evidence.opinions is None else evidence.opinions[:, :k].astype(np.float32),
    )
