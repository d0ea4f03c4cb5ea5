"""Temporary folders for copies of users' data. Those that a killed process left are removed."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import psutil


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    for folder in Path(tempfile.gettempdir()).glob("recunc-*"):
        owner = re.fullmatch(r"recunc-of-(\d{1,9})-\w+", folder.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(folder, ignore_errors=True)
    return tempfile.TemporaryDirectory(
        prefix=f"recunc-of-{os.getpid()}-", ignore_cleanup_errors=True
    )
