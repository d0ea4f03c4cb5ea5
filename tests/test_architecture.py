"""The rules that docs/architecture.md states about imports."""

import ast
import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter

import pytest

from app import PAGES
from recunc_core.storage.entries import PROJECT_ROOT

SOURCES = [PROJECT_ROOT / "app.py"]
SOURCES += [path for top in ("recunc_core", "pages") for path in (PROJECT_ROOT / top).rglob("*.py")]
MODULES = {
    ".".join(path.relative_to(PROJECT_ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCES
}
MANUAL = (PROJECT_ROOT / "docs" / "architecture.md").read_text("utf-8")


def imports_of(path):
    """Every module that a file imports, also inside functions."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in MODULES else node.module


IMPORTS = {module: set(imports_of(path)) for module, path in MODULES.items()}


def section(title):
    return MANUAL.split(f"## {title}\n")[1].split("\n## ")[0]


def layers():
    """The number of the row of the manual's table that names each part of the core."""
    rows = re.findall(r"^\| (`.*?) \|", section("The folders"), re.MULTILINE)
    names = [re.findall(r"`(\w+)(?:\.py|/)`", row) for row in rows]
    return {name: number for number, row in enumerate(names) for name in row}


def part_of(module):
    return f"{module}.__init__".split(".")[1]


def upward_imports(imports):
    """The pairs in which a module of the core imports a part that the table lists later."""
    level = layers()
    return {
        (module, imported)
        for module, names in imports.items()
        for imported in names
        if module.startswith("recunc_core")
        and imported.startswith("recunc_core")
        and level[part_of(imported)] > level[part_of(module)]
    }


def require_no_circle(imports):
    TopologicalSorter(imports).prepare()


def test_the_core_imports_only_earlier_parts_but_for_the_files_that_may_meet_the_shop():
    upward = upward_imports(IMPORTS)
    assert {part_of(imported) for _, imported in upward} <= {"shop"}
    files = {MODULES[module].relative_to(PROJECT_ROOT / "recunc_core") for module, _ in upward}
    named = re.findall(r"^\| `(\S+\.py)` \|", section("The shop"), re.MULTILINE)
    assert {file.as_posix() for file in files} == set(named)
    assert len(named) <= 3


def test_no_imports_go_in_a_circle():
    require_no_circle(IMPORTS)


def test_these_checks_find_a_wrong_import():
    wrong = "recunc_core.data.ids", "recunc_core.pipeline.run"
    spoiled = IMPORTS | {wrong[0]: {wrong[1]}}
    assert wrong in upward_imports(spoiled)
    with pytest.raises(CycleError):
        require_no_circle(spoiled)


def importers(*libraries):
    return {
        module
        for module, names in IMPORTS.items()
        if any(f"{name}.".startswith(f"{library}.") for name in names for library in libraries)
    }


def test_the_core_never_imports_the_dashboard():
    dashboard = importers("streamlit", "pages", "app")
    assert "app" in dashboard
    assert not {module for module in dashboard if module.startswith("recunc_core")}


def test_only_the_shops_pages_import_the_shop():
    shop = importers("recunc_core.shop", "recunc_core.shop_api")
    dashboard = {module for module in shop if not module.startswith("recunc_core")}
    assert "pages.shop.campaign" in dashboard
    assert {module for module in dashboard if not module.startswith("pages.shop.")} == set()


def test_a_pages_name_finds_one_file():
    for page in PAGES:
        assert len(list(PROJECT_ROOT.glob(f"pages/*/{page}.py"))) == 1, page


def test_pages_leave_computing_to_the_core():
    computing = importers("numpy", "scipy", "sklearn", "torch", "plotly")
    assert "recunc_core.arrays" in computing
    assert not {module for module in computing if not module.startswith("recunc_core")}


def test_only_the_command_line_and_the_report_spell_flags():
    spelling = {
        part_of(module)
        for module, path in MODULES.items()
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and re.search(r"(^|[ (])--[a-z]", str(node.value))
    }
    assert spelling <= {"cli", "report"}
    assert "cli" in spelling


def test_the_server_starts_without_the_heavy_libraries():
    pages = [names for module, names in IMPORTS.items() if module.startswith("pages")]
    core = {name for names in pages for name in names if name.startswith("recunc_core")}
    script = f"import sys, app, {', '.join(core)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=PROJECT_ROOT, text=True)
    assert "recunc_core.models.mlp" in loaded.split()
    assert not {"torch", "numba", "optuna", "sklearn", "implicit"} & set(loaded.split())
