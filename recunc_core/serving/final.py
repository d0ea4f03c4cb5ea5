"""Lists to take away under the papers' protocols: a run's own, or a refit on everything."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from recunc_core.arrays import NO_ITEM, Array, Arrays
from recunc_core.data.ids import IdIndex, is_in
from recunc_core.data.splits import everything
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.badges import badge_cuts
from recunc_core.evaluation.reranking import SPARE_PLACES, rerank, standardised
from recunc_core.identity import content_key
from recunc_core.progress import Reporter, silent
from recunc_core.runs.evidence import gather_evidence
from recunc_core.runs.executors import Compute
from recunc_core.runs.members import Member, fit_missing, restore
from recunc_core.runs.memory import require_room
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import DamagedEntryError, Entry
from recunc_core.store.runs import Run
from recunc_core.uncertainty.listing import Listing
from recunc_core.uncertainty.promise import Withhold, withholding_values


def final_entry(dataset: Dataset, spec: RunSpec) -> Entry:
    # Filters hide pairs that the lists must leave out too, and only the events tell which.
    events = [dataset.log.fingerprint] if dataset.log and dataset.filters else []
    return dataset.store.entry("final", content_key("final", spec.run_id, *events))


def can_refit(spec: RunSpec) -> bool:
    return not spec.model_settings.lists_key


def has_final(dataset: Dataset, spec: RunSpec, *, deep: bool = False) -> bool:
    """Those of cache format 1 are not `deep`: they have no spare places to re-rank."""
    with suppress(DamagedEntryError):
        return bool(final_entry(dataset, spec).about().get("deep", not deep))
    return False


def load_final(dataset: Dataset, run: Run, appetite: float = 0) -> Listing:
    entry = final_entry(dataset, run.spec)
    entry.about()
    return _shown(entry.arrays("lists"), run, appetite)


def final_listing(
    dataset: Dataset,
    run: Run,
    compute: Compute,
    tell: Reporter = silent,
    stock: "pd.Index[str] | None" = None,
    *,
    deep: bool = False,
) -> Listing:
    """Refit with the run's settings and epochs on all the data, and exclude the whole history."""
    spec = run.spec
    if not can_refit(spec):
        raise RecuncError(
            f"Outside lists cannot be refitted here. Export them without {option('final', True)}."
        )
    if stock is not None:
        arrays = _refitted(dataset, run, compute, tell, stock)
        # The spread of the unrestricted lists' chances is not theirs, so they state none.
        return replace(_shown(arrays, run), chances=None)
    with suppress(DamagedEntryError):
        if has_final(dataset, spec, deep=deep):
            return load_final(dataset, run)
    with dataset.store.locked(f"final-{spec.run_id}"):
        arrays = _refitted(dataset, run, compute, tell)
        about = {"data": spec.split.data, "method": spec.label, "deep": True}
        final_entry(dataset, spec).write(about, lists=arrays)
    return _shown(arrays, run)


def _refitted(
    dataset: Dataset,
    run: Run,
    compute: Compute,
    tell: Reporter,
    stock: "pd.Index[str] | None" = None,
) -> Arrays:
    spec, estimator = run.spec, run.spec.estimator_type
    require_room(dataset, spec)
    split = everything(dataset.load())
    members = [
        Member(dataset.store, spec, split, number, epochs)
        for number, epochs in enumerate(run.record.epochs)
    ]
    evidence = gather_evidence(
        spec,
        restore(members, fit_missing(members, compute, tell), compute),
        dataset.events().reindexed(split.data).pairs() if dataset.filters else split.known,
        (split.user_support, split.item_support),
        spare=SPARE_PLACES,
        stocked=None if stock is None else is_in(split.data.item_ids, stock),
        ratings=split.training(ratings=True) if estimator.needs_ratings else None,
        tell=tell,
    )
    evidence = replace(evidence, calibration=run.calibration)
    values = {"uncertainty": estimator.measure(evidence)}
    if run.calibration:
        values["decision"] = 1 - run.calibration.decision_chances(evidence.signals)
    return evidence.lists._asdict() | {name: evidence.on_listed(v) for name, v in values.items()}


def _shown(arrays: Arrays, run: Run, appetite: float = 0) -> Listing:
    """The top k of the stored places, on the scale of the run."""
    k = run.spec.k
    if run.listing.chances is not None:
        # Scores and supports grow with the data, which the curves would take for better chances.
        decision = arrays.get("decision", arrays["uncertainty"])
        arrays = arrays | {
            "uncertainty": _in_the_same_spread(arrays["uncertainty"], k, run.listing.uncertainty),
            "decision": _in_the_same_spread(decision, k, run.listing.deciding),
        }
        arrays["chances"] = 1 - arrays["uncertainty"]
    relevance, doubt = (standardised(arrays[name]) for name in ("scores", "uncertainty"))
    places = rerank(arrays["items"] != NO_ITEM, relevance, doubt, appetite)[:, :k]
    top = {name: np.take_along_axis(values, places, 1) for name, values in arrays.items()}
    # More data shifts every estimator's scale, so the thirds are cut again.
    return Listing.from_arrays(top | {"cuts": badge_cuts(arrays["uncertainty"][:, :k])})


def _in_the_same_spread(values: Array, k: int, like: Array) -> Array:
    """Give each value the quantile of `like` that it holds among those of the top k."""
    own, known = (np.sort(each[np.isfinite(each)]) for each in (values[:, :k], like))
    shares = (np.searchsorted(own, values, "left") + np.searchsorted(own, values, "right")) / (
        2 * len(own)
    )
    matched = np.interp(shares, np.linspace(0, 1, len(known)), known)
    return np.where(np.isnan(values), np.nan, matched).astype(np.float32)


def promised_threshold(run: Run, precision: float, withhold: Withhold) -> float:
    counts = run.counts[withhold]
    if promise := counts.promise(precision):
        return promise.threshold
    raise RecuncError(counts.refusal(precision))


def export_table(
    run: Run,
    names: IdIndex,
    final: Listing | None = None,
    precision: float | None = None,
    withhold: Withhold = "items",
) -> pd.DataFrame:
    listing = final or run.listing
    values, shown = withholding_values(listing.deciding, withhold), listing.listed
    if precision is not None:
        threshold = promised_threshold(run, precision, withhold)
        if final is not None and final.decision is None:
            # With no common scale, the threshold carries over as the share of pairs that it shows.
            judged = withholding_values(run.listing.deciding, withhold)
            share = (judged <= threshold).sum() / np.isfinite(judged).sum()
            threshold = np.nanquantile(values, share, method="lower")
        shown = values <= threshold
    table = listing.all_lists(names, shown)
    if final is not None:
        table["basis"] = "extrapolated"
    if (precision is not None or final is not None) and listing.chances is not None:
        table["decision_chance"] = 1 - values[shown]
    if final is not None and not run.spec.split.chances_carry_over:
        table[table.columns.intersection(["chance", "decision_chance"])] = np.nan
    return table
