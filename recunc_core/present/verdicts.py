"""A run's verdict in sentences, and its figures as JSON values."""

from typing import Any

from recunc_core.data.events import REPEATED
from recunc_core.data.times import iso
from recunc_core.errors import worded
from recunc_core.evaluation.metrics import APVariant
from recunc_core.evaluation.summary import Distrust, Summary
from recunc_core.present.numbers import counted, percent, series
from recunc_core.present.style import method_key
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.runs import RunRecord, list_records

NOTABLE_LOSS = 0.2
NOTABLE_LIFT = 1.05
DISTRUST: dict[Distrust, tuple[str, str]] = {
    "too few users": ("Too few users", "too few users could be scored to judge it"),
    "inverted": ("Inverted", "users get better lists where it is less sure"),
    "no signal": ("No signal", "it does not clearly tell good lists from bad"),
    "chance lists": ("Lists no better than chance", "the lists do no better than random items"),
    "out of order": ("Badges out of order", "the surer badges were not hits more often"),
    "too weak": ("Too weak to matter", "its badges differ too little to act on"),
}
TESTED = {
    "holdout": "when a random fifth of each history is hidden",
    "leave-one-out": "when one popular item of each user is hidden",
    "leave-five-out": "when five items of each user are hidden",
    "temporal": "when the latest interactions are hidden",
}
"""When a verdict holds, by its protocol."""


def verdict_word(summary: Summary, variant: APVariant) -> str:
    if cause := summary.distrust(variant):
        return DISTRUST[cause][0]
    return "Restates profile length" if summary.by_ap[variant].restates_support else "Informative"


def accuracy_sentence(record: RunRecord, variant: APVariant) -> str:
    """Say how many hits the lists had, against the most popular items."""
    summary = record.summary
    start = (
        f"On average, {summary.hits_per_list:.2g} of a user's {summary.list_length:.3g} "
        "recommendations were hits"
    )
    if summary.too_few_users:
        return f"{start}, but only {counted(summary.scored_users, 'user')} could be scored."
    if record.spec.model_type.is_baseline:
        return f"{start}. This is a baseline that other models should beat."
    sign = summary.by_ap[variant].over_popular.sign
    if sign <= 0 or (summary.lift and summary.lift < NOTABLE_LIFT):
        is_worse = sign < 0 and (summary.lift or 0) < 1
        return (
            f"{start}, and the lists are {'worse' if is_worse else 'not clearly better'} than the "
            f"most popular items, which get {summary.popular_hits_per_list:.2g}."
        )
    if summary.lift is None:
        return f"{start}; the most popular items get none."
    return f"{start}: {summary.lift:.1f} times as many as the most popular items get."


def trust_sentence(record: RunRecord, variant: APVariant) -> str:
    """Say whether the uncertainty can be trusted, with each badge's hit rate."""
    summary = record.summary
    cause = summary.distrust(variant)
    if cause == "too few users":
        return "That is too few to judge the uncertainty. Try another protocol, or more data."
    names, rates = zip(*summary.badge_rates.items(), strict=True)
    quoted = (
        f"Recommendations with {series([name.lower() for name in names])} uncertainty were hits "
        f"{series([percent(rate) for rate in rates])} of the time."
    )
    when = TESTED.get(record.spec.split.protocol, "on these held-out items")
    if cause:
        return f"Do not trust this uncertainty {when}: {DISTRUST[cause][1]}. {quoted}"
    sentence = (
        f"This uncertainty can be trusted {when}: lists are better where it is surer. {quoted}"
    )
    if summary.by_ap[variant].restates_support:
        return f"{sentence} It says little more than the length of a user's history does, though."
    return sentence


def other_tests(record: RunRecord, dataset: Dataset) -> dict[str, RunRecord | None]:
    """Return the same method's runs under other protocols, and None where one should be made."""

    def method(each: RunRecord) -> tuple[object, ...]:
        return method_key(each), each.spec.split.data, each.spec.split.target, each.spec.k

    wanted = ["leave-five-out", "temporal"] if dataset.has_times else ["leave-five-out"]
    tests: dict[str, RunRecord | None] = dict.fromkeys(wanted)
    for each in list_records(dataset.store):
        if method(each) == method(record) and each.spec.split.protocol in TESTED:
            tests[each.spec.split.protocol] = each
    tests.pop(record.spec.split.protocol, None)
    return tests


