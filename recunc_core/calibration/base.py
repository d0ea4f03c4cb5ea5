"""What a calibrator is, and what it leaves behind."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from recunc_core.arrays import Array, Arrays, group, grouped
from recunc_core.calibration.splines import Splines
from recunc_core.candidates import Candidates

Part: TypeAlias = tuple[Array | slice, slice]
"""Some users, and some places of their lists."""
EVERYTHING: Part = slice(None), slice(None)


@dataclass(frozen=True)
class Calibration:
    """What was learnt for one fold's candidates."""

    splines: Sequence[Splines]
    """The first can be applied to other lists of the same model."""
    deciding: Splines | None = None
    """The guarantee's own, where that is tested on users whom `splines` have seen."""
    recent_hits: float = 0
    """In a backtest: the hits of the thinner of the last two windows that it learnt from."""

    def applied_to(
        self, candidates: Candidates, parts: Sequence[Part] = (EVERYTHING,)
    ) -> Candidates:
        """Each part of the candidates gets the splines in its position."""
        features, shape = candidates.pair_features, candidates.items.shape
        chances, used = np.empty(shape, np.float32), np.empty(shape, np.int8)
        for number, part in enumerate(parts):
            chances[part] = self.splines[number].chances({n: x[part] for n, x in features.items()})
            used[part] = number
        decision = (
            candidates.on_listed(1 - self.deciding.chances(features)) if self.deciding else None
        )
        return replace(
            candidates, chances=candidates.on_listed(chances), splines_used=used, decision=decision
        )

    def to_arrays(self) -> Arrays:
        arrays = grouped("deciding", self.deciding.to_arrays() if self.deciding else {})
        arrays["recent_hits"] = np.array(self.recent_hits)
        for number, splines in enumerate(self.splines):
            arrays |= grouped(str(number), splines.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        parts = {name.partition(".")[0] for name in arrays if "." in name}
        fitted = {part: Splines.from_arrays(group(part, arrays)) for part in parts}
        deciding, recent_hits = fitted.pop("deciding", None), float(arrays.get("recent_hits", 0))
        return cls([fitted[str(number)] for number in range(len(fitted))], deciding, recent_hits)


class Calibrator(ABC):
    """It gives chances that have not seen the outcomes which they are judged on."""

    @abstractmethod
    def calibrate(self, candidates: Candidates) -> tuple[Candidates, Calibration]:
        """The same candidates, with their chances."""
