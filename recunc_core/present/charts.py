"""Charts of runs, of datasets and of training."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from recunc_core.arrays import row_lengths
from recunc_core.data.events import Interactions
from recunc_core.data.times import DAY
from recunc_core.evaluation.metrics import SHARES_SHOWN, APVariant, Measures
from recunc_core.evaluation.statistics import BINS, Reliability
from recunc_core.models.popular import Popular
from recunc_core.present.numbers import day, percent, series
from recunc_core.present.style import (
    BADGE_COLOURS,
    BLUE,
    ESTIMATOR_COLOURS,
    GREY,
    ORANGE,
    Chart,
    Looks,
    framed,
    line_style,
    literal,
    named,
)
from recunc_core.present.tables import MEASURES
from recunc_core.present.wording import map_label
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.runs import RunRecord
from recunc_core.uncertainty.guarantees import Threshold, ThresholdCounts

BIN_AXIS = "Users in ten bins, from least to most uncertain"
VALIDATION_AXIS = "Validation MAP@5 (AP divided by hits)"


def badge_hit_rates(record: RunRecord, variant: APVariant) -> Chart:
    badges = {name: badge for name, badge in record.summary.badges.items() if badge.pairs}
    trusted = not record.summary.distrust(variant)
    figure = framed("Uncertainty badge", "Recommendations that were hits", height=300)
    figure.add_bar(
        x=list(badges),
        y=[badge.hit_rate for badge in badges.values()],
        marker_color=[BADGE_COLOURS[name] if trusted else GREY for name in badges],
        customdata=[badge.pairs for badge in badges.values()],
        text=[percent(badge.hit_rate) for badge in badges.values()],
        textposition="outside",
        cliponaxis=False,
        hovertemplate="%{y:.1%} of %{customdata:,} recommendations<extra></extra>",
    )
    figure.update_layout(yaxis_tickformat=".1~%", margin_t=24, bargap=0.35)
    return Chart(
        "How often was each badge a hit?",
        figure,
        "If the badges work, the bars fall from left to right.",
    )


def map_curves(records: Sequence[RunRecord], variant: APVariant) -> Chart:
    lists = named([r for r in records if r.spec.model_type is not Popular], estimator=False)
    figure = framed("List length K", map_label(variant, "K"), legend_rows=len(lists) // 2 + 1)
    ks = list(range(1, records[0].spec.k + 1))
    looks = Looks()
    for name, record in lists.items():
        spec = record.spec
        style = looks.of(spec.model, spec.estimator if spec.samples > 1 else "")
        figure.add_scatter(x=ks, y=record.summary.by_ap[variant].map, name=literal(name), **style)
    figure.add_scatter(
        x=ks,
        y=records[0].summary.by_ap[variant].popular_map,
        name="Most popular (baseline)",
        mode="lines",
        line={"color": GREY, "dash": "dot"},
    )
    figure.update_layout(yaxis_hoverformat=".3f", hovermode="x unified")
    figure.update_xaxes(dtick=1 if len(ks) <= 20 else 10)
    return Chart(
        "How accurate are the first K recommendations?",
        figure,
        "Higher is better. MAP rewards lists that have their hits near the top. A model that does "
        "not clear the grey line adds nothing to popularity.",
    )


def ten_bins(records: Sequence[RunRecord], variant: APVariant, height: int = 400) -> Chart:
    rows = (len(records) + 1) // 2 if len(records) > 1 else 0
    figure = framed(BIN_AXIS, map_label(variant, records[0].spec.k), height, legend_rows=rows)
    looks = Looks()
    for name, record in named(records).items():
        figure.add_scatter(
            x=list(range(1, BINS + 1)),
            y=record.summary.by_ap[variant].bins,
            name=literal(name),
            **looks.of(record.spec.model, record.spec.estimator),
        )
    figure.update_layout(xaxis_dtick=1, yaxis_hoverformat=".3f", hovermode="x unified")
    return Chart(
        "Does accuracy fall as uncertainty rises?",
        figure,
        "Each point is a tenth of the users. A falling line works, a flat one says nothing, and a "
        "rising one misleads.",
    )


def risk_coverage(records: Sequence[RunRecord], measures: Mapping[str, Measures]) -> Chart:
    """Draw each run's curve, and the best one for each set of lists. `measures` are by run id."""
    by_lists = named(records, estimator=False)
    rows = (len(records) + len(by_lists) + 1) // 2
    axes = "Recommendations shown, surest first (coverage)", "Shown that were misses (risk)"
    figure = framed(*axes, legend_rows=rows)
    looks = Looks()
    for name, record in named(records).items():
        style = looks.of(record.spec.model, record.spec.estimator)
        style["marker"]["maxdisplayed"] = BINS
        risks = measures[record.spec.run_id].risks
        figure.add_scatter(x=SHARES_SHOWN, y=risks, name=literal(name), **style)
    for name, record in by_lists.items():
        figure.add_scatter(
            x=SHARES_SHOWN,
            y=measures[record.spec.run_id].best_risks,
            name=f"Best possible: {literal(name)}",
            mode="lines",
            line=line_style(record.spec.model, "")["line"] | {"color": GREY, "width": 1},
        )
    figure.update_layout(xaxis_tickformat=".0%", yaxis_tickformat=".0%", hovermode="x unified")
    return Chart(
        "Are there fewer misses among the surest recommendations?",
        figure,
        "Lower is better. A flat line says nothing. A grey one shows every hit before any miss.",
    )


