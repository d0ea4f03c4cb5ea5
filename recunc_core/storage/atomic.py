"""Files that appear whole or not at all."""

import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path

REPLACE_TRIES = 50


def replace_file(path: Path, content: bytes) -> None:
    """A reader, a full disk or a kill leaves the old content or the new, never a part."""
    path = path.resolve()  # so that a link goes on pointing at the file
    aside = beside(path)
    try:
        replace_through(aside, path, content)
    finally:
        aside.unlink(missing_ok=True)


def beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.part")


def replace_through(aside: Path, path: Path, content: bytes) -> None:
    """`aside` is gone if it worked, and left if it did not."""
    aside.write_bytes(content)
    with suppress(FileNotFoundError):
        shutil.copymode(path, aside)
    for _ in range(REPLACE_TRIES):
        with suppress(PermissionError):  # Windows refuses while a reader has it open
            aside.replace(path)
            return
        time.sleep(0.01)
    aside.replace(path)
