"""Fetching a catalogue dataset's files into the cache."""

import os
from dataclasses import dataclass
from pathlib import Path

from recunc_core.errors import RecuncError, option
from recunc_core.progress import Progress, Reporter
from recunc_core.reading.catalogue import CATALOGUE
from recunc_core.store.entries import Store

TIMEOUT_SECONDS = 20
CHUNK_BYTES = 1 << 18


@dataclass
class _ProgressBar:
    """The part of tqdm's interface that pooch drives."""

    stage: str
    tell: Reporter
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        self.done += size
        self.tell(Progress(self.stage, min(self.done / self.total, 1) if self.total else None))

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """There is no terminal line to finish."""


def download(store: Store, name: str, tell: Reporter) -> Path:
    """The dataset's archive, or the folder of its files. A file is kept only when it is whole."""
    import pooch
    import requests

    entry = CATALOGUE[name]
    supply = f"give the path of your copy in place of the name, with {option('layout', name)}"
    if not entry.downloadable:
        raise RecuncError(
            f"{entry.label} cannot be downloaded automatically. Get it from its publisher "
            f"({entry.address}), then {supply}."
        )
    pooch.get_logger().setLevel("WARNING")
    folder = store.root / "downloads" / name
    with store.locked(f"download-{name}"), store.writing():
        for file in entry.downloads:
            mirror = os.environ.get("RECUNC_MIRROR")
            url = f"{mirror.rstrip('/')}/{Path(file.url).name}" if mirror else file.url
            bar = _ProgressBar(f"Downloading {entry.label}", tell)
            fetch = pooch.HTTPDownloader(bar, chunk_size=CHUNK_BYTES, timeout=TIMEOUT_SECONDS)
            try:
                path = pooch.retrieve(
                    url, file.checksum, Path(file.url).name, folder, downloader=fetch
                )
            except (requests.RequestException, ValueError) as error:
                raise RecuncError(
                    f"{entry.label} could not be downloaded from {url}: {_cause(error)}. "
                    f"Try again, set RECUNC_MIRROR, or fetch it yourself and {supply}."
                ) from error
    return Path(path) if len(entry.downloads) == 1 else folder


def _cause(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered with status {error.response.status_code}"
    if isinstance(error, requests.exceptions.SSLError):
        return "its certificate was not accepted (behind a proxy, set REQUESTS_CA_BUNDLE)"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection was cut"
    if isinstance(error, requests.RequestException):
        return "the server could not be reached"
    return "the file does not have the published checksum"
