"""Lists to take away: a run's own, or those of a refit on everything."""

from contextlib import suppress

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.interactions import Interactions
from recunc_core.data.splits import everything
from recunc_core.errors import RecuncError
from recunc_core.evaluation.badges import badge_cuts
from recunc_core.evaluation.metrics import K
from recunc_core.evaluation.statistics import ranks
from recunc_core.models.external import External
from recunc_core.models.ranking import Lists
from recunc_core.progress import Reporter, silent
from recunc_core.runs.executors import Compute
from recunc_core.runs.listing import Listing, gather_evidence
from recunc_core.runs.members import Member, fit_missing, restore
from recunc_core.runs.pipeline import require_room
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import find_dataset
from recunc_core.store.entries import DamagedEntryError, Entry, content_key, locked
from recunc_core.store.runs import Run
from recunc_core.uncertainty.base import on_listed
from recunc_core.uncertainty.promise import Withhold, withholding_values


def final_entry(spec: RunSpec) -> Entry:
    return Entry.at("final", content_key("final", spec.run_id))


def can_refit(spec: RunSpec) -> bool:
    return spec.model != External.name


def has_final(spec: RunSpec) -> bool:
    with suppress(DamagedEntryError):
        return bool(final_entry(spec).about())
    return False


def load_final(spec: RunSpec) -> Listing:
    entry = final_entry(spec)
    entry.about()
    arrays = entry.arrays("lists")
    lists, uncertainty = Lists(arrays["items"], arrays["scores"]), arrays["uncertainty"]
    # More data shifts every estimator's scale, so the thirds are cut again.
    return Listing(lists, uncertainty, badge_cuts(uncertainty), spec.method.gives_chances)


def final_listing(run: Run, compute: Compute, report: Reporter = silent) -> Listing:
    """Refit with the run's settings and epochs on all the data, and exclude the whole history."""
    spec = run.spec
    if not can_refit(spec):
        raise RecuncError("Outside lists cannot be refitted here. Export them without --final.")
    with suppress(DamagedEntryError):
        return load_final(spec)
    with locked(f"final-{spec.run_id}"):
        with suppress(DamagedEntryError):
            return load_final(spec)
        require_room(spec)
        split = everything(find_dataset(spec.split.data).load())
        members = [Member(spec, split, n, epochs) for n, epochs in enumerate(run.record.epochs)]
        evidence = gather_evidence(
            spec,
            restore(members, fit_missing(members, compute, report), compute),
            split.known,
            (split.user_support, split.item_support),
            ratings=split.training(ratings=True) if spec.method.needs_ratings else None,
            report=report,
        )
        uncertainty = on_listed(spec.method.measure(evidence, run.group("learned")), evidence.lists)
        if spec.method.gives_chances:
            uncertainty = _in_the_same_spread(uncertainty, run.listing.uncertainty[:, :K])
        arrays = {**evidence.lists._asdict(), "uncertainty": uncertainty}
        final_entry(spec).write({"data": spec.split.data}, lists=arrays)
    return load_final(spec)


def _in_the_same_spread(values: Array, like: Array) -> Array:
    """Give each value the quantile of `like` that it holds among its own.

    Scores and supports grow with the data, which the calibrator would take for better chances.
    """
    shares = (ranks(values.ravel()) - 0.5) / np.isfinite(values).sum()
    known = np.sort(like[np.isfinite(like)])
    matched = np.interp(shares, np.linspace(0, 1, len(known)), known)
    return np.asarray(matched, np.float32).reshape(values.shape)


def promised_threshold(run: Run, precision: float, withhold: Withhold) -> float:
    tally = run.tally(withhold)
    if promise := tally.promise(precision):
        return promise.threshold
    raise RecuncError(tally.refusal(precision))


def export_table(
    run: Run,
    data: Interactions,
    final: Listing | None = None,
    precision: float | None = None,
    withhold: Withhold = "items",
) -> pd.DataFrame:
    listing, shown = final or run.listing, None
    if precision is not None:
        values = run.withholding_values(withhold)
        shown = values <= promised_threshold(run, precision, withhold)
        if final is not None:
            # The threshold carries over as the share of pairs that it shows: scales shift.
            share = shown.sum() / np.isfinite(values).sum()
            values = withholding_values(final.uncertainty, withhold)
            shown = values <= np.nanquantile(values, share, method="lower")
    table = listing.all_lists(data, shown)
    if final is not None:
        return table.assign(basis="extrapolated")
    if shown is not None and listing.gives_chances:
        table["decision_chance"] = 1 - values[shown]
    return table
