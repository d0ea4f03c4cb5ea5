"""A run's charts and tables, and the one HTML file that holds them and opens offline."""

import shlex
from base64 import b64encode
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, FunctionLoader
from plotly.offline import get_plotlyjs

from recunc_core.data.reading.catalogue import CATALOGUE
from recunc_core.errors import worded
from recunc_core.evaluation.metrics import AP_LABELS, APVariant
from recunc_core.exporting.files import csv_bytes
from recunc_core.pipeline.request import RunRequest
from recunc_core.present import charts, tables, verdicts, wording
from recunc_core.present.comparing import comparison_with
from recunc_core.present.presenter import presenter_of
from recunc_core.present.style import BADGE_COLOURS, GREY, Chart, method_name
from recunc_core.present.wording import Wording, run_wording
from recunc_core.report import story
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.runs import Run, RunRecord
from recunc_core.uncertainty.guarantees import Cut, FromTestUsers
from recunc_core.users.failures.segments import segment_chart, segment_table
from recunc_core.users.failures.sentences import sentences_on

COLUMN_NAMES = {
    "rank": "#",
    "title": "Item",
    "badge": "Uncertainty",
    "chance": "Chance of a hit",
    "liking": "Chance of liking",
    "repeat": "Had before",
    "hit": "Was a hit",
    "cause": "Main cause",
}
AXIS = {"gridcolor": "rgba(138,143,152,0.2)", "zeroline": False}
LOOK = {"paper_bgcolor": "rgba(0,0,0,0)", "plot_bgcolor": "rgba(0,0,0,0)"}
"""Charts are see-through, so that they suit a light and a dark page."""


class UserSection(NamedTuple):
    heading: str
    sentences: list[str]
    rows: pd.DataFrame
    answers: dict[str, str]
    """By question of the story."""


class Gain(NamedTuple):
    """What a threshold gains on one split."""

    advice: str
    sentences: list[str]
    chart: tuple[Chart, str]


class Contents(NamedTuple):
    """What a report holds beside its run."""

    title: str | None
    against: Sequence[Run]
    users: Sequence[UserSection]
    failures: pd.DataFrame
    segments: dict[str, pd.DataFrame]
    liking_record: str


def command_for(spec: RunSpec, dataset: Dataset, variant: APVariant) -> str:
    """Return the command that reproduces a run's figures, whatever the defaults become."""
    request = RunRequest.behind(spec)
    settings = spec.settings | spec.sampling.model_dump(exclude_defaults=True)
    options = {"data": dataset.name, **request.model_dump(exclude={"params"}), "ap": variant}
    options["only_items"] = request.only_items and "YOUR-STOCK-FILE"
    options["set"] = [f"{name}={value}" for name, value in settings.items()]
    words = ["recunc", "run"]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        for each in value if isinstance(value, list) else [value]:
            if each is True:
                words.append(flag)
            elif each is not None and each is not False:
                words += [flag, str(each)]
    return shlex.join(words)


def charts_of(run: Run, others: Sequence[RunRecord], variant: APVariant) -> list[Chart]:
    """Return a run's charts. `others` are the runs on the same split, this one among them."""
    record = run.record
    found = _own_charts(run, variant) + _measure_charts(run, others, variant)
    found += [charts.grouped_scatter(record, variant, name) for name in tables.MEASURES]
    if not record.forecast:
        counts = FromTestUsers(run.lists, run.spec.seed).counts("items")
        found.append(charts.precision_against_coverage(counts))
    return found + ([charts.validation_curves(record.member_curves)] if record.curves else [])


def _own_charts(run: Run, variant: APVariant) -> list[Chart]:
    found = [charts.badge_hit_rates(run.record, variant)]
    if run.record.summary.reliability:
        found.append(charts.reliability_diagram(run.record.summary.reliability))
    return presenter_of(run.record).charts(run, found)


def _measure_charts(run: Run, others: Sequence[RunRecord], variant: APVariant) -> list[Chart]:
    return [
        charts.ten_bins([run.record], variant),
        charts.risk_coverage([run.record], {run.spec.run_id: run.measures}),
        charts.map_curves(others, variant),
    ]


def comparison_tables(others: Sequence[RunRecord], variant: APVariant) -> dict[str, pd.DataFrame]:
    """Return the tables that compare runs, by title."""
    found = {
        "Estimators, most trustworthy first": tables.leaderboard(others, variant),
        "Accuracy": tables.accuracy_table(others, variant),
        "Change from the plain model": tables.difference_table(others, variant),
        "User by user": tables.user_correlations(others, variant),
        "Grouped Pearson correlation": tables.grouped_correlations(others, variant, "pearson"),
        "Grouped Spearman correlation": tables.grouped_correlations(others, variant, "spearman"),
        "Single recommendations": tables.pair_table(others, variant),
    }
    return {title: table for title, table in found.items() if len(table)}


