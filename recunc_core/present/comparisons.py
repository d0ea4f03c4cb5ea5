"""Charts of accuracy and of uncertainty, across runs."""

from collections.abc import Sequence

import plotly.graph_objects as go

from recunc_core.evaluation.groups import BINS
from recunc_core.evaluation.metrics import APVariant
from recunc_core.evaluation.reliability import Reliability
from recunc_core.models.popular import Popular
from recunc_core.present.numbers import percent
from recunc_core.present.style import (
    BADGE_COLOURS,
    BLUE,
    GREY,
    VERDICT_COLOURS,
    Chart,
    Looks,
    framed,
    line_style,
    literal,
    named,
)
from recunc_core.present.tables import MEASURES, by_trust
from recunc_core.present.words import map_label
from recunc_core.store.runs import RunRecord

BIN_AXIS = "Users in ten bins, from least to most uncertain"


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


def trust_ranking(records: Sequence[RunRecord], variant: APVariant) -> Chart:
    ranked = by_trust(records, variant)
    figure = framed("Per-user Spearman", "", height=90 + 30 * len(ranked))
    for name, record in ranked.items():
        found = record.summary.by_ap[variant]
        value, low, high = (end or 0.0 for _, end in found.user_spearman)
        figure.add_scatter(
            x=[value],
            y=[literal(name)],
            error_x={
                "array": [max(high - value, 0)],
                "arrayminus": [max(value - low, 0)],
                "width": 0,
            },
            marker={
                "color": VERDICT_COLOURS[record.summary.verdict(variant)],
                "size": 11,
                "symbol": "circle-open" if found.restates_support else "circle",
            },
            hovertemplate="%{y}: %{x:.2f}<extra></extra>",
        )
    figure.add_vline(0, line={"color": GREY, "width": 1})
    figure.update_yaxes(type="category", autorange="reversed")
    return Chart(
        "Which estimator deserves trust on this data?",
        figure,
        "Further right is better: 0 is no link between confidence and accuracy, and left of it is "
        "backwards. Bars are 95% intervals. A hollow dot only restates profile length.",
    )


def grouped_scatter(record: RunRecord, variant: APVariant, measure: str) -> Chart:
    groups, label = record.summary.by_ap[variant].groups, MEASURES[measure]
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
