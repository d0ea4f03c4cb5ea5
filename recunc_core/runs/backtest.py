"""A run under the rolling protocol. For each window in turn: give chances, and only then look.

The forecast is the same step once more, at the log's end.
"""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from recunc_core.arrays import NO_ITEM, Array, row_lengths
from recunc_core.data.horizons import Horizons, gaps_in
from recunc_core.data.ids import IdIndex, positions_in
from recunc_core.data.windows import LESSONS, RECORD, Window, spelled
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.badges import badge_levels
from recunc_core.evaluation.prediction_interval import Margin, Miss
from recunc_core.evaluation.metrics import find_hits
from recunc_core.evaluation.summary import MOST_LISTS, ScoredLists, summarise
from recunc_core.evaluation.forecast import Count, Track, WindowRecord
from recunc_core.models.popular import Popular
from recunc_core.progress import Progress, Reporter
from recunc_core.runs.auditing import hindsight_in_windows
from recunc_core.runs.executors import Compute
from recunc_core.runs.schedule import Schedule, draft_missing
from recunc_core.seeds import random_for
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Entry
from recunc_core.store.runs import PastWindow, Run, RunRecord
from recunc_core.store.windows import PLAIN, Draft, load_draft
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.lessons import Lesson, learn
from recunc_core.uncertainty.listing import Listing
from recunc_core.uncertainty.signals import population_quantiles

FEWEST_HITS = 10
"""In the windows that the forecast learns from."""


@dataclass(frozen=True)
class _Step:
    """A window with its chances, in its own rows and columns."""

    window: Window
    draft: Draft
    listing: Listing
    margin: Margin
    rows: Array
    """Its users' places in the whole log."""


def backtest(dataset: Dataset, spec: RunSpec, compute: Compute, tell: Reporter) -> Run:
    started = time.perf_counter()
    tell(Progress("Cutting the log into windows"))
    schedule = Schedule.of(dataset, spec)
    schedule.require_workable()
    entries = draft_missing(dataset, spec, schedule, compute, tell)
    names, notes = schedule.log, Counter[str]()
    records, past, judged, last = [], [], [], None
    lots = random_for("summary", spec.seed).random(names.shape[0])
    for last in _steps(spec, schedule, entries, tell):
        notes += last.draft.notes
        rivals: dict[str, Array] = {}
        if last.listing.hits is not None:
            held_out, rivals = _looked_at(last, schedule)
            has_list = last.listing.listed[:, 0]
            share = MOST_LISTS / (len(schedule.reported) * has_list.sum())
            judged.append(
                _scored_lists(last, held_out, rivals, has_list & (lots[last.rows] < share))
            )
            past.append(
                PastWindow(
                    last.listing.reindexed(last.draft.names, names),
                    _spread(held_out, last.rows, names.shape[0]),
                )
            )
        records.append(_record(last, rivals))
    if last is None or not past:
        raise TooLittleDataError(
            "No window has lists that can be judged. Check the lists and the filters."
        )

    tell(Progress("Evaluating"))
    track = Track(windows=records[: len(past)], upcoming=next(iter(records[len(past) :]), None))
    warnings = gaps_in(schedule.log, schedule.end, schedule.reported)
    if schedule.sent is not None:
        warnings += hindsight_in_windows(schedule, track)
    scored = ScoredLists.pooled(judged)
    if len(scored.hits) < (lists := sum(window.recipients for window in track.windows)):
        warnings.append(
            f"MAP, correlations and badge rates rest on a random {len(scored.hits):,} of the "
            f"{lists:,} lists. The forecast and its record count them all."
        )
    record = RunRecord(
        spec=spec,
        summary=summarise(scored, spec.seed),
        tradeoffs=[],
        notes=notes,
        curves=last.draft.curves,
        epochs=last.draft.epochs,
        seconds=time.perf_counter() - started,
        finished=time.time(),
        track=track,
        warnings=warnings,
    )
    return _as_run(record, last, past, names)


