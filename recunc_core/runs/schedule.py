"""The windows of a backtest, and their lists: from the cache, or made through an executor."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from recunc_core.data.events import Events
from recunc_core.data.history import History, Terms
from recunc_core.data.horizons import Horizons
from recunc_core.data.windows import LESSONS, RECORD, Window, iso, reportable
from recunc_core.errors import TooLittleDataError, option
from recunc_core.identity import content_key
from recunc_core.progress import Progress, Reporter
from recunc_core.runs.drafting import DraftTask, draft
from recunc_core.runs.executors import Compute, open_executor
from recunc_core.runs.memory import fits_side_by_side
from recunc_core.specs import ModelSpec, RunSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import DamagedEntryError, Entry
from recunc_core.store.lists import find_lists
from recunc_core.store.logs import open_log
from recunc_core.store.windows import FOLDER, load_draft, save_draft


@dataclass(frozen=True)
class Schedule:
    log: Events
    terms: Terms
    sent: pd.DataFrame | None = None
    """An outside recommender's dated lists, whose dates then start the windows."""

    @classmethod
    def of(cls, dataset: Dataset, spec: ModelSpec) -> "Schedule":
        key = spec.model_settings.lists_key
        sent = find_lists(dataset.store, key).rows() if key else None
        return cls(*open_log(dataset, spec.split), sent)

    @cached_property
    def _span(self) -> tuple[int, int]:
        assert self.log.times is not None
        return int(self.log.times.min()), int(self.log.times.max())

    @property
    def end(self) -> int:
        return self.terms.rolling.end(self._span[1])

    @cached_property
    def windows(self) -> list[Window]:
        """Oldest first. The last is the forecast's, unless it has ended too."""
        rolling = self.terms.rolling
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
        return past[-(rolling.windows + RECORD + LESSONS) :] + dated[len(past) :][-1:]

    @cached_property
    def reported(self) -> list[Window]:
        past = [window for window in self.windows if window.end <= self.end]
        taught = past[-reportable(len(past)) :]
        return [w for w in taught if w.start >= past[0].end][-self.terms.rolling.windows :]

    def require_workable(self) -> None:
        if self.sent is None or self.terms.rolling.horizon <= 0:
            Horizons(self.log, self.terms).require(self.terms.rolling.horizon)

    def as_of(self, window: Window) -> int:
        """Lists dated after the log's end are judged by what was known when it ended."""
        return min(window.start, self.end)

    def history(self, window: Window) -> History:
        return History.of(self.log, self.as_of(window), self.terms)

    def sent_in(self, window: Window) -> pd.DataFrame | None:
        return None if self.sent is None else self.sent[self.sent["date"] == window.start]


def draft_missing(
    dataset: Dataset, spec: RunSpec, schedule: Schedule, compute: Compute, tell: Reporter
) -> list[Entry]:
    """Each window's entry. A window is stored as soon as it is made, so a killed run resumes."""
    entries = [_entry(dataset, spec, schedule, window) for window in schedule.windows]
    tasks = [
        DraftTask(
            number,
            spec,
            schedule.log,
            schedule.as_of(window),
            schedule.terms,
            compute.device,
            schedule.sent_in(window),
        )
        for number, window in enumerate(schedule.windows)
        if not _is_stored(entries[number])
    ]
    if not tasks:
        return entries
    stage = f"Making lists for {len(tasks)} of {len(entries)} windows"
    tell(Progress(stage, 0))
    with open_executor(compute) as executor:
        together = not spec.model_type.uses_device and fits_side_by_side(dataset, spec)
        drafts = executor.map(draft, tasks, one_core_each=together)
        for done, (number, made) in enumerate(drafts, 1):
            about = {"data": spec.split.data, "dataset": dataset.name, "model": spec.model}
            save_draft(entries[number], made, about | {"name": iso(schedule.windows[number].start)})
            tell(Progress(stage, done / len(tasks)))
    return entries


def _entry(dataset: Dataset, spec: RunSpec, schedule: Schedule, window: Window) -> Entry:
    """Its key holds nothing that a longer log, or more outside lists, would change."""
    model = {name: value for name, value in spec.fitting.items() if name != "split"}
    if (sent := schedule.sent_in(window)) is not None:
        model["settings"] = pd.util.hash_pandas_object(sent, index=False).to_numpy().tobytes().hex()
    making = spec.split.seed, spec.sampling.model_dump(), spec.draws, spec.k
    return dataset.store.entry(FOLDER, content_key(schedule.history(window).key, model, making))


def _is_stored(entry: Entry) -> bool:
    try:
        load_draft(entry)
    except DamagedEntryError:
        return False
    return True
