"""The core's functions and the command line, on the cache of the test that is running."""

import json
import os
import shutil
import sys
from unittest.mock import patch

import pytest

from recunc_core.cli import main
from recunc_core.data.events import filtered
from recunc_core.data.reading.options import GUESS_EVERYTHING
from recunc_core.data.reading.sources import read_source
from recunc_core.pipeline.planning import plan_run
from recunc_core.storage.datasets import find_dataset
from recunc_core.storage.entries import Store

store = Store.default


def data_of(split_spec):
    return find_dataset(store(), split_spec.data)


def planned(split_spec, *method, **options):
    return plan_run(data_of(split_spec), split_spec, *method, **options)


def read_events(source, options=GUESS_EVERYTHING):
    return read_source(source, options)[0]


def read_interactions(source, options=GUESS_EVERYTHING):
    return filtered(read_events(source, options).interactions(), options.filters)


def sent_file():
    """A place for a mailing, since only one that is written somewhere is recorded."""
    return store().root.parent / "mailing.csv"


def call(capsys, *arguments):
    capsys.readouterr()
    with (
        patch.object(sys, "argv", ["recunc", *map(str, arguments)]),
        pytest.raises(SystemExit) as end,
    ):
        main()
    return end.value.code, *capsys.readouterr()


def as_json(capsys, *arguments):
    status, out, err = call(capsys, *arguments, "--json")
    assert status == 0, err
    return json.loads(out, parse_constant=pytest.fail)


def link_entries(source, target):
    """Give one folder of a cache the entries of another that it lacks."""
    for entry in source.glob("*"):
        if not (target / entry.name).exists():
            shutil.copytree(entry, target / entry.name, copy_function=os.link)
