"""What a run has learnt about chances, to be applied to any lists of its model."""

from dataclasses import dataclass
from typing import Self

from recunc_core.arrays import Array, Arrays, group, grouped
from recunc_core.uncertainty.splines import Curves


@dataclass(frozen=True)
class Calibration:
    curves: Curves
    deciding: Curves | None = None
    """The promise's own curves, where it is tested on users whom `curves` have seen."""

    def chances(self, signals: Arrays) -> Array:
        return self.curves.chances(signals)

    def decision_chances(self, signals: Arrays) -> Array:
        """What a promise's threshold is compared with."""
        return (self.deciding or self.curves).chances(signals)

    def to_arrays(self) -> Arrays:
        deciding = self.deciding.to_arrays() if self.deciding else {}
        return grouped("curves", self.curves.to_arrays()) | grouped("deciding", deciding)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        deciding = group("deciding", arrays)
        return cls(
            Curves.from_arrays(group("curves", arrays)),
            Curves.from_arrays(deciding) if deciding else None,
        )
