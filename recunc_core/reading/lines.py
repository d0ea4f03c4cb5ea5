"""A table's rows while it is decided which of them are interactions."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from recunc_core.arrays import Array
from recunc_core.reading.table import Column, Table


@dataclass
class Lines:
    table: Table
    columns: dict[str, Column]
    """By role."""
    times: pa.ChunkedArray | None
    """Plain text: nearly all of them differ, so encoding them would save nothing."""
    keep: Array
    dropped: Counter[str]
    warnings: list[str] = field(default_factory=list)
    decisions: Counter[str] = field(default_factory=Counter)
    """Rows that were kept but not taken to the letter, by what was done."""

    def drop(self, rows: Array, reason: str) -> None:
        self.dropped[reason] += int(np.count_nonzero(rows & self.keep))
        self.keep[rows] = False

    def drop_values(self, column: Column, wrong: Array, reason: str) -> None:
        """Drop the rows with the marked values. `reason` has a place for the value."""
        if not wrong.any():
            return
        counts = np.bincount(column.codes[self.keep], minlength=len(wrong))
        for code in np.flatnonzero(wrong & (counts > 0)).tolist():
            self.dropped[reason.format(column.values[code][:60])] += int(counts[code])
        self.keep[wrong[column.codes]] = False

    def note(self, rows: Array, decision: str) -> None:
        self.decisions[decision] += int(np.count_nonzero(rows & self.keep))

    def first_place(self, column: Column, wrong: Array) -> tuple[int, str] | None:
        """How many kept rows have a marked value, and the first of them in words."""
        if not wrong.any() or not (rows := wrong[column.codes] & self.keep).any():
            return None
        row = int(rows.argmax())
        place = self.table.place(row, column.position)
        return int(rows.sum()), f"'{column.values[column.codes[row]][:60]}' in {place}"
