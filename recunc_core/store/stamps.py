"""Remembering what a source gave, so that it is read again only when it has changed."""

import json
from pathlib import Path

from recunc_core.reading.archives import is_archive
from recunc_core.reading.formats import full_path, reading_files
from recunc_core.reading.locating import files_under, titles_beside
from recunc_core.reading.options import ReadOptions
from recunc_core.store.entries import cache_root, content_key, replace_text, writing_cache


def source_stamp(source: str | Path, options: ReadOptions) -> str:
    """A key that changes with the options, and with every file that reading could look at."""
    files = [full_path(options.items)] if options.items else []
    with reading_files(Path(source).name):
        if isinstance(source, Path) and source.is_dir():
            files += files_under(source)
        elif isinstance(source, Path):
            files += [source, *([] if is_archive(source) else titles_beside(source))]
        states = [
            (str(file), state.st_size, state.st_mtime_ns, state.st_ctime_ns, state.st_ino)
            for file in files
            if file.exists() and (state := file.stat())
        ]
    return content_key(str(source), options.model_dump(mode="json"), states)


def recall(stamp: str) -> tuple[str, str] | None:
    """The fingerprint and the edition of the dataset that the source last gave."""
    try:
        fingerprint, edition = json.loads(_path(stamp).read_bytes())
    except (OSError, ValueError, TypeError):
        return None
    return fingerprint, edition


def remember(stamp: str, fingerprint: str, edition: str) -> None:
    with writing_cache():
        _path(stamp).parent.mkdir(parents=True, exist_ok=True)
    replace_text(_path(stamp), json.dumps([fingerprint, edition]))


def _path(stamp: str) -> Path:
    return cache_root() / "sources" / f"{stamp}.json"
