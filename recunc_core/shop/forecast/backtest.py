"""The rolling protocol: a fold for each window, which knows only the events before it.

The forecast is one more fold, at the log's end.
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
from recunc_core.data.times import RESIDUAL_WINDOWS, TRAINING_WINDOWS, iso, spelled
from recunc_core.errors import TooLittleDataError
from recunc_core.identity import content_key
from recunc_core.pipeline.executors import Device, open_executor
from recunc_core.pipeline.fitting import FitTask
from recunc_core.pipeline.memory import fits_side_by_side
from recunc_core.pipeline.outside import CHANCE_HITS, NOTICEABLE, SEEN
from recunc_core.pipeline.pools import Pool
from recunc_core.pipeline.protocols import EvaluationProtocol, Selected
from recunc_core.progress import Progress
from recunc_core.shop.forecast.buyers import Buyers, SpendingSample, spending_level
from recunc_core.shop.forecast.calibration import EarlierWindows, TrainingSet
from recunc_core.shop.forecast.horizons import Horizons, gaps_in
from recunc_core.shop.forecast.record import Forecast, WindowRecord
from recunc_core.shop.forecast.recorder import Recorder, Trade
from recunc_core.shop.forecast.schedule import PartTask, Schedule, WindowTask
from recunc_core.shop.forecast.storage import (
    FOLDER,
    delete_outdated,
    load_pool,
    save_chances,
    save_pool,
    with_stored_chances,
)
from recunc_core.specs import ModelSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import DamagedEntryError, Entry
from recunc_core.storage.runs import Run
from recunc_core.threads import side_by_side
from recunc_core.uncertainty.calibration import Calibrator

OVER_SIMPLE = 3.0


def hindsight_in_windows(log: Events, sent: pd.DataFrame, forecast: Forecast) -> list[str]:
    evidence = []
    for side, ids, codes in (("user", log.user_ids, log.users), ("item", log.item_ids, log.items)):
        firsts = pd.Series(log.times).groupby(codes).min()
        arrival = firsts.reindex(ids.get_indexer(pd.Index(sent[side]))).to_numpy()
        if (early := (arrival >= sent["date"]).sum()) > NOTICEABLE * len(sent):
            evidence.append(f"{early:,} rows name a {side} that the log has only after their date")
    best = max(hits.sum() for hits in forecast.baselines.values())
    if (hits := forecast.observed.sum()) > OVER_SIMPLE * best + CHANCE_HITS:
        evidence.append(f"they have {hits:,} hits, where the best simple model has {best:,}")
    remedy = "Check that each list was made from earlier events alone."
    return [f"{SEEN}: {'; '.join(evidence)}. {remedy}"] if evidence else []


PART_USERS = 20_000
FEWEST_HITS = 10
"""In the windows that the forecast learns from."""


@dataclass(frozen=True)
class Backtest(EvaluationProtocol):
    pools_in_stock: bool = False
    """Otherwise pools are of all items, so that any stock can be selected from them."""
    _training_sets: dict[int, list[TrainingSet]] = field(default_factory=dict, init=False)
    _spending: dict[int, SpendingSample] = field(default_factory=dict, init=False)
    _buyers: dict[int, Buyers] = field(default_factory=dict, init=False)
    _shares: dict[int, float] = field(default_factory=dict, init=False)
    default_model = "blend"
    scores_everybody = True

    @cached_property
    def _requested(self) -> Schedule:
        return Schedule.of(self.dataset, self.spec)

    @cached_property
    def schedule(self) -> Schedule:
        return self._requested if self.pools_in_stock else self._requested.without_stock()

    @cached_property
    def _trade(self) -> Trade:
        return Trade(self.schedule, self.spec.split.seed)

    @property
    def index(self) -> IdIndex:
        return self.schedule.log

    @cached_property
    def reported(self) -> Sequence[int]:
        return [self.schedule.windows.index(window) for window in self.schedule.reported]

    @cached_property
    def evaluated(self) -> Sequence[int]:
        first = min(self._earlier(self.reported[0], RESIDUAL_WINDOWS), default=self.reported[0])
        return range(first, len(self.schedule.windows))

    def in_stock(self, index: IdIndex) -> Array | None:
        stock = self._requested.rules.stock
        return None if stock is None else is_in(index.item_ids, stock)

    @classmethod
    def tuning_task(cls, dataset: Dataset, spec: ModelSpec, device: Device) -> FitTask:
        """Return a fit that is judged on the last window before the reported ones."""
        schedule = Schedule.of(dataset, spec)
        schedule.require_workable()
        window = schedule.windows[schedule.windows.index(schedule.reported[0]) - 1]
        fold = Fold.after(schedule.history(window))
        bought = schedule.rules.outcomes(schedule.log, window, fold.split.data)
        task = FitTask.on(fold, spec, device, validated=False)
        return replace(task, validation=bought, excluded=fold.excluded)

    def with_chances(self, number: int, pool: Pool) -> Pool | None:
        entry = self._chances_entry(number)
        with suppress(DamagedEntryError):
            return with_stored_chances(entry, pool)
        calibrator = self._calibrator(number, pool)
        if calibrator is None:
            return None
        candidates, calibration = calibrator.calibrate(pool.candidates)
        candidates = replace(candidates, spend=self._spend(number, pool))
        pool = replace(pool, candidates=candidates, calibration=calibration)
        about = {"data": self.spec.split.data, "dataset": self.dataset.name}
        save_chances(entry, pool, about | {"name": "chances", "model": self.spec.model})
        return pool

    def completed(self, run: Run, number: int, last: Selected) -> Run:
        return replace(run, buyers=self.buyers(number, last))

    def restocked(self) -> EvaluationProtocol:
        return replace(self, pools_in_stock=True)

    def require_workable(self) -> None:
        self._requested.require_workable()

    def fold(self, number: int) -> Fold:
        return self._task(number).fold()

    def test_pairs(self, number: int, index: IdIndex) -> Matrix | None:
        return self.schedule.test_pairs(self.schedule.windows[number], index)

    def prepare(self, numbers: Sequence[int]) -> None:
        needed = {n for number in numbers for n in (*self._earlier(number), number)}
        self._make([number for number in sorted(needed) if not self._entries[number].exists()])

    def pool(self, number: int) -> Pool:
        with suppress(DamagedEntryError):
            return load_pool(self._entries[number])
        self._make([number])
        return load_pool(self._entries[number])

    def parts(self, number: int, pool: Pool) -> Iterator[tuple[int, Pool]]:
        """A sample is enough for the past. The forecast is for everybody."""
        if pool.share == 1 or number != self.evaluated[-1]:
            yield 0, pool
            return
        assert pool.calibration is not None
        self._shares[number] = pool.share
        count = max(round(pool.index.shape[0] / pool.share / PART_USERS), 2)
        about = self.schedule, number, self.spec, self.compute.device
        tasks = [PartTask(*about, part, count, pool.calibration) for part in range(count)]
        self.progress(Progress(stage := "Making everybody's lists", 0))
        together = not self.spec.model_type.uses_device
        with open_executor(self.compute) as executor:
            if executor.is_local:
                tasks[0].lister()  # while all the cores are free
            made = executor.map(
                PartTask.candidates, tasks, one_core_each=together, shared="schedule"
            )
            for done, (part, index, candidates) in enumerate(made, 1):
                own = replace(pool, index=index, candidates=candidates, baselines={}, share=1)
                candidates = replace(candidates, spend=self._spend(number, own))
                yield part, replace(own, candidates=candidates)
                self.progress(Progress(stage, done / count))
        self.schedule.memos.clear()

    def _chances_entry(self, number: int) -> Entry:
        keys = [self._entries[n].key for n in (*self._earlier(number), number)]
        outlook = self._trade.outlook(number).model_dump()
        key = content_key("chances", keys, self.spec.forecast_revision, outlook)
        return self.dataset.store.entry(FOLDER, self._series + key)

    def _buyers_entry(self, number: int) -> Entry:
        key = content_key("buyers", self._chances_entry(number).key)
        return self.dataset.store.entry(FOLDER, self._series + key)

    def delete_outdated(self) -> None:
        in_use = {*self._entries, *map(self._chances_entry, self.evaluated)}
        in_use |= {*map(self._buyers_entry, self.evaluated)}
        delete_outdated(self.dataset, self._series, in_use)

    def _calibrator(self, number: int, pool: Pool) -> Calibrator | None:
        earlier = [n for n in self._earlier(number) if self._training_set(n)]
        sets = list(map(self._training_set, earlier))
        hits = round(sum(top.hit_count for top, *_ in sets))
        if number == self.evaluated[-1] and hits < FEWEST_HITS:
            horizon = self.schedule.rules.rolling.horizon
            advice = Horizons(self.schedule.log, self._requested.rules).advice(horizon, hits)
            raise TooLittleDataError(
                f"There are too few hits to learn chances from: these lists had {hits} in the "
                f"last windows of {spelled(horizon)}, where {FEWEST_HITS} are needed. {advice}"
            )
        if not sets or not pool.candidates.listed.any():
            return None
        traffic = self._trade.traffic(number, earlier)
        return EarlierWindows(self.spec.pool_parts, sets, self._rows(pool), traffic)

    def _spend(self, number: int, pool: Pool) -> Array | None:
        if not self._trade.has_prices:
            return None
        usual = self._trade.usual_spend(number, pool.index, pool.candidates.items)
        samples = [self._spending[n] for n in self._earlier(number) if self._training_set(n)]
        return None if usual is None else usual * spending_level(samples)

    def buyers(self, number: int, fold: Selected) -> Buyers:
        if number not in self._buyers:
            assert fold.lists.chances is not None
            likeliest = np.append(np.fmax.reduce(fold.lists.chances, axis=1), np.nan)
            least = likeliest[self._rows(fold.pool)]
            self._buyers[number] = self._trade.habits(number).described(self._buying(number), least)
        return self._buyers[number]

    def _buying(self, number: int) -> Array:
        entry = self._buyers_entry(number)
        with suppress(DamagedEntryError):
            return entry.arrays("buyers")["chances"]
        chances = self._trade.chances_of_buying(number, self._earlier(number))
        about = {
            "data": self.spec.split.data,
            "dataset": self.dataset.name,
            "model": self.spec.model,
        }
        entry.write(about | {"name": "buyers"}, buyers={"chances": chances})
        return chances

    def findings(
        self, folds: Mapping[int, Selected], unrestricted: Mapping[int, Selected]
    ) -> dict[str, Any]:
        schedule, last = self.schedule, self.evaluated[-1]
        as_it_was, records = self._records(unrestricted), self._records(folds)
        # Today's stock is known with hindsight, so a replay under it may not narrow an interval.
        for number in records.keys() & as_it_was.keys():
            records[number] = records[number].as_cautious_as(as_it_was[number])
        for number in records.keys() & {*self.reported, last}:
            counts = self._trade.by_status(number, self.buyers(number, folds[number]))
            records[number] = records[number].model_copy(update={"buyers": counts})
        for number in records.keys() & self._shares.keys():
            records[number] = records[number].learnt_from(self._shares[number])
        forecast = Forecast(
            windows=[records[number] for number in self.reported if number in records],
            upcoming=None if last in self.reported else records.get(last),
            unrestricted=[as_it_was[number] for number in self.reported if number in as_it_was],
        )
        warnings = gaps_in(schedule.log, schedule.end, schedule.reported)
        if schedule.sent is not None:
            warnings += hindsight_in_windows(schedule.log, schedule.sent, forecast)
        return {"forecast": forecast, "warnings": warnings}

    def _records(self, folds: Mapping[int, Selected]) -> dict[int, WindowRecord]:
        recorder = Recorder(self._trade)
        return {
            number: recorder.record(number, fold, self._earlier(number, RESIDUAL_WINDOWS))
            for number, fold in sorted(folds.items())
            if fold.lists.listed.any()
        }

    def _earlier(self, number: int, count: int = TRAINING_WINDOWS) -> list[int]:
        """The last windows that had ended when this one started."""
        windows = self.schedule.windows
        start = min(windows[number].start, self.schedule.end)
        return [n for n, window in enumerate(windows) if window.end <= start][-count:]

    def _training_set(self, number: int) -> list[TrainingSet]:
        """Empty for a shop that was closed or a gap in the log, which say nothing of the next."""
        if number not in self._training_sets:
            pool = self.judged_pool(number)
            self._training_sets[number] = [
                TrainingSet.of(pool.candidates, places, self._rows(pool), self.spec.split.seed)
                for places in (self.spec.pool_parts if np.any(pool.candidates.test_counts) else ())
            ]
            if self._trade.has_prices:
                top = self.spec.pool_parts[0]
                self._spending[number] = self._trade.spending_sample(number, pool, top)
        return self._training_sets[number]

    def _rows(self, pool: Pool) -> Array:
        return positions_in(self.index.user_ids, pool.index.user_ids)

    def _task(self, number: int) -> WindowTask:
        return WindowTask(self.schedule, number, self.spec, self.compute.device)

    def _make(self, numbers: Sequence[int]) -> None:
        """A pool is stored as soon as it is made, so a killed run resumes."""
        if not numbers:
            return
        stage = f"Making lists for {len(numbers)} of {len(self._entries)} windows"
        self.progress(Progress(stage, 0))
        spec, tasks = self.spec, [self._task(number) for number in numbers]
        together = not spec.model_type.uses_device and fits_side_by_side(self.dataset, spec)
        with open_executor(self.compute) as executor:
            made = executor.map(WindowTask.run, tasks, one_core_each=together, shared="schedule")
            for done, (number, pool) in enumerate(made, 1):
                about = {"data": spec.split.data, "dataset": self.dataset.name, "model": spec.model}
                about["name"] = iso(self.schedule.windows[number].start)
                save_pool(self._entries[number], pool, about)
                self.progress(Progress(stage, done / len(tasks)))

    @cached_property
    def _series(self) -> str:
        """Starts the key of each window. It is the same for this request in every week."""
        spec, rolling = self.spec, self.schedule.rules.rolling
        settings = spec.model_settings.lists_key is None and spec.settings
        asked = rolling.model_dump(include={"horizon", "repeats", "active"}), spec.split.target
        return content_key(spec.model, settings, spec.seed, spec.samples, spec.top, asked)[:6]

    @cached_property
    def _entries(self) -> list[Entry]:
        """Their keys hold nothing that a longer log, or more outside lists, would change."""
        spec, entries = self.spec, []
        model = {name: value for name, value in spec.fitting.items() if name != "split"}
        making = spec.split.seed, spec.sampling.model_dump(), spec.draws, spec.top, spec.features
        windows = self.schedule.windows
        known = list(side_by_side(lambda window: self.schedule.history(window).key, windows))
        for window, history in zip(windows, known, strict=True):
            if (sent := self.schedule.sent_in(window)) is not None:
                hashes = pd.util.hash_pandas_object(sent, index=False)
                model["settings"] = hashes.to_numpy().tobytes().hex()
            key = content_key(history, model, making)
            entries.append(self.dataset.store.entry(FOLDER, self._series + key))
        return entries