def html_summary(run: Run, dataset: Dataset) -> str:
    """Return the verdict for a notebook: no script, and no style that reaches outside it."""
    return _rendered("summary.html", **_summary(run.record, dataset, "hits"))


def html_report(run: Run, dataset: Dataset, contents: Contents, variant: APVariant) -> str:
    record = run.record
    presenter = presenter_of(record)
    say = run_wording(record, dataset)
    drawn = partial(_drawn, say)
    table = partial(_table, say)
    is_trusted = record.summary.distrust(variant) is None
    notes = (
        presenter.hit_note(),
        run.calibration and presenter.chance_note,
        *presenter.assumptions,
        verdicts.ties_warning(record),
        record.notes and f"Counted on the way: {wording.unused_rows(record.notes)}.",
    )
    records = [each.record for each in (run, *contents.against)]
    findings = contents.failures.to_dict("records")
    gain = None if record.forecast else _gain(run, say)
    actions = {gain.advice: gain.sentences[0]} if gain else {}
    if reason := verdicts.grey_badges_reason(record.summary, variant):
        actions = {"Do not act on the badges.": say(reason)}
    for finding in story.worst_findings(contents.failures):
        actions[say(f"Look into these {finding['kind']}.")] = story.shortfall(finding, say)
    return _rendered(
        "report.html",
        **_summary(record, dataset, variant),
        title=contents.title or presenter.question,
        story=story,
        contents=contents,
        actions=actions,
        gain=gain,
        assumption=wording.GUARANTEE_ASSUMPTION,
        source=CATALOGUE.get(dataset.catalogue or ""),
        ap=AP_LABELS[variant],
        notes=[say(note) for note in notes if note],
        charts=list(map(drawn, _own_charts(run, variant))),
        measures=list(map(drawn, _measure_charts(run, records, variant))),
        tables=[table(say(title), rows) for title, rows in presenter.tables().items()],
        comparison=contents.against
        and table("How does it compare?", comparison_with(run, contents.against), digits=2),
        lists=[
            table(user.heading, user.rows.filter(list(COLUMN_NAMES)).rename(columns=COLUMN_NAMES))
            for user in contents.users
        ],
        failures=[(finding["description"], sentences_on(finding, say)) for finding in findings],
        segments=[
            (drawn(segment_chart(found)), table(f"By {name}", segment_table(found), digits=2))
            for name, found in contents.segments.items()
        ],
        appendix=[
            table(say(title), rows, variant)
            for title, rows in comparison_tables(records, variant).items()
        ],
        badge_colours={badge: c if is_trusted else GREY for badge, c in BADGE_COLOURS.items()},
        command=command_for(run.spec, dataset, variant),
        plotly=get_plotlyjs(),
    )


def _gain(run: Run, say: Wording) -> Gain:
    wanted = story.wanted_precision(run)
    counts = FromTestUsers(run.lists, run.spec.seed).counts("items")
    threshold = counts.threshold(wanted)
    chart = _drawn(say, charts.precision_against_coverage(counts, wanted, threshold))
    found = say(story.gain(counts, Cut(wanted)))
    if not threshold:
        return Gain("Do not count on a threshold.", [found], chart)
    rule = say(wording.guarantee_sentence(run.lists, Cut(wanted), threshold))
    return Gain("Show only the surer recommendations.", [found, rule], chart)


def _summary(record: RunRecord, dataset: Dataset, variant: APVariant) -> dict[str, Any]:
    """Return the values that both templates use."""
    presenter = presenter_of(record, dataset)
    return {
        "method": method_name(record),
        "dataset": dataset,
        "presenter": presenter,
        "variant": variant,
        "say": run_wording(record, dataset),
        "warnings": map(worded, presenter.warnings(dataset)),
    }


def _rendered(name: str, **values: Any) -> str:
    folder = files(__package__)
    loader = FunctionLoader(lambda template: (folder / template).read_text("utf-8"))
    return Environment(autoescape=True, loader=loader).get_template(name).render(**values)


def _drawn(say: Wording, chart: Chart) -> tuple[Chart, str]:
    chart = chart.worded(say)
    figure = chart.figure.update_layout(LOOK, template="none", xaxis=AXIS, yaxis=AXIS)
    config = {"displayModeBar": False, "responsive": True}
    return chart, figure.to_html(full_html=False, include_plotlyjs=False, config=config)


def _table(
    say: Wording, title: str, table: pd.DataFrame, variant: APVariant | None = None, digits: int = 3
) -> dict[str, Any]:
    """Return a table as text, with its CSV file to download."""
    shown = tables.as_text(table, say, digits)
    download = b64encode(csv_bytes(tables.with_variant(table, variant))).decode()
    return {"title": title, "columns": list(shown), "rows": shown.to_numpy(), "csv": download}
