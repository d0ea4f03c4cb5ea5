"""Our results and the published ones, in the papers' own layouts."""

from collections.abc import Sequence

import pandas as pd

from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.models.registry import MODELS
from recunc_core.present.charts import BIN_AXIS
from recunc_core.present.style import Chart, framed, line_style
from recunc_core.present.tables import MEASURES
from recunc_core.present.wording import map_label
from recunc_core.storage.runs import RunRecord
from recunc_core.uncertainty.estimators import ESTIMATORS

LABELS = {name: model.label for name, model in MODELS.items()}
SHORT_NAMES = {"mf": "MF", "mlp": "MLP", "bayesian-mlp": "Bayesian MLP"}
INDEX_NAMES = {"eigenvalue": "λ", "user-support": "length", "rating-variance": "variance"}
INDEX_AXES = {
    "eigenvalue": "Eigenvalue index λ",
    "user-support": "Profile length",
    "rating-variance": "Rating variance",
}


def curves_side_by_side(sides: dict[str, pd.DataFrame], measure: str) -> list[Chart]:
    """Draw Coscrato and Bridge's Figure 1 (`map_at_k`) or 2 (`map_in_bin`), on one scale."""
    sides = {side: rows[rows["measure"] == measure] for side, rows in sides.items()}
    values = pd.concat([rows["value"] for rows in sides.values()])
    margin = 0.05 * (values.max() - values.min())
    if measure == "map_at_k":
        axes = "List length K", map_label("hits", "K")
        question = "does uncertainty cost accuracy?"
        reading = "Higher is more accurate."
    else:
        axes = BIN_AXIS, map_label("hits", USUAL_K)
        question = "does accuracy fall across the bins?"
        reading = "A falling line is an estimator that works."
    charts = []
    for side, rows in sides.items():
        figure = framed(*axes, 340, legend_rows=4)
        for (model, estimator), curve in rows.groupby(["model", "estimator"]):
            name = SHORT_NAMES[str(model)]
            if estimator:
                name += f" · {ESTIMATORS[str(estimator)].label}"
            style = line_style(str(model), str(estimator))
            figure.add_scatter(x=curve["position"], y=curve["value"], name=name, **style)
        figure.update_xaxes(dtick=1)
        figure.update_yaxes(range=[values.min() - margin, values.max() + margin], hoverformat=".3f")
        charts.append(Chart(f"{side}: {question}", figure, reading))
    return charts


def accuracy_layout(sides: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return Bernardis et al.'s Table 2, with a row for each side."""
    rows = _joined(sides)
    rows = rows[rows["measure"].isin(MEASURES)]
    column = rows["model"].map(LABELS) + " " + rows["measure"].map(MEASURES)
    return _spread(rows.assign(column=column), ["Source"])


def correlation_layout(sides: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return Bernardis et al.'s Tables 3 and 4, with a column for each measure and index."""
    rows = _joined(sides)
    parts = rows["measure"].str.extract("^(?P<kind>pearson|spearman)_(?P<measure>.*)$").dropna()
    rows = rows.loc[parts.index].assign(
        Model=rows["model"].map(LABELS),
        Correlation=parts["kind"].str.capitalize(),
        column=parts["measure"].map(MEASURES) + " " + rows["estimator"].map(INDEX_NAMES),
    )
    keys = ["Model", "Correlation", "Source"]
    table = _spread(rows, keys).sort_values(["Model", "Correlation"], kind="stable")
    columns = [
        f"{measure} {index}" for measure in MEASURES.values() for index in INDEX_NAMES.values()
    ]
    return table[keys + [column for column in columns if column in table]]


def index_note(correlations: pd.DataFrame) -> str:
    """Explain the indices in `correlation_layout`. Data without ratings has no variance."""
    note = "λ is the eigenvalue index, and length the number of a user's items."
    if not correlations.columns.str.endswith(INDEX_NAMES["rating-variance"]).any():
        return note
    return (
        f"{note} Variance is that of their ratings, with its sign turned, so that positive always "
        "means that an index works."
    )


def map_against_indices(records: Sequence[RunRecord]) -> list[Chart]:
    """Draw Bernardis et al.'s Figures 1 and 2, from the first seed's runs."""
    first = [record for record in records if record.spec.split.seed == 0]
    by_index = {name: [r for r in first if r.spec.estimator == name] for name in INDEX_AXES}
    return [_map_against(runs, name) for name, runs in by_index.items() if runs]


def _map_against(records: Sequence[RunRecord], estimator: str) -> Chart:
    axis = INDEX_AXES[estimator]
    figure = framed(axis, f"MAP@{USUAL_K}", 300, legend_rows=2)
    for record in records:
        model = record.spec.model
        groups = record.summary.by_ap["hits"].groups
        index = pd.Series(groups["confidence"])
        if estimator == "eigenvalue":
            index /= index.abs().max() or 1
        elif estimator == "rating-variance":
            index = -index
        style = line_style(model, "")
        figure.add_scatter(x=index, y=groups["map"], name=LABELS[model], **style)
    figure.update_layout(yaxis_hoverformat=".3f", xaxis_hoverformat=".3g")
    direction = "fall" if estimator == "rating-variance" else "rise"
    reading = "Each point is a group of users, on the first seed."
    if estimator == "eigenvalue":
        reading += " Each model's largest λ is scaled to 1."
    return Chart(f"Does MAP {direction} with {axis[0].lower() + axis[1:]}?", figure, reading)


def _joined(sides: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([rows.assign(Source=side) for side, rows in sides.items()], ignore_index=True)


def _spread(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    table = rows.pivot_table("value", index=keys, columns="column", sort=False)
    return table.rename_axis(columns=None).reset_index()
