"""Tables that compare runs. Their column names are for people, and they export as they are."""

from collections.abc import Sequence

import pandas as pd

from recunc_core.evaluation.metrics import APVariant
from recunc_core.present.style import named
from recunc_core.present.words import verdict_word, with_interval
from recunc_core.store.runs import RunRecord

MEASURES = {"hit_rate": "HR", "map": "MAP", "ndcg": "NDCG"}


def leaderboard(records: Sequence[RunRecord], variant: APVariant) -> pd.DataFrame:
    rows = []
    for name, record in by_trust(records, variant).items():
        found = record.summary.by_ap[variant]
        rows.append(
            {
                "Method": name,
                "Verdict": verdict_word(found),
                "Tracks accuracy": with_interval(found.user_spearman),
                "Beyond profile length": with_interval(found.beyond_support),
                f"Hits per {record.spec.k}": record.summary.hits_per_list,
            }
        )
    return pd.DataFrame(rows)


def by_trust(records: Sequence[RunRecord], variant: APVariant) -> dict[str, RunRecord]:
    def trust(entry: tuple[str, RunRecord]) -> float:
        return entry[1].summary.by_ap[variant].user_spearman.value or 0.0

    return dict(sorted(named(records).items(), key=trust, reverse=True))


def accuracy_table(records: Sequence[RunRecord], variant: APVariant) -> pd.DataFrame:
    rows = [
        {
            "Lists": name,
            f"Hits per {record.spec.k}": record.summary.hits_per_list,
            "Lift over popular": record.summary.lift,
            f"MAP@{record.spec.k}": record.summary.by_ap[variant].map[-1],
            f"HR@{record.spec.k}": record.summary.hit_rate,
            f"NDCG@{record.spec.k}": record.summary.ndcg,
        }
        for name, record in named(records, estimator=False).items()
    ]
    return pd.DataFrame(rows).sort_values(f"MAP@{records[0].spec.k}", ascending=False)


def difference_table(records: Sequence[RunRecord], variant: APVariant) -> pd.DataFrame:
    """For the methods that change the lists. The other estimators cost no accuracy at all."""
    answers = {1: "Raises accuracy", 0: "No clear change", -1: "Lowers accuracy"}
    rows = []
    for name, record in named(records, estimator=False).items():
        if record.spec.voters > 1:
            gain = record.summary.by_ap[variant].over_plain
            rows.append((name, answers[gain.sign], with_interval(gain, "+.3f")))
    return pd.DataFrame(rows, columns=["Method", "Answer", f"Change in MAP@{records[0].spec.k}"])


def grouped_correlations(
    records: Sequence[RunRecord], variant: APVariant, kind: str
) -> pd.DataFrame:
    rows = [
        {"Method": name}
        | {
            label: getattr(record.summary.by_ap[variant].correlation[measure], kind)
            for measure, label in MEASURES.items()
        }
        for name, record in by_trust(records, variant).items()
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(MEASURES.values(), float))


def user_correlations(records: Sequence[RunRecord], variant: APVariant) -> pd.DataFrame:
    rows = [
        {
            "Method": name,
            "Verdict": verdict_word(found := record.summary.by_ap[variant]),
            "Spearman": with_interval(found.user_spearman),
            "Partial, given held-out items": with_interval(found.partial_spearman),
        }
        for name, record in by_trust(records, variant).items()
    ]
    return pd.DataFrame(rows)


def pair_table(records: Sequence[RunRecord], variant: APVariant) -> pd.DataFrame:
    rows = []
    for name, record in by_trust(records, variant).items():
        summary = record.summary
        rates = {f"{badge}: hits": b.hit_rate for badge, b in summary.badges.items()}
        rows.append({"Method": name, "AUC": summary.pair_auc, **rates})
    return pd.DataFrame(rows).set_index("Method").astype(float).reset_index()