def grouped_scatter(record: RunRecord, variant: APVariant, measure: str) -> Chart:
    groups = record.summary.by_ap[variant].groups
    label = MEASURES[measure]
    axis = map_label(variant, record.spec.k) if measure == "map" else f"{label}@{record.spec.k}"
    figure = framed("The group's mean confidence (minus uncertainty)", axis, height=340)
    style = line_style(record.spec.model, record.spec.estimator)
    figure.add_scatter(
        x=groups["confidence"],
        y=groups[measure],
        mode="markers",
        marker=style["marker"] | {"color": style["line"]["color"], "size": 9},
        hovertemplate="%{x:.3g}, %{y:.3f}<extra></extra>",
    )
    size = record.summary.scored_users / len(groups[measure])
    return Chart(
        f"Do more confident groups have a higher {label}?",
        figure,
        f"Each point is a group of about {size:.0f} users. Points that climb to the right give a "
        "positive correlation.",
    )


def reliability_diagram(reliability: Reliability) -> Chart:
    figure: go.Figure = framed("Stated chance of a hit", "Share that were hits", 340, legend_rows=1)
    top = 1.08 * max(*reliability.stated, *reliability.observed)
    line = {"color": GREY, "dash": "dot"}
    figure.add_scatter(x=[0, top], y=[0, top], mode="lines", line=line, name="Perfect")
    figure.add_scatter(
        x=reliability.stated,
        y=reliability.observed,
        mode="lines+markers",
        line_color=BLUE,
        name="This run",
        hovertemplate="stated %{x:.1%}, observed %{y:.1%}<extra></extra>",
    )
    figure.update_layout(xaxis_tickformat=".1~%", yaxis_tickformat=".1~%")
    return Chart(
        "Do the stated chances come true?",
        figure,
        "Each point is a tenth of the recommendations. On the dotted line, a stated 30% means that "
        "30% were hits.",
    )


def precision_against_coverage(
    counts: ThresholdCounts, wanted: float | None = None, threshold: Threshold | None = None
) -> Chart:
    curve = counts.curve()
    figure = framed("Recommendations shown (coverage)", "Shown that were hits (precision)", 360, 1)
    hover = "showing %{x:.0%}: %{y:.1%} hits<extra></extra>"
    figure.add_scatter(
        x=curve["coverage"],
        y=curve["precision"],
        mode="lines",
        line={"color": BLUE, "width": 3},
        name="Everybody who was scored",
        hovertemplate=hover,
    )
    if wanted:
        line = {"color": GREY, "dash": "dot"}
        figure.add_scatter(x=[0, 1], y=[wanted] * 2, mode="lines", line=line, name="Wanted")
    if threshold:
        figure.add_scatter(
            x=[threshold.coverage],
            y=[threshold.precision],
            mode="markers",
            marker={"color": ORANGE, "size": 14, "symbol": "diamond"},
            name="The threshold, tested afresh",
            hovertemplate=hover,
        )
    figure.update_layout(xaxis_tickformat=".0%", yaxis_tickformat=".0%", yaxis_rangemode="tozero")
    return Chart(
        "How much does precision gain when the uncertain are left out?",
        figure,
        "At the right edge everything is shown. Moving left withholds the most uncertain first.",
    )


def profile_lengths(data: Interactions) -> Chart:
    lengths = row_lengths(data.matrix)
    counts = np.bincount(np.log2(lengths).astype(int))
    bands = [f"{2**n:,}–{2 ** (n + 1) - 1:,}" if n else "1" for n in range(len(counts))]
    first = int(np.flatnonzero(counts)[0])
    figure = framed("Items in the user's history", "Users", 280)
    figure.add_bar(
        x=bands[first:],
        y=counts[first:],
        marker_color=BLUE,
        hovertemplate="%{x} items: %{y:,} users<extra></extra>",
    )
    figure.update_xaxes(type="category")
    return Chart(
        "How much is known about each user?",
        figure,
        f"The typical user has {np.median(lengths):,.0f} items. {percent((lengths >= 3).mean())} "
        "have the three that the random holdout needs in order to score them.",
    )


def contents_sentence(dataset: Dataset, *, has_titles: bool) -> str:
    """Say what a dataset holds beside its pairs."""
    holds = {"ratings": dataset.has_ratings, "times": dataset.has_times, "titles": has_titles}
    if dataset.log and "prices" in dataset.log.line_columns:
        holds["prices"] = True
    present = series([name for name, is_held in holds.items() if is_held])
    absent = series([name for name, is_held in holds.items() if not is_held], "or")
    parts = filter(None, [present, absent and f"no {absent}"])
    sentence = f"{dataset.name} has {', but '.join(parts)}."
    if dataset.log and dataset.log.first is not None and dataset.log.last is not None:
        days = (day(time // DAY * DAY) for time in (dataset.log.first, dataset.log.last))
        sentence += f" Its {dataset.log.events:,} events run from {' to '.join(days)}"
        sentence += f", in {dataset.timezone}." if dataset.timezone else "."
    return f"{sentence} {dataset.time_fault or ''}".strip()


def validation_curves(curves: Mapping[str, list[float]]) -> Chart:
    step = "Trial" if set(curves) == {"Trials"} else "Epoch"
    figure = framed(step, VALIDATION_AXIS, 300, legend_rows=len(curves) > 1)
    for place, (name, curve) in enumerate(sorted(curves.items())):
        figure.add_scatter(
            x=list(range(1, len(curve) + 1)),
            y=curve,
            name=name,
            mode="lines+markers",
            marker_size=4,
            line_color=ESTIMATOR_COLOURS[place % len(ESTIMATOR_COLOURS)],
        )
    figure.update_layout(yaxis_hoverformat=".3f")
    return Chart(
        "Is the model still improving?",
        figure,
        f"Accuracy on validation data after each {step.lower()}. The best one is kept.",
    )
