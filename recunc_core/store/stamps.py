"""Remembering what a source gave, so that it is read again only when it has changed."""

import json
from pathlib import Path

from recunc_core.identity import content_key
from recunc_core.reading.archives import is_archive
from recunc_core.reading.formats import full_path, reading_files
from recunc_core.reading.locating import files_under, titles_beside
from recunc_core.reading.options import ReadOptions
from recunc_core.store.entries import Store


def source_files(source: object, options: ReadOptions) -> list[Path]:
    """Return every file that reading the source could look at."""
    files = [full_path(options.items)] if options.items else []
    if isinstance(source, Path):
        with reading_files(source.name):
            if source.is_dir():
                files += files_under(source)
            else:
                files += [source, *([] if is_archive(source) else titles_beside(source))]
    return files


def source_stamp(
    source: str | Path, options: ReadOptions, name: str | None, forgotten: list[str]
) -> str:
    """Return a key that changes with the options, and with any of the source's files."""
    with reading_files(Path(source).name):
        states = [
            (str(file), state.st_size, state.st_mtime_ns, state.st_ctime_ns, state.st_ino)
            for file in source_files(source, options)
            if file.exists() and (state := file.stat())
        ]
    return content_key(str(source), options.model_dump(mode="json"), name, states, *forgotten)


def recall(store: Store, stamp: str) -> tuple[str, str]:
    """The name and the edition of the dataset that the source last gave; empty for none."""
    try:
        name, edition = json.loads(_path(store, stamp).read_bytes())
    except (OSError, ValueError, TypeError):
        return "", ""
    return name, edition


def remember(store: Store, stamp: str, name: str, edition: str) -> None:
    store.write_text(_path(store, stamp), json.dumps([name, edition]))


def _path(store: Store, stamp: str) -> Path:
    return store.root / "sources" / f"{stamp}.json"
