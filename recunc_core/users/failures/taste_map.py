"""The map of users by taste, and the users in a part of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from scipy.spatial import KDTree

from recunc_core.arrays import Array
from recunc_core.present.style import BLUE, RED, Chart, framed, literal
from recunc_core.users.failures.findings import Failures
from recunc_core.users.failures.taste import Taste, some_rows

MOST_DOTS = 3000
NEIGHBOURS, MOST_NEIGHBOURS = 20, 400
MOST_CORNERS = 30
LABEL_LENGTH = 24
SCALE = [RED, "#C9CCD1", BLUE]


def taste_map(failures: Failures, by_uncertainty: bool, lit: pd.DataFrame | None) -> Chart:
    """Draw a sample of the users. `lit` has the rows of their tally that are to stand out."""
    taste = failures.taste
    places = failures.places
    users = failures.users.iloc[taste.users]
    is_lit = np.ones(len(users), bool) if lit is None else users.index.isin(lit.index)
    rows = some_rows(len(users), MOST_DOTS)
    if lit is not None:  # a small group is drawn whole, however few of it the sample has
        rows = np.union1d(rows, np.flatnonzero(is_lit)[some_rows(is_lit.sum(), MOST_DOTS // 3)])
    rows = rows[np.argsort(is_lit[rows], kind="stable")]
    if by_uncertainty:
        values = failures.run.certainty[taste.users[rows]]
        ticks = {0.0: "Least sure", 1.0: "Surest"}
        hover = "surer than %{marker.color:.0%}"
        reading = "Orange users have the least sure lists."
    else:
        count = int(np.clip(len(users) // 100, NEIGHBOURS, MOST_NEIGHBOURS))
        _, near = KDTree(places).query(places[rows], count)
        hits, expected = (users[name].to_numpy()[near].sum(axis=1) for name in ("hits", "expected"))
        values = np.divide(hits, expected, out=np.ones(len(rows)), where=expected > 0)
        ticks = {0.5: "Half", 1.0: "As expected", 1.5: "1.5 times"}
        hover = "hits ÷ expected nearby: %{marker.color:.2f}"
        reading = f"Orange is where the {count} nearest get fewer hits than equally active users."
    bar = {"orientation": "h", "y": 0, "yanchor": "top", "thickness": 8, "len": 0.7}
    size = 8 if len(rows) < MOST_DOTS / 3 else 6
    figure = framed("", "", 480)
    figure.add_scatter(
        x=places[rows, 0].round(2),
        y=places[rows, 1].round(2),
        text=users["id"].iloc[rows].map(literal),
        mode="markers",
        marker={
            "color": values.round(3),
            "colorscale": SCALE,
            "cmin": min(ticks),
            "cmax": max(ticks),
            "colorbar": bar | {"tickvals": list(ticks), "ticktext": list(ticks.values())},
            "size": np.where(is_lit[rows], size, size - 2),
            "opacity": np.where(is_lit[rows], 0.9, 0.15),
            "line": {"width": np.where(is_lit[rows] & (lit is not None), 1, 0), "color": "#444"},
        },
        hovertemplate=failures.say(f"User %{{text}}<br>{hover}<extra></extra>"),
    )
    if failures.index.titles is not None:
        _label_clusters(figure, taste, places)
    figure.update_xaxes(visible=False, range=[-4, 104])
    figure.update_yaxes(visible=False, range=[-4, 104])
    sample = f" {len(rows):,} of {len(users):,} are drawn." if len(rows) < len(users) else ""
    return Chart("Where are they?", figure, f"Users of like taste lie together. {reading}{sample}")


def _label_clusters(figure: go.Figure, taste: Taste, places: Array) -> None:
    """Write each cluster's most typical title at its middle, unless that would cover another."""
    look = {"font": {"size": 11, "color": "#1c2430"}, "bgcolor": "rgba(255,255,255,0.7)"}
    for cluster in sorted(taste.clusters, key=len, reverse=True):
        x, y = np.median(places[cluster], axis=0)
        if all(abs(x - each.x) > 30 or abs(y - each.y) > 5 for each in figure.layout.annotations):
            title = taste.typical_titles(cluster)[0]
            title = title if len(title) <= LABEL_LENGTH else title[: LABEL_LENGTH - 1] + "…"
            x = np.clip(x, 14, 86)  # so that the edge does not cut it
            figure.add_annotation(x=x, y=y, text=literal(title), showarrow=False, **look)


def area_text(selection: Mapping[str, Any]) -> str:
    """Write Plotly's lasso, or else its clicked point, for the address: "x1_y1_x2_y2"."""
    if selection["lasso"]:
        lasso = selection["lasso"][-1]
        corners = list(zip(lasso["x"], lasso["y"], strict=True))
    else:
        corners = [(point["x"], point["y"]) for point in selection["points"][-1:]]
    step = 1 + len(corners) // MOST_CORNERS
    return "_".join(f"{x:.2f}_{y:.2f}" for x, y in corners[::step])


def corners_of(text: str) -> list[list[float]]:
    """Undo `area_text`, or raise ValueError."""
    corners = np.array(text.split("_"), float).reshape(-1, 2)
    if len(corners) > MOST_CORNERS or not (np.abs(corners) < 1000).all():
        raise ValueError(text)
    return list(corners.tolist())


def users_in(failures: Failures, corners: list[list[float]]) -> pd.DataFrame:
    """Return the tally's rows inside a polygon, the worst first; or those nearest to one point."""
    places = failures.places
    users = failures.users.iloc[failures.taste.users]
    if len(corners) == 1:
        return users.iloc[np.argsort(np.linalg.norm(places - corners[0], axis=1))[:NEIGHBOURS]]
    inside = users[_is_inside(places, np.array(corners))]
    return inside.iloc[np.argsort(inside["hits"] - inside["expected"], kind="stable")]


def _is_inside(places: Array, corners: Array) -> Array:
    """Mark the places from which a ray to the right crosses an odd number of edges."""
    x, y = places.T
    is_inside = np.zeros(len(places), bool)
    for (x1, y1), (x2, y2) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        if y1 != y2:
            is_inside ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
    return is_inside
