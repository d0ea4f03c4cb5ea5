"""Keeping the track record in step with a log."""

from recunc_core.errors import RecuncError
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.shop.mailing.results import scoring_sentence
from recunc_core.shop.mailing.scoring import is_scored_by, may_score, rescored
from recunc_core.shop.mailing.storage import Sent, read_track_record, sent_content
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.sending import changing_record


def update_track_record(
    dataset: Dataset, until: int | None = None, tell: Reporter = silent
) -> None:
    """Score the forecasts that this log has news of. `until` says how far it is complete."""
    try:
        if _due(dataset, until):
            with changing_record(dataset.store):
                _score(dataset, until, tell)
    except RecuncError as error:  # the import or the send that asked has worked, and must say so
        tell(Progress(f"The track record was not updated. {error.message}", is_warning=True))


def _due(dataset: Dataset, until: int | None) -> list[Sent]:
    """Return the mailings whose outcome this log may change."""
    return [
        sent
        for sent in read_track_record(dataset.store).mailings
        if may_score(dataset, sent)
        and (not is_scored_by(dataset, sent) or (until is not None and not sent.is_scored))
    ]


def _score(dataset: Dataset, until: int | None, tell: Reporter) -> None:
    due = {sent.id: sent for sent in _due(dataset, until)}
    for sent, tables in rescored(dataset, list(due.values()), until):
        before = due[sent.id]
        is_news = _result(sent) != _result(before)
        if is_news or before.scored_by or not before.outcome:  # an earlier format stays as it is
            sent_content(dataset.store, sent, tables).write()
        if is_news and sent.outcome and not sent.is_replaced:
            tell(Progress(scoring_sentence(sent), is_news=True))


def _result(sent: Sent) -> tuple[object, ...] | None:
    found = sent.outcome
    return (found.observed, found.partial, found.lift and found.lift.extra_hits) if found else None
