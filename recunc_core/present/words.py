"""Sentences computed from a run. None of them holds text from the user's data."""

from recunc_core.evaluation.metrics import AP_LABELS, APVariant
from recunc_core.evaluation.statistics import Interval
from recunc_core.evaluation.summary import Findings
from recunc_core.store.runs import Run, RunRecord
from recunc_core.uncertainty.promise import Promise, Withhold

PROTOCOL_LABELS = {
    "holdout": "Random holdout",
    "leave-one-out": "Leave one out",
    "temporal": "By time",
}
CHANCE_NOTE = (
    "A chance is learnt from other users' outcomes, never the user's own. It is the chance of a "
    "recorded interaction, not of liking: most likes are never recorded."
)
PROMISE_ASSUMPTION = (
    "The promise assumes that future users, and the way their interactions are recorded, are like "
    "the users held out here. It is about the share of hits among everything shown, not about any "
    "one list. The 90% holds for a precision that you name beforehand; trying many methods and "
    "keeping the luckiest weakens it."
)
EXTRAPOLATED = (
    "Nothing is held out from these lists, so they cannot be checked: their badges, chances and "
    "any precision promise are extrapolated from the evaluation run."
)
DECISION_CHANCE_NOTE = (
    "The threshold applies to the decision chance, which exports include. It comes from a "
    "calibrator that saw only a third of the users, so it differs a little from the chance shown."
)
HIT_NOTE = (
    "Part of each user's history was hidden from the model. A recommendation is a hit if it is one "
    "of those hidden items."
)


def number(value: float | None, form: str = ".2f") -> str:
    return "n/a" if value is None else format(value, form)


def with_interval(interval: Interval, form: str = ".2f") -> str:
    if interval.low is None:
        return number(interval.value, form)
    ends = f"{number(interval.low, form)} to {number(interval.high, form)}"
    return f"{number(interval.value, form)} ({ends})"


def protocol_label(protocol: str) -> str:
    return PROTOCOL_LABELS.get(protocol, "Own held-out file")


def map_label(variant: APVariant, k: int | str) -> str:
    return f"MAP@{k} ({AP_LABELS[variant]})"


def one_in(chance: float) -> str:
    """A chance as people say it: about 4 in 10, or about 3 in 100."""
    if chance < 0.005:
        return "under 1 in 100"
    if 0.095 <= chance < 0.95:
        return f"about {chance * 10:.0f} in 10"
    return f"about {min(chance * 100, 99):.0f} in 100"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def standing(share: float) -> str:
    if share >= 0.5:
        return f"higher than {min(share, 0.99):.0%}"
    return f"lower than {min(1 - share, 0.99):.0%}"


def verdict_word(findings: Findings) -> str:
    return "Restates profile length" if findings.restates_support else findings.verdict.capitalize()


def accuracy_sentence(record: RunRecord, variant: APVariant) -> str:
    summary = record.summary
    start = (
        f"On average, {summary.hits_per_list:.2g} of a user's {summary.list_length:.2g} "
        "recommendations are hits"
    )
    if summary.too_few_users:
        return f"{start}, but only {summary.scored_users} users could be scored."
    if record.spec.is_baseline:
        return f"{start}. This is the baseline that other models should beat."
    if (sign := summary.by_ap[variant].over_popular.sign) <= 0:
        return (
            f"{start}, and the lists are {'worse' if sign else 'not clearly better'} than the most "
            f"popular items, which get {summary.popular_hits_per_list:.2g}."
        )
    if summary.lift is None:
        return f"{start}; the most popular items get none."
    return f"{start}: {summary.lift:.1f} times as many as the most popular items get."


def trust_sentence(record: RunRecord, variant: APVariant) -> str:
    findings = record.summary.by_ap[variant]
    if record.summary.too_few_users:
        return "That is too few to judge the uncertainty. Try another protocol, or more data."
    if findings.verdict == "inverted":
        return "Do not trust this uncertainty here: users get better lists where it is less sure."
    if findings.verdict == "no signal":
        return "Do not trust this uncertainty here: it does not clearly tell good lists from bad."
    sentence = "This uncertainty can be trusted: users get better lists where it is surer"
    rates = [(b, r.hit_rate) for b, r in record.summary.badges.items() if r.hit_rate is not None]
    if len(rates) > 1:
        (first, best), (last, worst) = rates[0], rates[-1]
        sentence += (
            f", and {best:.0%} of the recommendations with {first.lower()} uncertainty were hits, "
            f"against {worst:.0%} of those with {last.lower()}"
        )
    if findings.restates_support:
        return f"{sentence}. It says little more than the length of a user's history does, though."
    return f"{sentence}."


def grey_badges_reason(findings: Findings) -> str | None:
    if findings.trusted:
        return None
    cause = "points the wrong way" if findings.verdict == "inverted" else "shows no clear signal"
    return (
        f"The badges are grey because this estimator {cause} on this data: its per-user "
        f"correlation with accuracy is {with_interval(findings.user_spearman)}. Overview ranks the "
        "others."
    )


def ties_warning(record: RunRecord) -> str | None:
    if not record.summary.has_many_ties:
        return None
    return (
        f"{record.summary.tie_share:.0%} of users have exactly the same uncertainty under "
        f"{record.spec.label}. Chance decides their bins and groups, so read those with care."
    )


def scored_caveat(record: RunRecord, users: int) -> str | None:
    share = record.summary.scored_users / users
    if share > 0.95:
        return None
    who = (
        "came back after the cut-off"
        if record.spec.split.protocol == "temporal"
        else "had an item to find"
    )
    return (
        f"Only the {share:.0%} of users who {who} are scored. Accuracy, chances and promises hold "
        "for users like them; for the others, expect fewer hits."
    )


def unused_rows(counts: dict[str, int]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in counts.items())


def user_sentence(run: Run, user: int) -> str:
    """What follows the user's id."""
    history, hidden, hits = run.user_support[user], run.held_out[user], run.listing.hits
    if not run.listing.listed[user, 0]:
        cause = "nothing is left to recommend" if history else "none of their items is for training"
        return f"has no list in this run: {cause}."
    surer = min(run.certainty[user], 0.99)
    sentence = f"has {history:,} training items, and a surer list than {surer:.0%} of users."
    if run.expected_hits is not None:
        sentence += f" Expected hits: {run.expected_hits[user]:.1f}."
    if not hidden or hits is None:
        return f"{sentence} Nothing of theirs was hidden, so the list is not scored."
    return f"{sentence} Actual hits: {hits[user].sum()}, of {hidden:,} hidden items."


def promise_sentence(run: Run, wanted: float, withhold: Withhold, promise: Promise) -> str:
    whose = "a recommendation if its" if withhold == "items" else "a user's list if its mean"
    if promise.threshold == float("inf"):
        rule = "Show everything"
    elif run.calibration:
        rule = f"Show {whose} decision chance is at least {1 - promise.threshold:.0%}"
    else:
        rule = f"Show {whose} uncertainty is at most {promise.threshold:.4g}"
    return (
        f"**{rule}.** With 90% confidence, at least {wanted:.0%} of what is shown will be hits. On "
        f"users who played no part in choosing it, this shows {promise.coverage:.0%} of "
        f"recommendations, and {number(promise.precision, '.0%')} of those were hits."
    )


def appetite_word(appetite: float) -> str:
    if appetite == 0:
        return "As ranked"
    return f"{'Safe' if appetite < 0 else 'Adventurous'} {abs(appetite):.0%}"
