"""Runs and exports as the terminal shows them."""

import pandas as pd

from recunc_core.api import Result
from recunc_core.cli.output import as_flag, print_table, printable
from recunc_core.errors import Option, worded
from recunc_core.evaluation.metrics import AP_LABELS, APVariant
from recunc_core.present import verdicts, words
from recunc_core.present.figures import dataset_figures, sizes
from recunc_core.present.numbers import amount, counted, number
from recunc_core.store.datasets import Dataset


def print_dataset(dataset: Dataset) -> None:
    facts = dataset_figures(dataset)
    counts = ", ".join(f"{count:,} {name}" for name, count in sizes(dataset).items())
    times = f"yes, from {facts['first']} to {facts['last']}" if facts["first"] else "yes"
    doubts = verdicts.dropped_warning(dataset), *(dataset.log.warnings if dataset.log else ())
    lines = {
        "Ratings": "yes" if dataset.has_ratings else "no",
        "Times": times if dataset.has_times else worded(dataset.time_fault or "no", as_flag),
        "Columns": "; ".join(
            f"{name}: {role or 'not used'}" for name, role in dataset.columns.items()
        ),
        "Kinds of event": words.unused_rows(dataset.kinds),
        "Filters": " ".join(as_flag(Option(*each)) for each in dataset.filters),
        "Dropped or merged": words.unused_rows(dataset.dropped) or "nothing",
        "Warning": worded(" ".join(filter(None, doubts)), as_flag),
    }
    print(f"{dataset.name}: {counts}")
    print(*(printable(f"{name}: {text}") for name, text in lines.items() if text), sep="\n")


def verdict_of(result: Result, variant: APVariant) -> str:
    return worded(verdicts.in_full(result._run.record, result._dataset, variant), as_flag)


def print_run(result: Result, variant: APVariant) -> None:
    figures, record, k = result.metrics(variant), result._run.record, result._run.spec.k
    print(verdict_of(result, variant), end="\n\n")
    if record.track:
        from recunc_core.present import forecasts  # plotly takes a moment to load

        for table in forecasts.forecast_tables(record).values():
            print_table(table)
            print()
    lines = {
        "Users scored": f"{figures['scored_users']:,} of {figures['users']:,}",
        f"MAP@{k}": f"{figures['map'][-1]:.3f} ({AP_LABELS[variant]})",
        f"HR@{k}, NDCG@{k}": f"{figures['hit_rate']:.3f}, {figures['ndcg']:.3f}",
        "Ten bins": " ".join(number(mean, ".3f") for mean in figures["bins"]),
        "Per-user Spearman": f"{number(figures['user_spearman'])} ({figures['verdict']})",
        "Counted": words.unused_rows(figures["notes"]),
    }
    print(*(f"{name:<19}{value}" for name, value in lines.items() if value), sep="\n")


def print_notes_on(final: pd.DataFrame, result: Result) -> None:
    record = result._run.record
    if record.track and (window := record.track.upcoming):
        said, shown = final["chance"].astype(float).sum(), int(final["chance"].count())
        low, high = window.margin.bounds(said, shown)
        notes = [f"Expect about {amount(said)} hits, and most likely {low:,} to {high:,}."]
        if strangers := final.loc[final["basis"] == "fallback", "user"].nunique():
            notes.append(f"{counted(strangers, 'user')} with no history got the fallback list.")
        notes += [verdicts.track_sentence(record.track), words.FORECAST_ASSUMPTION]
    else:
        notes = [words.not_a_forecast(record.spec.split)]
    print(worded(" ".join([*notes, *verdicts.warnings_on(record, result._dataset)]), as_flag))
