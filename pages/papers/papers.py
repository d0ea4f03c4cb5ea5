"""Our results beside the published ones."""

import pandas as pd
import streamlit as st

from pages.common import address
from pages.common.display import caption, charts_in_a_row, heading, section, table, warnings
from pages.common.results import job_control
from pages.common.selection import current
from recunc_core.data.reading.catalogue import CATALOGUE
from recunc_core.jobs.work import ReproduceWork
from recunc_core.models.registry import MODELS
from recunc_core.papers import charts
from recunc_core.papers.comparison import judge_claims, our_results
from recunc_core.papers.grids import BERNARDIS, PAPERS, Grid, counterpart, published
from recunc_core.present.verdicts import dropped_warning
from recunc_core.storage.runs import finished_records

selection = current()
heading("Reproduce", "Do the two papers behind this tool reproduce on your data?")
labels = {name: paper.label for name, paper in PAPERS.items()}
paper = PAPERS[address.select("Paper", "paper", labels, clears=["published_on", "seeds"])]
st.caption(f"{paper.citation}. Protocol: {paper.protocol}.")

theirs = published(paper.name)
same, caveat = counterpart(paper.name, selection.dataset)
own = {name: MODELS[name].label for name in paper.methods}
models = address.several("Models", "paper_models", own, "All of them") or list(own)
with st.container(horizontal=True, vertical_alignment="bottom"):
    shown = {name: CATALOGUE[name].label for name in theirs["dataset"].unique()}
    beside = address.select("Published on", "published_on", shown, default=same, width=200)
    seeds_help = "Each seed is another split, and our figures are their mean."
    seeds = address.number("Seeds", "seeds", 1, 100, paper.seeds, help=seeds_help, width=140)
    tuned = address.toggle(
        "Tuned", "tuned", False, "Tune each model first. For networks this takes hours."
    )
grid = Grid.of(paper.name, selection.dataset, models=models, seeds=seeds, tuned=tuned)
records = finished_records(selection.store, grid.specs(selection.dataset))
planned = len(grid.model_copy(update={"tuned": False}).specs(selection.dataset))
st.text(f"Our runs that are finished on {selection.dataset.name}: {len(records)} of {planned}.")
if same and beside != same:
    caveat = "The published figures shown are for another dataset: compare patterns, not values."
warnings([caveat, dropped_warning(selection.dataset)])
if len(records) < planned:
    job_control(ReproduceWork(grid=grid), "Run this paper's grid")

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
    table(claims, "claims", for_papers=True)

if paper is BERNARDIS:
    section(
        "Table 2: accuracy at 10",
        "Ours is the mean over seeds. With one hidden item, the variants of MAP agree.",
    )
    table(charts.accuracy_layout(sides), "table-2", for_papers=True)
    correlations = charts.correlation_layout(sides)
    section("Tables 3 and 4: grouped correlation with accuracy", charts.index_note(correlations))
    table(correlations, "tables-3-and-4", digits=2, for_papers=True)
    charts_in_a_row(charts.map_against_indices(records))
else:
    for measure in ("map_at_k", "map_in_bin"):
        charts_in_a_row(charts.curves_side_by_side(sides, measure))
    caption(
        "The first author's toolkit leaves the surest tenth of users out of its ten-bin plots, so "
        "our first bin and the published one are not the same users."
    )
