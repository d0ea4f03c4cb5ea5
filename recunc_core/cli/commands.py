"""The commands."""

import io
import os
import signal
import subprocess
import sys
import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from typer import Argument, Option

import recunc_core as recunc
from recunc_core.cli.options import (
    SOURCE_HELP,
    AsJson,
    Assignments,
    FitFlags,
    Machines,
    Order,
    Reading,
    RunFlags,
    RunOptions,
    Source,
    parse_assignments,
    with_option_groups,
)
from recunc_core.cli.output import (
    as_flag,
    print_dataset,
    print_explanation,
    print_failures,
    print_json,
    print_rows,
    print_run,
    print_sentences,
    print_table,
    printable,
    records,
    showing_progress,
)
from recunc_core.cli.shop import check, export
from recunc_core.errors import OUT_OF_MEMORY, RecuncError, is_out_of_memory
from recunc_core.exporting.files import require_not_input, require_target, write_file, write_table
from recunc_core.exporting.lists import in_order
from recunc_core.shop.orders.forgetting import forgetting_sentence
from recunc_core.storage.datasets import store_target
from recunc_core.storage.entries import PROJECT_ROOT, Store
from recunc_core.storage.inventory import clear_rebuildable, delete_entry, inventory
from recunc_core.storage.studies import TRIALS
from recunc_core.users.histories.scorer import ENDING

Segments = Annotated[
    list[Path] | None, Option(help="A file of users' or items' attributes; repeatable.")
]


