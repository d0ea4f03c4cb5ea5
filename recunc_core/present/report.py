"""One HTML file that holds a run's findings and opens offline."""

import shlex
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment
from plotly.offline import get_plotlyjs

from recunc_core.evaluation.metrics import AP_LABELS, APVariant
from recunc_core.present import comparisons, tables, words
from recunc_core.present.decisions import precision_against_coverage
from recunc_core.present.style import BADGE_COLOURS, GREY, Chart, method_name
from recunc_core.reading.catalogue import CATALOGUE
from recunc_core.serving.explanations import pick_user
from recunc_core.serving.files import csv_bytes
from recunc_core.specs import RunSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import Run, RunRecord

COLUMN_NAMES = {
    "rank": "#",
    "title": "Item",
    "badge": "Uncertainty",
    "chance": "Chance of a hit",
    "hit": "Was a hit",
}


def command_for(spec: RunSpec, dataset: Dataset) -> str:
    """The command that reproduces a run, whatever the defaults become."""
    settings = spec.settings | spec.sampling.model_dump(exclude_defaults=True)
    parts = ["recunc", "run", "--data", dataset.name, "--model", spec.model]
    parts += ["--estimator", spec.estimator, "--protocol", spec.split.protocol]
    parts += ["--seed", str(spec.seed), "--split-seed", str(spec.split.seed), "--k", str(spec.k)]
    parts += [part for kind in spec.split.target for part in ("--target", kind)]
    return shlex.join(
        parts + [p for n, value in settings.items() for p in ("--set", f"{n}={value}")]
    )


def html_report(run: Run, dataset: Dataset, others: Sequence[RunRecord], variant: APVariant) -> str:
    """`others` are the runs on the same split, this one among them."""
    record, findings = run.record, run.record.summary.by_ap[variant]
    charts = [
        comparisons.badge_hit_rates(record, variant),
        comparisons.ten_bins([record], variant),
        precision_against_coverage(run.counts["items"]),
        comparisons.map_curves(others, variant),
        comparisons.trust_ranking(others, variant),
    ]
    if record.summary.reliability:
        charts.insert(2, comparisons.reliability_diagram(record.summary.reliability))
    compared = {
        "Estimators, most trustworthy first": tables.leaderboard(others, variant),
        "Accuracy": tables.accuracy_table(others, variant),
        "Change from the plain model": tables.difference_table(others, variant),
        "Grouped Pearson correlation": tables.grouped_correlations(others, variant, "pearson"),
        "Grouped Spearman correlation": tables.grouped_correlations(others, variant, "spearman"),
        "Single recommendations": tables.pair_table(others, variant),
    }
    trusted = findings.trusted
    template = Environment(autoescape=True).from_string(
        (files("recunc_core.present") / "report.html").read_text("utf-8")
    )
    return template.render(
        method=method_name(record),
        dataset=dataset,
        source=CATALOGUE.get(dataset.catalogue or ""),
        protocol=words.protocol_label(run.spec.split.protocol),
        scored=record.summary.scored_users,
        ap=AP_LABELS[variant],
        trusted=trusted,
        verdicts=[words.accuracy_sentence(record, variant), words.trust_sentence(record, variant)],
        notes=[
            note
            for note in (
                words.HIT_NOTE,
                run.calibration and words.CHANCE_NOTE,
                words.grey_badges_reason(findings),
                words.ties_warning(record),
                words.scored_caveat(record, dataset.users),
                record.notes and f"Counted on the way: {words.unused_rows(record.notes)}.",
            )
            if note
        ],
        charts=[(chart, _drawn(chart)) for chart in charts],
        tables=[_table(title, table) for title, table in compared.items() if len(table)],
        users=_example_users(run, dataset),
        badge_colours={badge: c if trusted else GREY for badge, c in BADGE_COLOURS.items()},
        command=command_for(run.spec, dataset),
        plotly=get_plotlyjs(),
    )


def _drawn(chart: Chart) -> str:
    figure = chart.figure.update_layout(template="plotly_white")
    config = {"displayModeBar": False, "responsive": True}
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config=config))


def _table(title: str, table: pd.DataFrame) -> dict[str, Any]:
    def cell(value: Any) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, bool | np.bool_):
            return "Yes" if value else "No"
        return f"{value:.3f}" if isinstance(value, float | np.floating) else str(value)

    rows = [[cell(value) for value in row] for row in table.itertuples(index=False)]
    download = b64encode(csv_bytes(table)).decode()
    return {"title": title, "columns": list(table), "rows": rows, "csv": download}


def _example_users(run: Run, dataset: Dataset) -> list[dict[str, Any]]:
    data, shown = dataset.load(), []
    for kind in ("most certain", "typical", "least certain"):
        user = pick_user(run, kind)
        table = (
            run.listing.list_of(data, user).filter(list(COLUMN_NAMES)).rename(columns=COLUMN_NAMES)
        )
        shown.append(_table(f"The {kind} user: {data.user_ids[user]}", table))
    return shown
