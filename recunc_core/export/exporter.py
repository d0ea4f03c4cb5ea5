"""Exporting the lists of a run that are no mailing: those that were judged, or those of a refit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from recunc_core.data.ids import IdIndex
from recunc_core.export.lists import ExportOptions, export_rows, final_batch, judged_batch
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.run import load_or_make_run
from recunc_core.progress import Reporter
from recunc_core.shop.forecast.guarantees import past_batches
from recunc_core.shop.forecast.storage import with_stock
from recunc_core.shop.mailing.pool import MailingPool
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.runs import Run


@dataclass(frozen=True, eq=False)
class Exporter:
    dataset: Dataset
    run: Run
    index: IdIndex
    compute: Compute

    def rows(self, options: ExportOptions, tell: Reporter) -> pd.DataFrame:
        """Return a row for each recommendation."""
        if options.only_items is not None and not options.final:
            stocked = self.for_stock(options.only_items, tell)
            return stocked.rows(replace(options, only_items=None), tell)
        made = self.dataset, self.run, self.index
        if self.run.record.forecast:
            batches = list(past_batches(self.run, options))
        elif options.final:
            batches = [final_batch(*made, options, self.compute, tell)]
        else:
            batches = [judged_batch(*made, options)]
        return export_rows(batches, self.index, options)

    @cached_property
    def pool(self) -> MailingPool:
        """All that a mailing of this forecast could list."""
        return MailingPool(self.dataset, self.run, self.index)

    def for_stock(self, stock: "pd.Index[str] | None", tell: Reporter) -> Self:
        """Return the same run for a stock, and with a pool, which runs of earlier formats lack."""
        split = self.run.spec.split
        if stock is not None:
            split = with_stock(split, self.dataset, stock)
        spec = self.run.spec.model_copy(update={"split": split}).with_current_features()
        if spec == self.run.spec:
            return self
        return replace(self, run=load_or_make_run(self.dataset, spec, self.compute, tell)[0])
