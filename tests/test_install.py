"""Installs into new environments outside the checkout. These need the package index."""

import json
import re
import subprocess
import sys
import tomllib
import venv

import pytest

from recunc_core.storage.entries import PROJECT_ROOT
from tests.dashboard.browser import Server, go_to, see, wait_for_jobs
from tests.shops import shop_log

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
        wait_for_jobs(page)
        go_to(page, "Reproduce")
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
    shop_log(5).to_csv(tmp_path / "orders.csv")
    forecast = "report", "--data", "orders.csv", "--horizon", "7d", "--repeats"
    subprocess.run([scripts / "recunc", *forecast], cwd=tmp_path, check=True)
    assert "Expect about" in (tmp_path / "report.html").read_text("utf-8")


def test_the_requirements_alone_run_a_checkout(scripts, page):
    pip(scripts, "uninstall", "--yes", "recunc")
    pip(scripts, "install", "-r", REQUIREMENTS)
    see_the_demo(page, Server([scripts / "streamlit", "run", "app.py"]))


def test_the_lowest_versions_that_are_allowed_work(scripts):
    allowed = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lowest = [re.sub(r">=([\d.]+).*", r"==\1", each) for each in allowed["dependencies"]]
    pip(scripts, "install", *lowest, "pytest", "hypothesis", "playwright")
    chosen = ["tests/test_cli.py", "tests/data/test_misreads.py", "tests/models/test_linear.py"]
    chosen += ["tests/forecasts/test_models.py", "-k", "not mistake and not rises"]
    subprocess.run(
        [scripts / "python", "-m", "pytest", "-q", *chosen], cwd=PROJECT_ROOT, check=True
    )