commands = typer.Typer(
    help="Which of a recommender's recommendations to trust.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cache_commands = typer.Typer()
commands.add_typer(cache_commands, name="cache")

Stored = Annotated[str, Option("--data", help="A stored dataset.")]
Trials = Annotated[int, Option(help="Trials that each study should end with.")]


@commands.command()
@with_option_groups
def app(
    machines: Machines,
    port: int = 8501,
    address: Annotated[str, Option(help="There is no login; keep it on loopback.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, Option(help="A host name to answer to, beside localhost; repeatable.")
    ] = None,
    paths: Annotated[
        bool | None, Option(help="Let visitors name files and databases. Default: if local only.")
    ] = None,
) -> None:
    """Start the dashboard."""
    installed = PROJECT_ROOT / "recunc_dashboard"
    script = (installed if installed.is_dir() else PROJECT_ROOT) / "app.py"
    settings = {**asdict(machines), "hosts": ",".join(allow_host or ())}
    if paths is not None:
        settings["paths"] = "on" if paths else "off"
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
    """Import data, and show what was read and what was dropped."""
    with showing_progress() as progress:
        dataset = reading.load(source, progress)
    if reading.target:
        store_target(dataset)
    print_dataset(dataset, as_json)


@commands.command()
def undo(data: Stored, as_json: AsJson = False) -> None:
    """Take back a dataset's latest --extends."""
    dataset = recunc.undo(data)
    print_dataset(dataset, as_json)


@commands.command()
def forget(
    user: Annotated[str, Argument(help="Their id or e-mail address.")],
    data: Stored,
    as_json: AsJson = False,
) -> None:
    """Erase a user from a dataset, all that was made from it, and its track record."""
    erased = recunc.forget(user, data)
    if as_json:
        print_json(erased)
    else:
        print(printable(forgetting_sentence(erased)))


@commands.command()
@with_option_groups
def run(
    options: RunOptions,
    request: RunFlags,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Train, estimate uncertainty and evaluate; with --horizon, backtest and forecast."""
    with showing_progress() as progress:
        result = options.run(reading.load(options.data, progress), request, progress)
    if as_json:
        print_json(result.metrics(options.ap))
    else:
        print_run(result, options.ap)


@commands.command()
@with_option_groups
def recommend(
    options: RunOptions,
    request: RunFlags,
    reading: Reading,
    user: Annotated[str | None, Option(help="The user's id, as in the data.")] = None,
    add: Annotated[list[str] | None, Option(help="An item to add; repeatable.")] = None,
    remove: Annotated[list[str] | None, Option(help="An item to take out; repeatable.")] = None,
    scorer: Annotated[
        Path | None, Option(help="A saved scorer, in place of a run. --add gives the history.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="The causes of each chance.")] = False,
    order: Order = "model",
    as_json: AsJson = False,
) -> None:
    """Show one user's list, or the list of another history."""
    if (user is None) == (scorer is None):
        raise RecuncError("Give either --user, or --scorer with a history in --add.")
    if explain and (scorer or add or remove or order == "liking"):
        raise RecuncError("--explain is for the model's own list, with the user's own history.")
    if scorer:
        table = _scored(scorer, add or [], remove or [], request["k"])
        print_rows(in_order(table, order), as_json)
        return
    assert user is not None
    with showing_progress() as progress:
        dataset = reading.load(options.data, progress)
        if options.heldout is None:  # an unknown user is refused before any training
            (dataset.events() if request["horizon"] else dataset.load()).user_index(user)
        result = options.run(dataset, request, progress)
    if explain and not as_json:
        print_explanation(result.recommend(user, order), result.explain(user), result.wording)
        return
    if explain:
        table = result.explain(user)
    elif add or remove:
        table = in_order(result.what_if(user, add or (), remove or ()), order)
    else:
        table = result.recommend(user, order)
    print_rows(table, as_json)
    if not as_json:
        print()
        print_sentences(result, result.presenter.headline(options.ap))


def _scored(path: Path, add: list[str], remove: list[str], k: int) -> pd.DataFrame:
    """Return a saved scorer's list, and name any unknown items on standard error."""
    history = [item for item in add if item not in remove]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        table = recunc.Scorer.load(path).recommend(history, k, exclude=remove)
    for warning in caught:
        print(printable(str(warning.message)), file=sys.stderr)
    return table


@commands.command("scorer")
@with_option_groups
def save_scorer(
    out: Annotated[Path, Option(help="The file to write, ending in .recunc.")],
    options: RunOptions,
    request: RunFlags,
    reading: Reading,
) -> None:
    """Save a model with its chances, to give lists for any history elsewhere."""
    require_target(out, (ENDING,))
    with showing_progress() as progress:
        result = options.run(reading.load(options.data, progress), request, progress)
        require_not_input(out, result.dataset.inputs)
        result.scorer(progress).save(out)
    print(f"Wrote {out}.")


@commands.command()
@with_option_groups
def failures(
    options: RunOptions,
    request: RunFlags,
    reading: Reading,
    segments: Segments = None,
    members: Annotated[
        int | None, Option(min=1, help="Print the ids in the finding of this number.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the groups of users and of items that the model fails."""
    with showing_progress() as progress:
        result = options.run(reading.load(options.data, progress), request, progress)
    table = result.failures(segments)
    if members is None:
        print_failures(table, result.wording, as_json)
    elif members > len(table):
        raise RecuncError(f"--members cannot be {members}: there are {len(table)} findings.")
    elif as_json:
        print_json(table["members"][members - 1])
    else:
        print(*map(printable, table["members"][members - 1]), sep="\n")


@commands.command()
@with_option_groups
def report(
    options: RunOptions,
    request: RunFlags,
    reading: Reading,
    out: Path = Path("report.html"),
    title: Annotated[str | None, Option(help="The report's heading.")] = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="MODEL[:ESTIMATOR]", help="A method to compare with; repeatable."),
    ] = None,
    user: Annotated[list[str] | None, Option(help="A user to explain; repeatable.")] = None,
    segments: Segments = None,
) -> None:
    """Write one HTML file that opens offline."""
    require_target(out, (".html", ".htm"))
    with showing_progress() as progress:
        dataset = reading.load(options.data, progress)
        result = options.run(dataset, request, progress)
        others = []
        for method in against or ():
            model, _, estimator = method.partition(":")
            rival = request | {"model": model, "estimator": estimator or "calibrated"}
            others.append(
                replace(options, assignments=None, lists=None).run(dataset, rival, progress)
            )
    require_not_input(out, [*result.dataset.inputs, *(segments or ())])
    page = result.report(
        options.ap, title=title, against=others, users=user or None, segments=segments
    )
    write_file(out, page.encode())
    print(f"Wrote {out}.")


commands.command()(export)
commands.command()(check)


@commands.command()
@with_option_groups
def split(
    out: Annotated[Path, Option(help="A folder for train.csv, validation.csv and test.csv.")],
    reading: Reading,
    data: Source = "sample",
    protocol: Annotated[
        str, Option(help="Or leave-one-out, leave-five-out, temporal.")
    ] = "holdout",
    seed: Annotated[int, Option(help="Fixes the split.")] = 0,
) -> None:
    """Write the split, for training an outside recommender."""
    with showing_progress() as progress:
        dataset = reading.load(data, progress)
        parts = recunc.split(dataset, protocol=protocol, seed=seed)
    for name in parts:
        require_not_input(out / f"{name}.csv", dataset.inputs)
    out.mkdir(parents=True, exist_ok=True)
    for name, table in parts.items():
        write_table(table, out / f"{name}.csv")
        print(f"Wrote {len(table):,} pairs to {out / name}.csv.")


@commands.command()
@with_option_groups
def tune(
    request: FitFlags,
    machines: Machines,
    reading: Reading,
    data: Source = "sample",
    assignments: Assignments = None,
    trials: Trials = TRIALS,
    minutes: Annotated[float | None, Option(help="Stop after the trial that passes this.")] = None,
    as_json: AsJson = False,
) -> None:
    """Search a model's parameters on validation data. --set holds one fixed."""
    with showing_progress() as progress:
        study = recunc.tune(
            reading.load(data, progress),
            trials=trials,
            minutes=minutes,
            params=parse_assignments(assignments),
            progress=progress,
            **request,
            **asdict(machines),
        )
    if as_json:
        best = {"best_params": study.best_params, "best_value": study.best_value}
        print_json(best | {"trials": records(study.trials)})
        return
    print_table(study.trials)
    if study.best_params:
        flags = " ".join(f"--set {name}={study.best_params[name]}" for name in study.spec.searched)
        print(f"\nBest validation MAP@{study.spec.k}: {study.best_value:.3f}, with {flags}")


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
        found = recunc.reproduce(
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
    """Delete runs and models. Datasets, imported lists, studies and the track record stay."""
    print(f"Deleted {clear_rebuildable(Store.default())} entries.")


@cache_commands.command()
def delete(name: Annotated[str, Argument(help="An entry's id, or a dataset's name.")]) -> None:
    """Delete one entry of any kind; a dataset with all that was derived from it."""
    delete_entry(Store.default(), name)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):  # on Windows, redirected output is not UTF-8
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
    # Ending by an exception removes the temporary copies of the data.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        commands()
    except RecuncError as error:
        message = error.worded(as_flag)
    except Exception as error:
        if is_out_of_memory(error):
            message = OUT_OF_MEMORY
        elif isinstance(error, OSError):
            cause = error.strerror or error
            message = f"{error.filename or 'A file'} cannot be used ({cause}). Check the path."
        else:
            raise
    print(printable(message), file=sys.stderr)
    sys.exit(2)
