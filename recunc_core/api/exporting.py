"""Exporting a run's lists. A forecast that is sent enters the track record here."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from recunc_core.api.record import update_track_record
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError, option
from recunc_core.present.mailings import mailing_sentences, mailing_warnings
from recunc_core.progress import Progress, Reporter
from recunc_core.reading.databases import database_url
from recunc_core.runs import pipeline
from recunc_core.runs.executors import Compute
from recunc_core.runs.outside import with_stock
from recunc_core.serving import final, forecasts
from recunc_core.serving.databases import require_table, write_database
from recunc_core.serving.export import ExportOptions, export_rows
from recunc_core.serving.files import require_target, table_bytes, write_table, writing_to
from recunc_core.serving.mailing import Mailing
from recunc_core.serving.mailing_pool import MailingPool
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import Run
from recunc_core.store.sent import changing_record, list_sent, save_sent, save_with_file


class Destination(NamedTuple):
    """A file, a database's table, or neither, for a caller that takes the rows itself."""

    path: Path | None = None
    url: str | None = None
    table: str | None = None

    @classmethod
    def of(cls, out: str | Path | None, table: str | None) -> Self:
        """A place that cannot be used is refused now, before any long work."""
        if out is None:
            return cls()
        if database_url(out):
            require_table(str(out), table)
            return cls(url=str(out), table=table)
        require_target(Path(out))
        return cls(Path(out))

    def write(self, rows: pd.DataFrame) -> None:
        if self.path:
            write_table(rows, self.path)
        elif self.url:
            write_database(rows, self.url, self.table)


@dataclass(frozen=True, eq=False)
class Exporter:
    dataset: Dataset
    run: Run
    index: IdIndex
    compute: Compute

    def export(self, options: ExportOptions, target: Destination, tell: Reporter) -> pd.DataFrame:
        forecast = self.run.record.forecast
        misplaced = [] if forecast and options.final else options.for_mailing
        if misplaced := misplaced + ["min_chance"] * (options.cut.min_chance is not None) * (
            not forecast
        ):
            raise RecuncError(
                f"{option(misplaced[0])} applies to a forecast that is sent. Add "
                f"{option('horizon')} and {option('final', True)}."
            )
        if forecast and options.final:
            return self._send(self.mailing(options, tell), target, tell)
        made = self.dataset, self.run, self.index
        if options.only_items is not None and not options.final:
            others = replace(options, only_items=None)
            return self._rerun(options, tell).export(others, target, tell)
        if forecast:
            batches = list(forecasts.past_batches(self.run, options))
        elif options.final:
            batches = [final.final_batch(*made, options, self.compute, tell)]
        else:
            batches = [final.judged_batch(*made, options)]
        target.write(rows := export_rows(batches, self.index, options))
        return rows

    def mailing(self, options: ExportOptions, tell: Reporter) -> Mailing:
        own = self
        if options.only_items is not None or not self._pool.can_serve(options):
            own = self._rerun(options, tell)
        return Mailing(own._pool, options, list_sent(self.dataset.store))

    @cached_property
    def _pool(self) -> MailingPool:
        return MailingPool(self.dataset, self.run, self.index)

    def _rerun(self, options: ExportOptions, tell: Reporter) -> Self:
        """For the options' stock, and with a pool, which runs of earlier formats lack."""
        split = self.run.spec.split
        if options.only_items is not None:
            split = with_stock(split, self.dataset, options.only_items)
        spec = self.run.spec.model_copy(update={"split": split}).with_current_features()
        if spec == self.run.spec:
            return self
        return replace(self, run=pipeline.run(self.dataset, spec, self.compute, tell)[0])

    def _send(self, mailing: Mailing, target: Destination, tell: Reporter) -> pd.DataFrame:
        options = mailing.options
        if options.per_user:
            target.write(rows := mailing.per_user)
            return rows
        rows, notes = mailing.file, mailing_warnings(mailing)
        for note in filter(None, notes):
            tell(Progress(note, is_warning=True))
        if options.preview:
            target.write(rows)
        else:
            self._record(mailing, target)
        rows.attrs["summary"] = " ".join(mailing_sentences(mailing))
        return rows

    def _record(self, mailing: Mailing, target: Destination) -> None:
        store, rows, record = self.dataset.store, mailing.file, (mailing.record, mailing.tables)
        with changing_record(store):
            if not self.dataset.entry.exists():  # somebody may have been forgotten meanwhile
                raise RecuncError("The log changed while these lists were made. Export again.")
            if target.path:
                with writing_to(target.path):
                    save_with_file(store, *record, target.path, table_bytes(rows, target.path))
            else:
                target.write(rows)
                save_sent(store, *record)
        update_track_record(self.dataset)  # a forecast from an earlier date may have its outcome
