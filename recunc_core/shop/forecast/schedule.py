"""The windows of a backtest, and the tasks that make their pools."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix
from recunc_core.data.events import Events
from recunc_core.data.history import BacktestRules, History
from recunc_core.data.ids import IdIndex, positions_in
from recunc_core.data.splits import Fold
from recunc_core.data.times import RESIDUAL_WINDOWS, TRAINING_WINDOWS, Window, iso, reportable
from recunc_core.errors import TooLittleDataError, option
from recunc_core.models.base import Fitted, Model
from recunc_core.models.external import listed_pairs
from recunc_core.models.ranking import Lists
from recunc_core.pipeline.executors import Device
from recunc_core.pipeline.fitting import FitTask
from recunc_core.pipeline.pools import Pool, PoolMaker, make_pool
from recunc_core.shop.forecast.horizons import Horizons, lots_of, sample_size
from recunc_core.shop.forecast.storage import open_log
from recunc_core.specs import ModelSpec, RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.outside import find_lists
from recunc_core.threads import Memo
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.candidates import Candidates


@dataclass(frozen=True)
class Schedule:
    log: Events
    rules: BacktestRules
    sent: pd.DataFrame | None = None
    """An outside recommender's dated lists, whose dates then start the windows."""
    memos: dict[str, Memo[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset, spec: ModelSpec) -> "Schedule":
        key = spec.model_settings.lists_key
        sent = find_lists(dataset.store, key).rows() if key else None
        return cls(*open_log(dataset, spec.split), sent)

    def __reduce__(self) -> tuple[Any, ...]:
        """It travels to a cluster's workers without what it has computed."""
        return type(self), (replace(self.log), self.rules, self.sent)

    def without_stock(self) -> Self:
        rolling = self.rules.rolling.model_copy(update={"stock": None})
        return replace(self, rules=replace(self.rules, rolling=rolling, stock=None), memos={})

    @cached_property
    def _span(self) -> tuple[int, int]:
        assert self.log.times is not None
        return int(self.log.times.min()), int(self.log.times.max())

    @property
    def end(self) -> int:
        return self.rules.rolling.end(self._span[1])

    @cached_property
    def windows(self) -> list[Window]:
        """Oldest first. The last is the forecast's, unless it has ended too."""
        rolling = self.rules.rolling
        if self.sent is None:
            return rolling.windows_of(*self._span)
        starts = sorted(int(date) for date in self.sent["date"].unique() if date > self._span[0])
        dated = [Window(start, start + rolling.horizon) for start in starts]
        past = [window for window in dated if window.end <= self.end]
        if not past or past[0].end > past[-1].start:
            raise TooLittleDataError(
                f"The lists have {len(past)} date(s) whose whole horizon lies inside the log, from "
                f"{iso(self._span[0])} to {iso(self.end)}. A backtest needs two that are a horizon "
                f"apart. Add earlier lists to {option('lists')}, or use a shorter horizon."
            )
        return (
            past[-(rolling.windows + RESIDUAL_WINDOWS + TRAINING_WINDOWS) :]
            + dated[len(past) :][-1:]
        )

    @cached_property
    def reported(self) -> list[Window]:
        past = [window for window in self.windows if window.end <= self.end]
        warmed_up = past[-reportable(len(past)) :]
        return [w for w in warmed_up if w.start >= past[0].end][-self.rules.rolling.windows :]

    def require_workable(self) -> None:
        if self.sent is None or self.rules.rolling.horizon <= 0:
            Horizons(self.log, self.rules).require(self.rules.rolling.horizon)

    def history(self, window: Window) -> History:
        """Lists dated after the log's end are judged by what was known when it ended."""
        return History.of(self.log, min(window.start, self.end), self.rules, self.memos)

    def sample(self, history: History) -> Array | None:
        """Rows of its data, or None for all. Outside lists were made for everybody anyway."""
        if self.sent is not None or (size := sample_size(history)) is None:
            return None
        users = np.flatnonzero(history.recipients)
        lots = self._lots[positions_in(history.data.user_ids[users], self.log.user_ids)]
        return np.sort(users[np.argpartition(lots, size)[:size]])

    @cached_property
    def _lots(self) -> Array:
        return lots_of(self.log.user_ids)

    def test_pairs(self, window: Window, index: IdIndex) -> Matrix | None:
        """The hits that a list could have had; None until the window has ended."""
        if window.end > self.end:
            return None
        targets, first_times = self._targets
        is_eligible = self.rules.rolling.repeats | (first_times >= window.start)
        inside = (targets.times >= window.start) & (targets.times < window.end)  # type: ignore[operator]
        return self.rules.outcomes(targets.where(inside & is_eligible), window, index)

    @cached_property
    def _targets(self) -> tuple[Events, Array]:
        """The events of the kinds that are hits, and when each one's pair first had one."""
        targets = self.log.of_kinds(self.rules.target)
        assert targets.times is not None
        return targets, targets.times[targets.starts_pair][targets.starts_pair.cumsum() - 1]

    def sent_in(self, window: Window) -> pd.DataFrame | None:
        return None if self.sent is None else self.sent[self.sent["date"] == window.start]


@dataclass(frozen=True)
class WindowTask:
    schedule: Schedule
    number: int
    spec: RunSpec
    device: Device

    def fold(self) -> Fold:
        history = self.schedule.history(self.schedule.windows[self.number])
        return Fold.after(
            history, self.spec.split.seed if self.spec.model_type.stops_early else None
        )

    def run(self) -> tuple[int, Pool]:
        """With its number, since results come back in any order."""
        spec, fold = self.spec, self.fold()
        data, nothing = fold.split.data, np.zeros(0, int)
        if not np.any(fold.recipients):
            nobody = Candidates(**Lists.empty(data.shape[0], spec.depth)._asdict())
            return self.number, Pool(data, nobody, {}, nothing, nothing, {}, [], [])
        assert fold.history is not None
        fitted, models, notes = self._fit(fold)
        sample = self.schedule.sample(fold.history)
        pool = make_pool(spec, fold, fitted, models, users=sample)
        share = 1 if sample is None else len(sample) / int(np.count_nonzero(fold.recipients))
        return self.number, replace(pool, notes=notes | pool.notes, share=share)

    def _fit(self, fold: Fold) -> tuple[list[Fitted], list[Model[Any]], dict[str, int]]:
        """The members, and counts of the outside lists' rows that could not be used."""
        spec = self.spec
        task = FitTask.on(fold, spec, self.device, validated=bool(fold.split.validation.nnz))
        task = replace(task, k=spec.top)
        fitted = [replace(task, members=(n,)).fit()[0] for n in range(spec.sampling.members)]
        sent = self.schedule.sent_in(self.schedule.windows[self.number])
        supplied, notes = ({}, {}) if sent is None else listed_pairs(sent, fold.split.data)
        return fitted, [task.restore(each, supplied) for each in fitted], notes


@dataclass(frozen=True)
class PartTask(WindowTask):
    """One of `parts` of a window's users, with chances that were learnt on its sample."""

    part: int
    parts: int
    calibration: Calibration

    def lister(self) -> PoolMaker:
        """Each machine fits once, for all the parts that it is given."""

        def fit() -> PoolMaker:
            fold = self.fold()
            return PoolMaker(self.spec, fold, self._fit(fold)[1])

        lister: PoolMaker = self.schedule.memos.setdefault("lister", Memo(1)).get(self.number, fit)
        return lister

    def candidates(self) -> tuple[int, IdIndex, Candidates]:
        lister = self.lister()
        users = np.array_split(np.arange(lister.fold.excluded.shape[0]), self.parts)[self.part]
        parts = [(slice(None), places) for places in self.spec.pool_parts]
        found = self.calibration.applied_to(lister.candidates(users), parts)
        return self.part, lister.index(users), found
