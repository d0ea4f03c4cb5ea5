"""Our results beside the published ones."""

import pandas as pd
import streamlit as st

from pages.widgets.display import charts_in_a_row, heading, section, table
from pages.widgets.jobs import job_control
from pages.widgets.links import linked_select
from pages.widgets.selection import current
from recunc_core.jobs.requests import ReproduceRequest
from recunc_core.models.registry import MODELS
from recunc_core.present import papers
from recunc_core.reading.catalogue import CATALOGUE
from recunc_core.runs.papers.comparison import judge_claims, our_results
from recunc_core.runs.papers.grids import BERNARDIS, PAPERS, Grid, counterpart
from recunc_core.runs.papers.published import published
from recunc_core.store.runs import finished_records

selection = current()
heading("Papers", "Do the two papers behind this tool reproduce on your data?")
paper = PAPERS[linked_select("Paper", "paper", {name: p.label for name, p in PAPERS.items()})]
st.caption(f"{paper.citation}. Protocol: {paper.protocol}.")

theirs = published(paper.name)
same, caveat = counterpart(paper.name, selection.dataset)
shown = list(theirs["dataset"].unique())
own = list(paper.methods)
models = st.multiselect("Models", own, own, lambda name: MODELS[name].label) or own
with st.container(horizontal=True, vertical_alignment="bottom"):
    beside = st.selectbox(
        "Published on",
        shown,
        shown.index(same or shown[0]),
        lambda n: CATALOGUE[n].label,
        width=200,
    )
    tuned = st.toggle("Tuned", help="Tune each model first. For networks this takes hours.")
grid = Grid.of(paper.name, selection.dataset, models=models, tuned=tuned)
specs = grid.specs(selection.dataset)
records = finished_records(selection.store, specs)

st.text(
    f"Ours: {len(records)} of {len(specs)} runs are finished on {selection.dataset.name}. "
    f"{caveat or ''}"
)
if len(records) < len(specs) or not grid.is_covered_by(specs):
    job_control(ReproduceRequest(grid=grid), "Run this paper's grid")

sides = {"Published": theirs[theirs["dataset"] == beside]}
if records:
    sides["Ours"] = our_results(records)
    section(
        "Which claims hold?", "Computed from the runs. Unclear means that chance could explain it."
    )
    claims = pd.DataFrame(
        judge_claims(paper.name, records), columns=["Claim", "Method", "Outcome", "Evidence"]
    )
    marks = {"holds": "✓ Holds", "fails": "✗ Fails", "unclear": "? Unclear"}
    claims.insert(0, "Outcome", claims.pop("Outcome").map(marks))
    table(claims, "claims")

if paper is BERNARDIS:
    section(
        "Table 2: accuracy at 10",
        "Ours is the mean over seeds. With one hidden item, the variants of MAP agree.",
    )
    table(papers.accuracy_layout(sides), "table-2")
    section(
        "Tables 3 and 4: grouped correlation with accuracy",
        "λ is the eigenvalue index, beside profile length and rating variance. The sign for rating "
        "variance is turned, so that positive always means that an index works.",
    )
    table(papers.correlation_layout(sides), "tables-3-and-4", digits=2)
    charts_in_a_row(papers.map_against_indices(records))
else:
    for measure in ("map_at_k", "map_in_bin"):
        charts_in_a_row(papers.curves_side_by_side(sides, measure))
