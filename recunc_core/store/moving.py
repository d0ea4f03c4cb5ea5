"""Moving a store out of the system's cache folder, where earlier releases kept it."""

import errno
import os
import shutil
import warnings
from pathlib import Path

from filelock import FileLock

from recunc_core.errors import RecuncError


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
    """Flushed, so that a power cut after the original is deleted loses nothing."""
    shutil.copyfile(source, target)
    with Path(target).open("r+b") as file:
        os.fsync(file.fileno())
    shutil.copystat(source, target)
