"""The two kinds of protocol: one split of the past, and a rolling backtest."""

from recunc_core.progress import Reporter, silent
from recunc_core.runs.executors import Compute
from recunc_core.runs.protocols.backtest import Backtest
from recunc_core.runs.protocols.base import EvaluationProtocol
from recunc_core.runs.protocols.one_split import OneSplit
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset


def protocol_of(
    dataset: Dataset, spec: RunSpec, compute: Compute | None = None, tell: Reporter = silent
) -> EvaluationProtocol:
    kind = Backtest if spec.split.rolling else OneSplit
    return kind(dataset, spec, compute or Compute(), tell)
