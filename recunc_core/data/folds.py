"""A fold: what is known when lists are made. Its protocol keeps what is to be found."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from recunc_core.arrays import Array, Matrix
from recunc_core.data.history import History
from recunc_core.data.splits import Split, everything, given

VALIDATE_ONE_IN = 10


@dataclass(frozen=True, eq=False)
class Fold:
    split: Split
    """What a model trains and validates on."""
    excluded: Matrix
    """The pairs that may not be listed."""
    recipients: Array | bool = True
    """Marks the users who get a list."""
    in_stock: Array | None = None
    history: History | None = None
    """Under a horizon: the events behind the split."""

    @classmethod
    def after(cls, history: History, validation_seed: int | None = None) -> Self:
        """With a seed, a random part of the past is set aside for early stopping."""
        data = history.data
        split = everything(data)
        if validation_seed is not None:
            split = given(data, np.zeros(data.matrix.nnz, bool), validation_seed, VALIDATE_ONE_IN)
        return cls(split, history.excluded, history.recipients, history.in_stock, history)

    @property
    def exclusions(self) -> dict[str, Matrix]:
        """`excluded`, by reason."""
        if self.history:
            return {"items that the user had": self.excluded}
        train = self.split.training()
        return {"training items": train, "validation items": self.excluded - train}

    @cached_property
    def owned(self) -> Matrix | None:
        """Under a horizon: what each user already has."""
        return self.history.owned if self.history else None