def other_tests_sentence(record: RunRecord, dataset: Dataset, variant: APVariant) -> str:
    """Say what the method's runs under other protocols answer, and which have not been made."""
    tests = other_tests(record, dataset)
    sentences = []
    for protocol, other in tests.items():
        if other is None:
            continue
        cause = other.summary.distrust(variant)
        if cause == "too few users":
            sentences.append(f"Too few users are left to judge it {TESTED[protocol]}.")
        elif cause:
            sentences.append(f"It does not hold {TESTED[protocol]}: {DISTRUST[cause][1]}.")
        else:
            sentences.append(f"It holds {TESTED[protocol]}.")
    untried = [protocol for protocol, other in tests.items() if other is None]
    summary = record.summary
    is_fragile = summary.by_ap[variant].partial_spearman.verdict != "informative"
    if "leave-five-out" in untried and is_fragile and not summary.distrust(variant):
        sentences.append("It does not hold among users with equally many hidden items.")
    if untried:
        whens = series([TESTED[protocol] for protocol in untried], "or")
        sentences.append(f"It has not been tested {whens}.")
    return " ".join(sentences)


def grey_badges_reason(summary: Summary, variant: APVariant) -> str | None:
    cause = summary.distrust(variant)
    if not cause:
        return None
    return f"The badges are grey because this estimator cannot be trusted: {DISTRUST[cause][1]}."


def dropped_warning(dataset: Dataset) -> str | None:
    """Warn if much of the source was dropped. A row that was merged into its pair is not lost."""
    lost = sum(count for reason, count in dataset.dropped.items() if reason != REPEATED)
    share = lost / (dataset.interactions + sum(dataset.dropped.values()))
    if share <= NOTABLE_LOSS:
        return None
    return (
        f"{percent(share)} of the source's rows were dropped, and these results leave them out. "
        "Inspecting the data shows why."
    )


def ties_warning(record: RunRecord) -> str | None:
    if not record.summary.has_many_ties:
        return None
    return (
        f"{percent(record.summary.tie_share)} of users have exactly the same uncertainty under "
        f"{record.spec.label}. Chance decides their bins and groups, so read those with care."
    )


def sizes(dataset: Dataset) -> dict[str, int]:
    return {"users": dataset.users, "items": dataset.items, "interactions": dataset.interactions}


def dataset_figures(dataset: Dataset) -> dict[str, Any]:
    """Return what the command `inspect` prints in JSON."""
    details = "name fingerprint has_ratings has_times time_problem dropped columns kinds timezone"
    log = dataset.log
    warnings = dropped_warning(dataset), *map(worded, log.warnings if log else ())
    return {
        **sizes(dataset),
        **{name: getattr(dataset, name) for name in details.split()},
        "target": list(dataset.target),
        "events": log and log.events,
        "first": iso(log.first) if log and log.first is not None else None,
        "last": iso(log.last) if log and log.last is not None else None,
        "decisions": log.decisions if log else {},
        "has_prices": bool(log and "prices" in log.line_columns),
        "extension": dataset.extension and dataset.extension.model_dump(),
        "filters": dict(dataset.filters),
        "warnings": list(filter(None, warnings)),
    }


def run_figures(record: RunRecord, dataset: Dataset, variant: APVariant) -> dict[str, Any]:
    """Return the figures that every protocol has. Their keys are public."""
    spec = record.spec
    summary = record.summary
    found = summary.by_ap[variant]
    return {
        "model": spec.model,
        "estimator": record.estimator_name or spec.estimator,
        "params": spec.settings | spec.sampling.model_dump(),
        "k": spec.k,
        **sizes(dataset),
        "scored_users": summary.scored_users,
        "ap": variant,
        "map": found.map,
        "popular_map": found.popular_map,
        "hit_rate": summary.hit_rate,
        "ndcg": summary.ndcg,
        "precision": summary.precision,
        "bins": found.bins,
        "correlation": {name: pair.model_dump() for name, pair in found.correlation.items()},
        "user_spearman": found.user_spearman.value,
        "user_spearman_interval": [found.user_spearman.low, found.user_spearman.high],
        "partial_spearman": found.partial_spearman.value,
        "verdict": summary.verdict(variant),
        "pair_auc": summary.pair_auc,
        "ece": summary.reliability and summary.reliability.ece,
        "brier": summary.reliability and summary.reliability.brier,
        "notes": record.notes,
    }
