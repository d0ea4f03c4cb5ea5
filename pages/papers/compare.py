"""All runs on one split, in the papers' plots and tables."""

from functools import partial

import streamlit as st

from pages.common import address
from pages.common.display import caption, chart, figures, heading, section, table, views, warnings
from pages.common.messages import end_page, explaining_errors
from pages.common.results import offer_result, offer_runs, pick_record, start
from pages.common.selection import KEYS, address_of, current
from recunc_core.evaluation.metrics import Measures
from recunc_core.jobs.plans import missing_footings, missing_methods
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.mixing import plan_mix
from recunc_core.present import charts, tables, verdicts
from recunc_core.present.style import named
from recunc_core.present.wording import map_label
from recunc_core.specs import footings
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.runs import RunRecord, list_records, load_run

selection = current()
ap = selection.ap
paper_table = partial(table, ap=ap, for_papers=True)


@st.cache_resource(max_entries=200, show_spinner=False, hash_funcs=KEYS)
def measures_of(dataset: Dataset, record: RunRecord) -> Measures:
    return load_run(dataset.store, record.spec).measures


def accuracy() -> None:
    chart(charts.map_curves(records, ap))
    paper_table(tables.accuracy_table(records, ap), "accuracy")
    caption(
        "HR is the share of users with at least one hit. MAP and NDCG also reward hits near the "
        "top. Rows with different numbers of users scored are not comparable."
    )
    differences = tables.difference_table(records, ap)
    if len(differences):
        section(
            "Does estimating uncertainty cost accuracy?",
            "Each method against its own plain model, user by user, with a 95% interval. Only "
            "ensembles, dropout and posterior draws change the lists.",
        )
        paper_table(differences, "differences")
    mixable = named([r for r in records if r.has_pool and not r.spec.is_mix], estimator=False)
    if len(mixable) < 2 or selection.split.rolling:
        return
    section(
        "Would a mix do better?",
        "A mix lists each user's likeliest hits among the candidates of several runs. It learns "
        "those chances from other users' hidden items, which the models did not see.",
    )
    names = {record.spec.lists_id: name for name, record in mixable.items()}
    address.keep_only("mix", names)
    chosen = address.several("Lists to mix", "mix", names, "All of them") or names
    if st.button("Mix them", icon=":material/shuffle:", disabled=len(chosen) < 2):
        spec = plan_mix(selection.dataset, {names[key]: mixable[names[key]] for key in chosen})
        address.change(**address_of(selection.dataset, spec))  # so that its progress is shown
        start(RunWork(spec=spec))


def uncertainty() -> None:
    chart(charts.ten_bins(records, ap))
    warnings([verdicts.ties_warning(record) for record in records])
    measures = {record.spec.run_id: measures_of(selection.dataset, record) for record in records}
    chart(charts.risk_coverage(records, measures))
    paper_table(tables.measure_table(records, measures), "measures", ap=None)
    caption(
        "AURC is the area under a run's curve, so lower is better. URI is how much surer a list's "
        "hits are than the whole list, so positive means that it works. It is empty where a whole "
        "list has one uncertainty. Coverage is the share of the catalogue that is in any list."
    )
    section(
        "Can it tell single hits from misses?",
        "AUC is the chance that a hit is more confident than a miss: 0.5 is a coin toss, 1 is "
        "perfect. Much of it comes from telling users apart. Within a list, both come from the "
        "same user, and an estimator is of use there only if it beats the model's own order.",
    )
    paper_table(tables.pair_table(records, ap), "pairs", ap=None)
    if calibrated := [record for record in records if record.summary.reliability]:
        record = pick_record("Calibrated run", "calibrated_run", calibrated, selection.choice)
        reliability = record.summary.reliability
        assert reliability is not None
        chart(charts.reliability_diagram(reliability))
        scores = {
            "Expected calibration error": reliability.ece,
            "Brier score": reliability.brier,
            "Brier score of one chance for all": reliability.constant_brier,
        }
        figures({label: f"{score:.3f}" for label, score in scores.items()})


def correlations() -> None:
    section(
        "How closely does confidence track accuracy?",
        f"Confidence against each user's {map_label(ap, selection.k)}, with 95% intervals. Users "
        "with more hidden items have more to hit; the partial correlation takes that away.",
    )
    paper_table(tables.user_correlations(records, ap), "user-correlations")
    if not selection.split.rolling:
        section(
            "What survives on an equal footing?",
            "A random holdout gives heavy users more items to hit, which flatters whatever follows "
            "profile length. Leave five out hides as many from everybody. These are per-user "
            "Spearman correlations. Run your own methods under both in Python to see them here.",
        )
        splits = footings(selection.split)
        stored = [r for r in list_records(selection.store) if r.spec.split in splits]
        stored = [record for record in stored if record.spec.k == selection.k]
        paper_table(tables.footing_table(records, stored, ap), "equal-footing")
        offer_runs(missing_footings(selection.dataset, records), "Queue the missing runs")
    for kind in ("pearson", "spearman"):
        section(f"Between groups of users: {kind.capitalize()}")
        paper_table(tables.grouped_correlations(records, ap, kind), kind, digits=2)
    caption(
        "Users are sorted by confidence and averaged in groups, as Bernardis et al. do. Averaging "
        "removes noise, so these tend to be far higher than the per-user figures."
    )
    with st.container(horizontal=True):
        record = pick_record("The groups behind", "shown_run", records, selection.choice)
        measure = address.segments("Measure", "measure", tables.MEASURES, default="map")
    chart(charts.grouped_scatter(record, ap, measure))
    warnings([verdicts.ties_warning(record)])


heading("Compare", "Is each method wrong where it says it is unsure? All runs on this split.")
with explaining_errors():
    if result := offer_result(selection):
        warnings(result.presenter.warnings(selection.dataset))
    offer_runs(missing_methods(selection.dataset, selection.spec), "Queue more methods")
records = selection.records()
if not records:
    end_page()
views("view", {"Uncertainty": uncertainty, "Accuracy": accuracy, "Correlations": correlations})
