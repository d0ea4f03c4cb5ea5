"""The store, and its entries: folders that appear whole or not at all, and know their damage."""

import errno
import json
import os
import shutil
import time
import uuid
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path, user_data_path

from recunc_core.arrays import Arrays
from recunc_core.errors import RecuncError
from recunc_core.storage.migrations import ABOUT, ARRAYS, FORMAT, migrated

Value = TypeVar("Value")

REPLACE_TRIES = 50

MANIFEST = "manifest.json"
PROJECT_ROOT = Path(__file__).resolve().parents[2]


def replace_file(path: Path, content: bytes) -> None:
    """Write a file so that a reader, a full disk or a kill finds the old content or the new."""
    path = path.resolve()  # so that a link goes on pointing at the file
    aside = beside(path)
    try:
        replace_through(aside, path, content)
    finally:
        aside.unlink(missing_ok=True)


def beside(path: Path) -> Path:
    """Return an unused, hidden name in the same folder."""
    return path.with_name(f".{uuid.uuid4().hex}.part")


def replace_through(aside: Path, path: Path, content: bytes) -> None:
    """Write `aside` and rename it to `path`. It is gone if that worked, and left if not."""
    aside.write_bytes(content)
    with suppress(FileNotFoundError):
        shutil.copymode(path, aside)
    for _ in range(REPLACE_TRIES):
        with suppress(PermissionError):  # Windows refuses while a reader has it open
            aside.replace(path)
            return
        time.sleep(0.01)
    aside.replace(path)


def move_store(old: Path, new: Path) -> None:
    """Move `old` to `new`, or finish a move that was killed. Two stores are never merged.

    Between file systems the steps are: make `copy`, rename `old` to `original`, rename `copy` to
    `new`, delete `original`. So `copy` is whole once `original` exists.
    """
    copy = new.with_name(f"{new.name}.copy")
    original = old.with_name(f"{old.name}.moved")
    if not (old.exists() or copy.exists() or original.exists()):
        return
    try:
        with FileLock(new.with_name("moving.lock")):
            if old.exists() and not (new.exists() or original.exists()):
                shutil.rmtree(copy, ignore_errors=True)
                _rename_or_copy(old, new, copy, original)
            if copy.exists():
                copy.rename(new)
            shutil.rmtree(original, ignore_errors=True)
    except OSError as error:
        raise RecuncError(
            f"The store in {old} cannot be moved to {new} ({error}). Mend that and try again, or "
            "set RECUNC_CACHE to the folder that should be used."
        ) from error
    if (old / "datasets").exists():
        warnings.warn(
            f"recunc uses the store in {new}. There is another in {old}, which the system may "
            "empty. Move it to a safe folder, and set RECUNC_CACHE to that folder to open it.",
            stacklevel=1,
        )


class DamagedEntryError(RecuncError):
    """An entry's files are missing, cut short or unreadable."""


class NewerFormatError(RecuncError):
    """An entry was written by a later recunc, and must be left alone."""


