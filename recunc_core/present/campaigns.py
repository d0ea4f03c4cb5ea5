"""A campaign's settings and results, in sentences and as JSON values."""

from typing import Any

from recunc_core.evaluation.effect import ONE_LOOK, OUTCOMES
from recunc_core.evaluation.outcome import Outcome
from recunc_core.present.checks import added, outcome_sentence, remarks_on, sentences_on
from recunc_core.present.figures import check_figures
from recunc_core.present.numbers import counted, period
from recunc_core.serving.checks import Checked
from recunc_core.serving.record import CampaignRecord
from recunc_core.store.sent import Sent

EVERY_LOOK = (
    f"Intervals are at {ONE_LOOK:.0%}, so that twelve weekly ones all hold about nine times in ten."
)


def campaign_figures(record: CampaignRecord) -> dict[str, Any]:
    """`effect` is None until there is a control group that is large enough."""
    effect, figures = record.effect, None
    if effect and effect.purchases:
        figures = effect.model_dump(include=set(OUTCOMES), exclude_none=True)
        figures |= {
            "mailings": len(record.pooled),
            "mailed": effect.mailed,
            "held_out": effect.controls,
        }
    return {"mailings": list(map(_mailing_figures, record.mailings)), "effect": figures}


def _mailing_figures(sent: Sent) -> dict[str, Any]:
    low, high = sent.interval.bounds(sent.predicted, sent.shown)
    stated = sent.model_dump(include={"shown", "predicted", "guaranteed", "revenue"})
    waiting = Outcome(**stated, low=low, high=high, observed=0, partial=True, alarm=False)
    checked = Checked(sent.window, sent.outcome or waiting, True, {})
    summary = " ".join(sentences_on(checked))
    return check_figures(checked) | {"forecast": sent.id, "summary": summary}


def campaign_sentences(record: CampaignRecord) -> list[str]:
    return [*latest_sentences(record), *effect_sentences(record), *record.warnings]


def latest_sentences(record: CampaignRecord) -> list[str]:
    if not record.mailings:
        return ["The track record has no mailing of this campaign."]
    sentences = [
        f"The mailing for {period(*sent.window)} is waiting for its orders."
        for sent in record.mailings[-1:]
        if not sent.outcome
    ]
    for sent in reversed(record.mailings):
        if found := sent.outcome:
            said = f"For {period(*sent.window)}: {outcome_sentence(found)}"
            return [said, *remarks_on(found), *sentences]
    return sentences


def effect_sentences(record: CampaignRecord) -> list[str]:
    if not (effect := record.effect):
        has_group = any(sent.control_share for sent in record.mailings)
        missing = "Without a control group, nothing tells what mailing adds."
        return [missing] * (bool(record.mailings) and not has_group)
    over = f"Over {counted(len(record.pooled), 'mailing')}"
    if not effect.purchases:
        return [f"{over}, the control group of {effect.controls:,} is too small to tell an effect."]
    against = f"{over} to {counted(effect.mailed, 'user')}, against {effect.controls:,} unmailed"
    sentences = [f"{against}: {added(effect.purchases, 'purchases')}"]
    if effect.revenue:
        money = added(effect.revenue, "revenue")
        sentences.append(f"{money[0].upper()}{money[1:]}")
    sentences.append(EVERY_LOOK)
    if any(sent.is_scored and sent not in record.pooled for sent in record.mailings):
        sentences.append("Mailings with another control group, or none, are left out of this.")
    return sentences
