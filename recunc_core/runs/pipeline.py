"""`run(spec)`: the one way that the dashboard, the command line and the API get a run."""

import time
from contextlib import suppress

import numpy as np

from recunc_core.arrays import Array, Arrays, row_lengths
from recunc_core.data.splits import Split
from recunc_core.errors import RecuncError
from recunc_core.evaluation.badges import badge_cuts
from recunc_core.evaluation.groups import user_uncertainty
from recunc_core.evaluation.metrics import K, find_hits
from recunc_core.evaluation.reranking import DEPTH, tradeoffs
from recunc_core.evaluation.statistics import ranks
from recunc_core.evaluation.summary import Judged, summarise
from recunc_core.models.popular import Popular
from recunc_core.models.ranking import Ranker
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.runs.executors import Compute
from recunc_core.runs.listing import can_serve, gather_evidence
from recunc_core.runs.members import fit_missing, members_of, restore
from recunc_core.runs.memory import require_memory
from recunc_core.specs import RunSpec, SplitSpec
from recunc_core.store.datasets import find_dataset
from recunc_core.store.entries import DamagedEntryError, locked
from recunc_core.store.runs import Run, RunRecord, load_run, run_entry, save_run
from recunc_core.store.splits import heldout_counts, load_split
from recunc_core.uncertainty.base import Estimate, Evidence, Outcomes, on_listed
from recunc_core.uncertainty.promise import WITHHOLD, Tally, promise_roles, withholding_values
from recunc_core.uncertainty.signals import list_signals, population_quantiles


def run(spec: RunSpec, compute: Compute, report: Reporter = silent) -> tuple[Run, bool]:
    """The run, and whether it came from the cache. Equal requests wait for the first."""
    with suppress(DamagedEntryError):
        return load_run(spec), True
    with locked(f"run-{spec.run_id}"):
        with suppress(DamagedEntryError):
            return load_run(spec), True
        if run_entry(spec).exists():
            report(Progress("The stored run is damaged and will be rebuilt"))
        require_room(spec)
        built = _build(spec, compute, report)
        report(Progress("Saving"))
        save_run(built)
        return built, False


def require_room(spec: RunSpec) -> None:
    dataset = find_dataset(spec.split.data)
    require_memory(
        dataset, spec.model_type, spec.model_settings, spec.sampling.members, spec.voters
    )


def open_split(spec: SplitSpec) -> Split:
    return load_split(find_dataset(spec.data).load(), spec.protocol, spec.seed)


def _build(spec: RunSpec, compute: Compute, report: Reporter) -> Run:
    started, seed = time.perf_counter(), spec.split.seed
    report(Progress("Splitting the data"))
    split = open_split(spec.split)
    held_out = row_lengths(split.test) * can_serve(spec, split.user_support)
    if not held_out.any():
        raise RecuncError(
            "The data is too small for this protocol: no user has both a history and an item to "
            "hold out. Under holdout a user needs 3 items; leave-one-out needs 2."
        )
    members = members_of(spec, split)
    fitted = fit_missing(members, compute, report)
    models = restore(members, fitted, compute)
    evidence = gather_evidence(
        spec,
        models,
        split.known,
        (split.user_support, split.item_support),
        depth=DEPTH,
        ratings=split.training(ratings=True) if spec.method.needs_ratings else None,
        report=report,
    )
    lists = evidence.lists
    notes = heldout_counts(spec.split.protocol) | models[0].notes(split)
    notes["users with held-out items but no list"] = int(
        ((row_lengths(split.test) > 0) & ~lists.listed[:, 0]).sum()
    )
    notes[f"lists shorter than {K}"] = int((lists.listed[:, 0] & ~lists.listed[:, K - 1]).sum())
    held_out = held_out * lists.listed[:, 0]
    scored, hits = held_out > 0, find_hits(lists.items, split.test)
    if not scored.any():
        raise RecuncError(
            "No user with held-out items has a list. Check that the lists were made for this split."
        )

    report(Progress("Estimating uncertainty"))
    estimate = spec.method.assess(evidence, Outcomes(hits, scored, seed))
    arrays = _run_arrays(spec, evidence, estimate, hits, held_out)

    report(Progress("Evaluating"))

    def hits_of(ranker: Ranker) -> Array:
        top = ranker.top_k(np.flatnonzero(scored), split.known, K)
        # Cut to the length of the run's own lists, so that short ones are compared fairly.
        return np.asarray(find_hits(top.items, split.test[scored]) & lists.listed[scored, :K])

    judged = Judged(
        hits[scored, :K],
        arrays["uncertainty"][scored, :K],
        held_out[scored],
        split.user_support[scored],
        popular_hits=hits_of(Popular.on(split.training())),
        plain_hits=hits_of(models[0]) if spec.voters > 1 else hits[scored, :K],
    )
    record = RunRecord(
        spec=spec,
        summary=summarise(judged, arrays["cuts"], seed, chances=spec.method.gives_chances),
        tradeoffs=tradeoffs(lists, arrays["uncertainty"], hits, held_out, split.item_support),
        notes={reason: count for reason, count in notes.items() if count},
        curves=[member.curve for member in fitted if member.curve],
        epochs=[member.epochs for member in fitted],
        seconds=time.perf_counter() - started,
        finished=time.time(),
    )
    return Run(record, arrays)


def _run_arrays(
    spec: RunSpec, evidence: Evidence, estimate: Estimate, hits: Array, held_out: Array
) -> Arrays:
    lists, scored = evidence.lists, held_out > 0
    uncertainty = on_listed(estimate.uncertainty, lists)
    by_user = user_uncertainty(uncertainty)
    arrays = {
        "items": lists.items,
        "scores": lists.scores,
        "uncertainty": uncertainty,
        "cuts": badge_cuts(uncertainty),
        "hits": hits,
        "held_out": held_out,
        "user_support": evidence.user_support,
        "item_support": evidence.item_support,
        "user_uncertainty": by_user,
        # The share of users who are less certain, counting equals as half.
        "certainty": (ranks(-by_user) - 0.5) / lists.listed[:, 0].sum(),
    }
    if estimate.frozen is not None:
        arrays["frozen"] = on_listed(estimate.frozen, lists.top(K))
    if evidence.opinions is not None:
        arrays["opinions"] = evidence.opinions[:, :K].astype(np.float32)

    extras = evidence.extra_signals(eigenvalues=spec.method.uses_eigenvalues)
    extras = {name: values[:, :K].astype(np.float32) for name, values in extras.items()}
    signals = list_signals(lists.top(K), evidence.user_support, evidence.item_support, extras)
    groups = {
        "learned": estimate.learned,
        "signal": extras,
        "quantiles": population_quantiles(signals, lists.listed[:, :K]),
    }
    roles = promise_roles(len(scored), spec.split.seed)
    for withhold in WITHHOLD:
        values = withholding_values(arrays.get("frozen", uncertainty)[scored], withhold)
        groups[f"tally_{withhold}"] = vars(Tally.of(values, hits[scored], roles[scored]))
    return arrays | {f"{g}.{name}": v for g, group in groups.items() for name, v in group.items()}
