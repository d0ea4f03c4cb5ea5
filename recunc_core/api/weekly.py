"""A campaign's next mailing, in one call."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from recunc_core.api.campaigns import KEYWORDS, METHOD, export_options, keep_method, revised
from recunc_core.api.exporting import Destination
from recunc_core.api.loading import Data, Table, load
from recunc_core.api.running import run
from recunc_core.errors import RecuncError, option
from recunc_core.present.numbers import series
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.store.campaigns import Campaign, changing_campaign, find_campaign, save_campaign
from recunc_core.store.entries import Entry, Store
from recunc_core.store.logs import ids_entry
from recunc_core.store.runs import list_records


def export(
    campaign: str,
    out: str | Path | None = None,
    *,
    data: Data | None = None,
    table: str | None = None,
    preview: bool = False,
    per_user: bool = False,
    until: str | date | None = None,
    lists: Table | Sequence[Table] | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Reporter = silent,
    **changes: Any,
) -> pd.DataFrame:
    """Forecast the campaign's next window, and send it.

    `changes` are keywords of `run` and of `Result.lists`. They replace the stored values, and None
    unsets one. The first use needs `data` and `horizon`.
    """
    if unknown := sorted(changes.keys() - {*METHOD, *KEYWORDS}):
        raise RecuncError(f"A campaign has no {option(unknown[0])}.")
    store, target = Store.default(), Destination.of(out, table)
    with changing_campaign(store, campaign) as stored:
        if not stored.method and (data is None or not changes.get("horizon")):
            find_campaign(store, campaign)  # says how to start one
        dataset = load(stored.dataset if data is None else data, progress=progress)
        settings = revised(stored, changes, dataset, dataset.events(), progress)
        if stored.method:  # a refusal of consent must stand even if the training fails
            save_campaign(store, replace(stored, files=settings.files))
        result = run(
            dataset,
            **_method(stored.method, changes | ({"model": None} if lists is not None else {})),
            only_items=settings.ids("only_items"),
            until=until,
            lists=lists,
            device=device,
            scheduler=scheduler,
            progress=progress,
        )
        for warning in result._presenter.warnings(dataset):
            progress(Progress(warning, is_warning=True))
        settings = keep_method(settings, dataset, result._run.spec, has_stock=True)
        if preview and stored.method and (changed := _changed(stored, settings)):
            progress(
                Progress(
                    f"This preview changed the campaign's {series(list(map(option, changed)))}, "
                    "also for the mailings to come.",
                    is_warning=True,
                )
            )
        if (former := stored.ids("only_items")) is not None:
            _delete_if_unused(ids_entry(store, former))
        options = export_options(settings, final=True, preview=preview, per_user=per_user)
        rows: pd.DataFrame = result._exporter.export(options, target, progress)
        return rows


def _changed(before: Campaign, after: Campaign) -> list[str]:
    old, new = (
        each.method | each.options | {name: file.path for name, file in each.files.items()}
        for each in (before, after)
    )
    return [name for name in old | new if old.get(name) != new.get(name)]


def _delete_if_unused(stock: Entry) -> None:
    """Or each week's would stay."""
    splits = (record.spec.split for record in list_records(stock.store))
    if stock.key not in (split.rolling.stock for split in splits if split.rolling):
        stock.delete()


def _method(stored: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Parameters add to the stored ones, unless those were another method's."""
    method = stored | {name: changes[name] for name in METHOD if name in changes}
    if stored and all(method[name] == stored[name] for name in ("model", "estimator")):
        method["params"] = method["params"] and stored["params"] | method["params"]
    else:
        method["params"] = changes.get("params")
    if not method.get("horizon"):
        raise RecuncError(f"A campaign sends forecasts, so it needs its {option('horizon')}.")
    return {name: value for name, value in method.items() if value is not None}
