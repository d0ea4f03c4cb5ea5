"""The commands that send lists, and that score what was sent."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from recunc_core import api
from recunc_core.cli.options import (
    AsJson,
    Evaluation,
    Machines,
    Order,
    Reading,
    RunOptions,
    forecasting,
    with_option_groups,
)
from recunc_core.cli.output import (
    print_json,
    print_table,
    records,
    showing_progress,
)
from recunc_core.cli.results import print_sentences
from recunc_core.errors import RecuncError


@with_option_groups
def export(
    out: Annotated[str, Option(help="A .csv or .parquet file, or a database URL with --table.")],
    options: RunOptions,
    evaluation: Evaluation,
    machines: Machines,
    reading: Reading,
    final: Annotated[bool, Option("--final", help="The lists to send, from all the data.")] = False,
    precision: Annotated[
        float | None, Option(help="Keep only what meets this, such as 0.4.")
    ] = None,
    withhold: Annotated[api.Abstain, Option(help="What --precision withholds.")] = "items",
    min_chance: Annotated[float | None, forecasting("Keep only chances this high.")] = None,
    only_users: Annotated[Path | None, forecasting("A file of who may get a list.")] = None,
    consent_column: Annotated[str | None, forecasting("Its column that decides, or none.")] = None,
    consent_value: Annotated[list[str] | None, forecasting("Means yes; repeatable.")] = None,
    holdout: Annotated[float | None, forecasting("A control group's share: 0.1.")] = None,
    order: Order = "model",
) -> None:
    """Write every user's list."""
    place, table_name = out, None
    if api.database_url(out):  # which is not repeated, because it may hold a password
        place, table_name = f"the table '{reading.table}'", reading.table
        reading = replace(reading, table=None)
    # Bad values are refused before any training.
    api.delivery_to(out, table_name)
    api.ExportOptions(cut=api.Cut(precision, withhold, min_chance), control_share=holdout)
    # A forecast is made for its stock from the start; other lists are refilled when refitted.
    stock = None if evaluation.horizon else options.only_items
    options = replace(options, only_items=None if stock else options.only_items)
    with showing_progress() as progress:
        result = options.run(reading.load(options.data, progress), evaluation, machines, progress)
        table = result.lists(
            final=final,
            precision=precision,
            withhold=withhold,
            min_chance=min_chance,
            only_items=stock,
            only_users=only_users,
            holdout=holdout,
            order=order,
            stock_column=options.stock_column,
            stock_value=options.stock_value,
            consent_column=consent_column,
            consent_value=consent_value,
            out=out,
            table=table_name,
            progress=progress,
        )
    print(f"Wrote {len(table):,} recommendations for {table['user'].nunique():,} users to {place}.")
    if final:
        print_sentences(result, result.presenter.notes_on_final(table))


@with_option_groups
def check(
    reading: Reading,
    sent: Annotated[Path | None, Argument(help="An exported forecast. Default: list all.")] = None,
    data: Annotated[str | None, Option(help="A log that covers its window.")] = None,
    until: Annotated[str | None, Option(help="The log is complete up to this date.")] = None,
    fail_on_alarm: Annotated[
        bool, Option("--fail-on-alarm", help="Exit with status 1 if chances have drifted.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score a forecast that was sent against a later log, or show the track record."""
    if sent and not data:
        raise RecuncError("Name the log that covers the forecast's window with --data.")
    with showing_progress() as progress:
        dataset = reading.load(data, progress) if data else None
    if sent and dataset:
        found = api.check(sent, dataset, until=until, day_first=reading.day_first)
        print_json(found) if as_json else print(found["summary"])
        has_alarm = found["alarm"]
    else:
        table = api.track_record()
        table = table[table["dataset"] == dataset.name] if dataset else table
        print_json(records(table)) if as_json else print_table(table)
        scored = table[~table["verdict"].isin(["open", "partial"])]
        has_alarm = scored.loc[scored["until"] == scored["until"].max(), "alarm"].any()
    if fail_on_alarm and has_alarm:
        raise typer.Exit(1)
