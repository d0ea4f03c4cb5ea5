"""The first paper's whole grid on MovieLens 1M, beside the last release. It needs git."""

import io
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, compared, empty_cache, real_source, timed

RELEASE = "009eb29"
ROOT = Path(__file__).parents[1]
PROGRAM = "import sys, recunc_core; recunc_core.reproduce('coscrato-bridge', sys.argv[1])"


def seconds_in(checkout: Path) -> float:
    """Python looks in the working folder first, so each checkout runs its own code."""
    with empty_cache():
        command = [sys.executable, "-c", PROGRAM, str(real_source("ml-1m"))]
        return timed(subprocess.run, command, cwd=checkout, check=True)[0]


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        ours = seconds_in(ROOT)
        yield compared("coscrato-bridge on ml-1m", ours, RELEASE, seconds_in(Path(folder)))
