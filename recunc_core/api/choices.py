"""What a dataset can carry, judged in moments and before any training."""

from recunc_core.data.horizons import Horizons
from recunc_core.errors import TooLittleDataError
from recunc_core.runs.planning import plan_rolling, plan_split
from recunc_core.runs.protocols import protocol_of
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.logs import open_log

PLENTY = 500_000
"""So many interactions are enough, and slow to split."""


def obstacle_to(dataset: Dataset, spec: RunSpec) -> str | None:
    """Why training would be of no use."""
    try:
        if dataset.interactions <= PLENTY:
            protocol_of(dataset, spec).require_workable()
    except TooLittleDataError as error:
        return error.message
    return None


def horizons_of(
    dataset: Dataset, target: tuple[str, ...], repeats: bool, until: str | None
) -> Horizons:
    rolling = plan_rolling("1d", repeats=repeats, until=until)
    return Horizons(*open_log(dataset, plan_split(dataset, target=target, rolling=rolling)))
