"""Imports point back along the flow of data."""

import ast
import re
import subprocess
import sys

from recunc_core.store.entries import PROJECT_ROOT

LAYERS = [
    {"arrays", "atomic", "errors", "identity", "progress", "seeds", "threads"},
    {"data"},
    {"reading"},
    {"features"},
    {"models"},
    {"evaluation"},
    {"candidates"},
    {"calibration"},
    {"uncertainty", "selection"},
    {"cold_start"},
    {"specs"},
    {"store"},
    {"runs"},
    {"serving"},
    {"jobs", "present"},
    {"api"},
    {"__init__"},
    {"cli"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}
CORE = PROJECT_ROOT / "recunc_core"


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_the_core_imports_only_earlier_layers_and_never_the_dashboard():
    wrong = [
        (str(path.relative_to(CORE)), ".".join(name))
        for path in CORE.rglob("*.py")
        for name in imports(path)
        if name[0] in ("streamlit", "pages", "app")
        or (
            name[0] == "recunc_core"
            and LEVELS[name[1]] > LEVELS[path.relative_to(CORE).parts[0].removesuffix(".py")]
        )
    ]
    assert wrong == []


def test_only_the_command_line_and_the_report_spell_flags():
    files = [*CORE.rglob("*.py"), *(PROJECT_ROOT / "pages").rglob("*.py")]
    spelling = {
        path.parent.name if path.parent.name == "cli" else path.name
        for path in files
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and re.search(r"(^|[ (])--[a-z]", str(node.value))
    }
    assert spelling == {"cli", "report.py"}


def test_the_pages_and_the_command_line_reach_the_core_through_its_api():
    files = [*(CORE / "cli").glob("*.py"), *(PROJECT_ROOT / "pages").rglob("*.py")]
    used = {name[1] for path in files for name in imports(path) if name[0] == "recunc_core"}
    assert used == {"api", "present", "errors", "cli"}


def test_pages_leave_computing_to_the_core():
    numeric = {"numpy", "scipy", "sklearn", "torch", "plotly"}
    used = {name[0] for path in (PROJECT_ROOT / "pages").rglob("*.py") for name in imports(path)}
    assert "streamlit" in used
    assert not used & numeric


def test_the_server_starts_without_the_heavy_libraries():
    widgets = [f"pages.{p.parent.name}.{p.stem}" for p in (PROJECT_ROOT / "pages").glob("*/*.py")]
    script = (
        f"import sys, app, recunc_core.present.report, {', '.join(widgets)}; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=PROJECT_ROOT, text=True)
    assert "recunc_core.models.mlp" in loaded.split()
    assert not {"torch", "numba", "optuna", "sklearn", "implicit"} & set(loaded.split())
