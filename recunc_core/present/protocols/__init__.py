"""What is said and shown of a run differs by protocol. The rest asks a `Presenter`."""

from recunc_core.present.protocols.backtest import BacktestPresenter
from recunc_core.present.protocols.base import Presenter
from recunc_core.present.protocols.one_split import OneSplitPresenter
from recunc_core.store.runs import RunRecord


def presenter_of(record: RunRecord) -> Presenter:
    if record.forecast and record.spec.split.rolling:
        return BacktestPresenter(record, record.forecast, record.spec.split.rolling)
    return OneSplitPresenter(record)
