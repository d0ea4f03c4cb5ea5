"""Keeping the track record in step with a log."""

from contextlib import suppress

from recunc_core.errors import RecuncError
from recunc_core.present.checks import scoring_sentence
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.serving.record import is_scored_by, may_score, rescored
from recunc_core.store.datasets import Dataset
from recunc_core.store.sent import Sent, changing_record, list_sent, save_sent


def update_track_record(
    dataset: Dataset, until: int | None = None, tell: Reporter = silent
) -> None:
    """Score the forecasts that this log has news of. `until` says how far it is complete."""

    def is_due(sent: Sent) -> bool:
        is_told = until is not None and not sent.is_scored
        return may_score(dataset, sent) and (is_told or not is_scored_by(dataset, sent))

    store = dataset.store
    if any(map(is_due, list_sent(store))):
        with suppress(RecuncError), changing_record(store):  # a read-only cache can still import
            due = {sent.id: sent for sent in list_sent(store) if is_due(sent)}
            for sent, tables in rescored(dataset, list(due.values()), until):
                was = due[sent.id]
                is_news = _result(sent) != _result(was)
                if is_news or was.scored_by or not was.outcome:  # an earlier format stays as it is
                    save_sent(store, sent, tables)
                if is_news and sent.outcome and not sent.is_replaced:
                    tell(Progress(scoring_sentence(sent), is_news=True))


def _result(sent: Sent) -> tuple[object, ...] | None:
    found = sent.outcome
    return (found.observed, found.partial, found.lift and found.lift.extra_hits) if found else None
