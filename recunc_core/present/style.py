"""Colours, names and the frame that every chart shares."""

import html
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go

from recunc_core.identity import content_key
from recunc_core.models.registry import MODELS
from recunc_core.present.wording import Wording
from recunc_core.storage.runs import RunRecord
from recunc_core.uncertainty.estimators import ESTIMATORS

# Mostly Okabe and Ito's colours, which colour-blind readers tell apart, at strengths that show on
# light and dark pages. Methods differ in marker and dash too.
BLUE, ORANGE, GREEN, RED = "#2A86C7", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, OLIVE, PURPLE, GREY = "#CC79A7", "#56B4E9", "#999933", "#8A6FDF", "#8A8F98"
BROWN = "#A6761D"
TEAL = "#17A2A8"
LIME = "#66A61E"
WINE = "#B5446E"
# A method's look follows from its place in the registry.
ESTIMATOR_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, OLIVE, BROWN, SKY, PINK, RED, TEAL, LIME, WINE)
MODEL_COLOURS = (BLUE, ORANGE, SKY, PINK, OLIVE, BROWN, RED, TEAL, GREY, PURPLE, GREEN)
MARKERS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "star", "cross", "x")
DASHES = ("solid", "dash", "longdash", "dot", "dashdot")
BADGE_COLOURS = {"Low": BLUE, "Medium": ORANGE, "High": RED}
NAMED_CHANGES = 2


class Chart(NamedTuple):
    """A figure, the question that it answers, and a line on how to read it."""

    question: str
    figure: go.Figure
    reading: str

    def worded(self, say: Wording) -> "Chart":
        """Put the chart into the dataset's words, but for names, which may be the user's own."""
        if say.is_neutral:
            return self
        figure = go.Figure(self.figure)
        for part in (
            figure.layout.xaxis.title,
            figure.layout.yaxis.title,
            *figure.layout.annotations,
        ):
            part.text = part.text and say(part.text)
        for trace in figure.data:
            trace.hovertemplate = trace.hovertemplate and say(trace.hovertemplate)
        return Chart(say(self.question), figure, say(self.reading))

    def titled(self) -> go.Figure:
        """Return the figure under its question, for where no page gives it a heading."""
        return self.figure.update_layout(title=self.question, margin_t=50)

    def numbers(self) -> pd.DataFrame:
        """Return what is drawn, as a row for each point."""
        axes = self.figure.layout.xaxis, self.figure.layout.yaxis
        x, y = (axis.title.text or "Name" for axis in axes)
        rows = []
        for trace in self.figure.data:
            bases = getattr(trace, "base", None)
            for place, (across, up) in enumerate(zip(trace.x, trace.y, strict=True)):
                row = {"Series": trace.name or "", x: across, y: up}
                if bases is not None:  # a bar that shows a range
                    row |= {y: None, "From": bases[place], "To": bases[place] + up}
                rows.append(
                    {k: html.unescape(v) if isinstance(v, str) else v for k, v in row.items()}
                )
        return pd.DataFrame(rows)


def literal(text: str) -> str:
    """Escape text from the data, since Plotly reads tags in labels."""
    return html.escape(text, quote=False)


def framed(x: str, y: str, height: int = 380, legend_rows: int = 0) -> go.Figure:
    """Return an empty figure with labelled axes, and room for a legend below them."""
    figure = go.Figure()
    figure.update_layout(
        height=height + 22 * legend_rows,
        margin={"l": 10, "r": 10, "t": 10, "b": 10},
        showlegend=legend_rows > 0,
        legend={
            "orientation": "h",
            "yref": "container",
            "y": 0,
            "yanchor": "bottom",
            "x": 0,
            "maxheight": 0.7,
        },
        hoverlabel={"namelength": -1},
    )
    figure.update_xaxes(title=x, automargin=True)
    figure.update_yaxes(title=y, automargin=True)
    return figure


