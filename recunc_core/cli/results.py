"""Runs and exports as the terminal shows them."""

import pandas as pd

from recunc_core import api
from recunc_core.cli.output import as_flag, print_table, printable
from recunc_core.errors import Option, worded
from recunc_core.present import verdicts, words
from recunc_core.present.figures import dataset_figures, sizes
from recunc_core.present.numbers import number, percent
from recunc_core.present.wording import Wording, wording_for


def print_dataset(dataset: api.Dataset) -> None:
    facts = dataset_figures(dataset)
    counts = ", ".join(f"{count:,} {name}" for name, count in sizes(dataset).items())
    times = f"yes, from {facts['first']} to {facts['last']}" if facts["first"] else "yes"
    times += f" ({dataset.timezone})" if dataset.timezone else ""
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
        "Events": f"{dataset.log.events:,}; a forecast uses all, also those that repeat a pair"
        if dataset.log and dataset.log.events != dataset.interactions and dataset.has_times
        else "",
        "Kept": words.unused_rows(facts["decisions"]),
        "Extended": words.extension_sentence(dataset.extension) if dataset.extension else "",
        "Warning": worded(" ".join(filter(None, doubts)), as_flag),
    }
    print(f"{dataset.name}: {wording_for(dataset)(counts)}")
    print(*(printable(f"{name}: {text}") for name, text in lines.items() if text), sep="\n")


def print_sentences(result: api.Explorer, sentences: list[str]) -> None:
    for sentence in [*sentences, *result.presenter.warnings(result.dataset)]:
        print(worded(result.wording(sentence), as_flag))


def print_explanation(recommendations: pd.DataFrame, causes: pd.DataFrame, say: Wording) -> None:
    print(say(causes.attrs["summary"]))
    for row in recommendations.to_dict("records"):
        print("", printable(f"{row['rank']}. {row['title']}: {percent(row['chance'])}"), sep="\n")
        for cause in causes[causes["item"] == row["item"]].to_dict("records"):
            print(f"  {cause['effect']:+6.2f}  {say(cause['phrase'])}")
    print(say("\nEffects are in log-odds, and an item's add up to those of its chance."))


def print_run(result: api.Explorer, variant: api.APVariant) -> None:
    from recunc_core.present.tables import as_text  # plotly takes a moment to load

    presenter, say = result.presenter, result.wording
    print_sentences(result, [*presenter.headline(variant), presenter.hit_note()])
    print()
    for title, table in presenter.tables().items():
        print(say(title))
        print_table(as_text(table, say))
        print()
    lines = (
        _measures(result, variant) if presenter.speaks_of_map else presenter.key_figures(variant)
    )
    lines["Counted"] = words.unused_rows(result.record.notes)
    width = max(map(len, lines)) + 2
    print(*(f"{say(name):<{width}}{value}" for name, value in lines.items() if value), sep="\n")


def _measures(result: api.Explorer, variant: api.APVariant) -> dict[str, str]:
    figures, k = result.metrics(variant), result.spec.k
    return {
        "Users scored": f"{figures['scored_users']:,} of {figures['users']:,}",
        f"MAP@{k}": f"{figures['map'][-1]:.3f} ({api.AP_LABELS[variant]})",
        f"HR@{k}, NDCG@{k}": f"{figures['hit_rate']:.3f}, {figures['ndcg']:.3f}",
        "Ten bins": " ".join(number(mean, ".3f") for mean in figures["bins"]),
        "Per-user Spearman": f"{number(figures['user_spearman'])} ({figures['verdict']})",
        "Within-list AUC": f"{number(figures['list_auc'], '.3f')}; the order's is "
        f"{number(figures['order_auc'], '.3f')}",
    }
