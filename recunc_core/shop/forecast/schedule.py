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
from recunc_core.shop.forecast.horizons import Horizons, sample_size
from recunc_core.shop.forecast.storage import open_log
from recunc_core.specs import ModelSpec, RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.outside import find_lists
from recunc_core.threads import Memo
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.candidates import Candidates


@dataclass(frozen=True)
class Schedule:
    """A log's numbered windows, what was known at the start of each, and what happened in it."""

    log: Events
    rules: BacktestRules
    outside_lists: pd.DataFrame | None = None
    """An outside recommender's dated lists, whose dates then start the windows."""
    memos: dict[str, Memo[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Dataset, spec: ModelSpec) -> "Schedule":
        key = spec.model_settings.lists_key
        outside_lists = find_lists(dataset.store, key).rows() if key else None
        return cls(*open_log(dataset, spec.split), outside_lists)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to a cluster's workers without what has been computed."""
        return type(self), (replace(self.log), self.rules, self.outside_lists)

    def without_stock(self) -> Self:
        rolling = self.rules.rolling.model_copy(update={"stock": None})
        return replace(self, rules=replace(self.rules, rolling=rolling, stock=None), memos={})

    @cached_property
    def _span(self) -> tuple[int, int]:
        assert self.log.times is not None
        return int(self.log.times.min()), int(self.log.times.max())

    @property
    def end(self) -> int:
        _, last = self._span
        return self.rules.rolling.end(last)

    @cached_property
    def windows(self) -> list[Window]:
        """All the windows, oldest first. The last is the forecast's, unless it has ended too."""
        rolling = self.rules.rolling
        first, last = self._span
        if self.outside_lists is None:
            return rolling.windows_of(first, last)
        starts = sorted(int(date) for date in self.outside_lists["date"].unique() if date > first)
        dated = [Window(start, start + rolling.horizon) for start in starts]
        past = [window for window in dated if window.end <= self.end]
        coming = dated[len(past) :]
        if not past or past[0].end > past[-1].start:
            raise TooLittleDataError(
                f"The lists have {len(past)} date(s) whose whole horizon lies inside the log, from "
                f"{iso(first)} to {iso(self.end)}. A backtest needs two that are a horizon apart. "
                f"Add earlier lists to {option('lists')}, or use a shorter horizon."
            )
        return past[-(rolling.windows + RESIDUAL_WINDOWS + TRAINING_WINDOWS) :] + coming[-1:]

    @cached_property
    def reported(self) -> list[int]:
        """The numbers of the windows that make the record. The first ones are only learnt from."""
        past = [n for n, window in enumerate(self.windows) if window.end <= self.end]
        warmed_up = [n for n in past[-reportable(len(past)) :] if self.earlier(n)]
        return warmed_up[-self.rules.rolling.windows :]

    def require_workable(self) -> None:
        if self.outside_lists is None or self.rules.rolling.horizon <= 0:
            Horizons(self.log, self.rules).require(self.rules.rolling.horizon)

    def now(self, number: int) -> int:
        """Return when a window's lists are made: at its start, or at the log's end if earlier."""
        return min(self.windows[number].start, self.end)

    def earlier(self, number: int, count: int = TRAINING_WINDOWS) -> list[int]:
        """Return the last windows that had ended by then."""
        now = self.now(number)
        return [n for n, window in enumerate(self.windows) if window.end <= now][-count:]

    def history(self, number: int) -> History:
        return History.of(self.log, self.now(number), self.rules, self.memos)

    def sample(self, history: History) -> Array | None:
        """Return the sampled rows of the history, or None for all.

        Outside lists are never sampled, since they were made for everybody anyway.
        """
        size = sample_size(history) if self.outside_lists is None else None
        if size is None:
            return None
        users = np.flatnonzero(history.recipients)
        order = self._sample_order[positions_in(history.data.user_ids[users], self.log.user_ids)]
        return np.sort(users[np.argpartition(order, size)[:size]])

    @cached_property
    def _sample_order(self) -> Array:
        """From the id alone, so that much the same users are drawn in every window and week."""
        ids = self.log.user_ids.to_numpy(object)
        return pd.util.hash_array(ids, hash_key="backtest samples", categorize=False)

    def test_pairs(self, window: Window, index: IdIndex) -> Matrix | None:
        """Return the hits that a list could have had; None until the window has ended."""
        if window.end > self.end:
            return None
        targets, first_times = self._targets
        assert targets.times is not None
        is_eligible = self.rules.rolling.repeats | (first_times >= window.start)
        inside = (targets.times >= window.start) & (targets.times < window.end)
        return self.rules.outcomes(targets.where(inside & is_eligible), window, index)

    @cached_property
    def _targets(self) -> tuple[Events, Array]:
        """The events of the kinds that are hits, and when each one's pair first had one."""
        targets = self.log.of_kinds(self.rules.target)
        assert targets.times is not None
        return targets, targets.times[targets.starts_pair][targets.starts_pair.cumsum() - 1]

    def outside_lists_in(self, number: int) -> pd.DataFrame | None:
        rows = self.outside_lists
        return None if rows is None else rows[rows["date"] == self.windows[number].start]


@dataclass(frozen=True)
class WindowTask:
    """Fits the model to what was known at one window's start, and ranks its pool."""

    schedule: Schedule
    number: int
    spec: RunSpec
    device: Device

    def fold(self) -> Fold:
        history = self.schedule.history(self.number)
        validation_seed = self.spec.split.seed if self.spec.model_type.stops_early else None
        return Fold.after(history, validation_seed)

    def run(self) -> tuple[int, Pool]:
        """Return the window's number with its pool, since results come back in any order."""
        fold = self.fold()
        if not np.any(fold.recipients):
            data = fold.split.data
            nobody = Candidates(**Lists.empty(data.shape[0], self.spec.depth)._asdict())
            nothing = np.zeros(0, int)
            return self.number, Pool(data, nobody, {}, nothing, nothing, {}, [], [])
        assert fold.history is not None
        fitted, models, notes = self._fit(fold)
        sample = self.schedule.sample(fold.history)
        pool = make_pool(self.spec, fold, fitted, models, users=sample)
        share = 1 if sample is None else len(sample) / int(np.count_nonzero(fold.recipients))
        return self.number, replace(pool, notes=notes | pool.notes, share=share)

    def _fit(self, fold: Fold) -> tuple[list[Fitted], list[Model[Any]], dict[str, int]]:
        """Return the members, as arrays and as models, and counts of unusable outside rows."""
        spec = self.spec
        task = FitTask.on(fold, spec, self.device, validated=bool(fold.split.validation.nnz))
        task = replace(task, k=spec.top)
        fitted = [replace(task, members=(n,)).fit()[0] for n in range(spec.sampling.members)]
        rows = self.schedule.outside_lists_in(self.number)
        supplied, notes = ({}, {}) if rows is None else listed_pairs(rows, fold.split.data)
        return fitted, [task.restore(each, supplied) for each in fitted], notes


@dataclass(frozen=True)
class PartTask(WindowTask):
    """One of `parts` of a window's users, with chances that were learnt on its sample."""

    part: int
    parts: int
    calibration: Calibration

    def pool_maker(self) -> PoolMaker:
        """Fit the model, once on each machine, for all the parts that it is given."""

        def fit() -> PoolMaker:
            fold = self.fold()
            _, models, _ = self._fit(fold)
            return PoolMaker(self.spec, fold, models)

        memo: Memo[PoolMaker] = self.schedule.memos.setdefault("pool maker", Memo(1))
        return memo.get(self.number, fit)

    def candidates(self) -> tuple[int, IdIndex, Candidates]:
        pool_maker = self.pool_maker()
        users = np.array_split(np.arange(pool_maker.fold.excluded.shape[0]), self.parts)[self.part]
        parts = [(slice(None), places) for places in self.spec.pool_parts]
        found = self.calibration.applied_to(pool_maker.candidates(users), parts)
        return self.part, pool_maker.index(users), found
