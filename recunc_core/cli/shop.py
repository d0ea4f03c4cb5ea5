"""The commands that send lists, and that score what was sent."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from typer import Argument, Option

import recunc_core as recunc
from recunc_core.cli.options import (
    AsJson,
    Order,
    Reading,
    RunFlags,
    RunOptions,
    parse_assignments,
    with_option_groups,
)
from recunc_core.cli.output import (
    as_flag,
    print_json,
    print_sentences,
    print_table,
    printable,
    records,
    showing_progress,
)
from recunc_core.data.reading.databases import database_url
from recunc_core.data.times import time_of
from recunc_core.errors import RecuncError, option, worded
from recunc_core.exporting.files import Destination
from recunc_core.present.wording import ANY_HORIZON, Wording, wording_for
from recunc_core.shop.mailing.results import readable_record
from recunc_core.shop.mailing.scoring import update_track_record
from recunc_core.shop.mailing.spec import OPTIONS, MailingSpec, Worth
from recunc_core.shop.mailing.storage import find_campaign
from recunc_core.shop_api import campaign_data, track_record
from recunc_core.storage.entries import Store
from recunc_core.uncertainty.guarantees import Abstain

OF_MAILINGS = wording_for(None, horizon=ANY_HORIZON)


def mailing(help_text: str, *names: str) -> Any:
    return Option(*names, help=help_text, rich_help_panel="Mailing", show_default=False)


@dataclass(frozen=True)
class Sending:
    precision: Annotated[float | None, Option(help="Keep only what meets this, such as 0.4.")] = (
        None
    )
    withhold: Annotated[Abstain, Option(help="What --precision withholds.")] = "items"
    order: Order = "model"
    min_chance: Annotated[float | None, mailing("Keep only chances this high.")] = None
    only_users: Annotated[Path | None, mailing("A file of who may get a list.")] = None
    consent_column: Annotated[str | None, mailing("Its column that decides, or none.")] = None
    consent_value: Annotated[list[str] | None, mailing("Means yes; repeatable.")] = None
    holdout: Annotated[float | None, mailing("A control group's share: 0.1.")] = None
    exclude_items: Annotated[Path | None, mailing("A file of items never to list.")] = None
    max_users: Annotated[int | None, mailing("Mail only so many, who promise most.")] = None
    rank_by: Annotated[Worth | None, mailing("Most of what: hits, or revenue.")] = None
    new_items: Annotated[int | None, mailing("At least so many never had, in each list.")] = None
    per_category: Annotated[int | None, mailing("At most so many of a category.")] = None
    rest: Annotated[int | None, mailing("Nothing from a user's last N mailings.")] = None
    wide: Annotated[bool, mailing("A row for each user, for mail tools.", "--wide")] = False
    preview: Annotated[bool, mailing("Write the file, and store nothing.", "--preview")] = False
    per_user: Annotated[bool, mailing("Who will buy, in place of lists.", "--per-user")] = False


@with_option_groups
def export(
    context: typer.Context,
    out: Annotated[str, Option(help="A .csv or .parquet file, or a database URL with --table.")],
    options: RunOptions,
    request: RunFlags,
    reading: Reading,
    sending: Sending,
    final: Annotated[bool, Option("--final", help="The lists to send, from all the data.")] = False,
    campaign: Annotated[
        str | None, mailing("Store the options under this name, or use its.")
    ] = None,
    unset: Annotated[list[str] | None, mailing("An option for the campaign to drop.")] = None,
) -> None:
    """Write every user's list."""
    place, table_name = out, None
    if database_url(out):  # which is not repeated, because it may hold a password
        place, table_name = f"the table '{reading.table}'", reading.table
        reading = replace(reading, table=None)
    # Bad values are refused before any training.
    Destination.of(out, table_name)
    values = asdict(sending)
    MailingSpec(campaign=campaign).with_changes(**{name: values[name] for name in OPTIONS})
    if campaign is not None:
        every = asdict(options) | request | asdict(sending)
        given = {name: value for name, value in every.items() if _was_typed(context, name)}
        given |= dict.fromkeys(name.lstrip("-").replace("-", "_") for name in unset or ())
        table = _send_campaign(campaign, out, table_name, given, reading)
        _print_written(table, place, OF_MAILINGS)
        if not (sending.preview or sending.per_user):
            _print_settings(find_campaign(Store.default(), campaign))
        return
    if unset:
        raise RecuncError("--unset drops a stored option. Add --campaign.")
    # A forecast is made for its stock from the start; other lists are refilled when refitted.
    stock = None if request["horizon"] else options.only_items
    options = replace(options, only_items=None if stock else options.only_items)
    with showing_progress() as progress:
        result = options.run(reading.load(options.data, progress), request, progress)
        table = result.lists(
            final=final,
            only_items=stock,
            stock_column=options.stock_column,
            stock_value=options.stock_value,
            out=out,
            table=table_name,
            progress=progress,
            **asdict(sending),
        )
    _print_written(table, place, result.wording)
    if final:
        print_sentences(result, result.presenter.notes_on_final(table))


