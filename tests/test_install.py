"""Installs into new environments outside the checkout. These need the package index."""

import json
import subprocess
import sys
import venv

import pytest

from recunc_core.store.entries import PROJECT_ROOT
from tests.dashboard.browser import Server, go_to, see

pytestmark = pytest.mark.install
REQUIREMENTS = PROJECT_ROOT / "requirements.txt"


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / ("Scripts" if sys.platform == "win32" else "bin")


def pip(scripts, *arguments):
    subprocess.run([scripts / "python", "-m", "pip", "--quiet", *arguments], check=True)


def see_the_demo(page, server):
    with server:
        page.goto(server.url)
        see(page, "This uncertainty can be trusted")
        go_to(page, "Papers")
        see(page, "Published: does uncertainty cost accuracy?")
        sidebar = page.get_by_test_id("stSidebar")
        # The theme is in the same file as the setting that keeps the server on loopback.
        assert sidebar.evaluate("e => getComputedStyle(e).backgroundColor") == "rgb(242, 245, 249)"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs(scripts, page, tmp_path, source):
    target = f"git+{PROJECT_ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "-o", tmp_path, PROJECT_ROOT], check=True)
        (target,) = tmp_path.glob("*.whl")
    pip(scripts, "uninstall", "--yes", "recunc")
    pip(scripts, "install", "-c", REQUIREMENTS, target)
    see_the_demo(page, Server([scripts / "recunc", "app"], tmp_path))
    printed = subprocess.check_output([scripts / "recunc", "run", "--json"], cwd=tmp_path)
    assert json.loads(printed)["users"] == 671
    subprocess.run([scripts / "recunc", "report"], cwd=tmp_path, check=True)


def test_the_requirements_alone_run_a_checkout(scripts, page):
    pip(scripts, "uninstall", "--yes", "recunc")
    pip(scripts, "install", "-r", REQUIREMENTS)
    see_the_demo(page, Server([scripts / "streamlit", "run", "app.py"]))