def _steps(
    spec: RunSpec, schedule: Schedule, entries: list[Entry], tell: Reporter
) -> Iterator[_Step]:
    """The reported windows, and then the forecast's."""
    lessons: dict[Window, Lesson | None] = {}
    misses: dict[Window, Miss] = {}
    for number, (window, entry) in enumerate(zip(schedule.windows, entries, strict=True)):
        tell(Progress("Learning chances, window by window", number / len(entries)))
        made, has_ended = load_draft(entry), window.end <= schedule.end
        rows = positions_in(made.names.user_ids, schedule.log.user_ids)
        listed = made.evidence.lists.listed
        lengths = _spread(listed.sum(axis=1, dtype=np.uint8), rows, schedule.log.shape[0])
        earlier = [other for other in lessons if other.end <= window.start]
        taught = [lesson for other in earlier[-LESSONS:] if (lesson := lessons[other])]
        if window == schedule.windows[-1]:
            _require_hits(taught, schedule)
        listing = None
        if taught and listed.any():
            evidence = replace(
                made.evidence, calibration=Calibration(learn(taught, made.evidence, lengths))
            )
            if spec.estimator_type.needs_ratings:
                evidence = replace(evidence, ratings=schedule.history(window).data.rated)
            made = replace(made, evidence=evidence)
            listing = replace(
                Listing.appraised(evidence, spec.estimator_type), repeats=made.repeats
            )
        margin = Margin.of([misses[other] for other in earlier[-RECORD:] if other in misses])

        if has_ended:  # everything above is blind to the window itself
            bought = schedule.terms.outcomes(schedule.log, window, made.names)
            hits = find_hits(made.evidence.lists.items, bought)
            # A shop that was closed, or a gap in the log, says nothing about the next window.
            teaches = bought.nnz and listed.any()
            lessons[window] = (
                Lesson.of(made.evidence, lengths, hits, spec.split.seed) if teaches else None
            )
            listing = listing and replace(listing, hits=hits, scored=listed[:, 0])
            if listing and listing.chances is not None and teaches:
                misses[window] = Miss.of(listing.chances, hits)
        if listing and (window in schedule.reported or not has_ended):
            yield _Step(window, made, listing, margin, rows)


def _require_hits(lessons: list[Lesson], schedule: Schedule) -> None:
    if (hits := sum(lesson.hits.sum() for lesson in lessons)) < FEWEST_HITS:
        horizon = schedule.terms.rolling.horizon
        advice = Horizons(schedule.log, schedule.terms).advice(horizon, longer=True)
        raise TooLittleDataError(
            f"There are too few hits to learn chances from: these lists had {hits} in the last "
            f"windows of {spelled(horizon)}, where {FEWEST_HITS} are needed. {advice}"
        )


def _looked_at(step: _Step, schedule: Schedule) -> tuple[Array, dict[str, Array]]:
    """How many items each user had to find, and the hits of the rival lists."""
    names = step.draft.names
    bought = schedule.terms.outcomes(schedule.log, step.window, names)
    if not schedule.terms.rolling.repeats:
        bought = bought - bought.multiply(schedule.history(step.window).owned(names))
    listed = step.listing.listed
    rivals = {name: find_hits(items, bought) & listed for name, items in step.draft.rivals.items()}
    return row_lengths(bought) * listed[:, 0], rivals


def _scored_lists(
    step: _Step, held_out: Array, rivals: dict[str, Array], rows: Array
) -> ScoredLists:
    listing = step.listing
    assert listing.hits is not None
    assert listing.chances is not None
    return ScoredLists(
        listing.hits[rows],
        listing.uncertainty[rows],
        badge_levels(listing.uncertainty[rows], listing.cuts),
        held_out[rows],
        step.draft.evidence.user_support[rows],
        popular_hits=rivals[Popular.name][rows],
        plain_hits=rivals.get(PLAIN, listing.hits)[rows],
        candidates=np.full(rows.sum(), step.draft.names.shape[1]),
        chances=listing.chances[rows],
        owners=step.rows[rows],
    )


def _record(step: _Step, rivals: dict[str, Array]) -> WindowRecord:
    listing = step.listing
    assert listing.chances is not None
    return WindowRecord(
        **vars(Count.of(listing.listed, listing.chances, listing.hits)),
        **step.window._asdict(),
        recipients=listing.listed[:, 0].sum(),
        margin=step.margin,
        repeats=Count.of(step.draft.repeats, listing.chances, listing.hits),
        rivals={name: hits.sum() for name, hits in rivals.items() if name != PLAIN},
    )


def _as_run(record: RunRecord, last: _Step, past: list[PastWindow], names: IdIndex) -> Run:
    """The last window's lists are the ones to browse."""
    own, evidence, (users, items) = last.draft.names, last.draft.evidence, names.shape
    rows, columns = last.rows, positions_in(own.item_ids, names.item_ids)
    fallback = last.draft.fallback
    return Run(
        record,
        last.listing.reindexed(own, names),
        held_out=np.sum([window.held_out for window in past], axis=0),
        user_support=_spread(evidence.user_support, rows, users),
        item_support=_spread(evidence.item_support, columns, items),
        extras={name: _spread(values, rows, users) for name, values in evidence.extras.items()},
        quantiles=population_quantiles(evidence.signals, last.listing.listed),
        counts={},
        calibration=evidence.calibration,
        opinions=None if evidence.opinions is None else _spread(evidence.opinions, rows, users),
        past=past,
        fallback=columns[fallback[fallback != NO_ITEM]],
    )


def _spread(values: Array, rows: Array, size: int) -> Array:
    """A window's rows among all the dataset's, with 0 for the others."""
    whole = np.zeros((size, *values.shape[1:]), values.dtype)
    whole[rows] = values
    return whole
