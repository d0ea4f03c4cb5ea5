"""The commands."""

import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from recunc_core import api
from recunc_core.cli.options import (
    SOURCE_HELP,
    AsJson,
    Assignments,
    Machines,
    ModelName,
    ProtocolName,
    Reading,
    RunOptions,
    Seed,
    Source,
    parse_assignments,
    with_option_groups,
)
from recunc_core.cli.output import (
    as_flag,
    print_json,
    print_table,
    printable,
    records,
    showing_progress,
)
from recunc_core.errors import RecuncError, worded
from recunc_core.evaluation.metrics import AP_LABELS
from recunc_core.present import words
from recunc_core.serving.files import require_target, write_file, write_table
from recunc_core.store.entries import PROJECT_ROOT, Store
from recunc_core.store.inventory import clear_rebuildable, delete_entry, inventory
from recunc_core.store.studies import TRIALS
from recunc_core.uncertainty.promise import Withhold, require_share

commands = typer.Typer(
    help="Which of a recommender's recommendations to trust.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cache_commands = typer.Typer()
commands.add_typer(cache_commands, name="cache")

Trials = Annotated[int, Option(help="Trials that each study should end with.")]


@commands.command()
@with_option_groups
def app(
    machines: Machines,
    port: int = 8501,
    address: Annotated[str, Option(help="There is no login; keep it on loopback.")] = "127.0.0.1",
    paths: Annotated[bool, Option(help="Let visitors name files on this machine.")] = True,
) -> None:
    """Start the dashboard."""
    installed = PROJECT_ROOT / "recunc_dashboard"
    script = (installed if installed.is_dir() else PROJECT_ROOT) / "app.py"
    settings = {**asdict(machines), "paths": None if paths else "off"}
    environment = os.environ | {f"RECUNC_{name.upper()}": v for name, v in settings.items() if v}
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(script)]
    command += [f"--server.port={port}", f"--server.address={address}"]
    if sys.platform == "win32":  # there, exec returns to the prompt and loses Ctrl+C
        raise typer.Exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)


@commands.command()
@with_option_groups
def inspect(
    source: Annotated[str, Argument(help=SOURCE_HELP)], reading: Reading, as_json: AsJson = False
) -> None:
    """Show what was read, and what was dropped."""
    with showing_progress() as progress:
        dataset = reading.load(source, progress)
    if as_json:
        details = ("name", "fingerprint", "has_ratings", "has_times", "dropped")
        print_json(api.sizes(dataset) | {name: getattr(dataset, name) for name in details})
        return
    sizes = ", ".join(f"{count:,} {name}" for name, count in api.sizes(dataset).items())
    print(f"{dataset.name}: {sizes}")
    print(f"Ratings: {'yes' if dataset.has_ratings else 'no'}")
    no_times = printable(worded(dataset.time_fault or "no", as_flag))
    print(f"Times: {'yes' if dataset.has_times else no_times}")
    print(f"Dropped or merged: {printable(words.unused_rows(dataset.dropped)) or 'nothing'}")


@commands.command()
@with_option_groups
def run(options: RunOptions, machines: Machines, reading: Reading, as_json: AsJson = False) -> None:
    """Train, estimate uncertainty and evaluate."""
    with showing_progress() as progress:
        result = options.run(reading, machines, progress)
    figures = result.metrics(options.ap)
    if as_json:
        print_json(figures)
        return
    lines = {
        "Users scored": f"{figures['scored_users']:,} of {figures['users']:,}",
        f"MAP@{options.k}": f"{figures['map'][-1]:.3f} ({AP_LABELS[options.ap]})",
        f"HR@{options.k}, NDCG@{options.k}": f"{figures['hit_rate']:.3f}, {figures['ndcg']:.3f}",
        "Ten bins": " ".join(map(words.number, figures["bins"])),
        "Per-user Spearman": f"{words.number(figures['user_spearman'])} ({figures['verdict']})",
        "Counted": words.unused_rows(figures["notes"]),
    }
    print(result.verdict(options.ap), end="\n\n")
    print(*(f"{name:<19}{value}" for name, value in lines.items() if value), sep="\n")


