"""The three steps of every mailing: describe it, plan it, send it. Only the last one writes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from recunc_core.errors import RecuncError, option
from recunc_core.exporting.files import Destination, require_not_input, table_bytes, writing_to
from recunc_core.pipeline.request import RunRequest
from recunc_core.progress import Progress, Reporter
from recunc_core.shop.forecast.storage import ids_entry, store_ids
from recunc_core.shop.mailing.id_lists import todays_id_lists
from recunc_core.shop.mailing.plan import Mailing, mailing_sentences, mailing_warnings
from recunc_core.shop.mailing.pool import MailingPool
from recunc_core.shop.mailing.scoring import recognises, update_track_record
from recunc_core.shop.mailing.spec import OPTIONS, MailingSpec
from recunc_core.shop.mailing.storage import (
    campaign_content,
    read_track_record,
    sent_content,
    sent_tables,
    stored_campaign,
)
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.forgotten import forgotten_in
from recunc_core.storage.runs import list_records
from recunc_core.storage.sending import changing_record, write_together

METHOD = RunRequest.model_fields.keys() - {"protocol", "until", "only_items"}
"""The keywords of `run` that a campaign keeps."""
NOT_SENT = "This is a preview, so nothing was stored, and it is not in the track record."


def describe_mailing(
    stored: MailingSpec, changes: Mapping[str, Any], dataset: Dataset, progress: Reporter
) -> MailingSpec:
    """Apply keywords to a campaign, and read its lists afresh. None unsets a keyword."""
    spec = stored.with_changes(**{name: changes[name] for name in OPTIONS if name in changes})
    _require_own_log(stored, dataset)
    return spec.with_changes(**todays_id_lists(stored, changes, dataset, progress))


def plan_mailing(pool: MailingPool, spec: MailingSpec) -> Mailing:
    """Work out who would get what from a forecast that was made for the spec's stock."""
    if pool.run.record.is_outdated:
        raise RecuncError("This forecast is outdated. Train it again before you send it.")
    dataset = pool.dataset
    spec = spec.with_changes(dataset=dataset.name, method=method_of(pool.run.spec))
    if consent := spec.only_users:  # somebody may have been forgotten since it was read
        others = consent.ids[~forgotten_in(dataset, consent.ids)]
        spec = spec.with_changes(only_users=replace(consent, ids=others))
    track_record = read_track_record(dataset.store)
    if spec.rest and track_record.damaged:
        raise RecuncError(f"{option('rest')} cannot be kept. {track_record.warnings[0]}")
    return Mailing(pool, spec, track_record)


def send_mailing(mailing: Mailing, destination: Destination) -> None:
    """Write a mailing's file, its record and its campaign together.

    A database is written first, so an export that is killed before its record must be run again.
    The dashboard gives an empty destination, because its visitor has downloaded the file.
    """
    dataset = mailing.pool.dataset
    store = dataset.store
    contents = [sent_content(store, mailing.record, mailing.tables)]
    if mailing.spec.campaign is not None:
        # First, so that no kill leaves a recorded mailing with the options of the one before.
        contents.insert(0, campaign_content(store, mailing.spec))
    with changing_record(store):
        _require_current(mailing)
        if destination.path:
            file = table_bytes(mailing.file, destination.path)
            with writing_to(destination.path):
                write_together(store, contents, destination.path, file)
        else:
            destination.write(mailing.file)
            for content in contents:
                content.write()
    update_track_record(dataset)  # a forecast from an earlier date may have its outcome


def export_mailing(
    pool: MailingPool,
    spec: MailingSpec,
    destination: Destination,
    progress: Reporter,
    *,
    preview: bool,
    per_user: bool,
) -> pd.DataFrame:
    """Plan a mailing and return its rows. It is sent only if it has a place and is no preview."""
    store = pool.dataset.store
    former = None if spec.campaign is None else stored_campaign(store, spec.campaign)
    id_lists = [*spec.id_lists.values(), *(former.id_lists.values() if former else ())]
    inputs = [*pool.dataset.inputs, *(Path(each.path) for each in id_lists if each.path)]
    require_not_input(destination.path, inputs)

    mailing = plan_mailing(pool, spec)
    if per_user:
        destination.write(mailing.per_user)
        return mailing.per_user
    rows = mailing.file
    has_place = destination != Destination()
    warnings = mailing_warnings(mailing)
    summary = mailing_sentences(mailing)
    if has_place and not preview:
        send_mailing(mailing, destination)
        if former and former.only_items:
            _delete_unused_stock(pool.dataset, former.only_items.ids)
    else:
        destination.write(rows)
        summary.append(NOT_SENT)
        if spec.campaign is not None and not preview:
            warnings.append(f"Nothing was stored. To send the mailing, give {option('out')}.")
    for warning in warnings:
        progress(Progress(warning, is_warning=True))
    rows.attrs["summary"] = " ".join(summary)
    return rows


def method_of(spec: RunSpec) -> dict[str, Any]:
    """Return the keywords of `run` that would make this forecast from a longer log."""
    return RunRequest.behind(spec).model_dump(include=set(METHOD))


def forecast_of(spec: MailingSpec, dataset: Dataset) -> RunSpec:
    """Return the run that a campaign's next mailing is selected from."""
    request = RunRequest.of(**spec.method)
    if spec.only_items:
        request = request.with_changes(only_items=store_ids(dataset, spec.only_items.ids))
    return request.plan(dataset)


def _require_own_log(campaign: MailingSpec, dataset: Dataset) -> None:
    """Refuse a log that has none of the orders which the campaign's mailings were made from."""
    if not (campaign.method and dataset.has_times):
        return
    mailings = read_track_record(dataset.store).of_campaign(campaign.campaign)
    for sent in reversed(mailings):
        fingerprint = sent_tables(dataset.store, sent).fingerprint
        if recognises(dataset.events().in_zone(sent.timezone), fingerprint) is not False:
            return
    if mailings:
        raise RecuncError(
            f"'{dataset.name}' lacks the orders that the mailings of the campaign "
            f"'{campaign.campaign}' were made from. Give that shop's log as {option('data')}, "
            "start a campaign of another name, or remove those mailings if they never went out."
        )


def _require_current(mailing: Mailing) -> None:
    """Refuse a plan whose log, campaign or files have changed since it was made."""
    dataset = mailing.pool.dataset
    spec = mailing.spec
    changed = []
    if not dataset.entry.exists():
        changed.append("The log")
    sent_now = read_track_record(dataset.store).of_campaign(spec.campaign)
    if [s.exported for s in sent_now] != [s.exported for s in mailing.campaign_mailings]:
        changed.append("The campaign")
    if spec.only_users and forgotten_in(dataset, spec.only_users.ids).any():
        changed.append("The list of forgotten users")
    for each in spec.id_lists.values():
        file = each.path and Path(each.path)
        if file and not (file.exists() and file.stat().st_mtime == each.dated):
            changed.append(f"The file {file}")
    if changed:
        raise RecuncError(f"{changed[0]} changed while these lists were made. Export again.")


def _delete_unused_stock(dataset: Dataset, ids: "pd.Index[str]") -> None:
    """Delete a stored stock that no run has, so that each week's does not stay."""
    stock = ids_entry(dataset.store, ids)
    splits = (record.spec.split for record in list_records(dataset.store))
    if stock.key not in (split.rolling.stock for split in splits if split.rolling):
        stock.delete()
