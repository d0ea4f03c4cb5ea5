"""A campaign's next mailing, in one call."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from recunc_core.api.destinations import Destination
from recunc_core.api.id_lists import READING_KEYWORDS
from recunc_core.api.loading import Data, Table, load
from recunc_core.api.mailing import METHOD, describe_mailing, export_mailing
from recunc_core.api.running import run
from recunc_core.errors import RecuncError, option
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.selection.mailing_spec import ID_LISTS, OPTIONS, MailingSpec
from recunc_core.store.campaigns import campaign_lock, find_campaign, stored_campaign
from recunc_core.store.datasets import named_dataset
from recunc_core.store.entries import Store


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
    """Forecast the campaign's next window, and write the mailing to `out`.

    `changes` are keywords of `run` and of `Result.lists`. They replace the stored values, and None
    unsets one. The first use needs `data` and `horizon`. Without `out`, nothing is stored.
    """
    reading = [name for names in READING_KEYWORDS.values() for name in names]
    unknown = sorted(changes.keys() - {*METHOD, *OPTIONS, *ID_LISTS, *reading})
    if unknown:
        raise RecuncError(f"A campaign has no {option(unknown[0])}.")
    store = Store.default()
    destination = Destination.of(out, table)
    with campaign_lock(store, campaign):
        if data is None or not changes.get("horizon"):
            find_campaign(store, campaign)  # refuses a new one that lacks what it needs
        stored = stored_campaign(store, campaign) or MailingSpec(campaign=campaign)
        dataset = load(campaign_data(store, campaign, data), progress=progress)
        spec = describe_mailing(stored, changes, dataset, progress)
        if lists is not None:
            changes["model"] = None
        result = run(
            dataset,
            **_changed_method(stored.method, changes),
            only_items=spec.ids("only_items"),
            until=until,
            lists=lists,
            device=device,
            scheduler=scheduler,
            progress=progress,
        )
        for warning in result._presenter.warnings(dataset):
            progress(Progress(warning, is_warning=True))
        return export_mailing(
            result._exporter, spec, destination, progress, preview=preview, per_user=per_user
        )


def campaign_data(store: Store, campaign: str, data: Data | None) -> Data:
    """Return the campaign's stored dataset, unless `data` is another.

    Its name is never taken for a path, whatever the current folder holds.
    """
    stored = stored_campaign(store, campaign)
    if data is None or (stored and isinstance(data, str) and data == stored.dataset):
        return named_dataset(store, find_campaign(store, campaign).dataset)
    return data


def _changed_method(stored: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return `run`'s keywords. New parameters add to the stored ones of the same method."""
    method = stored | {name: changes[name] for name in METHOD if name in changes}
    if stored and all(method[name] == stored[name] for name in ("model", "estimator")):
        method["params"] = method["params"] and stored["params"] | method["params"]
    else:
        method["params"] = changes.get("params")
    if not method.get("horizon"):
        raise RecuncError(f"A campaign sends forecasts, so it needs its {option('horizon')}.")
    return {name: value for name, value in method.items() if value is not None}
