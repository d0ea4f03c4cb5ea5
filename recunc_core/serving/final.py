"""Lists to take away under the papers' protocols: a run's own, or a refit on everything."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.names import Names
from recunc_core.data.splits import everything
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.badges import badge_cuts
from recunc_core.evaluation.statistics import ranks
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
    events = [dataset.log.fingerprint] if dataset.log and dataset.log.filters else []
    return dataset.store.entry("final", content_key("final", spec.run_id, *events))


def can_refit(spec: RunSpec) -> bool:
    return not spec.model_settings.lists_key


def has_final(dataset: Dataset, spec: RunSpec) -> bool:
    with suppress(DamagedEntryError):
        return bool(final_entry(dataset, spec).about())
    return False


def load_final(dataset: Dataset, run: Run) -> Listing:
    entry = final_entry(dataset, run.spec)
    entry.about()
    arrays = entry.arrays("lists")
    uncertainty = arrays["uncertainty"]
    # More data shifts every estimator's scale, so the thirds are cut again.
    listing = Listing.from_arrays(arrays | {"cuts": badge_cuts(uncertainty)})
    if run.listing.chances is None:
        return listing
    # Scores and supports grow with the data, which the curves would take for better chances.
    uncertainty = _in_the_same_spread(uncertainty, run.listing.uncertainty)
    decision = _in_the_same_spread(listing.deciding, run.listing.deciding)
    return replace(
        listing,
        uncertainty=uncertainty,
        cuts=badge_cuts(uncertainty),
        chances=1 - uncertainty,
        decision=decision,
    )


def final_listing(dataset: Dataset, run: Run, compute: Compute, tell: Reporter = silent) -> Listing:
    """Refit with the run's settings and epochs on all the data, and exclude the whole history."""
    spec = run.spec
    if not can_refit(spec):
        raise RecuncError(
            f"Outside lists cannot be refitted here. Export them without {option('final')}."
        )
    with dataset.store.locked(f"final-{spec.run_id}"):
        with suppress(DamagedEntryError):
            return load_final(dataset, run)
        arrays = _refitted(dataset, run, compute, tell).to_arrays()
        final_entry(dataset, spec).write({"data": spec.split.data}, lists=arrays)
    return load_final(dataset, run)


def _refitted(dataset: Dataset, run: Run, compute: Compute, tell: Reporter) -> Listing:
    spec, estimator = run.spec, run.spec.estimator_type
    require_room(dataset, spec)
    split = everything(dataset.load())
    members = [
        Member(dataset.store, spec, split, number, epochs)
        for number, epochs in enumerate(run.record.epochs)
    ]
    is_filtered = dataset.log and dataset.log.filters
    evidence = gather_evidence(
        spec,
        restore(members, fit_missing(members, compute, tell), compute),
        dataset.events().under(split.data).pairs() if is_filtered else split.known,
        (split.user_support, split.item_support),
        ratings=split.training(ratings=True) if estimator.needs_ratings else None,
        tell=tell,
    )
    evidence = replace(evidence, calibration=run.calibration)
    decision = 1 - run.calibration.decision_chances(evidence.signals) if run.calibration else None
    return Listing.of(evidence, estimator.measure(evidence), decision=decision)


def _in_the_same_spread(values: Array, like: Array) -> Array:
    """Give each value the quantile of `like` that it holds among its own."""
    shares = (ranks(values.ravel()) - 0.5) / np.isfinite(values).sum()
    known = np.sort(like[np.isfinite(like)])
    matched = np.interp(shares, np.linspace(0, 1, len(known)), known)
    return np.asarray(matched, np.float32).reshape(values.shape)


def promised_threshold(run: Run, precision: float, withhold: Withhold) -> float:
    counts = run.counts[withhold]
    if promise := counts.promise(precision):
        return promise.threshold
    raise RecuncError(counts.refusal(precision))


def export_table(
    run: Run,
    names: Names,
    final: Listing | None = None,
    precision: float | None = None,
    withhold: Withhold = "items",
) -> pd.DataFrame:
    listing = final or run.listing
    values, shown = withholding_values(listing.deciding, withhold), listing.listed
    if precision is not None:
        threshold = promised_threshold(run, precision, withhold)
        if final is not None:
            # The threshold carries over as the share of pairs that it shows: scales shift.
            judged = withholding_values(run.listing.deciding, withhold)
            share = (judged <= threshold).sum() / np.isfinite(judged).sum()
            threshold = np.nanquantile(values, share, method="lower")
        shown = values <= threshold
    table = listing.all_lists(names, shown)
    if final is not None:
        table["basis"] = "extrapolated"
    if precision is not None and listing.chances is not None:
        table["decision_chance"] = 1 - values[shown]
    if final is not None and not run.spec.split.chances_carry_over:
        table[table.columns.intersection(["chance", "decision_chance"])] = np.nan
    return table