@dataclass(frozen=True)
class Store:
    """A cache folder, with a folder for each kind of entry."""

    root: Path

    @classmethod
    def default(cls) -> Self:
        """Return the user's store. Ask where a program starts, and pass it on from there."""
        if chosen := os.environ.get("RECUNC_CACHE"):
            return cls(Path(chosen).expanduser().resolve())
        if (PROJECT_ROOT / "cache" / "README.md").exists():
            return cls(PROJECT_ROOT / "cache")
        root = user_data_path("recunc") / "store"  # on Windows, the old store is in this folder too
        move_store(user_cache_path("recunc").resolve(), root)
        return cls(root)

    def entry(self, folder: str, key: str) -> "Entry":
        if Path(key).name != key:  # a key may come from a visitor's link
            raise RecuncError(f"'{key}' is not the id of anything that is stored.")
        return Entry(self, folder, key)

    def entries(self, folder: str) -> list["Entry"]:
        """Return a folder's entries, after putting back any whose replacement was killed."""
        for former in (self.root / folder).glob(".*.was/"):
            with suppress(RecuncError):  # a read-only cache can still be browsed
                self.entry(folder, former.stem[1:]).recover()
        return [
            self.entry(folder, path.name) for path in sorted((self.root / folder).glob("[!.]*/"))
        ]

    def sweep(self, folder: str) -> None:
        """Remove the half-written and half-deleted entries of processes that were killed."""
        for path in (self.root / folder).glob(".*.new/"):
            with self.locked(f"write-{folder}-{path.stem[1:]}"):  # a live writer finishes first
                shutil.rmtree(path, ignore_errors=True)
        for path in (self.root / folder).glob(".*.old/"):
            shutil.rmtree(path, ignore_errors=True)

    def sweep_locks(self) -> None:
        """Remove the idle lock files of entries that are gone, which nobody will ask for again."""
        for path in (self.root / "locks").glob("*.lock"):
            kind, _, rest = path.stem.partition("-")
            folder, _, key = rest.partition("-")
            if kind == "run":
                folder, key = "runs", rest
            if kind in ("run", "write") and not self.entry(folder, key).exists():
                with suppress(OSError), FileLock(path, blocking=False):  # a Timeout is an OSError
                    path.unlink()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Explain a full or read-only disk."""
        try:
            yield
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
                remedy = "Make it writable"
            else:
                remedy = "Free some disk space"
            raise RecuncError(
                f"The cache at {self.root} cannot be written ({error.strerror or error}). "
                f"{remedy}, or set RECUNC_CACHE to another folder, then try again."
            ) from error

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """Wait for a lock that all threads and processes using this cache share."""
        lock = FileLock(self.root / "locks" / f"{name}.lock")
        with self.writing():
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def write_text(self, path: Path, text: str) -> None:
        with self.writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, text.encode())


@dataclass(frozen=True)
class Entry:
    """One folder of the cache: a manifest, and the files that it lists."""

    store: Store
    folder: str
    key: str

    @property
    def path(self) -> Path:
        return self.store.root / self.folder / self.key

    def exists(self) -> bool:
        return self.path.is_dir()

    @contextmanager
    def writing(self, about: dict[str, Any], growing: str | None = None) -> Iterator[Path]:
        """Yield an empty folder to fill, then put it in place of the entry.

        The file named `growing` will be changed in place, so its size is not recorded.
        """
        self._format()
        new = self._beside("new")
        with self._changing():
            shutil.rmtree(new, ignore_errors=True)  # left by a writer that was killed
            new.mkdir(parents=True)
            try:
                yield new
                sizes = {file.name: file.stat().st_size for file in new.iterdir()}
                sizes.pop(growing or "", None)
                manifest = {"format": FORMAT, "files": sizes, "about": about}
                (new / MANIFEST).write_text(json.dumps(manifest, allow_nan=False), "utf-8")
                with suppress(FileNotFoundError):
                    self.path.rename(self._beside("was"))
                new.rename(self.path)
            finally:
                shutil.rmtree(new, ignore_errors=True)
                self._finish_replacing()

    def write(self, about: dict[str, Any], **archives: Arrays) -> None:
        """Replace the entry with a JSON record, and a file for each group of arrays."""
        with self.writing(about) as folder:
            for name, arrays in archives.items():
                np.savez(folder / f"{name}.npz", allow_pickle=False, **arrays)

    def cached(self, about: dict[str, Any], compute: Callable[[], Arrays]) -> Arrays:
        """Return the entry's arrays. If it lacks them, compute them, and store them if possible."""
        with suppress(DamagedEntryError):
            self.about()
            return self.arrays("arrays")
        arrays = compute()
        with suppress(RecuncError):  # a store that is full or read-only can still be browsed
            self.write(about, arrays=arrays)
        return arrays

    def recover(self) -> None:
        """Put back an entry whose writer was killed while replacing it."""
        with self._changing():
            pass

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report any failure to read the entry's files as damage."""
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise DamagedEntryError(
                f"The cache entry {self.folder}/{self.key} is damaged. Run or import it again."
            ) from error

    def about(self) -> dict[str, Any]:
        """Return what the writer recorded, after checking that every file has its full size."""
        version = self._format()
        with self.reading():
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            for name, size in manifest["files"].items():
                if (self.path / name).stat().st_size != size:
                    raise ValueError(f"{name} is not {size} bytes long")
            return migrated(ABOUT, self.folder, version, dict(manifest["about"]))

    def arrays(self, name: str) -> Arrays:
        with (
            self.reading(),
            (self.path / f"{name}.npz").open("rb") as file,
            np.load(file, allow_pickle=False) as archive,
        ):
            return migrated(ARRAYS, self.folder, self._format(), dict(archive))

    def delete(self) -> None:
        self._format()
        # Renamed first, so that nobody finds half an entry.
        doomed = self._beside(f"{uuid.uuid4().hex}.old")
        with self._changing(), suppress(FileNotFoundError):  # somebody else was quicker
            self.path.rename(doomed)
            shutil.rmtree(doomed)

    def _beside(self, ending: str) -> Path:
        return self.path.with_name(f".{self.key}.{ending}")

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self.store.locked(f"write-{self.folder}-{self.key}"), self.store.writing():
            self._finish_replacing()
            yield

    def _finish_replacing(self) -> None:
        if self.exists():
            shutil.rmtree(self._beside("was"), ignore_errors=True)
        elif self._beside("was").exists():
            self._beside("was").rename(self.path)

    def _format(self) -> int:
        """Return the entry's format, and refuse a newer one. Damage is for the reader to report."""
        try:
            version = int(json.loads((self.path / MANIFEST).read_bytes())["format"])
        except (OSError, ValueError, KeyError, TypeError):
            return FORMAT
        if version > FORMAT:
            raise NewerFormatError(
                f"The cache entry {self.folder}/{self.key} has format {version}, newer than this "
                f"recunc reads ({FORMAT}). Upgrade recunc, or set RECUNC_CACHE to another folder."
            )
        return version


def readable(entries: Iterable[Entry], read: Callable[[Entry], Value]) -> list[Value]:
    """Return what `read` makes of each entry, without those that are damaged, newer or gone."""
    found = []
    for entry in entries:
        with suppress(RecuncError):
            found.append(read(entry))
    return found


def _rename_or_copy(old: Path, new: Path, copy: Path, original: Path) -> None:
    try:
        old.rename(new)
        return
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    try:
        shutil.copytree(old, copy, symlinks=True, copy_function=_copy_to_disk)
        old.rename(original)
    except OSError:
        shutil.rmtree(copy, ignore_errors=True)  # it may have filled the disk
        raise


def _copy_to_disk(source: str, target: str) -> None:
    """Copy and flush, so that a power cut after the original is deleted loses nothing."""
    shutil.copyfile(source, target)
    with Path(target).open("r+b") as file:
        os.fsync(file.fileno())
    shutil.copystat(source, target)