def line_style(model: str, estimator: str) -> dict[str, Any]:
    """Return a method's look: its colour says which estimator, its marker and dash which model."""
    if estimator:
        colour = _in_turn(ESTIMATOR_COLOURS, ESTIMATORS, estimator)
    else:
        colour = _in_turn(MODEL_COLOURS, MODELS, model)
    return {
        "mode": "lines+markers",
        "line": {"color": colour, "dash": _in_turn(DASHES, MODELS, model), "width": 2},
        "marker": {"symbol": _in_turn(MARKERS, MODELS, model), "size": 7},
    }


class Looks:
    """Line styles for one chart. Runs that would look alike, as tuned and default do, differ."""

    def __init__(self) -> None:
        self.seen: Counter[str] = Counter()

    def of(self, model: str, estimator: str) -> dict[str, Any]:
        style = line_style(model, estimator)
        line, marker = style["line"], style["marker"]
        look = f"{line['color']} {marker['symbol']}"
        if earlier := self.seen[look]:
            line["dash"] = DASHES[(DASHES.index(line["dash"]) + earlier) % len(DASHES)]
            marker |= {"symbol": f"{marker['symbol']}-open", "size": 7 + 2 * earlier}
        self.seen[look] += 1
        return style


def _in_turn(looks: Sequence[str], registry: Mapping[str, Any], name: str) -> str:
    return looks[list(registry).index(name) % len(looks)]


def method_name(record: RunRecord, *, estimator: bool = True) -> str:
    """Return a run's label, with what sets it apart from the defaults."""
    spec = record.spec
    changes = {k: v for k, v in spec.changed_params.items() if v != spec.model_settings.lists_key}
    changes.pop("estimate", None)
    name = record.lists_name or spec.model_type.label
    if estimator:
        name += f" · {record.estimator_label}"
    else:
        changes = {k: v for k, v in changes.items() if k not in type(spec.sampling).model_fields}
        if spec.draws:
            name += f" · {spec.estimator_type.label}"
        if spec.sampling.members > 1 and not spec.is_mix:
            name += f" · mean of {spec.sampling.members}"
    words = [f"{k.replace('_', ' ')} {str(v).removesuffix('.0')}" for k, v in changes.items()]
    if len(words) > NAMED_CHANGES:
        words = [words[0], f"{len(words) - 1} more changes"]
    if spec.model_seed is not None:
        words.append(f"seed {spec.seed}")
    if record.is_outdated:
        words.append("outdated")
    return f"{name} ({', '.join(words)})" if words else name


def method_key(record: RunRecord) -> str:
    """Return what a method's runs share under every seed and protocol."""
    spec = record.spec
    settings = record.lists_name if spec.model_settings.lists_key else spec.settings
    sampling = spec.sampling.model_dump(exclude={"estimate"})
    estimator = record.estimator_label, sampling, spec.genres
    return content_key(spec.model, settings, estimator, record.is_outdated)


def unique_names(names: Mapping[str, str]) -> dict[str, str]:
    """Add the end of its key to any name that repeats."""
    counts = Counter(names.values())
    return {
        key: name if counts[name] == 1 else f"{name} [{key[-4:]}]" for key, name in names.items()
    }


def named(records: Sequence[RunRecord], *, estimator: bool = True) -> dict[str, RunRecord]:
    """Return runs by a unique name. Without `estimator`, equal lists appear once.

    Where different lists share a name, the same tag tells them apart in every table.
    """
    distinct = {(r.spec.run_id if estimator else r.spec.lists_id): r for r in records}
    lists = unique_names({r.spec.lists_id: method_name(r, estimator=False) for r in records})
    names = {
        key: method_name(r, estimator=estimator)
        + lists[r.spec.lists_id].removeprefix(method_name(r, estimator=False))
        for key, r in distinct.items()
    }
    return {name: distinct[key] for key, name in unique_names(names).items()}