def _was_typed(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def _send_campaign(
    name: str, out: str, table: str | None, given: dict[str, Any], reading: Reading
) -> pd.DataFrame:
    given.pop("ap", None)
    if "assignments" in given:
        given["params"] = parse_assignments(given.pop("assignments"))
    if reading.target:
        given["target"] = reading.target
    with showing_progress() as progress:
        if "data" in given or reading != Reading():
            source = campaign_data(Store.default(), name, given.get("data"))
            given["data"] = reading.load(source, progress)
        return recunc.export(name, out, table=table, progress=progress, **given)


def _print_written(table: pd.DataFrame, place: str, say: Wording) -> None:
    users = f"{table['user'].nunique():,} users"
    what = f"{len(table):,} recommendations" if "item" in table else "a row each"
    print(say(f"Wrote {what} for {users} to {{}}.", place))
    if summary := table.attrs.get("summary"):
        print(say(summary))


def _print_settings(campaign: MailingSpec) -> None:
    method = {name: campaign.method.get(name) for name in ("model", "horizon", "repeats")}
    files = {name: ids.path or f"({len(ids.ids):,} ids)" for name, ids in campaign.id_lists.items()}
    settings = {"data": campaign.dataset} | method | campaign.options | files
    flags = " ".join(option(name, value) for name, value in settings.items() if value)
    print(printable(f"The campaign '{campaign.campaign}' keeps: {worded(flags, as_flag)}"))


@with_option_groups
def check(
    reading: Reading,
    sent: Annotated[Path | None, Argument(help="An exported forecast. Default: list all.")] = None,
    data: Annotated[str | None, Option(help="A log that covers its window.")] = None,
    campaign: Annotated[str | None, Option(help="Its mailings, and what they added.")] = None,
    until: Annotated[str | None, Option(help="The log is complete up to this date.")] = None,
    fail_on_alarm: Annotated[
        bool, Option("--fail-on-alarm", help="Exit with status 1 if chances have drifted.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score a sent forecast against a later log; or show a campaign, or the track record."""
    found: dict[str, Any] = {}
    with showing_progress() as progress:
        dataset = None
        if data:
            source = data if campaign is None else campaign_data(Store.default(), campaign, data)
            dataset = reading.load(source, progress)
        if sent or campaign is not None:
            day_first = reading.day_first if sent else None
            found = recunc.check(
                sent,
                dataset,
                campaign=campaign,
                until=until,
                day_first=day_first,
                progress=progress,
            )
        elif dataset and until:
            update_track_record(dataset, time_of(until, "until"), progress)
        table = track_record(progress=progress)
    if campaign is not None:
        table = table[(table["campaign"] == campaign) & ~table["replaced"]]
    elif dataset:
        table = table[(table["dataset"] == dataset.name) | (table["verdict"] == "damaged")]
    if as_json:
        print_json(found or records(table))
    else:
        if not sent:
            print_table(readable_record(table))
        if found:
            print(worded(OF_MAILINGS(found["summary"]), as_flag))
    scored = table[~table["verdict"].isin(["open", "partial", "damaged"]) & ~table["replaced"]]
    latest = scored[scored["until"] == scored["until"].max()]
    if fail_on_alarm and (found["alarm"] if sent else latest["alarm"].any()):
        raise typer.Exit(1)
