"""The manual: its examples run, its links lead somewhere, and what it names exists.

A document's examples run in order, in one folder, on small generated files. Those under a comment
that starts with "Not run" are only parsed.
"""

import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest
from typer.main import get_command

import recunc_core as recunc
from benchmarks.__main__ import NAMES
from docs.make_reference import reference
from recunc_core.cli.commands import commands
from recunc_core.data.reading.catalogue import BUNDLED
from recunc_core.storage.entries import PROJECT_ROOT
from tests.exports import shopify
from tests.planted import planted
from tests.shops import shop_log, week
from tests.shortcuts import call

PAGES = ["README.md", "cache/README.md"]
PAGES += sorted(f"docs/{path.name}" for path in PROJECT_ROOT.glob("docs/*.md"))
BLOCK = re.compile(r"^(<!-- Not run.*-->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
RECUNC = get_command(commands)
WEEKS = 6


def text_of(document):
    return (PROJECT_ROOT / document).read_text("utf-8")


def prose_of(document):
    return BLOCK.sub("", text_of(document))


def examples_of(document):
    return [
        (language, code, not excuse)
        for excuse, language, code in BLOCK.findall(text_of(document))
        if language in ("sh", "python")
    ]


def as_orders(log):
    order = log.groupby(["time", "user"]).ngroup().astype(str)
    lines = log.assign(
        order=order,
        first=~order.duplicated(),
        user=log["user"].replace("c1", "ann") + "@example.org",
        title="Tea " + log["item"],
        price=2.5 + log["item"].str.len(),
        quantity=1,
        cancelled=False,
    )
    return lines.sort_values(["time", "user"], kind="stable")


def films():
    """In place of `sample`, with the users and titles that the manual names."""
    table = planted(users=600)
    titles = table["item"].replace({"i0": "Toy Story (1995)", "i1": "2012 (2009)"})
    items = table["item"].replace({"i0": "1", "i4": "260", "i8": "1196", "i12": "1210"})
    return table.assign(user=table["user"].str[1:], item=items, title=titles)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The reader's files, and a cache in which `orders` has been imported and forecast."""
    root = tmp_path_factory.mktemp("manual")
    lines = as_orders(shop_log(WEEKS + 1, users=250, items=50, level=lambda week: 1.5))
    is_new = lines["time"] >= week(WEEKS)
    past = lines[~is_new]
    favourites = past.groupby(["user", "item"]).size().rename("score").reset_index()
    ratings = films()
    popular = ratings["item"].value_counts().rename("score").reset_index()[:40]
    tables = {
        "orders": pd.DataFrame(shopify(past)),
        "new-orders": pd.DataFrame(shopify(lines[is_new])),
        "customers": pd.DataFrame(
            {"Email": past["user"].unique(), "Accepts Email Marketing": "yes"}
        ),
        "history": pd.concat(favourites.assign(date=week(n)) for n in range(1, WEEKS)),
        "new": favourites,
        "ratings": ratings[["user", "item", "rating"]].rename(columns={"user": "reader"}),
        "books": ratings[["item", "title"]].drop_duplicates(),
        "lists": ratings[["user"]].drop_duplicates().merge(popular, how="cross"),
    }
    for name, table in tables.items():
        table.to_csv(root / f"{name}.csv", index=False)
    with closing(sqlite3.connect(root / "shop.db")) as database:
        tables["orders"].to_sql("order_lines", database, index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(BUNDLED, "sample", films)
        patch.setitem(
            BUNDLED, "shop", lambda: shop_log(9, users=250, items=50, level=lambda week: 1.5)
        )
        patch.setenv("RECUNC_CACHE", str(root / "cache"))
        recunc.run(recunc.load(root / "orders.csv"), horizon="7d", repeats=True)
        yield root


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Consent, by")
@pytest.mark.usefixtures("shared_pools")
@pytest.mark.parametrize("document", list(filter(examples_of, PAGES)))
def test_examples_work(document, prepared, tmp_path, monkeypatch, capsys):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    names, targets = {}, re.findall(r"^([\w-]+):", text_of("Makefile"), re.MULTILINE)
    for language, code, is_run in examples_of(document):
        if language == "python":
            compiled = compile(code, f"an example in {document}", "exec")
            if is_run:
                exec(compiled, names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "make":
                assert arguments[0] in targets
            elif program == "recunc" and not is_run:
                RECUNC.commands[arguments[0]].make_context(line, arguments[1:])  # or raises
            elif program == "recunc":
                status, out, err = call(capsys, *arguments)
                assert (status, bool(out)) == (0, True), f"{line}\n{err}"


def anchors_of(document):
    headings = re.findall(r"^#+ (.+)", prose_of(document), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def leads_somewhere(link, document):
    _, host, path, _, anchor = urlsplit(link)
    target = Path(document).parent / path if path else document
    exists = (PROJECT_ROOT / target).exists()
    return host or (exists and (not anchor or anchor in anchors_of(target)))


@pytest.mark.parametrize("document", PAGES)
def test_links_lead_somewhere(document):
    links = re.findall(r"\]\(([^)]+)\)", prose_of(document))
    assert [link for link in links if not leads_somewhere(link, document)] == []


def test_the_reference_is_up_to_date():
    assert text_of("docs/reference.md") == reference(), "Run python -m docs.make_reference"


def test_the_benchmarks_that_are_named_exist():
    named = re.findall(r"ONLY=(\w+)", text_of("docs/results.md"))
    assert set(named) == set(NAMES)


def test_the_readme_links_to_every_page():
    assert [
        document for document in PAGES[2:] if f"]({document})" not in text_of("README.md")
    ] == []


def test_the_manual_and_the_command_line_have_the_same_options():
    real = {
        flag
        for command in RECUNC.commands.values()
        for option in command.params
        for flag in (*option.opts, *option.secondary_opts)
        if flag.startswith("--")
    }
    named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", "".join(map(prose_of, PAGES))))
    assert named - {"--help"} == real


def test_the_files_that_the_architecture_names_exist():
    parts = [PROJECT_ROOT / name for name in ("recunc_core", "pages", "tests")]
    files = [path.as_posix() for part in parts for path in part.rglob("*.py")]
    files += [path.as_posix() for path in PROJECT_ROOT.glob("*.py")]
    named = re.findall(r"`([\w/]+\.py)`", prose_of("docs/architecture.md"))
    assert named
    assert [name for name in named if not any(f.endswith(f"/{name}") for f in files)] == []
