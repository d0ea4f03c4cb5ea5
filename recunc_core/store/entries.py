"""Cache entries: folders that appear whole or not at all, and that know when they are damaged."""

import errno
import hashlib
import json
import os
import shutil
import time
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from recunc_core.arrays import Arrays
from recunc_core.errors import RecuncError

FORMAT = 1
REPLACE_TRIES = 50
MANIFEST = "manifest.json"
PROJECT_ROOT = Path(__file__).resolve().parents[2]


class DamagedEntryError(RecuncError):
    """An entry's files are missing, cut short or unreadable."""


class NewerFormatError(RecuncError):
    """An entry was written by a later recunc, and must be left alone."""


def cache_root() -> Path:
    if chosen := os.environ.get("RECUNC_CACHE"):
        return Path(chosen).expanduser().resolve()
    if (PROJECT_ROOT / "cache" / "README.md").exists():
        return PROJECT_ROOT / "cache"
    return user_cache_path("recunc")


def content_key(*parts: object) -> str:
    """A short hash of JSON values and of the format version."""
    text = json.dumps([FORMAT, *parts], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@contextmanager
def writing_cache() -> Iterator[None]:
    """Explain a full or read-only disk."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            remedy = "Make it writable"
        else:
            remedy = "Free some disk space"
        raise RecuncError(
            f"The cache at {cache_root()} cannot be written ({error.strerror or error}). "
            f"{remedy}, or set RECUNC_CACHE to another folder, then try again."
        ) from error


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Wait for a lock that all threads and processes using this cache share."""
    lock = FileLock(cache_root() / "locks" / f"{name}.lock")
    with writing_cache():
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def replace_text(path: Path, text: str) -> None:
    """Write a small file so that a reader sees the old text or the new, never a part."""
    aside = path.with_name(f".{uuid.uuid4().hex}")
    with writing_cache():
        try:
            aside.write_text(text, encoding="utf-8")
            for _ in range(REPLACE_TRIES):
                with suppress(PermissionError):  # Windows refuses while a reader has it open
                    aside.replace(path)
                    return
                time.sleep(0.01)
            aside.replace(path)
        finally:
            aside.unlink(missing_ok=True)


@dataclass(frozen=True)
class Entry:
    """One folder of the cache: a manifest, and the files that it lists."""

    path: Path

    @classmethod
    def at(cls, shelf: str, key: str) -> "Entry":
        return cls(cache_root() / shelf / key)

    @classmethod
    def all_on(cls, shelf: str) -> list["Entry"]:
        return [cls(path) for path in sorted((cache_root() / shelf).glob("[!.]*/"))]

    @property
    def key(self) -> str:
        return self.path.name

    def exists(self) -> bool:
        return self.path.is_dir()

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.path.iterdir())

    @contextmanager
    def writing(self, about: dict[str, Any], growing: str | None = None) -> Iterator[Path]:
        """Yield an empty folder to fill, then put it in place of the entry.

        The file named `growing` will be changed in place, so its size is not recorded.
        """
        self._refuse_newer()
        aside = self.path.with_name(f".{self.key}.new")
        with locked(f"write-{self.path.parent.name}-{self.key}"), writing_cache():
            shutil.rmtree(aside, ignore_errors=True)  # left by a writer that was killed
            aside.mkdir(parents=True)
            try:
                yield aside
                sizes = {file.name: file.stat().st_size for file in aside.iterdir()}
                sizes.pop(growing or "", None)
                manifest = {"format": FORMAT, "files": sizes, "about": about}
                (aside / MANIFEST).write_text(json.dumps(manifest, allow_nan=False), "utf-8")
                self.delete()
                aside.rename(self.path)
            finally:
                shutil.rmtree(aside, ignore_errors=True)

    def write(self, about: dict[str, Any], **archives: Arrays) -> None:
        with self.writing(about) as folder:
            for name, arrays in archives.items():
                np.savez(folder / f"{name}.npz", allow_pickle=False, **arrays)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report any failure to read the entry's files as damage."""
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            name = f"{self.path.parent.name}/{self.key}"
            raise DamagedEntryError(
                f"The cache entry {name} is damaged. Run or import it again."
            ) from error

    def about(self) -> dict[str, Any]:
        """What the writer recorded, after checking that every file has its full size."""
        self._refuse_newer()
        with self.reading():
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            for name, size in manifest["files"].items():
                if (self.path / name).stat().st_size != size:
                    raise ValueError(f"{name} is not {size} bytes long")
            return dict(manifest["about"])

    def arrays(self, name: str) -> Arrays:
        with (
            self.reading(),
            (self.path / f"{name}.npz").open("rb") as file,
            np.load(file, allow_pickle=False) as archive,
        ):
            return dict(archive)

    def delete(self) -> None:
        if not self.exists():
            return
        self._refuse_newer()
        # Renamed first, so that nobody finds half an entry.
        doomed = self.path.with_name(f".{self.key}.{uuid.uuid4().hex}.old")
        with writing_cache():
            self.path.rename(doomed)
            shutil.rmtree(doomed)

    def _refuse_newer(self) -> None:
        try:
            version = int(json.loads((self.path / MANIFEST).read_bytes())["format"])
        except (OSError, ValueError, KeyError, TypeError):
            return
        if version > FORMAT:
            raise NewerFormatError(
                f"The cache entry {self.path.parent.name}/{self.key} has format {version}, newer "
                f"than this recunc reads ({FORMAT}). Upgrade recunc, or set RECUNC_CACHE to "
                "another folder."
            )
