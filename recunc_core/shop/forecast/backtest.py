"""The rolling protocol: a fold for each window, which knows only the events before it.

The forecast is one more fold, at the log's end. Not even ids, filters or early stopping see past a
window's start, so a window comes out the same, to the bit, in a log that is cut there.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix
from recunc_core.data.events import Events
from recunc_core.data.ids import IdIndex, is_in, positions_in
from recunc_core.data.splits import Fold
from recunc_core.data.times import DAY, RESIDUAL_WINDOWS, iso
from recunc_core.errors import TooLittleDataError, option
from recunc_core.identity import content_key
from recunc_core.pipeline.executors import Device, open_executor
from recunc_core.pipeline.fitting import FitTask
from recunc_core.pipeline.memory import fits_side_by_side
from recunc_core.pipeline.outside import CHANCE_HITS, NOTICEABLE, SEEN
from recunc_core.pipeline.pools import Pool
from recunc_core.pipeline.protocols import EvaluationProtocol, Selected
from recunc_core.progress import Progress
from recunc_core.shop.forecast import storage
from recunc_core.shop.forecast.buyers import Buyers, SpendingSample, spending_level
from recunc_core.shop.forecast.calibration import TrainingSet, calibrated
from recunc_core.shop.forecast.horizons import gaps_in
from recunc_core.shop.forecast.record import Forecast
from recunc_core.shop.forecast.recorder import Demand, window_records
from recunc_core.shop.forecast.schedule import PartTask, Schedule, WindowTask
from recunc_core.specs import ModelSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import DamagedEntryError, Entry
from recunc_core.storage.runs import Run
from recunc_core.threads import side_by_side

MOST_TIMES_BASELINE = 3.0
PART_USERS = 20_000
FEWEST_HITS = 10
"""In the windows that the forecast learns from."""


@dataclass(frozen=True)
class Backtest(EvaluationProtocol):
    """Makes, stores and calibrates each window's pool, and puts together their record."""

    pools_in_stock: bool = False
    """Otherwise pools are of all items, so that any stock can be selected from them."""
    _training_sets: dict[int, list[TrainingSet]] = field(default_factory=dict, init=False)
    _spending: dict[int, SpendingSample] = field(default_factory=dict, init=False)
    _sampled_share: dict[int, float] = field(default_factory=dict, init=False)
    default_model = "blend"
    scores_everybody = True

    @cached_property
    def _requested(self) -> Schedule:
        return Schedule.of(self.dataset, self.spec)

    @cached_property
    def schedule(self) -> Schedule:
        return self._requested if self.pools_in_stock else self._requested.without_stock()

    @cached_property
    def _demand(self) -> Demand:
        return Demand(self.schedule, self.spec.split.seed)

    @property
    def index(self) -> IdIndex:
        return self.schedule.log

    @property
    def reported(self) -> Sequence[int]:
        return self.schedule.reported

    @cached_property
    def evaluated(self) -> Sequence[int]:
        first = self.schedule.earlier(self.reported[0], RESIDUAL_WINDOWS)[0]
        return range(first, len(self.schedule.windows))

    def in_stock(self, index: IdIndex) -> Array | None:
        stock = self._requested.rules.stock
        return None if stock is None else is_in(index.item_ids, stock)

    @classmethod
    def tuning_task(cls, dataset: Dataset, spec: ModelSpec, device: Device) -> FitTask:
        """Return a fit that is judged on the last open window before the reported ones."""
        schedule = Schedule.of(dataset, spec)
        schedule.require_workable()
        closed = schedule.rules.rolling.closed or ()
        open_windows = [
            (number, window)
            for number, window in enumerate(schedule.windows[: schedule.reported[0]])
            if not any(window.start < (day + 1) * DAY and day * DAY < window.end for day in closed)
        ]
        if not open_windows:
            raise TooLittleDataError("Every window that could judge a trial has a closed day.")
        number, window = open_windows[-1]
        fold = Fold.after(schedule.history(number))
        bought = schedule.rules.outcomes(schedule.log, window, fold.split.data)
        task = FitTask.on(fold, spec, device, validated=False)
        return replace(task, validation=bought, excluded=fold.excluded)

    def with_chances(self, number: int, pool: Pool) -> Pool | None:
        entry = self._chances_entry(number)
        with suppress(DamagedEntryError):
            return storage.with_stored_chances(entry, pool)
        earlier = [n for n in self.schedule.earlier(number) if self._training_set(n)]
        sets = list(map(self._training_set, earlier))
        hits = round(sum(top.hit_count for top, *_ in sets))
        if number == self.evaluated[-1] and hits < FEWEST_HITS:
            raise TooLittleDataError(
                f"There are too few hits to learn chances from: these lists had {hits} in the last "
                f"windows, where {FEWEST_HITS} are needed. Use a longer {option('horizon')}, a "
                f"busier log, or more items in any {option('only_items')}."
            )
        if not sets or not pool.candidates.listed.any():
            return None
        visits = self._demand.visit_counts(number, earlier)
        pool = calibrated(pool, self.spec.pool_parts, sets, self._rows(pool), visits)
        pool = self._with_spend(number, pool)
        storage.save_chances(entry, pool, self._about("chances"))
        return pool

    def completed(self, run: Run, number: int, last: Selected) -> Run:
        return replace(run, buyers=self._buyers(number, last))

    def restocked(self) -> EvaluationProtocol:
        return replace(self, pools_in_stock=True)

    def require_workable(self) -> None:
        self._requested.require_workable()

    def fold(self, number: int) -> Fold:
        return WindowTask(self.schedule, number, self.spec, self.compute.device).fold()

    def test_pairs(self, number: int, index: IdIndex) -> Matrix | None:
        return self.schedule.test_pairs(self.schedule.windows[number], index)

    def prepare(self, numbers: Sequence[int]) -> None:
        needed = {n for number in numbers for n in (*self.schedule.earlier(number), number)}
        self._make([number for number in sorted(needed) if not self._entries[number].exists()])

    def pool(self, number: int) -> Pool:
        with suppress(DamagedEntryError):
            return storage.load_pool(self._entries[number])
        self._make([number])
        return storage.load_pool(self._entries[number])

    def parts(self, number: int, pool: Pool) -> Iterator[tuple[int, Pool]]:
        """Yield a past window's sample as it is, and the forecast for everybody."""
        if pool.share == 1 or number != self.evaluated[-1]:
            yield 0, pool
            return
        assert pool.calibration is not None
        self._sampled_share[number] = pool.share
        count = max(round(pool.index.shape[0] / pool.share / PART_USERS), 2)
        window = self.schedule, number, self.spec, self.compute.device
        tasks = [PartTask(*window, part, count, pool.calibration) for part in range(count)]
        stage = "Making everybody's lists"
        self.progress(Progress(stage, 0))
        together = not self.spec.model_type.uses_device
        with open_executor(self.compute) as executor:
            if executor.is_local:
                tasks[0].pool_maker()  # while all the cores are free
            made = executor.map(
                PartTask.candidates, tasks, one_core_each=together, shared="schedule"
            )
            for done, (part, index, candidates) in enumerate(made, 1):
                own = replace(pool, index=index, candidates=candidates, baselines={}, share=1)
                yield part, self._with_spend(number, own)
                self.progress(Progress(stage, done / count))
        self.schedule.memos.clear()

    def delete_outdated(self) -> None:
        in_use = {*self._entries, *map(self._chances_entry, self.evaluated)}
        in_use |= {*map(self._buyers_entry, self.evaluated)}
        storage.delete_outdated(self.dataset, self._series, in_use)

    def findings(
        self, folds: Mapping[int, Selected], unrestricted: Mapping[int, Selected]
    ) -> dict[str, Any]:
        last = self.evaluated[-1]
        as_it_was = window_records(self._demand, unrestricted)
        records = window_records(self._demand, folds)
        # Today's stock is known with hindsight, so a replay under it may not narrow an interval.
        for number in records.keys() & as_it_was.keys():
            records[number] = records[number].as_cautious_as(as_it_was[number])
        for number in records.keys() & {*self.reported, last}:
            counts = self._demand.by_status(number, self._buyers(number, folds[number]))
            records[number] = records[number].model_copy(update={"buyers": counts})
        for number in records.keys() & self._sampled_share.keys():
            records[number] = records[number].learnt_from(self._sampled_share[number])
        forecast = Forecast(
            windows=[records[number] for number in self.reported if number in records],
            upcoming=None if last in self.reported else records.get(last),
            unrestricted=[as_it_was[number] for number in self.reported if number in as_it_was],
        )
        schedule = self.schedule
        warnings = gaps_in(schedule.log, schedule.end, [schedule.windows[n] for n in self.reported])
        if schedule.outside_lists is not None:
            warnings += _hindsight_warnings(schedule.log, schedule.outside_lists, forecast)
        return {"forecast": forecast, "warnings": warnings}

    def _with_spend(self, number: int, pool: Pool) -> Pool:
        usual = self._demand.usual_spend(number, pool.index, pool.candidates.items)
        if usual is None:
            return pool
        earlier = self.schedule.earlier(number)
        samples = [self._spending[n] for n in earlier if self._training_set(n)]
        candidates = replace(pool.candidates, spend=usual * spending_level(samples))
        return replace(pool, candidates=candidates)

    def _buyers(self, number: int, fold: Selected) -> Buyers:
        stored = self._buyers_entry(number).cached(
            self._about("buyers"), lambda: {"chances": self._demand.chances_of_buying(number)}
        )
        assert fold.lists.chances is not None
        likeliest = np.append(np.fmax.reduce(fold.lists.chances, axis=1), np.nan)
        least = likeliest[self._rows(fold.pool)]
        return self._demand.habits(number).buyers(stored["chances"], least)

    def _training_set(self, number: int) -> list[TrainingSet]:
        """Return a set for each part of the pool, or none if the window had nothing to find."""
        if number not in self._training_sets:
            pool = self.judged_pool(number)
            parts = self.spec.pool_parts
            sets = []
            if np.any(pool.candidates.test_counts):
                rows = self._rows(pool)
                seed = self.spec.split.seed
                sets = [TrainingSet.of(pool.candidates, places, rows, seed) for places in parts]
            self._training_sets[number] = sets
            if self.schedule.log.prices is not None:
                self._spending[number] = self._demand.spending_sample(number, pool, parts[0])
        return self._training_sets[number]

    def _rows(self, pool: Pool) -> Array:
        """Return each log user's row in the pool, or −1."""
        return positions_in(self.index.user_ids, pool.index.user_ids)

    def _make(self, numbers: Sequence[int]) -> None:
        """Make these windows' pools. Each is stored at once, so that a killed run resumes."""
        if not numbers:
            return
        stage = f"Making lists for {len(numbers)} of {len(self._entries)} windows"
        self.progress(Progress(stage, 0))
        tasks = [WindowTask(self.schedule, n, self.spec, self.compute.device) for n in numbers]
        uses_device = self.spec.model_type.uses_device
        together = not uses_device and fits_side_by_side(self.dataset, self.spec)
        with open_executor(self.compute) as executor:
            made = executor.map(WindowTask.run, tasks, one_core_each=together, shared="schedule")
            for done, (number, pool) in enumerate(made, 1):
                name = iso(self.schedule.windows[number].start)
                storage.save_pool(self._entries[number], pool, self._about(name))
                self.progress(Progress(stage, done / len(tasks)))

    def _about(self, name: str) -> dict[str, Any]:
        data = {"data": self.spec.split.data, "dataset": self.dataset.name}
        return data | {"model": self.spec.model, "name": name}

    def _entry(self, *contents: object) -> Entry:
        return self.dataset.store.entry(storage.FOLDER, self._series + content_key(*contents))

    def _chances_entry(self, number: int) -> Entry:
        keys = [self._entries[n].key for n in (*self.schedule.earlier(number), number)]
        outlook = self._demand.outlook(number).model_dump()
        return self._entry("chances", keys, self.spec.forecast_revision, outlook)

    def _buyers_entry(self, number: int) -> Entry:
        return self._entry("buyers", self._chances_entry(number).key)

    @cached_property
    def _series(self) -> str:
        """The start of each entry's key. It is the same for this request in every week."""
        spec = self.spec
        rolling = self.schedule.rules.rolling
        settings = spec.model_settings.lists_key is None and spec.settings
        asked = rolling.model_dump(include={"horizon", "repeats", "active"}), spec.split.target
        return content_key(spec.model, settings, spec.seed, spec.samples, spec.top, asked)[:6]

    @cached_property
    def _entries(self) -> list[Entry]:
        """Each window's pool. No key holds what a longer log or more lists would change."""
        spec = self.spec
        model = {name: value for name, value in spec.fitting.items() if name != "split"}
        making = spec.split.seed, spec.sampling.model_dump(), spec.draws, spec.top, spec.features
        numbers = range(len(self.schedule.windows))
        known = side_by_side(lambda number: self.schedule.history(number).key, numbers)
        entries = []
        for number, history in enumerate(known):
            rows = self.schedule.outside_lists_in(number)
            if rows is not None:
                hashes = pd.util.hash_pandas_object(rows, index=False)
                model["settings"] = hashes.to_numpy().tobytes().hex()
            entries.append(self._entry(history, model, making))
        return entries


def _hindsight_warnings(log: Events, lists: pd.DataFrame, forecast: Forecast) -> list[str]:
    """Warn of outside lists that seem to know their windows' future."""
    evidence = []
    for side, ids, codes in (("user", log.user_ids, log.users), ("item", log.item_ids, log.items)):
        firsts = pd.Series(log.times).groupby(codes).min()
        arrivals = firsts.reindex(ids.get_indexer(pd.Index(lists[side]))).to_numpy()
        early = (arrivals >= lists["date"]).sum()
        if early > NOTICEABLE * len(lists):
            evidence.append(f"{early:,} rows name a {side} that the log has only after their date")
    hits = forecast.observed.sum()
    best = max(each.sum() for each in forecast.baselines.values())
    if hits > MOST_TIMES_BASELINE * best + CHANCE_HITS:
        evidence.append(f"they have {hits:,} hits, where the best simple model has {best:,}")
    remedy = "Check that each list was made from earlier events alone."
    return [f"{SEEN}: {'; '.join(evidence)}. {remedy}"] if evidence else []
