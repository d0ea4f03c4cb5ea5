"""Exporting the lists of a run that are no mailing: those that were judged, or those of a refit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from recunc_core.data.ids import IdIndex
from recunc_core.progress import Reporter
from recunc_core.runs import pipeline
from recunc_core.runs.executors import Compute
from recunc_core.runs.outside import with_stock
from recunc_core.serving import final, forecasts
from recunc_core.serving.export import ExportOptions, export_rows
from recunc_core.serving.mailing_pool import MailingPool
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import Run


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
            batches = list(forecasts.past_batches(self.run, options))
        elif options.final:
            batches = [final.final_batch(*made, options, self.compute, tell)]
        else:
            batches = [final.judged_batch(*made, options)]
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
        return replace(self, run=pipeline.run(self.dataset, spec, self.compute, tell)[0])