@commands.command()
@with_option_groups
def recommend(
    user: Annotated[str, Option(help="The user's id, as in the data.")],
    options: RunOptions,
    machines: Machines,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Show one user's list."""
    with showing_progress() as progress:
        if options.heldout is None:  # an unknown user is refused before any training
            reading.load(options.data, progress).load().user_index(user)
        result = options.run(reading, machines, progress)
    table = result.recommend(user)
    if as_json:
        print_json(records(table))
    else:
        print_table(table)
        print(f"\n{result.verdict(options.ap)}")


@commands.command()
@with_option_groups
def export(
    out: Annotated[Path, Option(help="A .csv or .parquet file.")],
    options: RunOptions,
    machines: Machines,
    reading: Reading,
    final: Annotated[bool, Option("--final", help="Refit on all the data, to deploy.")] = False,
    precision: Annotated[
        float | None, Option(help="Keep only what meets this, such as 0.4.")
    ] = None,
    withhold: Annotated[Withhold, Option(help="What --precision withholds.")] = "items",
) -> None:
    """Write every user's list."""
    require_target(out)
    if precision is not None:
        require_share(precision)
    with showing_progress() as progress:
        result = options.run(reading, machines, progress)
        table = result.lists(final=final, precision=precision, withhold=withhold, progress=progress)
    write_table(table, out)
    print(f"Wrote {len(table):,} recommendations for {table['user'].nunique():,} users to {out}.")
    if final:
        print(words.EXTRAPOLATED)


@commands.command()
@with_option_groups
def report(
    options: RunOptions, machines: Machines, reading: Reading, out: Path = Path("report.html")
) -> None:
    """Write one HTML file that opens offline."""
    require_target(out, (".html", ".htm"))
    with showing_progress() as progress:
        write_file(out, options.run(reading, machines, progress).report(options.ap).encode())
    print(f"Wrote {out}.")


@commands.command()
@with_option_groups
def split(
    out: Annotated[Path, Option(help="A folder for train.csv, validation.csv and test.csv.")],
    reading: Reading,
    data: Source = "sample",
    protocol: ProtocolName = None,
    seed: Seed = 0,
) -> None:
    """Write the split, for training an outside recommender."""
    with showing_progress() as progress:
        parts = api.split(reading.load(data, progress), protocol=protocol or "holdout", seed=seed)
    out.mkdir(parents=True, exist_ok=True)
    for name, table in parts.items():
        write_table(table, out / f"{name}.csv")
        print(f"Wrote {len(table):,} pairs to {out / name}.csv.")


@commands.command()
@with_option_groups
def tune(
    model: ModelName,
    machines: Machines,
    reading: Reading,
    data: Source = "sample",
    protocol: ProtocolName = None,
    seed: Seed = 0,
    assignments: Assignments = None,
    trials: Trials = TRIALS,
    minutes: Annotated[float | None, Option(help="Stop after the trial that passes this.")] = None,
    as_json: AsJson = False,
) -> None:
    """Search a model's parameters on validation data. --set holds one fixed."""
    with showing_progress() as progress:
        study = api.tune(
            reading.load(data, progress),
            model,
            trials=trials,
            minutes=minutes,
            protocol=protocol or "holdout",
            seed=seed,
            params=parse_assignments(assignments),
            progress=progress,
            **asdict(machines),
        )
    if as_json:
        best = {"best_params": study.best_params, "best_value": study.best_value}
        print_json(best | {"trials": records(study.trials)})
        return
    print_table(study.trials)
    if study.best_params:
        flags = " ".join(f"--set {name}={study.best_params[name]}" for name in study.spec.searched)
        print(f"\nBest validation MAP@5: {study.best_value:.3f}, with {flags}")


@commands.command()
@with_option_groups
def reproduce(
    paper: Annotated[str, Argument(help="coscrato-bridge or bernardis.")],
    machines: Machines,
    reading: Reading,
    data: Source = "sample",
    models: Annotated[list[str] | None, Option("--model", help="Only this; repeatable.")] = None,
    seeds: Annotated[int | None, Option(help="Default: 1, or 5 for bernardis.")] = None,
    tuned: Annotated[bool, Option("--tune", help="Tune each model first.")] = False,
    trials: Trials = TRIALS,
    as_json: AsJson = False,
) -> None:
    """Run a paper's grid, and judge its claims. Starting again resumes."""
    with showing_progress() as progress:
        found = api.reproduce(
            paper,
            reading.load(data, progress),
            models=models or (),
            seeds=seeds,
            tune=tuned,
            trials=trials,
            progress=progress,
            **asdict(machines),
        )
    if as_json:
        tables = {"results": records(found.results), "claims": records(found.claims)}
        print_json(tables | {"caveat": found.caveat})
        return
    results = found.results
    first_bin = (results["measure"] == "map_in_bin") & (results["position"] == 1)
    print_table(results[(results["position"] == 10) | first_bin])
    print()
    print_table(found.claims)
    print(found.caveat or "")


@cache_commands.callback(invoke_without_command=True)
def cache(context: typer.Context, as_json: AsJson = False) -> None:
    """List what is stored."""
    if context.invoked_subcommand:
        return
    store = Store.default()
    table = inventory(store)
    if as_json:
        print_json({"path": str(store.root), "entries": records(table)})
    else:
        print_table(table)
        print(f"\n{table['bytes'].sum() / 1e6:,.1f} MB in {store.root}")


@cache_commands.command()
def clear() -> None:
    """Delete runs and models. Datasets, imported lists and tuning studies stay."""
    print(f"Deleted {clear_rebuildable(Store.default())} entries.")


@cache_commands.command()
def delete(name: Annotated[str, Argument(help="An entry's id, or a dataset's name.")]) -> None:
    """Delete one entry of any kind."""
    delete_entry(Store.default(), name)


def main() -> None:
    try:
        commands()
    except RecuncError as error:
        message = error.worded(as_flag)
    except OSError as error:
        message = f"{error.filename or 'A file'} cannot be used ({error.strerror}). Check the path."
    print(printable(message), file=sys.stderr)
    sys.exit(2)
