"""Tables that compare runs. Their column names are for people, and they export as they are."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.evaluation.metrics import AP_LABELS, APVariant, Measures
from recunc_core.present.numbers import amount, number, percent, with_interval
from recunc_core.present.style import method_key, named
from recunc_core.present.verdicts import verdict_word
from recunc_core.present.wording import PROTOCOL_LABELS, Wording
from recunc_core.specs import FOOTINGS
from recunc_core.storage.runs import RunRecord

MEASURES = {"hit_rate": "HR", "map": "MAP", "ndcg": "NDCG"}
SHARES = {"Precision", "Guaranteed", "Chance", "Chance of a hit", "Mean chance", "Surer than"}
SHARES |= {
    "Chance of liking",
    "Gain from asking",
    "Chance of buying",
    "Expected, before",
    "Bought, before",
}
AMOUNTS = {"Expected", "Expected hits", "Expected before", "Expected buyers", "From", "To"}
AMOUNTS |= {"Expected revenue", "Actual revenue", "Usual gap, days"}
ON_SCREEN = {
    "Said": "Expected",
    "Happened": "Actual",
    "Low": "From",
    "High": "To",
    "Shown": "Recommendations",
    "Ours ÷ theirs (95%)": "Our hits, as a multiple of its",
}
"""What the screen calls the columns whose names are public."""
OWN_PHRASES = ["Items", "Feature", "Main cause", "Rests on", "Verdict"]
"""The columns whose cells are our text, and never the user's."""
CORRELATIONS = ["Tracks accuracy", "Beyond profile length"]


def written(value: float, column: str, digits: int | None = 3) -> str:
    """Write a table's number as people read it. Its column's name says what kind it is.

    With no `digits`, it has three significant ones.
    """
    if column in SHARES or column.endswith(": hits"):
        return percent(value)
    if column in AMOUNTS:
        return amount(value)
    if isinstance(value, Integral) or (digits is None and abs(value) >= 1000):
        return f"{value:,.0f}"
    return number(value, ".3g" if digits is None else f",.{digits}f")


def in_words(table: pd.DataFrame, say: Wording) -> pd.DataFrame:
    """Reword a table for the screen. A file keeps the table's own names."""
    phrases: pd.DataFrame = table.filter(OWN_PHRASES).select_dtypes("str")
    table = table.assign(**{str(name): cells.map(say, "ignore") for name, cells in phrases.items()})
    return table.rename(columns=ON_SCREEN).rename(columns=say)


def as_text(table: pd.DataFrame, say: Wording, digits: int = 3) -> pd.DataFrame:
    """Reword a table and write its numbers, for where nobody sorts by them."""

    def cell(value: Any, column: str) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, bool | np.bool_):
            return "Yes" if value else "No"
        return value if isinstance(value, str) else written(value, column, digits)

    shown = in_words(table, say)
    kinds = table.rename(columns=ON_SCREEN).columns
    rows = [list(map(cell, row, kinds)) for row in shown.itertuples(index=False)]
    return pd.DataFrame(rows, columns=shown.columns)


def with_variant(table: pd.DataFrame, variant: APVariant | None) -> pd.DataFrame:
    """Name the variant of MAP in a column, for a file that leaves the page which names it."""
    return table.assign(**{"Variant of MAP": AP_LABELS[variant]}) if variant else table


def leaderboard(records: Sequence[RunRecord], variant: APVariant) -> pd.DataFrame:
    """Rank the estimators by how far they can be trusted."""
    rows = []
    for name, record in by_trust(records, variant).items():
        found = record.summary.by_ap[variant]
        correlations = map(with_interval, (found.user_spearman, found.beyond_support))
        rows.append(
            {
                "Method": name,
                "Verdict": verdict_word(record.summary, variant),
                **dict(zip(CORRELATIONS, correlations, strict=True)),
                f"Hits per {record.spec.k}": record.summary.hits_per_list,
                "Users scored": record.summary.scored_users,
            }
        )
    return pd.DataFrame(rows)


def by_trust(records: Sequence[RunRecord], variant: APVariant) -> dict[str, RunRecord]:
    """Return the runs by name, the most trustworthy first."""

    def trust(entry: tuple[str, RunRecord]) -> tuple[bool, float]:
        summary = entry[1].summary
        return not summary.distrust(variant), summary.by_ap[variant].user_spearman.value or 0.0

    return dict(sorted(named(records).items(), key=trust, reverse=True))


def accuracy_table(records: Sequence[RunRecord], variant: APVariant) -> pd.DataFrame:
    rows = [
        {
            "Lists": name,
            "Users scored": record.summary.scored_users,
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
    """Say what ensembles and draws do to accuracy. Other estimators change no list."""
    answers = {1: "Raises accuracy", 0: "No clear change", -1: "Lowers accuracy"}
    rows = []
    for name, record in named(records, estimator=False).items():
        if record.spec.samples > 1 and not record.spec.is_mix:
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
            "Verdict": verdict_word(record.summary, variant),
            "Spearman": with_interval(record.summary.by_ap[variant].user_spearman),
            "Partial": with_interval(record.summary.by_ap[variant].partial_spearman),
        }
        for name, record in by_trust(records, variant).items()
    ]
    return pd.DataFrame(rows)


def pair_table(records: Sequence[RunRecord], variant: APVariant) -> pd.DataFrame:
    """Say how well each estimator tells single hits from misses."""
    rows = []
    for name, record in by_trust(records, variant).items():
        summary = record.summary
        rates = {f"{badge}: hits": b.hit_rate for badge, b in summary.badges.items()}
        row = {"Method": name, "AUC": summary.pair_auc}
        within = summary.within_lists
        row["Within a list"] = within.by_estimator.auc if within else None
        row["The order's"] = within.by_model.auc if within else None
        rows.append(row | rates)
    return pd.DataFrame(rows).set_index("Method").astype(float).reset_index()


def measure_table(records: Sequence[RunRecord], measures: Mapping[str, Measures]) -> pd.DataFrame:
    """List the field's usual measures, the lowest AURC first. `measures` are by run id."""
    rows = []
    for name, record in named(records).items():
        own = measures[record.spec.run_id]
        rows.append((name, own.aurc, own.best_aurc, own.uri, own.recall, own.mrr, own.coverage))
    columns = ["Method", "AURC", "Best possible", "URI", "Recall", "MRR", "Coverage"]
    return pd.DataFrame(rows, columns=columns).astype({"URI": float}).sort_values("AURC")


def footing_table(
    records: Sequence[RunRecord], stored: Sequence[RunRecord], variant: APVariant
) -> pd.DataFrame:
    """Give each method its per-user Spearman under both of FOOTINGS, from the `stored` runs."""
    found = {(method_key(r), r.spec.seed, r.spec.split.protocol): r for r in stored}
    rows = []
    for name, record in by_trust(records, variant).items():
        row = {"Method": name}
        for protocol in FOOTINGS:
            is_own = protocol == record.spec.split.protocol
            run = record if is_own else found.get((method_key(record), record.spec.seed, protocol))
            spearman = run and with_interval(run.summary.by_ap[variant].user_spearman)
            row[PROTOCOL_LABELS[protocol]] = spearman or "Not run"
        rows.append(row)
    return pd.DataFrame(rows)
