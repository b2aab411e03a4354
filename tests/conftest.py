import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from crabmap.wiring.simulate import simulate
from pondsim.boat import BoatSettings
from pondsim.receiver import Receiver
from pondsim.trip import Scenario
from pondsim.world import PondSettings

_SLOWEST = {f"test_{name}.py" for name in ("run", "running", "train", "docs", "install", "routine", "soak", "evaluate")}
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the long checks at the size that the docs report")


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(config, items):
    """The slowest files go first, so that no process is left with one at the end."""
    items.sort(key=lambda item: item.path.name not in _SLOWEST)
    for item in items:
        if item.path.name in _SLOWEST:
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("long") and not config.getoption("--full"):
            item.add_marker(pytest.mark.skip("only in scripts/verify"))


def pytest_terminal_summary(terminalreporter, config):
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    if figures := [f"{report.head_line}: {text}" for report in reports for _, text in report.user_properties]:
        terminalreporter.section("figures" if config.getoption("--full") else "figures (short forms)")
        terminalreporter.write_line("\n".join(figures))


@pytest.fixture(scope="session")
def full(request):
    return request.config.getoption("--full")


@pytest.fixture
def figure(record_property):
    """Notes a measured figure for the end of the report."""
    return lambda text: record_property("figure", text)


@pytest.fixture(scope="session")
def data():
    if "CRABMAP_DATA" not in os.environ:
        pytest.skip("CRABMAP_DATA does not name the folder of public test data")
    return Path(os.environ["CRABMAP_DATA"])


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright  # the boat's tests run without it

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def trip_folder(tmp_path_factory):
    """Eight seconds over a crowded pond, as `crabmap simulate` writes it. Do not change its files."""
    folder = tmp_path_factory.mktemp("trip")
    pond = PondSettings(crabs_per_m2=2.5, clustered_share=0, weed_share=0)
    simulate(Scenario(0, pond, BoatSettings(stops=0), receiver=Receiver(dropouts=0), fps=5, max_duration_s=8), folder)
    return folder
