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

SHORT_NAMES = {"mf": "MF", "mlp": "MLP", "bayesian-mlp": "Bayesian MLP"}
INDEX_NAMES = {"eigenvalue": "λ", "user-support": "length", "rating-variance": "variance"}
INDEX_AXES = {
    "eigenvalue": ("Eigenvalue index λ", 1),
    "user-support": ("Profile length", 1),
    "rating-variance": ("Rating variance", -1),
}


def curves_side_by_side(sides: dict[str, pd.DataFrame], measure: str) -> list[Chart]:
    """The first paper's Figure 1 (`map_at_k`) or 2 (`map_in_bin`), on one scale for all sides."""
    sides = {side: rows[rows["measure"] == measure] for side, rows in sides.items()}
    values = pd.concat([rows["value"] for rows in sides.values()])
    margin = 0.05 * (values.max() - values.min())
    by_k = measure == "map_at_k"
    charts = []
    for side, rows in sides.items():
        axes = (
            ("List length K", map_label("hits", "K"))
            if by_k
            else (BIN_AXIS, map_label("hits", USUAL_K))
        )
        figure = framed(*axes, 340, legend_rows=4)
        for (model, estimator), curve in rows.groupby(["model", "estimator"]):
            name = SHORT_NAMES[str(model)]
            if estimator:
                name += f" · {ESTIMATORS[str(estimator)].label}"
            style = line_style(str(model), str(estimator))
            figure.add_scatter(x=curve["position"], y=curve["value"], name=name, **style)
        figure.update_xaxes(dtick=1)
        figure.update_yaxes(range=[values.min() - margin, values.max() + margin], hoverformat=".3f")
        question = (
            "does uncertainty cost accuracy?" if by_k else "does accuracy fall across the bins?"
        )
        reading = (
            "Higher is more accurate." if by_k else "A falling line is an estimator that works."
        )
        charts.append(Chart(f"{side}: {question}", figure, reading))
    return charts


def accuracy_layout(sides: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The second paper's Table 2: a row for each side, a column for each model and measure."""
    rows = _joined(sides)
    rows = rows[rows["measure"].isin(MEASURES)]
    column = rows["model"].map(_model_label) + " " + rows["measure"].map(MEASURES)
    return _spread(rows.assign(column=column), ["Source"])


def correlation_layout(sides: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Its Tables 3 and 4: a column for each measure and confidence index."""
    rows = _joined(sides)
    parts = rows["measure"].str.extract("^(pearson|spearman)_(.*)$").dropna()
    rows = rows.loc[parts.index].assign(
        Model=rows["model"].map(_model_label),
        Correlation=parts[0].str.capitalize(),
        column=parts[1].map(MEASURES) + " " + rows["estimator"].map(INDEX_NAMES),
    )
    keys = ["Model", "Correlation", "Source"]
    table = _spread(rows, keys).sort_values(keys[:2], kind="stable")
    columns = [
        f"{measure} {index}" for measure in MEASURES.values() for index in INDEX_NAMES.values()
    ]
    return table[keys + [column for column in columns if column in table]]


def index_note(correlations: pd.DataFrame) -> str:
    """Data without ratings has no columns for their variance."""
    note = "λ is the eigenvalue index, and length the number of a user's items."
    if not correlations.columns.str.endswith(INDEX_NAMES["rating-variance"]).any():
        return note
    return (
        f"{note} Variance is that of their ratings, with its sign turned, so that positive always "
        "means that an index works."
    )


def map_against_indices(records: Sequence[RunRecord]) -> list[Chart]:
    """Its Figures 1 and 2."""
    first = [record for record in records if record.spec.split.seed == 0]
    by_index = {name: [r for r in first if r.spec.estimator == name] for name in INDEX_AXES}
    return [_map_against(runs, name) for name, runs in by_index.items() if runs]


def _map_against(records: Sequence[RunRecord], estimator: str) -> Chart:
    axis, sign = INDEX_AXES[estimator]
    figure = framed(axis, f"MAP@{USUAL_K}", 300, legend_rows=2)
    for record in records:
        groups = record.summary.by_ap["hits"].groups
        confidence = pd.Series(groups["confidence"])
        figure.add_scatter(
            x=sign
            * (
                confidence / (confidence.abs().max() or 1)
                if estimator == "eigenvalue"
                else confidence
            ),
            y=groups["map"],
            name=_model_label(record.spec.model),
            **line_style(record.spec.model, ""),
        )
    figure.update_layout(yaxis_hoverformat=".3f", xaxis_hoverformat=".3g")
    scaled = " Each model's largest λ is scaled to 1." if estimator == "eigenvalue" else ""
    return Chart(
        f"Does MAP {'rise' if sign > 0 else 'fall'} with {axis[0].lower() + axis[1:]}?",
        figure,
        f"Each point is a group of users, on the first seed.{scaled}",
    )


def _model_label(model: str) -> str:
    return MODELS[model].label


def _joined(sides: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([rows.assign(Source=side) for side, rows in sides.items()], ignore_index=True)


def _spread(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    table = rows.pivot_table("value", index=keys, columns="column", sort=False)
    return table.rename_axis(columns=None).reset_index()
